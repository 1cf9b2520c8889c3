//! Choosing the rows and the columns that are examined, and laying them out for a regression.

use crate::ridge::{Dense, standardised};
use gelato_base::sampling::Seed;
use gelato_logs::{Bounds, Logs};

/// The most steps in a regression, and the fewest.
const MOST_ROWS: usize = 12_000;
pub const FEWEST_ROWS: usize = 60;
/// A regression has at least this many rows for each of its columns, where it can choose.
pub const ROWS_PER_COLUMN: usize = 8;
const MOST_OBSERVATIONS: usize = 48;
const MOST_ACTIONS: usize = 24;
/// The past steps that a regression looks at, and the most columns that they may add to it.
const LAGS: usize = 4;
pub const MOST_PAST_COLUMNS: usize = 160;
/// The steps on which the columns of wide data are ranked.
const RANKING_ROWS: usize = 1000;

/// Logs as series in time.
pub struct Series<'a> {
    pub logs: &'a Logs,
    /// The columns of a reading that are examined. None of them is constant.
    pub observations: Vec<usize>,
    /// The same for actions.
    pub actions: Vec<usize>,
    pub fixed_actions: Vec<usize>,
    /// For each row, the steps of its episode before it, and the observations after it.
    before: Vec<u32>,
    after: Vec<u32>,
}

impl<'a> Series<'a> {
    /// The first `reading_dim` columns of an observation are the present reading.
    pub fn new(logs: &'a Logs, reading_dim: usize) -> Self {
        let (mut before, mut after) = (vec![0; logs.steps()], vec![0; logs.steps()]);
        for row in (1..logs.steps()).filter(|&row| logs.continues(row - 1)) {
            before[row] = before[row - 1] + 1;
        }
        for row in (0..logs.steps()).rev().filter(|&row| logs.successor(row).is_some()) {
            after[row] = 1 + if logs.continues(row) { after[row + 1] } else { 0 };
        }
        let [seen, set] = [&logs.observations, &logs.actions].map(Bounds::of);
        let observations = (0..reading_dim).filter(|&col| seen.low[col] < seen.high[col]).collect();
        let (mut actions, fixed_actions): (Vec<_>, _) =
            (0..set.cols()).partition(|&col| set.low[col] < set.high[col]);
        actions.truncate(MOST_ACTIONS);
        let mut series = Self { logs, observations, actions, fixed_actions, before, after };
        series.keep_closest_observations();
        series
    }

    /// Of too many observations, keeps those that the actions follow or move the most.
    fn keep_closest_observations(&mut self) {
        if self.observations.len() <= MOST_OBSERVATIONS {
            return;
        }
        let rows = thinned(self.all_rows(0, 1).collect(), RANKING_ROWS);
        let actions = standardised(self.actions_at(&rows, 0)).transpose();
        let levels = &actions * standardised(self.observations_at(&rows, 0, &self.observations));
        let changes = &actions * standardised(self.changes(&rows, 1, &self.observations));
        let closeness = |at: usize| levels.column(at).amax().max(changes.column(at).amax());
        let mut order: Vec<usize> = (0..self.observations.len()).collect();
        order.sort_by(|&a, &b| closeness(b).total_cmp(&closeness(a)));
        self.observations = order[..MOST_OBSERVATIONS].iter().map(|&at| self.observations[at]).collect();
        self.observations.sort_unstable();
    }

    /// The columns of one step.
    pub fn width(&self) -> usize {
        self.observations.len() + self.actions.len()
    }

    /// The steps of its episode that come before a row.
    pub fn steps_before(&self, row: usize) -> usize {
        self.before[row] as usize
    }

    pub fn has_future(&self, row: usize, steps: usize) -> bool {
        self.after[row] as usize >= steps
    }

    fn all_rows(&self, past: usize, future: usize) -> impl Iterator<Item = usize> {
        (0..self.logs.steps())
            .filter(move |&row| self.steps_before(row) >= past && self.has_future(row, future))
    }

    /// A sample, in order, of the rows with this many steps before and after them in their episode.
    pub fn rows(&self, past: usize, future: usize) -> Vec<usize> {
        thinned(self.all_rows(past, future).collect(), MOST_ROWS)
    }

    /// How many past steps to look at beyond the `known` ones, so that enough rows have them. At least one.
    pub fn lags(&self, known: usize) -> usize {
        let all = self.all_rows(known, 1).count();
        let is_affordable = |&lags: &usize| {
            let rows = self.all_rows(known + lags, 1).count();
            lags * self.width() <= MOST_PAST_COLUMNS
                && 2 * rows >= all
                && rows >= FEWEST_ROWS.max(ROWS_PER_COLUMN * (known + lags + 1) * self.width())
        };
        (2..=LAGS).rev().find(is_affordable).unwrap_or(1)
    }

    /// `[rows, cols]`: the observations `lag` steps earlier.
    pub fn observations_at(&self, rows: &[usize], lag: usize, cols: &[usize]) -> Dense {
        let value = |i: usize, j: usize| self.logs.observations.row(rows[i] - lag)[cols[j]].into();
        Dense::from_fn(rows.len(), cols.len(), value)
    }

    /// `[rows, actions]`: the examined actions `lag` steps earlier, or else the first of their episode.
    pub fn actions_at(&self, rows: &[usize], lag: usize) -> Dense {
        let earlier = |row: usize| self.logs.actions.row(row - lag.min(self.steps_before(row)));
        let value = |i: usize, j: usize| earlier(rows[i])[self.actions[j]].into();
        Dense::from_fn(rows.len(), self.actions.len(), value)
    }

    /// `[rows, width]`: the examined observations and then the actions, `lag` steps earlier, standardised.
    pub fn step_at(&self, rows: &[usize], lag: usize) -> Dense {
        let parts = [self.observations_at(rows, lag, &self.observations), self.actions_at(rows, lag)];
        standardised(super::ridge::side_by_side(&parts))
    }

    /// `[rows, cols]`: how far the observations move over the next `steps` steps.
    pub fn changes(&self, rows: &[usize], steps: usize, cols: &[usize]) -> Dense {
        Dense::from_fn(rows.len(), cols.len(), |i, j| {
            let later = self.logs.successor(rows[i] + steps - 1).expect("the row has that future");
            f64::from(later[cols[j]]) - f64::from(self.logs.observations.row(rows[i])[cols[j]])
        })
    }
}

/// At most `most` of the rows, in order. They are drawn at random, since a stride could fall in with a cycle.
fn thinned(rows: Vec<usize>, most: usize) -> Vec<usize> {
    Seed::new(0).stream("rows", 0).subset(rows.len(), most).into_iter().map(|at| rows[at]).collect()
}
