//! Submitting the stale jobs, and following them until they end.

use super::queue::{self, Queue, Queued, Submission, with_job};
use super::ticket::{Input, Order, Progress, Ticket};
use crate::Event;
use crate::execute::scheduler::Scheduler;
use crate::pipeline::Request;
use crate::plan::{Outcome, Outcomes, State};
use anyhow::{Context, Result, anyhow};
use gelato_cache::{Hash, Store};
use gelato_stages::error::{Hinted, hinted};
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The pause between looks at the queue grows between these, while nothing changes.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(10)];
/// How long a shared file system may take to show what a finished job wrote.
const LATENCY: Duration = Duration::from_secs(15);
/// How long Slurm may give no answer before a run stops following its jobs.
const OUTAGE: Duration = Duration::from_secs(300);

/// A job that Slurm has been given.
struct Flight {
    job: Queued,
    /// Whether this run submitted it. Others' are followed, and never cancelled.
    ours: bool,
    /// When it was first missed from the queue.
    gone: Option<Instant>,
}

struct Dispatch<'a, 'b> {
    scheduler: &'b mut Scheduler<'a>,
    tickets: BTreeMap<usize, Ticket>,
    program: PathBuf,
    /// What is known of every job: its outcome, or until then its plan.
    outcomes: Outcomes,
    unsettled: BTreeSet<usize>,
    flights: BTreeMap<usize, Flight>,
}

/// A copy of the program in the cache, so that the nodes can reach it and a rebuild cannot change it.
fn freeze_program(program: &Path, store: &Store) -> Result<PathBuf> {
    let bytes = std::fs::read(program).with_context(|| format!("cannot read `{}`", program.display()))?;
    let path = Ticket::root(store)
        .join(format!("program-{:.16}", Hash::of_bytes(&bytes).to_string()))
        .join("gelato");
    if !path.exists() {
        gelato_cache::replace(&path, &[&bytes])?;
    }
    if path.metadata()?.permissions().mode() & 0o111 == 0 {
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755))?;
    }
    Ok(path)
}

/// Nothing that a pipeline names enters the script, apart from `setup`, which is meant to run.
fn script(program: &Path, store: &Store, ticket: &Ticket, request: &Request) -> Result<String> {
    let (program, cache, threads) =
        (program.to_string_lossy(), store.root().to_string_lossy(), request.cpus.to_string());
    let command =
        shlex::try_join([&program, "job", "--cache-dir", &cache, "--threads", &threads, &ticket.name])?;
    let setup: String =
        request.setup.iter().flat_map(|lines| &lines.0).map(|line| format!("{line}\n")).collect();
    Ok(format!("#!/bin/bash\nset -e\n{setup}exec {command}\n"))
}

impl Scheduler<'_> {
    /// Settles the jobs of `plan` through Slurm. With `detach`, it returns once all are queued.
    pub fn run_on_slurm(&mut self, plan: Outcomes, program: &Path, detach: bool) -> Result<Outcomes> {
        let store = self.planner.store;
        let (mut outcomes, rest) = self.take_cached(plan);
        if rest.is_empty() {
            return Ok(outcomes);
        }
        // Where Slurm cannot be reached at all, that is no outage to wait through.
        queue::queue()?;
        let unsettled = rest.keys().copied().collect();
        outcomes.extend(rest);
        let tickets = Ticket::all(self.planner.jobs, outcomes.keys().copied(), store)?;

        Dispatch {
            program: freeze_program(program, store)?,
            scheduler: self,
            tickets,
            outcomes,
            unsettled,
            flights: BTreeMap::new(),
        }
        .follow(detach)
    }
}

impl Dispatch<'_, '_> {
    fn follow(mut self, detach: bool) -> Result<Outcomes> {
        let (mut pause, mut answered) = (PAUSES[0], Instant::now());
        while !self.scheduler.runtime.stopping() {
            let before = self.unsettled.len();
            // Two runs take turns, so that each sees what the other has submitted.
            let turn = self.scheduler.planner.store.take_turn("slurm")?;
            match queue::queue() {
                Ok(queue) => {
                    answered = Instant::now();
                    self.advance(&queue)?;
                }
                Err(error) if answered.elapsed() > OUTAGE => {
                    return Err(error.context("the jobs are left as they are"));
                }
                Err(error) => self.scheduler.runtime.warn(error),
            }
            drop(turn);
            self.scheduler.journal.write_if_due();
            if self.unsettled.iter().all(|i| detach && self.flights.contains_key(i)) {
                for (i, flight) in &self.flights {
                    self.outcomes.insert(*i, with_job(self.outcomes[i].clone(), &flight.job));
                }
                return Ok(self.outcomes);
            }
            pause = if self.unsettled.len() < before { PAUSES[0] } else { pause.mul_f32(1.2).min(PAUSES[1]) };
            let end = Instant::now() + pause;
            while Instant::now() < end && !self.scheduler.runtime.stopping() {
                std::thread::sleep(Duration::from_millis(20));
            }
        }
        self.abandon(|_| true, "interrupted")?;
        Ok(self.outcomes)
    }

    /// Takes every unsettled job as far as it can go now.
    fn advance(&mut self, queue: &Queue) -> Result<()> {
        let (jobs, mut queue) = (self.scheduler.planner.jobs, queue.clone());
        for i in self.unsettled.clone() {
            if self.scheduler.runtime.stopping() || !self.unsettled.contains(&i) {
                continue;
            }
            let result = if self.flights.contains_key(&i) {
                self.observe(i, &queue)
            } else {
                self.launch(i, &mut queue)
            };
            let Some(mut outcome) =
                result.unwrap_or_else(|error| Some(self.scheduler.runtime.failure(&jobs[i].label(), error)))
            else {
                continue;
            };
            outcome.job_id = self.flights.remove(&i).map(|flight| flight.job.id);
            self.scheduler.journal.add(&jobs[i], &outcome);
            self.unsettled.remove(&i);
            let failed = outcome.state == State::Failed;
            self.outcomes.insert(i, outcome);
            if failed && !self.scheduler.keep_going {
                self.abandon(|flight| !flight.job.running && flight.gone.is_none(), "another stage failed")?;
            }
        }
        Ok(())
    }

    /// Skips every job that has not been submitted, and those in flight that `doomed` picks.
    fn abandon(&mut self, doomed: fn(&Flight) -> bool, reason: &str) -> Result<()> {
        let mut ids = Vec::new();
        for i in self.unsettled.extract_if(.., |i| self.flights.get(i).is_none_or(doomed)).collect::<Vec<_>>()
        {
            let flight = self.flights.remove(&i);
            ids.extend(flight.iter().filter(|flight| flight.ours).map(|flight| flight.job.id));
            self.outcomes.insert(
                i,
                Outcome {
                    job_id: flight.map(|flight| flight.job.id),
                    ..Outcome::new(State::Skipped, reason)
                },
            );
        }
        if !ids.is_empty() {
            self.scheduler.runtime.say("slurm", format!("cancelling {} jobs", ids.len()));
        }
        queue::cancel(&ids)
    }

    /// The outcome of a job that cannot run because an input did not.
    fn blocked(&self, i: usize) -> Option<Outcome> {
        let jobs = self.scheduler.planner.jobs;
        let lost = jobs[i]
            .inputs
            .values()
            .find(|input| matches!(self.outcomes[input].state, State::Failed | State::Skipped))?;
        Some(Outcome::new(State::Skipped, format!("waits for `{}`", jobs[*lost].name)))
    }

    /// Submits a job if it needs that and can be, or finds it in the queue already.
    fn launch(&mut self, i: usize, queue: &mut Queue) -> Result<Option<Outcome>> {
        let (planner, ticket) = (&self.scheduler.planner, &self.tickets[&i]);
        let (job, mut after, mut inputs) = (&planner.jobs[i], Vec::new(), BTreeMap::new());
        if let Some(skipped) = self.blocked(i) {
            return Ok(Some(skipped));
        }
        for (name, input) in &job.inputs {
            let source = match (&self.outcomes[input].entry, self.flights.get(input)) {
                (Some(entry), _) => Input::Key(entry.recipe.key()),
                (None, Some(flight)) if flight.gone.is_none() => {
                    after.push(flight.job.id);
                    Input::Ticket(self.tickets[input].name.clone())
                }
                (None, _) => return Ok(None),
            };
            inputs.insert(name.clone(), source);
        }
        let ours = !queue.contains_key(&ticket.name);
        // An earlier job that is ending, or whose input had to be submitted again, is waited out.
        let is_ours = |input| self.flights.get(input).is_some_and(|flight| flight.ours);
        let leaving =
            !ours && (queue[&ticket.name].state == "completing" || job.inputs.values().any(is_ours));
        if leaving || (ours && self.flights.len() >= job.request.max_jobs) {
            return Ok(None);
        }
        let planned = planner.assess(i, &self.outcomes)?;
        if planned.state == State::Cached {
            return Ok(Some(planned));
        }
        if ours {
            let order = Order::new(job, inputs, planner.forced.contains(&i));
            ticket.issue(&order, &script(&self.program, planner.store, ticket, &job.request)?)?;
            let (name, arguments) = (&ticket.name, job.request.arguments());
            let id = queue::submit(Submission {
                name,
                script: &ticket.script(),
                log: &ticket.log(),
                after,
                arguments,
            })?;
            queue.insert(ticket.name.clone(), Queued { id, running: false, state: "pending".to_owned() });
        }
        let flight = Flight { job: queue[&ticket.name].clone(), ours, gone: None };
        let how = if ours { "submitted as" } else { "already queued as" };
        self.scheduler.runtime.say(&job.label(), format!("{how} job {} ({})", flight.job.id, planned.reason));
        self.flights.insert(i, flight);
        self.outcomes.insert(i, planned);
        Ok(None)
    }

    /// The outcome of a submitted job, once it has one. Only a published entry counts as success.
    fn observe(&mut self, i: usize, queue: &Queue) -> Result<Option<Outcome>> {
        let (planner, ticket, blocked) = (&self.scheduler.planner, &self.tickets[&i], self.blocked(i));
        let (job, flight) = (&planner.jobs[i], self.flights.get_mut(&i).expect("it was submitted"));
        let id = flight.job.id;
        if blocked.is_some() {
            return queue::cancel(&[id][..usize::from(flight.ours)]).map(|()| blocked);
        }
        if let Some(now) = queue.get(&ticket.name) {
            if now.state != flight.job.state
                && !["completing", "pending (Dependency)"].contains(&&now.state[..])
            {
                self.scheduler.runtime.say(&job.label(), format!("job {} is {}", now.id, now.state));
            }
            (flight.job, flight.gone) = (now.clone(), None);
            return Ok(None);
        }
        let gone = *flight.gone.get_or_insert_with(Instant::now);
        if job.inputs.values().any(|input| self.unsettled.contains(input)) {
            return Ok(None);
        }
        let log = ticket.log();
        let (state, key) = match ticket.progress() {
            Some(Progress::Failed(error)) => {
                let message = format!("job {id}, whose log is `{}`: {error}", log.display());
                return Err(Hinted { message, hint: ticket.hint() }.into());
            }
            Some(Progress::Ran(key)) => (State::Ran, Some(key)),
            Some(Progress::Cached(key)) => (State::Cached, Some(key)),
            // It may have died between publishing its entry and saying so.
            Some(Progress::Building(key)) if !planner.forced.contains(&i) => (State::Ran, Some(key)),
            _ => (State::Failed, None),
        };
        match key.map(|key| planner.store.lookup(key)).transpose()? {
            Some(gelato_cache::Lookup::Sound(entry)) => {
                self.scheduler
                    .runtime
                    .emit(Event::Finished { stage: job.label(), seconds: entry.report.seconds });
                Ok(Some(Outcome::of_entry(state, self.outcomes[&i].reason.clone(), *entry)))
            }
            _ if gone.elapsed() < LATENCY => Ok(None),
            _ => Err(anyhow!(hinted(
                format!("job {id} ended without publishing its output; its log is `{}`", log.display()),
                "the same command resumes from its checkpoint"
            ))),
        }
    }
}
