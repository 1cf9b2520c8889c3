//! Gymnasium's spaces of truth values, masks, and choices that do not start at 0.

use crate::data::{LOAD, dataset};
use crate::python::PYTHON;
use crate::support::{Project, Run};
use serde_json::{Value, json};

const STEPS: usize = 60;

/// A Minari dataset of one episode, whose observations of this shape hold 0 and 1.
fn minari(observations: &Value, shape: &[u64], actions: &Value, choices: &[f64]) -> Project {
    let mut file = hdf5_pure::FileBuilder::new();
    let mut episode = file.create_group("episode_0");
    let shape = [&[STEPS as u64 + 1], shape].concat();
    let cells: Vec<u8> = (0..shape.iter().product()).map(|i: u64| u8::from(i % 7 < 3)).collect();
    episode.create_dataset("observations").with_u8_data(&cells).with_shape(&shape);
    let taken: Vec<f64> = choices.iter().copied().cycle().take(STEPS).collect();
    for (name, values) in [("actions", &taken[..]), ("rewards", &taken), ("terminations", &[0.0; STEPS])] {
        episode.create_dataset(name).with_f64_data(values).with_shape(&[STEPS as u64]);
    }
    file.add_group(episode.finish());
    let project = Project::reading("set");
    project.write("set/data/main_data.hdf5", file.finish().unwrap());
    let metadata = json!({
        "jpeg_encoding": true,
        "observation_space": observations.to_string(),
        "action_space": actions.to_string(),
    });
    project.write("set/data/metadata.json", metadata.to_string());
    project
}

fn flags(count: usize) -> Value {
    json!({"type": "Box", "dtype": "bool", "shape": [count], "low": vec![false; count], "high": vec![true; count]})
}

fn levels(run: &Run) -> Vec<f32> {
    dataset(run).about.actions.actuators().remove(0).levels
}

#[test]
fn truth_values_are_observed_and_chosen_among() {
    let run = minari(&flags(3), &[3], &flags(1), &[0.0, 1.0]).run(LOAD);
    assert_eq!(dataset(&run).logs.observations.row(2), [0.0, 1.0, 1.0]);
    assert_eq!((run.metric("dataset", "steps"), levels(&run)), (STEPS as f64, vec![0.0, 1.0]));
}

#[test]
fn only_what_minari_stores_as_jpeg_is_refused_as_that() {
    let read = |shape: &[u64], high: u8| {
        let size = shape.iter().product::<u64>() as usize;
        let space = json!({"type": "Box", "dtype": "uint8", "shape": shape, "low": vec![0; size], "high": vec![high; size]});
        minari(&space, shape, &flags(1), &[0.0, 1.0]).attempt(LOAD)
    };
    for (shape, high) in [(&[32, 32][..], 1), (&[32, 32, 1], 255)] {
        assert_eq!(read(shape, high).expect(0, &[]).metric("dataset", "steps"), STEPS as f64);
    }
    read(&[32, 32, 3], 255).expect(1, &["JPEG"]);
}

const STEERING: &str = "import gymnasium as gym, numpy as np
class Steering(gym.Env):
    observation_space = gym.spaces.Box(0, 1, (3,))
    action_space = gym.spaces.Discrete(3, start=-1)
    def reset(self, seed=None, options=None):
        return np.ones(3, 'float32'), {}
    def step(self, action):
        assert action in self.action_space
        return np.ones(3, 'float32'), action, False, False, {}
gym.register('Steering-v0', Steering, max_episode_steps=10)
";

#[test]
fn a_choice_keeps_its_logged_values_in_the_simulator_and_in_the_export() {
    let project = minari(&flags(3), &[3], &json!({"type": "Discrete", "n": 3, "start": -1}), &[-1.0]);
    assert_eq!(levels(&project.run(LOAD)), [-1.0, 0.0, 1.0]);

    project.write("steering.py", STEERING);
    let policy = "[stages.policy]\nsteps = 200\nlearning_rate = 0.01\nhidden = [16]";
    let pipeline = format!(
        "extends = 'bc'\nenv = 'gym:steering:Steering-v0'\n[stages.dataset]\nsource = 'set'\n{policy}"
    );
    project.write("p.toml", pipeline);
    let gelato = |args: &[&str]| {
        let mut command = project.command(args);
        command.env("GELATO_PYTHON", &PYTHON.0).env("XDG_CACHE_HOME", project.path("home"));
        Run::from(command.output().unwrap()).expect(0, &[])
    };
    assert_eq!(gelato(&["run", "p.toml", "--json"]).metric("eval", "mean_return"), -10.0);
    gelato(&["export", "p.toml", "--out", "out"]);
    let about: Value = serde_json::from_str(&project.read("out/policy.json")).unwrap();
    assert_eq!([&about["action_low"][0], &about["action_high"][0]], [-1.0, 1.0]);
    assert!(about["test_vectors"].as_array().unwrap().iter().any(|vector| vector["action"][0] == -1.0));
}
