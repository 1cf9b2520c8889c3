//! What every part of a run shares: its observer, the stop flag and the threads.

use crate::plan::{Outcome, State};
use crate::{Error, Event};
use rayon::ThreadPool;
use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The labels of the stages that have been asked to stop, while the rest of the run goes on.
#[derive(Default)]
pub struct StoppedStages(Mutex<HashSet<String>>);

impl StoppedStages {
    fn labels(&self) -> MutexGuard<'_, HashSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, label: &str) {
        self.labels().insert(label.to_owned());
    }

    pub fn clear(&self) {
        self.labels().clear();
    }
}

#[derive(Clone, Copy)]
pub struct Runtime<'a> {
    pub observer: &'a (dyn Fn(Event) + Sync),
    pub stop: &'a AtomicBool,
    pub stopped_stages: &'a StoppedStages,
    pub threads: &'a ThreadPool,
}

impl Runtime<'_> {
    pub fn emit(self, event: Event) {
        (self.observer)(event);
    }

    pub fn stopping(self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// Whether the whole run is stopping, or this stage of it.
    pub fn stops(self, stage: &str) -> bool {
        self.stopping() || self.stopped_stages.labels().contains(stage)
    }

    pub fn say(self, stage: &str, text: impl Into<String>) {
        self.emit(Event::Message { stage: stage.to_owned(), text: text.into() });
    }

    pub fn warn(self, error: anyhow::Error) {
        self.emit(Event::Warning(error.into()));
    }

    /// Says that a stage failed, and gives the outcome that records it.
    pub fn failure(self, stage: &str, error: anyhow::Error) -> Outcome {
        let error = Error::from(error);
        let outcome = Outcome { hint: error.hint.clone(), ..Outcome::new(State::Failed, &error.message) };
        self.emit(Event::Failed { stage: stage.to_owned(), error });
        outcome
    }
}
