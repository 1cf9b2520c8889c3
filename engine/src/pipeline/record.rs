//! Writing down each finished variant of a pipeline.
//!
//! A record's `document` is the variant as one file that extends nothing. Like an entry, it has no secret and no
//! folder's path: `{"$path": …}` is the way from the cache to a file, and `{"$hidden": …}` the hash of what a
//! program is handed.

use super::resolve::Resolved;
use super::stage::{self, Declared};
use super::top::Top;
use super::{Job, Pipeline, Variant};
use crate::Error;
use crate::plan::Outcomes;
use gelato_base::settings::{Field, Settings, Values};
use gelato_cache::{FORMAT, Hash, Recipe, RunRecord, Store};
use gelato_programs::FILE;
use serde_json::{Value, json};
use std::path::Path;
use std::time::UNIX_EPOCH;

pub(super) const PATH: &str = "$path";
pub(super) const HIDDEN: &str = "$hidden";

impl Pipeline {
    /// The stages of each variant as they were declared, with those that are left out.
    pub(super) fn declared(&self) -> impl Iterator<Item = (&Variant, Result<Vec<Declared>, Error>)> {
        self.variants.iter().zip(self.sweep.variants()).map(|(variant, (_, layers))| {
            (variant, stage::declare(&layers, &variant.shared.top.values, self.catalogue))
        })
    }

    /// Records each variant all of whose stages have a result.
    pub(crate) fn record_runs(&self, outcomes: &Outcomes, store: &Store) -> anyhow::Result<()> {
        let (pipeline, top_fields) = (store.way_to(&self.file), Top::fields());
        for (variant, declared) in self.declared() {
            let made = |i: &usize| Some((&self.jobs[*i], &outcomes.get(i)?.entry.as_ref()?.recipe));
            let Some(made) = variant.jobs.iter().map(made).collect::<Option<Vec<_>>>() else { continue };
            let (declared, top) = (declared?, &variant.shared.top);

            let mut settings: Values =
                self.sweep.named_axes().map(|axis| (axis.to_owned(), variant.values[axis].clone())).collect();
            for field in top_fields.iter().filter(|field| !field.run_only) {
                settings.entry(field.name).or_insert_with(|| top.values[field.name].clone());
            }
            for (job, recipe) in &made {
                let Some(stage) = declared.iter().find(|stage| stage.name == job.name) else { continue };
                add_settings(&mut settings, stage, &declared);
                settings.insert(format!("{}.files", job.name), files_hash(job, recipe));
                settings.insert(format!("{}.revision", job.name), recipe.revision.into());
            }

            let mut document = given(&top_fields, top, store);
            let tables = declared.iter().map(|stage| (stage.name.clone(), table(stage, store)));
            document.insert("stages".into(), tables.collect());
            store.add_run(RunRecord {
                format: FORMAT,
                pipeline: pipeline.clone(),
                finished: UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64,
                stages: made.iter().map(|(job, recipe)| (job.name.clone(), recipe.key())).collect(),
                settings,
                document,
            })?;
        }
        Ok(())
    }
}

/// Adds a stage's settings, each under the name that `--set` would change it by. So one edit is one difference: a
/// seed that follows the top-level one is null, and what a choice pins in its candidates is the choice's.
fn add_settings(all: &mut Values, stage: &Declared, declared: &[Declared]) {
    let Resolved { values, places } = &stage.settings;
    let chooser = declared.iter().find(|other| stage.wiring.candidate_of.as_ref() == Some(&other.name));
    all.insert(format!("{}.kind", stage.name), stage.kind.name.into());
    all.insert(format!("{}.needs", stage.name), json!(stage.wiring.needs));
    for field in stage.kind.fields.iter().filter(|field| field.applies(values)) {
        let (Some(value), place) = (field.stored(&values[field.name]), places.get(field.name)) else {
            continue;
        };
        let pinned_by = chooser.filter(|own| place.is_some() && own.settings.places.get(field.name) == place);
        if let Some(chooser) = chooser {
            all.entry(format!("{}.{}", chooser.name, field.name)).or_insert(Value::Null);
        }
        let name = format!("{}.{}", pinned_by.unwrap_or(stage).name, field.name);
        all.insert(name, if field.inherited && place.is_none() { Value::Null } else { value });
    }
}

/// It stands for the contents of all the data and the code that a job read. It is null where it read none.
fn files_hash(job: &Job, recipe: &Recipe) -> Value {
    let names_files =
        |name: &str| job.deciding().any(|(field, value)| field.name == name && field.names_files(value));
    let read = recipe.settings.iter().filter(|(name, _)| name.starts_with(FILE) || names_files(name));
    let read: Vec<_> = read.collect();
    (!read.is_empty()).then(|| format!("#{:.12}", Hash::of_data(&read).to_string())).into()
}

fn table(stage: &Declared, store: &Store) -> Value {
    let wiring = &stage.wiring;
    let parts = [
        ("kind", json!(wiring.kind), wiring.kind.is_some()),
        ("needs", json!(wiring.needs), !wiring.needs.each().is_empty()),
        ("candidate_of", json!(wiring.candidate_of), wiring.candidate_of.is_some()),
        ("enabled", json!(wiring.enabled), !wiring.enabled),
        ("plants_only", json!(wiring.plants_only), wiring.plants_only),
    ];
    let parts = parts.into_iter().filter(|part| part.2).map(|(name, value, _)| (name.to_owned(), value));
    let mut own = given(&stage.kind.fields, &stage.settings, store);
    own.retain(|_, value| wiring.enabled || value.get(HIDDEN).is_none());
    parts.chain(own).collect()
}

/// The settings that were given and can change a result.
fn given(fields: &[Field], Resolved { values, places }: &Resolved, store: &Store) -> Values {
    let recorded = |field: &Field| {
        let value = &values[field.name];
        let recorded = match field.stored(value)? {
            stored if field.private && stored != *value => json!({HIDDEN: stored}),
            _ if field.names_files(value) => with_ways(value, store),
            stored => stored,
        };
        Some((field.name.to_owned(), recorded))
    };
    fields.iter().filter(|field| places.contains_key(field.name)).filter_map(recorded).collect()
}

fn with_ways(value: &Value, store: &Store) -> Value {
    match value {
        Value::String(path) if Path::new(path).has_root() => json!({PATH: store.way_to(path.as_ref())}),
        Value::Array(items) => items.iter().map(|item| with_ways(item, store)).collect(),
        Value::Object(table) => {
            table.iter().map(|(name, own)| (name.clone(), with_ways(own, store))).collect()
        }
        other => other.clone(),
    }
}
