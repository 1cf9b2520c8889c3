//! Connects a running stage to the console, the signals and its checkpoints.

use super::console::Progress;
use super::events::Events;
use super::{Console, Signals};
use crate::job::Job;
use anyhow::Result;
use gelato_cache::Claim;
use gelato_stages::nn::{Curves, Monitor};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

pub struct StageMonitor<'a> {
    name: String,
    kind: &'static str,
    checkpoint_seconds: f64,
    /// `None` while the stage is only being prepared, which saves no checkpoints.
    claim: Option<&'a Claim<'a>>,
    console: &'a Console,
    signals: &'a Signals,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    progress: Option<Progress<'a>>,
    last_checkpoint: Instant,
    notes: Vec<String>,
    curves: Curves,
    events: Option<Events>,
}

impl<'a> StageMonitor<'a> {
    pub fn new(
        job: &'a Job,
        claim: Option<&'a Claim<'a>>,
        console: &'a Console,
        signals: &'a Signals,
    ) -> Self {
        let state = State {
            progress: None,
            last_checkpoint: Instant::now(),
            notes: Vec::new(),
            curves: Curves::new(),
            events: claim.map(|claim| Events::new(claim.store, &job.label(), claim.key)),
        };
        let checkpoint_seconds = job
            .settings
            .get("checkpoint_seconds")
            .and_then(|seconds| seconds.as_f64())
            .unwrap_or(f64::INFINITY);
        Self {
            name: job.label(),
            kind: job.kind.name,
            checkpoint_seconds,
            claim,
            console,
            signals,
            state: Mutex::new(state),
        }
    }

    /// The notes and curves to keep with the output.
    pub fn finish(self) -> (Vec<String>, Curves) {
        let State { notes, curves, .. } = self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        (notes, curves)
    }

    fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Monitor for StageMonitor<'_> {
    fn begin(&self, phase: &str, done: usize, total: usize) {
        let label =
            if phase == self.kind { format!("[{}]", self.name) } else { format!("[{}] {phase}", self.name) };
        self.state().progress = Some(self.console.progress(label, done, total));
    }

    fn advance(&self, units: usize) {
        self.state().progress.iter_mut().for_each(|progress| progress.advance(units));
    }

    fn info(&self, message: &str) {
        self.console.say(&self.name, message);
    }

    fn note(&self, message: &str) {
        self.info(&format!("note: {message}"));
        self.state().notes.push(message.to_owned());
    }

    fn record(&self, curves: &Curves) {
        let State { curves: all, events, .. } = &mut *self.state();
        for (name, points) in curves {
            let known = all.entry(name.clone()).or_default();
            let new = &points[known.len().min(points.len())..];
            known.extend(new);
            // The curves are kept with the result too, so this is no reason to lose a run.
            if let Some(Err(error)) =
                events.as_mut().map(|events| events.add(&format!("{}/{name}", self.kind), new))
            {
                self.info(&format!("warning: cannot write TensorBoard events: {error}"));
                *events = None;
            }
        }
    }

    fn stopping(&self) -> bool {
        self.signals.caught().is_some()
    }

    fn checkpoint_due(&self) -> bool {
        self.state().last_checkpoint.elapsed().as_secs_f64() >= self.checkpoint_seconds
    }

    fn save_checkpoint(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.claim.iter().try_for_each(|claim| claim.save_checkpoint(name, bytes))?;
        self.state().last_checkpoint = Instant::now();
        Ok(())
    }

    fn load_checkpoint(&self, name: &str) -> Option<Vec<u8>> {
        self.claim?
            .load_checkpoint(name)
            .inspect_err(|error| self.info(&format!("{error:#}, so training starts again")))
            .ok()?
    }
}
