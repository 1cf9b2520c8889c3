//! `[sweep]`: one graph, in which equal stages run once.

use crate::support::{Project, Run, assert_has};
use gelato_base::sampling::Seed;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

pub const GRID: &str = "[sweep]\n'penalty.k' = [5, 20]\npolicy.lambda = [0, 1, 2]";
/// Long enough for kills to land in every phase, with a checkpoint at every chance.
pub const LONG: &str = "checkpoint_seconds = 0\n[stages.model]\nsteps = 600\n[stages.policy]\nsteps = 500\nrollouts = 50\n[sweep]\n'penalty.k' = [5, 20]\nseed = [0, 1]";

fn count(run: &Run, state: &str, name: &str) -> usize {
    run.those(state).iter().filter(|own| *own == name).count()
}

fn variants(run: &Run, name: &str) -> Value {
    run.stages()
        .into_iter()
        .filter(|stage| stage["name"] == name)
        .map(|mut stage| stage["variant"].take())
        .collect()
}

#[test]
fn shared_stages_run_once_and_an_edit_of_evaluation_trains_nothing() {
    let project = Project::new();
    project.extend(GRID);
    assert_has(
        &project.gelato(&["run", "p.toml", "-n"]).expect(0, &[]).stdout,
        &["19 of 19 stages would run", "penalty[penalty.k=5]"],
    );
    let run = project.run(&[]);
    assert_eq!(["model", "penalty", "policy", "eval"].map(|name| count(&run, "ran", name)), [1, 2, 6, 6]);
    assert_eq!(variants(&run, "model"), json!([{}]));
    assert_eq!(variants(&run, "penalty"), json!([{"penalty.k": 5}, {"penalty.k": 20}]));
    assert_eq!(variants(&run, "eval")[5], json!({"penalty.k": 20, "policy.lambda": 2}));

    let edited = project.run(&["--set", "eval.snapshots=true", "--set", "penalty.k=5"]);
    assert_eq!(edited.those("ran"), ["eval"; 3]);
    let snapshots = edited.stage("eval")["metrics"]["snapshots"].take();
    assert_eq!([&snapshots[0]["updates"], &snapshots[9]["updates"]], [6, 60]);
    assert_eq!(snapshots[9]["mean_return"], edited.metric("eval", "mean_return"));
    assert_ne!(snapshots[0]["mean_return"], snapshots[9]["mean_return"]);

    project
        .gelato(&["export", "p.toml"])
        .expect(2, &["6 stages make a policy", "policy[penalty.k=5,policy.lambda=1]", "--set"]);
    project.gelato(&["export", "p.toml", "--set", "penalty.k=5", "--set", "policy.lambda=1"]).expect(0, &[]);
}

#[test]
fn a_named_axis_moves_settings_together_and_can_be_pinned() {
    let project = Project::new();
    project.extend("[sweep]\nseed = [0, 1]\n[sweep.size.small]\nmodel.latent_dim = 2\n'policy.hidden' = [4]\n[sweep.size.large]\nmodel.latent_dim = 6\n[sweep.size.clone]\nmodel.latent_dim = 6\npolicy.algorithm = 'bc'");
    let status = project.status(&[]);
    assert_eq!(variants(&status, "model")[1], json!({"seed": 0, "size": "large or clone"}));
    assert_eq!(
        ["dataset", "model", "policy"].map(|name| variants(&status, name).as_array().unwrap().len()),
        [1, 4, 6]
    );
    assert_eq!(
        variants(&project.status(&["--set", "size=small"]), "policy"),
        json!([{"seed": 0}, {"seed": 1}])
    );
    project.attempt(&["--set", "size=smal"]).expect(2, &["no value `smal`", "did you mean `small`?"]);
    project.write("child.toml", "extends = 'p.toml'\nseed = 7\nsize = 'large'");
    assert_eq!(project.gelato(&["status", "child.toml", "--json"]).expect(0, &[]).stages().len(), 8);
}

#[test]
fn a_bad_sweep_is_refused_with_its_place() {
    let project = Project::new();
    let many = format!("{:?}", (1..=101).collect::<Vec<_>>());
    for (sweep, message) in [
        (format!("seed = {many}\n'penalty.k' = {many}"), "10201 variants, and the limit is 10000"),
        ("seed = 3".to_owned(), "must be a list"),
        ("seed = []".to_owned(), "one or more"),
        ("seed = [1, 1]".to_owned(), "has `1` twice"),
        ("'penalty.k' = [5, 0]".to_owned(), "not `0`"),
        ("'penalty.kk' = [5]".to_owned(), "did you mean `k`?"),
        ("'penalti.k' = [5]".to_owned(), "did you mean `penalty`?"),
        ("seed = [1]\ntask.a.seed = 2".to_owned(), "both set `seed`"),
    ] {
        project.extend(&format!("[sweep]\n{sweep}"));
        project.attempt(&[]).expect(2, &[message, "p.toml:"]);
    }
    assert!(project.cached("entries").is_empty());
}

/// Calls `kill` on fifty runs, each at a random moment. Whenever one finishes first, it must have the
/// hashes of a quiet run, and the next starts from an empty cache.
pub fn survives_fifty_kills(
    flags: &[&str],
    pace: u32,
    kill: impl Fn(&Project, &mut std::process::Child, usize),
) {
    let (quiet, start) = (Project::new(), Instant::now());
    quiet.extend(LONG);
    let expected = quiet.run(&[]).outputs();
    let longest = start.elapsed() / pace + Duration::from_millis(30);
    let (project, mut stream, mut kills) = (Project::new(), Seed::new(0).stream("moments", 0), 0);
    project.extend(LONG);
    while kills < 50 {
        let mut child = project.start(flags);
        std::thread::sleep(longest.mul_f32(stream.uniform(1.0).abs()));
        kill(&project, &mut child, stream.below(1000));
        match Run::from(child.wait_with_output().unwrap()) {
            run if run.code == Some(0) => {
                assert_eq!(run.outputs(), expected);
                std::fs::remove_dir_all(project.path(".gelato/entries")).unwrap();
            }
            run => kills += usize::from(run.code.is_none()),
        }
    }
    // A job that was killed last fails the run that was following it.
    let last =
        Some(project.attempt(flags)).filter(|run| run.code == Some(0)).unwrap_or_else(|| project.run(flags));
    assert_eq!(last.outputs(), expected);
    project.gelato(&["cache", "verify"]).expect(0, &[]);
}

#[test]
fn a_sweep_killed_at_fifty_random_moments_ends_with_the_hashes_of_a_quiet_one() {
    survives_fifty_kills(&[], 15, |_, child, _| child.kill().unwrap());
}

#[test]
fn the_last_pin_of_an_axis_wins() {
    let project = Project::new();
    project.extend("[sweep.method.a]\n'policy.lambda' = 1\n[sweep.method.b]\n'policy.lambda' = 2");
    project.run(&["--set", "method=b"]);
    assert_eq!(project.status(&["--set", "method=a", "--set", "method=b"]).text("policy", "state"), "cached");
}
