//! Logs as plants and spreadsheets keep them.

use crate::data::{LOAD, TRAIN, dataset};
use crate::support::{Project, Run, assert_has};
use gelato_logs::Ending;
use serde_json::json;

pub fn table(text: &str, settings: &str) -> Project {
    let project = Project::new();
    project.write("log.csv", text);
    project.extend(&format!("env = false\n[stages.dataset]\nsource = 'log.csv'\n{settings}"));
    project
}

pub fn load(text: &str, settings: &str) -> Run {
    table(text, settings).run(LOAD)
}

pub const PLANT: &str = "columns = { obs = ['temp'], action = 'valve' }\nreward = '-abs(next(temp) - 50)'";

#[test]
fn a_plants_log_is_split_at_gaps_and_paid_by_a_formula() {
    let log = |times: [&str; 6]| {
        let rows =
            ["40,10.5,ann", "42,20,ann", "45,30,ann", "60,40,bo", "57,50,bo", "51,60,bo"].iter().zip(times);
        rows.fold("Time,Temp,Valve,Shift\n".to_owned(), |text, (row, time)| format!("{text}{time},{row}\n"))
    };
    let run = load(&log(["0", "10", "20", "500", "510", "521"]), PLANT);
    let logs = dataset(&run).logs;
    assert_eq!((logs.episodes(), &logs.rewards[..]), (vec![0..2, 2..4], &[-8.0, -5.0, -7.0, -1.0][..]));
    assert_eq!([logs.successor(1), logs.successor(3)], [Some(&[45.0][..]), Some(&[51.0][..])]);
    assert_has(&run.notes("dataset"), &["split at 1 gaps in `Time`", "columns left unused: `Shift`"]);
    for times in [
        [
            "2024-01-31T23:58:00Z",
            "2024-01-31T23:59:00Z",
            "2024-02-01T00:00:00Z",
            "2024-02-01T09:00:00+01:00",
            "2024-02-01T08:01:00Z",
            "2024-02-01T08:02:00Z",
        ],
        [
            "31.01.2024 23:58",
            "31.01.2024 23:59",
            "01.02.2024",
            "01.02.2024 08:00",
            "01.02.2024 08:01",
            "01.02.2024 08:02",
        ],
        [
            "1/2/24 11:58 AM",
            "1/2/24 11:59 AM",
            "1/2/24 12:00 PM",
            "1/2/24 8:00 PM",
            "1/2/24 8:01 PM",
            "1/2/24 8:02 PM",
        ],
    ] {
        assert_eq!(load(&log(times), PLANT).outputs(), run.outputs(), "{times:?}");
    }

    let either_way = log([
        "1/2/2024 23:58",
        "1/2/2024 23:59",
        "1/3/2024 0:00",
        "1/3/2024 8:00",
        "1/3/2024 8:01",
        "1/3/2024 8:02",
    ]);
    let smoothest = load(&either_way, PLANT);
    assert_eq!(smoothest.outputs(), run.outputs());
    assert_has(&smoothest.notes("dataset"), &["the one with the fewest gaps is taken"]);
    table(&log(["1/2/2024", "1/3/2024", "1/4/2024", "1/5/2024", "1/6/2024", "1/7/2024"]), PLANT)
        .attempt(LOAD)
        .expect(1, &["line 3, column `Time`", "day or the month first", "`time_format`"]);
    assert_eq!(
        load(&either_way, &format!("{PLANT}\ntime_format = '%m/%d/%Y %H:%M'")).outputs(),
        run.outputs()
    );
    table(&log(["9", "8", "7", "6", "5", "4"]), PLANT)
        .attempt(LOAD)
        .expect(1, &["`Time` falls", "oldest row first"]);
}

#[test]
fn blank_cells_are_an_error_or_are_cut_around_and_counted() {
    let log = "obs_0,action_0,reward\n1,0.5,1\n2,0.5,1\n\n,0.5,NaN\n4,0.5,1\n5,,1\n6,0.5,1\n7,0.5,1\n";
    table(log, "").attempt(LOAD).expect(1, &["line 5, column `obs_0`", "`missing = \"split\"`"]);
    for newline in ["\r\n", "\r"] {
        table(&log.replace('\n', newline), "").attempt(LOAD).expect(1, &["line 5, column `obs_0`"]);
    }
    let run = load(log, "missing = 'split'");
    let logs = dataset(&run).logs;
    assert_eq!((logs.episodes(), run.metric("dataset", "missing_cells")), (vec![0..2, 2..3, 3..5], 3.0));
    assert_eq!([logs.successor(1), logs.successor(2)], [None, Some(&[5.0][..])]);
}

#[test]
fn an_episode_may_close_with_a_row_of_its_final_observation() {
    let logs = dataset(&load(
        "episode,obs,action,reward,done\na,1,0.5,1,0\na,2,,,1\nb,3,0.5,1,0\nb,4,0.5,1,0\nb,5,,,\n",
        "",
    ))
    .logs;
    assert_eq!(
        (logs.episodes(), logs.ending(0), logs.ending(2)),
        (vec![0..1, 1..3], Ending::Terminal, Ending::Timeout)
    );
    assert_eq!([logs.successor(0), logs.successor(2)], [Some(&[2.0][..]), Some(&[5.0][..])]);
}

#[test]
fn an_ambiguous_or_broken_table_names_the_cause_and_the_cure() {
    for (log, parts) in [
        ("obs;action;reward\n1,234;2;3\n5;6;7\n", &["line 2, column `obs`: `1,234`", "set `decimal`"][..]),
        (
            "obs;action;reward\n1,5;2;3\n5.5;6;7\n",
            &["line 3, column `obs`: `5.5` is not a number", "set `decimal`"],
        ),
        ("obs,action,reward\n1,5,2,3\n", &["line 2 has 4 cells"]),
        ("obs,action,reward\n1,2,3\n1,open,3\n", &["line 3, column `action`: `open` is not a number"]),
        ("obs,action,reward\n1,2,3\n1e30,2,3\n", &["line 3, column `obs`", "too large"]),
        ("obs,action,reward,done\n1,2,3,2\n", &["line 2, column `done`: 2 is not a flag"]),
        ("obs_0,state_0,action,reward\n1,2,3,4\n", &["both `obs_0` and `state_0`", "`columns.obs`"]),
        ("temp,valve\n1,2\n", &["`columns.obs`", "the table has `temp`, `valve`"]),
        ("obs,action\n1,2\n", &["there is no column `reward`", "formula"]),
        ("1,2,3\n4,5,6\n", &["`columns.obs`", "the table has `column_1`"]),
        ("Dear all\nThanks\n", &["no row names the columns"]),
        ("obs,action,reward\n", &["no rows"]),
    ] {
        table(log, "").attempt(LOAD).expect(1, &["log.csv"]).expect(1, parts);
    }
    let doubtful = "obs;action;reward\n1,234;2,500;3\n5;6;7\n";
    assert_eq!(
        [",", "."]
            .map(|mark| dataset(&load(doubtful, &format!("decimal = '{mark}'"))).logs.observations.row(0)[0]),
        [1.234, 1234.0]
    );
    table(doubtful, "reward = '2 +* obs'").attempt(LOAD).expect(2, &["p.toml:5:1", "at character 4"]);
    table("obs,action\n1,2\n0,2\n", "reward = '1 / obs'").attempt(LOAD).expect(1, &["`reward`, on step 1"]);
}

#[test]
fn bounds_come_from_the_settings_else_the_logs_and_are_printed() {
    let log = "obs,action_0,action_1,reward\n1,10,-1.5,0\n2,30,2,0\n";
    let project = table(log, "");
    assert_has(
        &project.gelato(&["run", "p.toml", "--until", "dataset"]).stdout,
        &["actions from [10, -1.5] to [30, 2]"],
    );
    let run = load(log, "action_low = 0\naction_high = [100, 5]");
    assert_eq!(
        ["action_low", "action_high"].map(|side| run.stage("dataset")["metrics"][side].clone()),
        [json!([0.0, 0.0]), json!([100.0, 5.0])]
    );
    assert_has(&run.notes("dataset"), &["1 logged actions lie outside the bounds"]);
    table(log, "action_low = 50").attempt(LOAD).expect(1, &["lies above"]);
}

#[test]
fn a_column_of_whole_numbers_from_zero_is_a_choice_unless_discrete_says_otherwise() {
    let rows = (0..300).map(|i| format!("{},{},1\n", f64::from(i % 17) / 4.0, i % 3));
    let project = table(&rows.fold("obs,action,reward\n".to_owned(), |text, row| text + &row), "");
    // A code holds the four latent dimensions, and one for each choice.
    assert_eq!(project.run(&[]).metric("embed", "dim"), 7.0);
    assert_eq!(
        project.run(&[TRAIN, &["--set", "dataset.discrete=false"]].concat()).metric("embed", "dim"),
        5.0
    );
}

#[test]
fn joined_sources_are_each_shown_and_never_run_together() {
    let project = table("", "");
    for (day, rows) in [(2, "1,0.5,1\n2,0.5,1\n"), (10, "3,0.5,5\n4,0.5,5\n5,0.5,5\n")] {
        project.write(&format!("logs/day{day}.csv"), format!("obs,action,reward\n{rows}"));
    }
    let joined =
        |source: &str| project.run(&[LOAD, &["--set", &format!("dataset.source={source}")]].concat());
    let run = joined("logs/*.csv");
    let expected = json!([
        {"name": "day2.csv", "steps": 2, "episodes": 1, "mean_return": 2.0},
        {"name": "day10.csv", "steps": 3, "episodes": 1, "mean_return": 15.0},
    ]);
    assert_eq!(
        (&run.stage("dataset")["metrics"]["sources"], dataset(&run).logs.successor(1)),
        (&expected, None)
    );
    assert_eq!(joined("['logs/day2.csv', 'logs/day10.csv']").outputs(), run.outputs());
    let text =
        project.gelato(&["run", "p.toml", "--until", "dataset", "--set", "dataset.source=logs/*.csv"]).stdout;
    assert_has(&text, &["day10.csv: 3 steps in 1 episodes, mean return 15.0"]);

    project.write("logs/day11.csv", "obs_0,obs_1,action,reward\n1,1,0.5,1\n");
    project
        .attempt(&[LOAD, &["--set", "dataset.source=logs/*.csv"]].concat())
        .expect(1, &["cannot join `day11.csv`", "not those of `day2.csv`"]);
}

#[test]
fn init_writes_out_the_columns_that_it_found() {
    let project = table(
        "Report of line 3\n;Time;Temp (°C);Flow;Valve;Shift\n0;0;20,5;1;10;ann\n1;1;21;2;20,5;bo\n2;2;22;2;30;bo\n",
        "",
    );
    let first = project.gelato(&["init", "--data", "log.csv", "--out", "first.toml"]).expect(0, &[]);
    assert_has(&first.stdout, &["fill in `columns.action` and `reward`"]);
    assert_has(
        &project.read("first.toml"),
        &[
            r#"columns.obs = ["Temp (°C)", "Flow", "Valve"]"#,
            "columns.action = []",
            r#"columns.time = "Time""#,
        ],
    );
    project.gelato(&["run", "first.toml"]).expect(1, &["list yours in `columns.action`"]);

    project
        .gelato(&["init", "--data", "log.csv", "--action", "valve", "--reward", "-next(`Temp (°C)`)"])
        .expect(0, &[]);
    let run = project.gelato(&["run", "--until", "dataset", "--json"]).expect(0, &[]);
    assert_eq!((run.metric("dataset", "obs_dim"), run.metric("dataset", "mean_return")), (2.0, -43.0));
    project
        .gelato(&["init", "--data", "absent.csv", "--out", "other.toml"])
        .expect(2, &["there is no file `absent.csv`"]);
}
