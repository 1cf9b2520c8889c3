//! Connects a running stage to the observer, the stop flag and its checkpoints.

use super::runtime::Runtime;
use super::tensorboard::CurveWriter;
use crate::Event;
use crate::pipeline::Job;
use anyhow::Result;
use gelato_base::machine::DeviceKind;
use gelato_base::monitor::{Curves, Monitor};
use gelato_cache::Claim;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

pub struct StageMonitor<'a> {
    name: String,
    kind: &'static str,
    checkpoint_seconds: f64,
    /// On another device, stages that train as one batch wait for each other, so each keeps threads of its own.
    on_cpu: bool,
    /// `None` while the stage is only being prepared, which saves no checkpoints.
    claim: Option<&'a Claim<'a>>,
    runtime: Runtime<'a>,
    state: Mutex<State>,
}

struct State {
    in_phase: bool,
    last_checkpoint: Instant,
    notes: Vec<String>,
    curves: Curves,
    events: Option<CurveWriter>,
}

impl<'a> StageMonitor<'a> {
    pub fn new(job: &'a Job, claim: Option<&'a Claim<'a>>, runtime: Runtime<'a>) -> Self {
        let state = State {
            in_phase: false,
            last_checkpoint: Instant::now(),
            notes: Vec::new(),
            curves: Curves::new(),
            events: claim.map(|claim| CurveWriter::new(claim.store, &job.stored_label(), claim.key)),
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
            on_cpu: job.device.is_none_or(|device| device == DeviceKind::Cpu),
            claim,
            runtime,
            state: Mutex::new(state),
        }
    }

    /// The notes and curves to keep with the output.
    pub fn finish(self) -> (Vec<String>, Curves) {
        let mut state = self.state();
        (std::mem::take(&mut state.notes), std::mem::take(&mut state.curves))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for StageMonitor<'_> {
    fn drop(&mut self) {
        if self.state().in_phase {
            self.runtime.emit(Event::PhaseEnded { stage: self.name.clone() });
        }
    }
}

impl Monitor for StageMonitor<'_> {
    fn begin(&self, phase: &str, done: usize, total: usize) {
        self.state().in_phase = true;
        let phase = (phase != self.kind).then(|| phase.to_owned());
        self.runtime.emit(Event::PhaseBegan { stage: self.name.clone(), phase, done, total });
    }

    fn advance(&self, units: usize) {
        self.runtime.emit(Event::Advanced { stage: self.name.clone(), units });
    }

    fn info(&self, message: &str) {
        self.runtime.say(&self.name, message);
    }

    fn work_folder(&self) -> Option<std::path::PathBuf> {
        self.claim.map(|claim| claim.work_folder().to_owned())
    }

    fn shared_threads(&self) -> Option<&rayon::ThreadPool> {
        self.on_cpu.then_some(self.runtime.threads)
    }

    fn note(&self, message: &str) {
        self.runtime.emit(Event::Note { stage: self.name.clone(), text: message.to_owned() });
        self.state().notes.push(message.to_owned());
    }

    fn record(&self, curves: &Curves) {
        for (name, points) in curves {
            let mut state = self.state();
            let State { curves: all, events, .. } = &mut *state;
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
            drop(state);
            for &(step, value) in new {
                self.runtime.emit(Event::Point {
                    stage: self.name.clone(),
                    curve: name.clone(),
                    step,
                    value,
                });
            }
        }
    }

    fn stopping(&self) -> bool {
        self.runtime.stops(&self.name)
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
