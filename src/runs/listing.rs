//! Runs side by side: the settings that tell them apart, and what each measured.

use crate::Error;
use crate::report::{HEADLINES, add_judged_return};
use gelato_cache::{RunRecord, Store};
use gelato_engine::kind::is_a_timing;
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value};
use std::time::{Duration, UNIX_EPOCH};

/// What is shown of a choice beside the headline metrics.
const OF_A_CHOICE: [&str; 2] = ["chosen", "verdict"];
/// The last second of the year 9999, after which no date can be written.
const LAST_SECOND: u64 = 253_402_300_799;

/// One variant of a pipeline, all of whose stages had a result.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Run {
    /// It is the same whenever one file asks for the same results.
    pub id: String,
    /// Garbage collection keeps the results of a run that has one.
    pub name: Option<String>,
    /// When it first finished, as in `2025-01-31T09:30:00Z`.
    pub date: String,
    /// The path of its pipeline's file.
    pub pipeline: String,
    /// Its value of each setting in which the runs differ, or null. `STAGE.files` is a hash of the data and the code
    /// that a stage read.
    pub settings: Map<String, Value>,
    /// Its value of each metric that is shown, or null.
    pub metrics: Map<String, Value>,
}

/// It serialises as the document that `gelato runs --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunListing {
    /// The oldest first. All have the same names in their `settings` and their `metrics`.
    pub runs: Vec<Run>,
    /// What the user should know beside them.
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// Two runs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Each has the metrics of any stage in which they differ, as in `penalty.scale`.
    pub runs: [Run; 2],
}

/// A run's metrics that are single values, as in `eval.mean_return`.
struct Measured {
    all: Map<String, Value>,
    /// The stage that it is judged by: its first evaluation, or else its last stage.
    scored: String,
}

impl Measured {
    fn new(record: &RunRecord, store: &Store) -> Self {
        let (mut all, mut evaluation) = (Map::new(), None);
        for (stage, key) in &record.stages {
            let Some(mut entry) = store.recall(*key) else { continue };
            evaluation = evaluation.or((entry.recipe.kind == "eval").then_some(stage));
            add_judged_return(&mut entry.report.metrics);
            let single = entry.report.metrics.into_iter().filter(|(_, x)| !x.is_array() && !x.is_object());
            all.extend(single.map(|(name, value)| (format!("{stage}.{name}"), value)));
        }
        let scored = evaluation.or(record.stages.last().map(|(stage, _)| stage));
        Self { all, scored: scored.cloned().unwrap_or_default() }
    }

    fn get(&self, metric: &str) -> Option<&Value> {
        let own = self.all.get(&format!("{}.{metric}", self.scored));
        own.or(self.all.get(metric)).filter(|value| !value.is_null())
    }

    fn of_scored(&self) -> impl Iterator<Item = &str> {
        self.all.keys().filter_map(|name| name.strip_prefix(&self.scored)?.strip_prefix('.'))
    }
}

/// The settings whose values differ among the runs that have them. A stage that only some runs have differs in
/// its `kind`.
fn differing(records: &[RunRecord]) -> Vec<&str> {
    let differs = |name: &&String| {
        let values = records.iter().map(|record| record.settings.get(*name));
        !values.filter(|value| value.is_some() || name.ends_with(".kind")).all_equal()
    };
    records
        .iter()
        .flat_map(|record| record.settings.keys())
        .unique()
        .filter(differs)
        .map(String::as_str)
        .collect()
}

fn rows(
    records: &[RunRecord],
    measured: &[Measured],
    metrics: &[&str],
    store: &Store,
) -> Result<Vec<Run>, Error> {
    let (settings, names) = (differing(records), store.run_names()?);
    let cell = |name: &str, value: Option<&Value>| (name.to_owned(), value.cloned().unwrap_or_default());
    let row = |(record, measured): (&RunRecord, &Measured)| {
        let finished =
            UNIX_EPOCH + Duration::from_micros(record.finished).min(Duration::from_secs(LAST_SECOND));
        Run {
            id: record.id(),
            name: names.get(&record.id()).cloned(),
            date: humantime::format_rfc3339_seconds(finished).to_string(),
            pipeline: store.follow(&record.pipeline).to_string_lossy().into_owned(),
            settings: settings.iter().map(|&name| cell(name, record.settings.get(name))).collect(),
            metrics: metrics.iter().map(|&name| cell(name, measured.get(name))).collect(),
        }
    };
    Ok(records.iter().zip(measured).map(row).collect())
}

impl RunListing {
    pub(super) fn new(records: &[RunRecord], asked: &[String], store: &Store) -> Result<Self, Error> {
        let measured = records.iter().map(|record| Measured::new(record, store)).collect_vec();
        let is_known = |metric: &&str| measured.iter().any(|own| own.get(metric).is_some());
        let of_scored = || measured.iter().flat_map(Measured::of_scored).unique();
        let mut metrics = asked.iter().map(String::as_str).collect_vec();
        if let Some(unknown) = metrics.iter().find(|metric| !measured.is_empty() && !is_known(metric)) {
            let all = measured.iter().flat_map(|own| own.all.keys()).map(String::as_str).unique();
            let known = if unknown.contains('.') { all.collect_vec() } else { of_scored().collect() };
            return Err(Error::invalid(format!("no run has a metric `{unknown}`")).suggest(unknown, known));
        }
        if metrics.is_empty() {
            metrics = HEADLINES.into_iter().chain(OF_A_CHOICE).filter(is_known).collect();
        }
        if metrics.is_empty() {
            let is_a_figure =
                |name: &&str| measured.iter().any(|own| own.get(name).is_some_and(Value::is_f64));
            metrics = of_scored().filter(|name| is_a_figure(name) && !is_a_timing(name)).collect();
        }
        Ok(Self { runs: rows(records, &measured, &metrics, store)?, notes: Vec::new() })
    }
}

impl Comparison {
    pub(super) fn new(records: &[RunRecord; 2], store: &Store) -> Result<Self, Error> {
        let measured = records.each_ref().map(|record| Measured::new(record, store));
        let differs = |name: &&str| !is_a_timing(name) && measured[0].get(name) != measured[1].get(name);
        let names = measured.iter().flat_map(|own| own.all.keys()).map(String::as_str).unique();
        let runs = rows(records, &measured, &names.filter(differs).collect_vec(), store)?;
        Ok(Self { runs: runs.try_into().expect("there is a row for each record") })
    }
}
