//! Finding a job's entry when the files that it read are not here, as in a copied cache.

use crate::pipeline::{Job, conceal};
use anyhow::anyhow;
use gelato_base::settings::Field;
use gelato_cache::{Entry, History, Recipe, Store};
use itertools::Itertools;
use std::collections::BTreeMap;

pub const NOTE: &str =
    "its files are not here, so the results are those of the last run that read files of their names";

/// The entry that the job last made, if nothing but the files' folder has changed since.
pub fn last_entry(
    job: &Job,
    jobs: &[Job],
    inputs: &BTreeMap<&str, &Entry>,
    history: &History,
    store: &Store,
) -> Option<Entry> {
    let shared = conceal(job.kind, job.shared().map(|(name, value)| (name.to_owned(), value)).collect());
    let has_its_inputs = job.reads(inputs, jobs);
    let fitting = |recipe: &Recipe| {
        let is_alike = recipe.kind == job.kind.name
            && has_its_inputs(recipe)
            && shared.iter().all(|(name, value)| recipe.settings.get(name) == Some(value));
        let entry = is_alike.then(|| store.recall(recipe.key()))??;
        // A setting that is newer than the entry says nothing against it.
        let in_a_key = |field: &&Field| {
            let is_known =
                entry.report.settings.contains_key(field.name) || job.settings[field.name] != field.default;
            (field.in_key(&job.settings) && is_known) || recipe.settings.contains_key(field.name)
        };
        job.kind
            .fields
            .iter()
            .filter(in_a_key)
            .all(|field| is_unchanged(field, job, &entry, store))
            .then_some(entry)
    };
    // Pinning an axis with `--set` changes the label.
    let by_label = history.get(&job.stored_label()).and_then(fitting);
    by_label
        .or_else(|| history.values().unique_by(|recipe| recipe.key()).filter_map(fitting).exactly_one().ok())
}

fn is_unchanged(field: &Field, job: &Job, entry: &Entry, store: &Store) -> bool {
    let (now, before) = (&job.settings[field.name], entry.report.settings.get(field.name));
    match field.fingerprint(now, &|path| store.hash(path).map(String::from).map_err(|error| anyhow!(error))) {
        Ok(known) => {
            entry
                .recipe
                .settings
                .get(field.name)
                .is_some_and(|own| *own == known || *own == field.concealed(known))
                || (job.awaits_download() && before == Some(now))
        }
        Err(_) => before.is_some_and(|before| field.stored(before) == field.stored(now)),
    }
}
