//! Which rows make an episode, and that each moment is read once.

use super::{NAMED, init, loaded, totals};
use crate::data::{LOAD, dataset};
use crate::historians::{lines, temp, valve};
use crate::support::{Project, assert_has};
use crate::tables::{PLANT, load, table};
use gelato_base::sampling::Seed;
use serde_json::json;
use std::ops::Range;

/// Each customer's months, which begin at 0 or else are `staggered`. Those who stay less than a year have left.
fn months(seed: u64, staggered: bool) -> Vec<(usize, usize, String)> {
    let (mut stream, mut rows) = (Seed::new(seed).stream("months", 0), Vec::new());
    for customer in 0..40 {
        let (start, length) = (stream.below(6) * usize::from(staggered), 1 + stream.below(12));
        for month in start..start + length {
            let left = month + 1 == start + length && length < 12;
            let cells = format!("{},{},{left}", stream.uniform(1.0), 8 + 4 * stream.below(3));
            rows.push((customer, month, format!("{},{month},{cells}", (1u64 << 60) + customer as u64)));
        }
    }
    rows
}

fn panel(id: &str, rows: &[(usize, usize, String)]) -> String {
    lines(&format!("{id},month,usage,price,left"), rows.len(), |row| rows[row].2.clone())
}

#[test]
fn customers_are_episodes_whether_the_rows_are_sorted_by_them_or_by_month() {
    for (seed, staggered) in [(0, false), (1, false), (2, true), (3, true)] {
        let by_customer = months(seed, staggered);
        let mut by_month = by_customer.clone();
        by_month.sort_by_key(|&(customer, month, _)| (month, (customer + 3) * (month + 7) * 31 % 41));
        let observed = if staggered { "['month', 'usage']" } else { "'usage'" };
        let settings = format!(
            "columns = {{ obs = {observed}, action = 'price', episode = 'who', terminal = 'left' }}\nreward = 'price'"
        );
        let reference = load(&panel("who", &by_customer), &settings);
        assert_eq!(totals(&reference.stage("dataset")), [by_customer.len() as u64, 40]);
        assert_eq!(load(&panel("who", &by_month), &settings).outputs(), reference.outputs());

        let newest_first: Vec<_> = by_month.iter().rev().cloned().collect();
        for (id, rows) in [("who", &by_customer), ("who", &by_month), ("customer", &newest_first)] {
            let stage = loaded(&init(panel(id, rows), &["--action", "price", "--reward", "price"]));
            assert_eq!(totals(&stage), totals(&reference.stage("dataset")));
            assert_eq!(stage["metrics"]["obs_columns"], json!(["month", "usage"]));
            assert_eq!(
                stage["metrics"]["terminals"].as_f64(),
                Some(reference.metric("dataset", "terminals"))
            );
        }
    }
}

#[test]
fn customers_whose_dates_follow_on_from_each_other_stay_apart() {
    let log = lines("who,date,temp,valve", 60, |row| {
        format!("c{},2025-{:02},{},{}", row / 3, 1 + row % 6, temp(row), valve(row))
    });
    assert_eq!(totals(&loaded(&init(log, NAMED))), [40, 20]);
}

#[test]
fn an_episode_may_be_one_step() {
    let log = lines("customer,usage,price,paid", 50, |row| {
        format!("{row},{},{},{}", temp(row), valve(row), row * 7 % 5)
    });
    assert_eq!(totals(&loaded(&init(log, &["--action", "price", "--reward", "paid"]))), [50, 50]);
}

#[test]
fn lerobots_scene_is_observed_and_its_doubled_flag_ends_an_episode_once() {
    let header =
        "observation.state_0,observation.environment_state_0,action,episode_index,next.reward,next.done";
    let log = lines(header, 60, |row| {
        format!("{},{},{},{},1,{}", temp(row), temp(row + 5), valve(row), row / 20, row % 20 >= 18)
    });
    let run = load(&log, "");
    assert_eq!(
        ["obs_dim", "steps", "episodes", "terminals"].map(|name| run.metric("dataset", name)),
        [2.0, 60.0, 3.0, 3.0]
    );
}

/// Some minutes of a log, with `offset` added to its temperatures.
fn minutes(minutes: Range<usize>, offset: f64) -> String {
    lines("time,temp,valve", minutes.len(), |row| {
        let at = minutes.start + row;
        format!("2025-06-20 {:02}:{:02},{},{}", at / 60, at % 60, temp(at) + offset, valve(at))
    })
}

#[test]
fn a_moment_that_several_sources_hold_is_read_once() {
    let read = |logs: &[String], settings: &str| {
        let project = Project::new();
        project.extend(&format!("env = false\n[stages.dataset]\nsource = '*.csv'\n{PLANT}\n{settings}"));
        logs.iter().enumerate().for_each(|(number, log)| project.write(&format!("{number}.csv"), log));
        project.run(LOAD)
    };
    for windows in [vec![0..40, 20..60, 30..90], vec![50..90, 0..60], vec![0..90, 0..90], vec![30..50, 0..90]]
    {
        let logs: Vec<String> = windows.into_iter().map(|window| minutes(window, 0.0)).collect();
        let run = read(&logs, "");
        let mut valves = dataset(&run).logs.actions.values().to_vec();
        valves.sort_by(f32::total_cmp);
        valves.dedup();
        assert_eq!((run.metric("dataset", "steps"), valves.len()), (89.0, 89));
        assert_has(&run.notes("dataset"), &["steps overlap `0.csv`"]);
    }
    assert_eq!(
        read(&[minutes(0..60, 0.0), minutes(30..90, 0.0)], "resample = '2min'").metric("dataset", "steps"),
        44.0
    );
    // Another unit at the same times.
    assert_eq!(read(&[minutes(0..40, 0.0), minutes(0..40, 1.0)], "").metric("dataset", "steps"), 78.0);
    let pasted = minutes(0..40, 0.0) + &minutes(20..60, 0.0);
    assert_eq!(load(&pasted, PLANT).outputs(), load(&minutes(0..60, 0.0), PLANT).outputs());
}

#[test]
fn a_log_that_blanks_cut_is_not_called_one_episode() {
    let log = minutes(0..30, 0.0);
    assert_has(&load(&log, PLANT).notes("dataset"), &["is one episode"]);
    let run = table(&log.replace(&format!(",{},", temp(12)), ",,"), &format!("{PLANT}\nmissing = 'split'"))
        .run(LOAD);
    assert!(run.metric("dataset", "episodes") == 2.0 && !run.notes("dataset").contains("is one episode"));
}

#[test]
fn init_makes_the_rows_under_automatic_control_the_baseline() {
    for (name, [automatic, manual], line) in [
        ("manual", ["0", "1"], Some("manual == 0")),
        ("TIC1 Auto Mode", ["ON", "OFF"], Some("`TIC1 Auto Mode` == 1")),
        ("mode", ["AUTO", "MAN"], Some("mode != 'MAN'")),
        ("auto_renew", ["0", "1"], None),
    ] {
        let mode = |row: usize| if row % 100 >= 90 { manual } else { automatic };
        let project = init(
            lines(&format!("temp,valve,{name}"), 400, |row| {
                format!("{},{},{}", temp(row), valve(row), mode(row))
            }),
            NAMED,
        );
        let (text, metrics) = (project.read("gelato.toml"), loaded(&project)["metrics"].clone());
        let written = text.lines().find_map(|line| line.strip_prefix("baseline = \"")?.strip_suffix('"'));
        assert_eq!((written, metrics["obs_dim"] == 1), (line, line.is_some()));
        assert_eq!(metrics["baseline"]["steps"].as_u64().is_some_and(|steps| steps <= 360), line.is_some());
    }
}
