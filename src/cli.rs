//! The commands, and the arguments that they share.

use crate::commands::{cache, export, graph, init, job, report, run, score, settings, status};
use crate::pipeline::{Diagnostic, Pipeline};
use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// What `init --data` writes, and what other commands read when given no file.
pub const DEFAULT_FILE: &str = "gelato.toml";

/// Offline reinforcement learning with a geometric penalty, run like a build system.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the stages that are stale
    Run(run::Run),
    /// Show each stage's state and why, or list the cache
    Status(status::Status),
    /// Make a table or a page of the results
    Report(report::Report),
    /// Print the graph of stages
    Graph(graph::Graph),
    /// Write the trained policy and its guard as ONNX and safetensors
    Export(export::Export),
    /// Print how far each row of other data lies from the pipeline's, as CSV
    Score(score::Score),
    /// Write a pipeline file to start from
    Init(init::Init),
    /// Print the reference of all settings, as Markdown
    Settings,
    /// Free space in the cache, or check it
    #[command(subcommand)]
    Cache(cache::Cache),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Job(job::Job),
}

impl Command {
    pub fn execute(self) -> Result<ExitCode> {
        match self {
            Self::Run(run) => return run.execute(),
            Self::Status(status) => status.execute(),
            Self::Graph(graph) => graph.execute(),
            Self::Export(export) => export.execute(),
            Self::Score(score) => score.execute(),
            Self::Init(init) => init.execute(),
            Self::Settings => settings::execute(),
            Self::Report(report) => report.execute(),
            Self::Cache(cache) => cache.execute(),
            Self::Job(job) => job.execute(),
            Self::Completions { shell } => {
                // Gathered first, since the library panics on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "gelato", &mut script);
                Ok(std::io::stdout().write_all(&script)?)
            }
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// A pipeline file, with its overrides and its cache.
#[derive(Args)]
pub struct Target {
    /// The pipeline file
    #[arg(default_value = DEFAULT_FILE)]
    pub file: PathBuf,
    #[command(flatten)]
    pub overrides: Overrides,
}

impl Target {
    pub fn load(&self) -> Result<Pipeline, Diagnostic> {
        self.overrides.load(&self.file)
    }

    pub fn cache(&self) -> Result<PathBuf> {
        self.overrides.cache.path()
    }
}

#[derive(Args)]
pub struct Overrides {
    /// Override a setting, as in `penalty.k=10` or `seed=1`. It pins one that is swept
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Where tensors live: cpu, libtorch or cuda
    #[arg(long)]
    device: Option<String>,
    #[command(flatten)]
    pub cache: CacheDir,
}

impl Overrides {
    pub fn load(&self, file: &Path) -> Result<Pipeline, Diagnostic> {
        let device = self.device.iter().map(|device| ("--device", format!("device={device}")));
        let set = self.set.iter().map(|setting| ("--set", setting.clone()));
        Pipeline::load(file, &set.chain(device).collect::<Vec<_>>())
    }
}

#[derive(Args)]
pub struct CacheDir {
    /// The cache [default: the nearest `.gelato` from here upwards, else a new one]
    #[arg(long, env = "GELATO_CACHE", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

impl CacheDir {
    pub fn path(&self) -> Result<PathBuf> {
        let here = std::env::current_dir()?;
        let nearest = || here.ancestors().map(|folder| folder.join(".gelato")).find(|cache| cache.is_dir());
        Ok(self.cache_dir.clone().or_else(nearest).unwrap_or_else(|| here.join(".gelato")))
    }
}
