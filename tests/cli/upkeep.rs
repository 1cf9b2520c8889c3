//! Listing, checking and collecting the cache, and shell completions.

use crate::support::{Project, Run, STAGES, assert_has, wait_until};
use serde_json::Value;
use std::time::{Duration, SystemTime};

fn json(project: &Project, args: &[&str]) -> Value {
    serde_json::from_str(&project.gelato(&[args, &["--json"]].concat()).expect(0, &[]).stdout).unwrap()
}

fn removed(project: &Project, flags: &[&str]) -> Vec<String> {
    let report = json(project, &[&["cache", "gc"], flags].concat());
    let mut kinds: Vec<_> = report["removed"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["kind"].as_str().unwrap().to_owned())
        .collect();
    kinds.sort();
    kinds
}

#[test]
fn gc_goes_by_age_by_size_and_by_what_is_kept() {
    let project = Project::new();
    project.run(&["--set", "penalty.k=5"]);
    let long_ago = SystemTime::now() - Duration::from_secs(40 * 86_400);
    project
        .cached("entries")
        .iter()
        .for_each(|entry| std::fs::File::open(entry).unwrap().set_modified(long_ago).unwrap());
    project.run(&[]);
    let listing = json(&project, &["status"]);
    assert!(listing["pipelines"][0]["pipeline"].as_str().unwrap().ends_with("p.toml"));
    assert_eq!(
        [&listing["pipelines"][0]["entries"], &listing["pipelines"][1]["entries"], &listing["entries"]],
        [8, 3, 11]
    );
    assert_has(&project.gelato(&["status"]).stdout, &["40 days ago", "p.toml"]);

    let (older, just_under) =
        (["eval", "penalty", "policy"], (listing["bytes"].as_u64().unwrap() - 1).to_string());
    assert_eq!(removed(&project, &["--older-than", "30d", "-n"]), older);
    assert_eq!(removed(&project, &["--keep", "p.toml", "-n"]), older);
    assert!(removed(&project, &["--older-than", "50d"]).is_empty());
    assert!(
        matches!(&removed(&project, &["--max-size", &just_under, "-n"])[..], [one] if older.contains(&&one[..]))
    );
    assert_eq!(json(&project, &["status"]), listing);

    // The two penalty stages share their table's file, which must survive the older one.
    assert_eq!(removed(&project, &["--max-size", "0", "--keep", "p.toml"]), older);
    assert_has(&project.gelato(&["cache", "verify"]).expect(0, &[]).stdout, &["all 8 entries are sound"]);
    assert_eq!(project.status(&[]).those("cached"), STAGES);
    assert_eq!(removed(&project, &["--max-size", "0B"]).len(), 8);
    assert!(project.cached("objects").is_empty() && project.cached("tensorboard").is_empty());
    assert_eq!(project.run(&[]).those("ran"), STAGES);
    project.gelato(&["cache", "gc"]).expect(2, &["--older-than"]);
    project
        .gelato(&["cache", "gc", "--max-size", "0", "--cache-dir", "."])
        .expect(1, &["there is no cache at"]);
}

#[test]
fn a_runs_inputs_and_work_survive_collection_and_its_curves_are_written_as_it_goes() {
    let (quiet, project) = (Project::new(), Project::new());
    [&quiet, &project]
        .iter()
        .for_each(|project| project.extend("checkpoint_seconds = 0\n[stages.policy]\nsteps = 2500"));
    project.run(&["--until", "penalty"]);
    let mut child = project.start(&[]);
    wait_until("the policy has a curve", || {
        project.cached("tensorboard").iter().any(|run| run.to_string_lossy().contains("/policy-"))
    });
    assert!(project.gelato(&["status", "p.toml", "--json"]).text("policy", "state") == "running");
    assert!(removed(&project, &["--max-size", "0"]).is_empty());
    child.kill().and_then(|()| child.wait()).unwrap();

    let mut child = project.start(&[]);
    while child.try_wait().unwrap().is_none() {
        project.gelato(&["cache", "gc", "--older-than", "0s"]).expect(0, &[]);
    }
    assert_eq!(
        Run::from(child.wait_with_output().unwrap()).expect(0, &[]).outputs(),
        quiet.run(&[]).outputs()
    );
}

#[test]
fn verify_names_a_damaged_file() {
    let project = Project::new();
    let path = project.run(&[]).file("model", "model.safetensors");
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[200] ^= 1;
    std::fs::write(&path, bytes).unwrap();
    assert_has(
        &project.gelato(&["cache", "verify"]).expect(1, &["1 of 8 entries"]).stdout,
        &["model.safetensors` is damaged"],
    );
    assert_eq!(project.run(&[]).those("ran"), ["model"]);
}

#[test]
fn verify_finds_an_edited_metric_and_lost_curves_and_a_run_makes_them_again() {
    let project = Project::new();
    let run = project.run(&[]);
    let record = run.file("eval", "../entry.json");
    let edited = std::fs::read_to_string(&record).unwrap().replace("\"mean_return\": ", "\"mean_return\": 1");
    std::fs::write(record, edited).unwrap();
    std::fs::write(run.file("model", "../curves.json"), "").unwrap();
    std::fs::remove_file(run.file("variance", "../curves.json")).unwrap();
    let found = project.gelato(&["cache", "verify"]).expect(1, &["3 of 8 entries"]).stdout;
    assert_has(&found, &["entry.json` is damaged", "curves.json` is damaged", "curves.json` is missing"]);
    assert_eq!(project.run(&[]).those("ran"), ["model", "variance", "eval"]);
}

#[test]
fn stray_files_in_the_cache_stop_nothing() {
    let project = Project::new();
    let entry = project.run(&[]).file("model", "..");
    let folders = [
        "entries",
        "objects",
        "locks",
        "pins",
        "records",
        "stamps",
        "work",
        "pipelines",
        "tensorboard",
        "slurm",
    ];
    let folders = folders.map(|folder| project.path(".gelato").join(folder));
    for folder in folders.iter().chain([&entry, &entry.join("files")]) {
        std::fs::create_dir_all(folder.join("@eaDir")).unwrap();
        std::fs::write(folder.join(".DS_Store"), "x").unwrap();
    }
    assert_eq!(project.run(&[]).those("cached"), STAGES);
    assert_has(&project.gelato(&["cache", "verify"]).expect(0, &[]).stdout, &["all 8 entries"]);
    assert_eq!(json(&project, &["status"])["entries"], 8);
    assert_eq!(removed(&project, &["--older-than", "0s"]).len(), 8);
}

#[test]
fn bash_completes_commands_and_flags() {
    let project = Project::new();
    project.write("completions", project.gelato(&["completions", "bash"]).expect(0, &[]).stdout);
    let script = "source completions; COMP_WORDS=(gelato run --exe); COMP_CWORD=2; _gelato gelato --exe run; echo ${COMPREPLY[@]}";
    assert_eq!(
        Run::from(project.program("bash").args(["-c", script]).output().unwrap()).stdout,
        "--executor\n"
    );
}
