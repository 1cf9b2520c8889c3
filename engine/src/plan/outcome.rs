//! What is known of each job, before a run or after it.

use gelato_cache::{Entry, Hash, Recipe};
use std::collections::BTreeMap;

gelato_base::choice! {
    /// Where a stage stands. A plan has the first four, and a finished run `Cached` and the last three.
    pub enum State {
        /// Its output is in the cache.
        Cached = "cached",
        /// It has to run.
        Stale = "stale",
        /// An input is still to come, and that input's bytes will decide whether it runs.
        Waiting = "waiting",
        /// Some process is building it now.
        Running = "running",
        /// This run built it.
        Ran = "ran",
        /// This run tried to build it, and could not.
        Failed = "failed",
        /// The run stopped, or one of its inputs failed, before it was built.
        Skipped = "skipped",
    }
}

#[derive(Clone)]
pub struct Outcome {
    pub state: State,
    pub reason: String,
    /// What to do about a failure.
    pub hint: Option<String>,
    /// Known once all the stage's inputs are.
    pub recipe: Option<Recipe>,
    pub entry: Option<Entry>,
    /// Whether an earlier release stored that entry, under a key that the job no longer has.
    pub is_outdated: bool,
    /// For a stale job, an earlier entry from which its own will differ only in the file that some readers leave unread.
    pub same_but_for_side_file: Option<Box<Entry>>,
    /// Its job in Slurm.
    pub job_id: Option<u64>,
}

/// By the job's place in the pipeline.
pub type Outcomes = BTreeMap<usize, Outcome>;

impl Outcome {
    pub fn new(state: State, reason: impl Into<String>) -> Self {
        Self {
            state,
            reason: reason.into(),
            hint: None,
            recipe: None,
            entry: None,
            is_outdated: false,
            same_but_for_side_file: None,
            job_id: None,
        }
    }

    pub fn of_entry(state: State, reason: String, entry: Entry) -> Self {
        Self { recipe: Some(entry.recipe.clone()), entry: Some(entry), ..Self::new(state, reason) }
    }

    pub fn key(&self) -> Option<Hash> {
        self.recipe.as_ref().map(Recipe::key)
    }
}
