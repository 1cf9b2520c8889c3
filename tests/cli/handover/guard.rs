//! The guard and the drift alarm: what they hold, and what they make of a broken reading.

use super::{BROKEN, Rows, description, exported, logged_rows, plant, run_graph};
use crate::data::TRAIN;
use gelato_base::arrays::Arrays;
use serde_json::Value;
use std::collections::HashSet;

const VALVE: &str = "columns.action = ['valve']";

#[test]
fn a_broken_input_is_untrusted_in_each_runtime_and_spoils_no_state() {
    let project = exported(VALVE);
    // A reading, an action and the next reading. The first row is sound, and each other has one broken value.
    let mut rows = vec![[58.0, 25.0, 101_325.0, 50.0, 57.0, 24.0, 101_320.0]];
    for (col, value) in (0..7).flat_map(|col| BROKEN.map(|value| (col, value))) {
        rows.push(rows[0]);
        rows.last_mut().unwrap()[col] = value;
    }
    let columns = |from: usize, to: usize| rows.iter().map(|row| row[from..to].to_vec()).collect::<Rows>();
    let step = vec![("observation", columns(0, 3)), ("action", columns(3, 4))];
    for (runtime, steps) in run_graph(&project, "guard", std::slice::from_ref(&step)) {
        let penalties = steps[0][0].concat();
        assert!(
            penalties[0].is_finite() && penalties[1..=20] == [f32::INFINITY; 20],
            "{runtime}: {penalties:?}"
        );
    }
    let step =
        [step, vec![("next_reading", columns(4, 7)), ("state", vec![vec![0.25; 6]; rows.len()])]].concat();
    for (runtime, steps) in run_graph(&project, "drift", &[step]) {
        let (levels, states) = (steps[0][0].concat(), &steps[0][1]);
        assert!(levels[0].is_finite() && levels[1..] == [f32::INFINITY; 35], "{runtime}: {levels:?}");
        assert!(states[0] != [0.25; 6] && states[1..].iter().all(|state| *state == [0.25; 6]), "{runtime}");
    }
}

#[test]
fn an_export_holds_no_logged_row_however_often_that_is_repeated() {
    let project = plant(VALVE);
    let log = project.read("log.csv");
    project.write("log.csv", log.clone() + &"90,90,101400,3,0,0,0\n".repeat(40));
    let run = project.run(TRAIN);
    let codes = Arrays::open(&run.file("embed", "embed.safetensors")).unwrap().matrix("codes").unwrap();
    let codes: HashSet<Vec<u8>> =
        codes.iter().map(|code| code.iter().flat_map(|x| x.to_le_bytes()).collect()).collect();
    let width = codes.iter().next().unwrap().len();
    for (name, flags) in [("policy", &[][..]), ("model", &["--model"])] {
        // With this distance, the guard holds its points as codes.
        let settings = ["--set=penalty.distance=euclidean"];
        project.run(&[TRAIN, &settings].concat());
        project.gelato(&[&["export", "p.toml"], flags, &settings].concat()).expect(0, &[]);
        let guard = std::fs::read(project.path("export/guard.onnx")).unwrap();
        assert!(!guard.windows(width).any(|bytes| codes.contains(bytes)));

        let about = description(&project, name);
        assert!((40..=100).contains(&about["guard"]["rows"].as_u64().unwrap()), "{}", about["guard"]);
        let vectors = [&about["test_vectors"], &about["guard"]["test_vectors"]];
        let observations = vectors.into_iter().flat_map(|all| all.as_array().unwrap());
        let is_logged = |vector: &Value| {
            logged_rows().iter().any(|row| vector["observation"][0].as_f64().unwrap() as f32 == row[0])
        };
        assert_eq!(observations.filter(|vector| !is_logged(vector)).count(), 10);
    }
}

#[test]
fn its_stated_false_alarms_are_those_of_the_file() {
    let project = exported(VALVE);
    let about = description(&project, "policy")["guard"].take();
    let columns =
        |from: usize, to: usize| logged_rows().iter().map(|row| row[from..to].to_vec()).collect::<Rows>();
    let far = columns(3, 4).into_iter().map(|action| vec![action[0] + 1000.0]).collect();
    let steps = [columns(3, 4), far].map(|actions| vec![("observation", columns(0, 3)), ("action", actions)]);
    for (runtime, steps) in run_graph(&project, "guard", &steps) {
        let is_alarm = |row: &&Vec<f32>| f64::from(row[0]) > about["threshold"].as_f64().unwrap();
        let [usual, far] = [0, 1].map(|step| steps[step][0].iter().filter(is_alarm).count());
        assert!(usual < 75 && far > 490, "{runtime}: {usual} and {far} of 500: {about}");
    }
}
