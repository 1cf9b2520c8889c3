//! Putting a table's rows on a grid in time, as a controller that acts at each of its points would see them.
//!
//! The log is first cut into stretches, at its episodes' ends, its gaps and the rows that `where` leaves out.
//! No point of the grid draws on two of them.

mod interval;
mod signal;

pub use interval::Interval;

use super::cells::Cells;
use super::mapping::Mapping;
use super::rows::Rows;
use super::time::{self, GAP, Times};
use super::{Missing, moments};
use crate::table::Options;
use crate::{LeftOut, limits};
use anyhow::{Context, Result, bail, ensure};
use gelato_base::error::hinted;
use gelato_base::memory;
use signal::{Rule, Signal};
use std::ops::Range;

/// A time within this share of an interval from a point is at that point, but for floating-point rounding.
const ROUNDING: f64 = 1e-5;

/// The rows of a log, and the grid to put them on. Times are counted in its intervals, so its points are the
/// whole numbers.
struct Resampler<'a> {
    rows: &'a Rows,
    mapping: &'a Mapping,
    /// Each row's time.
    times: Vec<f64>,
    /// The usual interval between samples.
    usual: f64,
    /// The longest interval that is no gap.
    max_gap: f64,
    columns: Vec<Column>,
}

struct Column {
    col: usize,
    rule: Rule,
    /// How long one of its readings stays in force.
    lifetime: f64,
}

pub fn resample(
    mut rows: Rows,
    interval: &Interval,
    mapping: &Mapping,
    names: &[String],
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Rows> {
    let name = &names[mapping.time.expect("a mapping with `resample` has a time")];
    leave_out_untimed(&mut rows, name, options.table.missing)?;
    let times = rows.times.as_ref().expect("a time column is read");
    let size = interval.in_units_of(times, name)?;
    let ends = rows.ends(&rows.flags(mapping, names)?);
    let of_rows = times.gaps(&|row| !ends[row], name, None, &mut Vec::new())?.1.unwrap_or(size);
    let of_column = |col: usize| own_interval(&times.seconds, &rows.cells.numbers[col]).unwrap_or(of_rows);
    // Where columns are logged in turn, there are more rows than samples.
    let sampled = mapping.obs.iter().filter(|col| !mapping.held.contains(col));
    let usual = sampled.map(|&col| of_column(col)).reduce(f64::min).unwrap_or(of_rows);
    let longest = |own: f64| options.table.max_gap.unwrap_or(size.max(GAP * own.max(usual)));
    let max_gap = longest(usual);
    let column = |(col, rule)| Column { col, rule, lifetime: longest(of_column(col)) / size + ROUNDING };
    let resampler = Resampler {
        times: in_intervals(times, size),
        usual: usual / size,
        max_gap: max_gap / size + ROUNDING,
        columns: rules(mapping, &rows.cells).into_iter().map(column).collect(),
        rows: &rows,
        mapping,
    };

    let (stretches, gaps) = resampler.stretches(&ends);
    let count: f64 = stretches.iter().map(|stretch| resampler.points(stretch)).map(length).sum();
    let too_fine = || hinted(format!("a grid of {} is too fine", interval.text), "lengthen `resample`");
    limits::check_size(count as usize, resampler.columns.len()).with_context(too_fine)?;
    let bytes = 8.0 * count * (resampler.columns.len() + 5) as f64;
    memory::check(bytes, "the grid", "lengthen `resample`")?;

    let (mut grid, sources) = resampler.grid(&stretches);
    ensure!(
        grid.lanes.windows(2).any(|pair| pair[0] == pair[1]) || (options.ignore_rewards && count > 0.0),
        hinted(
            format!("no unbroken stretch of the log is long enough for a step of {}", interval.text),
            "shorten `resample`, or raise `max_gap`"
        )
    );
    grid.time_step = Some(size);
    grid.time_unit = times.unit(name);
    // On the file's own clock, which summer time may have moved.
    let written =
        |&(point, row): &(f64, usize)| point * size + (rows.written_times[row] - times.seconds[row]);
    grid.written_times = sources.iter().map(written).collect();
    grid.series = sources.iter().map(|&(_, row)| rows.series[row]).collect();
    if options.ignore_rewards {
        grid.labels =
            Some(grid.written_times.iter().map(|&time| moments::written((time, times.origin))).collect());
    }

    notes.push(format!("{} rows become {} on a grid of {}", rows.count(), grid.count(), interval.text));
    if usual > GAP * size {
        notes.push(format!(
            "the grid is finer than `{name}`, whose usual interval is {usual}, so readings are repeated"
        ));
    }
    if gaps > 0 {
        notes.push(format!("episodes are split at {gaps} gaps in `{name}`, of more than {max_gap}"));
    }
    Ok(grid)
}

fn leave_out_untimed(rows: &mut Rows, name: &str, missing: Missing) -> Result<()> {
    let untimed: Vec<bool> = rows.seconds().iter().map(|time| time.is_nan()).collect();
    let is_allowed = missing == Missing::Split && untimed.contains(&false);
    if let Some(row) = untimed.iter().position(|&untimed| untimed).filter(|_| !is_allowed) {
        bail!(hinted(
            format!("{}: the row has no time, and `resample` needs one", rows.cells.place(row, name)),
            "set `missing = \"split\"` to leave such rows out"
        ));
    }
    rows.leave_out(LeftOut::Blank, &untimed);
    Ok(())
}

/// The usual interval between the readings of a column that is not logged on every row.
fn own_interval(times: &[f64], values: &[f64]) -> Option<f64> {
    let read = times.iter().zip(values).filter(|(_, value)| !value.is_nan()).map(|(time, _)| *time);
    values.iter().any(|value| value.is_nan()).then(|| time::usual_interval(&read.collect::<Vec<_>>()))?
}

fn in_intervals(times: &Times, size: f64) -> Vec<f64> {
    let convert = |time: &f64| {
        let exact = time / size;
        let is_at_a_point = (exact - exact.round()).abs() <= ROUNDING.max(4.0 * f64::EPSILON * exact.abs());
        if is_at_a_point { exact.round() } else { exact }
    };
    times.seconds.iter().map(convert).collect()
}

/// The rule of each column that a step reads, but for the flags.
fn rules(mapping: &Mapping, cells: &Cells) -> Vec<(usize, Rule)> {
    let mut states = [&mapping.obs[..], &mapping.reward.columns(true)].concat();
    states.sort_unstable();
    let mut all = [&states[..], &mapping.action, &mapping.reward.columns(false)].concat();
    all.sort_unstable();
    all.dedup();
    let rule = |col: usize| {
        if mapping.action.contains(&col) {
            if cells.words.contains_key(&col) {
                Rule::Longest
            } else {
                Rule::over_an_interval(&cells.numbers[col])
            }
        } else if [col, mapping.source(col)].iter().any(|col| states.binary_search(col).is_ok()) {
            Rule::Latest
        } else if mapping.logged_reward == Some(col) {
            Rule::Mean
        } else {
            Rule::over_an_interval(&cells.numbers[col])
        }
    };
    let flags = [mapping.terminal, mapping.timeout, mapping.done];
    all.into_iter().filter(|&col| !flags.contains(&Some(col))).map(|col| (col, rule(col))).collect()
}

fn length(points: Range<i64>) -> f64 {
    (points.end as f64 - points.start as f64).max(0.0)
}

impl Resampler<'_> {
    /// The runs of kept rows that nothing breaks, and the number of gaps between them.
    fn stretches(&self, ends: &[bool]) -> (Vec<Range<usize>>, usize) {
        let (mut stretches, mut gaps) = (Vec::<Range<usize>>::new(), 0);
        for row in (0..self.rows.count()).filter(|&row| self.rows.is_kept(row)) {
            match stretches.last_mut().filter(|stretch| stretch.end == row && !ends[row - 1]) {
                Some(stretch) if (0.0..=self.max_gap).contains(&(self.times[row] - self.times[row - 1])) => {
                    stretch.end += 1;
                }
                broken => {
                    gaps += usize::from(broken.is_some());
                    stretches.push(row..row + 1);
                }
            }
        }
        (stretches, gaps)
    }

    /// The points within a stretch. Where columns are logged in turn, they begin once each has had its turn.
    fn points(&self, stretch: &Range<usize>) -> Range<i64> {
        let start = self.times[stretch.start];
        let first_reading = |&Column { col, lifetime, .. }: &Column| {
            let mut early = stretch.clone().take_while(|&row| self.times[row] - start <= lifetime);
            early.find(|&row| !self.rows.cells.numbers[col][row].is_nan()).map(|row| self.times[row])
        };
        let ready = self.columns.iter().filter_map(first_reading).fold(start, f64::max);
        ready.ceil() as i64..(self.times[stretch.end - 1].floor() as i64).saturating_add(1)
    }

    /// A row for each point; and each one's point, with the row of the log that is in force at it.
    fn grid(&self, stretches: &[Range<usize>]) -> (Rows, Vec<(f64, usize)>) {
        let logged = &self.rows.cells;
        let mut cells = logged.emptied();
        let (mut sources, mut lanes, mut baseline) = (Vec::new(), Vec::new(), Vec::new());
        let mut is_used = vec![false; self.rows.count()];
        for (lane, stretch) in stretches.iter().enumerate() {
            let (points, times) = (self.points(stretch), &self.times[stretch.clone()]);
            for point in points.clone().map(|point| point as f64) {
                let first = stretch.start + times.partition_point(|&time| time <= point) - 1;
                let in_force = first..stretch.start + times.partition_point(|&time| time < point + 1.0);
                let unused = in_force.clone().filter(|&row| !std::mem::replace(&mut is_used[row], true));
                cells.lines.push((logged.lines[first].0, unused.map(|row| logged.lines[row].1).sum()));
                baseline.extend(self.rows.baseline.as_ref().map(|met| !met[in_force].contains(&false)));
                sources.push((point, first));
                lanes.push(lane);
            }
            self.fill(&mut cells, stretch, points);
        }
        for row in (0..self.rows.count()).filter(|&row| !is_used[row]) {
            let reason = if self.rows.is_kept(row) { LeftOut::OffGrid } else { LeftOut::Where };
            cells.ledger.leave_out(reason, logged.lines[row].0, logged.lines[row].1);
        }
        let baseline = self.rows.baseline.as_ref().map(|_| baseline);
        (Rows { lanes, baseline, ..Rows::new(cells) }, sources)
    }

    /// Adds the numbers of a stretch's points.
    fn fill(&self, cells: &mut Cells, stretch: &Range<usize>, points: Range<i64>) {
        let (logged, last) = (&self.rows.cells, stretch.end - 1);
        // The last row acts for as long as rows usually do, unless it holds only a final observation.
        let is_closing = logged.blanks(&self.mapping.action, last) == self.mapping.action.len();
        let end = self.times[last] + if is_closing { 0.0 } else { self.usual.min(self.max_gap) };
        for &Column { col, rule, lifetime } in &self.columns {
            let values = &logged.numbers[col][stretch.clone()];
            let signal = Signal::new(&self.times[stretch.clone()], values, lifetime);
            let value = |point: i64| match point as f64 {
                start if start < end || rule == Rule::Latest => {
                    signal.value(rule, start, end.min(start + 1.0))
                }
                _ => f64::NAN,
            };
            cells.numbers[col].extend(points.clone().map(value));
        }
        let mut flags = Vec::from([self.mapping.terminal, self.mapping.timeout, self.mapping.done]);
        flags.sort_unstable();
        flags.dedup();
        for col in flags.into_iter().flatten() {
            let is_set = |point: i64| point + 1 == points.end && logged.numbers[col][last] == 1.0;
            cells.numbers[col].extend(points.clone().map(|point| f64::from(is_set(point))));
        }
    }
}
