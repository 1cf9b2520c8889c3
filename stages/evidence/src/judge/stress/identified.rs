//! The stresses, in an identified plant.

use super::{GAINS, OFFSET};
use crate::judge::evaluator::{believed, violation_rates};
use crate::judge::replayer::{AS_LOGGED, Conditions};
use crate::judge::{Change, Replayer, Stress, Trial};
use gelato_base::arrays::{Matrix, stats};
use gelato_control::{Controller, Moment, Steps};

/// The share of a stretch for which the actuators drive the plant out of its logged range.
const DRIVEN: usize = 8;

/// A controller that takes over once actuators at their bounds have driven a reading out of its logged range.
struct AfterAnUpset<'a>(&'a dyn Controller, &'a Replayer<'a>);

impl Controller for AfterAnUpset<'_> {
    fn memory(&self) -> usize {
        self.0.memory()
    }

    fn act(&self, now: &mut Moment) -> Matrix {
        let (mut actions, Replayer { system, record, data, trials, .. }) = (self.0.act(now), self.1);
        if now.t < trials.logged.steps / DRIVEN {
            let bounds = data.about.actions.range();
            for (row, episode) in now.episodes.iter().enumerate() {
                let is_inside = |col: usize| {
                    (record.range.low[col]..=record.range.high[col]).contains(&episode.observation[col])
                };
                if system.predicted().all(is_inside) {
                    actions.row_mut(row).copy_from_slice([&bounds.low, &bounds.high][episode.number % 2]);
                }
            }
        }
        actions
    }
}

impl Replayer<'_> {
    /// About the least multiple of the actuators' gain at which a controller does worse than the logs did, up to 4.
    pub fn harmful_gain(&self, controller: &dyn Controller) -> f32 {
        let is_harmful = |&gain: &f32| {
            let played = self.play(&self.system.fitted, Conditions { gain, ..AS_LOGGED }, controller);
            self.compare(&self.sum_up(0, &played)).mean < self.trials.logged.mean_return
        };
        [1.5, 1.75, 2.0, 2.5, 3.0].into_iter().find(is_harmful).unwrap_or(4.0)
    }

    /// Each is played in the fitted model. `usual` is the controller's return with no change.
    pub(in crate::judge) fn stresses(&self, controller: &dyn Controller, usual: f64) -> Vec<Stress> {
        let with_gain = |(change, gain): (Change, f32)| {
            let played = self.play(&self.system.fitted, Conditions { gain, ..AS_LOGGED }, controller);
            let episodes = self.sum_up(0, &played);
            Stress {
                change,
                judged_return: self.compare(&episodes).mean,
                margin: 0.0,
                violation_rates: violation_rates(&episodes),
            }
        };
        // The logged controller would have paid for an upset too, so only what is left of it after a stretch counts.
        let after_a_stretch = |offset: f32, controller: &dyn Controller| {
            let played =
                self.play(&self.system.fitted, Conditions { offset, length: 2, ..AS_LOGGED }, controller);
            let later = |(trial, all): (&Trial, &Steps)| {
                let rewards = &all.rewards[..believed(all).0];
                let reward = |t: usize| rewards.get(t).copied().unwrap_or(self.poor_reward);
                (trial.steps..2 * trial.steps).map(reward).sum::<f64>()
            };
            stats::mean(self.trials.each.iter().zip(&played).map(later))
        };
        let undisturbed = after_a_stretch(0.0, controller);
        let upsets = [
            (Change::SensorOffset, after_a_stretch(OFFSET, controller)),
            (Change::OutsideStart, after_a_stretch(0.0, &AfterAnUpset(controller, self))),
        ];
        let upset = |(change, own): (Change, f64)| Stress {
            change,
            judged_return: usual + own - undisturbed,
            margin: 0.0,
            violation_rates: Vec::new(),
        };
        GAINS.map(with_gain).into_iter().chain(upsets.map(upset)).collect()
    }
}
