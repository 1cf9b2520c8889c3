//! What became of each stage, and how that is printed.

use crate::job::Job;
use anyhow::Result;
use gelato_cache::{Entry, Hash, Recipe, Store};
use gelato_stages::kinds::registry;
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
    /// Its job in Slurm.
    pub job_id: Option<u64>,
}

/// By the job's place in the pipeline.
pub type Outcomes = BTreeMap<usize, Outcome>;

impl Outcome {
    pub fn new(state: State, reason: impl Into<String>) -> Self {
        Self { state, reason: reason.into(), recipe: None, entry: None, job_id: None }
    }

    pub fn of_entry(state: State, reason: String, entry: Entry) -> Self {
        Self { state, reason, recipe: Some(entry.recipe.clone()), entry: Some(entry), job_id: None }
    }

    pub fn key(&self) -> Option<Hash> {
        self.recipe.as_ref().map(Recipe::key)
    }

    fn json(&self, job: &Job, store: &Store) -> Value {
        let (key, entry) = (self.key(), self.entry.as_ref());
        let report = entry.map(|entry| entry.report.clone()).unwrap_or_default();
        json!({
            "name": job.name,
            "kind": job.kind.name,
            "variant": job.variant,
            "state": self.state,
            "reason": self.reason,
            "key": key,
            "output": entry.map(|entry| entry.output),
            "path": entry.and(key).map(|key| store.files(key).display().to_string()),
            "seconds": entry.map(|_| report.seconds),
            "metrics": report.metrics,
            "notes": report.notes,
            "job_id": self.job_id,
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

/// How long ago, roughly.
pub fn age(time: std::time::SystemTime) -> String {
    match time.elapsed().unwrap_or_default().as_secs() {
        0..60 => "just now".to_owned(),
        seconds @ 60..7200 => format!("{} min ago", seconds / 60),
        seconds @ 7200..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}

/// Writes the outcomes to stdout, as one JSON document or as a table.
pub fn print(jobs: &[Job], outcomes: &Outcomes, store: &Store, as_json: bool) -> Result<()> {
    let (mut out, mut outcomes) =
        (std::io::BufWriter::new(std::io::stdout().lock()), Vec::from_iter(outcomes));
    outcomes.sort_by_key(|&(&i, _)| registry().iter().position(|kind| kind.name == jobs[i].kind.name));
    if as_json {
        let stages: Vec<Value> =
            outcomes.iter().map(|&(&i, outcome)| outcome.json(&jobs[i], store)).collect();
        writeln!(out, "{:#}", Value::from_iter([("stages", stages)]))?;
        return Ok(out.flush()?);
    }
    let width = outcomes.iter().map(|&(&i, _)| jobs[i].label().chars().count()).max().unwrap_or(0);
    for (&i, outcome) in outcomes {
        let took = outcome.entry.as_ref().map_or(String::new(), |entry| duration(entry.report.seconds));
        let mut head = format!("{:width$}  {:7} {took:>6}", jobs[i].label(), outcome.state.to_string());
        for line in outcome.lines(&jobs[i]) {
            writeln!(out, "{head}  {line}")?;
            head = " ".repeat(head.chars().count());
        }
    }
    Ok(out.flush()?)
}
