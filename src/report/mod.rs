//! Reports: the results of pipelines, grouped by the settings that differ.

mod charts;
mod curves;
mod diagram;
mod findings;
mod formats;
mod grid;
mod ladder;
mod math;
mod page;
mod review;
mod split;
mod statistics;
mod table;

pub use curves::CurveFormat;
pub(crate) use findings::{HEADLINES, add_judged_return};
pub(crate) use formats::field;
pub use gelato_figures::SharedAxes;
pub use grid::Statistic;

use crate::{Error, Pipeline, ReviewOptions, Session};
use findings::{Finding, Study};
use gelato_cache::Store;
use gelato_engine::plan::{Planner, Purpose, outdated_note, refresh};
use itertools::Itertools;
use math::Math;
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
    /// The axes or settings that rows go by. Any others that differ follow them. `candidate` gives one to each
    /// of the policies that were compared.
    pub rows: Vec<String>,
    /// Those that columns go by.
    pub columns: Vec<String>,
    /// As in `mean_return` or `model.one_step_error`. By default the simulator's score or return, or else the
    /// `judged_return` of the chosen policy, or else the estimate.
    pub metric: Option<String>,
    /// Further metrics. With several in all, each has a column, and one that names a stage is that of the stage which
    /// the evaluation rests on.
    pub more_metrics: Vec<String>,
    /// The axes that the panels of [curves](Session::curves) share.
    pub shared_axes: SharedAxes,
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

/// Learning curves, as a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CurveReport {
    /// The file's bytes, in the format that was asked for.
    pub contents: Vec<u8>,
    /// What the user should know of it.
    pub notes: Vec<String>,
}

impl CurveReport {
    /// Writes it to a file, or through a link or a pipe.
    pub fn write(&self, path: &std::path::Path) -> Result<(), Error> {
        Ok(crate::output::write(path, &self.contents)?)
    }
}

impl ReportOptions {
    fn metrics(&self) -> Vec<&str> {
        self.metric.iter().chain(&self.more_metrics).map(String::as_str).unique().collect()
    }

    /// The factors of the rows and of the columns.
    fn layout<'a>(&'a self, pipeline: &'a Pipeline) -> [&'a [String]; 2] {
        if self.rows.is_empty() && self.columns.is_empty() {
            [&pipeline.layout.rows, &pipeline.layout.columns]
        } else {
            [&self.rows, &self.columns]
        }
    }

    /// The results that a table is made of, and the name of its first metric among theirs, if one was asked for.
    fn findings<'a>(&self, studies: &'a [Study]) -> Result<(Vec<Finding<'a>>, Option<&str>), Error> {
        let first = studies.first().ok_or_else(|| Error::invalid("a report needs a pipeline"))?;
        let metrics = self.metrics();
        let mut stages = metrics.iter().map(|metric| metric.split_once('.').map(|(stage, _)| stage));
        let mut findings = findings::findings(studies, stages.all_equal_value().ok().flatten())?;
        let is_an_axis = findings.iter().any(|finding| finding.factors.contains_key(split::CANDIDATE));
        if !is_an_axis && self.layout(first.pipeline).concat().iter().any(|name| name == split::CANDIDATE) {
            findings = split::by_candidate(findings)?;
        }
        if metrics.len() > 1 {
            findings = split::by_metric(&findings, &metrics)?;
        }
        Ok((findings, metrics.first().map(|metric| metric.split_once('.').map_or(*metric, |(_, name)| name))))
    }
}

/// What a reader should know of where the results came from.
fn notes(studies: &[Study]) -> Vec<String> {
    let outdated = studies.iter().filter_map(|study| outdated_note(&study.pipeline.jobs, &study.plan));
    let stages = studies.iter().flat_map(Study::stages);
    let recalled = stages.filter(|(_, outcome)| outcome.entry.is_some() && !outcome.reason.is_empty());
    outdated
        .chain(recalled.map(|(job, outcome)| format!("`{}`: {}", job.name, outcome.reason)).unique())
        .collect()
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
        let studies = self.studies(pipelines, &store)?;
        let (findings, metric) = options.findings(&studies)?;
        let typesets = matches!(options.format, ReportFormat::Latex | ReportFormat::Markdown);
        let table =
            &self.table(&pipelines[0], &findings, findings::metric(&findings, metric)?, options, typesets)?;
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
        let mut notes = notes(&studies);
        if let Opening::Note(note) = opening {
            notes.push(note);
        }
        Ok(Report { contents, notes })
    }

    /// The curves behind such a report, with a line for each row and a panel for each column. The metric may also be
    /// something that a stage logs as it trains, as in `policy.critic_loss`.
    pub fn curves(
        &self,
        pipelines: &[Pipeline],
        options: &ReportOptions,
        format: CurveFormat,
    ) -> Result<CurveReport, Error> {
        let store = self.read_only()?;
        let studies = self.studies(pipelines, &store)?;
        if options.metrics().len() > 1 {
            return Err(Error::invalid("a figure of curves shows one metric").hint("make one for each"));
        }
        let (findings, metric) = options.findings(&studies)?;
        let mut entries = findings.iter().filter_map(|finding| finding.outcome().entry.as_ref());
        let metric = match metric {
            Some(name) if entries.any(|entry| curves::logged(entry, &store).contains_key(name)) => {
                name.to_owned()
            }
            _ => findings::of_snapshots(&findings::metric(&findings, metric)?).to_owned(),
        };
        let (contents, note) = curves::write(
            &self.table(&pipelines[0], &findings, metric, options, false)?,
            format,
            options.shared_axes,
            &store,
        )?;
        Ok(CurveReport { contents, notes: notes(&studies).into_iter().chain(note).collect() })
    }

    fn studies<'a>(&self, pipelines: &'a [Pipeline], store: &Store) -> Result<Vec<Study<'a>>, Error> {
        let study = |pipeline: &'a Pipeline| {
            let mut plan =
                Planner::new(pipeline, store, Purpose::Report).plan(&pipeline.select(&[])?, &self.threads)?;
            refresh(&pipeline.jobs, &mut plan);
            let entries = plan.values_mut().filter_map(|outcome| outcome.entry.as_mut());
            entries.for_each(|entry| findings::add_judged_return(&mut entry.report.metrics));
            Ok(Study { file: pipeline.file().display().to_string(), pipeline, plan })
        };
        pipelines.iter().map(study).collect()
    }

    /// `pipeline` lays it out. Mathematics in its labels is kept for a format that `typesets` it.
    fn table<'a>(
        &self,
        pipeline: &'a Pipeline,
        findings: &'a [Finding],
        metric: String,
        options: &ReportOptions,
        typesets: bool,
    ) -> Result<Table<'a>, Error> {
        let ([rows, columns], layout) = (options.layout(pipeline), &pipeline.layout);
        let math = match (layout.math, typesets) {
            (false, _) => Math::Off,
            (true, true) => Math::Typeset,
            (true, false) => Math::Spelled,
        };
        self.threads.install(|| Table::new(findings, metric, rows, columns, &layout.labels.0, math))
    }
}
