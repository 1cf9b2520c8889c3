//! Finding a job's entry when the files that it read are not here, as in a copied cache.

use crate::pipeline::Job;
use anyhow::anyhow;
use gelato_cache::{Entry, Hash, History, Recipe, Store};
use gelato_stages::settings::Field;
use itertools::Itertools;
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;

pub const NOTE: &str =
    "its files are not here, so the results are those of the last run that read files of their names";

/// The entry that the job last made, if nothing but the files' folder has changed since.
pub fn last_entry(
    job: &Job,
    inputs: &BTreeMap<String, Hash>,
    history: &History,
    store: &Store,
) -> Option<Entry> {
    let fitting = |recipe: &Recipe| {
        let is_alike = recipe.kind == job.kind.name
            && recipe.inputs == *inputs
            && job.shared().all(|(name, value)| recipe.settings.get(name) == Some(&value));
        let entry = is_alike.then(|| store.recall(recipe.key()))??;
        let in_a_key =
            |field: &&Field| field.in_key(&job.settings) || recipe.settings.contains_key(field.name);
        job.kind
            .fields
            .iter()
            .filter(in_a_key)
            .all(|field| is_unchanged(field, job, &entry, store))
            .then_some(entry)
    };
    // Pinning an axis with `--set` changes the label.
    let by_label = history.get(&job.label()).and_then(fitting);
    by_label
        .or_else(|| history.values().unique_by(|recipe| recipe.key()).filter_map(fitting).exactly_one().ok())
}

fn is_unchanged(field: &Field, job: &Job, entry: &Entry, store: &Store) -> bool {
    let (now, before) = (&job.settings[field.name], entry.report.settings.get(field.name));
    match field.fingerprint(now, &|path| store.hash(path).map(String::from).map_err(|error| anyhow!(error))) {
        Ok(known) => {
            entry.recipe.settings.get(field.name) == Some(&known)
                || (job.awaits_download() && before == Some(now))
        }
        Err(_) => before.is_some_and(|before| without_folders(before) == without_folders(now)),
    }
}

fn without_folders(value: &Value) -> Value {
    match value {
        Value::String(path) => Path::new(path).file_name().unwrap_or_default().to_string_lossy().into(),
        Value::Array(items) => items.iter().map(without_folders).collect(),
        Value::Object(table) => {
            table.iter().map(|(name, own)| (name.clone(), without_folders(own))).collect()
        }
        other => other.clone(),
    }
}
