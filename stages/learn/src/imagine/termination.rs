//! Which imagined states end their episodes, and which show that the model has broken down.

use crate::model::Imagined;
use burn::tensor::{Bool, Device, Tensor};
use gelato_base::arrays::Matrix;
use gelato_control::Dataset;
use gelato_logs::{Bounds, Healthy};
use gelato_nn as nn;

/// A predicted state this many standard deviations outside the logged range is a broken model.
const BREAKDOWN: f32 = 20.0;

/// What ends an episode: the model's termination head where it has one, and else the environment's own rule
/// where that is known. With neither, nothing does.
pub struct Termination {
    healthy: Option<Region>,
}

impl Termination {
    pub fn new(data: &Dataset, device: &Device) -> Self {
        Self { healthy: data.about.rule.as_ref().map(|rule| Region::of_rule(rule, data, device)) }
    }

    /// The probability that each step ends its episode, as `[rows, 1]`.
    pub fn probability(&self, step: &Imagined) -> Tensor<2> {
        match (step.end_probability(), &self.healthy) {
            (Some(learned), _) => learned,
            (None, Some(healthy)) => healthy.contains(step.state.clone()).bool_not().float(),
            (None, None) => step.reward.zeros_like(),
        }
    }
}

/// The standardised states that lie strictly between two limits.
pub struct Region([Tensor<2>; 2]);

impl Region {
    /// From limits in the data's units, widened by some standard deviations.
    fn new(Bounds { low, high }: Bounds, margin: f32, data: &Dataset, device: &Device) -> Self {
        let edge = |(edge, by)| {
            nn::tensor(&data.about.standardiser.apply(Matrix::new(edge, data.obs_dim())), device) + by
        };
        Self([(low, -margin), (high, margin)].map(edge))
    }

    /// The states that a sound model can predict.
    pub fn plausible(data: &Dataset, device: &Device) -> Self {
        Self::new(Bounds::of(&data.logs.observations), BREAKDOWN, data, device)
    }

    fn of_rule(Healthy(limits): &Healthy, data: &Dataset, device: &Device) -> Self {
        let [low, high] = [f32::NEG_INFINITY, f32::INFINITY].map(|end| vec![end; data.obs_dim()]);
        let mut bounds = Bounds { low, high };
        limits.iter().for_each(|&(col, low, high)| (bounds.low[col], bounds.high[col]) = (low, high));
        Self::new(bounds, 0.0, data, device)
    }

    /// A state that is not a number lies outside.
    pub fn contains(&self, states: Tensor<2>) -> Tensor<2, Bool> {
        let [low, high] = self.0.clone();
        (states.clone() - low).greater_elem(0.0).bool_and((states - high).lower_elem(0.0)).all_dim(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_termination_head_takes_the_place_of_a_known_rule() {
        let device = gelato_nn::test_device();
        let column = |values: [f32; 2]| nn::column(values, &device);
        let rule = Termination { healthy: Some(Region([-1.0, 1.0].map(|edge| nn::column([edge], &device)))) };
        let state = column([0.0, 2.0]);
        let ends = |ending| {
            let [code, latent, state, reward] = std::array::from_fn(|_| state.clone());
            let step = Imagined { code, latent, state, reward, ending, spread: None, drawn: false };
            nn::values(rule.probability(&step))
        };
        assert_eq!(ends(None), [0.0, 1.0]);
        let learned = ends(Some(column([3f32.ln(), -9f32.ln()])));
        assert!((learned[0] - 0.75).abs() < 1e-5 && (learned[1] - 0.1).abs() < 1e-5, "{learned:?}");
    }
}
