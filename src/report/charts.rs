//! The curves and histograms of a report.

use super::findings::Study;
use super::table::Table;
use crate::pipeline::Job;
use gelato_cache::{Entry, Store};
use gelato_stages::arrays::stats::mean;
use gelato_stages::figures::{Chart, Series};
use gelato_stages::nn::Curves;
use itertools::Itertools;
use serde_json::Value;

/// The most lines in a chart, and the most histograms or stages with pictures in a page.
pub const MOST: usize = 12;
/// A longer curve is averaged down to about this many points.
const POINTS: usize = 150;

/// A chart, under its title.
pub struct Figure {
    pub title: String,
    pub chart: Chart,
}

/// A figure of the first few lines. `None` if there are none.
fn figure(title: &str, (x, y): (&str, &str), lines: impl Iterator<Item = Series>) -> Option<Figure> {
    let mut series = lines.filter(|line| !line.points.is_empty()).take(MOST + 1).collect_vec();
    let title = if series.len() > MOST { format!("{title} (the first {MOST})") } else { title.to_owned() };
    series.truncate(MOST);
    (!series.is_empty())
        .then(|| Figure { title, chart: Chart { x_label: x.to_owned(), y_label: y.to_owned(), series } })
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
pub fn scores(table: &Table) -> Option<Figure> {
    let of_cell = |cell: &super::table::Cell| {
        let snapshots =
            cell.findings.iter().filter_map(|finding| finding.metric("snapshots")?.as_array()).flatten();
        let by_updates = snapshots
            .filter_map(|one| Some((one["updates"].as_u64()?, one[&table.metric].as_f64()?)))
            .into_group_map();
        let spread = |(updates, scores): (u64, Vec<f64>)| {
            let [low, high] =
                [f64::min, f64::max].map(|pick| scores.iter().copied().reduce(pick).unwrap_or_default());
            ((updates as f64, mean(scores)), (low, high))
        };
        let (points, band) =
            by_updates.into_iter().sorted_by_key(|(updates, _)| *updates).map(spread).unzip();
        Series { name: table.describe(cell), points, band }
    };
    figure(
        "Score against updates: the mean over seeds, and their range",
        ("updates", &table.metric),
        table.cells.iter().map(of_cell),
    )
}

/// One figure for each quantity that a kind of stage logged.
pub fn training(stages: &[(String, &Job, &Entry)], store: &Store) -> Vec<Figure> {
    let mut figures = Vec::new();
    for kind in stages.iter().map(|(_, job, _)| job.kind.name).unique() {
        let curves = |(name, _, entry): &(String, &Job, &Entry)| {
            Some((
                name.clone(),
                serde_json::from_slice::<Curves>(&store.attachment(entry.recipe.key(), "curves.json")?)
                    .ok()?,
            ))
        };
        let all = stages
            .iter()
            .filter(|(_, job, _)| job.kind.name == kind)
            .filter_map(curves)
            .take(MOST + 1)
            .collect_vec();
        for quantity in all.iter().flat_map(|(_, curves)| curves.keys()).unique() {
            let averaged = |(name, curves): &(String, Curves)| {
                let points = curves.get(quantity)?;
                let centre = |some: &[(usize, f64)]| {
                    (mean(some.iter().map(|point| point.0 as f64)), mean(some.iter().map(|point| point.1)))
                };
                Some(line(
                    name.clone(),
                    points.chunks(points.len().div_ceil(POINTS).max(1)).map(centre).collect(),
                ))
            };
            figures.extend(figure(
                &format!("{kind}: {quantity}"),
                ("step", quantity),
                all.iter().filter_map(averaged),
            ));
        }
    }
    figures
}

pub fn model_errors(stages: &[(String, &Job, &Entry)]) -> Option<Figure> {
    let errors = |(name, _, entry): &(String, &Job, &Entry)| {
        Some(line(
            name.clone(),
            serde_json::from_value(entry.report.metrics.get("error_by_horizon")?.clone()).ok()?,
        ))
    };
    figure(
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
        figure(
            name,
            ("penalty; the last bin has no end", "share of steps"),
            ["logged", "imagined"].into_iter().map(outline),
        )
    };
    stages.iter().filter_map(histogram).take(MOST).collect()
}
