//! What each release wrote, in `tests/stored`, still opens.

use crate::handover::run_graph;
use crate::support::{Project, assert_has, repository};
use serde_json::{Value, json};
use std::path::Path;

/// A copy of a stored folder. That release wrote its cache, and the files in `expected`.
fn stored(release: u32) -> Project {
    let project = Project::new();
    let source = repository(&format!("tests/stored/release-{release}/."));
    assert!(project.program("cp").arg("-r").args([&source, Path::new(".")]).status().unwrap().success());
    std::fs::remove_dir(project.path(".gelato")).unwrap();
    std::fs::rename(project.path("cache"), project.path(".gelato")).unwrap();
    project
}

#[track_caller]
fn assert_alike(ours: &str, theirs: &str) {
    let numbers =
        |text: &str| text.split([',', '\n', '[', ']', ':', '}']).filter_map(|x| x.parse().ok()).collect();
    let [ours, theirs]: [Vec<f64>; 2] = [ours, theirs].map(numbers);
    assert!(ours.len() == theirs.len() && !ours.is_empty());
    assert!(
        ours.iter().zip(&theirs).all(|(a, b)| (a - b).abs() < 1e-3 * (1.0 + b.abs())),
        "{ours:?}\n{theirs:?}"
    );
}

/// The new export has the weights and these `fields` of the one that `expected` describes, and gives the actions of
/// its test vectors.
fn assert_exported_alike(project: &Project, expected: &str, fields: &[&str]) {
    let [ours, theirs]: [Value; 2] = ["export/policy.json", &format!("expected/{expected}.json")]
        .map(|file| serde_json::from_str(&project.read(file)).unwrap());
    for &field in fields {
        assert_eq!(ours[field], theirs[field]);
    }
    assert_eq!(ours["sha256"]["policy.safetensors"], theirs["sha256"]["policy.safetensors"]);
    let part = |name: &str| -> Vec<Vec<f32>> {
        let vectors = theirs["test_vectors"].as_array().unwrap().iter();
        vectors.map(|vector| serde_json::from_value(vector[name].clone()).unwrap()).collect()
    };
    for (_, steps) in run_graph(project, "policy", &[vec![("observation", part("observation"))]]) {
        assert_alike(&json!(steps[0][0]).to_string(), &json!(part("action")).to_string());
    }
}

#[test]
fn its_cache_is_found_exported_and_scored_with_no_training() {
    let project = stored(1);
    project.gelato(&["export", "p.toml"]).expect(0, &[]);
    assert_exported_alike(&project, "policy", &["format", "obs_columns", "action_columns", "hashes"]);
    let scores = project.gelato(&["score", "p.toml", "today.csv", "--no-actions"]).expect(0, &[]).stdout;
    assert_alike(&scores, &project.read("expected/scores.csv"));
    project.gelato(&["cache", "verify"]).expect(0, &[]);
    assert_has(&project.run(&[]).text("dataset", "reason"), &["revision"]);
}

#[test]
fn the_second_releases_ladder_with_limits_is_exported_scored_and_reviewed_with_no_training() {
    let project = stored(2);
    for (flags, expected) in [(&[][..], "chosen"), (&["--candidate", "clone"], "clone")] {
        project.gelato(&[&["export", "p.toml"], flags].concat()).expect(0, &["made before a correction"]);
        assert_exported_alike(&project, expected, &["obs_columns", "action_columns", "limits", "verdict"]);
    }
    let scores = project.gelato(&["score", "p.toml", "today.csv"]).expect(0, &[]).stdout;
    assert_alike(&scores, &project.read("expected/scores.csv"));
    let page = project.gelato(&["report", "p.toml", "--format", "html"]).expect(0, &[]).stdout;
    assert_has(&page, &["Better", "level &lt;= 0.6"]);
    project.gelato(&["cache", "verify"]).expect(0, &[]);
}

#[test]
fn its_dataset_from_a_table_is_matched_by_name() {
    let project = stored(1);
    project
        .gelato(&["score", "table.toml", "today.csv"])
        .expect(1, &["lacks `obs_2`", "has in addition `obs_0`"]);
    let swapped = project.read("today.csv").replacen("obs_0", "obs_2", 1);
    let swap = |line: &str| {
        let cells: Vec<&str> = line.split(',').collect();
        [&[cells[1], cells[0]], &cells[2..]].concat().join(",") + "\n"
    };
    let [first, second] = [swapped.clone(), swapped.lines().map(swap).collect()].map(|text| {
        project.write("named.csv", text);
        project.gelato(&["score", "table.toml", "named.csv"]).expect(0, &[]).stdout
    });
    assert_eq!(first, second);
}

#[test]
fn its_entry_of_an_earlier_revision_still_exports_and_is_made_again_by_a_run() {
    let (project, cloning) = (stored(1), ["--set", "policy.algorithm=bc"]);
    let export = [&["export", "p.toml"], &cloning[..]].concat();
    project.run(&["--until", "dataset"]);
    project.gelato(&export).expect(0, &["`policy` was made before a correction"]);
    assert_eq!(project.run(&cloning).text("policy", "state"), "ran");
    assert!(!project.gelato(&export).expect(0, &[]).stderr.contains("correction"));
}

#[test]
fn its_checkpoint_resumes() {
    let longer = ["--until", "model", "--set", "model.steps=3000"];
    let project = stored(1);
    project.run(&["--until", "dataset"]);
    assert!(project.status(&longer).stage("model")["checkpoint"]["step"].as_u64().unwrap() > 0);
    project.attempt(&longer).expect(0, &["[model] resuming from step"]);
}
