//! Training that fits the size of its data: fewer steps for fewer rows, and stopping on held-out error.

use crate::{Learner, fit};
use anyhow::Result;
use burn::tensor::Tensor;
use gelato_base::arrays::{Arrays, ArraysWriter};
use gelato_base::monitor::{Monitor, Training};

/// The held-out loss is measured this many times in a full training.
const CHECKS: usize = 30;
/// Training stops after this many checks in a row that are all clearly worse than the best.
const PATIENCE: u32 = 8;
/// Losses are logarithms of errors, so this is 2% of the error.
const CLEARLY: f32 = 0.02;

/// `steps`, shrunk by the square root of `rows ÷ full_rows` where the rows are fewer than that.
pub fn steps_for_rows(steps: usize, rows: usize, full_rows: Option<usize>) -> usize {
    let share = full_rows.map_or(1.0, |full| (rows as f64 / full as f64).min(1.0));
    (steps as f64 * share.sqrt()).ceil() as usize
}

/// Like [`fit`], but it leaves the learner as it was when its held-out `loss` was least, and stops once
/// that loss has stayed above its least. The loss is a mean log error, or a log-likelihood.
pub fn fit_with_early_stopping<L: Learner>(
    name: &str,
    learner: &mut L,
    steps: usize,
    loss: &(dyn Fn(&L) -> f64 + Sync),
    monitor: &dyn Monitor,
) -> Result<Training> {
    let mut watched = Watched { learner, loss, steps, best: Vec::new(), least: f32::INFINITY, worse: 0 };
    let training = fit(name, &mut watched, steps, monitor)?;
    if !watched.best.is_empty() {
        watched.learner.load(&Arrays::from_bytes(watched.best)?)?;
    }
    Ok(training)
}

struct Watched<'a, L> {
    learner: &'a mut L,
    loss: &'a (dyn Fn(&L) -> f64 + Sync),
    steps: usize,
    /// The learner's saved state at its `least` loss. It is empty until a loss has been finite.
    best: Vec<u8>,
    least: f32,
    /// The latest checks that were clearly worse.
    worse: u32,
}

impl<L: Learner> Learner for Watched<'_, L> {
    fn step(&mut self, step: usize) -> Result<Vec<(&'static str, Tensor<1>)>> {
        let logged = self.learner.step(step)?;
        if (step + 1) * CHECKS / self.steps > step * CHECKS / self.steps {
            let loss = (self.loss)(self.learner) as f32;
            self.worse = if loss > self.least + CLEARLY { self.worse + 1 } else { 0 };
            if loss < self.least {
                let mut state = ArraysWriter::default();
                self.learner.save(&mut state);
                (self.best, self.least) = (state.into_bytes()?, loss);
            }
        }
        Ok(logged)
    }

    fn finished(&self) -> bool {
        self.worse >= PATIENCE
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        self.learner.save(out);
        out.slice("best.state", &self.best);
        out.copy("best.loss", &[1], &[self.least]).copy("best.worse", &[1], &[self.worse]);
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        self.best = arrays.buffer::<u8>("best.state")?.to_vec();
        self.least = arrays.buffer("best.loss")?[0];
        self.worse = arrays.buffer("best.worse")?[0];
        self.learner.load(arrays)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_base::monitor::Silent;

    /// Its state is the number of steps that it has taken.
    struct Counter(u32);

    impl Learner for Counter {
        fn step(&mut self, _: usize) -> Result<Vec<(&'static str, Tensor<1>)>> {
            self.0 += 1;
            Ok(Vec::new())
        }

        fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
            out.copy("count", &[1], &[self.0]);
        }

        fn load(&mut self, arrays: &Arrays) -> Result<()> {
            self.0 = arrays.buffer("count")?[0];
            Ok(())
        }
    }

    fn kept_and_taken(loss: fn(f64) -> f64) -> (u32, usize) {
        let mut counter = Counter(0);
        let loss = |counter: &Counter| loss(counter.0.into());
        let training = fit_with_early_stopping("counter", &mut counter, 300, &loss, &Silent).unwrap();
        (counter.0, training.steps)
    }

    #[test]
    fn the_best_state_is_kept_and_training_stops_once_the_loss_stays_above_it() {
        assert_eq!(kept_and_taken(|steps| (steps - 70.0).abs()), (70, 150));
        assert_eq!(kept_and_taken(|steps| -steps), (300, 300));
        assert_eq!(kept_and_taken(|_| f64::NAN), (300, 300));
    }

    #[test]
    fn a_quarter_of_the_rows_gets_half_the_steps() {
        assert_eq!(steps_for_rows(1000, 250, Some(1000)), 500);
        assert_eq!(steps_for_rows(1000, 9000, Some(1000)), 1000);
        assert_eq!(steps_for_rows(1000, 250, None), 1000);
    }
}
