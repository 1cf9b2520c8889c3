//! The rewards that a policy is trained on, and how far ahead they count.

use burn::tensor::Tensor;
use gelato_base::arrays::{Matrix, stats};
use gelato_control::{Dataset, RewardRanges};
use gelato_logs::{Bounds, Logs};

gelato_base::choice! {
    pub enum RewardScaling {
        /// Divided by their mean absolute value, as the dataset gives them.
        Mean = "mean",
        /// Divided by the greatest absolute value, so that the logged ones lie in `[-1, 1]` as in the paper.
        Max = "max",
        /// Shifted and stretched so that the logged ones fill `[-1, 1]`. That changes what an ending is worth.
        Unit = "unit",
    }
}

/// The map `(r − centre) / radius` of the dataset's scaled rewards.
#[derive(Clone, Copy, Debug)]
pub struct Rewards {
    pub centre: f32,
    pub radius: f32,
    /// The least and the greatest that were logged, after it.
    pub range: [f32; 2],
    /// The same, apart for the steps that end an episode.
    pub by_ending: RewardRanges,
}

impl Rewards {
    pub fn new(data: &Dataset, scaling: RewardScaling) -> Self {
        let logged =
            Bounds::of(&Matrix::new(data.logs.rewards.clone(), 1).map(|_, x| x / data.about.reward_scale));
        let (centre, radius) = match scaling {
            RewardScaling::Unit if logged.low[0] < logged.high[0] => (logged.centre(0), logged.radius(0)),
            // The mean absolute reward is 1, unless they are all 0.
            RewardScaling::Max => (0.0, logged.high[0].max(-logged.low[0]).max(1.0)),
            _ => (0.0, 1.0),
        };
        let mapped = |reward: f32| (reward - centre) / radius;
        Self {
            range: [logged.low[0], logged.high[0]].map(mapped),
            by_ending: RewardRanges::of(&data.logs, |row| mapped(data.reward(row))),
            centre,
            radius,
        }
    }

    pub fn logged(&self, data: &Dataset, row: usize) -> f32 {
        (data.reward(row) - self.centre) / self.radius
    }

    /// Keeps expected rewards within what logged steps earned, given their probabilities of ending if those are known.
    pub fn clip(&self, rewards: Tensor<2>, endings: Option<Tensor<2>>) -> Tensor<2> {
        let Some(endings) = endings else { return rewards.clamp(self.range[0], self.range[1]) };
        let RewardRanges { going_on, last } = self.by_ending;
        let [low, high] = [0, 1].map(|side| endings.clone() * (last[side] - going_on[side]) + going_on[side]);
        rewards.max_pair(low).min_pair(high)
    }

    /// The least value that the logged rewards allow. A step on which the model breaks down is worth
    /// this much, so breaking it is never a way out of negative rewards.
    pub fn value_floor(&self, discount: f32) -> f32 {
        self.range[0].min(0.0) / (1.0 - discount)
    }
}

/// Looks as far ahead as episodes last that end in a terminal step. With less, a gait that earns a little
/// more and falls after some hundred steps is worth more than one that never falls.
pub fn default_discount(logs: &Logs) -> f64 {
    let ended = logs.episodes().into_iter().filter(|rows| logs.is_terminal(rows.end - 1));
    let length = if logs.terminals() == 0 { 1.0 } else { stats::mean(ended.map(|rows| rows.len() as f32)) };
    (1.0 - 1.0 / length).clamp(0.99, 0.997)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_discount_follows_the_episodes_that_end_by_themselves() {
        let episode = |&(steps, terminal): &(usize, bool)| {
            let column = |rows| Matrix::new(vec![0.0; rows], 1);
            Logs::episode(&column(steps + 1), column(steps), vec![0.0; steps], terminal)
        };
        for (episodes, discount) in [
            (&[(1000, false)][..], 0.99),
            (&[(20, true)], 0.99),
            (&[(100, true), (300, true), (1000, false)], 0.995),
            (&[(900, true)], 0.997),
        ] {
            assert_eq!(default_discount(&Logs::join(episodes.iter().map(episode).collect())), discount);
        }
    }
}
