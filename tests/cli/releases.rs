//! What the first release wrote, in `tests/stored`, still opens, and its pipelines keep their keys.

use crate::support::{Project, STAGES, repository};
use gelato::Session;
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::Path;

/// A copy of the stored folder. Its cache was written by release 1, and so were the files in `expected`.
fn stored() -> Project {
    let project = Project::new();
    let source = repository("tests/stored/release-1/.");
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

#[test]
fn its_cache_is_found_exported_and_scored_with_no_training() {
    let project = stored();
    assert_eq!(project.run(&[]).those("cached"), STAGES);
    project.gelato(&["export", "p.toml"]).expect(0, &[]);
    let [ours, theirs]: [Value; 2] = ["export", "expected"]
        .map(|folder| serde_json::from_str(&project.read(&format!("{folder}/policy.json"))).unwrap());
    for field in ["format", "obs_columns", "action_columns", "hashes"] {
        assert_eq!(ours[field], theirs[field]);
    }
    assert_eq!(ours["sha256"]["policy.safetensors"], theirs["sha256"]["policy.safetensors"]);
    assert_alike(&ours["test_vectors"].to_string(), &theirs["test_vectors"].to_string());
    let scores = project.gelato(&["score", "p.toml", "today.csv"]).expect(0, &[]).stdout;
    assert_alike(&scores, &project.read("expected/scores.csv"));
    project.gelato(&["cache", "verify"]).expect(0, &[]);
}

#[test]
fn its_dataset_from_a_table_is_matched_by_name() {
    let project = stored();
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
    let (project, cloning) = (stored(), ["--set", "policy.algorithm=bc"]);
    let export = [&["export", "p.toml"], &cloning[..]].concat();
    project.gelato(&export).expect(0, &["`policy` was made before a correction"]);
    assert_eq!(project.run(&cloning).text("policy", "state"), "ran");
    assert!(!project.gelato(&export).expect(0, &[]).stderr.contains("correction"));
}

#[test]
fn its_checkpoint_resumes() {
    let longer = ["--until", "model", "--set", "model.steps=3000"];
    let project = stored();
    assert!(project.status(&longer).stage("model")["checkpoint"]["step"].as_u64().unwrap() > 0);
    project.attempt(&longer).expect(0, &["[model] resuming from step"]);
}

/// The pipelines with stages that a correction has reached: those that clone, evolve, or use a distance
/// that is not on the metric.
const CORRECTED: [&str; 3] = ["demo-es", "walker-es", "table1"];

#[test]
fn every_bundled_pipeline_keeps_its_keys_but_for_corrected_policies() {
    let project = Project::new();
    let session = Session::new(project.path("cache"), None).unwrap();
    let recorded = std::fs::read_to_string(repository("tests/stored/release-1-keys.txt")).unwrap();
    for line in recorded.lines() {
        let (name, keys) = line.split_once(' ').unwrap();
        let pipeline = session.resolve(repository(&format!("pipelines/{name}.toml")), &[]).unwrap();
        let (graph, fingerprints) = (pipeline.graph(), pipeline.fingerprints().unwrap());
        assert_eq!(fingerprints.len(), keys.split(' ').count(), "{name}");
        let keys: BTreeSet<&str> = keys.split(' ').collect();
        for (stage, _) in graph.iter().zip(&fingerprints).filter(|(_, key)| !keys.contains(&key[..8])) {
            let cloned = name != "table1" || stage.label.contains("method=bc");
            let is_policy = ["policy", "eval"].contains(&stage.kind);
            assert!(CORRECTED.contains(&name) && is_policy && cloned, "{name}: {}", stage.label);
        }
    }
}
