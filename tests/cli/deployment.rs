//! From logs with no simulator to estimates and an exported policy.

use crate::data::{TRAIN, policy};
use crate::fixture::Table;
use crate::python::PYTHON;
use crate::support::{Project, STAGES, assert_has};
use gelato_base::arrays::{Arrays, Matrix};
use gelato_base::sampling::Seed;
use gelato_learn::model::{Dynamics, LatentModel};
use gelato_nn as nn;
use serde_json::{Value, json};

#[test]
fn without_a_simulator_eval_gives_estimates_and_says_so() {
    let project = Table::walk(30, 20).map("rewards", |_, _| 300.0).project();
    let run = project.run(&["--set", "eval.discount=0.5"]);
    assert_eq!(run.those("ran"), STAGES);
    let metrics = &run.stage("eval")["metrics"];
    assert!(metrics["estimated"] == true && metrics.get("mean_return").is_none());
    for name in ["estimated_return", "estimated_return_low", "estimated_return_high", "logged_return"] {
        assert!((run.metric("eval", name) - 600.0).abs() < 0.01, "{metrics}");
    }
    assert!(
        metrics["model_error"].as_array().unwrap().len() == 2
            && (0.0..=1.0).contains(&run.metric("eval", "off_data_share"))
    );
    assert_has(
        &project.gelato(&["run", "p.toml"]).stdout,
        &["estimates from the logs, not measurements", "95% interval"],
    );
}

#[test]
fn terminals_with_no_known_rule_are_learned() {
    let mut table = Table::walk(100, 20);
    let actions = table.values("actions").clone();
    let project = table.map("terminals", |row, _| f64::from(actions[row] > 0.7)).project();
    let run =
        project.run(&["--until", "model", "--set", "model.steps=2000", "--set", "model.learning_rate=0.01"]);
    assert_has(&run.notes("model"), &["a termination head is learned"]);
    let device = gelato_nn::host();
    let model =
        LatentModel::read(&Arrays::open(&run.file("model", "model.safetensors")).unwrap(), &device).unwrap();
    let step = model.step(
        model.start(nn::tensor(&Matrix::new(vec![0.0; 6], 2), &device)),
        nn::column([-0.9, 0.4, 0.95], &device),
    );
    assert_eq!(
        nn::values(step.ending.unwrap()).iter().map(|&log_odds| log_odds > 0.0).collect::<Vec<_>>(),
        [false, false, true]
    );
    let endless = Table::walk(30, 20).project().run(&["--until", "model"]);
    assert!(!endless.notes("model").contains("termination"));
}

#[test]
fn onnxruntime_agrees_with_gelato_and_keeps_to_the_bounds() {
    let table =
        Table::walk(30, 20).map("observations", |_, x| 300.0 + 20.0 * x).map("actions", |_, a| 1.7 + a);
    let project = table.project();
    project.extend("env = false\n[stages.dataset]\nsource = 'data.hdf5'\nhistory = 1\naction_low = 0.1\naction_high = 3.3\n[stages.policy]\nhidden = [128, 128]");
    project
        .gelato(&["export", "p.toml"])
        .expect(1, &["there is no policy to export yet", "`gelato run p.toml`"]);
    let policy = policy(&project.run(TRAIN));
    project.gelato(&["export", "p.toml", "--out", "out"]).expect(0, &[]);

    let usual = policy.standardiser.undo(Seed::new(0).stream("rows", 0).normals(300, 5));
    let wild = Seed::new(1).stream("rows", 0).normals(300, 5).map(|_, x| 1e9 * x);
    project.write("rows.json", json!(usual.iter().chain(wild.iter()).collect::<Vec<_>>()).to_string());
    let printed =
        PYTHON.script("tests/python/run_export.py", &[&project.path("out"), &project.path("rows.json")]);
    let actions: Vec<[f32; 1]> = serde_json::from_str(&printed).unwrap();
    assert!(
        policy
            .actions(&usual, None)
            .iter()
            .zip(&actions)
            .all(|(ours, theirs)| (ours[0] - theirs[0]).abs() < 1e-5)
    );
    assert!(actions.len() == 600 && actions.iter().all(|action| (0.1..=3.3).contains(&action[0])));

    let about: Value = serde_json::from_str(&project.read("out/policy.json")).unwrap();
    assert_eq!(about["obs_columns"], json!(["obs_0", "obs_1", "obs_0[t-1]", "obs_1[t-1]", "action_0[t-1]"]));
    assert_eq!(about["hashes"]["policy"], project.status(&[]).stage("policy")["output"]);
    assert_eq!(about["test_vectors"].as_array().unwrap().len(), 5);
}

#[test]
fn export_asks_which_of_several_policies_and_the_result_can_be_collected_from() {
    let project = Project::new();
    project.extend("[stages.dataset]\nhistory = 2\n[stages.cloned]\nkind = 'policy'\nalgorithm = 'bc'\nsteps = 500\nhidden = [32]");
    let run = project.run(&["--set", "eval.needs=['cloned']", "--until", "eval"]);
    project.gelato(&["export", "p.toml"]).expect(2, &["`policy`, `cloned`", "--stage"]);
    project.gelato(&["export", "p.toml", "--stage", "cloned"]).expect(0, &[]);
    // The clone stacks its own history in the simulator, and walks as its logs do.
    assert!((run.metric("eval", "mean_return") / run.metric("dataset", "mean_return") - 1.0).abs() < 0.15);
    let again =
        ["--until", "dataset", "--set", "dataset.collect=[{policy='export/policy.safetensors',steps=100}]"];
    assert_eq!(project.run(&again).metric("dataset", "steps"), 100.0);
}
