//! The state of a pipeline's stages, as a plan or a run leaves it.

use crate::kind::Work;
use crate::pipeline::{Job, Pipeline, ResolvedSetting};
use crate::plan::{Outcome, Outcomes, State, expected_work, refresh};
use gelato_base::monitor::Training;
use gelato_cache::Store;
use serde::Serialize;
use serde_json::{Map, Value};
use std::path::PathBuf;

/// The selected stages of a pipeline. It serialises as the document that `--json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Grouped by kind, from data to evaluation.
    pub stages: Vec<StageStatus>,
    /// What the user should know beside them.
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// One stage of one variant.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StageStatus {
    /// Its name in the pipeline file.
    pub name: String,
    /// Its name, and in a sweep its values, as in `penalty[penalty.k=5]`.
    #[serde(skip)]
    pub label: String,
    /// What it does.
    pub kind: &'static str,
    /// The swept values that it depends on.
    pub variant: Map<String, Value>,
    /// Where it stands.
    pub state: State,
    /// Why it is not cached, why it ran, or why it failed. A failure's ends in a line with its hint.
    pub reason: String,
    /// What to do about its failure.
    pub hint: Option<String>,
    /// The hash of all that its output depends on, once its inputs are known.
    pub key: Option<String>,
    /// The hash of its files.
    pub output: Option<String>,
    /// The folder that holds them.
    #[serde(serialize_with = "displayed")]
    pub path: Option<PathBuf>,
    /// The time that they took to make.
    pub seconds: Option<f64>,
    /// What it measured.
    pub metrics: Map<String, Value>,
    /// What it said about its result.
    pub notes: Vec<String>,
    /// Its job in Slurm.
    pub job_id: Option<u64>,
    /// The updates or simulated steps that a stage with no output yet would take.
    pub steps: Option<usize>,
    /// Roughly how long those that are left would take on one core.
    pub estimated_seconds: Option<f64>,
    /// How far an earlier attempt got.
    pub checkpoint: Option<Checkpoint>,
    /// Its settings, once [`Status::add_settings`] has been called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<Vec<ResolvedSetting>>,
    #[serde(skip)]
    job: usize,
    #[serde(skip)]
    summarise: fn(&Map<String, Value>) -> String,
    #[serde(skip)]
    chooses: bool,
}

/// The last checkpoint of a stage that has not finished.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Checkpoint {
    /// The part of the stage that saved it. That of the main training has the kind's name.
    pub phase: String,
    /// The steps that it had taken.
    pub step: usize,
}

/// JSON holds only text, and a path may be any bytes.
fn displayed<S: serde::Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_ref().map(|path| path.to_string_lossy()).serialize(serializer)
}

impl Status {
    #[doc(hidden)]
    pub fn new(jobs: &[Job], mut outcomes: Outcomes, store: &Store) -> Self {
        refresh(jobs, &mut outcomes);
        let catalogue = jobs[0].catalogue;
        (catalogue.complete)(jobs, &mut outcomes, store);
        let works: Vec<_> = outcomes.keys().map(|&i| expected_work(&jobs[i], &outcomes)).collect();
        let status = |((i, outcome), work)| StageStatus::new(i, &jobs[i], outcome, work, store);
        let mut stages: Vec<_> = outcomes.into_iter().zip(works).map(status).collect();
        stages.sort_by_cached_key(|stage| catalogue.rank(jobs[stage.job].kind));
        Self { stages, notes: Vec::new() }
    }

    /// The first stage with this name or label.
    pub fn stage(&self, name: &str) -> Option<&StageStatus> {
        self.stages.iter().find(|stage| stage.name == name || stage.label == name)
    }

    /// The verdict of each finished choice among policies, as one paragraph, beside the stage's label.
    pub fn verdicts(&self) -> Vec<(&str, &str)> {
        let choices = self.stages.iter().filter(|stage| stage.chooses);
        choices
            .filter_map(|stage| Some((&stage.label[..], stage.metrics.get("explanation")?.as_str()?)))
            .collect()
    }

    /// Whether any stage is in this state.
    pub fn any(&self, state: State) -> bool {
        self.stages.iter().any(|stage| stage.state == state)
    }

    /// Roughly how long all that has no output yet would take on one core.
    pub fn estimated_seconds(&self) -> f64 {
        self.stages.iter().filter_map(|stage| stage.estimated_seconds).sum()
    }

    /// Gives each stage its resolved settings. `pipeline` is the one that was planned or run.
    pub fn add_settings(&mut self, pipeline: &Pipeline) {
        for stage in &mut self.stages {
            stage.settings = Some(pipeline.settings(stage.job));
        }
    }
}

impl StageStatus {
    fn new(place: usize, job: &Job, outcome: Outcome, work: Option<Work>, store: &Store) -> Self {
        let key = outcome.key();
        let Outcome { state, reason, hint, entry, job_id, recipe, .. } = outcome;
        let work = work.filter(|_| entry.is_none());
        let checkpoint = recipe.filter(|_| entry.is_none()).and_then(|recipe| {
            let mut keys = [recipe.key()].into_iter().chain(recipe.earlier_keys());
            let (phase, file) = keys.find_map(|key| store.latest_checkpoint(key))?;
            Some(Checkpoint { phase, step: Training::of_checkpoint(&file).ok()?.steps })
        });
        let done =
            checkpoint.as_ref().filter(|saved| saved.phase == job.kind.name).map_or(0, |saved| saved.step);
        let (output, seconds) =
            entry.as_ref().map(|entry| (entry.output.to_string(), entry.report.seconds)).unzip();
        let path = key.filter(|_| entry.is_some()).map(|key| store.files(key));
        let report = entry.map(|entry| entry.report).unwrap_or_default();
        Self {
            name: job.name.clone(),
            label: job.label(),
            kind: job.kind.name,
            variant: job.variant.clone(),
            reason: match &hint {
                Some(hint) => format!("{reason}\nhint: {hint}"),
                None => reason,
            },
            key: key.map(String::from),
            metrics: report.metrics,
            notes: report.notes,
            steps: work.map(|work| work.steps),
            estimated_seconds: work.map(|work| work.seconds * (1.0 - done as f64 / work.steps as f64)),
            settings: None,
            job: place,
            summarise: job.kind.summary,
            chooses: job.kind.chooses(),
            state,
            hint,
            output,
            path,
            seconds,
            job_id,
            checkpoint,
        }
    }

    /// Its metrics in a line or a few, for people. `None` until it has an output.
    pub fn summary(&self) -> Option<String> {
        self.output.as_ref().map(|_| (self.summarise)(&self.metrics))
    }
}
