//! A round of rollouts, on its way to the buffer: cut short where the model is in doubt, and summed over several steps.

use super::Batch;
use gelato_nn as nn;
use std::collections::{HashMap, HashSet};

/// The steps of some rollouts, in order of time.
pub struct Round {
    pub steps: Batch,
    /// The rollout that each step belongs to.
    pub owners: Vec<usize>,
    /// Each step's penalty, which is infinite where the model broke down.
    pub penalties: Vec<f32>,
}

impl Round {
    /// Ends each rollout with its first step whose penalty passes `limit`. That step keeps its discount,
    /// so the critic values the state that it reaches.
    pub fn until_doubt(self, limit: f32) -> Self {
        let mut ended = HashSet::new();
        let mut kept = Vec::new();
        for (row, owner) in self.owners.iter().enumerate() {
            if !ended.contains(owner) {
                kept.push(row);
            }
            if self.penalties[row] > limit {
                ended.insert(*owner);
            }
        }
        Self {
            owners: kept.iter().map(|&row| self.owners[row]).collect(),
            penalties: kept.iter().map(|&row| self.penalties[row]).collect(),
            steps: self.steps.select(kept),
        }
    }

    /// For each step, one transition that spans it and the next `length − 1` of its rollout, or as many as there are.
    pub fn returns(&self, length: usize) -> Batch {
        let [rewards, discounts] = [self.steps.rewards(), self.steps.discounts()].map(nn::values);
        let (mut following, mut latest) = (vec![None; self.owners.len()], HashMap::new());
        for (row, owner) in self.owners.iter().enumerate() {
            if let Some(before) = latest.insert(owner, row) {
                following[before] = Some(row);
            }
        }
        let span = |first: usize| {
            let later = std::iter::successors(following[first], |&row| following[row]).take(length - 1);
            later.fold((rewards[first], discounts[first], first), |(total, discount, _), row| {
                (total + discount * rewards[row], discount * discounts[row], row)
            })
        };
        let (totals, discounts, lasts): (Vec<f32>, Vec<f32>, Vec<usize>) =
            (0..self.owners.len()).map(span).collect();
        let device = &self.steps.device();
        Batch::of_columns(
            nn::column(totals, device),
            nn::column(discounts, device),
            [self.steps.states(), self.steps.select(lasts).next_states()],
            self.steps.actions(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::imagine::Transition;

    /// Two rollouts with a discount of ½. The first earns 1, 2, 4 and 8, and the second earns 16 and then falls with 32.
    /// Each step leads to a state that equals its reward.
    fn round(penalties: [f32; 6]) -> Round {
        let rewards = [[1.0], [16.0], [2.0], [32.0], [4.0], [8.0]];
        let steps = rewards.iter().map(|reward| Transition {
            state: &[0.0],
            action: &[0.0],
            reward: reward[0],
            next_state: reward,
            discount: if reward[0] == 32.0 { 0.0 } else { 0.5 },
        });
        let steps = Batch::new(steps, &gelato_nn::test_device());
        Round { steps, owners: vec![0, 1, 0, 1, 0, 0], penalties: penalties.into() }
    }

    fn columns(batch: &Batch) -> [Vec<f32>; 3] {
        [batch.rewards(), batch.discounts(), batch.next_states()].map(nn::values)
    }

    #[test]
    fn a_return_spans_its_own_rollout_up_to_a_fall_or_the_last_step() {
        let round = round([0.0; 6]);
        assert_eq!(columns(&round.returns(1)), columns(&round.steps));
        let [totals, discounts, arrivals] = columns(&round.returns(3));
        assert_eq!(totals, [3.0, 32.0, 6.0, 32.0, 8.0, 8.0]);
        assert_eq!(discounts, [0.125, 0.0, 0.125, 0.0, 0.25, 0.5]);
        assert_eq!(arrivals, [4.0, 32.0, 8.0, 32.0, 8.0, 8.0]);
    }

    #[test]
    fn a_doubted_step_is_the_last_of_its_rollout_and_is_no_fall() {
        let cut = round([0.0, 1.0, 1.5, 0.0, 0.0, 0.0]).until_doubt(1.0);
        let [totals, discounts, _] = columns(&cut.returns(9));
        assert_eq!(totals, [2.0, 32.0, 2.0, 32.0]);
        assert_eq!(discounts, [0.25, 0.0, 0.5, 0.0]);
    }
}
