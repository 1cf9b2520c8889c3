//! The stresses, in networks. The logs never met them, so a return here compares only with the clone's.

use super::{GAINS, OFFSET};
use crate::judge::evaluator::violation_rates;
use crate::judge::plant::JudgePlant;
use crate::judge::{Change, Evaluator, JudgedEpisode, Stress, Trial, margin};
use anyhow::Result;
use gelato_base::arrays::{Matrix, stats};
use gelato_control::{Controller, Dataset, Moment, Outcome, Plant, Rules, run};
use gelato_logs::column_means;

/// One trial in this many is played under each stress.
const THINNING: usize = 4;

/// The judge, behind other actuators and sensors than the logged ones.
struct ChangedPlant<'a> {
    plant: JudgePlant<'a>,
    data: &'a Dataset,
    /// What an amount's distance from its logged mean is multiplied by.
    gain: f32,
    mean_action: &'a [f64],
    /// Each reading's. They begin with the first step, and are negative in every other round of the members.
    offsets: Vec<f32>,
}

impl ChangedPlant<'_> {
    fn shift(&self, reading: &mut [f32], episode: usize, times: f32) {
        let sign = if (episode / self.plant.members()).is_multiple_of(2) { times } else { -times };
        reading.iter_mut().zip(&self.offsets).for_each(|(value, offset)| *value += sign * offset);
    }
}

impl Plant for ChangedPlant<'_> {
    fn step(&mut self, now: &mut Moment, actions: &Matrix) -> Result<Outcome> {
        let (layout, actuators) = (self.data.modelled().layout(), self.data.about.actions.actuators());
        let acting = actions.clone().map(|col, action| match actuators[col].is_discrete() {
            true => action,
            false => action + (self.gain - 1.0) * (action - self.mean_action[col] as f32),
        });
        let sensed = now.observations.clone();
        let readings = std::iter::once(0).chain((1..=layout.history).map(|lag| layout.past(lag).start));
        for start in readings.take(now.t) {
            for (i, episode) in now.episodes.iter().enumerate() {
                self.shift(&mut now.observations.row_mut(i)[start..], episode.number, -1.0);
            }
        }
        // The judge adds a change to each episode's own reading, which so keeps its offset.
        let mut outcome = self.plant.step(now, &acting)?;
        now.observations = sensed;
        for (i, episode) in now.episodes.iter().enumerate().filter(|_| now.t == 0) {
            self.shift(outcome.readings.row_mut(i), episode.number, 1.0);
        }
        Ok(outcome)
    }
}

/// The standard deviation of each reading that is measured and that actions move, and 0 for the others.
fn spreads(data: &Dataset) -> Vec<f32> {
    let is_moved = |col: usize| data.is_moved(col) && !data.replayed().contains(&col);
    Vec::from_iter(
        (0..data.reading_dim()).map(|col| f32::from(is_moved(col)) * data.about.standardiser.std[col]),
    )
}

/// The rest of a trial, from the most unusual state of its first half. Networks cannot follow one outside the logs.
fn from_its_edge(trial: &Trial, data: &Dataset, spreads: &[f32]) -> Trial {
    let strangeness = |&row: &usize| {
        let state = data.states(&[row]);
        state
            .values()
            .iter()
            .zip(spreads)
            .filter(|(_, spread)| **spread > 0.0)
            .map(|(x, _)| x * x)
            .sum::<f32>()
    };
    let first_half = trial.rows.clone().take(trial.rows.len().div_ceil(2));
    let start = first_half.max_by(|a, b| strangeness(a).total_cmp(&strangeness(b))).expect("it has a step");
    Trial { rows: start..trial.rows.end, steps: trial.steps - (start - trial.rows.start), ..*trial }
}

impl Evaluator<'_> {
    pub fn stresses(&self, controller: &dyn Controller) -> Vec<Stress> {
        let (data, members) = (self.data, self.judge.judge.about.members);
        let (spreads, mean_action) = (spreads(data), column_means(&data.logs.actions));
        let usual = Vec::from_iter(self.trials.each.iter().step_by(THINNING).cloned());
        let unusual = Vec::from_iter(usual.iter().map(|trial| from_its_edge(trial, data, &spreads)));
        let stress = |change: Change, trials: &[Trial], gain: f32, offset: f32| {
            let episodes = Trial::episodes(trials, data);
            let mut plant = ChangedPlant {
                plant: self.judge.plant(&episodes),
                offsets: spreads.iter().map(|spread| offset * spread).collect(),
                mean_action: &mean_action,
                data,
                gain,
            };
            let played = run(&mut plant, controller, &Rules::of(data), episodes, self.seed)
                .expect("a model always answers");
            let sum_up = |(number, (trial, steps))| {
                JudgedEpisode::new(trial, number % members, steps, data, self.poor_reward)
            };
            let episodes = Vec::from_iter(trials.iter().zip(&played).enumerate().map(sum_up));
            let returns = Vec::from_iter(episodes.iter().map(|own| own.judged_return));
            Stress {
                change,
                judged_return: stats::mean(returns.iter().copied()),
                margin: margin(&returns, returns.len()),
                violation_rates: if gain == 1.0 { Vec::new() } else { violation_rates(&episodes) },
            }
        };
        let upsets = [
            stress(Change::SensorOffset, &usual, 1.0, OFFSET),
            stress(Change::OutsideStart, &unusual, 1.0, 0.0),
        ];
        GAINS.map(|(change, gain)| stress(change, &usual, gain, 0.0)).into_iter().chain(upsets).collect()
    }
}
