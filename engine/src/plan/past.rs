//! Finding the earlier recipe that a job's reason is told against.

use crate::pipeline::Job;
use gelato_cache::{History, Recipe};
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::OnceLock;

/// The recipes that a pipeline's stages had when they were last run.
pub struct Past {
    pub history: History,
    /// Built when a label is first missed, by the stage's name.
    by_stage: OnceLock<HashMap<String, Vec<Relative>>>,
    hasher: RandomState,
}

/// An earlier variant of a stage.
struct Relative {
    label: String,
    /// Whether the pipeline still has that variant.
    current: bool,
    traits: Vec<u64>,
}

impl Past {
    pub fn new(history: History) -> Self {
        Self { history, by_stage: OnceLock::new(), hasher: RandomState::new() }
    }

    /// The job's own last recipe. A swept value that was edited gives the job a new label, so failing
    /// that it is the most similar variant of the stage, and for choice one that has left the sweep.
    pub fn nearest(&self, job: &Job, recipe: &Recipe, all: &[Job]) -> Option<&Recipe> {
        let label = job.stored_label();
        if self.history.is_empty() || self.history.contains_key(&label) {
            return self.history.get(&label);
        }
        let relatives = self.by_stage.get_or_init(|| self.index(all)).get(&job.name)?;
        let traits = self.traits(&label, recipe);
        let differences =
            |other: &Relative| traits.iter().filter(|own| other.traits.binary_search(own).is_err()).count();
        let nearest = relatives.iter().min_by_key(|other| (differences(other), other.current))?;
        self.history.get(&nearest.label)
    }

    fn index(&self, jobs: &[Job]) -> HashMap<String, Vec<Relative>> {
        let current: HashSet<String> = jobs.iter().map(Job::stored_label).collect();
        let mut by_stage = HashMap::<_, Vec<_>>::new();
        for (label, recipe) in &self.history {
            let relative = Relative {
                label: label.clone(),
                current: current.contains(label),
                traits: self.traits(label, recipe),
            };
            by_stage
                .entry(label.split('[').next().unwrap_or_default().to_owned())
                .or_default()
                .push(relative);
        }
        by_stage
    }

    /// A sorted hash of each swept value, setting and input, which is quick to compare with thousands of others.
    fn traits(&self, label: &str, recipe: &Recipe) -> Vec<u64> {
        let swept = label.split(['[', ',', ']']).map(|part| self.hasher.hash_one(part));
        let settings = recipe.settings.iter().map(|setting| self.hasher.hash_one(setting));
        let inputs = recipe.inputs.iter().map(|input| self.hasher.hash_one(input));
        let mut traits: Vec<u64> = swept.chain(settings).chain(inputs).collect();
        traits.sort_unstable();
        traits
    }
}
