//! What a step can earn, given whether it ends its episode.
//!
//! A model predicts a step's reward and its ending apart. Where the two go together, as at the goal of a maze, a
//! policy could linger where the first runs ahead of the second, and be paid many times for one arrival.

use gelato_logs::Logs;

/// The least and the greatest logged reward of the steps that go on, and of terminal steps.
#[derive(Clone, Copy, Debug)]
pub struct RewardRanges {
    pub going_on: [f32; 2],
    pub last: [f32; 2],
}

impl RewardRanges {
    /// `reward` gives that of each row. A kind of step that the logs lack has the other's range.
    pub fn of(logs: &Logs, reward: impl Fn(usize) -> f32) -> Self {
        let range = |terminal: bool| {
            let rewards = (0..logs.steps()).filter(|&row| logs.is_terminal(row) == terminal).map(&reward);
            rewards.map(|reward| [reward; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
        };
        let (going_on, last) = (range(false), range(true));
        let either = going_on.or(last).expect("the logs have steps");
        Self { going_on: either, last: last.unwrap_or(either) }
    }

    /// The reward of a step that did or did not end. The two average to `expected`, as far as their ranges allow.
    pub fn given(&self, ended: bool, expected: f32, probability: f32) -> f32 {
        let within = |reward: f32, [low, high]: [f32; 2]| reward.clamp(low, high);
        let rest = |own: f32, other: f32| expected + (expected - other) * (1.0 - own) / own.max(f32::EPSILON);
        let last = within(rest(probability, within(expected, self.going_on)), self.last);
        if ended { last } else { within(rest(1.0 - probability, last), self.going_on) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_goal_pays_once_whatever_the_model_says() {
        let maze = RewardRanges { going_on: [0.0; 2], last: [1.0; 2] };
        assert_eq!([false, true].map(|ended| maze.given(ended, 0.4, 0.1)), [0.0, 1.0]);
    }

    proptest! {
        #![proptest_config(gelato_base::cases!(256))]

        #[test]
        fn the_two_rewards_average_to_the_clipped_expectation(
            ends in prop::array::uniform4(-5f32..5.0), expected in -6f32..6.0, probability in 0.01f32..0.99,
        ) {
            let [going_on, last] = [0, 2].map(|i| [ends[i].min(ends[i + 1]), ends[i].max(ends[i + 1])]);
            let ranges = RewardRanges { going_on, last };
            let [went_on, ended] = [false, true].map(|ended| ranges.given(ended, expected, probability));
            let [low, high] = [0, 1].map(|side| going_on[side] + probability * (last[side] - going_on[side]));
            let clipped = expected.max(low).min(high);
            prop_assert!((went_on + probability * (ended - went_on) - clipped).abs() < 1e-3);
        }
    }
}
