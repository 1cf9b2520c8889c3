//! What someone who signs for a controller needs to know: what it was asked to do, from which logs, and how it did on the plant.

use super::trial_file::{self, TrialFile};
use crate::{Error, Pipeline};
use gelato_control::Schema;
use gelato_engine::plan::{Outcomes, refresh};
use gelato_evidence::review::{Record, SourceRecord, TrialRecord};
use gelato_stages::kinds::other_columns;
use serde::Deserialize;
use serde_json::Value;

/// That of the policy with this hash, which was trained on the job `dataset` of the `plan`.
pub fn record(pipeline: &Pipeline, plan: &Outcomes, dataset: usize, policy: &str) -> Result<Record, Error> {
    let (settings, mut plan) = (&pipeline.jobs[dataset].settings, plan.clone());
    refresh(&pipeline.jobs, &mut plan);
    let metrics = plan[&dataset]
        .entry
        .as_ref()
        .map(|entry| Value::from(entry.report.metrics.clone()))
        .unwrap_or_default();
    let source = |(at, own): (usize, &Value)| SourceRecord {
        name: own["name"].as_str().unwrap_or_default().to_owned(),
        steps: own["steps"].as_u64().unwrap_or(0),
        sha256: Deserialize::deserialize(&metrics["read_from"][at]["sha256"]).ok(),
        period: Deserialize::deserialize(&metrics["read_from"][at]["period"]).ok(),
    };
    let mut trials = Vec::new();
    for number in trial_file::numbers(pipeline) {
        // The folder may be the user's own, so a file is read only if it names this policy.
        let path = trial_file::path(pipeline, number);
        if !std::fs::read_to_string(&path).is_ok_and(|text| text.contains(policy)) {
            continue;
        }
        let trial = TrialFile::read(&path)?;
        if let Some((finding, measured)) =
            trial.finding().zip(trial.measured).filter(|_| trial.policy.as_deref() == Some(policy))
        {
            trials.push(TrialRecord { number, finding, measured });
        }
    }
    let schema = Schema::deserialize(&metrics["schema"]).ok().filter(|_| settings.contains_key("source"));
    let limits = metrics["limits"].as_array().into_iter().flatten();
    Ok(Record {
        gelato: env!("CARGO_PKG_VERSION"),
        policy: policy.to_owned(),
        reward: settings.get("reward").and_then(Value::as_str).map(str::to_owned),
        limits: limits.filter_map(|own| Some(own["limit"].as_str()?.to_owned())).collect(),
        other_columns: schema.map(|schema| other_columns(settings, &schema)).unwrap_or_default(),
        sources: metrics["sources"].as_array().into_iter().flatten().enumerate().map(source).collect(),
        trials,
    })
}
