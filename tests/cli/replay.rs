//! Data from the steps that a `behaviour` stage took while it learned.

use crate::data::dataset;
use crate::support::{Project, STAGES, assert_has};

const REPLAY: &str = "[stages.behaviour]\nsteps = 400\nhidden = [8]\nbatch_size = 16\nwarmup_steps = 500\nkeep_replay = true\n\
    [stages.dataset]\nneeds = ['behaviour']\ncollect = [{ policy = 'behaviour-replay', steps = 100_000 }]";

#[test]
fn the_dataset_holds_every_step_that_the_behaviour_took() {
    let project = Project::new();
    project.extend(REPLAY);
    let run = project.run(&[]);
    assert_eq!(run.those("ran").len(), STAGES.len() + 1);
    assert_eq!(run.metric("dataset", "transitions"), run.metric("behaviour", "simulated_steps"));
    assert_has(&run.stdout, &["from behaviour-replay; not D4RL data"]);

    let mixed = "dataset.collect=[{policy='behaviour-replay',steps=700},{policy='random',steps=100}]";
    let mixed = dataset(&project.run(&["--set", mixed, "--until", "dataset"])).logs;
    assert!(mixed.steps() == 800 && mixed.slice(0..700) == dataset(&run).logs.slice(0..700));

    // Keeping the steps does not change what is learned.
    let without = project.run(&["--set", "behaviour.keep_replay=false", "--until", "behaviour"]);
    let [a, b] =
        [&run, &without].map(|run| std::fs::read(run.file("behaviour", "policy.safetensors")).unwrap());
    assert_eq!(a, b);
    project
        .attempt(&["--set", "behaviour.keep_replay=false"])
        .expect(1, &["kept no steps", "`keep_replay = true`"]);
}

#[test]
fn the_bundled_replay_pipelines_plan() {
    let project = Project::new();
    for task in ["hopper", "walker", "halfcheetah"] {
        project.write("p.toml", format!("extends = '{task}-medreplay'"));
        assert_eq!(project.status(&[]).text("dataset", "reason"), "waits for `behaviour`");
    }
}
