//! `--executor slurm`, on the cluster that `scripts/slurm.sh` starts.

use crate::support::{Project, Run, assert_has, wait_until};
use crate::sweeps::survives_fifty_kills;

const SLURM: &[&str] = &["--executor", "slurm"];
const DETACH: &[&str] = &["--executor", "slurm", "--detach"];
const SLOW: &str = "checkpoint_seconds = 0\n[stages.model]\nsteps = 6000";

/// Never the user's own cluster: only one that was started for these tests.
fn project(changes: &str) -> Project {
    assert!(std::env::var_os("GELATO_TEST_SLURM").is_some(), "`GELATO_TEST_SLURM` is not set");
    let project = Project::new();
    project.extend(changes);
    project
}

fn call(project: &Project, command: &[&str]) -> String {
    Run::from(project.program(command[0]).args(&command[1..]).output().unwrap()).stdout
}

/// The id and state of each of the project's jobs.
fn queued(project: &Project) -> Vec<(String, String)> {
    let here = project.path("").canonicalize().unwrap();
    let listing = call(project, &["squeue", "--noheader", "--format=%i %T %Z"]);
    let jobs = listing.lines().map(|line| line.split(' ').collect::<Vec<_>>());
    jobs.filter(|job| here.as_os_str() == job[2]).map(|job| (job[0].to_owned(), job[1].to_owned())).collect()
}

/// The id of the model's job, once that has saved a checkpoint.
fn training(project: &Project) -> String {
    wait_until("there is a checkpoint", || {
        project.cached("work").iter().any(|work| work.join("model.checkpoint").exists())
    });
    project.status(&[]).stage("model")["job_id"].to_string()
}

#[test]
#[ignore = "needs a Slurm of its own, and `GELATO_TEST_SLURM`"]
fn a_sweep_killed_at_fifty_random_moments_ends_with_the_hashes_of_a_quiet_local_one_on_slurm() {
    let _ = project("");
    survives_fifty_kills(SLURM, 4, |project, child, choice| {
        let running: Vec<_> = queued(project).into_iter().filter(|(_, state)| state == "RUNNING").collect();
        if choice % 2 == 0 && !running.is_empty() {
            call(project, &["scancel", "--full", "--signal=KILL", &running[choice / 2 % running.len()].0]);
        }
        child.kill().unwrap();
    });
}

#[test]
#[ignore = "needs a Slurm of its own, and `GELATO_TEST_SLURM`"]
fn detached_jobs_show_in_status_survive_gc_and_a_requeue_and_are_not_submitted_twice_on_slurm() {
    let project = project(&format!(
        "{SLOW}\n[slurm]\ntime = 10\nmemory = '100M'\n[slurm.model]\npartition = 'other'\ntime = '0:20:00'"
    ));
    let ids = |run: Run| {
        run.stages()[1..].iter().map(|stage| stage["job_id"].as_u64().unwrap()).collect::<Vec<_>>()
    };
    let first = ids(project.run(DETACH));
    let id = training(&project);
    call(&project, &["scontrol", "requeuehold", &id]);
    assert_has(
        &call(&project, &["scontrol", "show", "job", &id]),
        &["Partition=other", "TimeLimit=00:20:00", "MinMemoryNode=100M"],
    );
    assert_eq!([ids(project.run(DETACH)), ids(project.status(&[]))], [first.clone(), first]);
    wait_until("it has stopped", || queued(&project).iter().all(|(_, state)| state == "PENDING"));
    assert_has(
        &project.gelato(&["cache", "gc", "--max-size", "0"]).expect(0, &[]).stdout,
        &["removed 0 entries"],
    );

    call(&project, &["scontrol", "release", &id]);
    let done = project.attempt(SLURM).expect(0, &["already queued as job"]);
    assert!(!done.stderr.contains("submitted as"));
    let logs: String = project
        .cached("slurm")
        .iter()
        .filter_map(|ticket| std::fs::read_to_string(ticket.join("log")).ok())
        .collect();
    assert_has(&logs, &["resuming from step"]);
    assert_eq!(done.outputs(), project.run(&["--cache-dir", "local"]).outputs());
}

#[test]
#[ignore = "needs a Slurm of its own, and `GELATO_TEST_SLURM`"]
fn a_job_that_dies_fails_with_its_id_and_its_log_on_slurm() {
    let project = project(&format!("{SLOW}\n[slurm]\nlatency_seconds = 2"));
    let child = project.start(SLURM);
    let id = training(&project);
    call(&project, &["scancel", "--full", "--signal=KILL", &id]);
    let run = Run::from(child.wait_with_output().unwrap())
        .expect(1, &[&format!("job {id} ended without publishing"), "/log`"]);
    assert_eq!((run.those("failed"), run.those("skipped").len()), (vec!["model".to_owned()], 6));
    project
        .attempt(&[SLURM, &["--set", "model.learning_rate=1e30"]].concat())
        .expect(1, &["whose log is", "is not finite"]);
    project
        .attempt(&[SLURM, &["--set", "slurm.partition=absent"]].concat())
        .expect(1, &["`sbatch` failed", "partition"]);
}

#[test]
#[ignore = "needs a Slurm of its own, and `GELATO_TEST_SLURM`"]
fn ctrl_c_cancels_what_was_submitted_on_slurm() {
    let project = project("checkpoint_seconds = 0\n[stages.model]\nsteps = 100_000_000");
    let child = project.start(SLURM);
    training(&project);
    call(&project, &["sh", "-c", &format!("kill -INT {}", child.id())]);
    Run::from(child.wait_with_output().unwrap()).expect(130, &["cancelling"]);
    // The same command at once does not take the jobs that are ending for live ones.
    let mut again = project.start(SLURM);
    wait_until("all are queued again", || {
        queued(&project).iter().filter(|(_, state)| state != "COMPLETING").count() == 7
    });
    assert!(again.try_wait().unwrap().is_none());
    call(&project, &["sh", "-c", &format!("kill -INT {}", again.id())]);
    Run::from(again.wait_with_output().unwrap()).expect(130, &["cancelling 7 jobs"]);
    wait_until("the queue is empty", || queued(&project).is_empty());
}

#[test]
#[ignore = "needs a Slurm of its own, and `GELATO_TEST_SLURM`"]
fn names_and_paths_stay_text_in_the_job_script_on_slurm() {
    let name = format!("{:?}", "=a<b \"c' $(touch made) `touch made`");
    let project = project(&format!(
        "[stages.{name}]\nkind = 'embed'\n[stages.embed]\nenabled = false\n[slurm]\nmax_jobs = 1\nsetup = 'touch prepared'"
    ));
    let run = project.run(&[SLURM, &["--until", "index", "--cache-dir", "a 'b' %j $(touch made)"]].concat());
    assert!(
        run.those("ran").len() == 4 && project.path("prepared").exists() && !project.path("made").exists()
    );
}

#[test]
fn bad_requests_are_refused_before_anything_is_submitted() {
    let project = Project::new();
    project.attempt(&["--detach"]).expect(2, &["--executor slurm"]);
    project.attempt(&["--set", "slurm.partiton=a"]).expect(2, &["did you mean `partition`?"]);
    project.attempt(&["--set", "slurm.polcy.gpus=1"]).expect(2, &["did you mean `policy`?"]);
    let mut without_slurm = project.command(&["run", "p.toml", "--executor", "slurm"]);
    Run::from(without_slurm.env("PATH", "").output().unwrap()).expect(1, &["needs Slurm's commands"]);
}

#[test]
#[ignore = "needs a Slurm of its own, and `GELATO_TEST_SLURM`"]
fn a_users_own_program_runs_as_a_job_and_what_a_remote_has_is_not_submitted_on_slurm() {
    let changes = "[stages.theirs]\nkind = 'command'\nmakes = 'policy'\ncommand = 'sh copy.sh {output}'\n[stages.eval]\nneeds = ['theirs']";
    let project = project(changes);
    project.write("file", crate::programs::constant_policy([0.5, 0.5]));
    project.write(
        "copy.sh",
        r#"cp file $1/policy.safetensors; echo "{\"job\": $SLURM_JOB_ID}" > $1/metrics.json"#,
    );
    project.run(&["--until", "policy"]);
    project.gelato(&["cache", "push", "p.toml", "--remote", "remote"]).expect(0, &[]);
    std::fs::remove_dir_all(project.path(".gelato")).unwrap();
    let run = project.run(&[SLURM, &["--set", "remote=remote"]].concat());
    assert_eq!(run.those("ran"), ["theirs", "eval"]);
    assert_eq!(run.stage("theirs")["metrics"]["job"], run.stage("theirs")["job_id"]);
}
