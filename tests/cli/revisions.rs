//! Recorded results of every kind and method, which may change only with a revision.

use crate::support::Project;
use gelato_stages::arrays::{Arrays, Matrix, stats};
use gelato_stages::kinds::registry;
use gelato_stages::nn::DeviceKind;
use gelato_stages::policy::Policy;
use serde_json::Value;
use std::path::Path;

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

/// A stage, some overrides, its revision under them, and its [`figure`].
const RECORDED: &[(&str, &str, u64, f64)] = &[
    ("behaviour", "", 2, 2.40120),
    ("dataset", "", 1, 1.48883),
    ("dataset", "dataset.history=2", 1, 1.47464),
    ("model", "", 1, 4.35402),
    ("model", "model.early_stopping=true model.full_rows=8000", 1, 4.18649),
    ("model", "model.method=ensemble", 1, 24.06665),
    ("variance", "", 1, 0.65070),
    ("variance", "variance.method=rbf variance.centres=8", 1, 3.32666),
    ("embed", "", 1, 0.84490),
    ("index", "", 2, 0.70768),
    ("index", "index.method=exact", 2, 0.98024),
    ("penalty", "", 3, 1.39517),
    ("penalty", "penalty.scaling=global", 3, 0.68062),
    ("penalty", "penalty.scaling=max", 3, 0.68062),
    ("penalty", "penalty.distance=euclidean", 4, 1.10670),
    ("penalty", "penalty.distance=variance", 4, 0.68062),
    ("penalty", GEODESIC, 3, 1.71117),
    ("judge", "", 1, 3.00643),
    ("policy", "", 4, 8.26673),
    ("policy", "model.method=ensemble", 4, 8.26664),
    ("policy", "policy.algorithm=bc", 5, 8.28080),
    ("policy", ES, 5, 16.27208),
    ("choice", "", 1, 1.33238),
    ("eval", "", 1, 1.91772),
    ("eval", "eval.estimate=true", 1, 2.07622),
    ("atlas", "", 1, 2.81196),
    ("novelty", "", 1, 1.73016),
];

/// One figure of a stage's result, which unlike its hash survives another processor's rounding.
fn figure(stage: &Value) -> f64 {
    let (metrics, folder) = (&stage["metrics"], Path::new(stage["path"].as_str().unwrap()));
    let open = |name: &str| Arrays::open(&folder.join(format!("{name}.safetensors"))).unwrap();
    let size = |values: &[f32]| stats::mean(values.iter().map(|x| x.abs()));
    let metric = match stage["kind"].as_str().unwrap() {
        "policy" | "behaviour" => {
            let policy = Policy::read(&open("policy"), &DeviceKind::Cpu.open().unwrap()).unwrap();
            return size(policy.act(&Matrix::new(vec![-0.8, 0.0, 0.0, 0.8, 0.6, 0.5], 2), None).values());
        }
        "dataset" => return size(open("dataset").matrix("observations").unwrap().values()),
        "embed" => return size(open("embed").matrix("codes").unwrap().values()),
        "model" => &metrics["five_step_error"],
        "variance" => &metrics["held_out_loss"],
        "index" => &metrics["recall"],
        "penalty" => &metrics["held_out_penalty"],
        "judge" => &metrics["relative_error"],
        "choice" => &metrics["candidates"][0]["judged_return"],
        "eval" => metrics.get("estimated_return").unwrap_or(&metrics["mean_return"]),
        "atlas" => &metrics["geodesic_correlation"],
        _ => &metrics["auroc"],
    };
    metric.as_f64().unwrap()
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
        let measured = figure(&stage);
        if declared != revision || (measured / recorded - 1.0).abs() > 1e-2 {
            drifted.push(format!(
                "{kind} under `{overrides}` has revision {declared} and the figure {measured:.4}"
            ));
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
