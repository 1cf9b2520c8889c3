//! The one training loop: progress, curves, checks for non-finite losses, checkpoints and stopping.

use crate::values;
use anyhow::{Context, Result, bail};
use burn::tensor::Tensor;
use gelato_base::arrays::{Arrays, ArraysWriter, stats};
use gelato_base::error::hinted;
use gelato_base::monitor::{Interrupted, Monitor, Training};
use std::collections::BTreeMap;
use std::time::Instant;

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

fn point_is_due(training: &Training, learner: &dyn Learner, last: usize) -> bool {
    training.steps == last || training.steps.is_multiple_of(learner.log_every()) || learner.finished()
}

/// Takes steps until the losses are due to be read, or there is a reason to stop.
fn advance(
    training: &mut Training,
    learner: &mut dyn Learner,
    last: usize,
    monitor: &dyn Monitor,
) -> Result<Pending> {
    let (start, mut pending) = (Instant::now(), Pending::new());
    loop {
        for (name, value) in learner.step(training.steps)? {
            let (steps, tensors) = pending.entry(name).or_default();
            steps.push(training.steps + 1);
            tensors.push(value.inner());
        }
        training.steps += 1;
        monitor.advance(1);
        if point_is_due(training, learner, last) || monitor.stopping() {
            training.seconds += start.elapsed().as_secs_f64();
            return Ok(pending);
        }
    }
}

/// Reads back the quantities that were gathered, and if a point `is_due` logs the mean of each.
fn log(training: &mut Training, pending: Pending, is_due: bool) -> Result<()> {
    let mut broken = Vec::new();
    for (name, (steps, tensors)) in pending {
        let values = values(Tensor::cat(tensors, 0));
        broken.extend(values.iter().position(|x| !x.is_finite()).map(|i| (steps[i], name)));
        training.unlogged.entry(name.to_owned()).or_default().extend(values);
    }
    if is_due {
        for (name, values) in std::mem::take(&mut training.unlogged) {
            training.curves.entry(name).or_default().push((training.steps, stats::mean(values)));
        }
    }
    match broken.iter().min() {
        Some((step, name)) => {
            bail!(hinted(format!("`{name}` is not finite at step {step}"), "lower `learning_rate`"))
        }
        None => Ok(()),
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
            Some(threads) => threads.install(|| advance(&mut training, learner, steps, monitor)),
            None => advance(&mut training, learner, steps, monitor),
        }?;
        let stopping = monitor.stopping();
        let is_due = point_is_due(&training, learner, steps);
        log(&mut training, pending, is_due)?;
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
