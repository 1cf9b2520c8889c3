//! A table's time column, and the gaps in it that split episodes.

use super::{Cells, TableOptions, numerals};
use crate::arrays::stats;
use crate::error::hinted;
use anyhow::{Result, bail, ensure};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

/// An interval of more than this many usual ones is a gap.
const GAP: f64 = 1.5;

/// Short years come first, since `%Y` would read `24` as a year of the first century.
const DATES: [&str; 13] = [
    "%m/%d/%y",
    "%d/%m/%y",
    "%d.%m.%y",
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%m/%d/%Y",
    "%d/%m/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d-%b-%Y",
    "%d %b %Y",
    "%b %d, %Y",
];
const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];

/// Seconds from some fixed moment.
fn parse(cell: &str, format: &str) -> Option<f64> {
    let moment = DateTime::parse_from_str(cell, format)
        .map(|moment| moment.naive_utc())
        .or_else(|_| NaiveDateTime::parse_from_str(cell, format))
        .or_else(|_| NaiveDate::parse_from_str(cell, format).map(|date| date.and_time(NaiveTime::MIN)))
        .or_else(|_| NaiveTime::parse_from_str(cell, format).map(|time| NaiveDate::default().and_time(time)));
    Some(moment.ok()?.and_utc().timestamp_micros() as f64 / 1e6)
}

/// The ways to write a moment, grouped by how they write its date. One column may mix those of a
/// group, since spreadsheets leave out a clock of midnight and seconds of zero.
fn families() -> Vec<Vec<String>> {
    let with_date = |date: &str| {
        let clocks =
            CLOCKS.iter().flat_map(|clock| [" ", "T", ", "].map(|between| format!("{date}{between}{clock}")));
        clocks
            .flat_map(|format| [format.clone(), format!("{format}%#z"), format!("{format} UTC")])
            .chain([date.to_owned()])
            .collect()
    };
    DATES.into_iter().map(with_date).chain([CLOCKS.map(str::to_owned).to_vec()]).collect()
}

/// Each row's time, NaN where it is blank.
pub fn read(cells: &Cells, col: usize, name: &str, options: &TableOptions) -> Result<Vec<f64>> {
    let texts = &cells.texts[col];
    // All the times, or the first row that is none.
    let by = |parse: &mut dyn FnMut(&str) -> Option<f64>| {
        let one = |(row, cell): (usize, &String)| {
            if numerals::is_blank(cell) {
                Ok(f64::NAN)
            } else {
                parse(cell).filter(|time| time.is_finite()).ok_or(row)
            }
        };
        texts.iter().enumerate().map(one).collect::<Result<Vec<f64>, usize>>()
    };
    let mut readings = match &options.time_format {
        Some(format) => vec![by(&mut |cell| parse(cell, format))],
        None => vec![by(&mut |cell| numerals::parse(cell, cells.decimal))],
    };
    for mut family in families().into_iter().filter(|_| options.time_format.is_none()) {
        readings.push(by(&mut |cell| {
            let (at, time) =
                family.iter().enumerate().find_map(|(at, format)| Some((at, parse(cell, format)?)))?;
            family.swap(0, at);
            Some(time)
        }));
    }
    let mut whole = readings.iter().flatten();
    let Some(times) = whole.next() else {
        let row = readings.iter().filter_map(|reading| reading.as_ref().err()).max().map_or(0, |&row| row);
        bail!(hinted(
            format!("{}: `{:.60}` is not a time", cells.place(row, name), texts[row]),
            "set `time_format`, as in \"%d/%m/%Y %H:%M\", or `columns.time = \"\"` to ignore the column"
        ));
    };
    // Only the intervals matter, so a date that reads both ways is a fault only if they differ.
    for other in whole {
        if let Some(row) = (1..times.len())
            .find(|&row| ((times[row] - times[row - 1]) - (other[row] - other[row - 1])).abs() > 1e-3)
        {
            bail!(hinted(
                format!("{}: `{}` may have the day or the month first", cells.place(row, name), texts[row]),
                "set `time_format`, as in \"%d/%m/%Y %H:%M\""
            ));
        }
    }
    Ok(times.clone())
}

/// Whether a gap follows each row, and the usual interval. `joined` says which rows would otherwise lead to the next.
pub fn gaps(
    times: &[f64],
    joined: &dyn Fn(usize) -> bool,
    name: &str,
    options: &TableOptions,
    notes: &mut Vec<String>,
) -> Result<(Vec<bool>, Option<f64>)> {
    let interval = |row: usize| {
        times.get(row + 1).map(|next| next - times[row]).filter(|interval| joined(row) && !interval.is_nan())
    };
    let intervals = || (0..times.len()).filter_map(interval);
    let Some(usual) = stats::quantile(intervals().map(|interval| interval as f32), 0.5) else {
        return Ok((vec![false; times.len()], None));
    };
    ensure!(
        usual > 0.0,
        hinted(
            format!(
                "`{name}` {} from one row to the next",
                if usual < 0.0 { "falls" } else { "mostly stays the same" }
            ),
            "put the oldest row first, with the time in full; or set `columns.time = \"\"` to ignore it"
        )
    );
    let longest = options.max_gap.unwrap_or(GAP * f64::from(usual));
    let gaps: Vec<bool> = (0..times.len())
        .map(|row| interval(row).is_some_and(|interval| interval > longest || interval <= 0.0))
        .collect();
    match gaps.iter().filter(|&&gap| gap).count() {
        0 => {}
        count => notes
            .push(format!("episodes are split at {count} gaps in `{name}`, whose usual interval is {usual}")),
    }
    // Through its shortest decimal form, so that 0.1 stays 0.1.
    Ok((gaps, usual.to_string().parse().ok()))
}
