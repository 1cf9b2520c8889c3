//! `gelato report`

use crate::arguments::{DEFAULT_FILE, Overrides};
use anyhow::Result;
use gelato::{ReportFormat, ReportOptions};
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
    pub fn execute(self) -> Result<()> {
        let session = self.overrides.cache.session(None)?;
        let pipelines: Vec<_> =
            self.files.iter().map(|file| self.overrides.resolve(&session, file)).try_collect()?;
        let by_extension = || clap::ValueEnum::from_str(self.out.as_ref()?.extension()?.to_str()?, true).ok();
        let format = match self.format.or(self.json.then_some(Format::Json)).or_else(by_extension) {
            None | Some(Format::Text) => ReportFormat::Text,
            Some(Format::Csv) => ReportFormat::Csv,
            Some(Format::Markdown) => ReportFormat::Markdown,
            Some(Format::Latex) => ReportFormat::Latex,
            Some(Format::Json) => ReportFormat::Json,
            Some(Format::Html) => ReportFormat::Html,
        };
        let statistic = match self.statistic {
            Statistic::Mean => gelato::Statistic::Mean,
            Statistic::Iqm => gelato::Statistic::Iqm,
        };
        let options =
            ReportOptions { rows: self.rows, columns: self.columns, metric: self.metric, statistic, format };
        let gelato::Report { contents, notes, .. } = session.report(&pipelines, &options)?;
        crate::console::notes(&notes);
        let Some(path) = &self.out else { return Ok(std::io::stdout().write_all(contents.as_bytes())?) };
        gelato_cache::replace(&std::path::absolute(path)?, &[contents.as_bytes()])?;
        Ok(writeln!(std::io::stdout(), "wrote {}", path.display())?)
    }
}
