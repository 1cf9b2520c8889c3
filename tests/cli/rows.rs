//! Choosing a table's rows: `where`, `resample` and `baseline`.

use crate::data::{LOAD, dataset};
use crate::historians::{lines, temp, valve};
use crate::support::assert_has;
use crate::tables::{PLANT, load, table};
use gelato_base::error::Hinted;
use gelato_logs::read::{self, Options};
use gelato_logs::table::{Columns, Missing, TableOptions};
use gelato_logs::{Loaded, Logs};
use serde_json::json;

/// The settings that read `temp` and `valve`, with no reward.
fn plant() -> TableOptions {
    let [obs, action] = ["temp", "valve"].map(|name| Some(vec![name.to_owned()]));
    let columns = Columns { obs, action, ..Columns::default() };
    TableOptions { columns, reward: some("0"), ..TableOptions::default() }
}

fn some(text: &str) -> Option<String> {
    Some(text.to_owned())
}

fn read_with(log: &str, options: &Options) -> Loaded {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, log).unwrap();
    read::read(file.path(), options).unwrap()
}

fn read_table(log: &str, table: TableOptions) -> Loaded {
    read_with(log, &Options { table, ..Options::default() })
}

fn on_a_grid(log: &str, interval: &str) -> Logs {
    read_table(log, TableOptions { resample: some(interval), ..plant() }).logs
}

fn clock(seconds: usize) -> String {
    format!("2024-05-01 {:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

#[test]
fn where_cuts_episodes_at_the_rows_that_it_leaves_out_and_counts_them() {
    // The sensor is blank while the fan is off, which is no error.
    let log = "temp,valve,fan\n40,1.5,1\n41,2,1\n42,3,1\n,4,0\n900,5,\n45,6,2\n46,7,ON\n47,8,0\n48,9,1\n";
    let run = load(log, &format!("{PLANT}\nwhere = 'fan > 0'"));
    let logs = dataset(&run).logs;
    assert_eq!((logs.episodes(), logs.observations.values()), (vec![0..2, 2..3], &[40.0, 41.0, 45.0][..]));
    assert_eq!([logs.successor(1), logs.successor(2)], [Some(&[42.0][..]), Some(&[46.0][..])]);
    assert_eq!(
        run.stage("dataset")["metrics"]["lines"],
        json!({"total": 10, "header": 1, "read": 6, "left_out": {"where": 3}})
    );
    assert_has(
        &run.notes("dataset"),
        &["3 lines are left out, the first being line 5: rows that do not meet"],
    );
    assert!(!run.notes("dataset").contains("unused"));
}

#[test]
fn a_condition_compares_words_in_any_case_and_a_blank_never_meets_it() {
    let modes = ["Auto", "AUTO", "manual", "", "Bad Input", "Shutdown", "auto", "auto"];
    let log = lines("temp,valve,mode", 8, |row| format!("{row},{},{}", valve(row), modes[row]));
    for (condition, rows) in [
        ("mode == 'auto'", &[0.0, 1.0, 6.0, 7.0][..]),
        ("\"Manual\" != Mode", &[0.0, 1.0, 6.0, 7.0]),
        ("mode == 'manual' or mode == 'shutdown'", &[2.0, 5.0]),
        ("mode == 'auto' and prev(mode) == 'auto' and temp < 7", &[0.0, 1.0]),
    ] {
        let logs = read_table(&log, TableOptions { condition: some(condition), ..plant() }).logs;
        assert_eq!(logs.observations.values(), rows, "{condition}");
    }
}

#[test]
fn a_mode_that_is_logged_on_change_is_held_in_wide_and_long_tables() {
    let mode = |row| [(0, "AUTO"), (4, "MAN"), (7, "AUTO")].into_iter().find(|(at, _)| *at == row);
    let wide = lines("time,temp,valve,mode", 10, |row| {
        format!("{},{row},{},{}", 60 * row + 60, valve(row), mode(row).map_or("", |(_, word)| word))
    });
    let long = lines("time,tag,value", 10, |row| {
        let change = mode(row).map_or(String::new(), |(_, word)| format!("{},mode,{word}\n", 60 * row + 35));
        format!("{change}{0},temp,{row}\n{0},valve,{1}", 60 * row + 60, valve(row))
    });
    let options = TableOptions { condition: some("mode == 'auto'"), hold: vec!["mode".into()], ..plant() };
    for log in [wide, long] {
        let loaded = read_table(&log, options.clone());
        assert_eq!(loaded.logs.observations.values(), [0.0, 1.0, 2.0, 3.0, 7.0, 8.0, 9.0]);
        assert_eq!(loaded.logs.episodes(), [0..4, 4..7]);
        let counted = loaded.lines.unwrap();
        assert_eq!(counted.header + counted.read + counted.left_out(), counted.total);
    }
}

#[test]
fn a_baseline_marks_steps_and_changes_none() {
    let log = lines("time,temp,valve,manual", 40, |row| {
        let manual = if row == 5 { String::new() } else { (row / 10 % 2).to_string() };
        format!("{row},{},{},{manual}", temp(row), valve(row))
    });
    // On a grid, a step is the baseline's only if all its rows are.
    let on_rows: Vec<bool> = (0..40).map(|row| row != 5 && row / 10 % 2 == 0).collect();
    let on_points = on_rows.chunks(4).map(|rows| !rows.contains(&false)).collect();
    for (resample, marks) in [(None, on_rows), (some("4"), on_points)] {
        let options = TableOptions { resample, ..plant() };
        let marked = read_table(&log, TableOptions { baseline: some("manual == 0"), ..options.clone() });
        assert_eq!((marked.logs, marked.baseline), (read_table(&log, options).logs, Some(marks)));
    }
}

#[test]
fn a_grid_takes_the_latest_observation_and_the_mean_action_and_reward_that_follow() {
    let rows =
        [(0, 40, 10, 1), (45, 41, 30, 0), (70, 42, 60, 0), (110, 43, 0, 1), (121, 44, 5, 0), (180, 45, 7, 1)];
    let log = lines("time,temp,valve,reward", rows.len(), |row| {
        let (time, temp, valve, reward) = rows[row];
        format!("{},{temp},{valve},{reward}", clock(time))
    });
    let run = load(&log, "columns = { obs = 'temp', action = 'valve' }\nresample = '1min'");
    let logs = dataset(&run).logs;
    assert_eq!(logs.observations.values(), [40.0, 41.0, 43.0, 45.0]);
    let second = (10.0 * 30.0 + 40.0 * 60.0) / 60.0;
    assert_eq!(logs.actions.values(), [15.0, second, 59.0 * 5.0 / 60.0, 7.0]);
    let seconds_rewarded: Vec<f32> = logs.rewards.iter().map(|mean| (60.0 * mean).round()).collect();
    assert_eq!(seconds_rewarded, [45.0, 10.0, 1.0, 60.0]);
    assert_eq!(run.stage("dataset")["metrics"]["schema"]["time_step"], 60.0);
}

#[test]
fn a_grid_of_the_logs_own_interval_changes_nothing() {
    let log = lines("time,temp,valve,episode,terminal", 90, |row| {
        let time = (row + row / 70 * 9) as f64 / 10.0;
        format!("{time},{},{},{},{}", temp(row), valve(row), row / 50, u8::from(row == 20))
    });
    let options = TableOptions { reward: some("next(temp) - valve"), ..plant() };
    let logs = read_table(&log, TableOptions { resample: some("0.1"), ..options.clone() }).logs;
    assert_eq!((logs.episodes().len(), logs.terminals()), (4, 1));
    assert_eq!(logs, read_table(&log, options).logs);
}

#[test]
fn a_switch_on_a_grid_takes_the_position_that_it_held_longest() {
    let log = lines("time,temp,valve", 30, |row| format!("{row},{},{}", temp(row), 50 * u8::from(row > 12)));
    assert_eq!(on_a_grid(&log, "5").actions.values(), [0.0, 0.0, 0.0, 50.0, 50.0, 50.0]);
    assert_eq!(on_a_grid(&log, "10").actions.values(), [0.0, 50.0, 50.0]);
}

#[test]
fn no_point_of_a_grid_draws_on_a_gap_or_on_a_row_that_is_left_out() {
    // Every 10 s, with the fan off from 130 s to 150 s, and no rows from 310 s to 400 s.
    let log = lines("time,temp,valve,fan", 50, |row| {
        let (time, is_off) = (10 * (row + row / 31 * 10), (13..=15).contains(&row));
        format!("{},{time},{},{}", clock(time), if is_off { 1e6 } else { valve(row) }, u8::from(!is_off))
    });
    let loaded =
        read_table(&log, TableOptions { resample: some("1 min"), condition: some("fan"), ..plant() });
    let logs = loaded.logs;
    assert_eq!(logs.observations.values(), [0.0, 60.0, 120.0, 180.0, 240.0, 300.0, 420.0, 480.0, 540.0]);
    assert_eq!(logs.episodes(), [0..3, 3..6, 6..9]);
    assert!(logs.actions.values().iter().all(|&valve| valve < 100.0));
    assert_eq!(loaded.lines.unwrap().metric()["left_out"], json!({"where": 3, "off_grid": 3}));
}

#[test]
fn columns_that_are_logged_in_turn_meet_on_a_grid_and_a_fault_is_a_blank() {
    let log = lines("time,temp,valve", 16, |row| match (row, 60 * (row / 2) + row % 3) {
        (8, time) => format!("{},Bad Input,", clock(time + 50)),
        (_, time) if row % 2 == 0 => format!("{},{},", clock(time + 50), row / 2),
        (_, time) => format!("{},,20", clock(time + 55)),
    });
    let options = TableOptions { resample: some("60s"), missing: Missing::Split, ..plant() };
    let logs = read_table(&log, options).logs;
    assert_eq!(logs.observations.values(), [0.0, 1.0, 2.0, 3.0, 5.0, 6.0]);
    assert_eq!((logs.episodes(), logs.actions.values()), (vec![0..4, 4..6], &[20.0; 6][..]));
}

#[test]
fn a_column_of_numbers_takes_a_unit_from_its_name() {
    let log = lines("Time (min),temp,valve", 60, |row| format!("{row},{row},{}", valve(row)));
    let mut options = TableOptions { resample: some("0.5h"), ..plant() };
    options.columns.time = some("Time (min)");
    assert_eq!(read_table(&log, options).logs.observations.values(), [0.0, 30.0]);
}

#[test]
fn a_spreadsheets_days_are_offered_an_interval_in_days_which_reads_them_as_dates_are() {
    let log = |time: &dyn Fn(usize) -> String| {
        lines("time,temp,valve", 60, |row| format!("{},{},{}", time(row), temp(row), valve(row)))
    };
    let serial = log(&|row| format!("{:.10}", 45_413.0 + row as f64 / 1440.0));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &serial).unwrap();
    let options = Options { table: TableOptions { resample: some("5min"), ..plant() }, ..Options::default() };
    let hint = Hinted::from(read::read(file.path(), &options).err().unwrap()).hint.unwrap();
    assert_has(&hint, &["a spreadsheet's days"]);

    let offered = on_a_grid(&serial, hint.split('"').nth(1).unwrap());
    let dated = on_a_grid(&log(&|row| clock(60 * row)), "5min");
    assert_eq!(offered.observations, dated.observations);
    assert!(offered.actions.values().iter().zip(dated.actions.values()).all(|(a, b)| (a - b).abs() < 1e-3));
}

#[test]
fn rows_have_their_times_only_when_they_are_scored() {
    let times = |log: &str, table: TableOptions, ignore_episodes: bool| {
        read_with(log, &Options { table, ignore_rewards: true, ignore_episodes, ..Options::default() })
            .row_times
    };
    // Summer time begins, and the clock goes from 01:59 to 03:00.
    let clocks = ["01:20", "01:30", "01:40", "01:50", "03:00", "03:10", "03:20"];
    let log = lines("date,time,temp,valve", 7, |row| format!("2024-03-10,{},1,{}", clocks[row], valve(row)));
    assert_eq!(read_table(&log, plant()).row_times, None);
    assert_eq!(times(&log, plant(), false).unwrap(), clocks.map(|clock| format!("2024-03-10 {clock}")));
    assert_eq!(
        times(&log, TableOptions { resample: some("20min"), ..plant() }, true).unwrap(),
        ["01:20", "01:40", "03:00", "03:20"].map(|clock| format!("2024-03-10T{clock}:00"))
    );
    // Rows that are wanted one by one may have any times at all.
    assert_eq!(
        times("time,temp,valve\n9,1,2\n9,1,2\nlate,3,4\n", plant(), true).unwrap(),
        ["9", "9", "late"]
    );
    assert_eq!(times("temp,valve\n1,2\n3,4\n", plant(), true), None);
}

#[test]
fn a_choice_of_rows_that_cannot_work_says_why() {
    let log = lines("time,temp,valve,mode", 30, |row| format!("{row},{},{},AUTO", temp(row), valve(row)));
    let untimed = log.replace("time,", "n,");
    for (log, setting, code, parts) in [
        (&log, "resample = 'often'", 2, &["`often` is not", "p.toml:7"][..]),
        (&log, "resample = '0s'", 2, &["above 0"]),
        (&log, "resample = '5s'", 1, &["`time` holds plain numbers", "`resample = \"5\"`"]),
        (&log, "resample = '100'", 1, &["long enough for a step of 100"]),
        (&log, "resample = '1e-9'\nmax_gap = 2", 1, &["too fine"]),
        (&untimed, "resample = '5'", 1, &["needs a time column", "`columns.time`"]),
        (&log, "where = \"mode == 'AUT'\"", 1, &["none of the 30 rows meets `where`", "such as `AUTO`"]),
        (&log, "where = 'time == 7'", 1, &["no two successive rows meet `where`"]),
        (&log, "where = 'mode == AUTO'", 1, &["in `where`", "put it in quotes"]),
        (&log, "where = \"mode > 'A'\"", 1, &["by `==` or `!=`"]),
        (&log, "where = \"mode == 'A\"", 2, &["a closing quote is missing"]),
        (&log, "baseline = 'mode > 0'", 1, &["in `baseline`: line 2, column `mode`: `AUTO` is not a number"]),
        (&log, "baseline = 'manual == 0'", 1, &["in `baseline`: there is no column `manual`"]),
    ] {
        table(log, &format!("{PLANT}\n{setting}")).attempt(LOAD).expect(code, parts);
    }
}
