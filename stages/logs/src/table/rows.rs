//! A table's rows with their times and series, without those that are no samples.

use super::cells::Cells;
use super::mapping::Mapping;
use super::numerals;
use super::order::{ids, numbered};
use super::time::{self, GAP, Times};
use super::typed::Table;
use crate::LeftOut;
use crate::stamp::{digest, is_one_log};
use crate::table::Options;
use anyhow::{Result, ensure};
use std::collections::HashMap;

/// A time lies on the grid of the samples if it is within this share of their interval.
const ON_THE_GRID: f64 = 0.02;

pub struct Rows {
    pub cells: Cells,
    pub times: Option<Times>,
    /// Which of the environments that were logged side by side each row is of.
    pub lanes: Vec<usize>,
    /// A digest of each row's ids, which are those of its environment and its episode.
    pub series: Vec<u64>,
    /// Each row's place among those of the file, of which there are `in_the_file`.
    pub places: Vec<usize>,
    pub in_the_file: usize,
    /// The time of each of those as text, where that is wanted.
    pub labels: Option<Vec<String>>,
    /// The times on the file's own clock, before they were straightened.
    pub written_times: Vec<f64>,
    /// The interval of the grid that they are on. They then have no `times`.
    pub time_step: Option<f64>,
    /// The seconds in one unit of that interval, where that is known.
    pub time_unit: Option<f64>,
    /// Whether each meets `where`, if that is given.
    pub kept: Option<Vec<bool>>,
    /// Whether each meets `baseline`, if that is given.
    pub baseline: Option<Vec<bool>>,
}

impl Rows {
    /// One series, in the order of `cells`.
    pub fn new(cells: Cells) -> Self {
        let count = cells.lines.len();
        Self {
            cells,
            times: None,
            lanes: vec![0; count],
            series: vec![0; count],
            places: (0..count).collect(),
            in_the_file: count,
            labels: None,
            written_times: Vec::new(),
            time_step: None,
            time_unit: None,
            kept: None,
            baseline: None,
        }
    }

    pub fn arrange(
        table: &Table,
        mapping: &Mapping,
        names: &[String],
        options: &Options,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        ensure!(table.rows() > 0, "the table has no rows below its header");
        let mut rows = Self::new(Cells::new(table, mapping)?);
        let times = mapping.time.map(|col| time::read(table, col, mapping.date, &options.table, notes));
        rows.times = times.transpose()?;
        let envs = ids(table, mapping.env, &rows.lanes);
        rows.lanes = match options.environments {
            Some(count) => (0..rows.count()).map(|row| row % count).collect(),
            None => numbered(envs.iter()),
        };
        let episodes = ids(table, mapping.episode, &rows.lanes);
        rows.series = envs.iter().zip(&episodes).map(digest).collect();
        rows.order(&episodes, mapping, names, notes)?;
        rows.end_episodes_once(mapping, names, notes);
        let read: Vec<usize> =
            mapping.held.iter().copied().filter(|&col| !rows.cells.numbers[col].is_empty()).collect();
        read.into_iter().for_each(|col| rows.hold(col));
        if let Some((times, col)) = rows.times.as_mut().zip(mapping.time) {
            rows.written_times = times.seconds.clone();
            times.straighten(&names[col], notes);
            rows.leave_out(LeftOut::Repeated, &rows.repeats(mapping));
            rows.leave_out(LeftOut::Overlap, &rows.overlaps(mapping));
            // A grid has a use for events, since they say when an action changed.
            if mapping.resample.is_none() {
                rows.leave_out(LeftOut::Event, &rows.events(mapping));
            }
        }
        Ok(rows)
    }

    pub fn count(&self) -> usize {
        self.lanes.len()
    }

    /// Keeps these rows, in this order.
    pub fn keep(&mut self, rows: &[usize]) {
        fn select<T: Default>(column: &mut Vec<T>, rows: &[usize]) {
            if !column.is_empty() {
                *column = rows.iter().map(|&row| std::mem::take(&mut column[row])).collect();
            }
        }
        let times = self.times.iter_mut().map(|times| &mut times.seconds);
        self.cells.numbers.iter_mut().chain(times).for_each(|column| select(column, rows));
        select(&mut self.series, rows);
        select(&mut self.cells.lines, rows);
        select(&mut self.lanes, rows);
        select(&mut self.places, rows);
        select(&mut self.written_times, rows);
        self.kept.iter_mut().chain(&mut self.baseline).for_each(|marks| select(marks, rows));
    }

    pub fn leave_out(&mut self, reason: LeftOut, unwanted: &[bool]) {
        let (gone, kept): (Vec<usize>, Vec<usize>) = (0..self.count()).partition(|&row| unwanted[row]);
        for &row in &gone {
            let (line, span) = self.cells.lines[row];
            self.cells.ledger.leave_out(reason, line, span);
        }
        if !gone.is_empty() {
            self.keep(&kept);
        }
    }

    /// Fills a column's empty cells with the value above them. A fault holds too, until the next value.
    fn hold(&mut self, col: usize) {
        let values = &mut self.cells.numbers[col];
        for row in (1..values.len()).filter(|&row| self.lanes[row] == self.lanes[row - 1]) {
            if values[row].is_nan() && !numerals::is_fault(values[row]) {
                values[row] = values[row - 1];
            }
        }
    }

    pub fn seconds(&self) -> &[f64] {
        self.times.as_ref().map_or(&[], |times| &times.seconds)
    }

    fn moment(&self, row: usize) -> (usize, u64, u64) {
        (self.lanes[row], self.series[row], self.seconds()[row].to_bits())
    }

    fn are_alike(&self, columns: &[usize], [a, b]: [usize; 2]) -> bool {
        columns.iter().map(|&col| &self.cells.numbers[col]).all(|own| own[a].to_bits() == own[b].to_bits())
    }

    /// Which rows are the row before over again.
    fn repeats(&self, mapping: &Mapping) -> Vec<bool> {
        let numbers = mapping.numbers();
        let repeats = |row: usize| {
            !self.seconds()[row].is_nan()
                && self.moment(row) == self.moment(row - 1)
                && self.are_alike(&numbers, [row - 1, row])
        };
        (0..self.count()).map(|row| row > 0 && repeats(row)).collect()
    }

    /// Which rows go over dates that were logged further up, as where overlapping exports were pasted together.
    fn overlaps(&self, mapping: &Mapping) -> Vec<bool> {
        let mut is_copy = vec![false; self.count()];
        let is_dated =
            self.times.as_ref().is_some_and(|times| times.are_dates() || times.unit_since_1970().is_some());
        if !is_dated || self.seconds().is_sorted() {
            return is_copy;
        }
        let (numbers, mut first, mut same, mut shared) = (mapping.numbers(), HashMap::new(), 0, 0);
        for row in (0..self.count()).filter(|&row| !self.seconds()[row].is_nan()) {
            let original = *first.entry(self.moment(row)).or_insert(row);
            is_copy[row] = original + 1 < row;
            shared += usize::from(is_copy[row]);
            same += usize::from(is_copy[row] && self.are_alike(&numbers, [original, row]));
        }
        if !is_one_log(same, shared) {
            is_copy.fill(false);
        }
        is_copy
    }

    /// Which rows record only an event, such as a fan that starts, between two samples of the observations.
    pub fn events(&self, mapping: &Mapping) -> Vec<bool> {
        let (times, cells) = (self.seconds(), &self.cells);
        let [observed, set] = [&mapping.obs, &mapping.action].map(|columns| {
            columns.iter().copied().filter(|col| mapping.held.binary_search(col).is_err()).collect::<Vec<_>>()
        });
        let samples: Vec<usize> =
            (0..self.count()).filter(|&row| cells.blanks(&observed, row) == 0).collect();
        let usual = time::usual_interval(&samples.iter().map(|&row| times[row]).collect::<Vec<_>>())
            .unwrap_or(f64::NAN);
        let flags = [mapping.terminal, mapping.timeout, mapping.done];

        let is_event = |row: usize| {
            let Err(next) = samples.binary_search(&row) else { return false };
            let [before, after] =
                [next.wrapping_sub(1), next].map(|at| samples.get(at).map_or(f64::NAN, |&row| times[row]));
            let is_between = before < after && after - before <= GAP * usual;
            let turns = (times[row] - if before.is_nan() { after } else { before }) / usual;
            if flags.iter().flatten().any(|&col| cells.numbers[col][row] == 1.0) {
                false
            } else if cells.blanks(&observed, row) + cells.blanks(&set, row) == observed.len() + set.len() {
                is_between || (turns - turns.round()).abs() > ON_THE_GRID
            } else {
                // Where most rows lack an observation, they are the samples, and that column is at fault.
                is_between && 2 * samples.len() > self.count()
            }
        };
        (0..self.count()).map(is_event).collect()
    }
}
