//! `gelato check`: what it says of logs whose plant is known.

use crate::historians::{Writer, lines};
use crate::support::{Project, Run, assert_has, test_data};
use gelato_base::sampling::Seed;
use serde_json::{Value, json};

/// A heater with a time constant of 10 steps, under a PI controller.
pub struct Heater {
    dead_time: usize,
    /// The deviation of the noise that is added to the controller's output.
    dither: f32,
    /// The name of the time column, and a row's time.
    time: (&'static str, Writer),
}

impl Default for Heater {
    fn default() -> Self {
        let time =
            |row: usize| format!("2024-05-{:02} {:02}:{:02}", 1 + row / 288, row / 12 % 24, row % 12 * 5);
        Self { dead_time: 0, dither: 4.0, time: ("time", time) }
    }
}

impl Heater {
    pub fn log(&self) -> String {
        let mut noise = Seed::new(0).stream("heater", 0);
        let (mut temp, mut target, mut draught, mut integral) = (40.0, 40.0, 0.0, 50.0);
        let mut valves = Vec::new();
        let mut log = format!("{},temp,target,draught,Valve (%),manual\n", self.time.0);
        for row in 0..2000 {
            if row % 100 == 99 {
                target = 40.0 + noise.uniform(6.0);
            }
            integral += 0.15 * (target - temp);
            valves.push(integral + target - temp + self.dither * noise.normal());
            let manual = u8::from(row % 500 > 480);
            log += &format!("{},{temp},{target},{draught},{},{manual}\n", self.time.1(row), valves[row]);
            let acting = valves[row.saturating_sub(self.dead_time)];
            temp += 0.1 * (20.0 + 0.4 * acting + draught - temp) + 0.02 * noise.normal();
            draught += -0.02 * draught + 0.2 * noise.normal();
        }
        log
    }

    fn project(&self) -> Project {
        let project = Project::new();
        project.write("log.csv", self.log());
        project.write("gelato.toml", PIPELINE);
        project
    }
}

const PIPELINE: &str = r#"
extends = "auto"
[stages.dataset]
source = "log.csv"
columns = { obs = ["temp"], exogenous = ["target", "draught"], action = ["Valve (%)"] }
reward = "-abs(next(temp) - target)"
limits = ["temp <= 100"]
action_low = 0
action_high = 100
"#;

fn datasets(run: Run) -> Vec<Value> {
    let document: Value = serde_json::from_str(&run.expect(0, &[]).stdout).unwrap();
    document["datasets"].as_array().unwrap().clone()
}

#[test]
fn dead_time_is_told_in_the_logs_names_and_units_and_only_the_dataset_is_run() {
    let project = Heater { dead_time: 3, ..Heater::default() }.project();
    let text = project.gelato(&["check"]).expect(0, &[]).stdout;
    assert_has(
        &text,
        &[
            "1999 steps in 1 episode, one every 5 min",
            "exogenous    draught",
            "the logs break `temp <= 100` on 0.0% of their steps",
            "note: columns left unused: `manual`",
            "`Valve (%)` raises `temp` after a dead time of 3 steps (15 min)",
            "set `history = 3`",
            "The logs show the effect of every action",
        ],
    );
    assert_eq!(project.gelato(&["status", "gelato.toml", "--json"]).those("cached"), ["dataset"]);
    assert_eq!(project.gelato(&["check"]).stdout, text);

    let found = &datasets(project.gelato(&["check", "--json", "--set", "dataset.history=3"]))[0]["diagnosis"];
    assert!((found["actions"][0]["deviation"].as_f64().unwrap() - 4.0).abs() < 0.3, "{found}");
    assert_eq!(
        found["dead_times"],
        json!([{"action": "Valve (%)", "observation": "temp", "steps": 3, "seconds": 900.0, "rises": true}])
    );
    assert_eq!(found["hidden_state"], json!([]));
    assert_eq!(found["advice"], json!({"step_tests": [], "history": null, "exogenous": null}));
}

#[test]
fn a_controller_that_was_left_alone_calls_for_a_step_test() {
    let project = Heater { dither: 0.0, ..Heater::default() }.project();
    assert_has(
        &project.gelato(&["check"]).expect(0, &[]).stdout,
        &[
            "all but determine it",
            "step `Valve (%)` alone up or down by 10, hold it for 10 steps (50 min)",
            "The logs do not show clearly the effect of `Valve (%)`",
        ],
    );
}

#[test]
fn a_file_of_data_is_read_as_init_would_and_leaves_nothing_behind() {
    let ways: [((&str, Writer), _, _); 2] = [
        (("Time (min)", |row| (2 * row).to_string()), "one every 2 min", "of 2 steps (4 min)\n"),
        (("time", |row| (2 * row).to_string()), "one every 2 in the time column's units", "of 2 steps\n"),
    ];
    for (time, pace, dead_time) in ways {
        let project = Heater { dead_time: 2, time, ..Heater::default() }.project();
        let run = project.gelato(&["check", "log.csv", "--action", "valve"]).expect(0, &[]);
        assert_has(&run.stdout, &[pace, dead_time, r#"`columns.exogenous = ["target", "draught"]`"#]);
        assert_eq!(project.path(".gelato").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn each_dataset_of_a_sweep_is_checked() {
    let project = Heater::default().project();
    project
        .write("gelato.toml", format!("{PIPELINE}[sweep]\n\"dataset.resample\" = [\"5min\", \"10min\"]\n"));
    let all = datasets(project.gelato(&["check", "--json"]));
    let lengths: Vec<&Value> = all.iter().map(|dataset| &dataset["diagnosis"]["step_seconds"]).collect();
    assert_eq!(lengths, [300.0, 600.0]);
    assert_has(&project.gelato(&["check"]).stdout, &["== dataset[dataset.resample=10min]"]);
}

#[test]
fn what_cannot_be_checked_says_why() {
    let project = Heater::default().project();
    project.gelato(&["check", "log.csv"]).expect(2, &["no column of `log.csv`", "`--action`"]);
    project.gelato(&["check", "absent.csv"]).expect(2, &["there is no file `absent.csv`"]);
    project.gelato(&["check", "--action", "valve"]).expect(2, &["this is a pipeline"]);
    let run =
        project.gelato(&["check", "log.csv", "--action", "pump"]).expect(1, &["there is no column `pump`"]);
    assert_eq!(run.stderr.matches("error:").count(), 1);

    project.write("short.csv", lines("obs,action", 9, |row| format!("{},{}.5", row % 4, row % 3)));
    assert_has(&project.gelato(&["check", "short.csv"]).expect(0, &[]).stdout, &["Too few steps"]);
}

#[test]
#[ignore = "needs the folder `GELATO_TEST_DATA`"]
fn a_real_heaters_dead_time_is_some_seconds_on_real_data() {
    let data = test_data();
    let path = data.join("plants/tclab.txt");
    let actions = "--action=Heater 1 (%),Heater 2 (%)";
    let found = &datasets(Project::new().gelato(&["check", path.to_str().unwrap(), actions, "--json"]))[0];
    let first = &found["diagnosis"]["dead_times"][0];
    assert_eq!([&first["action"], &first["observation"]], ["Heater 1 (%)", "Temperature 1 (degC)"]);
    assert!((3.0..25.0).contains(&first["seconds"].as_f64().unwrap()), "{first}");
}
