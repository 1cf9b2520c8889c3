//! Putting a table's rows in the order of their steps, and leaving out those that are no samples.

use super::mapping::Mapping;
use super::time::{self, GAP, Times};
use super::{Cells, numerals};
use crate::data::read::Options;
use crate::data::{LeftOut, limits};
use crate::error::hinted;
use anyhow::{Context, Result, ensure};
use std::collections::HashMap;

/// A time lies on the grid of the samples if it is within this share of their interval.
const ON_THE_GRID: f64 = 0.02;

pub struct Rows {
    pub cells: Cells,
    pub times: Option<Times>,
    /// Which of the environments that were logged side by side each row is of.
    pub lanes: Vec<usize>,
    /// Each row's place among those of the file, of which there are `in_the_file`.
    pub places: Vec<usize>,
    pub in_the_file: usize,
    /// The time of each of those as text, where that is wanted.
    pub labels: Option<Vec<String>>,
    /// The times before they were straightened. Only a grid needs them.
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

/// A number for each distinct text, in the order that they first appear. A blank keeps the number above it.
fn numbered(texts: &[String]) -> Vec<usize> {
    let (mut known, mut current) = (HashMap::new(), 0);
    let number = |text| {
        if !numerals::is_blank(text) {
            let next = known.len();
            current = *known.entry(text).or_insert(next);
        }
        current
    };
    texts.iter().map(String::as_str).map(number).collect()
}

impl Rows {
    /// One series, in the order of `cells`.
    pub fn new(cells: Cells) -> Self {
        let count = cells.lines.len();
        Self {
            cells,
            times: None,
            lanes: vec![0; count],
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
        mut cells: Cells,
        mapping: &Mapping,
        names: &[String],
        options: &Options,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let count = cells.lines.len();
        ensure!(count > 0, "the table has no rows below its header");
        let markers = numerals::markers(&options.table.blanks);
        for col in mapping.numbers() {
            let is_marker = |value: &&mut f64| markers.contains(&(**value as f32));
            cells.numbers[col].iter_mut().filter(is_marker).for_each(|value| *value = numerals::FAULT);
            for (row, &value) in cells.numbers[col].iter().enumerate().filter(|(_, value)| !value.is_nan()) {
                limits::check_value(value).with_context(|| cells.place(row, &names[col]))?;
            }
        }
        let time = mapping.time.map(|col| (col, &names[col]));
        let times = time
            .map(|(col, name)| time::read_with_date(&cells, (col, mapping.date), name, &options.table, notes))
            .transpose()?;
        let mut rows = Self { times, ..Self::new(cells) };

        if rows.times.as_ref().is_some_and(Times::newest_first) {
            notes.push("the newest row comes first, so the rows are read from the bottom".to_owned());
            rows.keep(&(0..count).rev().collect::<Vec<_>>());
        }
        rows.separate_lanes(mapping, names, options.environments, notes)?;
        mapping.held.iter().for_each(|&col| rows.hold(col));
        let held_texts = mapping.tested().filter(|col| mapping.held.contains(col));
        held_texts.filter(|col| !mapping.texts().contains(col)).for_each(|col| rows.hold_text(col));
        if let Some((times, (_, name))) = rows.times.as_mut().zip(time) {
            if mapping.resample.is_some() {
                rows.written_times = times.seconds.clone();
            }
            times.straighten(name, notes);
            rows.leave_out(LeftOut::Repeated, &rows.repeats(mapping));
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
    fn keep(&mut self, rows: &[usize]) {
        fn select<T: Default>(column: &mut Vec<T>, rows: &[usize]) {
            if !column.is_empty() {
                *column = rows.iter().map(|&row| std::mem::take(&mut column[row])).collect();
            }
        }
        let times = self.times.iter_mut().map(|times| &mut times.seconds);
        self.cells.numbers.iter_mut().chain(times).for_each(|column| select(column, rows));
        self.cells.texts.iter_mut().for_each(|column| select(column, rows));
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

    /// Brings together the rows of each environment, where several were logged in turn.
    fn separate_lanes(
        &mut self,
        mapping: &Mapping,
        names: &[String],
        environments: Option<usize>,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        self.lanes = match (environments, mapping.env, mapping.episode) {
            (Some(count), ..) => (0..self.count()).map(|row| row % count).collect(),
            (None, Some(col), _) => numbered(&self.cells.texts[col]),
            (None, None, Some(col)) if self.episodes_take_turns(col, &names[col], mapping)? => {
                numbered(&self.cells.texts[col])
            }
            _ => return Ok(()),
        };
        if !self.lanes.is_sorted() {
            let mut order: Vec<usize> = (0..self.count()).collect();
            order.sort_by_key(|&row| self.lanes[row]);
            self.keep(&order);
            notes.push(format!(
                "{} series take turns in the rows, and each is read by itself",
                self.lanes[order.len() - 1] + 1
            ));
        }
        Ok(())
    }

    /// Whether the rows of episodes alternate. Rows that were shuffled have lost their order, which a time or
    /// a steady turn would show. They are an error, unless each holds its own successor.
    fn episodes_take_turns(&self, col: usize, name: &str, mapping: &Mapping) -> Result<bool> {
        let episodes = numbered(&self.cells.texts[col]);
        let changes = episodes.windows(2).filter(|pair| pair[0] != pair[1]).count();
        let returning = (1..episodes.len()).find(|&row| episodes[row] < episodes[row - 1]);
        let Some(row) = returning.filter(|_| 3 * changes > episodes.len()) else { return Ok(false) };

        // For each episode, its last row and the distance to the one before.
        let (mut last, mut steady, mut later, mut all) = (HashMap::new(), 0, 0, 0);
        for (row, episode) in episodes.iter().enumerate() {
            let (before, stride) = last.get(episode).copied().unwrap_or((row, 0));
            last.insert(episode, (row, row - before));
            if before < row {
                all += 1;
                steady += usize::from(stride == 0 || stride == row - before);
                later += usize::from(
                    self.times.as_ref().is_some_and(|times| times.seconds[row] > times.seconds[before]),
                );
            }
        }
        let in_order = 10 * steady.max(later) >= 9 * all;
        ensure!(
            in_order || !mapping.next_obs.is_empty(),
            hinted(
                format!(
                    "{}: episode `{}` comes back after others",
                    self.cells.place(row, name),
                    self.cells.texts[col][row]
                ),
                "sort the rows by episode, and then by time"
            )
        );
        Ok(in_order)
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

    /// The same, for a column that a condition reads.
    fn hold_text(&mut self, col: usize) {
        let texts = &mut self.cells.texts[col];
        for row in (1..texts.len()).filter(|&row| self.lanes[row] == self.lanes[row - 1]) {
            if numerals::is_blank(&texts[row]) {
                texts[row] = texts[row - 1].clone();
            }
        }
    }

    pub fn seconds(&self) -> &[f64] {
        self.times.as_ref().map_or(&[], |times| &times.seconds)
    }

    /// Which rows are the row before over again, as overlapping exports leave.
    fn repeats(&self, mapping: &Mapping) -> Vec<bool> {
        let (times, numbers, Cells { texts, .. }) = (self.seconds(), mapping.numbers(), &self.cells);
        let repeats = |row: usize| {
            let is_same = |&col: &usize| {
                self.cells.numbers[col][row].to_bits() == self.cells.numbers[col][row - 1].to_bits()
            };
            times[row] == times[row - 1]
                && self.lanes[row] == self.lanes[row - 1]
                && mapping.episode.is_none_or(|col| texts[col][row] == texts[col][row - 1])
                && numbers.iter().all(is_same)
        };
        (0..self.count()).map(|row| row > 0 && repeats(row)).collect()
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
