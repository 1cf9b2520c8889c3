//! `gelato run`

use crate::cli::Target;
use crate::execute::{Console, Executor, Signals, prepare, simulator_spec, start_threads};
use crate::job::Job;
use crate::outcome::{self, Outcomes, State};
use crate::pipeline::{Diagnostic, Pipeline};
use crate::plan::Planner;
use anyhow::Result;
use gelato_cache::Store;

use std::num::NonZeroUsize;
use std::process::ExitCode;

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
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode> {
        start_threads(self.threads)?;
        let (console, signals) = (&Console::default(), &Signals::catch()?);
        let (mut pipeline, mut selected, forced) = self.load()?;
        let open = if self.dry_run { Store::read_only } else { Store::create };
        let store = &open(&self.target.cache()?)?;
        if !self.dry_run {
            // A download can name the environment, which may in turn have its Python to prepare.
            for _ in 0..2 {
                let before = pipeline.env_name();
                if let Err(outcomes) = prepare(&pipeline.jobs, &selected, console, signals) {
                    return self.finish(&pipeline.jobs, &outcomes, store, console, signals);
                }
                (pipeline, selected, _) = self.load()?;
                if pipeline.env_name() == before {
                    break;
                }
            }
        }

        let jobs = &pipeline.jobs;
        let planner = Planner { forced, ..Planner::new(jobs, store, &self.target.file) };
        let plan = planner.plan(&selected)?;
        // Results made on a GPU can be read without one.
        plan.iter()
            .filter(|(_, planned)| planned.state != State::Cached)
            .try_for_each(|(&i, _)| pipeline.check_device(i))?;
        if self.dry_run {
            return self.finish(jobs, &plan, store, console, signals);
        }
        if let Some(spec) = simulator_spec(jobs, &plan, console, signals) {
            pipeline.check_knowing(&selected, Some(&spec))?;
        }
        let parallel = self.jobs.map_or(rayon::current_num_threads(), usize::from);
        let outcomes = Executor {
            planner,
            file: &self.target.file,
            parallel,
            keep_going: self.keep_going,
            console,
            signals,
        }
        .run(&selected)?;
        self.finish(jobs, &outcomes, store, console, signals)
    }

    /// The checked pipeline, the jobs to settle, and those to force.
    fn load(&self) -> Result<(Pipeline, Vec<usize>, Vec<usize>), Diagnostic> {
        let pipeline = self.target.load()?;
        let selected = pipeline.select(&self.until)?;
        let forced = self.force.iter().map(|name| pipeline.find(name)).collect::<Result<_, _>>()?;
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

fn warn_of_other_source(jobs: &[Job], outcomes: &Outcomes, console: &Console) {
    let foreign = outcomes.iter().filter(|(_, outcome)| {
        outcome.entry.as_ref().is_some_and(|entry| entry.report.source != gelato_stages::SOURCE)
    });
    let names: Vec<&str> = foreign.map(|(&i, _)| &jobs[i].name[..]).collect();
    if let Some(first) = names.first() {
        console.line(&format!(
            "note: other source code of gelato made the cached `{}`; `-f {first}` runs a stage again",
            names.join("`, `")
        ));
    }
}
