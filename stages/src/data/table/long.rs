//! Long tables, with a time, a tag and a value on each row, as historians export them. Each tag becomes a column.

use super::mapping::Finder;
use super::time::{self, Times};
use super::{Cells, Sheet, TableOptions, Wanted, numerals};
use crate::data::names::plain;
use crate::data::{LeftOut, limits};
use crate::error::hinted;
use crate::memory;
use anyhow::{Context, Result, bail, ensure};
use std::collections::HashMap;

/// Readings within this share of the usual interval belong to one row, since a logger polls its tags in turn.
const SAME_ROW: f64 = 0.25;
/// If more of the readings than this share repeat a tag and a time, the table holds several series.
const REPEATS_ALLOWED: f64 = 0.05;

struct Long {
    /// The time's name, and then the tags.
    names: Vec<String>,
    cells: Cells,
    time: usize,
    value: usize,
    times: Vec<f64>,
    /// Each reading's tag, as its place in `names`.
    tags: Vec<usize>,
    /// Whether a row has the time of its last reading, so that none of its values comes from after it.
    is_timed_last: bool,
    notes: Vec<String>,
}

/// The places of the tag and the value, if the settings name them, or if they have the usual names and the
/// table has no column for the action.
pub fn places(names: &[String], options: &TableOptions) -> Result<Option<[usize; 2]>> {
    let (columns, finder) = (options.columns.completed(names)?, Finder::new(names));
    let has_action = columns.action.iter().flatten().any(|name| finder.find(name).is_ok());
    let (tag, value) = options.columns.tag_and_value(names);
    match tag.zip(value).filter(|(tag, value)| !tag.is_empty() && !value.is_empty()) {
        Some((tag, value)) if options.columns.tag.is_some() || !has_action => {
            Ok(Some([finder.find(&tag)?, finder.find(&value)?]))
        }
        _ => Ok(None),
    }
}

/// A long table with a column for each tag. Any other table stays as it is.
pub fn widened(sheet: Box<dyn Sheet>, options: &TableOptions) -> Result<Box<dyn Sheet>> {
    let names = sheet.names();
    let Some([tag, value]) = places(names, options)? else { return Ok(sheet) };
    let time = match options.columns.completed(names)?.time.filter(|name| !name.is_empty()) {
        Some(name) => Finder::new(names).find(&name)?,
        None => (0..names.len())
            .find(|col| ![tag, value].contains(col) && !super::columns::is_index(&names[*col]))
            .context(hinted("the table has tags and values, but no time", "name it in `columns.time`"))?,
    };
    let quality = names.iter().position(|name| ["quality", "status"].contains(&&plain(name)[..]));
    let mut texts: Vec<usize> = [time, tag].into_iter().chain(quality).collect();
    // A condition may compare a tag with a word.
    texts.extend((options.condition.is_some() || options.baseline.is_some()).then_some(value));
    texts.sort_unstable();
    texts.dedup();
    let mut cells = sheet.cells(Wanted { numbers: &[value], texts: &texts, asides: &[], lenient: true })?;

    let mut notes = sheet.notes();
    notes.push(format!(
        "each tag in `{}` is taken as a column, with its values from `{}`",
        names[tag], names[value]
    ));
    let Times { seconds, .. } =
        time::read(&cells, &cells.texts[time], &names[time], options, &mut Vec::new())?;
    if let Some(row) = seconds.iter().position(|time| time.is_nan()) {
        bail!("{}: the reading has no time", cells.place(row, &names[time]));
    }
    for (row, quality) in quality.iter().flat_map(|&col| cells.texts[col].iter().enumerate()) {
        if quality.to_lowercase().starts_with("bad") {
            cells.numbers[value][row] = numerals::FAULT;
        }
    }
    let (mut names, mut known) = (vec![names[time].clone()], HashMap::new());
    let place_of = |tag: String| {
        *known.entry(tag.to_lowercase()).or_insert_with(|| {
            names.push(tag);
            names.len() - 1
        })
    };
    let tags = std::mem::take(&mut cells.texts[tag]).into_iter().map(place_of).collect();
    limits::check_size(0, names.len()).context("each tag becomes a column")?;
    let is_timed_last = options.resample.is_some();
    Ok(Box::new(Long { names, cells, time, value, times: seconds, tags, is_timed_last, notes }))
}

impl Long {
    /// The usual interval of the tag that has the most of these readings, which are in order of time.
    fn interval(&self, readings: &[usize]) -> f64 {
        let mut counts = vec![0; self.names.len()];
        readings.iter().for_each(|&reading| counts[self.tags[reading]] += 1);
        let commonest = (0..counts.len()).max_by_key(|&tag| counts[tag]);
        let own = readings.iter().filter(|&&reading| Some(self.tags[reading]) == commonest);
        time::usual_interval(&own.map(|&reading| self.times[reading]).collect::<Vec<_>>()).unwrap_or(0.0)
    }

    fn value(&self, reading: usize, lenient: bool) -> Result<f64> {
        let value = self.cells.numbers[self.value][reading];
        ensure!(
            lenient || value != numerals::WORD,
            hinted(
                format!(
                    "{}: the value is not a number",
                    self.cells.place(reading, &self.names[self.tags[reading]])
                ),
                "if it stands for a blank, list it in `blanks`"
            )
        );
        Ok(value)
    }

    /// A tag's cell on each row: its last reading since the row before. `row_ends` are the rows' last moments.
    fn aside(&self, tag: usize, row_ends: &[f64]) -> Vec<String> {
        let mut readings: Vec<usize> = (0..self.tags.len()).filter(|&at| self.tags[at] == tag).collect();
        readings.sort_by(|&a, &b| self.times[a].total_cmp(&self.times[b]));
        let mut rest = &readings[..];
        let cell = |&end: &f64| {
            let count = rest.partition_point(|&reading| self.times[reading] <= end);
            match rest.split_off(..count).and_then(<[usize]>::last) {
                None => String::new(),
                Some(&reading) => {
                    let written = self.cells.texts[self.value].get(reading).cloned().unwrap_or_default();
                    // A reading of bad quality may look like any other.
                    let is_bad = numerals::is_fault(self.cells.numbers[self.value][reading]);
                    if is_bad && numerals::is_number(&written) { "Bad".to_owned() } else { written }
                }
            }
        };
        row_ends.iter().map(cell).collect()
    }
}

impl Sheet for Long {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn layout(&self) -> &'static str {
        "long table"
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn cells(&self, Wanted { numbers, texts, asides, lenient }: Wanted) -> Result<Cells> {
        let mut wide = Cells::new(self.names.len(), self.cells.unit, self.cells.decimal);
        wide.ledger = self.cells.ledger.clone();
        let mut is_used = vec![false; self.names.len()];
        numbers.iter().chain(texts).for_each(|&col| is_used[col] = true);
        if !is_used[1..].contains(&true) {
            is_used.fill(true);
        }
        let (mut readings, others): (Vec<usize>, Vec<usize>) =
            (0..self.tags.len()).partition(|&reading| is_used[self.tags[reading]]);
        for reading in others {
            let (line, span) = self.cells.lines[reading];
            if asides.contains(&self.tags[reading]) {
                wide.ledger.read += span;
            } else {
                wide.ledger.leave_out(LeftOut::OtherTag, line, span);
            }
        }
        readings.sort_by(|&a, &b| self.times[a].total_cmp(&self.times[b]));

        let (reach, mut rest, mut repeats) = (SAME_ROW * self.interval(&readings), &readings[..], Vec::new());
        let mut row_ends = Vec::new();
        while let Some(&first) = rest.first() {
            row_ends.push(self.times[first] + reach);
            let count = rest.partition_point(|&reading| self.times[reading] <= self.times[first] + reach);
            let row = rest.split_off(..count).expect("they were counted");
            let mut latest = HashMap::new();
            for &reading in row {
                if let Some(earlier) = latest.insert(self.tags[reading], reading) {
                    let (line, span) = self.cells.lines[earlier];
                    wide.ledger.leave_out(LeftOut::Superseded, line, span);
                    let differs =
                        self.value(earlier, true)?.to_bits() != self.value(reading, true)?.to_bits();
                    repeats
                        .extend((differs && self.times[earlier] == self.times[reading]).then_some(reading));
                }
            }
            let value = |col| latest.get(&col).map_or(Ok(f64::NAN), |&reading| self.value(reading, lenient));
            for &col in numbers {
                wide.numbers[col].push(if col == 0 { numerals::WORD } else { value(col)? });
            }
            let timed = row[if self.is_timed_last { row.len() - 1 } else { row.len() / 2 }];
            for &col in texts.iter().chain(asides.iter().filter(|&&col| col == 0)) {
                let time = || self.cells.texts[self.time][timed].clone();
                wide.texts[col].push(if col == 0 { time() } else { value(col)?.to_string() });
            }
            let span = latest.values().map(|&reading| self.cells.lines[reading].1).sum();
            wide.lines.push((self.cells.lines[first].0, span));
            let bytes = 8.0 * (wide.lines.len() * numbers.len()) as f64;
            memory::check(bytes, "a column for each tag", "use fewer tags")?;
        }
        for &tag in asides.iter().filter(|&&col| col != 0) {
            wide.texts[tag] = self.aside(tag, &row_ends);
        }
        ensure!(
            repeats.len() as f64 <= REPEATS_ALLOWED * readings.len() as f64,
            hinted(
                format!(
                    "{}: the tag has another value at the same time, as it does on {} readings",
                    self.cells.place(repeats[0], &self.names[self.tags[repeats[0]]]),
                    repeats.len()
                ),
                "if the table holds several units, save each in a file of its own"
            )
        );
        Ok(wide)
    }
}
