//! `gelato report`

use crate::cli::arguments::{DEFAULT_FILE, Overrides};
use crate::{CurveFormat, Error, ReportFormat, ReportOptions, ReviewOptions, SharedAxes};
use anyhow::Result;
use itertools::Itertools;
use std::io::{IsTerminal, Write};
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
    Svg,
    Pdf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Statistic {
    /// The mean and the standard deviation
    Mean,
    /// The interquartile mean and its interval
    Iqm,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Axis {
    X,
    Y,
}

#[derive(clap::Args)]
pub struct Report {
    /// The pipeline files
    #[arg(default_value = DEFAULT_FILE, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Report on this past run, by its name or its id, in place of a file. It may be given several times
    #[arg(long = "run", value_name = "RUN", conflicts_with_all = ["files", "set", "device"])]
    runs: Vec<String>,
    #[command(flatten)]
    overrides: Overrides,
    /// The axes or settings that rows go by. Any others that differ follow them. `candidate` gives each a row
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    rows: Vec<String>,
    /// The axes or settings that columns go by
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    columns: Vec<String>,
    /// As in `mean_return` or `model.one_step_error`. Several are columns [default: the evaluation's score, return or estimate]
    #[arg(long, value_name = "[STAGE.]METRIC", value_delimiter = ',')]
    metric: Vec<String>,
    /// What a cell shows where there are columns
    #[arg(long, value_enum, default_value = "mean", ignore_case = true)]
    statistic: Statistic,
    /// Write learning curves in place of the table: as CSV, or by default as SVG. `svg` and `pdf` imply it
    #[arg(long)]
    curves: bool,
    /// The axes that the panels of curves share
    #[arg(long, value_name = "AXES", value_enum, value_delimiter = ',', ignore_case = true)]
    share_axis: Vec<Axis>,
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

/// What is to be written.
#[derive(Clone, Copy)]
enum Wanted {
    Table(ReportFormat),
    Curves(CurveFormat),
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
                .hint("end the name in `.html`, `.csv`, `.md`, `.tex`, `.json`, `.txt`, `.svg` or `.pdf`, or give `--format`")
        })
    }

    fn wanted(&self) -> Result<Wanted, Error> {
        Ok(match (self.format()?, self.curves) {
            (Some(Format::Svg), _) | (None, true) => Wanted::Curves(CurveFormat::Svg),
            (Some(Format::Pdf), _) => Wanted::Curves(CurveFormat::Pdf),
            (Some(Format::Csv), true) => Wanted::Curves(CurveFormat::Csv),
            (Some(_), true) => return Err(Error::invalid("curves are written as `svg`, `pdf` or `csv`")),
            (None | Some(Format::Text), _) => Wanted::Table(ReportFormat::Text),
            (Some(Format::Csv), _) => Wanted::Table(ReportFormat::Csv),
            (Some(Format::Markdown), _) => Wanted::Table(ReportFormat::Markdown),
            (Some(Format::Latex), _) => Wanted::Table(ReportFormat::Latex),
            (Some(Format::Json), _) => Wanted::Table(ReportFormat::Json),
            (Some(Format::Html), _) => Wanted::Table(ReportFormat::Html),
        })
    }

    pub fn execute(self) -> Result<()> {
        let session = self.overrides.cache.session(None)?;
        let pipelines: Vec<_> = if self.runs.is_empty() {
            self.files.iter().map(|file| self.overrides.resolve(&session, file)).try_collect()?
        } else {
            self.runs.iter().map(|run| session.run_as_pipeline(run)).try_collect()?
        };
        let wanted = self.wanted()?;
        if self.candidate.is_some() && !matches!(wanted, Wanted::Table(ReportFormat::Html)) {
            let error = Error::invalid("`--candidate` is for the review, which only the HTML page has");
            return Err(error.hint("add `--out review.html`").into());
        }
        if !self.share_axis.is_empty()
            && !matches!(wanted, Wanted::Curves(CurveFormat::Svg | CurveFormat::Pdf))
        {
            let error = Error::invalid("`--share-axis` is for a figure of curves");
            return Err(error.hint("add `--out curves.pdf`").into());
        }
        let out = self.out.filter(|path| !["-", "/dev/stdout"].iter().any(|name| path.as_os_str() == *name));
        if matches!(wanted, Wanted::Curves(CurveFormat::Pdf))
            && out.is_none()
            && std::io::stdout().is_terminal()
        {
            return Err(Error::invalid("a terminal cannot show a PDF").hint("add `--out curves.pdf`").into());
        }
        let statistic = match self.statistic {
            Statistic::Mean => crate::Statistic::Mean,
            Statistic::Iqm => crate::Statistic::Iqm,
        };
        let options = ReportOptions {
            rows: self.rows,
            columns: self.columns,
            more_metrics: self.metric,
            shared_axes: SharedAxes {
                x: self.share_axis.contains(&Axis::X),
                y: self.share_axis.contains(&Axis::Y),
            },
            statistic,
            ..Default::default()
        };
        let (contents, notes) = match wanted {
            Wanted::Table(format) => {
                let review = ReviewOptions { candidate: self.candidate, stage: None };
                let report =
                    session.report_with(&pipelines, &ReportOptions { format, ..options }, &review)?;
                (report.contents.into_bytes(), report.notes)
            }
            Wanted::Curves(format) => {
                let report = session.curves(&pipelines, &options, format)?;
                (report.contents, report.notes)
            }
        };
        crate::cli::console::notes(&notes);
        let Some(path) = out else { return Ok(std::io::stdout().write_all(&contents)?) };
        crate::output::write(&path, &contents)?;
        Ok(writeln!(std::io::stdout(), "wrote {}", path.display())?)
    }
}
