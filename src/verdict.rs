//! The verdicts that a stage stored, with what is only known when they are read: the columns' names, which
//! are in no key, and where each candidate lies in the cache.

use crate::Error;
use gelato_cache::Store;
use gelato_control::Schema;
use gelato_engine::kind::Metrics;
use gelato_engine::pipeline::Job;
use gelato_engine::plan::{Outcomes, input_metrics};
use gelato_evidence::{Ladder, Wording};
use gelato_logs::ColumnNames;
use gelato_stages::kinds::CANDIDATES;
use serde::Deserialize;
use serde_json::{Value, json};

pub struct Verdicts {
    pub ladder: Ladder,
    wording: Wording,
}

impl Verdicts {
    /// Those of a finished `choice`, or of an `eval` of one.
    pub fn of(jobs: &[Job], job: usize, plan: &Outcomes) -> Option<Self> {
        let mut chooser = job;
        if jobs[job].kind.name == "eval" {
            plan[&job].entry.as_ref()?;
            chooser = jobs[job].inputs["policy"];
        }
        let stored = &plan[&chooser].entry.as_ref()?.report.metrics;
        Self::new(Ladder::deserialize(stored).ok()?, input_metrics(&jobs[chooser], plan).get("dataset")?)
    }

    /// With the metrics of the dataset that was judged.
    pub fn new(ladder: Ladder, dataset: &Metrics) -> Option<Self> {
        let list = |name| Vec::deserialize(dataset.get(name)?).ok();
        let names = ColumnNames { observations: list("obs_columns")?, actions: list("action_columns")? };
        let step_seconds =
            dataset.get("schema").and_then(|schema| Schema::deserialize(schema).ok()?.step_seconds());
        Some(Self {
            ladder,
            wording: Wording {
                names,
                step_seconds,
                range_is_logged: dataset.contains_key("range_is_logged"),
            },
        })
    }

    /// The same, for a `choice` that must have them.
    pub fn read(jobs: &[Job], choice: usize, plan: &Outcomes) -> Result<Self, Error> {
        Self::of(jobs, choice, plan).ok_or_else(|| {
            Error::invalid("the stored verdict cannot be read")
                .hint(format!("`gelato run -f {}` makes it again", jobs[choice].name))
        })
    }

    /// The paragraph about one candidate.
    pub fn explain(&self, candidate: &str) -> Option<String> {
        Some(self.ladder.explain(self.ladder.candidate(candidate)?, &self.wording))
    }

    /// The fields of `policy.json` for one candidate.
    pub fn fields(&self, name: &str) -> Option<Metrics> {
        let candidate = self.ladder.candidate(name)?;
        let fields = [
            ("verdict", json!(candidate.verdict)),
            ("explanation", json!(self.explain(name))),
            ("candidate", json!(candidate)),
            ("evidence", json!(self.ladder.evidence)),
        ];
        Some(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }
}

/// The job of one of a job's candidates.
pub fn candidate_job(job: &Job, name: &str) -> Option<usize> {
    let is_named = |slot: &str| CANDIDATES.member(slot).is_some_and(|(_, own)| own == name);
    job.inputs.iter().find_map(|(slot, &input)| is_named(slot).then_some(input))
}

/// Gives the metrics of each stage with candidates their `path`s, and the `explanation` of its verdict.
pub fn complete_metrics(jobs: &[Job], plan: &mut Outcomes, store: &Store) {
    let has_candidates = |i: &usize| jobs[*i].inputs.keys().any(|slot| CANDIDATES.owns(slot));
    for i in plan.keys().copied().filter(has_candidates).collect::<Vec<_>>() {
        let Some(mut entry) = plan[&i].entry.clone() else { continue };
        let metrics = &mut entry.report.metrics;
        for candidate in metrics.get_mut("candidates").and_then(Value::as_array_mut).into_iter().flatten() {
            let job = candidate["name"].as_str().and_then(|name| candidate_job(&jobs[i], name));
            let folder = job.and_then(|job| plan[&job].key()).map(|key| store.files(key));
            candidate["path"] = json!(folder.as_ref().map(|folder| folder.to_string_lossy()));
        }
        if let Some(verdicts) = Verdicts::of(jobs, i, plan) {
            metrics.insert("explanation".into(), json!(verdicts.explain(&verdicts.ladder.chosen)));
        }
        plan.entry(i).and_modify(|outcome| outcome.entry = Some(entry));
    }
}
