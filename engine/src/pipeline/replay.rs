//! From the [record](super::record) of a run back to a pipeline.

use super::Pipeline;
use super::document::Document;
use super::layer::Layer;
use super::record::{HIDDEN, PATH};
use super::top::Top;
use crate::{Engine, Error, Override};
use gelato_base::settings::Settings;
use gelato_cache::{RunRecord, Store};
use serde_json::{Value, json};

impl Engine {
    /// The TOML that repeats a run. What its record hides is looked for in the pipeline's file as it is now, under
    /// `overrides`.
    #[doc(hidden)]
    pub fn repeating(&self, record: &RunRecord, overrides: &[Override]) -> Result<String, Error> {
        let store = self.read_only()?;
        let file = store.follow(&record.pipeline);
        let present = self.resolve(&file, overrides);
        let present = if overrides.is_empty() { present.ok() } else { Some(present?) };
        toml_text(record, &store, &|stage, setting, hash| {
            present.as_ref().and_then(|present| present.revealed(stage, setting, hash)).ok_or_else(|| {
                Error::invalid(format!(
                    "`{stage}.{setting}` could hold a secret, so only its hash was kept, and `{}` no longer has that value",
                    file.display()
                ))
                .hint(format!("give it as it was, with `--set {stage}.{setting}=…`"))
            })
        })
    }

    /// A pipeline that stands for a run, to read from. Its results are those that the run made, whatever has
    /// become of its files since.
    #[doc(hidden)]
    pub fn recorded(&self, record: &RunRecord) -> Result<Pipeline, Error> {
        let store = self.read_only()?;
        let file = store.follow(&record.pipeline);
        // Nothing is run, so a hash will do for a hidden value. A program's `settings` must be a table.
        let stand_in = |_: &str, setting: &str, hash: &Value| {
            Ok(if setting == "settings" { json!({"hash": hash}) } else { hash.clone() })
        };
        let document = Document {
            name: format!("run {}", record.id()).into(),
            text: toml_text(record, &store, &stand_in)?,
            folder: file.with_file_name("").into(),
        };
        let mut pipeline = Pipeline::of_layers(&file, vec![Layer::parse(&document)?], &[], self.catalogue)?;
        pipeline.recorded_keys = record.stages.iter().cloned().collect();
        // What the document does not show becomes an axis, so that a report never pools runs of other files as seeds.
        let is_an_axis = |name: &str| match name.rsplit_once('.') {
            Some((_, last)) => ["files", "revision"].contains(&last),
            None => Top::fields().iter().all(|field| field.name != name),
        };
        let axes = record.settings.iter().filter(|(name, _)| is_an_axis(name));
        pipeline.variants[0].values = axes.map(|(name, value)| (name.clone(), value.clone())).collect();
        if let Ok(present) = self.resolve(&file, &[]) {
            (pipeline.layout.labels, pipeline.layout.math) = (present.layout.labels, present.layout.math);
        }
        Ok(pipeline)
    }
}

impl Pipeline {
    /// The value of a stage's setting that has this hash, if any variant gives it.
    fn revealed(&self, stage: &str, setting: &str, hash: &Value) -> Option<Value> {
        let stages = self.declared().flat_map(|(_, declared)| declared.unwrap_or_default());
        stages.filter(|own| own.name == stage).find_map(|own| {
            let field = own.kind.fields.iter().find(|field| field.name == setting)?;
            let value = &own.settings.values[setting];
            (field.stored(value)? == *hash).then(|| value.clone())
        })
    }
}

/// Gives a hidden value, from its stage, its setting and its hash.
type Reveal<'a> = &'a dyn Fn(&str, &str, &Value) -> Result<Value, Error>;

fn toml_text(record: &RunRecord, store: &Store, reveal: Reveal) -> Result<String, Error> {
    let mut document = record.document.clone();
    for (stage, table) in document.get_mut("stages").and_then(Value::as_object_mut).into_iter().flatten() {
        for (setting, value) in table.as_object_mut().into_iter().flatten() {
            if let Some(hash) = value.get(HIDDEN) {
                *value = reveal(stage, setting, hash)?;
            }
        }
    }
    let text =
        toml::Value::try_from(as_written(&document.into(), store)).and_then(|own| toml::to_string(&own));
    text.map_err(|error| Error::invalid(format!("the record of run {} is damaged: {error}", record.id())))
}

/// The same value with absolute paths, and without the nulls that TOML lacks.
fn as_written(value: &Value, store: &Store) -> Value {
    match (value, value.get(PATH).and_then(Value::as_str)) {
        (_, Some(way)) => store.follow(way).to_string_lossy().into(),
        (Value::Array(items), _) => items.iter().map(|item| as_written(item, store)).collect(),
        (Value::Object(table), _) => {
            let given = table.iter().filter(|(_, own)| !own.is_null());
            given.map(|(name, own)| (name.clone(), as_written(own, store))).collect()
        }
        (other, _) => other.clone(),
    }
}
