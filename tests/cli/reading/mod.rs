//! Tables as users save them, from every kind of source.

mod categories;
mod layouts;
mod long;
mod series;
mod sources;

use crate::support::Project;
use serde_json::Value;

const NAMED: &[&str] = &["--action", "valve", "--reward", "-abs(next(temp) - 300)"];

/// A project in which `init` has described `log.csv`.
fn init(log: impl AsRef<[u8]>, flags: &[&str]) -> Project {
    let project = Project::new();
    project.write("log.csv", log);
    project.gelato(&[&["init", "--data", "log.csv"], flags].concat()).expect(0, &[]);
    project
}

/// The `dataset` stage of the pipeline that `init` wrote.
fn loaded(project: &Project) -> Value {
    project.gelato(&["run", "--until", "dataset", "--json"]).expect(0, &[]).stage("dataset")
}

/// A stage's steps and episodes.
fn totals(stage: &Value) -> [u64; 2] {
    ["steps", "episodes"].map(|name| stage["metrics"][name].as_u64().unwrap())
}
