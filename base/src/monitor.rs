//! What long work reports to, and how far it has come.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Named series of `(step, value)`.
pub type Curves = BTreeMap<String, Vec<(usize, f64)>>;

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
    pub unlogged: BTreeMap<String, Vec<f32>>,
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
}
