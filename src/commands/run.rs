//! `gelato run`

use crate::cli::Target;
use crate::execute::{
    Console, Executor, Journal, Signals, prepare, prepare_python, simulator_specs, start_threads,
};
use crate::job::Job;
use crate::outcome::{self, Outcomes, State};
use crate::pipeline::{Diagnostic, Pipeline};
use crate::plan::Planner;
use anyhow::Result;
use gelato_cache::Store;

use itertools::Itertools;
use std::io::Write;
use std::num::NonZeroUsize;
use std::process::ExitCode;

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
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode> {
        if self.detach && self.executor != Place::Slurm {
            Err(Diagnostic::new("only Slurm jobs can be left to run").hint("add `--executor slurm`"))?;
        }
        start_threads(self.threads)?;
        let (console, signals) = (&Console::default(), &Signals::catch()?);
        let (mut pipeline, mut selected, mut forced) = self.load()?;
        let open = if self.dry_run { Store::read_only } else { Store::for_run };
        let store = &open(&self.target.cache()?)?;
        // A download can name the environment, which may in turn have its Python to prepare.
        for _ in 0..if self.dry_run { 0 } else { 2 } {
            let before = pipeline.env_names();
            if let Err(outcomes) = prepare(&pipeline.jobs, &selected, console, signals) {
                return self.finish(&pipeline.jobs, &outcomes, store, console, signals);
            }
            (pipeline, selected, forced) = self.load()?;
            if pipeline.env_names() == before {
                break;
            }
        }

        let jobs = &pipeline.jobs;
        let planner = Planner { forced, ..Planner::new(jobs, store, &self.target.file) };
        let plan = planner.plan(&selected)?;
        // Results made on a GPU can be read without one, and a cluster's GPUs are on its nodes.
        let mut here = plan
            .iter()
            .filter(|(_, planned)| planned.state != State::Cached && self.executor == Place::Local);
        here.try_for_each(|(&i, _)| pipeline.check_device(i))?;
        if self.dry_run {
            let code = self.finish(jobs, &plan, store, console, signals)?;
            if self.json {
                console.line(&forecast(&plan))
            } else {
                writeln!(std::io::stdout(), "{}", forecast(&plan))?
            }
            return Ok(code);
        }
        let simulators = simulator_specs(jobs, &plan, console, signals);
        if !simulators.is_empty() {
            pipeline.check_knowing(&selected, &simulators)?;
        }

        let journal = Journal::new(store, &self.target.file, planner.history.clone(), console);
        let mut executor = Executor { planner, journal, keep_going: self.keep_going, console, signals };
        let outcomes = match self.executor {
            Place::Local => {
                executor.run_here(plan, self.jobs.map_or(rayon::current_num_threads(), usize::from))
            }
            Place::Slurm => prepare_python(jobs, &plan, console, signals)
                .and_then(|()| executor.run_on_slurm(plan, self.detach)),
        }?;
        self.finish(jobs, &outcomes, store, console, signals)
    }

    /// The checked pipeline, the jobs to settle, and those to force.
    fn load(&self) -> Result<(Pipeline, Vec<usize>, Vec<usize>), Diagnostic> {
        let pipeline = self.target.load()?;
        let selected = pipeline.select(&self.until)?;
        let forced = pipeline.find(&self.force)?;
        pipeline.check(&selected)?;
        Ok((pipeline, selected, forced))
    }

    fn finish(
        &self,
        jobs: &[Job],
        outcomes: &Outcomes,
        store: &Store,
        console: &Console,
        signals: &Signals,
    ) -> Result<ExitCode> {
        warn_of_other_source(jobs, outcomes, console);
        let printed = outcome::print(jobs, outcomes, store, self.json);
        let any = |state| outcomes.values().any(|outcome| outcome.state == state);
        match signals.caught() {
            Some(signal) if any(State::Skipped) => {
                console.line("interrupted; the same command resumes");
                Ok(ExitCode::from(128 + signal))
            }
            _ if any(State::Failed) => Ok(ExitCode::FAILURE),
            _ => printed.map(|()| ExitCode::SUCCESS),
        }
    }
}

/// A stage that waits for an input counts, though it stays cached if that input comes out the same.
fn forecast(plan: &Outcomes) -> String {
    let count = plan.values().filter(|planned| planned.state != State::Cached).count();
    format!("{count} of {} stages would run", plan.len())
}

fn warn_of_other_source(jobs: &[Job], outcomes: &Outcomes, console: &Console) {
    let foreign = outcomes.iter().filter(|(_, outcome)| {
        outcome.entry.as_ref().is_some_and(|entry| entry.report.source != gelato_stages::SOURCE)
    });
    let names: Vec<&str> = foreign.map(|(&i, _)| &jobs[i].name[..]).unique().collect();
    if let Some(first) = names.first() {
        console.line(&format!(
            "note: other source code of gelato made the cached `{}`; `-f {first}` runs a stage again",
            names.join("`, `")
        ));
    }
}
