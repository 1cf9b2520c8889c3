//! The files that a deployed policy needs.

mod onnx;

use crate::agent::Policy;
use crate::data::Dataset;
use crate::kinds::Artifact;
use crate::nn::DeviceKind;
use anyhow::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::path::Path;

/// The version of `policy.json`.
const FORMAT: u32 = 1;
const TEST_VECTORS: usize = 5;

/// Where a policy came from.
pub struct Provenance<'a> {
    /// The folder of its dataset, and that stage's metrics. A policy trained online has none.
    pub dataset: Option<(&'a Path, &'a Value)>,
    /// Hashes of the stages behind it, by name.
    pub hashes: Value,
}

/// The name and contents of each file, for the policy that is stored in `folder`.
pub fn bundle(folder: &Path, provenance: Provenance) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let device = DeviceKind::Cpu.open()?;
    let policy = Policy::load(folder, &device)?;
    let mut files =
        vec![("policy.onnx", onnx::model(&policy)), ("policy.safetensors", policy.arrays().into_bytes()?)];

    let width = policy.standardiser.mean.len();
    let observations = match provenance.dataset {
        Some((folder, _)) => {
            let logged = Dataset::load(folder, &device)?.logs.observations;
            logged.select((0..logged.rows()).step_by(logged.rows().div_ceil(TEST_VECTORS)))
        }
        None => policy
            .standardiser
            .undo(crate::sampling::Seed::new(0).stream("test vectors", 0).normals(TEST_VECTORS, width)),
    };
    let actions = policy.act(&observations, None);
    let vectors: Vec<Value> = observations
        .iter()
        .zip(actions.iter())
        .map(|(observation, action)| json!({"observation": observation, "action": action}))
        .collect();
    let columns = |stem: &str, count: usize| match provenance.dataset {
        Some((_, metrics)) => metrics[format!("{stem}_columns")].clone(),
        None => (0..count).map(|i| format!("{stem}_{i}")).collect(),
    };
    let sha256 =
        |bytes: &[u8]| Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let description = json!({
        "format": FORMAT,
        "gelato": env!("CARGO_PKG_VERSION"),
        "input": onnx::INPUT,
        "output": onnx::OUTPUT,
        "obs_columns": columns("obs", width),
        "action_columns": columns("action", policy.bounds.cols()),
        "action_low": policy.bounds.low,
        "action_high": policy.bounds.high,
        "history": policy.history,
        "sha256": files.iter().map(|(name, bytes)| (*name, sha256(bytes))).collect::<Value>(),
        "hashes": provenance.hashes,
        "test_vectors": vectors,
    });
    files.push(("policy.json", format!("{description:#}\n").into_bytes()));
    Ok(files)
}
