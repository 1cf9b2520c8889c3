//! Running the stale jobs on this machine, several at once where the graph allows.

use super::build::{Build, Built};
use super::scheduler::Scheduler;
use crate::Event;
use crate::plan::{Outcome, Outcomes, State, expected_work};
use anyhow::{Result, anyhow};
use gelato_base::error::hinted;
use gelato_base::machine::full_card;
use gelato_base::monitor::Interrupted;
use itertools::Itertools;
use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::mpsc;

impl<'a> Scheduler<'a> {
    /// Settles the jobs of `plan`, with up to `parallel` running at once.
    pub fn run_here(&mut self, mut plan: Outcomes, parallel: usize) -> Result<Outcomes> {
        let selected: Vec<usize> = plan.keys().copied().collect();
        let mut before = Outcomes::new();
        // An input may prove damaged only when it is read. The next pass then rebuilds it, so
        // there can be one more pass than there are jobs, unless the disk keeps corrupting them.
        for _ in 0..=selected.len() {
            let (mut outcomes, damaged) = self.pass(plan, parallel)?;
            for (i, earlier) in before.into_iter().filter(|(_, outcome)| outcome.state == State::Ran) {
                if outcomes[&i].state == State::Cached {
                    outcomes.insert(i, earlier);
                }
            }
            if !damaged {
                return Ok(outcomes);
            }
            self.planner
                .forced
                .retain(|i| outcomes.get(i).is_some_and(|outcome| outcome.state != State::Ran));
            (before, plan) = (outcomes, self.planner.plan(&selected, self.runtime.threads)?);
        }
        Err(anyhow!(hinted(
            "stored files keep changing",
            format!("check the disk under `{}`", self.planner.store.root().display())
        )))
    }

    /// Settles every job once, and says whether one of them found an input damaged.
    fn pass(&mut self, plan: Outcomes, parallel: usize) -> Result<(Outcomes, bool)> {
        let jobs = self.planner.jobs;
        let (mut outcomes, rest) = self.take_cached(plan);
        let mut waiting: VecDeque<usize> = rest.into_keys().collect();
        waiting.make_contiguous().sort_by_cached_key(|&i| !jobs[i].traits().runs_first);
        let mut running = Outcomes::new();
        let mut failed = false;
        let mut damaged = false;
        let (sender, results) = mpsc::channel();
        std::thread::scope(|scope| {
            loop {
                let is_ready = |&i: &usize| jobs[i].inputs.values().all(|input| outcomes.contains_key(input));
                let next = waiting.iter().position(is_ready).filter(|_| running.len() < parallel);
                let next = next.and_then(|at| waiting.remove(at));
                let halted = damaged || self.runtime.stopping() || (failed && !self.keep_going);
                let (i, outcome) = match next.map(|i| (i, self.planner.assess(i, &outcomes))) {
                    Some((i, Err(error))) => (i, self.runtime.failure(&jobs[i].label(), error)),
                    Some((i, Ok(planned))) if planned.state == State::Cached => (i, planned),
                    Some((i, Ok(planned))) if planned.state == State::Waiting || halted => {
                        (i, Outcome { state: State::Skipped, ..planned })
                    }
                    Some((i, Ok(planned))) => {
                        let others =
                            running.len() + waiting.iter().filter(|i| is_ready(i)).take(parallel).count();
                        let build = self.begin(i, &planned, &outcomes, parallel.min(others + 1));
                        let sender = sender.clone();
                        scope.spawn(move || drop(sender.send((i, guarded(build)))));
                        running.insert(i, planned);
                        continue;
                    }
                    None if running.is_empty() => return Ok((outcomes, damaged)),
                    None => {
                        self.journal.write_if_due();
                        let (i, result) = results.recv()?;
                        damaged |= matches!(result, Ok(Built::InputDamaged(_)));
                        (i, self.conclude(i, running.remove(&i).expect("it was started"), result))
                    }
                };
                failed |= outcome.state == State::Failed;
                self.journal.add(&jobs[i], &outcome);
                outcomes.insert(i, outcome);
                if jobs[i].kind.brings_data {
                    for job in waiting
                        .iter()
                        .map(|&later| &jobs[later])
                        .filter(|job| job.inputs.values().contains(&i))
                    {
                        self.runtime.emit(Event::Expected {
                            stage: job.label(),
                            work: expected_work(job, &outcomes),
                        });
                    }
                }
            }
        })
    }

    /// `abreast` stages, this one among them, share the threads.
    fn begin(&self, i: usize, planned: &Outcome, outcomes: &Outcomes, abreast: usize) -> Build<'a> {
        let job = &self.planner.jobs[i];
        self.runtime.emit(Event::Started {
            stage: job.label(),
            reason: planned.reason.clone(),
            work: expected_work(job, outcomes),
        });
        Build {
            job,
            recipe: planned.recipe.clone().expect("a stale job has a recipe"),
            inputs: job
                .inputs
                .iter()
                .map(|(name, input)| (name.clone(), outcomes[input].key().expect("it has an entry")))
                .collect(),
            forced: self.planner.forced.contains(&i),
            store: self.planner.store,
            puller: self.puller,
            runtime: self.runtime,
            threads: self.runtime.threads.current_num_threads().div_ceil(abreast),
        }
    }

    fn conclude(&self, i: usize, planned: Outcome, result: Result<Built>) -> Outcome {
        let name = &self.planner.jobs[i].label();
        let skipped = |reason: String| Outcome { state: State::Skipped, reason, ..planned.clone() };
        match result {
            Ok(Built::Here(entry)) => {
                self.runtime.emit(Event::Finished { stage: name.clone(), seconds: entry.report.seconds });
                Outcome::of_entry(State::Ran, planned.reason, entry)
            }
            Ok(Built::Elsewhere(entry)) => {
                Outcome::of_entry(State::Cached, "built by another run".to_owned(), entry)
            }
            Ok(Built::Pulled(entry)) => Outcome::of_entry(State::Cached, String::new(), entry),
            Ok(Built::InputDamaged(fault)) => {
                self.runtime.say(name, format!("{fault}, so it is rebuilt first"));
                skipped(fault)
            }
            Err(error) if error.is::<Interrupted>() => skipped(error.to_string()),
            Err(error) => Outcome { recipe: planned.recipe, ..self.runtime.failure(name, error) },
        }
    }
}

fn guarded(build: Build) -> Result<Built> {
    std::panic::catch_unwind(AssertUnwindSafe(|| build.run())).unwrap_or_else(|panic| {
        let full = panic.downcast_ref::<String>().and_then(|message| full_card(message));
        Err(full.map_or(anyhow!("it panicked, which is a bug in gelato"), Into::into))
    })
}
