//! The records of finished runs. They are never pushed, and garbage collection keeps all that a named one made.

use crate::{FORMAT, Hash, NewerFormat, Store, disk};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

/// The hexadecimal digits of a run's id.
const ID_DIGITS: usize = 12;

/// One variant of a pipeline, all of whose stages had a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    pub format: u32,
    /// The way [from the cache](Store::way_to) to the pipeline's file.
    pub pipeline: String,
    /// When it first finished, in microseconds since 1970.
    pub finished: u64,
    /// Each stage's name and key, after all that it read.
    pub stages: Vec<(String, Hash)>,
    /// What runs are told apart by.
    pub settings: Map<String, Value>,
    /// What it can be repeated from.
    pub document: Map<String, Value>,
}

impl RunRecord {
    /// The same whenever one file asks for the same results.
    pub fn id(&self) -> String {
        format!("{:.ID_DIGITS$}", Hash::of_data(&(&self.pipeline, &self.stages)).to_string())
    }
}

impl Store {
    /// The way from the cache to a path, which holds when both move together.
    pub fn way_to(&self, path: &Path) -> String {
        let path = disk::in_real_folder(path).unwrap_or_else(|_| path.to_owned());
        disk::path_from(&self.real_root(), &path).to_string_lossy().into_owned()
    }

    /// Where such a way leads.
    pub fn follow(&self, way: &str) -> PathBuf {
        disk::follow(&self.real_root(), way.as_ref())
    }

    fn real_root(&self) -> PathBuf {
        self.root.canonicalize().unwrap_or_else(|_| self.root.clone())
    }

    fn run_file(&self, id: &str, extension: &str) -> PathBuf {
        self.root.join("runs").join(format!("{id}.{extension}"))
    }

    /// The ids that have a file with this extension.
    fn ids_with(&self, extension: &str) -> Result<Vec<String>> {
        let id = |path: PathBuf| {
            let stem = path.file_stem()?.to_str()?;
            let is_an_id = stem.len() == ID_DIGITS && stem.chars().all(|c| c.is_ascii_hexdigit());
            (is_an_id && path.extension()? == extension).then(|| stem.to_owned())
        };
        Ok(disk::list(&self.root.join("runs"))?.into_iter().filter_map(id).collect())
    }

    pub fn run_ids(&self) -> Result<Vec<String>> {
        self.ids_with("json")
    }

    pub fn run(&self, id: &str) -> Result<RunRecord> {
        let path = self.run_file(id, "json");
        let bytes = fs::read(&path).with_context(|| format!("cannot read `{}`", path.display()))?;
        let json: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        ensure!(json["format"].as_u64().is_none_or(|format| format <= FORMAT.into()), NewerFormat(path));
        let record = serde_json::from_value(json).ok().filter(|record: &RunRecord| record.id() == id);
        record.with_context(|| format!("`{}` is damaged", path.display()))
    }

    /// A run that is known already keeps its date.
    pub fn add_run(&self, mut record: RunRecord) -> Result<()> {
        let id = record.id();
        match self.run(&id) {
            Ok(known) => {
                record.finished = known.finished;
                if record == known {
                    return Ok(());
                }
            }
            Err(error) if error.is::<NewerFormat>() => return Ok(()),
            Err(_) => {}
        }
        disk::replace(&self.run_file(&id, "json"), &[&serde_json::to_vec(&record)?])
    }

    /// By the run's id.
    pub fn run_names(&self) -> Result<BTreeMap<String, String>> {
        let named = |id: String| {
            let path = self.run_file(&id, "name");
            let name = fs::read(&path).with_context(|| format!("cannot read `{}`", path.display()))?;
            Ok((id, String::from_utf8_lossy(&name).trim().to_owned()))
        };
        self.ids_with("name")?.into_iter().map(named).collect()
    }

    /// Gives a run this name in place of any other, or takes its name away.
    pub fn name_run(&self, id: &str, name: Option<&str>) -> Result<()> {
        let path = self.run_file(id, "name");
        match name {
            Some(name) => disk::replace(&path, &[name.as_bytes()]),
            None => Ok(disk::clear(&path)?),
        }
    }

    /// The keys of every named run. It fails rather than leave out those of one that cannot be read.
    pub fn keys_of_named_runs(&self) -> Result<HashSet<Hash>> {
        let mut keys = HashSet::new();
        for (id, name) in self.run_names()? {
            let record = self.run(&id).with_context(|| {
                format!(
                    "cannot tell what the run `{name}` needs; run it again, or `gelato runs unname {name}`"
                )
            })?;
            keys.extend(record.stages.into_iter().map(|(_, key)| key));
        }
        Ok(keys)
    }
}
