//! The files that a deployed policy needs.

mod c;
mod centres;
mod controller;
mod drift;
mod exportable;
mod formulas;
mod graphs;
mod guard;
mod layout;
mod model;
mod onnx;
mod policy;
mod program;
mod proto;
mod signal;
mod supervisor;
mod vectors;

pub use controller::controller;
pub(crate) use guard::penalty_on_centres;
pub use model::model_bundle;
pub use onnx::is_own_graph;
pub use signal::signal_graph;

use crate::kinds::{Context, WithGoal};
use anyhow::Result;
use gelato_control::{Controller, Dataset, Role};
use gelato_engine::kind::Metrics;
use gelato_evidence::judge::Judging;
use gelato_learn::policy::Policy;
use gelato_logs::numbered_names;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use supervisor::Calibration;
use vectors::TEST_VECTORS;

/// The version of `policy.json`.
const FORMAT: u32 = 1;

/// The name and the contents of each file.
type Files = Vec<(&'static str, Vec<u8>)>;

/// What an export, a trial and the runner know a policy by: the hash of its `policy.safetensors`.
pub fn policy_sha256(policy: &Policy) -> Result<String> {
    Ok(hex::encode(Sha256::digest(policy.arrays().into_bytes()?)))
}

fn digests(files: &Files) -> Value {
    files.iter().map(|(name, bytes)| (*name, hex::encode(Sha256::digest(bytes)))).collect()
}

/// The files for the policy in `context`. With the context of a penalty, they include a guard that searches at most
/// `guard_rows` centres. The supervisor is calibrated in the `judge`, if there is one. `hashes` are those of the stages
/// behind them, by name. `verdict` is the fields that say how far the policy can be trusted.
pub fn bundle(
    context: &Context,
    penalty: Option<&Context>,
    judge: Option<&Judging>,
    hashes: Value,
    verdict: Metrics,
    guard_rows: usize,
) -> Result<Files> {
    let policy: Policy = context.input()?;
    let width = policy.standardiser.mean.len();
    // A policy that was trained online has no dataset.
    let data =
        if context.has::<Dataset>() { Some(context.input::<WithGoal>()?.0.seen_by(&policy)?) } else { None };
    let schema = data.as_ref().map(|data| context.schema(data)).transpose()?;
    let observations = if let Some(data) = &data {
        vectors::observations(data)
    } else {
        policy
            .standardiser
            .undo(gelato_base::sampling::Seed::new(0).stream("test vectors", 0).normals(TEST_VECTORS, width))
    };
    let (actions, _) = policy.respond(&observations);
    let vectors: Vec<Value> = observations
        .iter()
        .zip(actions.iter())
        .map(|(observation, action)| json!({"observation": observation, "action": action}))
        .collect();
    let (obs_columns, action_columns) = match &schema {
        Some(schema) => (schema.policy_inputs(policy.history), schema.names_of(Role::Action)),
        None => (numbered_names("obs", width), numbered_names("action", policy.bounds.cols())),
    };
    let mut limits = data.as_ref().map_or_else(Vec::new, Dataset::logged_limits);
    if data.as_ref().is_some_and(|data| !data.is_limited_by(policy.controls())) {
        limits.iter_mut().for_each(|limit| limit.built_in = false);
    }
    let (controller_file, controller) = controller::controller(&policy, &obs_columns);
    let mut files = vec![
        ("policy.onnx", policy::policy(&policy)),
        ("policy.safetensors", policy.arrays().into_bytes()?),
        ("controller.onnx", controller_file),
    ];
    let calibration = match &data {
        Some(data) if data.obs_dim() == width => Calibration::new(&policy, data, judge),
        _ => Calibration::none(&policy.layout()),
    };
    let names = [&obs_columns[..policy.layout().reading], &action_columns];
    let (supervised, supervisor) = supervisor::supervised(&policy, &calibration, names);
    files.extend(supervised);
    let (guard_files, guard) = penalty
        .map(|penalty| guard::guard(penalty, Some(&policy), guard_rows))
        .transpose()?
        .flatten()
        .unzip();
    files.extend(guard_files.into_iter().flatten());
    let mut description = json!({
        "format": FORMAT,
        "gelato": env!("CARGO_PKG_VERSION"),
        "input": graphs::OBSERVATION,
        "output": graphs::ACTION,
        "status_output": policy::STATUS,
        "obs_columns": obs_columns,
        "action_columns": action_columns,
        "action_low": policy.bounds.low,
        "action_high": policy.bounds.high,
        "history": policy.history,
        "sample_period": schema.as_ref().and_then(|schema| schema.time_step),
        "limits": limits,
        "controller": controller,
        "supervisor": supervisor,
        "schema": schema,
        "sha256": digests(&files),
        "hashes": hashes,
        "test_vectors": vectors,
        "guard": guard,
    });
    verdict.into_iter().for_each(|(name, value)| description[name] = value);
    files.push(("policy.json", format!("{description:#}\n").into_bytes()));
    Ok(files)
}
