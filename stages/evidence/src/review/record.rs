//! What a controller was asked to do, from which logs, and how it did on the plant.

use crate::trial::Measured;
use serde::Serialize;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Record {
    /// The version.
    pub gelato: &'static str,
    /// The SHA-256 of its `policy.safetensors`.
    pub policy: String,
    /// The formula, where there is one.
    pub reward: Option<String>,
    pub limits: Vec<String>,
    /// Those that the pipeline reads and the controller does not. A run must log them too.
    pub other_columns: Vec<String>,
    pub sources: Vec<SourceRecord>,
    pub trials: Vec<TrialRecord>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SourceRecord {
    pub name: String,
    pub steps: u64,
    pub sha256: Option<String>,
    /// Its first time and its last, as they were written.
    pub period: Option<[String; 2]>,
}

#[derive(Clone, Debug, Serialize)]
pub struct TrialRecord {
    pub number: usize,
    /// As a paragraph.
    pub finding: String,
    #[serde(flatten)]
    pub measured: Measured,
}
