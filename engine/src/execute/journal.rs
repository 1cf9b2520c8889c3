//! Recording finished jobs as a run goes, so that reasons are right even after a kill.

use super::runtime::Runtime;
use crate::Event;
use crate::pipeline::Job;
use crate::plan::Outcome;
use gelato_cache::{History, Store};
use std::path::Path;
use std::time::Instant;

/// A large sweep's history is slow to write, so writing it takes at most one part in this many of a run.
const PATIENCE: u32 = 20;

pub struct Journal<'a> {
    store: &'a Store,
    /// The pipeline's file, which its history is kept under.
    file: &'a Path,
    runtime: Runtime<'a>,
    history: History,
    changed: bool,
    due: Instant,
}

impl<'a> Journal<'a> {
    pub fn new(store: &'a Store, file: &'a Path, history: History, runtime: Runtime<'a>) -> Self {
        Self { store, file, runtime, history, changed: false, due: Instant::now() }
    }

    /// Takes note that the run is done with a job, and tells the observer.
    pub fn add(&mut self, job: &Job, outcome: &Outcome) {
        let metrics = outcome.entry.as_ref().map(|entry| entry.report.metrics.clone()).unwrap_or_default();
        self.runtime.emit(Event::Settled {
            stage: job.label(),
            kind: job.kind.name,
            state: outcome.state,
            metrics,
        });
        if let Some(entry) = &outcome.entry {
            self.store.mark_used(entry.recipe.key());
            self.changed |=
                self.history.insert(job.stored_label(), entry.recipe.clone()).as_ref() != Some(&entry.recipe);
        }
    }

    /// Writes what has been added, unless that was done a moment ago.
    pub fn write_if_due(&mut self) {
        if Instant::now() >= self.due || self.history.len() < 100 {
            self.write();
        }
    }

    fn write(&mut self) {
        let start = Instant::now();
        if std::mem::take(&mut self.changed) {
            if let Err(error) = self.store.record(self.file, &self.history) {
                self.runtime.warn(error);
            }
            self.due = start + start.elapsed() * PATIENCE;
        }
    }
}

impl Drop for Journal<'_> {
    fn drop(&mut self) {
        self.write();
    }
}
