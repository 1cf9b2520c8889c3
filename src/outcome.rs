//! What became of each stage, and how that is printed.

use crate::job::Job;
use anyhow::Result;
use gelato_cache::{Entry, Recipe, Store};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::Write;

gelato_stages::choice! {
    pub enum State {
        Cached = "cached",
        Stale = "stale",
        Waiting = "waiting",
        Running = "running",
        Ran = "ran",
        Failed = "failed",
        Skipped = "skipped",
    }
}

#[derive(Clone)]
pub struct Outcome {
    pub state: State,
    pub reason: String,
    /// Known once all the stage's inputs are.
    pub recipe: Option<Recipe>,
    pub entry: Option<Entry>,
}

/// By the job's place in the pipeline.
pub type Outcomes = BTreeMap<usize, Outcome>;

impl Outcome {
    pub fn new(state: State, reason: impl Into<String>) -> Self {
        Self { state, reason: reason.into(), recipe: None, entry: None }
    }

    pub fn of_entry(state: State, reason: String, entry: Entry) -> Self {
        Self { state, reason, recipe: Some(entry.recipe.clone()), entry: Some(entry) }
    }

    fn json(&self, job: &Job, store: &Store) -> Value {
        let (key, entry) = (self.recipe.as_ref().map(Recipe::key), self.entry.as_ref());
        let report = entry.map(|entry| entry.report.clone()).unwrap_or_default();
        json!({
            "name": job.name,
            "kind": job.kind.name,
            "state": self.state,
            "reason": self.reason,
            "key": key,
            "output": entry.map(|entry| entry.output),
            "path": entry.and(key).map(|key| store.files(key).display().to_string()),
            "seconds": entry.map(|_| report.seconds),
            "metrics": report.metrics,
            "notes": report.notes,
        })
    }

    /// The lines of its last column: its metrics and notes, or else its reason.
    fn lines(&self, job: &Job) -> Vec<String> {
        let Some(Entry { report, .. }) = &self.entry else {
            return self.reason.lines().take(1).map(str::to_owned).collect();
        };
        let summary = (job.kind.summary)(&report.metrics.clone().into());
        summary
            .lines()
            .map(str::to_owned)
            .chain(report.notes.iter().map(|note| format!("note: {note}")))
            .collect()
    }
}

pub fn duration(seconds: f64) -> String {
    match seconds as u64 {
        0..60 => format!("{seconds:.1}s"),
        whole @ 60..3600 => format!("{}m{:02}s", whole / 60, whole % 60),
        whole => format!("{}h{:02}m", whole / 3600, whole / 60 % 60),
    }
}

/// Writes the outcomes to stdout, as one JSON document or as a table.
pub fn print(jobs: &[Job], outcomes: &Outcomes, store: &Store, as_json: bool) -> Result<()> {
    let mut out = std::io::stdout().lock();
    if as_json {
        let stages: Vec<Value> = outcomes.iter().map(|(&i, outcome)| outcome.json(&jobs[i], store)).collect();
        return Ok(writeln!(out, "{:#}", json!({"stages": stages}))?);
    }
    let width = outcomes.keys().map(|&i| jobs[i].name.chars().count()).max().unwrap_or(0);
    for (&i, outcome) in outcomes {
        let took = outcome.entry.as_ref().map_or(String::new(), |entry| duration(entry.report.seconds));
        let mut head = format!("{:width$}  {:7} {took:>6}", jobs[i].name, outcome.state.to_string());
        for line in outcome.lines(&jobs[i]) {
            writeln!(out, "{head}  {line}")?;
            head = " ".repeat(head.chars().count());
        }
    }
    Ok(())
}
