//! An export is written whole or not at all, and beside the user's own files.

use super::exported;
use crate::data::TRAIN;
use crate::support::Project;
use std::collections::BTreeMap;

const VALVE: &str = "columns.action = ['valve']";

fn contents(project: &Project) -> BTreeMap<String, Vec<u8>> {
    let files = std::fs::read_dir(project.path("export")).unwrap().map(Result::unwrap);
    let read = |file: std::fs::DirEntry| {
        (file.file_name().into_string().unwrap(), std::fs::read(file.path()).unwrap_or_default())
    };
    files.map(read).collect()
}

fn names(project: &Project) -> String {
    contents(project).into_keys().collect::<Vec<_>>().join(" ")
}

#[test]
fn no_file_of_an_earlier_export_stays_and_each_of_the_users_does() {
    let project = exported(VALVE);
    project.write("export/notes.txt", "mine");
    project.gelato(&["export", "p.toml", "--model"]).expect(0, &[]);
    let policy = "policy.json policy.onnx policy.safetensors supervised.onnx";
    let controller = "controller.c controller.h controller.onnx";
    let both = format!("{controller} drift.onnx guard.onnx model.json model.onnx notes.txt {policy}");
    assert_eq!(names(&project), both, "a policy and a model that have one guard go together");

    let cloning = ["export", "p.toml", "--set=policy.algorithm=bc"];
    project.run(&[TRAIN, &cloning[2..]].concat());
    project.gelato(&cloning).expect(0, &["no guard"]);
    assert_eq!(names(&project), format!("{controller} notes.txt {policy}"));

    project.write("export/model.onnx", "mine");
    project.gelato(&["export", "p.toml"]).expect(0, &[]);
    let before = contents(&project);
    assert_eq!([&before["model.onnx"], &before["notes.txt"]], [b"mine"; 2]);
    project.gelato(&["export", "p.toml", "--model"]).expect(1, &["model.onnx` is in the way"]);
    assert!(contents(&project) == before);
}

#[test]
fn an_export_that_fails_part_way_leaves_the_earlier_one_whole() {
    let project = exported(VALVE);
    project.run(&[TRAIN, &["--set=policy.seed=1"]].concat());
    // The file that is written last leads to a folder that is not there.
    std::fs::remove_file(project.path("export/policy.json")).unwrap();
    std::os::unix::fs::symlink("../gone/policy.json", project.path("export/policy.json")).unwrap();
    let before = contents(&project);
    project.gelato(&["export", "p.toml", "--set=policy.seed=1"]).expect(1, &["cannot write", "policy.json"]);
    assert!(contents(&project) == before);
}
