//! Submitting the stale jobs, and following them until they end.

use super::queue::{self, Queue, Queued, Submission, Whose, with_job};
use super::script::{freeze_program, script};
use super::ticket::{Input, Order, Progress, Ticket};
use crate::Event;
use crate::execute::scheduler::Scheduler;
use crate::plan::{Outcome, Outcomes, State};
use anyhow::{Result, anyhow};
use gelato_stages::error::{Hinted, hinted};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The pause between looks at the queue grows between these, while nothing changes.
const PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(60)];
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
    /// The clusters that have jobs, beside the default one.
    clusters: BTreeSet<String>,
    /// Whether the site has refused a job as one too many, since the last look at the queue.
    is_full: bool,
    /// Whether the user has been told so.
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
        let mut ours = Vec::new();
        for i in self.unsettled.extract_if(.., |i| self.flights.get(i).is_none_or(doomed)).collect::<Vec<_>>()
        {
            let flight = self.flights.remove(&i);
            ours.extend(flight.iter().filter(|flight| flight.ours).map(|flight| flight.job.clone()));
            self.outcomes.insert(
                i,
                Outcome {
                    job_id: flight.map(|flight| flight.job.id),
                    ..Outcome::new(State::Skipped, reason)
                },
            );
        }
        if !ours.is_empty() {
            self.scheduler.runtime.say("slurm", format!("cancelling {} jobs", ours.len()));
        }
        queue::cancel(&ours)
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
        if ours {
            let order = Order::new(job, inputs, planner.forced.contains(&i));
            ticket.issue(&order, &script(&self.program, planner.store, ticket, &job.request)?)?;
            let (name, arguments) = (&ticket.name, job.request.arguments(job.device));
            let queued = match queue::submit(Submission {
                name,
                script: &ticket.script(),
                log: &ticket.log(),
                after,
                arguments,
            }) {
                Err(error) if queue::is_full(&error) => {
                    self.is_full = true;
                    if !std::mem::replace(&mut self.told_of_limit, true) {
                        self.scheduler
                            .runtime
                            .say("slurm", format!("waiting until the site takes more jobs; {error}"));
                    }
                    return Ok(None);
                }
                submitted => submitted?,
            };
            if let Some(cluster) = &queued.cluster {
                ticket.record_cluster(cluster)?;
                self.clusters.insert(cluster.clone());
            }
            queue.insert(ticket.name.clone(), queued);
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
            return queue::cancel(flight.ours.then(|| flight.job.clone()).as_slice()).map(|()| blocked);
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
            _ if gone.elapsed().as_secs_f64() < job.request.latency_seconds => Ok(None),
            _ => Err(anyhow!(hinted(
                format!("job {id} ended without publishing its output; its log is `{}`", log.display()),
                "the same command resumes from its checkpoint"
            ))),
        }
    }
}
