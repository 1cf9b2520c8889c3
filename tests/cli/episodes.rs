//! Episodes are where the observations say that they are.

use crate::data::{LOAD, dataset};
use crate::fixture::Table;
use crate::historians::lines;
use crate::support::{Run, assert_has};
use crate::tables::{load, table};

const LENGTH: usize = 50;

/// A point that drifts away from a start of its own in each episode.
fn position(episode: usize, t: usize) -> [f64; 2] {
    let wobble = ((episode * 31 + t * 17) % 13) as f64 / 128.0;
    [episode as f64 / 4.0 + t as f64 / 8.0 + wobble, -(episode as f64) / 4.0 - t as f64 / 16.0 - wobble]
}

/// Rows that are each given by their episode and step, with successors if they are `stored`, and no flags.
fn arrays(rows: &[(usize, usize)], stored: bool) -> Table {
    let positions =
        |ahead: usize| (rows.iter().flat_map(|&(episode, t)| position(episode, t + ahead)).collect(), 2);
    let mut table = Table([("observations", positions(0))].into());
    table.0.insert("actions", (rows.iter().map(|&(_, t)| t as f64 / 64.0).collect(), 1));
    table.0.insert("rewards", (rows.iter().map(|&(_, t)| f64::from(t < LENGTH)).collect(), 1));
    table.0.extend(stored.then(|| ("next_observations", positions(1))));
    table
}

fn in_order(length: usize) -> Vec<(usize, usize)> {
    (0..10).flat_map(|episode| (0..length).map(move |t| (episode, t))).collect()
}

/// Five environments in turn, each of which plays two episodes.
fn in_turn() -> Vec<(usize, usize)> {
    (0..2 * LENGTH).flat_map(|t| (0..5).map(move |env| (2 * env + t / LENGTH, t % LENGTH))).collect()
}

fn flagged(
    rows: &[(usize, usize)],
    stored: bool,
    name: &'static str,
    flag: impl Fn(usize, usize) -> bool,
) -> Table {
    let mut table = arrays(rows, stored);
    table.0.insert(name, (rows.iter().map(|&(episode, t)| f64::from(flag(episode, t))).collect(), 1));
    table
}

fn clean(stored: bool) -> Run {
    flagged(&in_order(LENGTH), stored, "timeouts", |_, t| t + 1 == LENGTH).project().run(LOAD)
}

#[test]
fn clean_episodes_get_no_note() {
    for stored in [false, true] {
        let run = clean(stored);
        assert_eq!((run.metric("dataset", "episodes"), &run.notes("dataset")[..]), (10.0, "[]"));
    }
}

#[test]
fn resets_that_only_the_successors_or_an_index_show_split_episodes() {
    let run = arrays(&in_order(LENGTH), true).project().run(LOAD);
    assert_eq!(run.outputs(), clean(true).outputs());
    assert_has(&run.notes("dataset"), &["split at 9 resets that no flag marks"]);
    let mut indexed = arrays(&in_order(LENGTH), false);
    indexed.0.insert("index", ((0..10).map(|episode| (episode * LENGTH) as f64).collect(), 1));
    assert_eq!(indexed.project().run(LOAD).outputs(), clean(false).outputs());
}

#[test]
fn resets_that_nothing_marks_are_pointed_out() {
    let run = arrays(&in_order(LENGTH), false).project().run(LOAD);
    assert_has(&run.notes("dataset"), &["jump 9 times within an episode", "`step_limit = 50`"]);
}

#[test]
fn flags_that_stand_one_row_off_are_moved() {
    for stored in [false, true] {
        let late = flagged(&in_order(LENGTH), stored, "timeouts", |episode, t| episode > 0 && t == 0);
        let early = flagged(&in_order(LENGTH), stored, "timeouts", |_, t| t + 2 == LENGTH);
        for (table, note) in [(late, "moved one row up"), (early, "moved one row down")] {
            let run = table.project().run(LOAD);
            assert_eq!(run.outputs(), clean(stored).outputs(), "{note}");
            assert_has(&run.notes("dataset"), &[note]);
        }
    }
}

#[test]
fn the_step_on_which_a_vector_environment_resets_is_no_step() {
    let run = flagged(&in_order(LENGTH + 1), false, "timeouts", |_, t| t + 1 == LENGTH).project().run(LOAD);
    assert_eq!(run.outputs(), clean(true).outputs());
}

#[test]
fn the_next_episodes_start_is_not_learned_as_a_successor() {
    let mut table = flagged(&in_order(LENGTH), true, "timeouts", |_, t| t + 1 == LENGTH);
    let shifted = [&table.values("observations")[2..], &position(10, 0)].concat();
    assert_eq!(
        table.map("next_observations", |i, _| shifted[i]).project().run(LOAD).outputs(),
        clean(false).outputs()
    );
}

#[test]
fn terminal_flags_that_mean_something_else_are_pointed_out() {
    let notes = |flag: fn(usize, usize) -> bool| {
        flagged(&in_order(LENGTH), false, "terminals", flag).project().run(LOAD).notes("dataset")
    };
    assert_has(&notes(|_, t| t + 1 == LENGTH), &["after exactly 50 steps; if that is a time limit"]);
    assert_has(&notes(|episode, t| t == 10 + episode), &["go on after a terminal flag"]);
}

#[test]
fn environments_that_take_turns_in_arrays_are_each_read_by_themselves() {
    let project = |stored| flagged(&in_turn(), stored, "timeouts", |_, t| t + 1 == LENGTH).project();
    assert_eq!(project(true).run(LOAD).outputs(), clean(true).outputs());
    assert_has(&project(false).run(LOAD).notes("dataset"), &["`environments = 5`"]);
    assert_eq!(
        project(false).run(&[LOAD, &["--set", "dataset.environments=5"]].concat()).outputs(),
        clean(false).outputs()
    );
}

#[test]
fn environments_that_take_turns_in_a_table_are_each_read_by_themselves() {
    let log = |rows: &[(usize, usize)], first: &str, number: fn(usize) -> usize| {
        lines(&format!("{first},obs_0,obs_1,action,reward,timeout"), rows.len(), |row| {
            let ((episode, t), [x, y]) = (rows[row], position(rows[row].0, rows[row].1));
            format!("{},{x},{y},{},1,{}", number(episode), t as f64 / 64.0, t + 1 == LENGTH)
        })
    };
    assert_eq!(load(&log(&in_turn(), "env_id", |episode| episode / 2), "").outputs(), clean(false).outputs());
    let by_episode = dataset(&load(&log(&in_turn(), "episode", |episode| episode), "")).logs;
    assert!(
        by_episode
            .episodes()
            .iter()
            .all(|rows| rows.len() == LENGTH && by_episode.actions.row(rows.start) == [0.0])
    );

    let mut shuffled = in_order(LENGTH);
    shuffled.sort_by_key(|&(episode, t)| (episode * 50 + t).pow(3) % 509);
    table(&log(&shuffled, "episode", |episode| episode), "")
        .attempt(LOAD)
        .expect(1, &["sort the rows by episode"]);
    assert_has(&arrays(&shuffled, true).project().run(LOAD).notes("dataset"), &["the rows are out of order"]);
}
