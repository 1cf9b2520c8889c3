//! Columns are matched by name, wherever two sources meet.

use crate::data::LOAD;
use crate::python::PYTHON;
use crate::support::{Project, Run, repository};
use gelato_base::sampling::Seed;
use serde_json::{Value, json};

const USUAL: [&str; 5] = ["time", "obs_1", "obs_2", "action_1", "reward"];
const SHUFFLED: [&str; 5] = ["reward", "obs_2", "action_1", "time", "obs_1"];

/// A table of these columns, whose values go by the name. `obs_1` is a level, and any other observation a flow.
fn table(seed: u64, columns: [&str; 5]) -> String {
    let mut stream = Seed::new(seed).stream("table", 0);
    let mut text = columns.join(",") + "\n";
    for row in 0..200 {
        let [level, flow, pump] = [(); 3].map(|()| stream.uniform(1.0));
        let cell = |name| match name {
            "time" => 5.0 * row as f32,
            "obs_1" => 100.0 + level,
            "action_1" => pump,
            "reward" => -level.abs(),
            _ => flow,
        };
        text += &(columns.map(|name| cell(name).to_string()).join(",") + "\n");
    }
    text
}

fn project(second: [&str; 5]) -> Project {
    let project = Project::new();
    project.extend("env = false\n[stages.dataset]\nsource = ['a.csv', 'b.csv']");
    project.write("a.csv", table(0, USUAL));
    project.write("b.csv", table(1, second));
    project
}

#[test]
fn tables_with_their_columns_in_another_order_join_like_equal_ones() {
    assert_eq!(project(SHUFFLED).run(LOAD).outputs(), project(USUAL).run(LOAD).outputs());
}

#[test]
fn a_table_with_other_columns_is_refused_by_name() {
    let other = ["time", "obs_1", "obs_3", "action_1", "reward"];
    project(other).attempt(LOAD).expect(1, &["`b.csv`", "lacks `obs_2`", "has in addition `obs_3`"]);
    let project = project(USUAL);
    project.run(&["--until", "penalty"]);
    project.write("today.csv", table(2, other));
    project.gelato(&["score", "p.toml", "today.csv"]).expect(1, &["lacks `obs_2`", "`obs_3`"]);
}

#[test]
fn a_table_with_its_columns_in_another_order_scores_like_an_equal_one() {
    let project = project(USUAL);
    project.run(&["--until", "penalty"]);
    let [usual, shuffled] = [USUAL, SHUFFLED].map(|columns| {
        project.write("today.csv", table(2, columns));
        project.gelato(&["score", "p.toml", "today.csv"]).expect(0, &[]).stdout
    });
    assert_eq!((usual.lines().count(), &usual), (201, &shuffled));
}

#[test]
fn the_schema_travels_to_the_export() {
    let project = project(SHUFFLED);
    project.run(&["--until", "policy"]);
    project.gelato(&["export", "p.toml"]).expect(0, &[]);
    let about: Value = serde_json::from_str(&project.read("export/policy.json")).unwrap();
    assert_eq!(about["schema"]["time_step"], 5.0);
    let columns = about["schema"]["columns"].as_array().unwrap();
    let level = columns.iter().find(|column| column["name"] == "obs_1").unwrap();
    assert_eq!([&level["role"], &level["kind"]], ["observation", "continuous"]);
    assert!((level["bounds"][1].as_f64().unwrap() - 101.0).abs() < 0.05);
    assert_eq!(about["action_columns"], json!(["action_1"]));
}

#[test]
fn a_table_takes_the_order_of_a_simulator_that_names_its_columns() {
    let project = Project::new();
    std::fs::copy(repository("tests/python/own_envs.py"), project.path("own_envs.py")).unwrap();
    project.write("a.csv", table(0, USUAL));
    let load = |observations: &str| {
        let columns = format!("columns = {{ obs = {observations}, action = ['action_1'] }}");
        project
            .extend(&format!("env = 'gym:own_envs:Tank-v0'\n[stages.dataset]\nsource = 'a.csv'\n{columns}"));
        let mut command = project.command(&["run", "p.toml", "--json", "--until", "dataset"]);
        Run::from(command.env("GELATO_PYTHON", &PYTHON.0).output().unwrap())
    };
    let run = load("['obs_2', 'obs_1']").expect(0, &[]);
    assert_eq!(run.stage("dataset")["metrics"]["obs_columns"], json!(["obs_1", "obs_2"]));
    assert!(run.stage("dataset")["metrics"]["obs_mean"][0].as_f64().unwrap() > 99.0);
    load("['obs_2', 'time']").expect(1, &["lacks `obs_1`"]);
}
