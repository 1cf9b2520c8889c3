//! Headers, encodings and time columns, as instruments and libraries write them.

use super::{NAMED, init, loaded, totals};
use crate::historians::{lines, temp, valve};
use crate::support::assert_has;
use crate::tables::{PLANT, load};
use serde_json::json;

#[test]
fn an_instruments_settings_are_not_taken_for_the_header() {
    let log = lines("x\ttemp\tvalve\tComment", 30, |row| format!("{row}.0\t{}\t{}", temp(row), valve(row)));
    let reference = loaded(&init(&log, NAMED))["output"].clone();
    for preamble in [
        "Logger\t7\nAxis\tTime\tTime\t\nUnit\tK\t%\t\nRate\t1.0\t1.0\t\n".to_owned(),
        lines("Program", 150, |row| format!("Option {row}: set"))
            + "trigger  Time  Time  Value\nlevel  1  2  3\n",
    ] {
        let project = init(preamble.clone() + &log, NAMED);
        assert_eq!(loaded(&project)["output"], reference, "{preamble}");
        let shown = format!("# line {} is taken for the header", preamble.lines().count() + 1);
        assert_has(&project.read("gelato.toml"), &[&shown]);
    }
}

#[test]
fn a_header_in_windows_1252_keeps_its_signs() {
    for name in ["T (°C)", "T °C", "T_°F", "Température", "Außen °C"] {
        let log = lines(&format!("temp,valve,{name}"), 30, |row| {
            format!("{},{},{}", temp(row), valve(row), temp(row + 3))
        });
        let bytes: Vec<u8> = log.chars().map(|letter| letter as u8).collect();
        assert_eq!(loaded(&init(bytes, NAMED))["metrics"]["obs_columns"], json!(["temp", name]));
    }
}

#[test]
fn an_index_of_dates_with_no_name_is_the_time() {
    let log = lines(",temp,valve", 40, |row| {
        format!("2025-06-20 09:{:02}:00,{},{}", row + row / 20 * 9, temp(row), valve(row))
    });
    let named_by_nothing = PLANT.replace(" }", ", time = '' }");
    for stage in [
        loaded(&init(&log, NAMED)),
        load(&log, PLANT).stage("dataset"),
        load(&log, &named_by_nothing).stage("dataset"),
    ] {
        assert_eq!((totals(&stage), &stage["metrics"]["schema"]["time_step"]), ([38, 2], &json!(60.0)));
    }
}

#[test]
fn microseconds_and_nanoseconds_are_known_by_name_or_by_size() {
    const SECONDS: u64 = 1_750_000_000;
    for (name, start, tenth) in [
        ("time (us)", 0, 100_000),
        ("TimeUS", 0, 100_000),
        ("t [µs]", 0, 100_000),
        ("t_ns", 0, 100_000_000),
        ("stamp", SECONDS * 1_000_000, 100_000),
        ("stamp", SECONDS * 1_000_000_000, 100_000_000),
    ] {
        let log = lines(&format!("{name},temp,valve"), 30, |row| {
            format!("{},{},{}", start + tenth * row as u64, temp(row), valve(row))
        });
        let settings = PLANT.replace(" }", &format!(", time = '{name}' }}")) + "\nresample = '200ms'";
        assert_eq!(totals(&load(&log, &settings).stage("dataset")), [14, 1], "{name}");
    }
}

#[test]
fn init_takes_a_loggers_marker_for_a_blank_and_no_price() {
    let project = |marker: &str| {
        let own = |row: usize| if row == 20 { marker.to_owned() } else { temp(row).to_string() };
        init(lines("temp,valve", 40, |row| format!("{},{}", own(row), valve(row))), NAMED)
    };
    for marker in ["-9999", "-999.9", "32767"] {
        let project = project(marker);
        assert_has(&project.read("gelato.toml"), &[&format!("\nblanks = [\"{marker}\"]")]);
        assert_eq!(totals(&loaded(&project)), [37, 2]);
    }
    assert_eq!(totals(&loaded(&project("999"))), [39, 1]);
}
