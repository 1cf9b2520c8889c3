//! Checking whether a pipeline's data can answer what is asked of it, before any training.

use crate::{Error, Event, Pipeline, RunOptions, Selection, Session, StageStatus};
use anyhow::Context as _;
use gelato_base::monitor::Interrupted;
use gelato_control::{Dataset, Schema};
use gelato_evidence::diagnose::{Diagnosis, contents, diagnose};
use gelato_stages::kinds::Artifact;
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value};
use std::fmt;
use std::sync::OnceLock;

/// What a pipeline's data can tell. It displays as text, and serialises as the document that `--json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// One for each dataset. There are several where its settings are swept.
    pub datasets: Vec<DatasetCheck>,
}

/// What one dataset holds, and what it can tell.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DatasetCheck {
    /// Its stage's name.
    pub name: String,
    /// The swept values that it depends on.
    pub variant: Map<String, Value>,
    /// What its stage measured.
    pub metrics: Map<String, Value>,
    /// What its stage said about the data.
    pub notes: Vec<String>,
    /// What the data can tell about the plant.
    pub diagnosis: Diagnosis,
    /// Whether the data shows what the actions do, in a sentence or two.
    pub conclusion: String,
    #[serde(skip)]
    label: String,
    #[serde(skip)]
    contents: Vec<String>,
}

impl Session {
    /// Runs the pipeline's datasets unless they are cached, and examines them. No later stage is run.
    pub fn check(&self, pipeline: &mut Pipeline, observer: &(dyn Fn(Event) + Sync)) -> Result<Check, Error> {
        let datasets = pipeline.jobs.iter().filter(|job| job.kind.role == Dataset::ROLE);
        let names: Vec<String> = datasets.map(|job| job.name.clone()).unique().collect();
        if names.is_empty() {
            return Err(Error::invalid("the pipeline has no dataset to check"));
        }
        let options = RunOptions {
            selection: Selection { until: names.clone(), force: Vec::new() },
            ..RunOptions::default()
        };
        let failure = OnceLock::new();
        let status = self.run(pipeline, &options, &|event| match event {
            Event::Failed { stage, error } => {
                failure.get_or_init(|| error.within(format_args!("stage `{stage}` failed")));
            }
            other => observer(other),
        })?;
        if let Some(error) = failure.into_inner() {
            return Err(error);
        }

        // A stage that a dataset needs is run too.
        let stages = status.stages.into_iter().filter(|stage| names.contains(&stage.name));
        let datasets = self.threads.install(|| stages.map(DatasetCheck::new).try_collect())?;
        Ok(Check { datasets })
    }
}

impl DatasetCheck {
    fn new(stage: StageStatus) -> anyhow::Result<Self> {
        let StageStatus { name, label, variant, metrics, notes, path, .. } = stage;
        // A stage that has not failed lacks an output only if the run was stopped.
        let folder = path.ok_or(Interrupted)?;
        let data = Dataset::load(&folder, &gelato_nn::host())?;
        let schema = Schema::stored(&data, &metrics);
        let diagnosis = diagnose(&data, &schema, &gelato_base::monitor::Silent)
            .with_context(|| format!("cannot check `{label}`"))?;
        let contents = contents(&metrics, &schema);
        Ok(Self {
            conclusion: diagnosis.conclusion(),
            name,
            variant,
            metrics,
            notes,
            diagnosis,
            label,
            contents,
        })
    }
}

impl fmt::Display for DatasetCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let notes = self.notes.iter().map(|note| format!("note: {note}"));
        let read = ("What was read", self.contents.iter().cloned().chain(notes).collect());
        for (heading, lines) in [read].into_iter().chain(self.diagnosis.sections()) {
            writeln!(f, "{heading}")?;
            lines.iter().try_for_each(|line| writeln!(f, "  {line}"))?;
            writeln!(f)?;
        }
        f.write_str(&self.conclusion)
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [only] = &self.datasets[..] {
            return only.fmt(f);
        }
        let mut each = self.datasets.iter().map(|dataset| format!("== {}\n\n{dataset}", dataset.label));
        f.write_str(&each.join("\n\n"))
    }
}
