//! How well a model predicts episodes that it never saw.

use super::{Dynamics, Imagined};
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::{Matrix, stats};
use gelato_base::sampling::{Seed, Stream};
use gelato_control::Dataset;
use gelato_logs::column_means;
use gelato_nn as nn;

/// The most stretches that are followed, and the most numbers in their first states.
const SAMPLE: [usize; 2] = [10_000, 500_000];

/// Each column's root mean square error after following the logged actions for `horizon` steps, in
/// standard deviations of that column. `None` where no held-out stretch is that long.
pub fn held_out_error(
    dynamics: &dyn Dynamics,
    data: &Dataset,
    horizon: usize,
    device: &Device,
) -> Option<Vec<f64>> {
    let starts = data.rows(|row| {
        let last = row + horizon - 1;
        data.is_held_out(row)
            && (row..last).all(|row| data.logs.continues(row) && data.is_held_out(row + 1))
            && data.logs.successor(last).is_some()
    });
    let chosen =
        Seed::new(0).stream("accuracy", 0).subset(starts.len(), SAMPLE[0].min(SAMPLE[1] / data.obs_dim()));
    let errors = nn::map_rows(chosen.len(), data.obs_dim(), |shard| {
        let rows = |t| chosen[shard.clone()].iter().map(|&i| starts[i] as usize + t).collect::<Vec<_>>();
        let mut state = nn::tensor(&data.states(&rows(0)), device);
        let mut latent = dynamics.start(state.clone());
        for t in 0..horizon {
            if t > 0 && !data.about.exogenous.is_empty() {
                latent = dynamics.start(replayed(state, data, &rows(t)));
            }
            let step = dynamics.step(latent, nn::tensor(&data.actions(&rows(t)), device));
            (latent, state) = (dynamics.resume(&step), step.state);
        }
        (state - nn::tensor(&data.targets(&rows(horizon - 1)), device)).square()
    });
    (!chosen.is_empty()).then(|| column_means(&errors).into_iter().map(f64::sqrt).collect())
}

/// How well a model predicts what held-out steps earned, and whether they ended their episodes.
pub struct Payoffs {
    /// The root mean square error of the reward, and that of always predicting the mean, in the data's units.
    pub reward_error: f64,
    pub constant_error: f64,
    /// The share of the steps that the model would end, where it has learned that, and the share that did end.
    pub ending_rates: Option<[f64; 2]>,
}

impl Payoffs {
    /// `None` with no held-out steps.
    pub fn measure(dynamics: &dyn Dynamics, data: &Dataset, device: &Device) -> Option<Self> {
        let rows = data.rows(|row| data.is_held_out(row) && data.logs.usable(row));
        let chosen = Seed::new(0).stream("payoffs", 0).subset(rows.len(), SAMPLE[1] / data.obs_dim());
        let rows = Vec::from_iter(chosen.into_iter().map(|i| rows[i] as usize));
        if rows.is_empty() {
            return None;
        }
        let [states, actions] =
            [data.states(&rows), data.actions(&rows)].map(|part| nn::tensor(&part, device));
        let step = dynamics.step(dynamics.start(states), actions);
        let ended = stats::mean(rows.iter().map(|&row| data.logs.is_terminal(row)));
        let ending_rates = step.end_probability().map(|own| [stats::mean(nn::values(own)), ended]);
        let error = |predicted: &dyn Fn(usize) -> f64| {
            let gap = |(i, &row): (usize, &usize)| predicted(i) - f64::from(data.logs.rewards[row]);
            root_mean_square(&Vec::from_iter(rows.iter().enumerate().map(gap)))
        };
        let (rewards, mean) = (nn::values(step.reward), stats::mean(data.logs.rewards.iter().copied()));
        Some(Self {
            reward_error: error(&|i| (rewards[i] * data.about.reward_scale).into()),
            constant_error: error(&|_| mean),
            ending_rates,
        })
    }
}

/// A predicted state times the first of these plus the second has the disturbances of these logged rows.
pub(super) fn replay_terms(data: &Dataset, rows: &[usize]) -> [Matrix; 2] {
    let is_given = |col| f32::from(data.about.exogenous.contains(&col));
    let kept = (0..data.obs_dim()).map(|col| 1.0 - is_given(col));
    [Matrix::new(kept.collect::<Vec<_>>(), data.obs_dim()), data.states(rows).map(|col, x| x * is_given(col))]
}

fn replayed(states: Tensor<2>, data: &Dataset, rows: &[usize]) -> Tensor<2> {
    let [kept, given] = replay_terms(data, rows).map(|term| nn::tensor(&term, &states.device().inner()));
    states * kept + given
}

pub fn root_mean_square(values: &[f64]) -> f64 {
    stats::mean(values.iter().map(|x| x * x)).sqrt()
}

/// The model that any other should beat: every state stays as it is.
pub struct NoChange;

impl Dynamics for NoChange {
    fn start(&self, states: Tensor<2>) -> Tensor<2> {
        states
    }

    fn step(&self, state: Tensor<2>, actions: Tensor<2>) -> Imagined {
        let reward = actions.narrow(1, 0, 1).zeros_like();
        Imagined {
            code: state.clone(),
            latent: state.clone(),
            state,
            reward,
            ending: None,
            spread: None,
            drawn: false,
        }
    }

    fn draw(&self, state: Tensor<2>, actions: Tensor<2>, _: &mut Stream) -> Imagined {
        self.step(state, actions)
    }
}
