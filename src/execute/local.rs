//! Running the stale jobs on this machine, several at once where the graph allows.

use super::{Build, Built, Executor};
use crate::outcome::{Outcome, Outcomes, State, duration};
use anyhow::{Result, anyhow};
use gelato_stages::nn::{Interrupted, flush_denormals};
use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::mpsc;

impl<'a> Executor<'a> {
    /// Settles the jobs of `plan`, with up to `parallel` running at once.
    pub fn run_here(&mut self, mut plan: Outcomes, parallel: usize) -> Result<Outcomes> {
        let (selected, mut before) = (plan.keys().copied().collect::<Vec<_>>(), Outcomes::new());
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
            (before, plan) = (outcomes, self.planner.plan(&selected)?);
        }
        Err(anyhow!(
            "stored files keep changing\nhint: check the disk under `{}`",
            self.planner.store.root().display()
        ))
    }

    /// Splits a plan into the outcomes of what is cached, and the jobs that are not.
    pub fn take_cached(&mut self, plan: Outcomes) -> (Outcomes, Outcomes) {
        let (cached, rest): (Outcomes, Outcomes) =
            plan.into_iter().partition(|(_, planned)| planned.state == State::Cached);
        cached.iter().for_each(|(&i, outcome)| self.journal.add(&self.planner.jobs[i], outcome));
        (cached, rest)
    }

    /// Settles every job once, and says whether one of them found an input damaged.
    fn pass(&mut self, plan: Outcomes, parallel: usize) -> Result<(Outcomes, bool)> {
        let (jobs, (mut outcomes, rest)) = (self.planner.jobs, self.take_cached(plan));
        let (mut waiting, mut running) = (rest.into_keys().collect::<VecDeque<_>>(), Outcomes::new());
        let (mut failed, mut damaged) = (false, false);
        let (sender, results) = mpsc::channel();
        std::thread::scope(|scope| {
            loop {
                let ready = waiting
                    .iter()
                    .position(|&i| jobs[i].inputs.values().all(|input| outcomes.contains_key(input)));
                let next = ready.filter(|_| running.len() < parallel).and_then(|at| waiting.remove(at));
                let halted = damaged || self.signals.caught().is_some() || (failed && !self.keep_going);
                let (i, outcome) = match next.map(|i| (i, self.planner.assess(i, &outcomes))) {
                    Some((i, Err(error))) => (i, self.console.failure(&jobs[i].label(), &error)),
                    Some((i, Ok(planned))) if planned.state == State::Cached => (i, planned),
                    Some((i, Ok(planned))) if planned.state == State::Waiting || halted => {
                        (i, Outcome { state: State::Skipped, ..planned })
                    }
                    Some((i, Ok(planned))) => {
                        let (build, sender) = (self.begin(i, &planned, &outcomes), sender.clone());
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
            }
        })
    }

    fn begin(&self, i: usize, planned: &Outcome, outcomes: &Outcomes) -> Build<'a> {
        let job = &self.planner.jobs[i];
        self.console.say(&job.label(), &format!("running ({})", planned.reason));
        Build {
            job,
            recipe: planned.recipe.clone().expect("a stale job has a recipe"),
            inputs: job
                .inputs
                .iter()
                .map(|(&role, input)| (role, outcomes[input].key().expect("it has an entry")))
                .collect(),
            forced: self.planner.forced.contains(&i),
            store: self.planner.store,
            console: self.console,
            signals: self.signals,
        }
    }

    fn conclude(&self, i: usize, planned: Outcome, result: Result<Built>) -> Outcome {
        let name = &self.planner.jobs[i].label();
        let skipped = |reason: String| Outcome { state: State::Skipped, reason, ..planned.clone() };
        match result {
            Ok(Built::Here(entry)) => {
                self.console.say(name, &format!("done in {}", duration(entry.report.seconds)));
                Outcome::of_entry(State::Ran, planned.reason, entry)
            }
            Ok(Built::Elsewhere(entry)) => {
                Outcome::of_entry(State::Cached, "built by another run".to_owned(), entry)
            }
            Ok(Built::InputDamaged(fault)) => {
                self.console.say(name, &format!("{fault}, so it is rebuilt first"));
                skipped(fault)
            }
            Err(error) if error.is::<Interrupted>() => skipped(error.to_string()),
            Err(error) => Outcome { recipe: planned.recipe, ..self.console.failure(name, &error) },
        }
    }
}

fn guarded(build: Build) -> Result<Built> {
    flush_denormals();
    std::panic::catch_unwind(AssertUnwindSafe(|| build.run()))
        .unwrap_or_else(|_| Err(anyhow!("it panicked, which is a bug in gelato")))
}
