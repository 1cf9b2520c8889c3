//! Gymnasium, through the worker. The first of these tests to run installs it.

use crate::data::{LOAD, dataset};
use crate::fixture::Table;
use crate::python::PYTHON;
use crate::support::{Project, Run, STAGES, assert_has, repository, test_data};
use gelato_control::envs::EnvId;

#[test]
fn data_of_other_shapes_than_the_environment_is_refused_at_once() {
    let mut table = Table::walk(1, 10);
    table.0.extend([("observations", (vec![0.0; 170], 17)), ("actions", (vec![0.0; 60], 6))]);
    let project = table.project();
    project.attempt(&["--set", "env=hopper"]).expect(
        2,
        &["size 17 and actions of size 6", "`hopper` has observations of size 11 and actions of size 3"],
    );
    assert!(project.cached("entries").is_empty());
}

#[test]
fn collection_follows_d4rls_rules_on_any_number_of_threads() {
    for task in ["hopper", "walker2d"] {
        let collect = |threads| {
            let project = Project::new();
            project.extend(&format!(
                "env = '{task}'\n[stages.dataset]\ncollect = [{{ policy = 'random', steps = 2100 }}]"
            ));
            let run = project.run(&[LOAD, &["--threads", threads]].concat());
            (run.outputs(), dataset(&run).logs)
        };
        let ((one, logs), (two, _)) = (collect("1"), collect("2"));
        assert_eq!(one, two);
        let rule = EnvId::parse(task).unwrap().rule().unwrap();
        assert!(
            (0..logs.steps()).all(|row| rule.holds(logs.successor(row).unwrap()) != logs.is_terminal(row))
        );
        // The reward is the forward speed and a bonus of 1, which the falling step gets too.
        let speed = logs.observations.cols() / 2;
        let falls = (0..logs.steps()).filter(|&row| logs.is_terminal(row));
        let bonus = falls.map(|row| {
            logs.rewards[row]
                - (logs.observations.row(row)[speed] + logs.successor(row).unwrap()[speed]) / 2.0
        });
        assert!((gelato_base::arrays::stats::mean(bonus) - 1.0).abs() < 0.1);
    }
}

#[test]
fn the_bundled_policies_score_as_their_names_say() {
    for (env, level, scores) in [
        ("hopper", "medium", 30.0..65.0),
        ("hopper", "expert", 70.0..150.0),
        ("walker2d", "medium", 50.0..85.0),
        ("walker2d", "expert", 85.0..150.0),
        ("halfcheetah", "medium", 25.0..45.0),
        ("halfcheetah", "expert", 45.0..150.0),
    ] {
        let project = Project::new();
        project.extend(&format!(
            "env = '{env}'\n[stages.dataset]\ncollect = [{{ policy = '{env}-{level}', steps = 10_000 }}]"
        ));
        let run = project.run(LOAD);
        assert!(scores.contains(&run.metric("dataset", "normalized_score")), "{}", run.stdout);
        assert_has(&run.stdout, &["not D4RL"]);
    }
}

#[test]
#[ignore = "needs the folder `GELATO_TEST_DATA`"]
fn a_policy_file_of_another_tool_is_collected_from_on_real_data() {
    let data = test_data();
    let project = Project::new();
    let policy = data.join("policies/halfcheetah-medium.safetensors");
    project.extend(&format!(
        "env = 'halfcheetah'\n[stages.dataset]\ncollect = [{{ policy = {policy:?}, steps = 4000 }}]"
    ));
    assert!((4400.0..5200.0).contains(&project.run(LOAD).metric("dataset", "mean_return")));
}

#[test]
#[ignore = "needs the folder `GELATO_TEST_DATA`"]
fn a_real_d4rl_excerpt_trains_through_all_eight_stages_on_real_data() {
    let data = test_data();
    let run = Project::reading(data.join("d4rl/hopper_medium-v2.hdf5")).run(&["--set", "env=hopper"]);
    assert_eq!(run.those("ran"), STAGES);
    assert!((0.0..100.0).contains(&run.metric("eval", "normalized_score")));
}

#[test]
fn planning_starts_no_python_and_a_run_says_when_it_cannot() {
    let project = Project::new();
    project.extend("env = 'hopper'\n[stages.dataset]\ncollect = [{ policy = 'random', steps = 10 }]");
    let with_no_python = |args: &[&str]| {
        Run::from(project.command(args).env("GELATO_PYTHON", project.path("absent")).output().unwrap())
    };
    with_no_python(&["status", "p.toml"]).expect(0, &[]);
    with_no_python(&["run", "p.toml", "-n"]).expect(0, &[]);
    with_no_python(&["run", "p.toml"]).expect(1, &["`GELATO_PYTHON`", "absent"]);
}

#[test]
#[ignore = "needs the folder `GELATO_TEST_DATA`"]
fn data_from_other_physics_is_flagged_on_real_data() {
    let data = test_data();
    let project = Project::reading(data.join("d4rl/hopper_medium-v2.hdf5"));
    let [same, other] = ["env=hopper", "env=gym:Hopper-v5"]
        .map(|env| project.run(&["--set", env, "--set", "policy.algorithm=bc", "--until", "eval"]));
    assert!(same.metric("eval", "physics_mismatch") < 1e-5 && same.notes("eval") == "[]");
    assert!(other.metric("eval", "physics_mismatch") > 1e-3);
    assert_has(&other.notes("eval"), &["the data came from other physics than `gym:Hopper-v5`"]);
}

/// Runs on logs, with an environment of the user's own package and interpreter.
fn in_own_env(id: &str, args: &[&str]) -> Run {
    run_in_own_env(&Table::walk(30, 10).project(), id, args)
}

fn run_in_own_env(project: &Project, id: &str, args: &[&str]) -> Run {
    let mut command =
        project.command(&["run", "p.toml", "--json", "--set", &format!("env=gym:own_envs:{id}")]);
    command.args(args).env("GELATO_PYTHON", &PYTHON.0).env("XDG_CACHE_HOME", project.path("home"));
    command.env("PYTHONPATH", repository("tests/python")).output().unwrap().into()
}

#[test]
fn a_users_own_environment_gives_its_bounds_and_scores_the_policy() {
    let run = in_own_env("Counter-v0", &[]).expect(0, &[]);
    assert_eq!(run.metric("eval", "mean_return"), 20.0);
    assert_eq!(run.stage("dataset")["metrics"]["action_high"][0], 5.0);
}

#[test]
fn a_worker_that_crashes_or_hangs_fails_the_stage_with_its_message() {
    for (id, message) in [
        ("Raise-v0", "RuntimeError: the pump is on fire"),
        ("Exit-v0", "exit status: 7"),
        ("Nan-v0", "not finite"),
    ] {
        assert_eq!(in_own_env(id, &[]).expect(1, &[message]).those("failed"), ["eval"]);
    }
    in_own_env("Hang-v0", &["--set", "env_timeout_seconds=4"])
        .expect(1, &["no answer in 4 s", "`env_timeout_seconds`"]);
    in_own_env("Absent-v0", &[]).expect(1, &["cannot open `gym:own_envs:Absent-v0`", "Absent"]);
}

#[test]
fn a_policy_learns_to_balance_the_pole_from_random_pushes() {
    let project = Project::new();
    project.extend(
        "env = 'gym:CartPole-v1'\n[stages.dataset]\ncollect = [{ policy = 'random', steps = 4000 }]\n\
         [stages.model]\nsteps = 2000\nlearning_rate = 0.01\n\
         [stages.policy]\nsteps = 2000\nlearning_rate = 0.005\nrollout_every = 300\nlambda = 0.1",
    );
    let run = project.run(&[]);
    // A code holds the four latent dimensions, and one for each push.
    assert_eq!(run.metric("embed", "dim"), 6.0);
    assert!(run.metric("eval", "mean_return") > 3.0 * run.metric("dataset", "mean_return"));
}

#[test]
fn choices_and_amounts_reach_a_simulator_as_its_own_action_space() {
    let logs = "dataset.collect=[{ policy = 'random', steps = 600 }]";
    let sets = [
        logs,
        "model.steps=500",
        "model.learning_rate=0.01",
        "policy.steps=600",
        "policy.learning_rate=0.01",
    ];
    let run =
        run_in_own_env(&Project::new(), "Switchboard-v0", &sets.map(|setting| ["--set", setting]).concat())
            .expect(0, &[]);
    assert!(run.metric("eval", "mean_return") > 27.0, "{}", run.stage("eval"));
}
