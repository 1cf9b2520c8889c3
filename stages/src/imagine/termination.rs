//! Which imagined states end their episodes, and which show that the model has broken down.

use crate::arrays::Matrix;
use crate::data::{Bounds, Dataset, Healthy};
use crate::model::Imagined;
use crate::nn;
use burn::tensor::{Bool, Device, Tensor};

/// A predicted state this many standard deviations outside the logged range is a broken model.
const BREAKDOWN: f32 = 20.0;

/// Says which imagined steps end their episodes, as `[rows, 1]`.
pub trait Termination: Send + Sync {
    fn ends(&self, step: &Imagined) -> Tensor<2, Bool>;
}

/// The model's termination head where it has one, and else the environment's own rule where that is known.
pub fn termination(data: &Dataset, device: &Device) -> Box<dyn Termination> {
    match &data.about.rule {
        Some(rule) => Box::new(Region::of_rule(rule, data, device)),
        None => Box::new(ByModel),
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

/// The environment's own rule, on the predicted state, for a model that has no termination head.
impl Termination for Region {
    fn ends(&self, step: &Imagined) -> Tensor<2, Bool> {
        match step.ending {
            Some(_) => ByModel.ends(step),
            None => self.contains(step.state.clone()).bool_not(),
        }
    }
}

/// The model's termination head. Without one, nothing ends.
struct ByModel;

impl Termination for ByModel {
    fn ends(&self, step: &Imagined) -> Tensor<2, Bool> {
        step.ending.clone().unwrap_or_else(|| step.reward.zeros_like()).greater_elem(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_termination_head_takes_the_place_of_a_known_rule() {
        let device = crate::testing::device();
        let column = |values: [f32; 2]| nn::column(values, &device);
        let rule = Region([-1.0, 1.0].map(|edge| nn::column([edge], &device)));
        let state = column([0.0, 2.0]);
        let ends = |ending| {
            let [code, latent, state, reward] = std::array::from_fn(|_| state.clone());
            let step = Imagined { code, latent, state, reward, ending, spread: None, drawn: false };
            nn::values(rule.ends(&step).float())
        };
        assert_eq!(ends(None), [0.0, 1.0]);
        assert_eq!(ends(Some(column([3.0, -3.0]))), [1.0, 0.0]);
    }
}
