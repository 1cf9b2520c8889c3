//! The `auto` pipeline: its ladder of candidates, and how the choice reaches each command.

use crate::support::{Project, Run, assert_has};
use serde_json::Value;

const CANDIDATES: [&str; 7] = ["clone", "best-clone", "careful", "firm", "far", "bold", "long"];

/// `auto` with its networks alone, at the tiny pipeline's sizes.
pub fn tiny_auto(changes: &str) -> Project {
    let project = Project::new();
    project.write("sizes.toml", project.read("tiny.toml"));
    project.write(
        "tiny.toml",
        "extends = ['auto', 'sizes.toml']\n[stages.judge]\nsteps = 300\nhidden = [16]\nlearning_rate = 0.01\n\
         [stages.system]\nenabled = false\n[stages.pid]\nenabled = false\n[stages.mpc]\nenabled = false\n[stages.descent]\nenabled = false\n\
         [stages.policy]\nclone_steps = 20\nrollouts = 30\nepisodes = 16",
    );
    project.extend(changes);
    project
}

fn candidates(run: &Run) -> Vec<Value> {
    run.stage("eval")["metrics"]["candidates"].as_array().unwrap().clone()
}

#[test]
fn eval_gives_the_verdict_and_each_candidates_judged_and_true_return() {
    let project = tiny_auto("");
    let run = project.run(&[]);
    let (metrics, candidates) = (run.stage("eval")["metrics"].take(), candidates(&run));
    assert_eq!(candidates.iter().map(|own| own["name"].as_str().unwrap()).collect::<Vec<_>>(), CANDIDATES);
    for own in &candidates {
        assert_eq!(own["path"], run.stage(own["name"].as_str().unwrap())["path"]);
        let [low, mean, high] =
            ["_low", "", "_high"].map(|end| own[format!("judged_return{end}")].as_f64().unwrap());
        assert!(low < mean && mean < high && own["mean_return"].is_f64(), "{own}");
    }
    let chosen = candidates.iter().find(|own| own["name"] == metrics["chosen"]).unwrap();
    assert_eq!([&chosen["verdict"], &chosen["mean_return"]], [&metrics["verdict"], &metrics["mean_return"]]);
    let weights = |stage| std::fs::read(run.file(stage, "policy.safetensors")).unwrap();
    assert_eq!(weights("policy"), weights(metrics["chosen"].as_str().unwrap()));

    let paragraph = metrics["explanation"].as_str().unwrap();
    assert_eq!(project.gelato(&["run", "p.toml"]).stdout.lines().last(), Some(paragraph));
    assert_has(
        &project.gelato(&["report", "p.toml", "--format", "html"]).stdout,
        &["The ladder", "best-clone", "(chosen)"],
    );
}

#[test]
fn the_choice_depends_neither_on_the_simulator_nor_on_the_threads() {
    let logs = "[stages.dataset]\ntask = 'detour'";
    let with = tiny_auto(logs).run(&["--threads", "1"]);
    let without = tiny_auto(&format!("env = false\n{logs}")).run(&["--threads", "2"]);
    assert_eq!(with.text("policy", "output"), without.text("policy", "output"));
    assert!(candidates(&without).iter().all(|own| own.get("mean_return").is_none()));
    assert!(without.metric("eval", "estimated_return").is_finite());
}

#[test]
fn a_setting_of_policy_is_pinned_in_every_candidate_that_has_it() {
    let project = tiny_auto("");
    let run = project.run(&["--set", "policy.steps=4"]);
    assert!(["policy"].iter().chain(&CANDIDATES).all(|name| run.metric(name, "updates") == 4.0));
    let stale = |setting| project.status(&["--set", "policy.steps=4", "--set", setting]).those("stale");
    assert_eq!(stale("policy.lambda=2"), ["careful", "far", "bold", "long"]);
    assert_eq!(stale("bold.lambda=2"), ["bold"]);
    let assessments = CANDIDATES.iter().chain(&["clone.sampled"]).map(|name| format!("policy.{name}"));
    assert_eq!(stale("policy.episodes=20"), assessments.collect::<Vec<_>>());
    let edited = project.run(&["--set", "policy.steps=4", "--set", "bold.lambda=2", "--until", "policy"]);
    assert_eq!(edited.those("ran"), ["bold", "policy.bold", "policy"]);
    assert_eq!(stale("policy.algorithm=sac"), [""; 0]);
    project.attempt(&["--set", "policy.lamda=2"]).expect(2, &["in stage `policy`", "did you mean `lambda`?"]);
    project.attempt(&["--set", "bold.candidate_of=polcy"]).expect(2, &["did you mean `policy`?"]);
}

#[test]
fn the_ladder_can_lose_and_gain_candidates() {
    let project =
        tiny_auto("[stages.bold]\nenabled = false\n[stages.mine]\nkind = 'policy'\ncandidate_of = 'policy'");
    let names: Vec<Value> = candidates(&project.run(&[])).iter().map(|own| own["name"].clone()).collect();
    assert_eq!(names, [&CANDIDATES[..5], &["long", "mine"]].concat());
}

#[test]
fn export_carries_the_verdict_of_the_candidate_that_it_takes() {
    let project = tiny_auto("");
    let run = project.run(&[]);
    let chosen = run.stage("eval")["metrics"]["chosen"].take();
    for name in [chosen.as_str().unwrap()].into_iter().chain(CANDIDATES.into_iter().skip(4)) {
        let printed = project.gelato(&["export", "p.toml", "--candidate", name]).expect(0, &[]).stdout;
        let about: Value = serde_json::from_str(&project.read("export/policy.json")).unwrap();
        assert_eq!(about["candidate"]["name"], name);
        assert_eq!(about["verdict"], about["candidate"]["verdict"]);
        assert_eq!(printed.lines().last(), about["explanation"].as_str());
        let [exported, cached] =
            [project.path("export/policy.safetensors"), run.file(name, "policy.safetensors")];
        assert_eq!(std::fs::read(exported).unwrap(), std::fs::read(cached).unwrap());
    }
    project.gelato(&["export", "p.toml", "--candidate", "bolt"]).expect(2, &["did you mean `bold`?"]);
    Project::new().gelato(&["export", "p.toml", "--candidate", "bold"]).expect(2, &["extends `auto`"]);
}

#[test]
fn init_writes_auto_and_stacks_history_only_when_asked() {
    let project = Project::new();
    project.write("log.csv", "obs,action,reward\n1,0.5,1\n2,0.25,1\n");
    project.gelato(&["init", "--data", "log.csv"]).expect(0, &[]);
    assert_has(&project.read("gelato.toml"), &["extends = \"auto\"", "\n# history = 2"]);
    project.gelato(&["init", "--data", "log.csv", "--history", "auto", "--out", "h.toml"]).expect(0, &[]);
    assert_has(&project.read("h.toml"), &["\nhistory = \"auto\""]);
    project
        .gelato(&["init", "--data", "log.csv", "--history", "long"])
        .expect(2, &["`auto`, or a whole number"]);
}
