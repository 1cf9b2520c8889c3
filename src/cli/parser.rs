//! The commands.

use crate::cli::commands::{
    cache, check, export, graph, init, job, report, round, run, runs, score, status, trial,
};
use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use std::io::Write;
use std::path::PathBuf;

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
    /// List finished runs with the settings that differ; compare, name or repeat them
    Runs(runs::Runs),
    /// Make a table or a page of the results
    Report(report::Report),
    /// Print the graph of stages
    Graph(graph::Graph),
    /// Write the trained policy and its guard as ONNX and safetensors
    Export(export::Export),
    /// Print how far each row of other data lies from the pipeline's, as CSV
    Score(score::Score),
    /// Plan an experiment on the plant, or read its log
    Trial(trial::Trial),
    /// Write the pipeline of the next round, with new logs and the deployed controller to beat
    Round(round::Round),
    /// Say what the logs can tell about the plant, before any training
    Check(check::Check),
    /// Write a pipeline file to start from
    Init(init::Init),
    /// Print the reference of all settings, as Markdown
    Settings,
    /// Free space in the cache, check it, or share it
    #[command(subcommand)]
    Cache(cache::Cache),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Job(job::Job),
}

impl Command {
    /// It gives the exit code.
    pub fn execute(self, program: PathBuf) -> Result<u8> {
        match self {
            Self::Run(run) => return run.execute(program),
            Self::Status(status) => status.execute(),
            Self::Runs(runs) => runs.execute(),
            Self::Graph(graph) => graph.execute(),
            Self::Export(export) => export.execute(),
            Self::Score(score) => score.execute(),
            Self::Trial(trial) => trial.execute(),
            Self::Round(round) => round.execute(),
            Self::Check(check) => check.execute(),
            Self::Init(init) => init.execute(),
            Self::Settings => Ok(std::io::stdout().write_all(crate::settings_reference().as_bytes())?),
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
        Ok(0)
    }
}
