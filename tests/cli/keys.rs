//! What is in a stage's key, and what is not.

use crate::fixture::Table;
use crate::support::{Project, STAGES};
use gelato_stages::kinds::registry;
use gelato_stages::settings::Field;
use serde_json::{Value, json};

/// A valid value that neither the default nor the tiny pipeline has.
fn another(field: &Field) -> String {
    match (field.name, &field.default) {
        ("source", _) => json!("data.hdf5"),
        ("collect", _) => return "[{ policy = 'random', steps = 2000 }]".to_owned(),
        ("columns", _) => return "{ time = 'at' }".to_owned(),
        ("frames", _) => json!(8),
        ("samples" | "elites", _) => json!(6),
        ("sampling", _) => json!("iid"),
        ("discount", _) => json!(0.37),
        ("discrete", _) => json!(false),
        ("reward" | "time_format" | "separator" | "mirror" | "sha256", _) => json!("x"),
        (_, default) if !field.choices.is_empty() => {
            json!(field.choices.iter().find(|choice| default != **choice))
        }
        (_, Value::Bool(flag)) => json!(!flag),
        (_, Value::Array(_)) => json!([7]),
        (_, number) if number.is_f64() => json!(0.37),
        _ => json!(7),
    }
    .to_string()
}

#[test]
fn c1_every_setting_changes_its_key_but_for_run_only_ones_and_those_of_other_methods() {
    let project = Project::new();
    project.write("data.hdf5", two_action_table().hdf5());
    project.extend("[stages.behaviour]\n[stages.eval]\nneeds = ['policy']");
    project.run(&["--until", "eval"]);
    let inert = |base: &[&str], kinds: &[&str]| {
        let key = |stage: &str, extra: &[&str]| {
            project.status(&[base, extra, &["--until", stage]].concat()).text(stage, "key")
        };
        let mut names = Vec::new();
        for kind in registry().iter().filter(|kind| kinds.contains(&kind.name)) {
            let before = key(kind.name, &[]);
            let unchanged = |field: &&Field| {
                key(kind.name, &["--set", &format!("{}.{}={}", kind.name, field.name, another(field))])
                    == before
            };
            names.extend(
                kind.fields.iter().filter(unchanged).map(|field| format!("{}.{}", kind.name, field.name)),
            );
        }
        names.join(" ")
    };
    assert_eq!(
        inert(&[], &[&["behaviour"][..], &STAGES].concat()),
        "behaviour.checkpoint_seconds dataset.discrete dataset.step_limit dataset.columns dataset.reward \
         dataset.missing dataset.max_gap dataset.time_format dataset.separator dataset.decimal \
         dataset.header_line dataset.mirror dataset.sha256 model.members model.elites model.patience \
         model.checkpoint_seconds variance.centres variance.radius variance.checkpoint_seconds \
         penalty.geodesic_steps penalty.geodesic_segments penalty.geodesic_coefficients penalty.geodesic_optimiser \
         policy.population policy.sampling policy.sigma policy.checkpoint_seconds eval.checkpoint_seconds"
    );
    assert_eq!(
        inert(&["--set", "dataset.source=data.hdf5"], &["dataset"]),
        "dataset.source dataset.seed dataset.task dataset.frames dataset.mirror dataset.sha256"
    );
    assert_eq!(
        inert(&["--set", "variance.method=rbf"], &["variance"]),
        "variance.method variance.hidden variance.checkpoint_seconds"
    );
    assert_eq!(
        inert(&["--set", "index.method=exact"], &["index"]),
        "index.method index.lists index.probes index.seed"
    );
}

/// A table of the shapes that `detour` has.
fn two_action_table() -> Table {
    let mut table = Table::walk(3, 10);
    table.0.insert("actions", (vec![0.0; 60], 2));
    table
}

#[test]
fn c1_top_level_settings_reach_only_the_stages_that_use_them() {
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
fn c2_deleting_a_value_reruns_and_spelling_out_a_default_does_not() {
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
fn c3_spelling_order_names_and_place_are_not_in_any_key() {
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
fn c4_new_bytes_rerun_even_with_the_same_size_and_mtime_and_a_touch_does_not() {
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
