//! A table's time column: reading it, undoing clock changes, and finding the gaps that split episodes.

use super::moments::{self, Moment, Origin};
use super::{Cells, TableOptions, numerals};
use crate::arrays::stats;
use crate::error::hinted;
use anyhow::{Result, bail, ensure};
use chrono::{DateTime, Datelike, Timelike, Weekday};

/// An interval of more than this many usual ones is a gap.
pub const GAP: f64 = 1.5;
const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;
/// A count in round steps passes for a clock in six digits on at most this many rows.
const ROWS_OF_A_FALSE_CLOCK: usize = 60;

pub struct Times {
    /// NaN where a cell is blank.
    pub seconds: Vec<f64>,
    pub origin: Origin,
}

/// Each interval between two times that are not blank.
fn intervals(times: &[f64]) -> impl Iterator<Item = f64> {
    times.windows(2).map(|pair| pair[1] - pair[0]).filter(|interval| !interval.is_nan())
}

/// The median size of the intervals that are not 0.
pub fn usual_interval(times: &[f64]) -> Option<f64> {
    let sizes = intervals(times).filter(|&interval| interval != 0.0).map(|interval| interval.abs() as f32);
    stats::quantile(sizes, 0.5).map(f64::from)
}

/// All the times, or the first row that is none.
fn read_with(texts: &[String], parse: &mut dyn FnMut(&str) -> Option<Moment>) -> Result<Times, usize> {
    let mut times = Times { seconds: Vec::new(), origin: Origin::Number };
    for (row, cell) in texts.iter().enumerate() {
        let moment = if numerals::is_blank(cell) {
            (f64::NAN, times.origin)
        } else {
            // Windows and Excel put narrow spaces before AM and PM.
            parse(&cell.replace(['\u{a0}', '\u{202f}'], " "))
                .filter(|(time, _)| time.is_finite())
                .ok_or(row)?
        };
        times.seconds.push(moment.0);
        times.origin = moment.1;
    }
    Ok(times)
}

/// The times of a column. Clocks alone take their days from a `date` column, if the two read as one.
pub fn read_with_date(
    cells: &Cells,
    (col, date): (usize, Option<usize>),
    name: &str,
    options: &TableOptions,
    notes: &mut Vec<String>,
) -> Result<Times> {
    let times = read(cells, &cells.texts[col], name, options, notes)?;
    let Some(date) = date.filter(|_| times.origin == Origin::Clock) else { return Ok(times) };
    // A workbook's date comes with a clock of midnight.
    let joined =
        |(date, clock): (&String, &String)| format!("{} {clock}", date.trim_end_matches(" 00:00:00"));
    let texts: Vec<String> = cells.texts[date].iter().zip(&cells.texts[col]).map(joined).collect();
    Ok(read(cells, &texts, name, &TableOptions { time_format: None, ..options.clone() }, notes)
        .unwrap_or(times))
}

/// `texts` has a cell for each row of `cells`.
pub fn read(
    cells: &Cells,
    texts: &[String],
    name: &str,
    options: &TableOptions,
    notes: &mut Vec<String>,
) -> Result<Times> {
    let mut furthest = 0;
    let mut attempt = |parse: &mut dyn FnMut(&str) -> Option<Moment>| {
        read_with(texts, parse).inspect_err(|&row| furthest = row.max(furthest)).ok()
    };
    let mut readings = Vec::new();
    if let Some(format) = &options.time_format {
        readings.extend(attempt(&mut |cell| moments::formatted(cell, format)));
    } else {
        let could_be_a_clock = |cell: &str| cell.len() == 6 && texts.len() > ROWS_OF_A_FALSE_CLOCK;
        let undated = attempt(&mut moments::compact)
            .or_else(|| {
                attempt(&mut |cell| moments::formatted(cell, "%H%M%S").filter(|_| could_be_a_clock(cell)))
            })
            .or_else(|| attempt(&mut |cell| Some((numerals::parse(cell, cells.decimal)?, Origin::Number))))
            .or_else(|| attempt(&mut moments::duration));
        let families = if undated.is_some() { Vec::new() } else { moments::families() };
        readings.extend(undated);
        for mut family in families {
            let mut parse = |cell: &str| {
                let (at, moment) = family
                    .iter()
                    .enumerate()
                    .find_map(|(at, format)| Some((at, moments::formatted(cell, format)?)))?;
                family.swap(0, at);
                Some(moment)
            };
            readings.extend(attempt(&mut |cell| moments::zoned(cell, &mut parse)));
        }
    }
    ensure!(
        !readings.is_empty(),
        hinted(
            format!("{}: `{:.60}` is not a time", cells.place(furthest, name), texts[furthest]),
            "set `time_format`, as in \"%d/%m/%Y %H:%M\", or `columns.time = \"\"` to ignore the column"
        )
    );
    likeliest(readings, name, notes).or_else(|row| {
        bail!(hinted(
            format!("{}: `{}` may have the day or the month first", cells.place(row, name), texts[row]),
            "set `time_format`, as in \"%d/%m/%Y %H:%M\""
        ))
    })
}

/// Where dates read in several ways, it is the way with the fewest gaps. Two ways with equally many are a
/// fault only if they give other episodes or another time step, and the error is a row where they differ.
fn likeliest(readings: Vec<Times>, name: &str, notes: &mut Vec<String>) -> Result<Times, usize> {
    let with_gaps = |times: Times| {
        let usual = usual_interval(&times.seconds).unwrap_or(0.0);
        let is_gap = |&row: &usize| (times.seconds[row] - times.seconds[row - 1]).abs() > GAP * usual;
        ((1..times.seconds.len()).filter(is_gap).collect::<Vec<_>>(), usual, times)
    };
    let mut readings: Vec<_> = readings.into_iter().map(with_gaps).collect();
    readings.sort_by_key(|(gaps, ..)| gaps.len());
    let (gaps, usual, times) = readings.remove(0);
    for (other_gaps, other_usual, other) in &readings {
        if other_gaps.len() == gaps.len() && (*other_gaps != gaps || *other_usual != usual) {
            let interval = |times: &Times, row: usize| times.seconds[row] - times.seconds[row - 1];
            let differs = |&row: &usize| (interval(&times, row) - interval(other, row)).abs() > 1e-3;
            return Err((1..times.seconds.len()).find(differs).unwrap_or(0));
        }
    }
    if readings.iter().any(|(other, ..)| other.len() > gaps.len()) {
        notes.push(format!(
            "the dates in `{name}` read in several ways, and the one with the fewest gaps is taken"
        ));
    }
    Ok(times)
}

impl Times {
    /// Whether they are dates, and mostly fall.
    pub fn newest_first(&self) -> bool {
        let falls: f64 = intervals(&self.seconds).filter(|&interval| interval != 0.0).map(f64::signum).sum();
        falls < 0.0 && matches!(self.origin, Origin::Universal | Origin::Local)
    }

    /// Makes the times run on through midnight where they have no date, and through the changes of summer
    /// time where they have no zone.
    pub fn straighten(&mut self, name: &str, notes: &mut Vec<String>) {
        let Some(usual) = usual_interval(&self.seconds) else { return };
        let (mut shift, mut changes, mut before) = (0.0, 0, f64::NAN);
        for time in self.seconds.iter_mut().filter(|time| !time.is_nan()) {
            let excess = *time - before - usual;
            let is_an_hour_off = usual <= HOUR && (excess.abs() - HOUR).abs() < usual / 4.0;
            match self.origin {
                Origin::Clock if (excess + DAY).abs() < usual / 2.0 => shift += DAY,
                Origin::Local if is_an_hour_off && clocks_change(before + usual, excess > 0.0) => {
                    (shift, changes) = (shift - HOUR.copysign(excess), changes + 1);
                }
                _ => {}
            }
            before = *time;
            *time += shift;
        }
        if changes > 0 {
            notes.push(format!(
                "`{name}` jumps by an hour at {changes} changes of summer time, which are not gaps"
            ));
        }
    }

    /// Whether a gap follows each row, and the usual interval. `joined` says which rows would otherwise lead to the next.
    pub fn gaps(
        &self,
        joined: &dyn Fn(usize) -> bool,
        name: &str,
        max_gap: Option<f64>,
        notes: &mut Vec<String>,
    ) -> Result<(Vec<bool>, Option<f64>)> {
        let times = &self.seconds;
        let interval = |row: usize| {
            times
                .get(row + 1)
                .map(|next| next - times[row])
                .filter(|interval| joined(row) && !interval.is_nan())
        };
        let Some(usual) =
            stats::quantile((0..times.len()).filter_map(interval).map(|interval| interval as f32), 0.5)
        else {
            return Ok((vec![false; times.len()], None));
        };
        ensure!(
            usual >= 0.0,
            hinted(
                format!("`{name}` falls from one row to the next"),
                "put the oldest row first, or set `columns.time = \"\"` to ignore it"
            )
        );
        let repeats = (0..times.len()).filter(|&row| interval(row) == Some(0.0)).count();
        ensure!(
            usual > 0.0 && 5 * repeats < 2 * times.len(),
            hinted(
                format!("`{name}` mostly stays the same from one row to the next"),
                "if the rows are of several units in turn, name their column in `columns.env`; or give the time in full; \
                 or set `columns.time = \"\"` to ignore it"
            )
        );
        let longest = max_gap.unwrap_or(GAP * f64::from(usual));
        let gaps: Vec<bool> = (0..times.len())
            .map(|row| interval(row).is_some_and(|interval| interval > longest || interval <= 0.0))
            .collect();
        match gaps.iter().filter(|&&gap| gap).count() {
            0 => {}
            count => notes.push(format!(
                "episodes are split at {count} gaps in `{name}`, whose usual interval is {usual}"
            )),
        }
        // Through its shortest decimal form, so that 0.1 stays 0.1.
        Ok((gaps, usual.to_string().parse().ok()))
    }
}

/// Whether clocks in North America, Europe, Australia or New Zealand go `forward`, or else back, at about this local time.
fn clocks_change(seconds: f64, forward: bool) -> bool {
    let Some(moment) = DateTime::from_timestamp(seconds as i64, 0) else { return false };
    let is_the_day = match (moment.month(), moment.day()) {
        (3, 8..=14 | 25..) | (9, 24..) | (10, ..=7) => forward,
        (10, 25..) | (4 | 11, ..=7) => !forward,
        _ => false,
    };
    is_the_day && moment.weekday() == Weekday::Sun && moment.hour() <= 4
}
