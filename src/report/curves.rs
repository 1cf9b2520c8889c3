//! Learning curves, averaged over seeds: as CSV, or as a figure with a panel for each of a table's columns.

use super::findings::Finding;
use super::formats::field;
use super::table::{Cell, Table};
use crate::Error;
use anyhow::Result;
use gelato_base::arrays::stats::mean;
use gelato_base::monitor::Curves;
use gelato_cache::{Entry, Store};
use gelato_figures::{Chart, Panels, Series, SharedAxes};
use itertools::Itertools;
use serde_json::{Value, json};

/// A longer curve is drawn averaged down to about this many points.
const POINTS: usize = 150;

/// What curves are written as.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum CurveFormat {
    /// A figure, with its legend.
    Svg,
    /// The same, with its font built in.
    Pdf,
    /// One line for each point.
    Csv,
}

/// What a stage logged as it trained.
pub fn logged(entry: &Entry, store: &Store) -> Curves {
    let bytes = store.attachment(entry.recipe.key(), "curves.json").unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

/// A cell's values after some number of updates, one for each seed that got so far.
pub struct Point {
    updates: usize,
    values: Vec<f64>,
}

impl Point {
    /// The mean, the least and the greatest.
    fn figures(&self) -> [f64; 3] {
        let [low, high] =
            [f64::min, f64::max].map(|pick| self.values.iter().copied().reduce(pick).unwrap_or_default());
        [mean(self.values.iter().copied()), low, high]
    }
}

/// The table's metric in each snapshot of a result, or else as its stage logged it.
fn of_finding(finding: &Finding, metric: &str, store: &Store) -> Vec<(usize, f64)> {
    match finding.metric("snapshots").and_then(Value::as_array) {
        Some(snapshots) => snapshots
            .iter()
            .filter_map(|one| Some((one["updates"].as_u64()? as usize, one[metric].as_f64()?)))
            .collect(),
        None => finding
            .outcome()
            .entry
            .as_ref()
            .and_then(|entry| logged(entry, store).remove(metric))
            .unwrap_or_default(),
    }
}

pub fn of_cell(cell: &Cell, metric: &str, store: &Store) -> Vec<Point> {
    let by_updates =
        cell.findings.iter().flat_map(|finding| of_finding(finding, metric, store)).into_group_map();
    let points = by_updates.into_iter().map(|(updates, values)| Point { updates, values });
    points.sorted_by_key(|point| point.updates).collect()
}

/// The means, in a band from the least to the greatest.
pub fn series(name: String, points: &[Point]) -> Series {
    let averaged = |some: &[Point]| {
        let figures = some.iter().map(Point::figures).collect_vec();
        let [centre, low, high] = [0, 1, 2].map(|which| mean(figures.iter().map(|own| own[which])));
        ((mean(some.iter().map(|point| point.updates as f64)), centre), (low, high))
    };
    let has_band = points.iter().any(|point| point.values.len() > 1);
    let (points, band) = points.chunks(points.len().div_ceil(POINTS).max(1)).map(averaged).unzip();
    Series { name, points, band: if has_band { band } else { Vec::new() } }
}

/// One run's logged curve.
pub fn single(name: String, points: &[(usize, f64)]) -> Series {
    series(name, &points.iter().map(|&(updates, value)| Point { updates, values: vec![value] }).collect_vec())
}

/// The file, and a note if some cells have no curve.
pub fn write(
    table: &Table,
    format: CurveFormat,
    shared: SharedAxes,
    store: &Store,
) -> Result<(Vec<u8>, Option<String>), Error> {
    let all = table.cells.iter().map(|cell| (cell, of_cell(cell, &table.metric, store)));
    let (missing, curves): (Vec<_>, Vec<_>) = all.partition(|(_, points)| points.is_empty());
    if curves.is_empty() {
        return Err(Error::invalid(format!("no finished result has a curve of `{}`", table.metric)).hint(
            "run with `eval.snapshots = true`, which retrains nothing, or name what a stage logs, as in `--metric policy.critic_loss`",
        ));
    }
    let note = missing.first().map(|(first, _)| {
        format!(
            "{} of {} cells have no curve, such as `{}`",
            missing.len(),
            table.cells.len(),
            table.describe(first)
        )
    });
    let bytes = match format {
        CurveFormat::Svg => panels(table, &curves).svg(shared)?.into_bytes(),
        CurveFormat::Pdf => panels(table, &curves).pdf(shared)?,
        CurveFormat::Csv => csv(table, &curves)?,
    };
    Ok((bytes, note))
}

/// A result that reads none of the columns' settings is drawn in every panel.
fn panels(table: &Table, curves: &[(&Cell, Vec<Point>)]) -> Panels {
    let placed =
        curves.iter().map(|(cell, points)| (cell.levels.split_at(table.rows.len()), points)).collect_vec();
    let is_everywhere = |column: &[Value]| column.iter().all(Value::is_null);
    let rows = placed.iter().map(|((row, _), _)| *row).unique().collect_vec();
    let mut columns = placed.iter().map(|((_, column), _)| *column).unique().collect_vec();
    if columns.len() > 1 {
        columns.retain(|column| !is_everywhere(column));
    }
    let by_row = placed.iter().into_group_map_by(|((row, _), _)| *row);
    let panel = |column: &&[Value]| {
        let of_row = |row: &&[Value]| {
            let found = by_row[row].iter().find(|((_, own), _)| own == column || is_everywhere(own));
            series(table.name(&table.rows, row), found.map_or(&[], |(_, points)| points))
        };
        let series = rows.iter().map(of_row).collect();
        (
            table.name(&table.columns, column),
            Chart { x_label: table.label("updates"), y_label: table.label(&table.metric), series },
        )
    };
    Panels(columns.iter().map(panel).collect())
}

fn csv(table: &Table, curves: &[(&Cell, Vec<Point>)]) -> Result<Vec<u8>> {
    let mut out = csv::Writer::from_writer(Vec::new());
    let names =
        table.factors().map(String::as_str).chain(["metric", "updates", "seeds", "mean", "min", "max"]);
    out.write_record(names.map(|name| field(&name.into())))?;
    for (cell, points) in curves {
        for point in points {
            let about = [json!(table.metric), json!(point.updates), json!(point.values.len())];
            out.write_record(
                cell.levels.iter().chain(&about).chain(&point.figures().map(Value::from)).map(field),
            )?;
        }
    }
    Ok(out.into_inner()?)
}
