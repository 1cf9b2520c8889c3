//! What an earlier release stored is found by its record, and is pushed without its secrets.

use super::{copy, holding, project, with_logs};
use crate::support::{Project, Run, assert_has};
use gelato_cache::{Entry, Hash, Store};
use serde_json::json;

/// Puts in the place of a stage's entry one that an earlier release could have stored.
fn backdate(project: &Project, run: &Run, stage: &str, edit: impl FnOnce(&mut Entry)) {
    let store = Store::create(&project.path(".gelato")).unwrap();
    let key = Hash::parse(&run.text(stage, "key")).unwrap();
    let mut entry = store.recall(key).unwrap();
    (entry.report.source, entry.report.private) = ("earlier".to_owned(), None);
    entry.recipe.revision -= 1;
    edit(&mut entry);
    let claim = store.try_claim(entry.recipe.key()).unwrap().unwrap();
    std::fs::rename(store.files(key), claim.begin().unwrap()).unwrap();
    std::fs::remove_dir_all(store.files(key).parent().unwrap()).unwrap();
    claim.publish(entry.recipe, entry.report).unwrap();
    gelato_cache::clear(&project.path(".gelato/pipelines")).unwrap();
}

#[test]
fn an_entry_is_found_though_settings_came_and_went_but_not_under_a_value_that_differs() {
    let project = Project::new();
    let run = project.run(&[]);
    backdate(&project, &run, "policy", |entry| {
        entry.recipe.settings.remove("tau");
        entry.report.settings.remove("tau");
        entry.recipe.settings.insert("retired".into(), json!(3));
        entry.report.settings.insert("retired".into(), json!(3));
    });
    backdate(&project, &run, "eval", |entry| {
        entry.recipe.inputs.insert("policy".into(), Hash::parse(&run.text("policy", "output")).unwrap());
    });
    assert!(project.status(&[]).text("policy", "reason").starts_with("revision: "));
    project.gelato(&["export", "p.toml"]).expect(0, &["`policy` was made before a correction"]);
    let report = project.gelato(&["report", "p.toml", "--format=json"]).expect(0, &[]).stdout;
    assert_has(&report, &[&run.metric("eval", "mean_return").to_string()]);
    for other in ["policy.tau=0.5", "policy.lambda=3", "policy.seed=1", "penalty.k=3"] {
        project.gelato(&["export", "p.toml", "--set", other]).expect(1, &["there is no policy to export"]);
    }
}

#[test]
fn a_dataset_that_is_made_again_with_other_bytes_does_not_hide_what_rests_on_the_earlier_one() {
    let project = Project::new();
    let run = project.run(&["--set=dataset.seed=1"]);
    backdate(&project, &run, "dataset", |entry| {
        entry.recipe.settings.insert("seed".into(), json!(0));
        entry.report.settings.insert("seed".into(), json!(0));
    });
    assert_ne!(project.run(&["--until=dataset"]).text("dataset", "output"), run.text("dataset", "output"));
    project.gelato(&["cache", "gc", "--keep=p.toml"]).expect(0, &[]);
    assert_eq!(project.status(&[]).text("dataset", "state"), "cached");
    project.gelato(&["export", "p.toml"]).expect(0, &["`dataset` was made before a correction"]);
    assert_has(
        &project.read("export/policy.json"),
        &[&run.text("dataset", "output"), &run.text("policy", "output")],
    );
}

#[test]
fn a_command_that_was_stored_with_its_words_is_reported_and_is_not_pushed() {
    let script = "echo '{\"score\": 47}' > $GELATO_OUTPUT/metrics.json # ./helper.sh";
    let project = project(
        "[stages.command]\ncommand = 'sh mine.sh hunter2'",
        &[("mine.sh", script), ("helper.sh", "")],
    );
    backdate(&project, &project.run(&[]), "command", |entry| {
        let words = ["sh", "mine.sh", "hunter2"];
        let files = json!({"mine.sh": Hash::of_bytes(script.as_bytes())});
        entry.recipe.settings.insert("command".into(), json!({"words": words, "files": files}));
        entry.report.settings.insert("command".into(), json!({"words": words, "folder": project.path("")}));
        entry.recipe.settings.remove("file helper.sh").unwrap();
    });
    let report = || project.gelato(&["report", "p.toml", "--metric=command.score"]);
    assert_has(&report().stdout, &["47"]);
    let (done, push) = copy(&project, "push", &project, &[]);
    push.expect(0, &["`command` stays here"]);
    assert_eq!((&done["copied"], holding(&project, "remote", "hunter2")), (&json!(0), String::new()));
    project.write("mine.sh", "");
    assert!(!report().stdout.contains("47"));
}

#[test]
fn a_dataset_is_pushed_only_when_asked_and_without_the_password_and_the_path_that_it_was_stored_with() {
    let project = with_logs("");
    backdate(&project, &project.run(&["--until=dataset"]), "dataset", |entry| {
        entry.report.settings.insert("mirror".into(), json!("file://me:hunter2@/nowhere"));
        entry.report.settings.insert("source".into(), json!([project.path("log.csv")]));
    });
    for more in [&[][..], &["--all"]] {
        assert_eq!(copy(&project, "push", &project, more).0["copied"], 0);
    }
    assert_eq!(copy(&project, "push", &project, &["--set=share_logs=true"]).0["copied"], 1);
    assert_eq!(holding(&project, "remote", "hunter2") + &holding(&project, "remote", "/log.csv"), "");
    assert_eq!(copy(&Project::new(), "pull", &project, &["--all"]).0["copied"], 1);
}
