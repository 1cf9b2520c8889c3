//! Recorded results of every kind and method, which may change only with a revision.

use crate::support::Project;
use gelato_stages::kinds::registry;
use serde_json::Value;

/// A small pipeline with the two kinds that draw pictures.
pub const PICTURES: &str = "
env = 'four-rooms'
[stages.dataset]
collect = [{ policy = 'random', steps = 1000 }]
[stages.other]
kind = 'dataset'
seed = 1
collect = [{ policy = 'random', steps = 100 }]
[stages.model]
needs = ['dataset']
steps = 60
latent_dim = 2
hidden = [16]
forward_hidden = [16]
[stages.variance]
steps = 30
hidden = [16]
[stages.atlas]
[stages.novelty]
needs = ['variance', 'other']
states = 20
";

const EVERY_OTHER_KIND: &str = "
[stages.policy]
population = 4
clone_steps = 20
[stages.behaviour]
steps = 50
hidden = [16]
warmup_steps = 200
[stages.judge]
steps = 100
hidden = [16]
[stages.choice]
needs = { clone = 'policy', candidates = 'policy' }
episodes = 8
[stages.eval]
needs = ['policy']
";

const ES: &str = "policy.algorithm=es policy.steps=3 policy.rollouts=4";
const GEODESIC: &str = "penalty.distance=geodesic penalty.k=2 penalty.geodesic_steps=2 dataset.collect=[{policy='detour-walker',steps=200}]";

/// A stage, some overrides, its revision under them, and the size of what it wrote.
const RECORDED: &[(&str, &str, u64, f64)] = &[
    ("behaviour", "", 2, 0.0),
    ("dataset", "", 1, 0.0),
    ("dataset", "dataset.history=2", 1, 0.0),
    ("model", "", 1, 0.0),
    ("model", "model.early_stopping=true model.full_rows=8000", 1, 0.0),
    ("model", "model.method=ensemble", 1, 0.0),
    ("variance", "", 1, 0.0),
    ("variance", "variance.method=rbf variance.centres=8", 1, 0.0),
    ("embed", "", 1, 0.0),
    ("index", "", 2, 0.0),
    ("index", "index.method=exact", 2, 0.0),
    ("penalty", "", 3, 0.0),
    ("penalty", "penalty.scaling=global", 3, 0.0),
    ("penalty", "penalty.scaling=max", 3, 0.0),
    ("penalty", "penalty.distance=euclidean", 4, 0.0),
    ("penalty", "penalty.distance=variance", 4, 0.0),
    ("penalty", GEODESIC, 3, 0.0),
    ("judge", "", 1, 0.0),
    ("policy", "", 4, 0.0),
    ("policy", "policy.envelope_weight=2", 4, 0.0),
    ("policy", "model.method=ensemble", 4, 0.0),
    ("policy", "policy.algorithm=bc", 5, 0.0),
    ("policy", ES, 5, 0.0),
    ("choice", "", 1, 0.0),
    ("eval", "", 1, 0.0),
    ("eval", "eval.estimate=true", 2, 0.0),
    ("atlas", "", 1, 0.0),
    ("novelty", "", 1, 0.0),
];

fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        Value::Object(table) => table.values().flat_map(numbers).collect(),
        other => Vec::from_iter(other.as_f64()),
    }
}

/// One number for a stage's results, which unlike their hash survives another processor's rounding: the sum over
/// its arrays of their mean magnitude. For the kinds that write no arrays, it is that of their metrics.
fn size(stage: &Value) -> f64 {
    let magnitude =
        |values: Vec<f64>| values.iter().map(|x| x.abs().ln_1p()).sum::<f64>() / values.len().max(1) as f64;
    if stage["kind"] == "choice" {
        return magnitude(numbers(&stage["metrics"]["candidates"]));
    }
    let mut total = 0.0;
    for file in std::fs::read_dir(stage["path"].as_str().unwrap()).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        let Ok(arrays) = safetensors::SafeTensors::deserialize(&bytes) else { continue };
        for (_, array) in arrays.iter().filter(|(_, array)| array.dtype() == safetensors::Dtype::F32) {
            let values = array.data().as_chunks().0.iter().map(|&bytes| f64::from(f32::from_le_bytes(bytes)));
            total += magnitude(values.filter(|x| x.abs() < 1e9).collect());
        }
    }
    if total > 0.0 { total } else { magnitude(numbers(&stage["metrics"])) }
}

/// If this fails because results were meant to change, raise the kind's revision and record both here.
/// Otherwise users would go on reading results that the code no longer gives.
#[test]
fn results_change_only_with_a_revision() {
    let project = Project::new();
    let mut drifted = Vec::new();
    for &(kind, overrides, revision, recorded) in RECORDED {
        match kind {
            "atlas" | "novelty" => project.write("p.toml", PICTURES),
            _ => project.extend(EVERY_OTHER_KIND),
        }
        let sets = overrides.split_whitespace().flat_map(|setting| ["--set", setting]);
        let stage = project.run(&sets.chain(["--until", kind]).collect::<Vec<_>>()).stage(kind);
        let entry = project.read(&format!(".gelato/entries/{}/entry.json", stage["key"].as_str().unwrap()));
        let declared = serde_json::from_str::<Value>(&entry).unwrap()["recipe"]["revision"].clone();
        let measured = size(&stage);
        if declared != revision || (measured / recorded - 1.0).abs() > 1e-3 {
            drifted
                .push(format!("{kind} under `{overrides}` has revision {declared} and size {measured:.5}"));
        }
    }
    assert!(drifted.is_empty(), "{drifted:#?}");
}

#[test]
fn every_kind_and_method_has_a_recorded_result() {
    for kind in registry() {
        let rows: Vec<_> = RECORDED.iter().filter(|row| row.0 == kind.name).collect();
        assert!(!rows.is_empty(), "`{}` has none", kind.name);
        let selectors =
            kind.fields.iter().filter(|field| ["method", "algorithm", "distance"].contains(&field.name));
        for field in selectors {
            // faiss is an optional feature.
            for choice in field.choices.iter().filter(|&&choice| field.default != choice && choice != "faiss")
            {
                let setting = format!("{}.{}={choice}", kind.name, field.name);
                assert!(rows.iter().any(|row| row.1.contains(&setting)), "`{setting}` has none");
            }
        }
    }
}
