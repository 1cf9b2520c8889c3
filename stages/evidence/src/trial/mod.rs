//! Experiments on the real plant: a randomised comparison of two controllers, and a test signal.

mod adjustment;
mod comparison;
mod sequence;
mod signal;
#[cfg(test)]
mod tests;

pub use comparison::{Comparison, Decision, Logged, Measured};
pub use signal::test_signal;

use gelato_base::arrays::stats;
use gelato_classical::System;
use gelato_control::Dataset;
use serde::{Deserialize, Serialize};

/// The least settling time, and the longest that a step response is followed for.
const SETTLING: [usize; 2] = [8, 256];
/// A response has settled once it stays within this share of its greatest value from its end.
const SETTLED: f64 = 0.05;

/// Who acts, as a run's log has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    /// The plant's own controller.
    Plant = 0,
    New = 1,
    /// The export of an earlier round.
    Incumbent = 2,
    Signal = 3,
}

/// Why a supervisor hands the plant back, where its controller could act. The codes follow the controller's statuses.
#[derive(Clone, Copy)]
pub enum Alarm {
    FrozenReading = 6,
    OutOfRange,
    GainChanged,
    PoorReward,
}

impl Alarm {
    pub const NAMED: [(&str, Self); 4] = [
        ("frozen_reading", Self::FrozenReading),
        ("out_of_range", Self::OutOfRange),
        ("gain_changed", Self::GainChanged),
        ("poor_reward", Self::PoorReward),
    ];
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Block {
    pub control: Control,
    pub steps: usize,
    /// For a test signal, how far each actuator is moved from where the block finds it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offsets: Vec<f32>,
}

/// How long the plant remembers what a controller did. That is until its step responses have settled. Where they do not, as
/// an integrator's do not, or where there is no model, it is three times as long as the logged rewards stay alike.
pub fn settling_steps(data: &Dataset, system: Option<&System>) -> usize {
    let of_model = system.and_then(|system| {
        let (readings, mut slowest) = (data.reading_dim(), 0);
        for action in 0..system.dead_times.len() {
            let responses = system.linear.step_responses(readings + action, SETTLING[1]);
            let scaled = responses
                .iter()
                .zip(system.predicted())
                .map(|(own, col)| (own, f64::from(data.about.standardiser.std[col])));
            let greatest = scaled
                .clone()
                .flat_map(|(own, unit)| own.iter().map(move |x| x.abs() / unit))
                .fold(0.0, f64::max);
            for (own, unit) in scaled {
                let unsettled =
                    own.iter().rposition(|x| (x - own[SETTLING[1]]).abs() / unit > SETTLED * greatest);
                slowest = slowest.max(unsettled.map_or(0, |last| last + 1));
            }
        }
        (slowest < SETTLING[1] * 3 / 4).then_some(slowest)
    });
    let dead_time = system.and_then(|system| system.dead_times.iter().copied().max()).unwrap_or(0);
    of_model.unwrap_or_else(|| dead_time + 3 * correlation_steps(data)).max(SETTLING[0])
}

/// The lag at which the rewards' autocovariance has fallen to 1/e of that of neighbours, which has no sensor noise in it.
fn correlation_steps(data: &Dataset) -> usize {
    const MOST_ROWS: usize = 50_000;
    let rewards = &data.logs.rewards[..data.logs.steps().min(MOST_ROWS)];
    let mean = stats::mean(rewards.iter().copied());
    let covariance = |lag: usize| {
        stats::mean(
            rewards
                .iter()
                .zip(rewards.iter().skip(lag))
                .map(|(&a, &b)| (f64::from(a) - mean) * (f64::from(b) - mean)),
        )
    };
    let faded = covariance(1).max(0.0) / std::f64::consts::E;
    (1..SETTLING[1].min(rewards.len())).find(|&lag| covariance(lag) <= faded).unwrap_or(SETTLING[1])
}
