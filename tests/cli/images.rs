//! Observations that are frames.

use crate::python::PYTHON;
use crate::support::{Project, repository};
use serde_json::json;

#[test]
fn frames_load_alike_in_every_layout_and_go_as_far_as_variance_and_embed() {
    let project = Project::reading("last.npz");
    PYTHON.script("tests/python/write_frames.py", &[&project.path("")]);
    let load =
        |file: &str| project.attempt(&["--until", "dataset", "--set", &format!("dataset.source={file}")]);
    let first = load("first.npz").stage("dataset");
    assert_eq!(first["metrics"]["frame"], json!({"channels": 3, "height": 9, "width": 12}));
    for file in ["last.npz", "fortran.npz", "last.hdf5"] {
        assert_eq!(load(file).stage("dataset")["output"], first["output"], "{file}");
    }
    assert_eq!(load("grey.npz").stage("dataset")["metrics"]["frame"]["channels"], 1);
    load("huge.npz").expect(1, &["[400, 8, 200, 3]", "from 8 to 128 pixels"]);

    project.attempt(&[]).expect(2, &["frames of 9 × 12 × 3", "images go no further"]);
    let run = project.run(&["--until", "variance", "--until", "embed", "--set", "model.batch_size=16"]);
    assert!(run.metric("model", "one_step_error") < 1.1 && run.metric("embed", "dim") == 5.0);
}

#[test]
fn the_decoders_variance_tells_another_tasks_frames_apart() {
    let project = Project::new();
    std::fs::copy(repository("pipelines/images.toml"), project.path("tiny.toml")).unwrap();
    project.extend(
        "[stages.dataset]\nframes = 16\ncollect = [{ policy = 'detour-walker', steps = 4000 }]\n[stages.rooms]\nframes = 16\n\
         [stages.model]\nsteps = 250\n[stages.variance]\nsteps = 100\n[stages.novelty]\nstates = 100",
    );
    let run = project.run(&[]);
    assert!(run.metric("novelty", "auroc") > 0.85, "{}", run.metric("novelty", "auroc"));
    assert!(run.file("novelty", "tsne.png").exists() && run.file("novelty", "frames.png").exists());
    assert_eq!(project.run(&["-f", "novelty", "--threads", "1"]).outputs(), run.outputs());
    project
        .attempt(&["--set", "rooms.frames=8"])
        .expect(1, &["frames of 16 × 16 × 3", "frames of 8 × 8 × 3"]);
    project
        .attempt(&["--set", "rooms.enabled=false"])
        .expect(2, &["add a second stage with `kind = \"dataset\"`"]);
}
