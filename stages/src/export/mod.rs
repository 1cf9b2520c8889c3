//! The files that a deployed policy needs.

mod graphs;
mod guard;
mod onnx;
mod proto;

use crate::agent::Policy;
use crate::data::source::sha256_hex;
use crate::data::{Dataset, numbered_names};
use crate::geometry::PenaltyTable;
use crate::kinds::Context;
use anyhow::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// The version of `policy.json`.
const FORMAT: u32 = 1;
const TEST_VECTORS: usize = 5;

/// Where a policy came from.
pub struct Provenance {
    /// The metrics of its dataset. A policy trained online has none.
    pub dataset: Option<Value>,
    /// Hashes of the stages behind it, by name.
    pub hashes: Value,
}

/// The name and contents of each file, for the policy in `context`. If a penalty is there too, they
/// include a guard that searches at most `guard_rows` logged steps.
pub fn bundle(
    context: &Context,
    provenance: Provenance,
    guard_rows: usize,
) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let policy: Policy = context.input()?;
    let mut files =
        vec![("policy.onnx", graphs::policy(&policy)), ("policy.safetensors", policy.arrays().into_bytes()?)];
    let (file, guard) = context
        .has::<PenaltyTable>()
        .then(|| guard::guard(context, &policy.bounds, guard_rows))
        .transpose()?
        .unzip();
    files.extend(file.map(|file| ("guard.onnx", file)));

    let width = policy.standardiser.mean.len();
    let observations = if context.has::<Dataset>() {
        let logged = context.input::<Dataset>()?.logs.observations;
        logged.select((0..logged.rows()).step_by(logged.rows().div_ceil(TEST_VECTORS)))
    } else {
        policy
            .standardiser
            .undo(crate::sampling::Seed::new(0).stream("test vectors", 0).normals(TEST_VECTORS, width))
    };
    let actions = policy.act(&observations, None);
    let vectors: Vec<Value> = observations
        .iter()
        .zip(actions.iter())
        .map(|(observation, action)| json!({"observation": observation, "action": action}))
        .collect();
    let columns = |stem: &str, count: usize| match &provenance.dataset {
        Some(metrics) => metrics[format!("{stem}_columns")].clone(),
        None => numbered_names(stem, count).into(),
    };
    let description = json!({
        "format": FORMAT,
        "gelato": env!("CARGO_PKG_VERSION"),
        "input": graphs::OBSERVATION,
        "output": graphs::ACTION,
        "obs_columns": columns("obs", width),
        "action_columns": columns("action", policy.bounds.cols()),
        "action_low": policy.bounds.low,
        "action_high": policy.bounds.high,
        "history": policy.history,
        "sha256": files.iter().map(|(name, bytes)| (*name, sha256_hex(Sha256::new_with_prefix(bytes)))).collect::<Value>(),
        "hashes": provenance.hashes,
        "test_vectors": vectors,
        "guard": guard,
    });
    files.push(("policy.json", format!("{description:#}\n").into_bytes()));
    Ok(files)
}
