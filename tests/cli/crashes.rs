//! Runs that are killed, interrupted or short of disk.

use crate::support::{GELATO, Project, Run, assert_has, wait_until};
use std::fs;
use std::path::PathBuf;

/// Long enough in each training stage to be caught in the middle.
const SLOW: &str = "checkpoint_seconds = 0\n[stages.model]\nsteps = 1500\n[stages.variance]\nsteps = 9000\nmethod = 'rbf'\ncentres = 16\n\
                    [stages.policy]\nsteps = 1500\nrollouts = 50\nbuffer_size = 600";

fn checkpoint(project: &Project, name: &str) -> Option<PathBuf> {
    project
        .cached("work")
        .into_iter()
        .map(|work| work.join(format!("{name}.checkpoint")))
        .find(|path| path.exists())
}

/// Starts a run, and sends it `signal` once the training called `name` has saved a checkpoint.
fn interrupt(project: &Project, name: &str, signal: &str) -> Run {
    let child = project.start(&["-j", "1"]);
    wait_until("there is a checkpoint", || checkpoint(project, name).is_some());
    assert!(
        project
            .program("sh")
            .args(["-c", &format!("kill -{signal} {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    child.wait_with_output().unwrap().into()
}

fn twins(changes: &str) -> [Project; 2] {
    [(); 2].map(|()| {
        let project = Project::new();
        project.extend(changes);
        project
    })
}

#[test]
fn a_run_killed_in_every_training_stage_ends_with_the_bytes_of_a_quiet_one() {
    let [quiet, killed] = twins(SLOW);
    for stage in ["model", "variance", "policy"] {
        assert_eq!(interrupt(&killed, stage, "KILL").code, None);
        let status = killed.status(&[]);
        assert_eq!(status.text(stage, "state"), "stale");
        assert_eq!(killed.cached("entries").len(), status.those("cached").len());
    }
    let resumed = killed.attempt(&[]).expect(0, &["[policy] resuming from step"]);
    assert_eq!(resumed.outputs(), quiet.run(&[]).outputs());
    assert!(killed.cached("work").is_empty());
}

#[test]
fn ctrl_c_and_sigterm_save_and_stop() {
    let [quiet, stopped] = twins(SLOW);
    let first = interrupt(&stopped, "model", "INT").expect(130, &["[model] saved a checkpoint at step"]);
    assert_eq!(first.text("model", "state"), "skipped");
    interrupt(&stopped, "policy", "TERM")
        .expect(143, &["[model] resuming from step", "[policy] saved a checkpoint at step"]);
    let [resumed, quiet] = [&stopped, &quiet].map(|project| project.run(&[]));
    assert_eq!(resumed.outputs(), quiet.outputs());
    for stage in ["model", "policy"] {
        let [resumed, quiet] =
            [&resumed, &quiet].map(|run| fs::read_to_string(run.file(stage, "../curves.json")).unwrap());
        assert_eq!(resumed, quiet);
    }
}

#[test]
fn an_ensemble_resumes_to_the_same_bytes() {
    let [quiet, killed] =
        twins("checkpoint_seconds = 0\n[stages.model]\nmethod = 'ensemble'\nsteps = 1500\nbatch_size = 32");
    interrupt(&killed, "model", "KILL");
    assert_eq!(
        killed.attempt(&[]).expect(0, &["[model] resuming from step"]).outputs(),
        quiet.run(&[]).outputs()
    );
}

#[test]
fn online_training_resumes_to_the_same_bytes() {
    let [quiet, killed] = twins("");
    for project in [&quiet, &killed] {
        project.write("p.toml", "env = 'detour'\n[stages.behaviour]\nsteps = 1500\nhidden = [16]\nbatch_size = 32\nwarmup_steps = 500\nkeep_replay = true\ncheckpoint_seconds = 0");
    }
    interrupt(&killed, "behaviour", "KILL");
    assert_eq!(killed.attempt(&[]).expect(0, &["resuming"]).outputs(), quiet.run(&[]).outputs());
}

#[test]
fn the_baselines_with_no_model_resume_to_the_same_bytes() {
    for algorithm in ["iql", "td3-bc"] {
        let [quiet, killed] = twins("");
        for project in [&quiet, &killed] {
            project.extend(&format!(
                "[stages.policy]\nalgorithm = '{algorithm}'\nsteps = 3000\ncheckpoint_seconds = 0"
            ));
        }
        interrupt(&killed, "policy", "KILL");
        assert_eq!(killed.attempt(&[]).expect(0, &["resuming"]).outputs(), quiet.run(&[]).outputs());
    }
}

#[test]
fn collection_resumes_to_the_same_bytes() {
    let [quiet, stopped] = twins("");
    let parts = "[{ policy = 'random', steps = 40_000 }, { policy = 'detour-walker', steps = 400_000 }]";
    quiet.write("p.toml", format!("env = 'detour'\n[stages.dataset]\ncollect = {parts}"));
    stopped.write("p.toml", format!("checkpoint_seconds = 0\n{}", quiet.read("p.toml")));
    interrupt(&stopped, "collect", "KILL");
    assert_eq!(stopped.status(&[]).stage("dataset")["checkpoint"]["phase"], "collect");
    let resumed =
        stopped.attempt(&["--set", "checkpoint_seconds=60"]).expect(0, &["[dataset] resuming from step"]);
    assert_eq!(resumed.outputs(), quiet.run(&[]).outputs());
}

#[test]
fn a_damaged_checkpoint_is_never_trained_on() {
    let [quiet, killed] = twins(SLOW);
    interrupt(&killed, "model", "KILL");
    let path = checkpoint(&killed, "model").unwrap();
    let mut bytes = fs::read(&path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(path, bytes).unwrap();
    let until = ["--until", "model"];
    assert_eq!(
        killed.attempt(&until).expect(0, &["model.checkpoint` is damaged"]).outputs(),
        quiet.run(&until).outputs()
    );
}

#[test]
fn a_write_that_runs_out_of_room_leaves_no_entry() {
    let project = Project::new();
    let limited = ["-c", "trap '' XFSZ; ulimit -f 16; exec \"$0\" run p.toml --json", GELATO];
    let full = Run::from(project.program("sh").args(limited).output().unwrap())
        .expect(1, &["stage `dataset` failed"]);
    assert_has(&full.text("dataset", "reason"), &["cannot write", "dataset.safetensors"]);
    assert!(project.cached("entries").is_empty() && project.cached("work").is_empty());
    assert_eq!(project.run(&[]).those("ran").len(), 8);
}
