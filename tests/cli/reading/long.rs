//! Long tables that have further columns.

use super::{NAMED, init, loaded, totals};
use crate::data::{LOAD, dataset};
use crate::historians::{lines, temp, valve};
use crate::support::assert_has;
use crate::tables::{PLANT, load, table};
use serde_json::json;

/// A line for each of `temp` and `valve` on each of 30 minutes. `line` is given the minute, the tag and the value.
fn readings(header: &str, line: impl Fn(usize, &str, f64) -> String) -> String {
    lines(header, 30, |row| format!("{}\n{}", line(row, "temp", temp(row)), line(row, "valve", valve(row))))
}

fn clock(minute: usize) -> String {
    format!("2025-06-20 09:{minute:02}:00")
}

#[test]
fn init_finds_the_tag_the_value_and_the_time_among_further_columns() {
    let wide = lines("time,temp,valve", 30, |row| format!("{},{},{}", clock(row), temp(row), valve(row)));
    let reference = loaded(&init(wide, NAMED))["output"].clone();
    for log in [
        readings("Item,Stamp,PV,Valid,Ticks", |row, tag, x| {
            format!("{tag},{},{x},1,{}", clock(row), 4_000_000 + 694 * row)
        }),
        readings("entity,state,changed,floor", |row, tag, x| {
            format!("{tag},{x},{},{}", clock(row), tag.len())
        }),
        readings("n,Date,Clock,Point,Value", |row, tag, x| {
            format!("{row},{},{tag},{x}", clock(row).replace(' ', ","))
        }),
    ] {
        let project = init(&log, NAMED);
        assert_has(
            &project.read("gelato.toml"),
            &["\ncolumns.tag = ", "\ncolumns.value = ", "\ncolumns.time = "],
        );
        assert_eq!(loaded(&project)["output"], reference, "{log}");
    }
}

#[test]
fn the_time_is_the_only_column_that_could_be_and_is_else_asked_for() {
    let with_a_gap =
        readings("unit,tag,value,at", |row, tag, x| format!("K,{tag},{x},{}", clock(row + row / 20 * 9)));
    assert_eq!(totals(&load(&with_a_gap, PLANT).stage("dataset")), [28, 2]);
    let twice = readings("tag,value,sent,stored", |row, tag, x| format!("{tag},{x},{0},{0}", clock(row)));
    table(&twice, PLANT)
        .attempt(LOAD)
        .expect(1, &["`sent`, `stored` could each be the time", "`columns.time`"]);
}

#[test]
fn a_reading_that_is_not_valid_is_a_blank_and_a_condition_reads_any_further_column() {
    let log = |name: &str| {
        readings(&format!("time,tag,value,{name}"), |row, tag, x| {
            format!("{},{tag},{x},{}", clock(row), u8::from(row != 12 || tag == "temp"))
        })
    };
    let split = load(&log("Validity"), &format!("{PLANT}\nmissing = 'split'"));
    assert_eq!((totals(&split.stage("dataset")), split.metric("dataset", "missing_cells")), ([28, 2], 1.0));
    let coded = log("Quality").replace(",1\n", ",192\n");
    assert_eq!(load(&coded, &format!("{PLANT}\nmissing = 'split'")).outputs(), split.outputs());
    assert_eq!(
        totals(&load(&log("Code"), &format!("{PLANT}\nwhere = 'Code == 1'")).stage("dataset")),
        [27, 2]
    );
    assert_has(&load(&log("Code"), PLANT).notes("dataset"), &["columns left unused: `Code`"]);
}

#[test]
fn a_tags_words_and_attributes_are_kept() {
    let log = readings("time,tag,value,target", |row, tag, x| {
        let own = if (row, tag) == (12, "temp") { "stale".to_owned() } else { x.to_string() };
        let room = format!("\n{},room,{},{}", clock(row), ["heat", "off"][row / 4 % 2], 20 + row * row % 7);
        format!("{},{tag},{own},{}", clock(row), if tag == "valve" { &room } else { "" })
    });
    table(&log, PLANT).attempt(LOAD).expect(1, &["line 38, column `temp`: `stale` is not a number"]);
    let project = init(&log, NAMED);
    assert_has(&project.read("gelato.toml"), &["\nblanks = [\"stale\"]"]);
    let stage = loaded(&project);
    assert_eq!(stage["metrics"]["obs_columns"], json!(["temp", "room=heat", "room=off", "room.target"]));
    assert_eq!(totals(&stage), [27, 2]);
}

#[test]
fn a_further_column_tells_units_apart() {
    let log = readings("time,line,tag,value", |row, tag, x| {
        format!("{0},A,{tag},{x}\n{0},B,{tag},{1}", clock(row), x + 1.0)
    });
    let logs = dataset(&load(&log, &PLANT.replace(" }", ", env = 'line' }"))).logs;
    assert_eq!(
        (logs.episodes(), logs.observations.row(29)),
        (vec![0..29, 29..58], &[temp(0) as f32 + 1.0][..])
    );
    assert_eq!(totals(&loaded(&init(&log, NAMED))), [58, 2]);
}
