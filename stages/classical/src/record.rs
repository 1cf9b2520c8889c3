//! The logs as signals in time.

use gelato_control::Dataset;
use gelato_logs::{Bounds, Logs, Standardiser};

pub struct Record<'a> {
    pub logs: &'a Logs,
    /// The columns of a reading.
    pub reading: usize,
    /// Each signal's mean and deviation, and its extremes.
    pub scale: Standardiser,
    pub range: Bounds,
    /// For each row, the steps of its episode that come before it.
    before: Vec<u32>,
}

impl<'a> Record<'a> {
    pub fn new(data: &'a Dataset) -> Self {
        let (logs, reading) = (&data.logs, data.reading_dim());
        let mut before = vec![0; logs.steps()];
        for row in (1..logs.steps()).filter(|&row| logs.continues(row - 1)) {
            before[row] = before[row - 1] + 1;
        }
        let readings = logs.observations.columns(0..reading);
        let [mut scale, of_actions] = [&readings, &logs.actions].map(Standardiser::fit);
        let [mut range, set] = [&readings, &logs.actions].map(Bounds::of);
        scale.mean.extend(of_actions.mean);
        scale.std.extend(of_actions.std);
        range.low.extend(set.low);
        range.high.extend(set.high);
        Self { logs, reading, scale, range, before }
    }

    pub fn signals(&self) -> usize {
        self.scale.mean.len()
    }

    /// The signals that are actions.
    pub fn actions(&self) -> std::ops::Range<usize> {
        self.reading..self.signals()
    }

    pub fn varies(&self, signal: usize) -> bool {
        self.range.low[signal] < self.range.high[signal]
    }

    pub fn deviation(&self, signal: usize) -> f64 {
        self.scale.std[signal].into()
    }

    /// A signal `lag` steps before a row. Before its episode, the plant is taken to have been steady.
    #[inline]
    pub fn at(&self, row: usize, signal: usize, lag: usize) -> f32 {
        let row = row - lag.min(self.before[row] as usize);
        match signal.checked_sub(self.reading) {
            None => self.logs.observations.row(row)[signal],
            Some(action) => self.logs.actions.row(row)[action],
        }
    }

    /// How far a column of a reading moves in the step from a row.
    pub fn change(&self, row: usize, col: usize) -> f64 {
        let step = self.logs.step(row);
        f64::from(step.next[col]) - f64::from(step.now[col])
    }

    /// Whether a row has a successor, and this many steps before it.
    pub fn has_past(&self, row: usize, steps: usize) -> bool {
        self.before[row] as usize >= steps && self.logs.successor(row).is_some()
    }

    /// The length of the episode that a typical step lies in.
    pub fn episode_steps(&self) -> usize {
        let mut before = self.before.clone();
        2 * *before.select_nth_unstable(self.before.len() / 2).1 as usize + 1
    }
}
