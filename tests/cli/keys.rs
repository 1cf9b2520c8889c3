//! What is in a stage's key, and what is not.

use crate::fixture::Table;
use crate::programs::constant_policy;
use crate::support::{Project, STAGES};
use gelato_base::sampling::{Seed, Stream};
use gelato_base::settings::Field;
use gelato_stages::kinds::registry;
use serde_json::{Value, json};

/// A valid value that is not the `present` one, and that is small enough to run.
fn another(field: &Field, present: &Value, stream: &mut Stream) -> String {
    let (count, share) = (6 + 2 * stream.below(4), 0.4 + f64::from(stream.uniform(0.1)));
    let others: Vec<_> = field.choices.iter().filter(|choice| present != **choice).collect();
    match (field.name, present) {
        ("source" | "appended", _) => json!("data.hdf5"),
        ("collect", _) => return format!("[{{ policy = 'random', steps = {count}00 }}]"),
        ("columns", _) => return "{ time = 'at' }".to_owned(),
        ("frames", _) => json!(8),
        ("sampling", _) => json!("iid"),
        ("elites" | "degree", _) => json!(2),
        ("discount" | "doubt_quantile", _) => json!(share),
        ("discrete", _) => json!(false),
        ("start_from_clone" | "reencode", _) => json!(true),
        ("limits" | "where" | "baseline", _) => json!("obs_0 <= 1"),
        ("ahead", _) => return "{ obs_0 = 2 }".to_owned(),
        ("derived", _) => return "{ twice = '2 * obs_0' }".to_owned(),
        ("command" | "own_penalty", _) => json!("true again"),
        ("sources", _) => json!("data.hdf5"),
        ("settings", _) => return "{ n = 1 }".to_owned(),
        ("makes", _) => json!("policy"),
        ("incumbent", _) => json!("policy"),
        ("confidence", _) => json!(0.9),
        ("file" | "start_from", _) => json!("other.safetensors"),
        ("resample", _) => json!("5min"),
        ("action_low", _) => json!(-2),
        ("task", _) => json!("detour"),
        ("method", _) if field.choices.contains(&"faiss") => json!("exact"),
        ("reward" | "time_format" | "separator" | "mirror" | "sha256", _) => json!("x"),
        ("hold" | "sheet" | "categories" | "blanks", _) => json!("x"),
        _ if !others.is_empty() => json!(others[stream.below(others.len())]),
        (_, Value::Bool(flag)) => json!(!flag),
        (_, Value::Array(_)) => json!([count]),
        (_, number) if number.is_f64() => json!(share),
        _ => json!(8 * count),
    }
    .to_string()
}

/// A stage of every kind, each small enough to run in a moment.
const EVERY_KIND: &str = "
[stages.policy]
rollouts = 20
population = 4
clone_steps = 5
steps = 4
[stages.penalty]
k = 3
[stages.eval]
needs = ['policy']
[stages.behaviour]
steps = 20
hidden = [8]
warmup_steps = 50
[stages.system]
[stages.judge]
steps = 20
hidden = [8]
[stages.choice]
needs = { clone = 'policy', candidates = 'policy' }
episodes = 8
[stages.assessment]
needs = ['policy']
episodes = 8
[stages.import]
file = 'theirs.safetensors'
[stages.command]
command = 'true'
";

/// For each kind, the overrides under which its settings are tried: one for each of its methods.
const CONTEXTS: &[(&str, &[&str])] = &[
    ("behaviour", &[]),
    ("dataset", &[]),
    ("dataset", &["dataset.source=other.hdf5"]),
    ("model", &[]),
    ("model", &["model.method=ensemble", "model.elites=1"]),
    ("variance", &[]),
    ("variance", &["variance.method=rbf", "variance.centres=4"]),
    ("embed", &[]),
    ("index", &[]),
    ("index", &["index.method=exact"]),
    ("penalty", &[]),
    ("penalty", &["penalty.scaling=global"]),
    ("penalty", &["penalty.distance=euclidean"]),
    ("penalty", &["penalty.distance=variance"]),
    ("penalty", &["penalty.distance=geodesic", "penalty.geodesic_steps=1", "dataset.source=other.hdf5"]),
    ("system", &[]),
    ("judge", &[]),
    ("policy", &[]),
    ("policy", &["policy.algorithm=bc"]),
    ("policy", &["policy.algorithm=es"]),
    ("policy", &["policy.algorithm=iql"]),
    ("policy", &["policy.algorithm=td3-bc"]),
    ("policy", &["policy.algorithm=pid"]),
    ("policy", &["policy.algorithm=descent"]),
    ("import", &[]),
    ("command", &[]),
    ("assessment", &[]),
    ("choice", &[]),
    ("eval", &[]),
    ("eval", &["eval.estimate=true"]),
];

/// Gives each setting of a stage another value, and reruns the stage wherever its key stays the same.
fn check_every_setting(project: &Project, kind: &str, context: &[&str]) {
    let mut base: Vec<String> = context.iter().map(|setting| format!("--set={setting}")).collect();
    base.push(format!("--until={kind}"));
    let base: Vec<&str> = base.iter().map(String::as_str).collect();
    let before = project.run(&base).stage(kind);
    let entry = project.read(&format!(".gelato/entries/{}/entry.json", before["key"].as_str().unwrap()));
    let present = &serde_json::from_str::<Value>(&entry).unwrap()["settings"];
    let mut stream = Seed::new(0).stream(&base.concat(), 0);
    for field in &registry().iter().find(|info| info.name == kind).unwrap().fields {
        let setting = format!("{kind}.{}=", field.name);
        if context.iter().any(|given| given.starts_with(&setting)) {
            continue;
        }
        let setting = format!("--set={setting}{}", another(field, &present[field.name], &mut stream));
        let changed = [&base[..], &[&setting]].concat();
        if project.status(&changed).stage(kind)["key"] == before["key"] {
            assert!(field.run_only || field.only.is_some(), "{setting} is not in the key");
            let forced = project.run(&[&changed[..], &["-f", kind]].concat()).stage(kind);
            assert_eq!(forced["state"], "ran");
            assert_eq!(forced["output"], before["output"], "{setting} changes the bytes under {context:?}");
        }
    }
}

#[test]
fn two_values_of_any_setting_give_different_keys_or_else_the_same_bytes() {
    let project = Project::new();
    project.write("data.hdf5", two_action_table().hdf5());
    project.write("other.hdf5", two_action_table().map("rewards", |_, x| x + 1.0).hdf5());
    project.write("theirs.safetensors", constant_policy([0.0; 2]));
    project.write("other.safetensors", constant_policy([0.5; 2]));
    project.extend(EVERY_KIND);
    CONTEXTS.iter().for_each(|(kind, context)| check_every_setting(&project, kind, context));

    project.write("p.toml", crate::revisions::PICTURES);
    ["atlas", "novelty"].iter().for_each(|kind| check_every_setting(&project, kind, &[]));
    let tried = |name| ["atlas", "novelty"].contains(&name) || CONTEXTS.iter().any(|(kind, _)| *kind == name);
    assert!(registry().iter().all(|kind| tried(kind.name)));
}

/// A table of the shapes that `detour` has.
fn two_action_table() -> Table {
    let mut table = Table::walk(3, 10);
    table.0.insert("actions", (vec![0.0; 60], 2));
    table
}

#[test]
fn top_level_settings_reach_only_the_stages_that_use_them() {
    let project = Project::new();
    project.run(&[]);
    let stale = |setting| project.status(&["--set", setting]).those("stale");
    assert_eq!(stale("seed=1"), ["model"]);
    assert_eq!(stale("device=cuda"), ["model"]);
    assert_eq!(stale("env_version=1"), ["dataset"]);
    assert_eq!(
        project.status(&["--set", "checkpoint_seconds=1", "--set", "env_timeout_seconds=1"]).those("cached"),
        STAGES
    );
}

#[test]
fn deleting_a_value_reruns_and_spelling_out_a_default_does_not() {
    let project = Project::new();
    project.extend("[stages.policy]\nlambda = 2");
    project.run(&[]);
    project.extend("");
    let deleted = project.run(&[]);
    assert_eq!(deleted.those("ran"), ["policy", "eval"]);
    assert_eq!(deleted.text("policy", "reason"), "lambda: 2.0 -> 1.0");
    project.extend("seed = 0\n[stages.policy]\nlambda = 1.0\n[stages.index]\nmethod = 'ivf'\nseed = 0");
    assert_eq!(project.run(&[]).those("cached"), STAGES);
}

#[test]
fn spelling_order_names_and_place_are_not_in_any_key() {
    let project = Project::new();
    project.write("data.hdf5", two_action_table().hdf5());
    project.extend("[stages.dataset]\nsource = 'data.hdf5'\n[stages.policy]\nlearning_rate = 2e-3\nlambda = 3\nhorizon = 10");
    project.run(&[]);
    project.extend(
        "# A comment.\n[stages.agent]\nkind = 'policy'\nhorizon = 1e1\nlambda = 3.0 # Another.\nlearning_rate = 0.002\n\
         rollout_every = 30\nrollouts = 600\nbatch_size = 32\nhidden = [16]\nsteps = 60\n\
         [stages.policy]\nenabled = false\n[stages.dataset]\nsource = './renamed.h5'",
    );
    std::fs::rename(project.path("data.hdf5"), project.path("renamed.h5")).unwrap();
    let elsewhere = Project::new();
    std::fs::rename(project.path(""), elsewhere.path("moved")).unwrap();
    let run =
        elsewhere.gelato(&["run", "moved/p.toml", "--json", "--cache-dir", "moved/.gelato"]).expect(0, &[]);
    assert_eq!(run.those("cached").len(), 8);
    assert_eq!(run.text("agent", "kind"), "policy");
}

#[test]
fn new_bytes_rerun_even_with_the_same_size_and_mtime_and_a_touch_does_not() {
    let project = Table::walk(4, 50).project();
    let open = || std::fs::File::options().write(true).open(project.path("data.hdf5")).unwrap();
    // Only the hash of a file that has settled is remembered, and that memory is what is tested.
    std::thread::sleep(std::time::Duration::from_millis(3100));
    let until = ["--until", "model"];
    project.run(&until);
    let before = open().metadata().unwrap();
    project.write("data.hdf5", Table::walk(4, 50).map("rewards", |i, x| if i == 7 { 5.0 } else { x }).hdf5());
    open().set_modified(before.modified().unwrap()).unwrap();
    assert_eq!(open().metadata().unwrap().len(), before.len());
    let changed = project.run(&until);
    assert_eq!(changed.those("ran"), ["dataset", "model"]);
    assert_eq!(changed.text("dataset", "reason"), "source changed");
    open().set_modified(std::time::SystemTime::now()).unwrap();
    assert_eq!(project.run(&until).those("cached"), ["dataset", "model"]);
}
