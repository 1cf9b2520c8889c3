//! Tables as historians write them: their times, their blanks and their layouts.

use crate::data::{LOAD, dataset};
use crate::support::{Project, Run, assert_has};
use crate::tables::{PLANT, load, table};
use serde_json::json;

/// Writes a line or a cell, given its number.
pub type Writer = fn(usize) -> String;

/// The temperature of a row, which changes on every one.
pub fn temp(row: usize) -> f64 {
    300.0 + ((row * 37 % 101) as f64 - 50.0) / 16.0
}

pub fn valve(row: usize) -> f64 {
    (row * 53 % 97) as f64 + 0.5
}

/// A header, and `rows` lines.
pub fn lines(header: &str, rows: usize, line: impl Fn(usize) -> String) -> String {
    [header.to_owned()].into_iter().chain((0..rows).map(line)).map(|line| line + "\n").collect()
}

fn timed(rows: usize, time: impl Fn(usize) -> String) -> String {
    lines("time,temp,valve", rows, |row| format!("\"{}\",{},{}", time(row), temp(row), valve(row)))
}

fn plain(rows: usize) -> String {
    timed(rows, |row| row.to_string())
}

/// The plain log, with the temperature of some rows replaced.
fn with_temps(rows: usize, cell: impl Fn(usize) -> Option<&'static str>) -> String {
    lines("time,temp,valve", rows, |row| {
        format!("{row},{},{}", cell(row).map_or(temp(row).to_string(), str::to_owned), valve(row))
    })
}

fn totals(run: &Run) -> [f64; 2] {
    ["steps", "episodes"].map(|name| run.metric("dataset", name))
}

fn split() -> String {
    format!("{PLANT}\nmissing = 'split'")
}

#[test]
fn an_evenly_spaced_log_is_one_episode_however_its_times_are_written() {
    let reference = load(&plain(200), PLANT).outputs();
    // Every ten minutes, from midnight.
    let ways: [fn(usize, usize, usize) -> String; 13] = [
        |d, h, m| format!("{} Mar 0{} {h:02}:{m:02}:00 EST 2025", ["Sat", "Sun"][d], d + 1),
        |d, h, m| format!("2025-03-0{} {h:02}:{m:02}:00 GMT-0500", d + 1),
        |d, h, m| format!("202503{:02}{h:02}{m:02}00", d + 1),
        |d, h, m| format!("202503{:02}T{h:02}{m:02}", d + 1),
        |_, h, m| format!("{h:02}{m:02}00"),
        |_, h, m| format!("{h}:{m:02}"),
        |d, h, m| format!("{}:{m:02}:00", 24 * d + h),
        |d, h, m| format!("{d} days {h:02}:{m:02}:00"),
        |d, h, m| format!("P{d}DT{h}H{m}M"),
        |d, h, m| format!("0{}-Mar-25 {}:{m:02}:00 {} CST", d + 1, (h + 11) % 12 + 1, ["AM", "PM"][h / 12]),
        |d, h, m| {
            format!("March {}, 2025 {}:{m:02}\u{202f}{}", d + 1, (h + 11) % 12 + 1, ["am", "pm"][h / 12])
        },
        |d, h, m| format!("2025-03-0{} {h:02}:{m:02}:00 America/Chicago", d + 1),
        |d, h, m| format!("03/0{}/2025 {h:02}:{m:02} -0600", d + 1),
    ];
    for way in ways {
        let run = load(&timed(200, |row| way(row / 144, row / 6 % 24, row % 6 * 10)), PLANT);
        assert_eq!(run.outputs(), reference, "{}", way(1, 2, 30));
        assert_eq!(run.stage("dataset")["metrics"]["schema"]["time_step"], 600.0);
    }
}

#[test]
fn a_clock_takes_its_day_from_a_column_of_dates() {
    let log = lines("Date,Time,temp,valve", 40, |row| {
        format!("2025-01-{},10:{row:02},{},{}", 20 + row / 20, temp(row), valve(row))
    });
    assert_eq!(totals(&load(&log, PLANT)), [38.0, 2.0]);
}

#[test]
fn a_change_of_summer_time_is_no_gap_and_another_missing_hour_is() {
    let clock = |date: &'static str, change: i32, zones: [&'static str; 2]| {
        timed(24, move |row| {
            let hour = row as i32 / 4 + if row >= 8 { change } else { 0 };
            format!("{date} {hour:02}:{:02}{}", row % 4 * 15, zones[usize::from(row >= 8)])
        })
    };
    for log in [
        clock("2021-03-14", 1, [" EST", " EDT"]),
        clock("2021-11-07", -1, [" EDT", " EST"]),
        clock("2021-03-28", 1, ["", ""]),
        clock("2021-10-31", -1, ["", ""]),
    ] {
        assert_eq!(totals(&load(&log, PLANT)), [23.0, 1.0], "{log}");
    }
    let formatted = format!("{PLANT}\ntime_format = '%Y-%m-%d %H:%M %Z'");
    assert_eq!(totals(&load(&clock("2021-03-14", 1, [" EST", " EDT"]), &formatted)), [23.0, 1.0]);
    for log in [clock("2021-03-16", 1, ["", ""]), clock("2021-03-14", 1, [" UTC"; 2])] {
        assert_eq!(totals(&load(&log, PLANT)), [22.0, 2.0]);
    }
}

#[test]
fn dates_with_the_newest_first_or_with_repeated_rows_read_as_the_clean_log() {
    let log = timed(40, |row| format!("2025-01-20 10:{row:02}"));
    let (header, rows) = log.split_once('\n').unwrap();
    let reversed: Vec<&str> = [header].into_iter().chain(rows.lines().rev()).collect();
    let doubled: Vec<&str> =
        log.lines().enumerate().flat_map(|(i, line)| vec![line; 1 + usize::from(i == 9)]).collect();
    for (text, note) in [(reversed, "newest row comes first"), (doubled, "line 11: copies of the row before")]
    {
        let run = load(&text.join("\n"), PLANT);
        assert_eq!(run.outputs(), load(&log, PLANT).outputs());
        assert_has(&run.notes("dataset"), &[note]);
    }
}

#[test]
fn a_quote_that_is_never_closed_is_refused_by_its_line() {
    let log = |remark: &'static str, rows: &'static [usize]| {
        lines("temp,remark,valve", 600, |row| {
            format!("{},{},{}", temp(row), if rows.contains(&row) { remark } else { "" }, valve(row))
        })
    };
    for rows in [&[99][..], &[99, 100], &[99, 300]] {
        table(&log("\"check valve", rows), PLANT).attempt(LOAD).expect(1, &["line 101: a quote opens"]);
    }
    for remark in ["\"check, then\nclose\"", "5\" pipe"] {
        assert_eq!(totals(&load(&log(remark, &[99]), PLANT)), [599.0, 1.0]);
    }
}

#[test]
fn titles_units_remarks_and_totals_are_left_out_and_counted() {
    let clean = plain(30);
    let (header, rows) = clean.split_once('\n').unwrap();
    let run = load(
        &format!("North plant\n\n{header}\ns,K,%\n# started\n{rows}Total,9000,1500\nEnd of report\n"),
        PLANT,
    );
    assert_eq!(run.outputs(), load(&clean, PLANT).outputs());
    let left_out = json!({"empty": 1, "title": 1, "units": 1, "comment": 1, "footer": 2});
    assert_eq!(
        run.stage("dataset")["metrics"]["lines"],
        json!({"total": 37, "header": 1, "read": 30, "left_out": left_out})
    );
    assert_has(
        &run.notes("dataset"),
        &["2 lines are left out, the first being line 36: totals or words below"],
    );
}

#[test]
fn a_historians_words_and_the_users_own_markers_are_blanks() {
    let with = |cell: &'static str| with_temps(100, move |row| (row == 40).then_some(cell));
    let blank = load(&with(""), &split()).outputs();
    for word in ["Bad Input", "I/O Timeout", "#VALUE!", "[-11059] No Good Data For Calculation"] {
        assert_eq!(load(&with(word), &split()).outputs(), blank, "{word}");
    }
    table(&with("Stale"), &split()).attempt(LOAD).expect(1, &["line 42, column `temp`", "`blanks`"]);
    for marker in ["Stale", "-9999.0"] {
        assert_eq!(load(&with(marker), &format!("{}\nblanks = [-9999, 'stale']", split())).outputs(), blank);
    }
}

#[test]
fn a_marker_or_a_frozen_sensor_is_warned_of_by_its_column() {
    let notes =
        |cell: &dyn Fn(usize) -> Option<&'static str>| load(&with_temps(600, cell), PLANT).notes("dataset");
    assert!(!notes(&|_| None).contains("warning"));
    assert_has(
        &notes(&|row| (row == 99).then_some("-9999")),
        &["`temp` is -9999 on 1 steps", "`blanks = [-9999]`"],
    );
    assert_has(&notes(&|row| (row % 3 == 0).then_some("32767")), &["`temp` is 32767 on 200 steps"]);
    assert_has(&notes(&|row| (row % 100 == 7).then_some("0")), &["`temp` is 0 on 6 steps"]);
    assert_has(
        &notes(&|row| (100..180).contains(&row).then_some("300.01")),
        &["`temp` stays at 300.01 for 80 steps from step 100"],
    );
}

#[test]
fn a_column_that_is_nearly_empty_is_named_and_can_hold_its_value() {
    let sparse = with_temps(600, |row| (row % 50 != 0).then_some(""));
    for settings in [PLANT.to_owned(), split()] {
        table(&sparse, &settings).attempt(LOAD).expect(1, &["`temp` is blank on 98% of the rows", "`hold`"]);
    }
    let held = lines("time,temp,valve", 600, |row| format!("{row},{},{}", temp(row / 50 * 50), valve(row)));
    assert_eq!(load(&sparse, &format!("{PLANT}\nhold = 'temp'")).outputs(), load(&held, PLANT).outputs());
    // A fault is not bridged.
    let faulty = with_temps(20, |row| (row % 5 != 0).then_some(if row == 7 { "Bad Input" } else { "" }));
    assert_eq!(load(&faulty, &format!("{}\nhold = 'temp'", split())).metric("dataset", "missing_cells"), 3.0);
}

#[test]
fn rows_of_events_do_not_split_the_log_and_their_values_can_be_held() {
    let log = lines("time,temp,valve,fan", 96, |row| {
        let event =
            if row % 30 == 20 { format!("\n{},,,{}", 900 * row + 420, row / 30 + 1) } else { String::new() };
        format!("{},{},{},{}{event}", 900 * row, temp(row), valve(row), if row == 0 { "0" } else { "" })
    });
    let run = load(&log, PLANT);
    assert_eq!(totals(&run), [95.0, 1.0]);
    assert_has(&run.notes("dataset"), &["3 lines are left out, the first being line 23: events"]);
    let logs =
        dataset(&load(&log, &(PLANT.replace("['temp']", "['temp', 'fan']") + "\nhold = ['fan']"))).logs;
    assert_eq!([20, 21, 94].map(|step| logs.observations.row(step)[1]), [0.0, 1.0, 3.0]);
}

#[test]
fn a_long_table_reads_as_the_wide_one() {
    let reference = load(&plain(60), PLANT).outputs();
    let reading = |row: usize, tag: usize, lag: f64| {
        let (name, value) =
            [("temp", temp(row).to_string()), ("valve", valve(row).to_string()), ("mode", "auto".into())]
                [tag]
                .clone();
        format!("{},{name},{value},Good", 60.0 * row as f64 + lag * tag as f64)
    };
    let by_time = lines("Timestamp,TagName,Value,Quality", 180, |line| reading(line / 3, line % 3, 0.2));
    let by_tag = lines("Timestamp,TagName,Value,Quality", 180, |line| reading(line % 60, line / 60, 0.0));
    for log in [&by_time, &by_tag] {
        let run = load(log, PLANT);
        assert_eq!(run.outputs(), reference);
        assert_eq!(
            run.stage("dataset")["metrics"]["lines"],
            json!({"total": 181, "header": 1, "read": 120, "left_out": {"other_tag": 60}})
        );
    }
    let named = PLANT.replace(" }", ", tag = 'what', value = 'much', time = 'at' }");
    assert_eq!(load(&by_tag.replace("Timestamp,TagName,Value", "at,what,much"), &named).outputs(), reference);
    assert_eq!(load(&by_tag.replacen("Good", "Bad", 1), &split()).metric("dataset", "missing_cells"), 1.0);
    let two_units = by_tag.clone() + &by_tag.replace(".5,", ".25,");
    table(&two_units, PLANT).attempt(LOAD).expect(1, &["another value at the same time"]);
}

#[test]
fn a_table_with_no_header_has_numbered_columns_and_loses_no_row() {
    let reference = load(&plain(30), PLANT).outputs();
    let settings =
        "columns = { obs = 'column_2', action = 'column_3' }\nreward = '-abs(next(column_2) - 50)'";
    let ways: [(&str, Writer); 5] = [
        ("", |row| format!("{row},{},{}", temp(row), valve(row))),
        ("0,1,2", |row| format!("{row},{},{}", temp(row), valve(row))),
        ("", |row| format!("{row};{};{}", temp(row), valve(row)).replace('.', ",")),
        ("", |row| format!("  {row:5} {:14e} {:9}", temp(row), valve(row))),
        ("North plant, line 2", |row| {
            format!("2025-01-20 10:{row:02},{},{},auto,ann", temp(row), valve(row))
        }),
    ];
    for (header, line) in ways {
        let run = load(&lines(header, 30, line), settings);
        assert_eq!(run.outputs(), reference, "{}", line(1));
        assert_has(&run.notes("dataset"), &["no line names the columns"]);
    }
    assert_eq!(
        load(&plain(30).replace('"', "").replace(',', " ").replace("time", "# time"), PLANT).outputs(),
        reference
    );
}

#[test]
fn a_pattern_passes_over_the_files_that_macos_and_office_leave() {
    let project = Project::reading("logs/*.csv");
    project.write("logs/day1.csv", "obs,action,reward\n1,0.5,1\n2,0.5,1\n");
    project.write("logs/._day1.csv", b"\0\x05\x16\x07Mac OS X");
    project.write("logs/~$day1.csv", "ann");
    assert_eq!(totals(&project.run(LOAD)), [2.0, 1.0]);
}
