//! `gelato run`

use crate::cli::arguments::Target;
use crate::cli::console::{self, Console};
use crate::cli::signals::Signals;
use crate::time::roughly;
use crate::{Error, Executor, RunOptions, Selection, State, Status};
use anyhow::Result;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Place {
    Local,
    Slurm,
}

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    target: Target,
    /// Run only this stage and those that it reads
    #[arg(long, value_name = "STAGE")]
    until: Vec<String>,
    /// Show the plan, and write nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Stages that may run at once [default: the number of threads]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Threads that stages share. Results do not depend on it [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
    /// After a stage fails, go on with those that do not need it
    #[arg(short, long)]
    keep_going: bool,
    /// Run this stage even if it is cached
    #[arg(short, long, value_name = "STAGE")]
    force: Vec<String>,
    /// Where stages run: here, or as Slurm jobs over a cache that the nodes share
    #[arg(long, value_enum, default_value = "local", ignore_case = true)]
    executor: Place,
    /// With Slurm, return once everything is queued
    #[arg(long)]
    detach: bool,
    /// Show every resolved setting, and the file that it came from
    #[arg(long)]
    settings: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Run {
    pub fn execute(self, program: PathBuf) -> Result<u8> {
        if self.detach && self.executor != Place::Slurm {
            Err(Error::invalid("only Slurm jobs can be left to run").hint("add `--executor slurm`"))?;
        }
        let (session, mut pipeline) = self.target.open(self.threads)?;
        let executor = match self.executor {
            Place::Local => Executor::Local { jobs: self.jobs },
            Place::Slurm => Executor::Slurm { program, detach: self.detach },
        };
        let options = RunOptions {
            selection: Selection { until: self.until, force: self.force },
            keep_going: self.keep_going,
            dry_run: self.dry_run,
            executor,
        };
        let signals = Signals::catch(session.stop_flag())?;
        let console = Console::default();
        let mut status = session.run(&mut pipeline, &options, &|event| console.show(event))?;
        if self.settings {
            status.add_settings(&pipeline);
        }

        let printed = crate::cli::table::print(&status, self.json);
        if let Some(signal) = signals.caught().filter(|_| status.any(State::Skipped)) {
            console::line("interrupted; the same command resumes");
            return Ok(128 + signal);
        }
        if status.any(State::Failed) {
            return Ok(1);
        }
        printed?;
        if self.dry_run && self.json {
            console::line(&forecast(&status));
        } else if self.dry_run {
            writeln!(std::io::stdout(), "{}", forecast(&status))?;
        }
        Ok(0)
    }
}

/// A stage that waits for an input counts, though it stays cached if that input comes out the same.
fn forecast(plan: &Status) -> String {
    let count = plan.stages.iter().filter(|stage| stage.state != State::Cached).count();
    let seconds = plan.estimated_seconds();
    let time =
        if seconds > 0.0 { format!("roughly {} of one core\n", roughly(seconds)) } else { String::new() };
    format!("{time}{count} of {} stages would run", plan.stages.len())
}
