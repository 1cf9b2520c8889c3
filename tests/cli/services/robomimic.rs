//! robomimic's three ways to set `dones`.

use crate::data::LOAD;
use crate::support::Project;

const STEPS: usize = 20;

/// The terminals that are found in demos that are solved on these steps.
fn terminals(solved: &[std::ops::Range<usize>], done_mode: u8, is_shaped: bool) -> f64 {
    let mut file = hdf5_pure::FileBuilder::new();
    let mut data = file.create_group("data");
    for (i, solved) in solved.iter().enumerate() {
        let shaping = |t: usize| if is_shaped { 0.9 * ((t + 7 * i) as f64).sin().abs() } else { 0.0 };
        let is_done = |t| (done_mode != 1 && solved.contains(&t)) || (done_mode != 0 && t == STEPS - 1);
        let columns: [(&str, &dyn Fn(usize) -> f64); 4] = [
            ("states", &|t| (0.1 * (t + i) as f64).sin()),
            ("actions", &|t| (t as f64).cos()),
            ("rewards", &|t| if solved.contains(&t) { 1.0 } else { shaping(t) }),
            ("dones", &|t| u8::from(is_done(t)).into()),
        ];
        let mut demo = data.create_group(&format!("demo_{i}"));
        for (name, value) in columns {
            let values: Vec<f64> = (0..STEPS).map(value).collect();
            demo.create_dataset(name).with_f64_data(&values).with_shape(&[STEPS as u64, 1]);
        }
        data.add_group(demo.finish());
    }
    file.add_group(data.finish());
    let project = Project::reading("demos.hdf5");
    project.write("demos.hdf5", file.finish().unwrap());
    let run = project.run(LOAD);
    assert_eq!(run.metric("dataset", "episodes"), solved.len() as f64);
    run.metric("dataset", "terminals")
}

#[test]
fn only_a_demo_that_ends_solved_has_a_terminal() {
    let (held, just, lost, never) = (17..20, 19..20, 15..19, 0..0);
    for (solved, expected) in [
        ([held.clone(), just.clone(), lost, never.clone()], 2.0),
        ([just.clone(), never.clone(), never.clone(), never.clone()], 1.0),
        ([just.clone(), just.clone(), just, held], 4.0),
        ([never.clone(), never.clone(), never.clone(), never], 0.0),
    ] {
        for (done_mode, is_shaped) in (0..3).flat_map(|mode| [(mode, false), (mode, true)]) {
            assert_eq!(
                terminals(&solved, done_mode, is_shaped),
                expected,
                "{solved:?} {done_mode} {is_shaped}"
            );
        }
    }
}
