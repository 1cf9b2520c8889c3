//! Datasets with odd shapes, odd values and faults.

use crate::fixture::Table;
use crate::support::{Project, Run, assert_has};
use gelato_base::arrays::{Arrays, Matrix};
use gelato_control::Dataset;
use gelato_learn::policy::Policy;
use gelato_logs::Ending;

pub const LOAD: &[&str] = &["--until", "dataset"];
pub const TRAIN: &[&str] = &["--until", "policy"];

pub fn dataset(run: &Run) -> Dataset {
    crate::closed_loop::load::<gelato_stages::kinds::WithGoal>(run, "dataset").0
}

pub fn policy(run: &Run) -> Policy {
    Policy::read(&Arrays::open(&run.file("policy", "policy.safetensors")).unwrap(), &gelato_nn::host())
        .unwrap()
}

#[test]
fn no_transition_joins_two_episodes_and_a_terminal_step_is_kept() {
    let table = Table::walk(2, 5)
        .map("terminals", |row, _| f64::from(row == 4))
        .map("timeouts", |row, _| f64::from(row == 9));
    let run = table.project().run(LOAD);
    let logs = dataset(&run).logs;
    assert_eq!(logs.successor(3), Some(logs.observations.row(4)));
    assert_eq!((logs.successor(4), logs.usable(4)), (None, true));
    assert_eq!((logs.successor(9), logs.usable(9)), (None, false));
    assert_eq!(
        ["steps", "transitions", "terminals"].map(|name| run.metric("dataset", name)),
        [10.0, 9.0, 1.0]
    );
}

#[test]
fn a_missing_successor_is_masked_from_the_dynamics_loss() {
    // Half the steps are terminal. Unmasked, they would teach that the state stays where it is.
    let mut table = Table::walk(500, 2).map("terminals", |row, _| (row % 2) as f64);
    let starts = table.values("observations").clone();
    let table = table.map("observations", |i, _| starts[i / 4 * 4] * if i % 4 < 2 { 1.0 } else { -1.0 });
    let run = table.project().run(&[
        "--until",
        "model",
        "--set",
        "model.steps=1500",
        "--set",
        "model.learning_rate=0.01",
    ]);
    assert!(run.metric("model", "one_step_error") < 0.1);
}

#[test]
fn without_timeouts_episodes_are_cut_at_a_known_limit_or_else_are_one() {
    let mut table = Table::walk(3, 100).without("timeouts");
    table.0.insert("actions", (vec![0.0; 600], 2));
    let project = table.project();
    for limit in ["env=detour", "dataset.step_limit=100"] {
        let logs = dataset(&project.run(&[LOAD, &["--set", limit]].concat())).logs;
        assert_eq!(logs.episodes(), [0..100, 100..200, 200..300]);
        assert_eq!((logs.ending(99), logs.terminals()), (Ending::Timeout, 0));
    }
    let whole = project.run(LOAD);
    assert_eq!(whole.metric("dataset", "episodes"), 1.0);
    assert_has(&whole.notes("dataset"), &["the data is one episode"]);
}

#[test]
fn no_row_is_lost_before_returns_are_counted() {
    let run = Table::walk(3, 1000).map("rewards", |_, _| 1.0).project().run(LOAD);
    assert_eq!(
        ["mean_return", "episodes", "steps"].map(|name| run.metric("dataset", name)),
        [1000.0, 3.0, 3000.0]
    );
}

#[test]
fn arrays_of_different_lengths_are_both_named() {
    let mut table = Table::walk(10, 100);
    table.values("actions").truncate(990);
    table.project().attempt(LOAD).expect(1, &["`observations` has 1000 rows, but `actions` has 990"]);
}

#[test]
fn a_cut_off_or_empty_file_gives_its_path_and_a_hint() {
    let (project, whole) = (Project::reading("data.hdf5"), Table::walk(10, 100).hdf5());
    for length in [0, 4, 100, whole.len() / 2, whole.len() - 1] {
        project.write("data.hdf5", &whole[..length]);
        project.attempt(LOAD).expect(1, &["data.hdf5", "hint:"]);
        assert!(project.cached("entries").is_empty());
    }
}

#[test]
fn an_unusable_number_is_named_by_row_and_column() {
    for bad in [f64::NAN, f64::NEG_INFINITY, 1e30] {
        let table = Table::walk(2, 20).map("observations", |i, x| if i == 2 * 17 + 1 { bad } else { x });
        table.project().attempt(LOAD).expect(1, &["`observations`, row 17, column 1"]);
    }
}

#[test]
fn degenerate_data_trains() {
    let mut repeated = Table::walk(2, 20);
    repeated.0.values_mut().for_each(|(values, _)| *values = values.repeat(50));
    let constant = Table::walk(20, 20).map("observations", |i, x| if i % 2 == 0 { 3.3 } else { x });
    for table in [constant, Table::walk(20, 20).map("rewards", |_, _| 0.0), repeated] {
        for method in ["variance.method=mlp", "variance.method=rbf"] {
            let run = table.project().run(&[TRAIN, &["--set", method]].concat());
            assert!(run.metric("policy", "imagined_penalty") < 1e3, "{}", run.stdout);
            assert!(policy(&run).actions(&Matrix::new(vec![3.3, 0.0], 2), None).values()[0].is_finite());
        }
    }
}

#[test]
fn the_policy_answers_in_the_datas_own_units() {
    for (low, high) in [(-1.0, 1.0), (-2.0, 2.0), (0.0, 100.0)] {
        // The logged action is always at one bound or the other, by the sign of the first column.
        let mut table = Table::walk(40, 10);
        let states = table.values("observations").clone();
        let project = table.map("actions", |row, _| if states[2 * row] > 0.0 { high } else { low }).project();
        let probes = Matrix::new(vec![-0.8, 0.0, 0.8, 0.0], 2);
        let by_sac = policy(&project.run(TRAIN)).actions(&probes, None);
        assert!(by_sac.values().iter().all(|&action| (low..=high).contains(&action.into())));
        let cloning = [
            "--set",
            "policy.algorithm=bc",
            "--set",
            "policy.steps=1000",
            "--set",
            "policy.learning_rate=0.01",
        ];
        let cloned = policy(&project.run(&[TRAIN, &cloning].concat())).actions(&probes, None);
        for (&action, bound) in cloned.values().iter().zip([low, high]) {
            assert!((f64::from(action) - bound).abs() < 0.02 * (high - low), "{action} is not {bound}");
        }
    }
}

#[test]
fn tiny_data_works_or_says_which_setting_to_lower() {
    for steps in [3, 12] {
        let project = Table::walk(1, steps).project();
        project.attempt(TRAIN).expect(1, &["hint: lower `k`"]);
        project
            .attempt(&[TRAIN, &["--set", "variance.method=rbf"]].concat())
            .expect(1, &["hint: lower `centres`"]);
        assert_eq!(project.run(&[TRAIN, &["--set", "penalty.k=1"]].concat()).text("policy", "state"), "ran");
    }
    Table::walk(1, 1).project().attempt(TRAIN).expect(1, &["no step of the data has a successor"]);
}
