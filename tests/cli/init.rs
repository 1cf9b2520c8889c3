//! What `gelato init --data` guesses, and that what it writes runs.

use crate::check::Heater;
use crate::historians::{Writer, lines, temp, valve};
use crate::support::{Project, Run, assert_has, test_data};
use serde_json::{Value, json};

const NAMED: &[&str] = &["--action", "valve", "--reward", "-abs(next(temp) - 300)"];

fn init(log: &str, flags: &[&str]) -> (Project, Run) {
    let project = Project::new();
    project.write("log.csv", log);
    let run = project.gelato(&[&["init", "--data", "log.csv"], flags].concat()).expect(0, &[]);
    (project, run)
}

fn loaded(project: &Project) -> Value {
    project.gelato(&["run", "--until", "dataset", "--json"]).expect(0, &[]).stage("dataset")["metrics"]
        .clone()
}

#[test]
fn the_time_is_found_by_its_content() {
    // An hour is missing in the middle.
    let ways: [(&str, Writer); 6] = [
        ("stamp", |minute| (45_360.0 + minute as f64 / 1440.0).to_string()),
        ("Date", |minute| format!("03/15/2021 {:02}:{:02}", minute / 60, minute % 60)),
        ("Time (sec)", |minute| format!("{}.0", 60 * minute)),
        ("when", |minute| (1_700_000_000 + 60 * minute).to_string()),
        ("logged", |minute| format!("20210315{:02}{:02}00", minute / 60, minute % 60)),
        ("Date,Time", |minute| format!("2021-03-15,{:02}:{:02}", minute / 60, minute % 60)),
    ];
    for (name, time) in ways {
        let line = |row: usize| format!("{},{},{}", time(row + row / 60 * 60), temp(row), valve(row));
        let metrics = loaded(&init(&lines(&format!("{name},temp,valve"), 120, line), NAMED).0);
        assert_eq!(
            [&metrics["steps"], &metrics["episodes"], &metrics["obs_columns"]],
            [&json!(118), &json!(2), &json!(["temp"])],
            "{name}"
        );
    }
}

#[test]
fn counters_clocks_rewards_and_nearly_empty_columns_are_not_observed_and_are_shown() {
    let log = lines("n,hour,temp,pump,setpoint,alarm,shift,step_reward,valve", 100, |row| {
        let alarm = if row % 40 == 3 { "1" } else { "" };
        format!(
            "{},{},{},{},50,{alarm},day,{},{}",
            row + 7,
            row / 30,
            temp(row),
            row / 9 % 2,
            -temp(row),
            valve(row)
        )
    });
    let (project, run) = init(&log, NAMED);
    assert_eq!(loaded(&project)["obs_columns"], json!(["temp", "pump"]));
    let shown = [
        "(counters): `n`",
        "(clocks): `hour`",
        "(often blank): `alarm`",
        "(constant): `setpoint`, `shift`",
        "(rewards): `step_reward`",
    ];
    assert_has(&project.read("gelato.toml"), &shown);
    assert_has(&run.stderr, &shown);
}

#[test]
fn units_that_share_their_times_and_tags_of_any_name_are_found() {
    let time = |row: usize| format!("2021-03-15 {:02}:{:02}", (row + row / 60 * 60) / 60, row % 60);
    let units = lines("time,line,temp,valve", 240, |row| {
        format!("{},{},{},{}", time(row / 2), ["A", "B"][row % 2], temp(row), valve(row))
    });
    let long = lines("ts,what,v", 240, |row| {
        format!(
            "{},{}",
            time(row % 120),
            if row < 120 { format!("temp,{}", temp(row)) } else { format!("valve,{}", valve(row)) }
        )
    });
    for (log, episodes) in [(units, 4), (long, 2)] {
        let metrics = loaded(&init(&log, NAMED).0);
        assert_eq!([&metrics["episodes"], &metrics["obs_columns"]], [&json!(episodes), &json!(["temp"])]);
    }
}

#[test]
fn lerobots_columns_are_found() {
    let header = "observation.state_0,action,episode_index,frame_index,timestamp,next.reward,next.done,index";
    let log = lines(header, 100, |row| {
        format!(
            "{},{},{},{},{},2,{},{row}",
            temp(row),
            valve(row),
            row / 50,
            row % 50,
            (row % 50) as f32 / 30.0,
            row % 50 == 49
        )
    });
    let metrics = loaded(&init(&log, &[]).0);
    assert_eq!(
        [&metrics["obs_columns"], &metrics["mean_return"], &metrics["terminals"]],
        [&json!(["observation.state_0"]), &json!(100.0), &json!(2)]
    );
}

#[test]
fn blanks_odd_words_and_an_action_logged_on_change_are_allowed_for() {
    let log = lines("temp,valve", 100, |row| {
        let reading = [(30, ""), (60, "Stale")]
            .iter()
            .find(|(at, _)| *at == row)
            .map_or(temp(row).to_string(), |(_, cell)| cell.to_string());
        format!("{reading},{}", if row % 10 == 0 { valve(row).to_string() } else { String::new() })
    });
    let (project, _) = init(&log, NAMED);
    assert_has(
        &project.read("gelato.toml"),
        &["\nhold = [\"valve\"]", "\nblanks = [\"Stale\"]", "\nmissing = \"split\""],
    );
    assert_eq!(loaded(&project)["episodes"], 3);
}

#[test]
fn what_would_not_run_says_what_is_left_to_decide() {
    let ambiguous =
        lines("day,temp,valve", 9, |row| format!("01/0{}/2024,{},{}", row + 1, temp(row), valve(row)));
    let plain = lines("temp,valve", 30, |row| format!("{},{}", temp(row), valve(row)));
    for (log, flags, cure) in [
        (&ambiguous, &[][..], "`time_format`"),
        (&plain, &["--exogenous", "wind"], "there is no column `wind`"),
        (&plain, &["--obs", "temp", "--exogenous", "temp"], "every observation is exogenous"),
    ] {
        let (project, run) = init(log, &[NAMED, flags].concat());
        assert_has(&project.read("gelato.toml"), &["# Left to decide", cure]);
        assert_has(&run.stdout, &["settle what it leaves to decide"]);
    }
}

#[test]
fn a_switch_is_a_discrete_action_and_leaves_nothing_to_decide() {
    let (project, run) = init(&lines("temp,valve", 30, |row| format!("{},{}", temp(row), row % 2)), NAMED);
    assert_eq!(run.stdout, "wrote gelato.toml; run it with `gelato run`\n");
    assert_eq!(loaded(&project)["discrete"], true);
}

/// The names of the columns that a dataset takes as exogenous.
fn exogenous(metrics: &Value) -> Vec<&str> {
    let columns = metrics["schema"]["columns"].as_array().unwrap().iter();
    columns
        .filter(|column| column["exogenous"] == true)
        .map(|column| column["name"].as_str().unwrap())
        .collect()
}

fn accept_suggestions(project: &Project, settings: &[&str]) {
    let uncomment =
        |text: String, name: &&str| text.replace(&format!("\n# {name} = "), &format!("\n{name} = "));
    project.write("gelato.toml", settings.iter().fold(project.read("gelato.toml"), uncomment));
}

#[test]
fn exogenous_columns_and_limits_are_suggested_and_run_once_uncommented() {
    let flags = ["--action", "Valve (%)", "--reward", "-abs(next(temp) - target)"];
    let (project, run) = init(&Heater::default().log(), &flags);
    assert_has(&run.stderr, &["if no action moves `target`, `draught`", "(the controller's mode): `manual`"]);
    let before = loaded(&project);
    assert!(exogenous(&before).is_empty() && before["limits"].is_null());

    accept_suggestions(&project, &["columns.exogenous", "limits"]);
    assert_has(&project.read("gelato.toml"), &["\nbaseline = \"manual == 0\"", "\"abs(`Valve (%)` - prev("]);
    let after = loaded(&project);
    assert_eq!(exogenous(&after), ["target", "draught"]);
    assert_eq!(after["limits"].as_array().unwrap().len(), 2);
    assert!(after["baseline"]["steps"].as_u64() < after["steps"].as_u64());
}

#[test]
fn exogenous_columns_are_given_by_a_flag_and_their_blanks_are_allowed_for() {
    let log = lines("wind,temp,valve", 100, |row| {
        let wind = if row == 50 { String::new() } else { temp(row + 9).to_string() };
        format!("{wind},{},{}", temp(row), valve(row))
    });
    let metrics = loaded(&init(&log, &[NAMED, &["--exogenous", "wind"]].concat()).0);
    assert_eq!((exogenous(&metrics), &metrics["episodes"]), (vec!["wind"], &json!(2)));
    assert_eq!(metrics["obs_columns"], json!(["temp", "wind"]));
}

#[test]
#[ignore = "needs the folder `GELATO_TEST_DATA`"]
fn the_disturbances_of_real_plants_are_suggested_on_real_data() {
    let data = test_data();
    for (file, action, disturbances) in [
        ("AHU7.csv", "Clg Vlv Cmd (%)", &["Eff SAT Sp (°F)", "OAT (°F)"][..]),
        ("AHU7.csv", "Prht Vlv Cmd (%),Clg Vlv Cmd (%),OA Damper Cmd (%)", &["Eff SAT Sp (°F)", "OAT (°F)"]),
        (
            "boiler.csv",
            "Boiler1_FireRate_value,Boiler2_FireRate_value",
            &["Boiler_BypassValve_value_f", "Boiler_Flow_value_gpm", "Boiler_P1A_Status_value"],
        ),
    ] {
        let (project, path) = (Project::new(), data.join("plants").join(file));
        project
            .gelato(&["init", "--data", path.to_str().unwrap(), "--action", action, "--reward", "0"])
            .expect(0, &[]);
        accept_suggestions(&project, &["columns.exogenous", "limits"]);
        assert_eq!(exogenous(&loaded(&project)), disturbances);
    }
}

#[test]
fn a_columns_name_stays_text_in_the_comments() {
    let log = lines("temp,valve,\"x\nhistory = 7\"", 30, |row| format!("{},{},1", temp(row), valve(row)));
    assert_eq!(loaded(&init(&log, NAMED).0)["history"], 0);
}

#[test]
#[ignore = "needs the folder `GELATO_TEST_DATA`"]
fn real_plants_go_from_init_to_a_policy_with_only_the_action_and_the_reward_named_on_real_data() {
    let data = test_data();
    for (file, action, reward, episodes) in [
        ("AHU7.csv", "Clg Vlv Cmd (%)", "-abs(next(`SAT (°F)`) - `Eff SAT Sp (°F)`)", 101.0),
        (
            "boiler.csv",
            "Boiler1_FireRate_value,Boiler2_FireRate_value",
            "-abs(next(Boiler_SysHWS_value_f) - 150)",
            1.0,
        ),
        ("tclab.txt", "Heater 1 (%),Heater 2 (%)", "-abs(next(`Temperature 1 (degC)`) - 45)", 1.0),
    ] {
        let (project, path) = (Project::new(), data.join("plants").join(file));
        project
            .gelato(&["init", "--data", path.to_str().unwrap(), "--action", action, "--reward", reward])
            .expect(0, &[]);
        let quick =
            ["model", "variance", "judge", "policy", "eval"].map(|stage| format!("--set={stage}.steps=20"));
        let mut command = project.command(&[
            "run",
            "--json",
            "--set=policy.clone_steps=20",
            "--set=policy.rollouts=20",
            "--set=policy.episodes=8",
        ]);
        let run = Run::from(command.args(quick).output().unwrap()).expect(0, &[]);
        assert_eq!(run.metric("dataset", "episodes"), episodes);
        assert_eq!(run.text("policy", "state"), "ran");
    }
}
