//! Submitting the stale jobs, and following them until they end.

use super::queue::{self, Queue, Queued, Submission, Whose, with_job};
use super::refusal::{Ahead, Refusal, Refusals};
use super::script::{freeze_program, script};
use super::ticket::{Input, Order, Progress, Ticket};
use crate::Event;
use crate::execute::scheduler::Scheduler;
use crate::plan::{Outcome, Outcomes, State};
use anyhow::{Result, anyhow};
use gelato_base::error::{Hinted, hinted};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

/// The pause between looks at the queue grows between these, while nothing changes.
const PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(60)];
/// How long Slurm may give no answer before a run stops following its jobs.
const OUTAGE: Duration = Duration::from_secs(300);
/// A job for which `sbatch` gave no answer is submitted again once this many looks at the queue have missed it.
const LOOKS: usize = 2;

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
    /// The words that start the frozen program.
    program: Vec<String>,
    /// What is known of every job: its outcome, or until then its plan.
    outcomes: Outcomes,
    unsettled: BTreeSet<usize>,
    flights: BTreeMap<usize, Flight>,
    /// The clusters that have jobs, beside the default one.
    clusters: BTreeSet<String>,
    /// The jobs for which `sbatch` gave no answer, with the looks at the queue that have missed each since.
    unanswered: BTreeMap<usize, usize>,
    refusals: Refusals,
    /// Whether the site has refused a job since the last look at the queue.
    is_full: bool,
    /// Whether the user has been told of the site's limit.
    told_of_limit: bool,
}

impl Scheduler<'_> {
    /// Settles the jobs of `plan` through Slurm. With `detach`, it returns once all are queued.
    pub fn run_on_slurm(&mut self, plan: Outcomes, program: &Path, detach: bool) -> Result<Outcomes> {
        let store = self.planner.store;
        let (mut outcomes, rest) = self.take_cached(plan);
        if rest.is_empty() {
            return Ok(outcomes);
        }
        let unsettled = rest.keys().copied().collect();
        outcomes.extend(rest);
        let tickets = Ticket::all(self.planner.jobs, outcomes.keys().copied(), store)?;

        Dispatch {
            program: freeze_program(program, store)?,
            scheduler: self,
            clusters: Ticket::clusters(tickets.values()),
            unanswered: BTreeMap::new(),
            refusals: Refusals::default(),
            is_full: false,
            told_of_limit: false,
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
        let (mut pause, mut answered) = (PAUSES[0], None::<Instant>);
        while !self.scheduler.runtime.stopping() {
            let before = self.unsettled.len();
            // Two runs take turns, so that each sees what the other has submitted.
            let turn = self.scheduler.planner.store.take_turn("slurm")?;
            let ended = self.ended();
            match queue::queue(Whose::Own, &self.clusters) {
                Ok(queue) => {
                    (answered, self.is_full) = (Some(Instant::now()), false);
                    self.advance(&queue)?;
                }
                // Where Slurm cannot be reached at all, that is no outage to wait through.
                Err(error) if answered.is_none() => return Err(error),
                Err(error) if answered.is_some_and(|last| last.elapsed() > OUTAGE) => {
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
            pause = if self.unsettled.len() < before { PAUSES[0] } else { pause.mul_f32(1.5).min(PAUSES[1]) };
            if !self.wait(pause, &ended) {
                pause = PAUSES[0];
            }
        }
        self.abandon(|_| true, "interrupted")?;
        Ok(self.outcomes)
    }

    /// The jobs in flight that have said how they ended, which takes no call to Slurm.
    fn ended(&self) -> BTreeSet<usize> {
        self.flights.keys().copied().filter(|i| self.tickets[i].has_ended()).collect()
    }

    /// Waits, and says if the whole `pause` passed. A job that ends cuts it short, unless it had `ended` before.
    fn wait(&self, pause: Duration, ended: &BTreeSet<usize>) -> bool {
        let (start, mut looks) = (Instant::now(), 1);
        while start.elapsed() < pause && !self.scheduler.runtime.stopping() {
            if start.elapsed() >= PAUSES[0] * looks {
                looks += 1;
                if !self.ended().is_subset(ended) {
                    return false;
                }
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        true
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
            outcome.job_id = self.flights.remove(&i).and_then(|flight| flight.job.id);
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
        let mut ours = Vec::new();
        for i in self.unsettled.extract_if(.., |i| self.flights.get(i).is_none_or(doomed)).collect::<Vec<_>>()
        {
            let flight = self.flights.remove(&i);
            ours.extend(flight.iter().filter(|flight| flight.ours).map(|flight| flight.job.clone()));
            self.outcomes.insert(
                i,
                Outcome {
                    job_id: flight.and_then(|flight| flight.job.id),
                    ..Outcome::new(State::Skipped, reason)
                },
            );
        }
        if !ours.is_empty() {
            self.scheduler.runtime.say("slurm", format!("cancelling {} jobs", ours.len()));
        }
        queue::cancel(&ours)?;
        let mut unanswered = std::mem::take(&mut self.unanswered).into_keys();
        unanswered.try_for_each(|i| queue::cancel_named(&self.tickets[&i].name, &self.clusters))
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

    /// Follows a job that Slurm has taken from this run.
    fn take_off(&mut self, i: usize, job: Queued) -> Result<()> {
        if let Some(cluster) = &job.cluster {
            self.tickets[&i].record_cluster(cluster)?;
            self.clusters.insert(cluster.clone());
        }
        let (label, reason) = (self.scheduler.planner.jobs[i].label(), &self.outcomes[&i].reason);
        self.scheduler.runtime.say(&label, format!("submitted as {job} ({reason})"));
        // No job can depend on one that has no id.
        let gone = job.id.is_none().then(Instant::now);
        self.flights.insert(i, Flight { job, ours: true, gone });
        self.refusals = Refusals::default();
        Ok(())
    }

    /// Looks for a job for which `sbatch` gave no answer, and says whether Slurm has it or still may.
    fn may_have_arrived(&mut self, i: usize, queue: &Queue) -> Result<bool> {
        let Some(looks) = self.unanswered.remove(&i) else { return Ok(false) };
        let ticket = &self.tickets[&i];
        let has_run = || ticket.progress().map(|_| Queued::pending(None, None));
        match queue.get(&ticket.name).cloned().or_else(has_run) {
            Some(job) => self.take_off(i, job)?,
            None if looks + 1 < LOOKS => {
                self.unanswered.insert(i, looks + 1);
            }
            None => return Ok(false),
        }
        Ok(true)
    }

    /// Leaves a job that `sbatch` failed on for a later look at the queue, unless that is of no use.
    fn put_off(&mut self, i: usize, error: anyhow::Error, queue: &Queue) -> Result<()> {
        let Some(refusal) = Refusal::of(&error) else { return Err(error) };
        let (job, runtime) = (&self.scheduler.planner.jobs[i], self.scheduler.runtime);
        if refusal == Refusal::NoAnswer {
            self.unanswered.insert(i, 0);
            self.clusters.extend(queue::named_clusters(&job.request.args));
        }
        let ahead = match (self.flights.is_empty(), queue.is_empty()) {
            (false, _) => Ahead::ThisRun,
            (true, false) => Ahead::ThisUser,
            (true, true) => Ahead::Nobody,
        };
        self.refusals.bear(refusal, &error, ahead)?;
        self.is_full = true;
        if refusal == Refusal::NoAnswer {
            runtime.say(&job.label(), format!("looking for its job in the queue, since {error}"));
        } else if !std::mem::replace(&mut self.told_of_limit, true) {
            runtime.say("slurm", format!("waiting until the site takes more jobs; {error}"));
        }
        Ok(())
    }

    /// Submits a job if it needs that and can be, or finds it in the queue already.
    fn launch(&mut self, i: usize, queue: &mut Queue) -> Result<Option<Outcome>> {
        if self.may_have_arrived(i, queue)? {
            return Ok(None);
        }
        let (planner, ticket) = (&self.scheduler.planner, &self.tickets[&i]);
        let (job, mut after, mut inputs) = (&planner.jobs[i], Vec::new(), BTreeMap::new());
        if let Some(skipped) = self.blocked(i) {
            return Ok(Some(skipped));
        }
        // Slurm lets a job depend only on jobs of its own cluster.
        let can_follow = |input: usize, flight: &Flight, after: &[Queued]| {
            let other = &planner.jobs[input].request;
            let goes_alike =
                job.request.args == other.args || !(job.request.names_clusters() || other.names_clusters());
            goes_alike && after.iter().all(|earlier| earlier.cluster == flight.job.cluster)
        };
        for (name, input) in &job.inputs {
            let source = match (&self.outcomes[input].entry, self.flights.get(input)) {
                (Some(entry), _) => Input::Key(entry.recipe.key()),
                (None, Some(flight)) if flight.gone.is_none() && can_follow(*input, flight, &after) => {
                    after.push(flight.job.clone());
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
        if leaving || (ours && (self.is_full || self.flights.len() >= job.request.max_jobs)) {
            return Ok(None);
        }
        let planned = planner.assess(i, &self.outcomes)?;
        if planned.state == State::Cached {
            return Ok(Some(planned));
        }
        if !ours {
            let found = queue[&ticket.name].clone();
            self.scheduler
                .runtime
                .say(&job.label(), format!("already queued as {found} ({})", planned.reason));
            self.flights.insert(i, Flight { job: found, ours, gone: None });
            self.outcomes.insert(i, planned);
            return Ok(None);
        }
        let order = Order::new(job, inputs, planner.forced.contains(&i));
        ticket.issue(&order, &script(&self.program, planner.store, ticket, &job.request)?)?;
        self.outcomes.insert(i, planned);
        let (name, arguments) = (&ticket.name, job.request.arguments(job.device));
        match queue::submit(Submission {
            name,
            script: &ticket.script(),
            log: &ticket.log(),
            after,
            arguments,
        }) {
            Ok(queued) => {
                queue.insert(name.clone(), queued.clone());
                self.take_off(i, queued)?;
            }
            Err(error) => self.put_off(i, error, queue)?,
        }
        Ok(None)
    }

    /// The outcome of a submitted job, once it has one. Only a published entry counts as success.
    fn observe(&mut self, i: usize, queue: &Queue) -> Result<Option<Outcome>> {
        let (planner, ticket, blocked) = (&self.scheduler.planner, &self.tickets[&i], self.blocked(i));
        let (job, flight) = (&planner.jobs[i], self.flights.get_mut(&i).expect("it was submitted"));
        let queued = flight.job.clone();
        if blocked.is_some() {
            return queue::cancel(flight.ours.then(|| flight.job.clone()).as_slice()).map(|()| blocked);
        }
        if let Some(now) = queue.get(&ticket.name) {
            if now.state != flight.job.state
                && !["completing", "pending (Dependency)"].contains(&&now.state[..])
            {
                self.scheduler.runtime.say(&job.label(), format!("{now} is {}", now.state));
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
                let message = format!("{queued}, whose log is `{}`: {error}", log.display());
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
            _ if gone.elapsed().as_secs_f64() < job.request.latency_seconds => Ok(None),
            _ => Err(anyhow!(hinted(
                format!("{queued} ended without publishing its output; its log is `{}`", log.display()),
                "the same command resumes from its checkpoint"
            ))),
        }
    }
}
