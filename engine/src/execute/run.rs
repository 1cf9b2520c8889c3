//! A whole run: preparing, planning, and handing what is stale to an executor.

use super::journal::Journal;
use super::prepare::{not_started, prepare, prepare_python};
use super::puller::{Puller, remote_of};
use super::runtime::Runtime;
use super::scheduler::Scheduler;
use super::{simulators, slurm};
use crate::pipeline::Job;
use crate::plan::{Outcomes, Planner, Purpose, State, expected_work};
use crate::{Engine, Error, Event, Pipeline, Selection, Status};
use gelato_cache::{Address, Store};
use gelato_logs::Spec;
use itertools::Itertools;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

/// Where stages run.
#[derive(Clone, Debug)]
pub enum Executor {
    /// On the session's threads.
    Local {
        /// The stages that may run at once. By default, as many as there are threads.
        jobs: Option<NonZeroUsize>,
    },
    /// As Slurm jobs, over a cache that the nodes share.
    Slurm {
        /// The `gelato` command of this version, which is copied into the cache for the nodes to run.
        program: PathBuf,
        /// Whether to return once everything is queued.
        detach: bool,
    },
}

impl Default for Executor {
    fn default() -> Self {
        Self::Local { jobs: None }
    }
}

/// How to run a pipeline. The default runs all that is stale, here, and stops at the first failure.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// The stages to run.
    pub selection: Selection,
    /// Where they run.
    pub executor: Executor,
    /// Whether to go on, after a stage fails, with those that do not need it.
    pub keep_going: bool,
    /// Whether to make every check and return the plan, writing nothing.
    pub dry_run: bool,
}

impl Engine {
    /// Runs the selected stages that are not cached, and calls `observer` from several threads meanwhile.
    ///
    /// A stage that fails or is stopped is no error of the run: its state says so. Data that has to be
    /// downloaded may name the environment, so `pipeline` is read again after a download.
    pub fn run(
        &self,
        pipeline: &mut Pipeline,
        options: &RunOptions,
        observer: &(dyn Fn(Event) + Sync),
    ) -> Result<Status, Error> {
        let remote = remote_of(Some(pipeline), None)?.filter(|_| !options.dry_run);
        self.run_with(pipeline, options, remote, observer)
    }

    /// The same, with the remote to ask and how long it may stay silent.
    pub(super) fn run_with(
        &self,
        pipeline: &mut Pipeline,
        options: &RunOptions,
        remote: Option<(Address, Duration)>,
        observer: &(dyn Fn(Event) + Sync),
    ) -> Result<Status, Error> {
        self.stopped_stages.clear();
        let runtime = self.runtime(observer);
        let (mut selected, mut specs) = checked(pipeline, &options.selection)?;
        let downloads = selected.iter().any(|&i| pipeline.jobs[i].awaits_download());
        let store = if options.dry_run { self.read_only()? } else { Store::for_run(&self.cache)? };
        if !options.dry_run {
            if let Some(outcomes) = self.prepare(pipeline, &options.selection, runtime)? {
                return Ok(status(&pipeline.jobs, outcomes, &store));
            }
            if downloads {
                (selected, specs) = checked(pipeline, &options.selection)?;
            }
        }

        let jobs = &pipeline.jobs;
        let mut planner = Planner::new(pipeline, &store, Purpose::Run);
        planner.forced = pipeline.find(&options.selection.force)?;
        let puller = remote.map(|remote| Puller::for_run(remote, runtime));
        let plan = match &puller {
            Some(puller) => puller.plan(&planner, &selected)?,
            None => planner.plan(&selected, &self.threads)?,
        };
        let to_run =
            plan.iter().filter(|(_, planned)| planned.state != State::Cached).map(|(&i, _)| i).collect_vec();
        // Results made on a GPU can be read without one, and a cluster's GPUs and memory are on its nodes.
        let is_local = matches!(options.executor, Executor::Local { .. });
        for &i in &to_run {
            if is_local {
                pipeline.check_device(i)?;
                pipeline.check_memory(i, specs[i].as_ref())?;
            } else {
                pipeline.check_request(i)?;
            }
        }
        if options.dry_run {
            return Ok(status(jobs, plan, &store));
        }
        let simulators = simulators::open(jobs, &to_run, runtime);
        match simulators.failure {
            Some((i, error)) if is_local && !options.keep_going => {
                let mut outcomes = plan;
                outcomes.extend(not_started(jobs, &to_run, i, error.into(), runtime));
                return Ok(status(jobs, outcomes, &store));
            }
            // The nodes may have packages that this machine lacks.
            Some((_, error)) => runtime.warn(error.into()),
            None => {}
        }
        if !simulators.specs.is_empty() {
            pipeline.check_knowing(&selected, &simulators.specs)?;
        }
        let mut seconds = 0.0;
        for &i in &to_run {
            let work = expected_work(&jobs[i], &plan);
            seconds += work.map_or(0.0, |work| work.seconds);
            runtime.emit(Event::Expected { stage: jobs[i].label(), work });
        }
        runtime.emit(Event::Planned { stages: to_run.len(), seconds });

        let journal = Journal::new(&store, pipeline.file(), planner.past.history.clone(), runtime);
        let mut scheduler =
            Scheduler { planner, journal, keep_going: options.keep_going, puller: puller.as_ref(), runtime };
        let mut outcomes = match &options.executor {
            Executor::Local { jobs } => {
                scheduler.run_here(plan, jobs.map_or(self.threads.current_num_threads(), usize::from))?
            }
            Executor::Slurm { program, detach } => {
                prepare_python(jobs, &plan, runtime)?;
                scheduler.run_on_slurm(plan, program, *detach)?
            }
        };
        puller.iter().for_each(|puller| puller.give_reasons(&mut outcomes));
        if let Err(error) = pipeline.record_runs(&outcomes, &store) {
            runtime.warn(error.context("`gelato runs` will not list this run"));
        }
        Ok(status(jobs, outcomes, &store))
    }

    /// Makes the selected jobs' keys known. If one of them cannot be prepared, the run ends with these outcomes.
    pub(super) fn prepare(
        &self,
        pipeline: &mut Pipeline,
        selection: &Selection,
        runtime: Runtime,
    ) -> Result<Option<Outcomes>, Error> {
        // A download can name the environment, which may in turn have its Python to prepare.
        loop {
            let selected = pipeline.select(&selection.until)?;
            let downloads = selected.iter().any(|&i| pipeline.jobs[i].awaits_download());
            if let Err(outcomes) = prepare(&pipeline.jobs, &selected, runtime) {
                return Ok(Some(outcomes));
            }
            let before = pipeline.env_names();
            if downloads {
                *pipeline = self.threads.install(|| pipeline.reload())?;
            }
            if pipeline.env_names() == before {
                return Ok(None);
            }
        }
    }

    /// Builds the stage that a Slurm job was given, by the name of its ticket. It is what runs on a node.
    pub fn work(&self, ticket: &str, observer: &(dyn Fn(Event) + Sync)) -> Result<(), Error> {
        Ok(slurm::work(&Store::for_run(&self.cache)?, ticket, self.catalogue, self.runtime(observer))?)
    }

    pub(super) fn runtime<'a>(&'a self, observer: &'a (dyn Fn(Event) + Sync)) -> Runtime<'a> {
        Runtime { observer, stop: &self.stop, stopped_stages: &self.stopped_stages, threads: &self.threads }
    }
}

/// The selected jobs, once they have passed their checks, and the shapes of every job's data.
fn checked(pipeline: &Pipeline, selection: &Selection) -> Result<(Vec<usize>, Vec<Option<Spec>>), Error> {
    let selected = pipeline.select(&selection.until)?;
    pipeline.find(&selection.force)?;
    let specs = pipeline.check(&selected)?;
    Ok((selected, specs))
}

fn status(jobs: &[Job], outcomes: Outcomes, store: &Store) -> Status {
    let foreign = outcomes.iter().filter(|&(&i, outcome)| {
        outcome.entry.as_ref().is_some_and(|entry| entry.report.source != jobs[i].catalogue.source)
    });
    let names: Vec<&str> = foreign.map(|(&i, _)| &jobs[i].name[..]).unique().collect();
    let mut status = Status::new(jobs, outcomes, store);
    if let Some(first) = names.first() {
        status.notes.push(format!(
            "other source code of gelato made the cached `{}`; `-f {first}` runs a stage again",
            names.join("`, `")
        ));
    }
    status
}
