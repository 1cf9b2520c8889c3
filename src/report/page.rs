//! A report as one HTML page, which has no scripts and loads nothing.

use super::charts::{self, Figure, MOST};
use super::diagram::diagram;
use super::findings::Study;
use super::grid::{Grid, Statistic};
use super::ladder::ladders;
use super::review::Opening;
use super::table::Table;
use crate::time::duration;
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use gelato_cache::{Entry, Store};
use gelato_engine::pipeline::Job;
use gelato_figures::Chart;
use gelato_stages::kinds::{Artifact, figure};
use gelato_stages::pictures::Pictures;
use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::json;

pub fn page(
    studies: &[Study],
    opening: &Opening,
    table: &Table,
    statistic: Statistic,
    store: &Store,
) -> Result<String> {
    let (stages, title) = (charts::finished(studies), studies.iter().map(|study| &study.file).join(", "));
    let (total, waiting) =
        studies.iter().flat_map(Study::stages).fold((0, 0), |(total, waiting), (_, outcome)| {
            (total + 1, waiting + usize::from(outcome.entry.is_none()))
        });
    let training = figures(charts::training(&stages, store))?;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (title) }
                @if waiting > 0 { p.warning { (waiting) " of " (total) " stages have not finished. Their results are left out." } }
                (opening.markup()?)
                h2 { "Results" }
                (grid(Grid::new(table, statistic)))
                (section("The ladder", ladders(studies)))
                h2 { "Graph" }
                @for study in studies {
                    @if studies.len() > 1 { h3 { (study.file) } }
                    (diagram(study))
                }
                h2 { "Learning curves" }
                @match figures(charts::scores(table, store))? {
                    Some(scores) => (scores),
                    None => p.note { "Set " code { "eval.snapshots = true" } " for the score against updates. It retrains nothing." },
                }
                @if let Some(training) = training { details { summary { "Losses and other quantities of training" } (training) } }
                (section("The model's error by horizon", figures(charts::model_errors(&stages))?))
                (section("Penalties of held-out and of imagined steps", figures(charts::penalties(&stages))?))
                (section("Pictures", pictures(&stages, store)?))
                h2 { "Where each number came from" }
                (results(table))
                @for (name, job, entry) in &stages { (provenance(name, job, entry)) }
                p.note { "Made by gelato " (env!("CARGO_PKG_VERSION")) ". At most " (MOST) " stages' histograms and pictures are shown." }
            }
        }
    };
    Ok(page.into_string())
}

fn section(title: &str, content: Option<Markup>) -> Markup {
    html! { @if let Some(content) = content { h2 { (title) } (content) } }
}

fn grid(Grid { header, body, labels, caption }: Grid) -> Markup {
    html! {
        div.wide { table #results {
            tr { @for (col, name) in header.iter().enumerate() { th.number[col >= labels] { (name.text) } } }
            @for row in &body { tr { @for (col, cell) in row.iter().enumerate() {
                td.number[col >= labels] { @if cell.is_best { strong { (cell.text) } } @else { (cell.text) } }
            } } }
        } }
        p.note { @for line in caption { (line) br; } }
    }
}

fn figures(figures: impl IntoIterator<Item = Figure>) -> Result<Option<Markup>> {
    let figures = figures.into_iter().collect_vec();
    let drawn = html! {
        div.figures { @for Figure { title, chart } in &figures {
            figure {
                figcaption { (title) }
                (PreEscaped(chart.svg()?))
                ul.legend { @for (i, series) in chart.series.iter().enumerate().filter(|(_, series)| !series.name.is_empty()) {
                    li { span style={ "color:" (Chart::colour(i)) } { "■ " } (series.name) }
                } }
            }
        } }
    };
    Ok((!figures.is_empty()).then_some(drawn))
}

fn pictures(stages: &[(String, &Job, &Entry)], store: &Store) -> Result<Option<Markup>> {
    let device = gelato_nn::host();
    let with_pictures =
        stages.iter().filter(|(_, _, entry)| entry.files.keys().any(|name| name.ends_with(".png")));
    // Garbage collection may have taken the files.
    let all = with_pictures
        .filter_map(|(name, _, entry)| {
            Some((name, Pictures::load(&store.files(entry.recipe.key()), &device).ok()?))
        })
        .take(MOST)
        .collect_vec();
    let shown = html! {
        div.figures { @for (stage, pictures) in &all { @for (name, bytes) in &pictures.0 {
            figure { figcaption { (stage) ": " (name) } img alt=(name) src={ "data:image/png;base64," (BASE64_STANDARD.encode(bytes)) }; }
        } } }
    };
    Ok((!all.is_empty()).then_some(shown))
}

/// Each value behind the table, with a link to the stage that gave it.
fn results(table: &Table) -> Markup {
    html! {
        div.wide { table {
            tr { th { "cell" } th { "stage" } th.number { (table.metrics().join(", ")) } th { "key" } }
            @for cell in &table.cells { @for finding in &cell.findings {
                tr {
                    td { (table.describe(cell)) }
                    td { (finding.label()) }
                    @match &finding.outcome().entry {
                        Some(entry) => {
                            @let key = entry.recipe.key().to_string();
                            td.number { (finding.metric(&cell.metric).map(figure).unwrap_or_default()) }
                            td { a href={ "#" (key) } { code { (key[..12]) } } }
                        }
                        None => td colspan="2" { (finding.outcome().state) ": " (finding.outcome().reason) },
                    }
                }
            } }
        } }
        h3 { "Stages" }
    }
}

fn provenance(name: &str, job: &Job, Entry { recipe, output, report, .. }: &Entry) -> Markup {
    let summary = (job.kind.summary)(&report.metrics);
    let hashes = json!({"key": recipe.key(), "output": output, "revision": recipe.revision, "source": report.source, "inputs": recipe.inputs});
    html! {
        details id=(recipe.key()) {
            summary { (name) " " span.note { (summary.lines().next().unwrap_or_default()) "; " (duration(report.seconds)) } }
            @if let Some(processor) = &report.processor { p.note { "Made on " (processor) } }
            @for note in &report.notes { p.warning { (note) } }
            pre { "hashes " (hashes) "\n\nsettings " (json!(recipe.settings)) "\n\nmetrics " (json!(report.metrics)) }
        }
    }
}
