//! What a verdict lets `export` hand over, and what a report says of it.

use super::description;
use crate::auto::tiny_auto;
use crate::data::TRAIN;
use crate::support::{Project, assert_has};
use gelato::{ExportOptions, Session};
use serde_json::Value;

/// `auto` with the candidates `clone`, `best-clone`, `careful` and `bold`, on too few episodes to prove any.
fn unproven(changes: &str) -> Project {
    let off = ["firm", "far", "long"].map(|name| format!("[stages.{name}]\nenabled = false\n")).concat();
    let logs = "[stages.dataset]\ntask = 'detour'\ncollect = [{ policy = 'detour-walker', steps = 200 }]";
    tiny_auto(&format!("env = false\n{off}{logs}\n{changes}"))
}

#[test]
fn an_unproven_choice_is_exported_only_by_a_candidates_name() {
    let project = unproven("");
    assert_eq!(project.run(TRAIN).stage("policy")["metrics"]["verdict"], "unproven");
    for flags in [&[][..], &["--stage", "policy"]] {
        let export = project.gelato(&[&["export", "p.toml"], flags].concat());
        export.expect(1, &["`unproven`", "keep the present one", "`--candidate NAME`", "`bold`"]);
    }
    let session = Session::new(project.path(".gelato"), None).unwrap();
    let pipeline = session.resolve(project.path("p.toml"), &[]).unwrap();
    assert_has(&session.export(&pipeline, &ExportOptions::default()).unwrap_err().message, &["`unproven`"]);
    assert!(!project.path("export").exists());

    for flag in ["--candidate", "--stage"] {
        let printed = project.gelato(&["export", "p.toml", flag, "clone"]).expect(0, &[]).stdout;
        assert_has(&printed, &["controller.onnx", "guard.onnx", "Unproven"]);
        assert_eq!(description(&project, "policy")["verdict"], "unproven");
    }
}

#[test]
fn a_stored_better_is_exported_only_if_its_judge_passed_its_check() {
    let project = unproven("");
    let path = project.run(TRAIN).file("policy", "../entry.json");
    let mut entry: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    entry["metrics"]["verdict"] = "better".into();
    std::fs::remove_file(path.with_file_name("seal.json")).unwrap();
    for (agrees, code, parts) in [(false, 1, &["failed its own check", "`gelato run`"][..]), (true, 0, &[])] {
        entry["metrics"]["evidence"]["judge_agrees"] = agrees.into();
        std::fs::remove_file(&path).unwrap();
        std::fs::write(&path, entry.to_string()).unwrap();
        project.gelato(&["export", "p.toml"]).expect(code, parts);
        assert_eq!(project.path("export").exists(), agrees);
    }
}

#[test]
fn a_candidate_has_the_guard_and_the_hashes_of_its_own_model() {
    let second = ["variance", "embed", "index", "penalty"].map(|kind| {
        let needs = match kind {
            "index" => "['embed2']",
            "penalty" => "['variance2', 'embed2', 'index2', 'model2']",
            _ => "['model2']",
        };
        format!("[stages.{kind}2]\nkind = '{kind}'\nneeds = {needs}\n")
    });
    let project = unproven(&format!(
        "[stages.model2]\nkind = 'model'\nsteps = 20\nlatent_dim = 3\nhidden = [8]\nforward_hidden = [8]\n{}\
         [stages.variance]\nneeds = ['model']\n[stages.embed]\nneeds = ['model']\n[stages.index]\nneeds = ['embed']\n\
         [stages.penalty]\nneeds = ['variance', 'embed', 'index', 'model']\n\
         [stages.eval]\nenabled = false\n[stages.careful]\nneeds = {{ penalty = 'penalty' }}\n[stages.bold]\nneeds = {{ penalty = 'penalty2' }}",
        second.concat().replace("kind = 'variance'", "kind = 'variance'\nsteps = 10\nhidden = [8]")
    ));
    let run = project.run(TRAIN);
    for (candidate, table, other) in [("careful", "penalty", "penalty2"), ("bold", "penalty2", "penalty")] {
        project.gelato(&["export", "p.toml", "--model", "--stage", table]).expect(0, &[]);
        project.gelato(&["export", "p.toml", "--candidate", candidate]).expect(0, &[]);
        let [policy, model] = ["policy", "model"].map(|name| description(&project, name));
        assert_eq!(policy["sha256"]["guard.onnx"], model["sha256"]["guard.onnx"]);
        for stage in [candidate, table] {
            assert_eq!(policy["hashes"][stage], run.stage(stage)["output"]);
        }
        assert_eq!([&policy["hashes"][other], &policy["hashes"]["policy"]], [&Value::Null; 2]);
    }
}

#[test]
fn a_report_with_no_simulator_shows_the_verdict_and_the_judged_return() {
    for project in [unproven(""), unproven("[stages.eval]\nenabled = false")] {
        let choice = project.run(&[]).stage("policy")["metrics"].take();
        let chosen =
            choice["candidates"].as_array().unwrap().iter().find(|own| own["name"] == choice["chosen"]);
        let report =
            |format: &str| project.gelato(&["report", "p.toml", "--format", format]).expect(0, &[]).stdout;
        let table: Value = serde_json::from_str(&report("json")).unwrap();
        assert_eq!([&table["metric"], &table["cells"][0]["verdict"]], ["judged_return", "unproven"]);
        assert_eq!(table["cells"][0]["mean"], chosen.unwrap()["judged_return"]);
        for format in ["text", "csv"] {
            assert_has(&report(format), &["judged_return", "verdict", "unproven"]);
        }
    }
}
