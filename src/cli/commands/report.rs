//! `gelato report`

use crate::cli::arguments::{DEFAULT_FILE, Overrides};
use crate::{Error, ReportFormat, ReportOptions, ReviewOptions};
use anyhow::Result;
use itertools::Itertools;
use std::io::Write;
use std::path::PathBuf;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(alias = "txt")]
    Text,
    Csv,
    #[value(alias = "md")]
    Markdown,
    #[value(alias = "tex")]
    Latex,
    Json,
    #[value(alias = "htm")]
    Html,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Statistic {
    /// The mean and the standard deviation
    Mean,
    /// The interquartile mean and its interval
    Iqm,
}

#[derive(clap::Args)]
pub struct Report {
    /// The pipeline files
    #[arg(default_value = DEFAULT_FILE, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    /// The axes or settings that rows go by. Any others that differ follow them
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    rows: Vec<String>,
    /// The axes or settings that columns go by
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    columns: Vec<String>,
    /// As in `mean_return` or `model.one_step_error` [default: the evaluation's score, return or estimate]
    #[arg(long, value_name = "[STAGE.]METRIC")]
    metric: Option<String>,
    /// What a cell shows where there are columns
    #[arg(long, value_enum, default_value = "mean", ignore_case = true)]
    statistic: Statistic,
    /// The candidate that the page reviews, in place of the chosen one
    #[arg(long, value_name = "NAME")]
    candidate: Option<String>,
    /// [default: as the extension of --out says, else text]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Short for `--format json`
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// The file to write [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Report {
    fn format(&self) -> Result<Option<Format>, Error> {
        let named = self.format.or(self.json.then_some(Format::Json));
        let Some(ending) = self.out.as_ref().and_then(|path| path.extension()).filter(|_| named.is_none())
        else {
            return Ok(named);
        };
        let ending = ending.to_string_lossy();
        clap::ValueEnum::from_str(&ending, true).map(Some).map_err(|_| {
            Error::invalid(format!("a report cannot be written as `.{ending}`"))
                .hint("end the name in `.html`, `.csv`, `.md`, `.tex`, `.json` or `.txt`, or give `--format`")
        })
    }

    pub fn execute(self) -> Result<()> {
        let session = self.overrides.cache.session(None)?;
        let pipelines: Vec<_> =
            self.files.iter().map(|file| self.overrides.resolve(&session, file)).try_collect()?;
        let format = match self.format()? {
            None | Some(Format::Text) => ReportFormat::Text,
            Some(Format::Csv) => ReportFormat::Csv,
            Some(Format::Markdown) => ReportFormat::Markdown,
            Some(Format::Latex) => ReportFormat::Latex,
            Some(Format::Json) => ReportFormat::Json,
            Some(Format::Html) => ReportFormat::Html,
        };
        if self.candidate.is_some() && !matches!(format, ReportFormat::Html) {
            let error = Error::invalid("`--candidate` is for the review, which only the HTML page has");
            return Err(error.hint("add `--out review.html`").into());
        }
        let statistic = match self.statistic {
            Statistic::Mean => crate::Statistic::Mean,
            Statistic::Iqm => crate::Statistic::Iqm,
        };
        let options =
            ReportOptions { rows: self.rows, columns: self.columns, metric: self.metric, statistic, format };
        let review = ReviewOptions { candidate: self.candidate, stage: None };
        let report = session.report_with(&pipelines, &options, &review)?;
        crate::cli::console::notes(&report.notes);
        let Some(path) =
            self.out.filter(|path| !["-", "/dev/stdout"].iter().any(|name| path.as_os_str() == *name))
        else {
            return Ok(std::io::stdout().write_all(report.contents.as_bytes())?);
        };
        report.write(&path)?;
        Ok(writeln!(std::io::stdout(), "wrote {}", path.display())?)
    }
}
