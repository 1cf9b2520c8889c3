//! A dataset as a policy sees it: with derived observations, computed rewards, and a baseline.

use super::{Baseline, Before, Derived, Goal, Rule, Step};
use crate::arrays::{Arrays, ArraysWriter, Matrix, stats};
use crate::data::{Dataset, Ending, Logs, Standardiser, limits, reward_scale};
use crate::error::hinted;
use anyhow::{Context, Result, ensure};

/// By default a running sum is held within this many times the mean size of its term. With far less, it cannot
/// outweigh what the policy has learned to do in a plant that has since changed.
const SUM_BOUND: f64 = 50.0;

impl Derived {
    /// The same steps, with the derived columns after each observation. Before an episode, the actuators are
    /// taken to stand where its first action puts them.
    pub fn apply(&self, logs: &Logs) -> Logs {
        if self.count() == 0 {
            return logs.clone();
        }
        let mut observations = Matrix::empty(logs.observations.cols() + self.count());
        for row in 0..logs.steps() {
            let earlier = row.checked_sub(1).filter(|&earlier| logs.continues(earlier));
            let before = Before {
                observation: earlier.map(|earlier| observations.row(earlier)),
                action: logs.actions.row(earlier.unwrap_or(row)),
            };
            let observation = self.appended(logs.observations.row(row).to_vec(), before);
            observations.push(&observation);
        }
        let endings = (0..logs.steps()).map(|row| logs.ending(row)).collect();
        let mut widened = Logs::new(observations, logs.actions.clone(), logs.rewards.to_vec(), endings);
        for row in (0..logs.steps()).filter(|&row| !logs.continues(row)) {
            if let Some(next) = logs.successor(row) {
                let before = Before {
                    observation: Some(widened.observations.row(row)),
                    action: logs.actions.row(row),
                };
                widened.set_successor(row, &self.appended(next.to_vec(), before));
            }
        }
        widened
    }
}

impl Goal {
    /// Gives each running sum that has no bound its default.
    pub(super) fn bound_sums(&mut self, data: &Dataset) {
        for at in 0..self.derived.count() {
            if let Rule::Sum { term, bound: f32::INFINITY } = self.derived.0[at].rule.clone() {
                let logs = self.derived.apply(&data.logs);
                let size =
                    stats::mean(logs.observations.iter().map(|observation| term.at(observation).abs()));
                let bound = if size > 0.0 && size.is_finite() { (SUM_BOUND * size) as f32 } else { 1.0 };
                self.derived.0[at].rule = Rule::Sum { term, bound };
            }
        }
    }

    /// The rows whose reward can be computed, and their logs. One with nothing after it is no step if the
    /// reward depends on what comes next.
    fn rewarded(&self, mut logs: Logs) -> Result<(Logs, Vec<usize>)> {
        let Some(reward) = &self.reward else { return Ok((logs.clone(), (0..logs.steps()).collect())) };
        let looks_ahead = reward.looks_ahead();
        let is_step = |row: usize| !looks_ahead || logs.successor(row).is_some();
        let rows: Vec<usize> = (0..logs.steps()).filter(|&row| is_step(row)).collect();
        if rows.len() < logs.steps() {
            let ending = |row: usize| match logs.ending(row) {
                Ending::Continues if !is_step(row + 1) => Ending::new(logs.is_terminal(row + 1), true),
                other => other,
            };
            logs = logs.rebuilt(&rows, ending, |row| logs.successor(row));
        }
        let of_row = |row: usize| {
            limits::check_value(reward.on(logs.step(row)))
                .with_context(|| format!("`reward`, on step {}", rows[row]))
        };
        logs.rewards = (0..logs.steps()).map(of_row).collect::<Result<Vec<_>>>()?.into();
        Ok((logs, rows))
    }
}

impl Logs {
    /// A step that has no successor gets its own observation.
    pub fn step(&self, row: usize) -> Step<'_> {
        let now = self.observations.row(row);
        Step { now, action: self.actions.row(row), next: self.successor(row).unwrap_or(now) }
    }
}

impl Dataset {
    /// This data under a goal. `baseline` marks the steps of the controller to beat.
    pub fn with_goal(self, goal: Goal, baseline: Option<Vec<bool>>) -> Result<Self> {
        if goal == Goal::default() && baseline.is_none() {
            return Ok(self);
        }
        let (logs, rows) = goal.rewarded(goal.derived.apply(&self.logs))?;
        let mut about = self.about.clone();
        about.reward_scale = reward_scale(&logs.rewards);
        for (col, column) in (self.obs_dim()..).zip(&goal.derived.0) {
            let values = logs.observations.columns([col]);
            for (row, &value) in values.values().iter().enumerate() {
                limits::check_value(value.into())
                    .with_context(|| format!("`derived.{}`, on step {row}", column.name))?;
            }
            let Standardiser { mean, std } = Standardiser::fit(&values);
            // Rollouts start a sum anywhere within its bounds, wherever the logs kept it.
            let (mean, std) = match column.rule {
                Rule::Sum { bound, .. } => (0.0, 0.5 * bound),
                _ => (mean[0], std[0]),
            };
            about.standardiser.mean.push(mean);
            about.standardiser.std.push(std);
        }
        let baseline = baseline.map(|marks| Baseline::new(marks, &logs, &rows));
        ensure!(
            baseline.as_ref().is_none_or(|baseline| !baseline.is_empty()),
            hinted("no step meets the condition of `baseline`", "check its column and its value")
        );
        let held_out: Vec<u8> = rows.iter().map(|&row| self.is_held_out(row).into()).collect();
        Ok(Self { logs, about, held_out: held_out.into(), goal, baseline, modelled: Some(Box::new(self)) })
    }

    /// The goal and the baseline, as [`Self::with_stored_goal`] reads them. `None` if it has neither.
    pub fn goal_arrays(&self) -> Option<ArraysWriter<'_>> {
        self.modelled.as_ref()?;
        let mut out = ArraysWriter::default();
        out.describe(&self.goal);
        if let Some(Baseline { marks, .. }) = &self.baseline {
            out.copy("baseline", &[marks.len()], &marks.iter().map(|&mark| mark.into()).collect::<Vec<u8>>());
        }
        Some(out)
    }

    pub fn with_stored_goal(self, arrays: &Arrays) -> Result<Self> {
        let marks = arrays.contains("baseline").then(|| arrays.buffer::<u8>("baseline")).transpose()?;
        self.with_goal(
            arrays.description()?,
            marks.map(|marks| marks.iter().map(|&mark| mark != 0).collect()),
        )
    }

    /// The observation that follows `now` and an action, once its present `reading` is known. Its history and
    /// its derived columns are computed.
    pub fn next_observation(&self, now: &[f32], action: &[f32], mut reading: Vec<f32>) -> Vec<f32> {
        let (present, past) = now[..self.modelled().obs_dim()].split_at(reading.len());
        reading.extend(present.iter().chain(action).chain(past).take(past.len()));
        self.goal.derived.appended(reading, Before { observation: Some(now), action })
    }
}
