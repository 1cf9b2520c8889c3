//! The record that lies beside a stage's files.

use crate::{Hash, Recipe};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

/// The version of the cache's layout and of its records.
pub const FORMAT: u32 = 1;

/// What is known of a run apart from its files. None of it is hashed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// The settings as resolved, whether in the key or not, in a form that is fit to be shared.
    pub settings: Map<String, Value>,
    pub metrics: Map<String, Value>,
    pub notes: Vec<String>,
    pub seconds: f64,
    /// Identifies the source code that made the files.
    pub source: String,
    /// The name of the processor that made them, which decides their rounding. Older entries lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub processor: Option<String>,
    /// Whether its files hold what a user may want kept on this machine. Older entries do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub private: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub format: u32,
    pub recipe: Recipe,
    pub files: BTreeMap<String, Hash>,
    /// The hash of `files`, which stands for this output in the recipes that read it.
    pub output: Hash,
    #[serde(flatten)]
    pub report: Report,
}

impl Entry {
    /// What `output` would be if it did not have this file.
    pub fn output_without(&self, file: &str) -> Hash {
        if !self.files.contains_key(file) {
            return self.output;
        }
        Hash::of_data(&self.files.iter().filter(|(name, _)| *name != file).collect::<BTreeMap<_, _>>())
    }
}
