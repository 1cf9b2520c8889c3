//! The one planner, behind `status`, `run -n` and `run`. It starts no Python and no download.

use crate::job::Job;
use crate::outcome::{Outcome, Outcomes, State};
use anyhow::Result;
use gelato_cache::{History, Lookup, Store};
use std::collections::BTreeMap;
use std::path::Path;

pub struct Planner<'a> {
    pub jobs: &'a [Job],
    pub store: &'a Store,
    pub history: History,
    /// Jobs to run even if they are cached.
    pub forced: Vec<usize>,
    /// Whether a record counts as cached when its files have been collected, as it does in a report.
    pub recalls: bool,
}

impl<'a> Planner<'a> {
    /// A planner for the pipeline in `file`, which forces nothing.
    pub fn new(jobs: &'a [Job], store: &'a Store, file: &Path) -> Self {
        Self { jobs, store, history: store.history(file), forced: Vec::new(), recalls: false }
    }

    /// The state of each selected job, as far as it can be known without running any.
    pub fn plan(&self, selected: &[usize]) -> Result<Outcomes> {
        let mut outcomes = Outcomes::new();
        for &i in selected {
            outcomes.insert(i, self.assess(i, &outcomes)?);
        }
        Ok(outcomes)
    }

    /// One job's state, given those of the jobs before it.
    pub fn assess(&self, i: usize, earlier: &Outcomes) -> Result<Outcome> {
        let (job, last) = (&self.jobs[i], self.history.get(&self.jobs[i].label()));
        let (mut inputs, mut awaited) = (BTreeMap::new(), Vec::new());
        for (role, input) in &job.inputs {
            match &earlier[input].entry {
                Some(entry) => inputs.extend([(role.to_string(), entry.output)]),
                None => awaited.push(*input),
            }
        }
        let mut recipe = job.recipe(inputs, &|path| self.store.hash(path))?;

        if let Some(&latest) = awaited.iter().max() {
            // Its inputs may come out the same, so only its own settings can be compared yet.
            let mut reasons = last.map_or(Vec::new(), |last| {
                recipe.inputs = last.inputs.clone();
                recipe.changes_since(last)
            });
            reasons.push(format!("waits for `{}`", self.jobs[latest].name));
            return Ok(Outcome::new(State::Waiting, reasons.join(", ")));
        }

        let key = recipe.key();
        if let Some(entry) = self.recalls.then(|| self.store.recall(key)).flatten() {
            return Ok(Outcome::of_entry(State::Cached, String::new(), entry));
        }
        let reason = match (self.store.lookup(key)?, last.map(|last| recipe.changes_since(last))) {
            _ if self.forced.contains(&i) => "forced".to_owned(),
            (Lookup::Sound(entry), _) => return Ok(Outcome::of_entry(State::Cached, String::new(), *entry)),
            (Lookup::Damaged(fault), _) => fault,
            (Lookup::Missing, None) => "not run yet".to_owned(),
            (Lookup::Missing, Some(changes)) if changes.is_empty() => {
                "its output is no longer in the cache".to_owned()
            }
            (Lookup::Missing, Some(changes)) => changes.join(", "),
        };
        let state = if self.store.is_claimed(key) { State::Running } else { State::Stale };
        Ok(Outcome { recipe: Some(recipe), ..Outcome::new(state, reason) })
    }
}
