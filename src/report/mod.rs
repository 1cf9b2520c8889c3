//! Reports: the results of pipelines, grouped by the settings that differ.

mod charts;
mod diagram;
mod findings;
mod formats;
mod ladder;
mod page;
mod review;
mod statistics;
mod table;

pub use formats::Statistic;

use crate::plan::{Planner, Purpose, outdated_note, refresh};
use crate::{Error, Pipeline, ReviewOptions, Session};
use findings::Study;
use review::Opening;
use table::Table;

/// What a report is written as.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub enum ReportFormat {
    /// A table in aligned columns.
    #[default]
    Text,
    /// One line for each cell.
    Csv,
    /// A Markdown table.
    Markdown,
    /// A table for LaTeX's package `booktabs`.
    Latex,
    /// Each cell, with the results behind it.
    Json,
    /// One page, with charts, which loads nothing.
    Html,
}

/// What a report shows. With neither `rows` nor `columns`, the first pipeline's `[report]` lays it out.
#[derive(Clone, Debug, Default)]
pub struct ReportOptions {
    /// The axes or settings that rows go by. Any others that differ follow them.
    pub rows: Vec<String>,
    /// Those that columns go by.
    pub columns: Vec<String>,
    /// As in `mean_return` or `model.one_step_error`. By default the evaluation's score, return or estimate.
    pub metric: Option<String>,
    /// What a cell shows where there are columns.
    pub statistic: Statistic,
    /// What it is written as.
    pub format: ReportFormat,
}

/// A table or a page of results.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Its text, in the format that was asked for.
    pub contents: String,
    /// What the user should know of it.
    pub notes: Vec<String>,
}

impl Report {
    /// Writes it to a file, or through a link or a pipe.
    pub fn write(&self, path: &std::path::Path) -> Result<(), Error> {
        Ok(crate::output::write(path, self.contents.as_bytes())?)
    }
}

impl Session {
    /// Sums up whatever results of these pipelines the cache holds or remembers.
    pub fn report(&self, pipelines: &[Pipeline], options: &ReportOptions) -> Result<Report, Error> {
        self.report_with(pipelines, options, &ReviewOptions::default())
    }

    /// The same, saying which policy the page's [review](Self::review) is of.
    pub fn report_with(
        &self,
        pipelines: &[Pipeline],
        options: &ReportOptions,
        review: &ReviewOptions,
    ) -> Result<Report, Error> {
        let store = self.read_only()?;
        let mut studies = Vec::new();
        for pipeline in pipelines {
            let mut plan = Planner::new(pipeline, &store, Purpose::Report)
                .plan(&pipeline.select(&[])?, &self.threads)?;
            refresh(&pipeline.jobs, &mut plan);
            studies.push(Study { file: pipeline.file().display().to_string(), pipeline, plan });
        }
        let (stage, metric) = match options.metric.as_deref().and_then(|metric| metric.split_once('.')) {
            Some((stage, metric)) => (Some(stage), Some(metric)),
            None => (None, options.metric.as_deref()),
        };
        let first = pipelines.first().ok_or_else(|| Error::invalid("a report needs a pipeline"))?;
        let (rows, columns) = if options.rows.is_empty() && options.columns.is_empty() {
            (&first.layout.rows, &first.layout.columns)
        } else {
            (&options.rows, &options.columns)
        };
        let findings = findings::findings(&studies, stage)?;
        let metric = findings::metric(&findings, metric)?;
        let table = &self.threads.install(|| Table::new(&findings, metric, rows, columns))?;
        let opening = match options.format {
            ReportFormat::Html => Opening::new(self, &studies, review)?,
            _ => Opening::Nothing,
        };
        let contents = match options.format {
            ReportFormat::Text => formats::text(table, options.statistic),
            ReportFormat::Csv => formats::csv(table)?,
            ReportFormat::Markdown => formats::markdown(table, options.statistic),
            ReportFormat::Latex => formats::latex(table, options.statistic),
            ReportFormat::Json => formats::json(table),
            ReportFormat::Html => page::page(&studies, &opening, table, options.statistic, &store)?,
        };
        let mut notes: Vec<String> =
            studies.iter().filter_map(|study| outdated_note(&study.pipeline.jobs, &study.plan)).collect();
        if let Opening::Note(note) = opening {
            notes.push(note);
        }
        Ok(Report { contents, notes })
    }
}
