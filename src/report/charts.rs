//! The curves and histograms of a report.

use super::curves;
use super::findings::Study;
use super::table::{Cell, Table};
use gelato_cache::{Entry, Store};
use gelato_engine::pipeline::Job;
use gelato_figures::{Chart, Series};
use itertools::Itertools;
use serde_json::Value;

/// The most lines in one chart, and the most histograms or stages with pictures in a page.
pub const MOST: usize = 12;

/// A chart, under its title.
pub struct Figure {
    pub title: String,
    pub chart: Chart,
}

/// As many figures as it takes to show every line.
fn figures(title: &str, (x, y): (&str, &str), lines: impl Iterator<Item = Series>) -> Vec<Figure> {
    let lines = lines.filter(|line| !line.points.is_empty()).collect_vec();
    let count = lines.len().div_ceil(MOST);
    let figure = |(i, series): (usize, &[Series])| Figure {
        title: if count > 1 { format!("{title} ({} of {count})", i + 1) } else { title.to_owned() },
        chart: Chart { x_label: x.to_owned(), y_label: y.to_owned(), series: series.to_vec() },
    };
    lines.chunks(MOST).enumerate().map(figure).collect()
}

fn line(name: String, points: Vec<(f64, f64)>) -> Series {
    Series { name, points, band: Vec::new() }
}

/// Each finished stage once, with a name that tells it from those of other files.
pub fn finished<'a>(studies: &'a [Study]) -> Vec<(String, &'a Job, &'a Entry)> {
    let all =
        studies.iter().flat_map(|study| study.stages().map(move |(job, outcome)| (study, job, outcome)));
    let named = all.filter_map(|(study, job, outcome)| {
        let name = if studies.len() > 1 { format!("{}: {}", study.file, job.label()) } else { job.label() };
        Some((name, job, outcome.entry.as_ref()?))
    });
    named.unique_by(|(_, _, entry)| entry.recipe.key()).collect()
}

/// The snapshots' scores: each cell's mean over its seeds, and their range.
pub fn scores(table: &Table, store: &Store) -> Vec<Figure> {
    let metric = super::findings::of_snapshots(&table.metric);
    let of_cell = |cell: &Cell| curves::series(table.describe(cell), &curves::of_cell(cell, metric, store));
    figures(
        "Score against updates: the mean over seeds, and their range",
        ("updates", &table.label(metric)),
        table.cells.iter().filter(|cell| cell.asked() == table.cells[0].asked()).map(of_cell),
    )
}

/// The figures of each quantity that a kind of stage logged.
pub fn training(stages: &[(String, &Job, &Entry)], store: &Store) -> Vec<Figure> {
    let mut all = Vec::new();
    for kind in stages.iter().map(|(_, job, _)| job.kind.name).unique() {
        let of_kind = stages.iter().filter(|(_, job, _)| job.kind.name == kind);
        let logged = of_kind.map(|(name, _, entry)| (name, curves::logged(entry, store))).collect_vec();
        for quantity in logged.iter().flat_map(|(_, own)| own.keys()).unique() {
            let lines = logged
                .iter()
                .filter_map(|(name, own)| Some(curves::single(name.to_string(), own.get(quantity)?)));
            all.extend(figures(&format!("{kind}: {quantity}"), ("step", quantity), lines));
        }
    }
    all
}

pub fn model_errors(stages: &[(String, &Job, &Entry)]) -> Vec<Figure> {
    let errors = |(name, _, entry): &(String, &Job, &Entry)| {
        Some(line(
            name.clone(),
            serde_json::from_value(entry.report.metrics.get("error_by_horizon")?.clone()).ok()?,
        ))
    };
    figures(
        "Held-out error, in standard deviations of the state",
        ("steps ahead", "error"),
        stages.iter().filter_map(errors),
    )
}

pub fn penalties(stages: &[(String, &Job, &Entry)]) -> Vec<Figure> {
    let histogram = |(name, _, entry): &(String, &Job, &Entry)| {
        let histogram = entry.report.metrics.get("penalty_histogram")?;
        let width = histogram["bin_width"].as_f64()?;
        let outline = |which: &str| {
            let shares = histogram[which].as_array().into_iter().flatten().filter_map(Value::as_f64);
            let corners = shares
                .enumerate()
                .flat_map(|(bin, share)| [bin, bin + 1].map(|edge| (edge as f64 * width, share)));
            line(format!("{which} steps"), corners.collect())
        };
        let lines = ["logged", "imagined"].into_iter().map(outline);
        figures(name, ("penalty; the last bin has no end", "share of steps"), lines).pop()
    };
    stages.iter().filter_map(histogram).take(MOST).collect()
}
