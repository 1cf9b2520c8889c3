//! Rows of a user's files stay, unless the pipeline shares them.

use super::{copy, project, with_logs};
use crate::support::{Project, Run, STAGES};
use serde_json::{Value, json};

const HOLDERS: [&str; 4] = ["dataset", "embed", "index", "penalty"];

/// The stages of which the remote has a file.
fn sent(run: &Run, host: &Project) -> Vec<String> {
    let is_sent = |stage: &Value| {
        let files = walkdir::WalkDir::new(stage["path"].as_str().unwrap()).into_iter().map(Result::unwrap);
        files.filter(|file| file.file_type().is_file()).any(|file| {
            let hash = gelato_cache::Hash::of_file(file.path()).unwrap();
            host.path(&format!("remote/objects/{hash}")).exists()
        })
    };
    run.stages().into_iter().filter(is_sent).map(|stage| stage["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_push_keeps_rows_and_their_codes_back_and_a_colleague_with_the_files_trains_nothing() {
    let (first, host) = (with_logs(""), Project::new());
    let run = first.run(&[]);
    let (done, push) = copy(&first, "push", &host, &[]);
    push.expect(
        0,
        &["[model] pushed", "`model.safetensors`", "logged rows can be read from `dataset`", "share_logs"],
    );
    assert_eq!(done["withheld"], json!(HOLDERS));
    assert_eq!(copy(&first, "push", &host, &["--all", "--force"]).0["copied"], 4);
    assert_eq!(sent(&run, &host), ["model", "variance", "policy", "eval"]);

    let remote = format!("--set=remote={}", host.path("remote").display());
    assert_eq!(with_logs("").run(&[&remote]).those("ran"), HOLDERS);
    let third = with_logs("");
    let (done, _) = copy(&third, "pull", &host, &[]);
    assert_eq!([&done["made"], &done["copied"], &done["missing"]], [&json!(HOLDERS), &json!(4), &json!([])]);
    assert_eq!(third.status(&[]).outputs(), run.outputs());

    copy(&first, "push", &host, &["--set=share_logs=true"])
        .1
        .expect(0, &["`dataset.safetensors`", "with logged rows"]);
    assert_eq!(with_logs("").run(&[&remote]).those("cached"), STAGES);
}

#[test]
fn a_command_stays_if_it_could_have_copied_rows() {
    let archive = project("", &[("2024/log.csv", "level\n3")]);
    let stages = [
        ("steps", "command = 'cp {transitions} {output}'\nneeds = ['dataset']"),
        ("further", "command = 'cp -r {inputs.steps} {output}'\nneeds = ['steps']"),
        ("named", "command = 'cp log.csv {output}'"),
        ("scripted", "command = 'sh copy.sh'"),
        ("matched", "command = 'sh all.sh'"),
        ("elsewhere", &format!("command = 'cp -r {} {{output}}/all'", archive.path("2024").display())),
        ("weights", "command = 'sh list.sh {inputs.model}'\nneeds = ['model']"),
    ];
    let machine =
        with_logs(&stages.map(|(name, own)| format!("[stages.{name}]\nkind = 'command'\n{own}\n")).concat());
    machine.write("copy.sh", "head log.csv > $GELATO_OUTPUT/some");
    machine.write("all.sh", "tail *.csv > $GELATO_OUTPUT/some");
    machine.write("list.sh", "ls $1 > $GELATO_OUTPUT/names");
    let run = machine.run(&["--set=variance.method=rbf", "--set=variance.centres=4"]);
    for more in [&["--all"][..], &["--set=variance.method=rbf", "--set=variance.centres=4"]] {
        let host = Project::new();
        copy(&machine, "push", &host, more);
        assert_eq!(sent(&run, &host), ["model", "policy", "weights", "eval"]);
    }

    let made = project("[stages.dataset]\nkind = 'command'\nmakes = 'dataset'\ncommand = 'sh make.sh'", &[]);
    made.write(
        "make.sh",
        "(echo obs_0,action_0,reward; seq 50 | sed 's/.*/&,&.5,1/') > $GELATO_OUTPUT/rows.csv",
    );
    made.run(&[]);
    assert_eq!(copy(&made, "push", &made, &[]).0["withheld"], json!(["dataset"]));
}

#[test]
fn simulated_steps_are_sent_even_with_no_pipeline() {
    let machine = Project::new();
    let run = machine.run(&[]);
    machine.gelato(&["cache", "push", "--all", "--remote=remote"]).expect(0, &[]);
    assert_eq!(sent(&run, &machine), STAGES);
}
