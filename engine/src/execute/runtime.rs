//! What every part of a run shares: its observer, the stop flag and the threads.

use crate::plan::{Outcome, State};
use crate::{Error, Event};
use rayon::ThreadPool;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Clone, Copy)]
pub struct Runtime<'a> {
    pub observer: &'a (dyn Fn(Event) + Sync),
    pub stop: &'a AtomicBool,
    pub threads: &'a ThreadPool,
}

impl Runtime<'_> {
    pub fn emit(self, event: Event) {
        (self.observer)(event);
    }

    pub fn stopping(self) -> bool {
        self.stop.load(Ordering::Relaxed)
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
