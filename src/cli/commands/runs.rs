//! `gelato runs`, with its commands `compare`, `name`, `unname` and `toml`

use crate::cli::arguments::CacheDir;
use crate::cli::console::notes;
use crate::{Comparison, Override, Run};
use anyhow::Result;
use gelato_engine::pipeline::shown;
use gelato_stages::kinds::figure;
use itertools::Itertools;
use serde_json::Value;
use std::io::Write;
use std::path::{Path, PathBuf};

/// A table cuts a value to this many characters, and a hash to this many digits. `--json` has them whole.
const WIDEST: usize = 60;
const HASH_DIGITS: usize = 8;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Runs {
    #[command(subcommand)]
    action: Option<Action>,
    /// The pipeline file [default: every pipeline]
    file: Option<PathBuf>,
    #[command(flatten)]
    cache: CacheDir,
    /// As in `mean_return,model.one_step_error` [default: the evaluation's scores, and any verdict]
    #[arg(long, value_name = "[STAGE.]METRIC", value_delimiter = ',')]
    metric: Vec<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
struct Chosen {
    /// A run's name, or the start of its id
    run: String,
    #[command(flatten)]
    cache: CacheDir,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the settings and the metrics in which two runs differ
    Compare {
        #[command(flatten)]
        first: Chosen,
        /// The run to compare it with
        other: String,
        /// Print one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Name a run, so that `cache gc` keeps its results
    Name {
        #[command(flatten)]
        chosen: Chosen,
        /// Letters, digits, `-`, `_` and `.`
        name: String,
    },
    /// Take a run's name away
    Unname(Chosen),
    /// Print a pipeline file that repeats a run
    Toml {
        #[command(flatten)]
        chosen: Chosen,
        /// A program's command or text setting as the run had it, where its file no longer has that
        #[arg(long, value_name = "KEY=VALUE")]
        set: Vec<String>,
    },
}

impl Runs {
    pub fn execute(self) -> Result<()> {
        let text = match self.action {
            Some(action) => action.execute()?,
            None => {
                let listing = self.cache.session(None)?.runs(self.file.as_deref(), &self.metric)?;
                notes(&listing.notes);
                if self.json { serde_json::to_string_pretty(&listing)? + "\n" } else { table(&listing.runs) }
            }
        };
        Ok(std::io::stdout().write_all(text.as_bytes())?)
    }
}

impl Action {
    /// It gives what to print.
    fn execute(self) -> Result<String> {
        Ok(match self {
            Self::Compare { first: Chosen { run, cache }, other, json } => {
                let compared = cache.session(None)?.compare_runs([&run, &other])?;
                if json { serde_json::to_string_pretty(&compared)? + "\n" } else { comparison(&compared) }
            }
            Self::Name { chosen: Chosen { run, cache }, name } => {
                notes(&cache.session(None)?.name_run(&run, Some(&name))?);
                format!("`cache gc` now keeps the results of `{name}`\n")
            }
            Self::Unname(Chosen { run, cache }) => {
                notes(&cache.session(None)?.name_run(&run, None)?);
                format!("`cache gc` may now remove the results of `{run}`\n")
            }
            Self::Toml { chosen: Chosen { run, cache }, set } => {
                let toml =
                    cache.session(None)?.run_as_toml(&run, &set.iter().map(Override::set).collect_vec())?;
                notes(&toml.notes);
                toml.contents
            }
        })
    }
}

fn setting(value: &Value) -> String {
    let text = if value.is_null() { "-".to_owned() } else { shown(value) };
    match text.chars().count() {
        64 if text.chars().all(|c| c.is_ascii_hexdigit()) => format!("#{text:.HASH_DIGITS$}"),
        count if count > WIDEST => format!("{text:.WIDEST$}…"),
        _ => text,
    }
}

fn metric(value: &Value) -> String {
    if value.is_f64() { figure(value) } else { setting(value) }
}

fn table(runs: &[Run]) -> String {
    if runs.is_empty() {
        return "no run has finished yet\n".to_owned();
    }
    let here = std::env::current_dir().unwrap_or_default();
    let has_names = runs.iter().any(|run| run.name.is_some());
    let has_several_files = !runs.iter().map(|run| &run.pipeline).all_equal();
    let cells = |run: &Run| {
        let file = Path::new(&run.pipeline);
        let mut cells = vec![("run".to_owned(), run.id.clone())];
        cells.extend(has_names.then(|| ("name".into(), run.name.clone().unwrap_or_default())));
        cells.push(("date (UTC)".into(), format!("{:.16}", run.date.replace('T', " "))));
        let file = file.strip_prefix(&here).unwrap_or(file).display().to_string();
        cells.extend(has_several_files.then(|| ("pipeline".into(), file)));
        cells.extend(run.settings.iter().map(|(name, value)| (name.clone(), setting(value))));
        cells.extend(run.metrics.iter().map(|(name, value)| (name.clone(), metric(value))));
        cells.into_iter().unzip::<_, _, Vec<_>, Vec<_>>()
    };
    aligned([cells(&runs[0]).0].into_iter().chain(runs.iter().map(|run| cells(run).1)).collect())
}

fn comparison(Comparison { runs: [first, second] }: &Comparison) -> String {
    let [own, other] = [first, second].map(|run| run.name.clone().unwrap_or_else(|| run.id.clone()));
    let mut lines = vec![vec![String::new(), own, other, "change".to_owned()]];
    for (name, value) in &first.settings {
        lines.push(vec![name.clone(), setting(value), setting(&second.settings[name])]);
    }
    lines.push(Vec::new());
    for (name, value) in &first.metrics {
        let other = &second.metrics[name];
        let change = value.as_f64().zip(other.as_f64()).map(|(before, after)| {
            format!("{}{}", if after > before { "+" } else { "" }, figure(&(after - before).into()))
        });
        lines.push([name.clone(), metric(value), metric(other)].into_iter().chain(change).collect());
    }
    aligned(lines)
}

fn aligned(lines: Vec<Vec<String>>) -> String {
    let width =
        |col| lines.iter().filter_map(|line| line.get(col)).map(|cell: &String| cell.chars().count()).max();
    let widths = (0..).map_while(width).collect_vec();
    let padded =
        |(cell, &width): (&String, &usize)| format!("{:width$}", cell.replace(char::is_control, " "));
    lines
        .iter()
        .map(|line| line.iter().zip(&widths).map(padded).join("  ").trim_end().to_owned() + "\n")
        .collect()
}
