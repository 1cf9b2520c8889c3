//! What training gives, and what is reported of it.

use crate::data::{TRAIN, policy};
use crate::fixture::Table;
use crate::support::{Project, assert_has, repository};
use gelato_base::arrays::Matrix;

#[test]
fn the_demos_policy_beats_its_data_and_the_same_run_without_the_penalty() {
    let project = Project::new();
    std::fs::copy(repository("pipelines/demo.toml"), project.path("p.toml")).unwrap();
    let mut without_python = project.command(&["run", "p.toml", "--json"]);
    let run = crate::support::Run::from(without_python.env("PATH", "").output().unwrap()).expect(0, &[]);
    let (logs, penalised) = (run.metric("dataset", "mean_return"), run.metric("eval", "mean_return"));
    assert!(!run.notes("variance").contains("constant"), "{}", run.notes("variance"));
    let unpenalised = project.run(&["--set", "policy.lambda=0"]).metric("eval", "mean_return");
    assert!(
        penalised > logs + 10.0 && penalised > unpenalised + 10.0,
        "{penalised} against {logs} and {unpenalised}"
    );
}

#[test]
fn rollouts_end_sooner_the_less_doubt_is_allowed() {
    let project = Project::new();
    let steps = |changes: &str| {
        project.extend(&format!("[stages.policy]\nhorizon = 30\nreturn_steps = 4\n{changes}"));
        project.run(TRAIN).metric("policy", "rollout_steps")
    };
    let [free, wary, timid] = ["", "doubt_quantile = 1.0", "doubt_quantile = 0.5"].map(steps);
    assert!(1.0 <= timid && timid < wary && wary < free, "{timid}, {wary} and {free}");
}

#[test]
fn a_loss_that_is_not_finite_fails_the_stage_at_its_step() {
    for stage in ["model", "variance", "policy"] {
        let project = Project::new();
        let wild = ["--set", &format!("{stage}.learning_rate=1e30"), "--set", "policy.imitation=0"];
        assert_eq!(project.attempt(&wild).expect(1, &["is not finite at step "]).those("failed"), [stage]);
        assert_eq!(project.status(&wild).text(stage, "state"), "stale");
    }
}

#[test]
fn the_headline_is_the_final_policy_with_its_seed_episodes_and_origin() {
    let project = Project::new();
    project.extend("seed = 4");
    let table = project.gelato(&["run", "p.toml"]).expect(0, &[]).stdout;
    assert_has(
        &table,
        &[
            "the final policy returns",
            "over 3 episodes with seed 4",
            "collected in detour from detour-walker; not D4RL",
        ],
    );
    let run = project.run(&[]);
    let stored: serde_json::Value =
        serde_json::from_slice(&std::fs::read(run.file("eval", "eval.json")).unwrap()).unwrap();
    let total: f64 =
        stored["returns"].as_array().unwrap().iter().map(|episode| episode.as_f64().unwrap()).sum();
    assert!((total / 3.0 - run.metric("eval", "mean_return")).abs() < 1e-9);
    // Training cannot have picked a checkpoint by its score, since it never sees the evaluation.
    assert_eq!(
        project.run(&["--set", "eval.seed=9", "-f", "policy"]).text("policy", "output"),
        run.text("policy", "output")
    );
}

#[test]
fn scalers_travel_with_the_policy() {
    let mut near = Table::walk(40, 10);
    let states = near.values("observations").clone();
    let near = near.map("actions", |row, _| states[2 * row].tanh());
    let far = near.clone().map("observations", |_, x| 5000.0 + 100.0 * x);
    let cloning = [
        TRAIN,
        &["--set", "policy.algorithm=bc", "--set", "policy.steps=1000", "--set", "policy.learning_rate=0.01"],
    ]
    .concat();
    let probes = Matrix::new(vec![-0.5, 0.1, 0.3, -0.2], 2);
    let by_near = policy(&near.project().run(&cloning)).actions(&probes, None);
    let by_far =
        policy(&far.project().run(&cloning)).actions(&probes.clone().map(|_, x| 5000.0 + 100.0 * x), None);
    for ((near, far), probe) in by_near.iter().zip(by_far.iter()).zip(probes.iter()) {
        assert!(
            (near[0] - far[0]).abs() < 0.01 && (far[0] - probe[0].tanh()).abs() < 0.05,
            "{near:?} and {far:?}"
        );
    }
}

#[test]
fn bytes_depend_on_the_seed_and_not_on_the_threads() {
    let run = |args: &[&str]| Project::new().run(&[args, &["--set", "penalty.audit_pairs=40"]].concat());
    let (one, two, reseeded) =
        (run(&["--threads", "1"]), run(&["--threads", "2"]), run(&["--set", "seed=1"]));
    assert_eq!(one.outputs(), two.outputs());
    for metric in ["audit_median_gap", "audit_p95_gap", "held_out_penalty"] {
        assert_eq!(one.metric("penalty", metric), two.metric("penalty", metric));
    }
    let same: Vec<bool> = one.outputs().iter().zip(reseeded.outputs()).map(|(a, b)| *a == b).collect();
    assert_eq!(same, [true, false, false, false, false, false, false, false]);
}

#[test]
fn there_is_a_normalised_score_only_with_reference_returns() {
    let project = Project::new();
    assert!(project.run(&[]).stage("eval")["metrics"].get("normalized_score").is_none());
    assert!(!project.gelato(&["run", "p.toml"]).stdout.contains("normalised"));
    let scored = project.run(&["--set", "reference_returns=[10, 60]"]);
    assert!(
        (scored.metric("eval", "normalized_score") - 2.0 * (scored.metric("eval", "mean_return") - 10.0))
            .abs()
            < 1e-9
    );
    assert_eq!(scored.text("policy", "state"), "cached");
}
