//! Verdicts on logs whose truth is known, and the training and estimates behind them.

use crate::auto::tiny_auto;
use crate::data::{LOAD, TRAIN, policy};
use crate::fixture::Table;
use crate::support::{Project, assert_has};
use gelato_base::arrays::{Matrix, stats};
use gelato_base::sampling::Seed;
use serde_json::Value;

/// One series of a level that should be kept at 0.3, under random settings of a valve. The valve acts on the
/// level at once, or else `delayed` by a step, which no column shows.
pub fn tank(delayed: bool) -> Project {
    let (mut stream, mut text) = (Seed::new(0).stream("tank", 0), "level,valve\n".to_owned());
    let (mut level, mut earlier) = (0.0, 0.0);
    for _ in 0..4000 {
        let valve = stream.uniform(1.0);
        text += &format!("{level},{valve}\n");
        level = 0.7 * level + 0.4 * if delayed { earlier } else { valve } + 0.01 * stream.normal();
        earlier = valve;
    }
    let project = tiny_auto(
        "env = false\n[stages.dataset]\nsource = 'tank.csv'\ncolumns = { obs = ['level'], action = ['valve'] }\n\
         reward = '-abs(next(level) - 0.3)'\n[stages.judge]\nsteps = 800\n[stages.careful]\nenabled = false\n\
         [stages.long]\nenabled = false\n[stages.far]\nenabled = false\n[stages.firm]\nenabled = false",
    );
    project.write("tank.csv", text);
    project
}

#[test]
fn a_policy_that_holds_the_level_is_called_better_with_an_interval_that_holds_its_true_return() {
    let project = tank(false);
    let trained = "model.steps=1000 model.learning_rate=0.01 bold.steps=1500 bold.learning_rate=0.005 bold.discount=0.5";
    let sets: Vec<&str> = trained.split(' ').flat_map(|setting| ["--set", setting]).collect();
    let run = project.run(&[TRAIN, &sets].concat());
    let metrics = run.stage("policy")["metrics"].take();
    assert_eq!([&metrics["verdict"], &metrics["chosen"]], ["better", "bold"], "{metrics}");
    assert_has(metrics["explanation"].as_str().unwrap(), &["Better: `bold`", "a gain of", "an interval of"]);

    // The interval holds the return of the true tank.
    let (policy, mut level, mut total) = (policy(&run), 0.0, 0.0);
    let mut noise = Seed::new(1).stream("tank", 0);
    for _ in 0..metrics["evidence"]["episode_steps"].as_u64().unwrap() {
        level = 0.7 * level
            + 0.4 * policy.actions(&Matrix::new(vec![level], 1), None).row(0)[0]
            + 0.01 * noise.normal();
        total -= f64::from(level - 0.3).abs();
    }
    let [low, high] =
        ["low", "high"].map(|end| metrics["candidates"][2][format!("judged_return_{end}")].as_f64().unwrap());
    assert!(low < total && total < high, "{total} is not within {low} to {high}");
}

#[test]
fn a_limit_that_changes_nothing_leaves_each_candidates_verdict_as_it_was() {
    let project = tank(false);
    let [free, limited] = ["dataset.limits=[]", "dataset.limits=['level <= 100']"].map(|limits| {
        let mut all = project.run(&[TRAIN, &["--set", limits]].concat()).stage("policy")["metrics"].take();
        let fields = ["name", "doubt", "judged_return", "judged_return_low", "stopped_share", "excursion"];
        [0, 1, 2].map(|place| fields.map(|field| all["candidates"][place][field].take()))
    });
    assert_eq!(free, limited);
}

#[test]
fn logs_too_short_to_test_for_hidden_state_prove_nothing() {
    let project = tank(false);
    let rows = Vec::from_iter(project.read("tank.csv").lines().take(61).map(|line| format!("{line}\n")));
    project.write("tank.csv", rows.concat());
    let metrics =
        project.run(&[TRAIN, &["--set", "policy.episode_steps=4"]].concat()).stage("policy")["metrics"]
            .take();
    assert_eq!(metrics["candidates"][2]["doubt"], "hidden_state_untested", "{metrics}");
    assert_has(metrics["explanation"].as_str().unwrap(), &["could not run", "Keep the present controller"]);
}

#[test]
fn a_model_that_stops_early_prices_its_own_steps_as_it_prices_logged_ones() {
    // The momentum encoder stands still, so the forward model predicts codes that the encoder no longer gives.
    let project = tank(false);
    // A rollout goes on from its latent state only where the reward is learned.
    let paid = |(row, line): (usize, &str)| format!("{line},{}\n", if row == 0 { "paid" } else { "1" });
    project.write("tank.csv", project.read("tank.csv").lines().enumerate().map(paid).collect::<String>());
    let lagging = "dataset.reward=paid*next(level) model.steps=600 model.learning_rate=0.01 model.latent_dim=16 model.tau=0 bold.learning_rate=1e-9";
    let sets: Vec<&str> = lagging.split(' ').flat_map(|setting| ["--set", setting]).collect();
    let penalty = |more: &[&str]| {
        project.run(&[&["--until", "bold"], &sets[..], more].concat()).metric("bold", "imagined_penalty")
    };
    let (reencoded, latent) = (penalty(&[]), penalty(&["--set", "model.reencode=false"]));
    assert!(reencoded < 0.5 && latent > 2.0 * reencoded, "{reencoded} against {latent}");
}

#[test]
fn when_nothing_is_proven_a_guess_is_chosen_and_a_hopeless_candidate_is_dropped_halfway() {
    // The logs' random settings earn 0.2 a step, and an actor that stays near the middle earns next to nothing.
    let run = tank(false)
        .run(&[TRAIN, &["--set", "dataset.reward=valve^4", "--set", "bold.learning_rate=1e-9"]].concat());
    assert_eq!(
        (run.metric("bold", "updates"), &run.stage("bold")["metrics"]["dropped"]),
        (30.0, &Value::Bool(true))
    );
    let metrics = run.stage("policy")["metrics"].take();
    assert!(metrics["verdict"] == "unproven" && metrics["chosen"] != "bold", "{metrics}");
    assert_has(
        metrics["explanation"].as_str().unwrap(),
        &["is chosen", "Keep the present controller", "would settle it"],
    );
}

#[test]
fn hidden_state_is_named_with_the_line_to_add_and_that_line_mends_it() {
    let project = tank(true);
    let metrics = project.run(TRAIN).stage("policy")["metrics"].take();
    assert_eq!([&metrics["verdict"], &metrics["chosen"]], ["unproven", "clone"]);
    assert_has(
        metrics["explanation"].as_str().unwrap(),
        &["hidden state", "`level`", "`history = \"auto\"`"],
    );

    // A new name trains nothing, and is in the paragraph at once.
    project.write("tank.csv", project.read("tank.csv").replacen("level", "depth", 1));
    project.write("p.toml", project.read("p.toml").replace("level", "depth"));
    let renamed = project.run(TRAIN);
    assert_eq!(renamed.those("ran"), ["dataset"]);
    assert_has(renamed.stage("policy")["metrics"]["explanation"].as_str().unwrap(), &["`depth`"]);

    let mended = project.run(&[TRAIN, &["--set", "dataset.history=auto"]].concat());
    assert_eq!(mended.metric("dataset", "history"), 1.0);
    assert_eq!(mended.stage("policy")["metrics"]["evidence"]["hidden_state"], Value::Null);
    assert_eq!(
        tank(false).run(&[LOAD, &["--set", "dataset.history=auto"]].concat()).metric("dataset", "history"),
        0.0
    );
}

#[test]
fn networks_that_would_overfit_small_logs_stop_early_or_are_warned_of() {
    let mut stream = Seed::new(0).stream("noise", 0);
    let noise: Vec<f64> = (0..400).map(|_| stream.normal().into()).collect();
    let project = Table::walk(20, 10).map("observations", |i, x| x + 0.3 * noise[i]).project();
    let large = "model.steps=1500 model.hidden=[64] model.forward_hidden=[128] model.learning_rate=0.01 \
                 variance.steps=1500 variance.hidden=[64,64]";
    let run = |more: &str| {
        let sets =
            large.split_whitespace().chain(more.split_whitespace()).flat_map(|setting| ["--set", setting]);
        project.run(&sets.chain(["--until", "variance"]).collect::<Vec<_>>())
    };
    let (plain, stopped) = (run(""), run("model.early_stopping=true variance.early_stopping=true"));
    assert!(plain.metric("variance", "held_out_loss") > plain.metric("variance", "constant_loss") + 1.0);
    assert_has(&plain.notes("variance"), &["no better than a constant"]);
    assert!(stopped.metric("model", "one_step_error") < 0.9 * plain.metric("model", "one_step_error"));
    assert!(stopped.metric("variance", "held_out_loss") < stopped.metric("variance", "constant_loss") + 1e-4);

    let untrained = Project::new().run(&["--until", "model", "--set", "model.steps=1"]);
    assert_has(&untrained.notes("model"), &["no better than predicting no change"]);
}

#[test]
fn a_clone_samples_as_widely_as_its_logs_and_evolution_does_not_sample() {
    let mut table = Table::walk(100, 20);
    let states = table.values("observations").clone();
    let project = table.map("actions", |row, noise| 0.5 * states[2 * row].tanh() + 0.2 * noise).project();
    let spread = |settings: &str| {
        let sets: Vec<&str> = settings.split(' ').flat_map(|setting| ["--set", setting]).collect();
        let noise = Seed::new(0).stream("noise", 0).normals(4000, 1);
        let actions = policy(&project.run(&[TRAIN, &sets].concat()))
            .actions(&Matrix::new(vec![0.0; 8000], 2), Some(&noise));
        stats::deviation(&actions.values().iter().map(|&x| x.into()).collect::<Vec<f64>>())
    };
    // Uniform noise within ±0.2 has a deviation of 0.115.
    let cloned = spread("policy.algorithm=bc policy.steps=1500 policy.learning_rate=0.01");
    assert!((cloned - 0.115).abs() < 0.02, "{cloned}");
    assert!(spread("policy.algorithm=es policy.steps=1 policy.rollouts=2 policy.clone_steps=5") < 1e-6);
}

#[test]
fn the_estimate_discounts_as_training_did() {
    let project = Table::walk(3, 400).map("terminals", |row, _| f64::from(row % 400 == 399)).project();
    for (setting, discount) in [
        ("seed=0", 0.997),
        ("policy.algorithm=bc", 0.997),
        ("policy.discount=0.9", 0.9),
        ("eval.discount=0.99", 0.99),
    ] {
        assert_eq!(project.run(&["--set", setting]).metric("eval", "discount"), discount, "{setting}");
    }
}

#[test]
fn with_negative_rewards_the_best_share_is_the_good_episodes_and_not_the_short_ones() {
    // Three long episodes act well. The other rows act badly, and are cut every five steps.
    let good = |row: usize| row < 300;
    let table = Table::walk(6, 100)
        .map("actions", |row, noise| if good(row) { 0.5 } else { -0.5 } + 0.01 * noise)
        .map("rewards", |row, _| if good(row) { -1.0 } else { -3.0 })
        .map("timeouts", |row, flag| if good(row) { flag } else { f64::from(row % 5 == 4) });
    let project = table.project();
    let cloning = "policy.algorithm=bc policy.imitation_share=0.5 policy.steps=300 policy.learning_rate=0.01";
    let sets: Vec<&str> = cloning.split(' ').flat_map(|setting| ["--set", setting]).collect();
    let run = project.run(&[TRAIN, &sets].concat());
    assert!(policy(&run).actions(&Matrix::new(vec![0.0, 0.0], 2), None).row(0)[0] > 0.4);
}
