//! A dataset as a policy sees it: with derived observations, computed rewards, and a baseline.

use super::{Baseline, Goal, Rule};
use crate::Dataset;
use crate::Layout;
use anyhow::{Context, Result, ensure};
use gelato_base::arrays::{Arrays, ArraysWriter, stats};
use gelato_base::error::hinted;
use gelato_logs::{Ending, Logs, Standardiser, limits, reward_scale};

/// By default a running sum is held within this many times the mean size of its term. With far less, it cannot
/// outweigh what the policy has learned to do in a plant that has since changed.
const SUM_BOUND: f64 = 50.0;

impl Goal {
    /// The logs of some data, with the derived columns after each observation.
    fn derive(&self, data: &Dataset) -> Logs {
        match self.derived.count() {
            0 => data.logs.clone(),
            _ => Layout { derived: self.derived.clone(), ..data.layout() }.apply(&data.logs),
        }
    }

    /// Gives each running sum that has no bound its default.
    pub(super) fn bound_sums(&mut self, data: &Dataset) {
        for at in 0..self.derived.count() {
            if let Rule::Sum { term, bound: f32::INFINITY } = self.derived.0[at].rule.clone() {
                let logs = self.derive(data);
                // Later rounds leave it as it is, so that the deployed policy's inputs stay the dataset's.
                let first_round =
                    logs.observations.iter().take(*data.about.rounds.first().unwrap_or(&usize::MAX));
                let size = stats::mean(first_round.map(|observation| term.at(observation).abs()));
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

impl Dataset {
    /// This data under a goal. `baseline` marks the steps of the controller to beat.
    pub fn with_goal(self, goal: Goal, baseline: Option<Vec<bool>>) -> Result<Self> {
        if goal == Goal::default() && baseline.is_none() {
            return Ok(self);
        }
        let (logs, rows) = goal.rewarded(goal.derive(&self))?;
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
        Ok(Self {
            logs,
            about,
            held_out: held_out.into(),
            goal,
            baseline,
            modelled: Some(Box::new(self)),
            replayed: Default::default(),
        })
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
}
