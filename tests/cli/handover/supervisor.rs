//! The supervised controller, as a graph and as C.

use super::{Inputs, csv, description, exported, logged_rows, plant, run_graph};
use crate::data::TRAIN;
use crate::python::PYTHON;
use crate::regulators::heater;
use crate::support::Project;
use serde_json::{Value, json};

/// What the C says its readings are called, once it has agreed with the graph over 10,000 steps.
fn agreeing_c(project: &Project) -> Value {
    let found: Value =
        serde_json::from_str(&PYTHON.script("tests/python/run_c.py", &[&project.path("export")])).unwrap();
    println!("{found}");
    assert!(found["greatest_gap"].as_f64().unwrap() < 1e-3 && found["other_alarms"] == 0, "{found}");
    assert!(
        [0, 2, 3, 6, 7].iter().all(|code| found["alarms"].as_array().unwrap().contains(&json!(code))),
        "{found}"
    );
    found["names"].clone()
}

#[test]
fn the_c_of_each_kind_of_candidate_agrees_with_its_graph() {
    let (project, _) = heater(true);
    project.run(&["--until", "policy"]);
    for candidate in ["pid", "mpc", "descent", "clone", "tight"] {
        project.gelato(&["export", "p.toml", "--candidate", candidate]).expect(0, &[]);
        assert_eq!(agreeing_c(&project), json!(["temp", "setpoint"]));
    }
}

#[test]
fn so_does_that_of_choices_limits_and_formulas_and_names_stay_text() {
    const ODD: &str = r"*/ ??/ %s @BODY@ °\";
    let project = plant(
        "columns.action = ['valve', 'heat', 'cool', 'fan']\nhistory = 2\n\
         derived = { area = 'sum(temp - 60)', odd = 'sqrt(flow) * tanh(temp - 57) + sin(flow)^2 - log(exp(cos(temp)))' }\n\
         limits = ['abs(valve - prev(valve)) <= 5', 'heat * cool <= 0', 'fan <= flow / 5']",
    );
    project.write("log.csv", csv(&format!("temp,flow,{ODD},valve,heat,cool,fan"), &logged_rows()));
    project.write("p.toml", project.read("p.toml").replace("press", ODD));
    project.run(TRAIN);
    project.gelato(&["export", "p.toml"]).expect(0, &[]);
    assert_eq!(agreeing_c(&project), json!(["temp", "flow", ODD]));
}

#[test]
fn it_takes_over_gently_and_names_the_sensor_that_fails() {
    let project = exported("columns.action = ['valve']");
    let about = description(&project, "policy");
    let [takeover, frozen] =
        [&about["supervisor"]["takeover_steps"], &about["supervisor"]["frozen_steps"][1]]
            .map(|own| own.as_f64().unwrap() as usize);
    // `flow` freezes on step 20, `temp` is too hot on step 5, and `press` is lost on step 7.
    let step = |t: usize| -> Inputs {
        let temp = if t == 5 { 80.0 } else { 55.0 + 0.1 * t as f32 };
        let reading =
            vec![temp, 22.0 + 0.1 * t.min(20) as f32, if t == 7 { f32::NAN } else { 101_300.0 + t as f32 }];
        vec![
            ("reading", vec![reading]),
            ("previous_action", vec![vec![1.0]]),
            ("engaged", vec![vec![f32::from(t >= 10)]]),
        ]
    };
    let steps = Vec::from_iter((0..=20 + frozen).map(step));
    let unsupervised =
        run_graph(&project, "controller", &Vec::from_iter(steps.iter().map(|inputs| inputs[..2].to_vec())));
    for (runtime, outputs) in run_graph(&project, "supervised", &steps) {
        for (t, (own, plain)) in outputs.iter().zip(&unsupervised[&runtime]).enumerate() {
            let (alarm, share) = match t {
                5 => ([7.0, 0.0], 1.0),
                7 => ([2.0, 2.0], 1.0),
                _ if t == 20 + frozen => ([6.0, 1.0], 0.0),
                _ => (
                    [0.0, -1.0],
                    if t < 10 { 1.0 } else { ((t - 9) as f32 / takeover as f32).min(1.0).powi(2) },
                ),
            };
            assert_eq!([own[1][0][0], own[2][0][0]], alarm, "{runtime}, step {t}");
            assert!(
                (own[0][0][0] - 1.0 - share * (plain[0][0][0] - 1.0)).abs() < 1e-3,
                "{runtime}, step {t}"
            );
        }
    }
    assert!(takeover > 1);
}

#[test]
fn the_record_has_the_goal_and_each_sources_hash_and_period() {
    use sha2::Digest;
    let (project, _) = heater(true);
    project.run(&["--until", "policy.pid"]);
    project.gelato(&["export", "p.toml"]).expect(0, &[]);
    let record = description(&project, "policy")["record"].take();
    let sha256 = String::from_iter(
        sha2::Sha256::digest(project.read("heater.csv")).iter().map(|byte| format!("{byte:02x}")),
    );
    let source = json!({"name": "heater.csv", "steps": 5000, "sha256": sha256, "period": ["2026-01-01 00:00", "2026-01-04 11:19"]});
    assert_eq!(
        [&record["sources"], &record["limits"]],
        [&json!([source]), &json!(["abs(valve - prev(valve)) <= 8"])]
    );
    assert!(record["reward"].as_str().unwrap().starts_with("-abs(next(temp)"));
}
