//! Recorded results of every kind and method, which may change only with a revision.

use crate::support::Project;
use gelato_base::arrays::{Arrays, Matrix, stats};
use gelato_learn::policy::Policy;
use gelato_stages::kinds::registry;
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
[stages.assessment]
needs = ['policy']
episodes = 8
[stages.eval]
needs = ['policy']
[stages.import]
file = 'theirs.safetensors'
[stages.command]
makes = 'policy'
command = 'cp theirs.safetensors {output}/policy.safetensors'
";

/// With the log of [`crate::trust::tank`].
const REGULATED: &str = "[stages]
dataset = { source = 'tank.csv', columns = { obs = ['level'], action = ['valve'] }, reward = '-abs(next(level) - 0.3)' }
system = {}
policy.algorithm = 'pid'
";

const ES: &str = "policy.algorithm=es policy.steps=3 policy.rollouts=4";
const GEODESIC: &str = "penalty.distance=geodesic penalty.k=2 penalty.geodesic_steps=2 dataset.collect=[{policy='detour-walker',steps=200}]";

/// A stage, some overrides, its revision under them, and its [`figure`].
const RECORDED: &[(&str, &str, u64, f64)] = &[
    ("behaviour", "", 2, 0.1397),
    ("import", "", 1, 0.5),
    ("command", "", 2, 0.5),
    ("dataset", "", 4, 0.5158),
    ("dataset", "dataset.history=2", 4, 0.4937),
    ("model", "", 2, 1.1206),
    ("model", "model.early_stopping=true model.full_rows=8000", 2, 0.9671),
    ("model", "model.forward_members=2 model.layer_norm=true model.unroll=2", 2, 0.9904),
    ("model", "model.method=ensemble", 2, 0.2669),
    ("variance", "", 1, 50.0997),
    ("variance", "variance.method=rbf variance.centres=8", 1, 0.6005),
    ("embed", "", 1, 0.5649),
    ("index", "", 2, 0.9750),
    ("index", "index.method=exact", 2, 1.0000),
    ("penalty", "", 4, 0.1004),
    ("penalty", "penalty.scaling=global", 4, 0.1303),
    ("penalty", "penalty.scaling=max", 4, 0.5591),
    ("penalty", "penalty.distance=euclidean", 4, 0.1136),
    ("penalty", "penalty.distance=variance", 4, 0.0105),
    ("penalty", GEODESIC, 4, 0.2203),
    ("judge", "", 2, 0.7363),
    ("policy", "", 9, 0.0922),
    ("policy", "model.method=ensemble", 9, 0.0832),
    ("policy", "policy.doubt_quantile=0.5 policy.return_steps=3", 9, 0.0901),
    ("policy", "policy.algorithm=bc", 9, 0.1074),
    ("policy", ES, 9, 0.0387),
    ("policy", "policy.algorithm=iql", 9, 0.1261),
    ("policy", "policy.algorithm=td3-bc", 9, 0.0926),
    ("policy", "policy.conservative_weight=5", 9, 0.1003),
    ("policy", "model.method=ensemble policy.lambda=0 policy.inconsistency_weight=10", 9, 0.0836),
    ("system", "", 2, 0.01002),
    ("policy", "policy.algorithm=pid", 9, 0.0695),
    ("policy", "policy.algorithm=mpc", 9, 0.0758),
    ("policy", "policy.algorithm=descent policy.steps=20", 9, 0.0675),
    ("assessment", "", 5, 18.5644),
    ("choice", "", 6, 18.5644),
    ("eval", "", 4, 12.4948),
    ("eval", "eval.estimate=true", 4, 36.8120),
    ("atlas", "", 1, 0.6505),
    ("novelty", "", 1, 0.3663),
];

/// One figure of a stage's result, which unlike its hash survives another processor's rounding.
fn figure(stage: &Value) -> f64 {
    let (metrics, folder) = (&stage["metrics"], Path::new(stage["path"].as_str().unwrap()));
    let open = |name: &str| Arrays::open(&folder.join(format!("{name}.safetensors"))).unwrap();
    let size = |values: &[f32]| stats::mean(values.iter().map(|x| x.abs()));
    let metric = match stage["kind"].as_str().unwrap() {
        "policy" if metrics["tuning"].is_object() => &metrics["tuning"]["cost"],
        "system" => &metrics["equations"][0]["error"],
        "policy" | "behaviour" | "import" | "command" => {
            let policy = Policy::read(&open("policy"), &gelato_nn::host()).unwrap();
            return size(policy.actions(&Matrix::new(vec![-0.8, 0.0, 0.0, 0.8, 0.6, 0.5], 2), None).values());
        }
        "dataset" => return size(open("dataset").matrix("observations").unwrap().values()),
        "embed" => return size(open("embed").matrix("codes").unwrap().values()),
        "model" => &metrics["five_step_error"],
        "variance" => &metrics["held_out_loss"],
        "index" => &metrics["recall"],
        "penalty" => &metrics["held_out_penalty"],
        "judge" => &metrics["relative_error"],
        "assessment" => &metrics["judged_return"],
        "choice" => &metrics["candidates"][0]["judged_return"],
        "eval" => metrics.get("estimated_return").unwrap_or(&metrics["mean_return"]),
        "atlas" => &metrics["geodesic_correlation"],
        _ => &metrics["auroc"],
    };
    metric.as_f64().unwrap()
}

fn revision(project: &Project, stage: &Value) -> u64 {
    let entry = project.read(&format!(".gelato/entries/{}/entry.json", stage["key"].as_str().unwrap()));
    serde_json::from_str::<Value>(&entry).unwrap()["recipe"]["revision"].as_u64().unwrap()
}

/// If this fails because results were meant to change, raise the kind's revision and record both here.
/// Otherwise users would go on reading results that the code no longer gives.
#[test]
fn results_change_only_with_a_revision() {
    let project = Project::new();
    project.write("theirs.safetensors", crate::programs::constant_policy([0.5, -0.5]));
    project.write("tank.csv", crate::trust::tank(true).read("tank.csv"));
    let mut drifted = Vec::new();
    for &(kind, overrides, revision, recorded) in RECORDED {
        match kind {
            "atlas" | "novelty" => project.write("p.toml", PICTURES),
            _ if kind == "system"
                || ["=pid", "=mpc", "=descent"].iter().any(|own| overrides.contains(own)) =>
            {
                project.write("p.toml", REGULATED);
            }
            _ => project.extend(EVERY_OTHER_KIND),
        }
        let sets = overrides.split_whitespace().flat_map(|setting| ["--set", setting]);
        let stage = project.run(&sets.chain(["--until", kind]).collect::<Vec<_>>()).stage(kind);
        let (declared, measured) = (self::revision(&project, &stage), figure(&stage));
        if declared != revision || (measured / recorded - 1.0).abs() > 1e-2 {
            drifted.push(format!(
                "{kind} under `{overrides}` has revision {declared} and the figure {measured:.4}"
            ));
        }
    }
    assert!(drifted.is_empty(), "{drifted:#?}");
}

/// On a plant with a limit: each candidate's doubt, and the ends of its interval.
const VERDICTS: &[(&str, &str, [f64; 2])] = &[
    ("clone", "no_clear_gain", [-52.62, -26.98]),
    ("best-clone", "", [-35.91, -14.73]),
    ("bold", "", [-32.16, 0.95]),
    ("tight", "", [-33.54, -12.89]),
];
const CHOICE_REVISION: u64 = 6;

#[test]
fn verdicts_change_only_with_a_revision() {
    let project = crate::trust::tank(false);
    let settings = "dataset.limits=['level<=0.6'] model.steps=300 model.learning_rate=0.01 \
                    best-clone.imitation_share=0.02 bold.steps=300 bold.learning_rate=0.005 bold.discount=0.5";
    let sets = settings.split_whitespace().flat_map(|setting| ["--set", setting]);
    let stage = project.run(&sets.chain(["--until", "policy"]).collect::<Vec<_>>()).stage("policy");
    assert_eq!(revision(&project, &stage), CHOICE_REVISION);
    let candidates = stage["metrics"]["candidates"].as_array().unwrap();
    assert_eq!(candidates.len(), VERDICTS.len(), "{candidates:#?}");
    for (own, (name, doubt, ends)) in candidates.iter().zip(VERDICTS) {
        assert_eq!([own["name"].as_str(), own["doubt"].as_str().or(Some(""))], [Some(*name), Some(*doubt)]);
        for (end, recorded) in ["judged_return_low", "judged_return_high"].iter().zip(ends) {
            assert!((own[end].as_f64().unwrap() - recorded).abs() < 0.6, "{candidates:?}");
        }
    }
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
