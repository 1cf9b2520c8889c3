//! A table's time column: reading it, undoing clock changes, and finding the gaps that split episodes.

use super::columns::is_unnamed;
use super::mapping::Finder;
use super::moments::{self, Moment, Origin};
use super::order::{ids, successive};
use super::typed::{Cell, EMPTY, Sheet, Table, Wanted};
use super::{Columns, SAMPLE_ROWS, TableOptions, numerals};
use anyhow::{Result, bail, ensure};
use chrono::{DateTime, Datelike, Timelike, Weekday};
use gelato_base::arrays::stats;
use gelato_base::error::hinted;
use std::hash::Hash;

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

/// Whether a column's first cells look like dates or clocks, even if they read in no way or in two.
pub fn looks_like_times(table: &Table, col: usize) -> bool {
    let mut cells = table.columns[col].cells().filter(|cell| *cell != EMPTY).take(SAMPLE_ROWS).peekable();
    let is_time = |text: &str| moments::looks_like_a_time(text) && !numerals::is_number(text);
    cells.peek().is_some() && cells.all(|cell| matches!(cell, Cell::Text(text) if is_time(text)))
}

/// The name of a frame's unnamed index, if that holds dates or durations that run one way. `columns` are complete.
pub fn index_of_times(sheet: &Sheet, columns: &Columns, options: &TableOptions) -> Result<Option<String>> {
    let levels: Vec<usize> = (0..sheet.names.len()).filter(|&col| is_unnamed(&sheet.names[col])).collect();
    if levels.is_empty() {
        return Ok(None);
    }
    let named = columns.episode.iter().chain(&columns.env).find(|name| !name.is_empty());
    let id = named.and_then(|name| Finder::new(&sheet.names).find(name).ok());
    let wanted: Vec<usize> = levels.iter().copied().chain(id.filter(|id| !levels.contains(id))).collect();
    let table = sheet.read(Wanted { columns: &wanted, asides: &[], rows: SAMPLE_ROWS }, options)?;
    let series = ids(&table, id, &vec![0; table.rows()]);
    let is_the_time = |&col: &usize| {
        read(&table, col, None, options, &mut Vec::new()).is_ok_and(|times| {
            let [forward, back, still] = times.directions(&series);
            times.origin != Origin::Number && forward.max(back) > 2 * (forward.min(back) + still)
        })
    };
    Ok(levels.into_iter().find(is_the_time).map(|col| sheet.names[col].clone()))
}

/// Each row's time as the file wrote it. A clock alone gets the date that stands beside it.
pub fn written(table: &Table, col: usize, date: Option<usize>) -> Vec<String> {
    table.texts(col).into_iter().enumerate().map(|(row, time)| with_date(table, date, row, time)).collect()
}

/// The same for the earliest and the latest of some `times`, each of which is at one of the table's `places`.
pub fn period(
    table: &Table,
    col: usize,
    date: Option<usize>,
    times: &[f64],
    places: &[usize],
) -> Option<[String; 2]> {
    let known = || times.iter().zip(places).filter(|(time, _)| !time.is_nan());
    let ends = [known().min_by(|a, b| a.0.total_cmp(b.0))?, known().max_by(|a, b| a.0.total_cmp(b.0))?];
    Some(ends.map(|(_, &row)| with_date(table, date, row, table.text(col, row))))
}

fn with_date(table: &Table, date: Option<usize>, row: usize, time: String) -> String {
    let is_a_clock = time.split_once(':').is_some_and(|(hours, _)| hours.parse::<u8>().is_ok());
    let Some(date) = date.filter(|_| is_a_clock).map(|date| table.text(date, row)) else { return time };
    // A typed date may come with a clock of midnight.
    format!("{} {time}", date.strip_suffix("00:00:00").unwrap_or(&date).trim_end_matches([' ', 'T']))
}

/// The times of a column. Clocks alone take their days from a `date` column, if the two read as one.
pub fn read(
    table: &Table,
    col: usize,
    date: Option<usize>,
    options: &TableOptions,
    notes: &mut Vec<String>,
) -> Result<Times> {
    let times = read_texts(table, col, &table.texts(col), options.time_format.as_deref(), notes)?;
    if times.origin != Origin::Clock || date.is_none() {
        return Ok(times);
    }
    Ok(read_texts(table, col, &written(table, col, date), None, notes).unwrap_or(times))
}

fn read_texts(
    table: &Table,
    col: usize,
    texts: &[String],
    format: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<Times> {
    let mut furthest = 0;
    let mut attempt = |parse: &mut dyn FnMut(&str) -> Option<Moment>| {
        read_with(texts, parse).inspect_err(|&row| furthest = row.max(furthest)).ok()
    };
    let mut readings = Vec::new();
    if let Some(format) = format {
        readings.extend(attempt(&mut |cell| moments::formatted(cell, format)));
    } else {
        let could_be_a_clock = |cell: &str| cell.len() == 6 && texts.len() > ROWS_OF_A_FALSE_CLOCK;
        let undated = attempt(&mut moments::compact)
            .or_else(|| attempt(&mut moments::period))
            .or_else(|| {
                attempt(&mut |cell| moments::formatted(cell, "%H%M%S").filter(|_| could_be_a_clock(cell)))
            })
            .or_else(|| {
                attempt(&mut |cell| Some((numerals::parse(cell, table.decimal_of(col))?, Origin::Number)))
            })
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
            format!("{}: `{:.60}` is not a time", table.place(col, furthest), texts[furthest]),
            "set `time_format`, as in \"%d/%m/%Y %H:%M\", or `columns.time = \"\"` to ignore the column"
        )
    );
    likeliest(readings, &table.names[col], notes).or_else(|row| {
        bail!(hinted(
            format!("{}: `{}` may have the day or the month first", table.place(col, row), texts[row]),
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
    /// How many of the intervals within each row's series go forward, how many go back, and how many stand still.
    pub fn directions<K: Hash + Eq>(&self, series: &[K]) -> [usize; 3] {
        let mut counts = [0; 3];
        for (last, row) in successive(series) {
            let interval = self.seconds[row] - self.seconds[last];
            (0..3).for_each(|at| {
                counts[at] += usize::from([interval > 0.0, interval < 0.0, interval == 0.0][at])
            });
        }
        counts
    }

    pub fn are_dates(&self) -> bool {
        matches!(self.origin, Origin::Universal | Origin::Local)
    }

    /// Whether they are dates, and mostly fall within each row's series.
    pub fn newest_first<K: Hash + Eq>(&self, series: &[K]) -> bool {
        self.are_dates() && matches!(self.directions(series), [forward, back, _] if back > forward)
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
                "if the rows are of several units or customers in turn, name their column in `columns.env` or `columns.episode`; \
                 or give the time in full; or set `columns.time = \"\"` to ignore it"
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
