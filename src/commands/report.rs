//! `gelato report`

use crate::cli::{DEFAULT_FILE, Overrides};
use crate::pipeline::Layout;
use crate::plan::Planner;
use crate::report::{self, Statistic, Study, Table};
use anyhow::Result;
use gelato_cache::Store;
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
        let store = &Store::read_only(&self.overrides.cache.path()?)?;
        let study = |file: &PathBuf| {
            let pipeline = self.overrides.load(file)?;
            let plan = Planner { recalls: true, ..Planner::new(&pipeline.jobs, store, file) }
                .plan(&pipeline.select(&[])?)?;
            anyhow::Ok(Study { file: file.display().to_string(), pipeline, plan })
        };
        let studies = self.files.iter().map(study).collect::<Result<Vec<_>>>()?;
        let (stage, metric) = match self.metric.as_deref().and_then(|metric| metric.split_once('.')) {
            Some((stage, metric)) => (Some(stage), Some(metric)),
            None => (None, self.metric.as_deref()),
        };
        let findings = report::findings(&studies, stage)?;
        let asked = Layout { rows: self.rows, columns: self.columns };
        let layout = if asked.rows.is_empty() && asked.columns.is_empty() {
            &studies[0].pipeline.layout
        } else {
            &asked
        };
        let table =
            &Table::new(&findings, report::metric(&findings, metric)?, &layout.rows, &layout.columns)?;
        let by_extension = || clap::ValueEnum::from_str(self.out.as_ref()?.extension()?.to_str()?, true).ok();
        let contents = match self
            .format
            .or(self.json.then_some(Format::Json))
            .or_else(by_extension)
            .unwrap_or(Format::Text)
        {
            Format::Text => report::text(table, self.statistic),
            Format::Csv => report::csv(table)?,
            Format::Markdown => report::markdown(table, self.statistic),
            Format::Latex => report::latex(table, self.statistic),
            Format::Json => report::json(table),
            Format::Html => report::page(&studies, table, self.statistic, store)?,
        };
        let Some(path) = &self.out else { return Ok(std::io::stdout().write_all(contents.as_bytes())?) };
        gelato_cache::replace(&std::path::absolute(path)?, &[contents.as_bytes()])?;
        Ok(writeln!(std::io::stdout(), "wrote {}", path.display())?)
    }
}
