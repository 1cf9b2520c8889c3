//! A frame's CSV, its Parquet file and its workbook are the same dataset.

use super::{NAMED, loaded, totals};
use crate::data::{LOAD, dataset};
use crate::formats::files;
use crate::python::PYTHON;
use crate::support::Project;
use crate::tables::PLANT;
use gelato_logs::read::{self, Options};
use gelato_logs::table::{Columns, Missing, TableOptions};
use serde::Deserialize;
use serde_json::json;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

#[derive(Deserialize)]
struct Expected {
    names: Vec<String>,
    observations: Vec<f64>,
    actions: Vec<f64>,
    rewards: Vec<f64>,
    time_step: Option<f64>,
}

/// The folder that the script filled, and what each of its random frames holds.
static WRITTEN: LazyLock<(PathBuf, Vec<Expected>)> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tables");
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir(&folder).unwrap();
    let expected = serde_json::from_str(&PYTHON.script("tests/python/write_tables.py", &[&folder])).unwrap();
    (folder, expected)
});

#[test]
fn every_file_of_a_random_frame_gives_that_frames_steps() {
    let names = |names: &[&str]| Some(names.iter().map(|&name| name.to_owned()).collect());
    let table = TableOptions {
        columns: Columns {
            obs: names(&["level", "x", "y", "z"]),
            action: names(&["offer"]),
            ..Columns::default()
        },
        reward: Some("level - 50".to_owned()),
        condition: Some("mode != 'purge'".to_owned()),
        missing: Missing::Split,
        ..TableOptions::default()
    };
    let (options, narrowed) = (Options { table, ..Options::default() }, |all: &[f64]| {
        Vec::from_iter(all.iter().map(|&x| x as f32))
    });
    for (seed, expected) in WRITTEN.1.iter().enumerate() {
        let (paths, mut first) = (files(&WRITTEN.0.join(seed.to_string())), None);
        assert_eq!(paths.len(), 5);
        for path in paths {
            let (loaded, name) = (read::read(&path, &options).unwrap(), path.display());
            assert_eq!(loaded.names.unwrap().observations, expected.names, "{name}");
            assert_eq!(loaded.logs.observations.values(), narrowed(&expected.observations), "{name}");
            assert_eq!(loaded.logs.actions.values(), narrowed(&expected.actions), "{name}");
            assert_eq!(loaded.logs.rewards[..], narrowed(&expected.rewards), "{name}");
            assert_eq!((loaded.logs.episodes().len(), loaded.time_unit), (5, Some(1.0)), "{name}");
            assert!(expected.time_step.is_none_or(|step| loaded.time_step == Some(step)), "{name}");
            let own = (loaded.logs, loaded.spec, loaded.words, loaded.time_step);
            assert_eq!(first.get_or_insert_with(|| own.clone()), &own, "{name}");
        }
    }
}

#[test]
fn the_runs_of_a_frame_whose_index_has_no_names_are_episodes() {
    for path in files(&WRITTEN.0.join("runs")) {
        let project = Project::new();
        project.gelato(&[&["init", "--data", path.to_str().unwrap()], NAMED].concat()).expect(0, &[]);
        let stage = loaded(&project);
        assert_eq!(
            (totals(&stage), &stage["metrics"]["obs_columns"]),
            ([32, 4], &json!(["temp"])),
            "{path:?}"
        );
    }
}

#[test]
fn a_workbooks_long_clocks_errors_and_texts_are_read_as_in_a_csv() {
    let project = Project::new();
    let source = WRITTEN.0.join("typed.xlsx");
    project.extend(&format!("env = false\n[stages.dataset]\nsource = {source:?}\nhold = 'valve'\n{PLANT}"));
    let run = project.run(LOAD);
    let logs = dataset(&run).logs;
    assert_eq!(logs.actions.values(), [0.5, 1.125, 1.125, 3.5, 1.125, 1.125, 6.5, 1.125, 1.125]);
    assert_eq!((logs.episodes().len(), logs.observations.row(1)), (1, &[61.125][..]));
    assert_eq!(run.stage("dataset")["metrics"]["schema"]["time_step"], 43_200.0);
}

#[test]
fn a_small_workbook_whose_cells_hold_more_than_the_limit_is_refused() {
    let project = Project::reading(WRITTEN.0.join("swollen.xlsx"));
    project.attempt(LOAD).expect(1, &["swollen.xlsx", "it is too large"]);
}
