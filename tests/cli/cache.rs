//! What reruns, and what is reused.

use crate::support::{Project, Run, STAGES, assert_has, wait_until};
use std::fs;
use std::os::unix::fs::MetadataExt;

#[test]
fn an_edit_of_the_penalty_reruns_three_stages_and_shares_the_table() {
    let project = Project::new();
    let first = project.run(&[]);
    assert_eq!(first.those("ran"), STAGES);
    let status = project.status(&["--set", "penalty.k=10"]);
    assert_eq!(
        (status.those("stale"), status.text("penalty", "reason")),
        (vec!["penalty".to_owned()], "k: 20 -> 10".to_owned())
    );
    assert_eq!(status.those("waiting"), ["policy", "eval"]);
    for edit in ["penalty.k=10", "penalty.alpha_prox=0.9"] {
        let run = project.run(&["--set", edit]);
        assert_eq!(run.those("ran"), ["penalty", "policy", "eval"]);
        let [old, new] =
            [&first, &run].map(|run| fs::metadata(run.file("penalty", "table.safetensors")).unwrap().ino());
        assert_eq!(old, new);
    }
    assert_eq!(project.run(&[]).those("cached"), STAGES);
}

#[test]
fn a_stage_that_writes_the_same_bytes_leaves_what_follows_cached() {
    let project = Project::new();
    project.run(&[]);
    assert_eq!(project.run(&["-f", "model"]).those("ran"), ["model"]);
    assert_eq!(project.run(&["--set", "penalty.audit_pairs=3"]).those("ran"), ["penalty"]);
}

#[test]
fn a_dry_run_shows_the_whole_plan_and_writes_nothing() {
    let project = Project::new();
    let plan = project.run(&["-n", "--cache-dir", "fresh"]);
    assert_eq!([plan.those("stale"), plan.those("waiting")].concat(), STAGES);
    assert!(!project.path("fresh").exists());
    let run = project.run(&["--cache-dir", "fresh"]);
    assert_eq!(run.those("ran"), STAGES);
    assert_eq!(plan.text("dataset", "key"), run.text("dataset", "key"));
}

#[test]
fn two_runs_at_once_build_each_stage_once_and_status_answers_meanwhile() {
    let project = Project::new();
    project.extend("[stages.model]\nsteps = 3000");
    let runs = [project.start(&[]), project.start(&[])];
    wait_until("the model is running", || project.status(&[]).those("running") == ["model"]);
    let [a, b] = runs.map(|run| Run::from(run.wait_with_output().unwrap()).expect(0, &[]));
    assert_eq!(a.outputs(), b.outputs());
    for stage in STAGES {
        assert_eq!([&a, &b].iter().filter(|run| run.text(stage, "state") == "ran").count(), 1, "{stage}");
    }
    assert_has(&(a.stderr + &b.stderr), &["waiting for another run"]);
}

#[test]
fn a_damaged_or_missing_file_is_named_and_rebuilt() {
    let project = Project::new();
    let first = project.run(&[]);
    let (model, index) = (first.file("model", "model.safetensors"), first.file("index", "index.safetensors"));
    let mut bytes = fs::read(&model).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&model, bytes).unwrap();
    fs::remove_file(index).unwrap();
    fs::write(first.file("eval", "../entry.json"), "{").unwrap();
    assert_has(&project.status(&[]).text("model", "reason"), &["model.safetensors` is damaged"]);
    let second = project.attempt(&[]).expect(
        0,
        &["model.safetensors` is damaged", "index.safetensors` is missing", "entry.json` is damaged"],
    );
    assert_eq!(second.those("ran"), ["model", "index", "eval"]);
    assert_eq!(second.outputs(), first.outputs());
}

#[test]
fn damage_that_leaves_no_trace_in_the_file_system_is_caught_before_use() {
    let project = Project::new();
    let first = project.run(&["--until", "dataset"]);
    let path = first.file("dataset", "dataset.safetensors");
    let mut bytes = fs::read(&path).unwrap();
    let sound = gelato_cache::Hash::of_bytes(&bytes);
    bytes[2000] ^= 1;
    fs::write(&path, bytes).unwrap();
    // As a failing disk would leave it: the remembered stamp still fits the file.
    let file = fs::metadata(&path).unwrap();
    let stamp = serde_json::json!([{"size": file.size(), "modified": [file.mtime(), file.mtime_nsec()], "changed": [file.ctime(), file.ctime_nsec()]}, sound]);
    project.write(&format!(".gelato/stamps/{}-{}", file.dev(), file.ino()), stamp.to_string());
    assert_eq!(project.status(&[]).those("cached"), ["dataset"]);

    let run = project.attempt(&[]).expect(0, &["dataset.safetensors` is damaged, so it is rebuilt first"]);
    assert_eq!(run.those("ran"), STAGES);
    assert_eq!(run.outputs(), Project::new().run(&[]).outputs());
}

#[test]
fn reusing_the_results_of_other_source_code_is_said_in_one_line() {
    let project = Project::new();
    let record = project.run(&[]).file("model", "../entry.json");
    assert_eq!(project.run(&[]).stderr, "");
    // Without a seal, as the first release wrote it.
    fs::remove_file(record.with_file_name("seal.json")).unwrap();
    fs::write(&record, fs::read_to_string(&record).unwrap().replace(gelato_stages::SOURCE, "other")).unwrap();
    assert_eq!(project.attempt(&[]).expect(0, &["`-f model`"]).stderr.lines().count(), 1);
}

#[test]
fn the_cache_is_the_flags_else_the_variables_else_the_nearest() {
    let project = Project::new();
    project.write("deep/down/.keep", "");
    let place = |variable: Option<&str>, flags: &[&str]| {
        let mut command = project.command(&["run", "../../p.toml", "--json", "--until", "dataset"]);
        command
            .args(flags)
            .current_dir(project.path("deep/down"))
            .envs(variable.map(|folder| ("GELATO_CACHE", folder)));
        Run::from(command.output().unwrap()).text("dataset", "path")
    };
    assert!(!place(None, &[]).contains("deep"));
    assert_has(&place(Some("a"), &[]), &["deep/down/a/"]);
    assert_has(&place(Some("a"), &["--cache-dir", "b"]), &["deep/down/b/"]);
}
