//! The restored simulators against steps that D4RL logged.

use gelato_base::arrays::Matrix;
use gelato_base::monitor::Silent;
use gelato_control::envs::{Env, EnvId};
use std::io::Write;

#[test]
fn one_replayed_step_matches_the_medium_v2_excerpts() {
    let Some(data) = std::env::var_os("GELATO_TEST_DATA") else {
        return writeln!(std::io::stderr(), "skipped the physics replay: GELATO_TEST_DATA is not set")
            .unwrap();
    };
    for (task, expected_rows) in [("hopper", 761), ("walker2d", 1419), ("halfcheetah", 2000)] {
        let file = hdf5_reader::Hdf5File::open(
            std::path::Path::new(&data).join(format!("d4rl/{task}_medium-v2.hdf5")),
        )
        .unwrap();
        let [qpos, qvel] =
            ["infos/qpos", "infos/qvel"].map(|name| file.dataset(name).unwrap().read_array::<f64>().unwrap());
        let [actions, logged] = ["actions", "next_observations"].map(|name| {
            let array = file.dataset(name).unwrap().read_array::<f32>().unwrap();
            Matrix::new(array.iter().copied().collect::<Vec<_>>(), array.shape()[1])
        });
        let [qpos, qvel] =
            [qpos, qvel].map(|array| array.rows().into_iter().map(|row| row.to_vec()).collect::<Vec<_>>());
        // The logs of the other two clip velocities to ±10, and a clipped row is no true state.
        let rows: Vec<usize> = (0..qvel.len())
            .filter(|&row| task == "halfcheetah" || qvel[row].iter().all(|v| v.abs() < 10.0))
            .collect();
        assert_eq!(rows.len(), expected_rows);
        let [qpos, qvel] =
            [qpos, qvel].map(|all| rows.iter().map(|&row| all[row].clone()).collect::<Vec<_>>());

        let mut simulator = Env::new(EnvId::parse(task).unwrap()).open(1, &Silent).unwrap();
        let replayed = simulator.replay(&qpos, &qvel, &actions.select(rows.clone())).unwrap().unwrap();
        let worst = replayed
            .values()
            .iter()
            .zip(logged.select(rows).values())
            .map(|(a, b)| (a - b).abs())
            .fold(0.0, f32::max);
        println!("{task}: {worst:e}");
        assert!(worst < 1e-4, "{task} is off by {worst}");
    }
}
