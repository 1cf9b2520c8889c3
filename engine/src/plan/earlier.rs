//! Finding what an earlier release stored for a job.
//!
//! Keys change from release to release, so such an entry is known by its record. It is of the job's kind, it read the
//! same bytes, and it agrees with the job on every setting that it knew of.

use crate::pipeline::{Job, Pipeline};
use gelato_base::settings::Field;
use gelato_cache::{Entry, Recipe, Store};
use gelato_programs::FILE;
use serde_json::Value;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

/// The cache's records that other source code made, by their kind. They are read when a key is first missed.
#[derive(Default)]
pub struct Earlier(OnceLock<HashMap<String, Vec<Entry>>>);

/// A job as it is now.
pub struct Wanted<'a> {
    pub pipeline: &'a Pipeline,
    pub job: usize,
    pub recipe: &'a Recipe,
    /// The recipe's settings, before any was concealed.
    pub fingerprints: &'a BTreeMap<String, Value>,
    pub inputs: &'a BTreeMap<&'a str, &'a Entry>,
}

impl Earlier {
    /// The recipes of the job's entries under other keys than its present one, the latest revision first.
    pub fn recipes(&self, wanted: &Wanted, store: &Store) -> Vec<&Recipe> {
        let by_kind = self.0.get_or_init(|| {
            let mut by_kind = HashMap::<_, Vec<_>>::new();
            for mut entry in
                store.records().filter(|entry| entry.report.source != wanted.job().catalogue.source)
            {
                entry.report.metrics.clear();
                by_kind.entry(entry.recipe.kind.clone()).or_default().push(entry);
            }
            by_kind
        });
        let of_its_kind = by_kind.get(&wanted.recipe.kind).into_iter().flatten();
        let has_its_inputs = wanted.job().reads(wanted.inputs, &wanted.pipeline.jobs);
        let mut found: Vec<_> = of_its_kind
            .filter(|entry| has_its_inputs(&entry.recipe) && wanted.is_met_by(entry))
            .map(|entry| &entry.recipe)
            .collect();
        found.sort_by_cached_key(|recipe| {
            (Reverse((recipe.revision, recipe.settings.len())), recipe.key().to_string())
        });
        found.dedup();
        found
    }
}

impl Wanted<'_> {
    fn job(&self) -> &Job {
        &self.pipeline.jobs[self.job]
    }

    fn is_met_by(&self, old: &Entry) -> bool {
        let job = self.job();
        let has_a_say = |field: &&Field| !field.run_only && field.applies(&job.settings);
        old.recipe.revision <= self.recipe.revision
            && job.kind.fields.iter().filter(has_a_say).all(|field| self.agrees_on(field, old))
            && self.agrees_on_the_rest(old)
            && old.recipe != *self.recipe
    }

    fn holds(&self, name: &str, old: &Value) -> bool {
        [self.fingerprints, &self.recipe.settings].iter().any(|now| now.get(name) == Some(old))
    }

    /// Whether a release's bundled pipeline gave a setting this value, and the user gives it none.
    fn was_bundled(&self, field: &Field, old: &Value) -> bool {
        let Job { name, catalogue, .. } = self.job();
        let was_given =
            old.as_f64().is_some_and(|old| catalogue.once_bundled.contains(&(name, field.name, old)));
        was_given && self.pipeline.is_bundled(self.job, field.name) == Some(true)
    }

    fn agrees_on(&self, field: &Field, old: &Entry) -> bool {
        let now = &self.job().settings[field.name];
        match (old.recipe.settings.get(field.name), old.report.settings.get(field.name)) {
            (Some(keyed), _) if self.holds(field.name, keyed) => true,
            (_, Some(resolved)) if field.was.as_ref() == Some(resolved) && *now == field.default => true,
            (_, Some(resolved)) if self.was_bundled(field, resolved) => true,
            (_, Some(resolved)) => resolved == now && !field.names_files(now),
            (_, None) if now == field.default_among(&self.job().settings) => true,
            // The setting is newer than the entry. A bundled pipeline may have taken it up since, which is a correction.
            (_, None) => !field.added_later && !self.pipeline.is_users(self.job, field.name),
        }
    }

    /// The parts of a key that are not the kind's settings, such as `env`. It may cover files that it once did not.
    fn agrees_on_the_rest(&self, old: &Entry) -> bool {
        let is_no_setting = |name: &&String| {
            !self.job().settings.contains_key(*name) && !old.report.settings.contains_key(*name)
        };
        let mut names = old.recipe.settings.keys().chain(self.fingerprints.keys()).filter(is_no_setting);
        names.all(|name| {
            old.recipe.settings.get(name).map_or(name.starts_with(FILE), |old| self.holds(name, old))
        })
    }
}
