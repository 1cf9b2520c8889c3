//! Running the stale jobs on this machine, several at once where the graph allows.

mod build;
mod console;
mod monitor;
mod prepare;
mod signals;

pub use console::Console;
pub use prepare::{prepare, simulator_spec};
pub use signals::Signals;

use crate::outcome::{Outcome, Outcomes, State, duration};
use crate::plan::Planner;
use anyhow::{Result, anyhow};
use build::{Build, Built};
use gelato_stages::nn::{Interrupted, flush_denormals};
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::mpsc;

/// Starts the threads that all computing shares: by default, one for each core.
pub fn start_threads(count: Option<u16>) -> Result<()> {
    flush_denormals();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count.map_or(0, usize::from));
    Ok(pool.start_handler(|_| flush_denormals()).build_global()?)
}

pub struct Executor<'a> {
    pub planner: Planner<'a>,
    /// The pipeline's file, which its history is kept under.
    pub file: &'a Path,
    pub parallel: usize,
    pub keep_going: bool,
    pub console: &'a Console,
    pub signals: &'a Signals,
}

impl Executor<'_> {
    pub fn run(&mut self, selected: &[usize]) -> Result<Outcomes> {
        let mut before = Outcomes::new();
        // An input may prove damaged only when it is read. The next pass then rebuilds it, so
        // there can be one more pass than there are jobs, unless the disk keeps corrupting them.
        for _ in 0..=selected.len() {
            let (mut outcomes, damaged) = self.pass(selected)?;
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
            before = outcomes;
        }
        Err(anyhow!(
            "stored files keep changing\nhint: check the disk under `{}`",
            self.planner.store.root().display()
        ))
    }

    /// Settles every selected job once, and says whether one of them found an input damaged.
    fn pass(&mut self, selected: &[usize]) -> Result<(Outcomes, bool)> {
        let (jobs, store) = (self.planner.jobs, self.planner.store);
        let (mut outcomes, mut waiting, mut running) = (Outcomes::new(), selected.to_vec(), Outcomes::new());
        let (mut failed, mut damaged) = (false, false);
        let (sender, results) = mpsc::channel();
        std::thread::scope(|scope| {
            loop {
                let ready = waiting
                    .iter()
                    .position(|&i| jobs[i].inputs.values().all(|input| outcomes.contains_key(input)));
                let (i, outcome) = if let Some(next) = ready.filter(|_| running.len() < self.parallel) {
                    let i = waiting.remove(next);
                    let halted = damaged || self.signals.caught().is_some() || (failed && !self.keep_going);
                    match self.planner.assess(i, &outcomes) {
                        Err(error) => (i, self.console.failure(&jobs[i].name, &error)),
                        Ok(planned) if planned.state == State::Cached => (i, planned),
                        Ok(planned) if planned.state == State::Waiting || halted => {
                            (i, Outcome { state: State::Skipped, ..planned })
                        }
                        Ok(planned) => {
                            let key = |input| outcomes[input].recipe.as_ref().expect("it has an entry").key();
                            let build = Build {
                                job: &jobs[i],
                                recipe: planned.recipe.clone().expect("a stale job has a recipe"),
                                inputs: jobs[i]
                                    .inputs
                                    .iter()
                                    .map(|(&role, input)| (role, key(input)))
                                    .collect(),
                                forced: self.planner.forced.contains(&i),
                                console: self.console,
                                signals: self.signals,
                                store,
                            };
                            self.console.say(&jobs[i].name, &format!("running ({})", planned.reason));
                            running.insert(i, planned);
                            let sender = sender.clone();
                            scope.spawn(move || {
                                flush_denormals();
                                let result = std::panic::catch_unwind(AssertUnwindSafe(|| build.run()));
                                let _ = sender.send((
                                    i,
                                    result.unwrap_or_else(|_| {
                                        Err(anyhow!("it panicked, which is a bug in gelato"))
                                    }),
                                ));
                            });
                            continue;
                        }
                    }
                } else if running.is_empty() {
                    return Ok((outcomes, damaged));
                } else {
                    let (i, result) = results.recv()?;
                    damaged |= matches!(result, Ok(Built::InputDamaged(_)));
                    (i, self.conclude(i, running.remove(&i).expect("it was started"), result))
                };
                failed |= outcome.state == State::Failed;
                self.remember(i, &outcome);
                outcomes.insert(i, outcome);
            }
        })
    }

    fn conclude(&self, i: usize, planned: Outcome, result: Result<Built>) -> Outcome {
        let name = &self.planner.jobs[i].name;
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

    /// Records a finished job at once, so that reasons are right even after a kill.
    fn remember(&mut self, i: usize, outcome: &Outcome) {
        let Some(entry) = &outcome.entry else { return };
        let Planner { jobs, store, history, .. } = &mut self.planner;
        if history.insert(jobs[i].name.clone(), entry.recipe.clone()).as_ref() != Some(&entry.recipe)
            && let Err(error) = store.record(self.file, history)
        {
            self.console.line(&format!("warning: {error:#}"));
        }
    }
}
