//! The one training loop: progress, curves, checks for non-finite losses, checkpoints and stopping.

use super::values;
use crate::arrays::{Arrays, ArraysWriter, stats};
use crate::error::hinted;
use anyhow::{Context, Result, bail};
use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Instant;

/// Named series of `(step, value)`.
pub type Curves = BTreeMap<String, Vec<(usize, f64)>>;

/// Named quantities to log.
pub type Logged = Vec<(&'static str, Tensor<1>)>;

/// An algorithm in training. It holds all its state, so that `load` undoes a kill.
pub trait Learner: Send {
    /// Makes one update, and returns named quantities of one element, to be logged.
    fn step(&mut self, step: usize) -> Result<Logged>;
    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>);
    fn load(&mut self, arrays: &Arrays) -> Result<()>;

    /// Steps between readings of the losses, each of which waits for the device.
    fn log_every(&self) -> usize {
        100
    }

    /// Whether it has reached a goal of its own, and needs no more steps.
    fn finished(&self) -> bool {
        false
    }
}

/// The error of work that stopped because it was asked to.
#[derive(Debug)]
pub struct Interrupted;

impl std::fmt::Display for Interrupted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// What long work reports to. The defaults ignore everything.
pub trait Monitor: Sync {
    /// Starts a phase of `total` units, of which `done` were done earlier.
    fn begin(&self, _phase: &str, _done: usize, _total: usize) {}
    fn advance(&self, _units: usize) {}
    /// Says what is happening now.
    fn info(&self, _message: &str) {}
    /// Says something about the result, which is kept with it and shown whenever it is used.
    fn note(&self, _message: &str) {}
    /// Is shown the curves each time that they have grown.
    fn record(&self, _curves: &Curves) {}
    fn stopping(&self) -> bool {
        false
    }
    fn checkpoint_due(&self) -> bool {
        false
    }
    fn save_checkpoint(&self, _name: &str, _bytes: &[u8]) -> Result<()> {
        Ok(())
    }
    fn load_checkpoint(&self, _name: &str) -> Option<Vec<u8>> {
        None
    }

    /// A folder of the stage's own, which is kept if it is stopped. It may not exist yet.
    fn work_folder(&self) -> Option<std::path::PathBuf> {
        None
    }

    /// The threads that all running stages share. Without them, training stays on the caller's.
    fn shared_threads(&self) -> Option<&rayon::ThreadPool> {
        None
    }

    /// Advances, and fails with [`Interrupted`] when asked to stop.
    fn tick(&self, units: usize) -> Result<()> {
        self.advance(units);
        if self.stopping() { Err(Interrupted.into()) } else { Ok(()) }
    }
}

/// A monitor for work that nobody watches.
pub struct Silent;

impl Monitor for Silent {}

/// How far training has come. A checkpoint stores it beside the learner's state.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Training {
    pub steps: usize,
    pub seconds: f64,
    pub curves: Curves,
    /// The quantities since the last point of the curves, where training was stopped between two.
    #[serde(default)]
    unlogged: BTreeMap<String, Vec<f32>>,
}

impl Training {
    /// The progress of work that has no curves.
    pub fn after(steps: usize) -> Self {
        Self { steps, ..Self::default() }
    }

    /// Reads it from the start of a checkpoint, whatever the size of the rest.
    pub fn of_checkpoint(path: &std::path::Path) -> Result<Self> {
        crate::arrays::read_description(path)
    }

    pub fn rate(&self) -> f64 {
        self.steps as f64 / self.seconds
    }

    /// The last point of a curve.
    pub fn last(&self, curve: &str) -> Option<f64> {
        self.curves.get(curve)?.last().map(|&(_, value)| value)
    }

    fn point_is_due(&self, learner: &dyn Learner, last: usize) -> bool {
        self.steps == last || self.steps.is_multiple_of(learner.log_every()) || learner.finished()
    }

    /// Takes steps until the losses are due to be read, or there is a reason to stop.
    fn advance(&mut self, learner: &mut dyn Learner, last: usize, monitor: &dyn Monitor) -> Result<Pending> {
        let (start, mut pending) = (Instant::now(), Pending::new());
        loop {
            for (name, value) in learner.step(self.steps)? {
                let (steps, tensors) = pending.entry(name).or_default();
                steps.push(self.steps + 1);
                tensors.push(value.inner());
            }
            self.steps += 1;
            monitor.advance(1);
            if self.point_is_due(learner, last) || monitor.stopping() {
                self.seconds += start.elapsed().as_secs_f64();
                return Ok(pending);
            }
        }
    }

    /// Reads back the quantities that were gathered, and if a point `is_due` logs the mean of each.
    fn log(&mut self, pending: Pending, is_due: bool) -> Result<()> {
        let mut broken = Vec::new();
        for (name, (steps, tensors)) in pending {
            let values = values(Tensor::cat(tensors, 0));
            broken.extend(values.iter().position(|x| !x.is_finite()).map(|i| (steps[i], name)));
            self.unlogged.entry(name.to_owned()).or_default().extend(values);
        }
        if is_due {
            for (name, values) in std::mem::take(&mut self.unlogged) {
                self.curves.entry(name).or_default().push((self.steps, stats::mean(values)));
            }
        }
        match broken.iter().min() {
            Some((step, name)) => {
                bail!(hinted(format!("`{name}` is not finite at step {step}"), "lower `learning_rate`"))
            }
            None => Ok(()),
        }
    }
}

type Pending = BTreeMap<&'static str, (Vec<usize>, Vec<Tensor<1>>)>;

/// Trains for `steps` steps, from the checkpoint called `name` if there is one.
pub fn fit(name: &str, learner: &mut dyn Learner, steps: usize, monitor: &dyn Monitor) -> Result<Training> {
    let mut training = Training::default();
    if let Some(bytes) = monitor.load_checkpoint(name) {
        let arrays = Arrays::from_bytes(bytes)?;
        training = arrays.description()?;
        learner.load(&arrays).context("cannot resume from the checkpoint")?;
        monitor.info(&format!("resuming from step {} of {steps}", training.steps));
    }
    monitor.begin(name, training.steps, steps);

    while training.steps < steps && !learner.finished() {
        let pending = match monitor.shared_threads() {
            Some(threads) => threads.install(|| training.advance(learner, steps, monitor)),
            None => training.advance(learner, steps, monitor),
        }?;
        let stopping = monitor.stopping();
        training.log(pending, training.point_is_due(learner, steps))?;
        monitor.record(&training.curves);
        if stopping || (monitor.checkpoint_due() && training.steps < steps) {
            let mut out = ArraysWriter::default();
            learner.save(out.describe(&training));
            monitor.save_checkpoint(name, &out.into_bytes()?)?;
        }
        if stopping {
            monitor.info(&format!("saved a checkpoint at step {} of {steps}", training.steps));
            return Err(Interrupted.into());
        }
    }
    monitor.record(&training.curves);
    Ok(training)
}
