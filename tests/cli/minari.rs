//! Minari's spaces, and simulators that match its datasets.

use crate::data::{LOAD, dataset};
use crate::formats::written;
use crate::python::PYTHON;
use crate::support::{Project, Run, assert_has, repository};
use serde_json::{Value, json};

#[test]
fn every_space_with_numbers_is_flattened_as_gymnasium_does() {
    let expected: Vec<Vec<f32>> =
        serde_json::from_slice(&std::fs::read(written("spaces/flattened.json")).unwrap()).unwrap();
    for format in ["hdf5", "arrow", "parquet"] {
        let run = Project::reading(written("spaces").join(format)).run(LOAD);
        let logs = dataset(&run).logs;
        assert_eq!(
            logs.observations.iter().chain(logs.successor(logs.steps() - 1)).collect::<Vec<_>>(),
            expected,
            "{format}"
        );
        assert_has(&run.notes("dataset"), &["`observations/remark`"]);
    }
}

/// A dataset of `own_envs.Line`, whose logged action is the position, with these changes to its metadata.
fn line(changes: Value) -> Project {
    let project = Project::new();
    let mut file = hdf5_pure::FileBuilder::new();
    let mut episode = file.create_group("episode_0");
    let positions: Vec<f64> = (0..201).map(|t| f64::from(t).sin()).collect();
    let mut observations = episode.create_group("observations");
    observations.create_dataset("position").with_f64_data(&positions).with_shape(&[201, 1]);
    observations.create_dataset("clock").with_f64_data(&[0.0; 201]).with_shape(&[201, 1]);
    episode.add_group(observations.finish());
    for (name, values) in
        [("actions", &positions[..200]), ("rewards", &[0.0; 200]), ("terminations", &[0.0; 200])]
    {
        episode.create_dataset(name).with_f64_data(values).with_shape(&[200, 1]);
    }
    file.add_group(episode.finish());
    project.write("minari/line-v0/data/main_data.hdf5", file.finish().unwrap());
    let number = json!({"type": "Box", "shape": [1], "low": [-1.0], "high": [1.0]});
    let mut metadata = json!({
        "observation_space": json!({"type": "Dict", "subspaces": {"position": number, "clock": number}}).to_string(),
        "action_space": number.to_string(),
        "env_spec": spec(json!({})),
    });
    metadata.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    project.write("minari/line-v0/data/metadata.json", metadata.to_string());
    let policy = "algorithm = 'bc'\nsteps = 600\nlearning_rate = 0.01\nhidden = [16]";
    project.write(
        "p.toml",
        format!("extends = 'bc'\n[stages.dataset]\nsource = 'minari:line-v0'\n[stages.policy]\n{policy}"),
    );
    project
}

fn spec(changes: Value) -> String {
    let mut spec =
        json!({"id": "Line-v0", "entry_point": "own_envs:Line", "max_episode_steps": 10, "kwargs": {}});
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    spec.to_string()
}

fn run(project: &Project, flags: &[&str]) -> Run {
    let mut command = project.command(&["run", "p.toml", "--json"]);
    command
        .args(flags)
        .env("MINARI_DATASETS_PATH", project.path("minari"))
        .env("PYTHONPATH", repository("tests/python"));
    command
        .env("GELATO_PYTHON", &PYTHON.0)
        .env("XDG_CACHE_HOME", project.path("home"))
        .output()
        .unwrap()
        .into()
}

/// The position is 0.5, and a step pays its action. So the clone returns 5 if it sees the position where it should.
#[track_caller]
fn assert_returns(run: Run, expected: f64) {
    let measured = run.expect(0, &[]).metric("eval", "mean_return");
    assert!((measured / expected - 1.0).abs() < 0.2, "{measured} is not {expected}");
}

#[test]
fn a_dict_is_laid_out_alike_in_the_data_and_in_the_simulator() {
    let project = line(json!({}));
    assert_returns(run(&project, &[]), 5.0);
    assert_returns(
        run(&project, &["--set", "dataset.source=minari/line-v0", "--set", "env=gym:own_envs:Line-v0"]),
        5.0,
    );
}

#[test]
fn the_evaluation_spec_and_its_wrappers_are_used() {
    let clip = json!({"name": "ClipReward", "entry_point": "gymnasium.wrappers:ClipReward", "kwargs": {"max_reward": 0.1}});
    let for_evaluation = spec(json!({"max_episode_steps": 30, "additional_wrappers": [clip]}));
    assert_returns(run(&line(json!({"eval_env_spec": for_evaluation})), &[]), 3.0);
    let pinned = run(&line(json!({"requirements": ["numpy>=1", "gymnasium==0.29.1"]})), &[]).expect(0, &[]);
    assert_eq!(pinned.stage("eval")["notes"].as_array().unwrap().len(), 1);
    assert_has(&pinned.notes("eval"), &["requires `gymnasium==0.29.1`"]);
}

#[test]
fn a_missing_package_or_another_shape_is_found_before_any_training() {
    let absent = json!({"env_spec": spec(json!({"entry_point": "absent_lines:Line"})), "requirements": ["absent-lines>=2"]});
    let other = json!({"env_spec": spec(json!({"id": "Pendulum-v1"}))});
    for (changes, code, message) in
        [(absent, 1, "requires `absent-lines>=2`"), (other, 2, "has observations of size 3")]
    {
        let project = line(changes);
        run(&project, &[]).expect(code, &[message]);
        assert!(project.cached("entries").is_empty());
    }
}
