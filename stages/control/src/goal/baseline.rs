//! The steps of the controller that a policy must beat.
//!
//! After a manual move the controller first has to undo it. Those steps are its own, but they are no measure of
//! how it does by itself, and counting them would flatter every policy.

use super::{Limit, LoggedLimit};
use crate::Dataset;
use gelato_base::arrays::stats;
use gelato_logs::Logs;

/// The controller has recovered once its mean reward is within this share of the mean absolute reward of later steps.
const RECOVERED: f64 = 0.05;
/// The steps that are left out as recovery are at most this share of the controller's.
const MOST_RECOVERY: f64 = 2.0 / 3.0;
/// The fewest steps, after a move, that a mean reward is taken over.
const WINDOW: usize = 5;

#[derive(Clone)]
pub struct Baseline {
    /// Whether each step of the data that models are given meets the condition.
    pub marks: Vec<bool>,
    /// For each step, how many it lies after the last of its episode that does not. It is 0 for such a step itself.
    since_a_move: Vec<usize>,
    /// The steps after a move that are left out of the controller's score.
    recovery: usize,
}

impl Baseline {
    /// `rows` gives the place among `marks` of each step of `logs`.
    pub(super) fn new(marks: Vec<bool>, logs: &Logs, rows: &[usize]) -> Self {
        let mut since_a_move: Vec<usize> = Vec::new();
        for (step, &row) in rows.iter().enumerate() {
            let before = step.checked_sub(1).filter(|&before| logs.continues(before));
            let since = before.map_or(usize::MAX, |before| since_a_move[before].saturating_add(1));
            since_a_move.push(if marks[row] { since } else { 0 });
        }
        Self { recovery: recovery(&since_a_move, &logs.rewards), marks, since_a_move }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.since_a_move.iter().all(|&since| since == 0)
    }
}

fn recovery(since_a_move: &[usize], rewards: &[f32]) -> usize {
    let between = |after: usize, until: usize| {
        let steps =
            since_a_move.iter().zip(rewards).filter(move |&(&since, _)| after < since && since <= until);
        steps.map(|(_, &reward)| reward)
    };
    let most = MOST_RECOVERY * between(0, usize::MAX).count() as f64;
    let mut steps = 0;
    loop {
        let longer = steps + WINDOW.max(steps / 4);
        let later = || between(longer, usize::MAX);
        let shortfall = stats::mean(later()) - stats::mean(between(steps, longer));
        let is_recovering = shortfall > RECOVERED * stats::mean(later().map(f32::abs));
        if !is_recovering || between(0, longer).count() as f64 > most {
            return steps;
        }
        steps = longer;
    }
}

impl Dataset {
    /// Whether the controller to beat chose this step's action.
    pub fn is_baseline(&self, row: usize) -> bool {
        self.baseline.as_ref().is_none_or(|baseline| baseline.since_a_move[row] > 0)
    }

    /// Whether the step counts towards that controller's score.
    pub fn is_settled(&self, row: usize) -> bool {
        self.baseline.as_ref().is_none_or(|baseline| baseline.since_a_move[row] > baseline.recovery)
    }

    /// The steps after each manual move that do not.
    pub fn recovery_steps(&self) -> usize {
        self.baseline.as_ref().map_or(0, |baseline| baseline.recovery)
    }

    /// The logs, where each step that does not count earns the mean reward of those that do.
    pub fn baseline_logs(&self) -> Logs {
        let (mut logs, rows) = (self.logs.clone(), 0..self.logs.steps());
        let mean = stats::mean(rows.clone().filter(|&row| self.is_settled(row)).map(|row| logs.rewards[row]));
        rows.filter(|&row| !self.is_settled(row)).for_each(|row| logs.rewards.to_mut()[row] = mean as f32);
        logs
    }

    pub fn logged_limits(&self) -> Vec<LoggedLimit> {
        let logged = |limit: &Limit| {
            let needs_next = limit.looks_ahead();
            let rows =
                self.rows(|row| self.is_settled(row) && (!needs_next || self.logs.successor(row).is_some()));
            let broken = rows.iter().filter(|&&row| limit.is_broken(self.logs.step(row as usize))).count();
            LoggedLimit {
                limit: limit.text.clone(),
                built_in: limit.is_built_in(),
                logged_violation_rate: broken as f64 / rows.len().max(1) as f64,
            }
        };
        self.goal.limits.iter().map(logged).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_recovery_lasts_as_long_as_rewards_are_lower_after_a_move() {
        let since: Vec<usize> = (0..100).cycle().take(1000).collect();
        let of = |reward: fn(usize) -> f32| {
            recovery(&since, &since.iter().map(|&t| reward(t)).collect::<Vec<_>>())
        };
        assert_eq!(of(|t| if t <= 15 { -5.0 } else { -1.0 }), 15);
        assert_eq!(of(|t| if t == 0 { -5.0 } else { -1.0 }), 0);
        assert_eq!(of(|t| if t <= 15 { -0.5 } else { -1.0 }), 0);
        // Rewards that never settle leave a third of the steps: the next length after 58 would be 72 of 99.
        assert_eq!(of(|t| t as f32 - 100.0), 58);
    }
}
