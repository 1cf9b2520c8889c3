//! Looking into a pipeline: its graph, and where each setting came from.

use super::{Job, Pipeline};
use crate::Error;
use gelato_cache::Hash;
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

/// A stage in the graph. One that several variants share is there once.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageNode {
    /// Its name in the pipeline file.
    pub name: String,
    /// Its name, and in a sweep its values.
    pub label: String,
    /// What it does.
    pub kind: &'static str,
    /// The stages that it reads, by their places in the graph, which are before its own.
    pub inputs: Vec<usize>,
}

/// A setting, as all the files and overrides together leave it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ResolvedSetting {
    /// Its name in the stage's table, or at the top level.
    pub name: &'static str,
    /// `null` where the stage works it out itself.
    pub value: Value,
    /// A file and a line as in `demo.toml:12`, a flag, or `default`.
    pub from: String,
    /// Whether it is in the stage's key.
    pub in_key: bool,
}

impl Pipeline {
    /// Every stage, each after all that it reads.
    pub fn graph(&self) -> Vec<StageNode> {
        let node = |job: &Job| StageNode {
            name: job.name.clone(),
            label: job.label(),
            kind: job.kind.name,
            inputs: job.inputs.values().copied().sorted().dedup().collect(),
        };
        self.jobs.iter().map(node).collect()
    }

    /// For each stage of the [graph](Self::graph), the key that it would have if each input's hash were
    /// that input's own fingerprint. It needs no run, and changes whenever anything upstream does.
    pub fn fingerprints(&self) -> Result<Vec<String>, Error> {
        let mut keys: Vec<Hash> = Vec::new();
        for job in &self.jobs {
            let inputs = job.inputs.iter().map(|(name, &input)| (name.clone(), keys[input])).collect();
            keys.push(job.recipe(inputs, &Hash::of_file)?.key());
        }
        Ok(keys.into_iter().map(String::from).collect())
    }

    /// The settings that have a say in a job: the top-level ones that it uses, and then its own.
    #[doc(hidden)]
    pub fn settings(&self, job: usize) -> Vec<ResolvedSetting> {
        let (stage, variant) = &self.sources[job];
        let top = &self.variants[*variant].shared.top.places;
        let from = |place: Option<_>| place.map_or_else(|| "default".to_owned(), ToString::to_string);
        let job = &self.jobs[job];
        let shared = job.shared().map(|(name, value)| ResolvedSetting {
            name,
            value,
            from: from(top.get(name)),
            in_key: true,
        });
        let own = job.kind.fields.iter().filter(|field| field.applies(&job.settings)).map(|field| {
            let inherited = top.get(field.name).filter(|_| field.inherited);
            ResolvedSetting {
                name: field.name,
                value: job.settings[field.name].clone(),
                from: from(stage.settings.places.get(field.name).or(inherited)),
                in_key: field.in_key(&job.settings),
            }
        });
        shared.chain(own).collect()
    }
}
