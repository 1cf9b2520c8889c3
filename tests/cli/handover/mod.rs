//! What `export` hands over, and how it behaves on any reading.

mod controller;
mod folder;
mod formulas;
mod guard;
mod model;
mod supervisor;
mod verdict;

use crate::data::TRAIN;
use crate::python::PYTHON;
use crate::support::Project;
use gelato_base::sampling::Seed;
use serde_json::{Value, json};
use std::collections::BTreeMap;

type Rows = Vec<Vec<f32>>;
/// The rows of each input of a graph.
type Inputs = Vec<(&'static str, Rows)>;

/// `temp`, `flow`, `press`, `valve`, `heat`, `cool` and `fan`, of a plant that follows no law.
fn logged_rows() -> Vec<[f32; 7]> {
    let mut stream = Seed::new(0).stream("log", 0);
    let row = |_| {
        let [temp, flow, press, valve, demand] =
            [(57.0, 7.0), (25.0, 5.0), (101_325.0, 50.0), (50.0, 50.0), (0.0, 40.0)]
                .map(|(middle, reach)| ((middle + stream.uniform(reach)) * 10.0f32).round() / 10.0);
        [temp, flow, press, valve, demand.max(0.0), (-demand).max(0.0), [0.0, 2.0, 5.0][stream.below(3)]]
    };
    (0..500).map(row).collect()
}

fn csv<const N: usize>(header: &str, rows: &[[f32; N]]) -> String {
    rows.iter().fold(format!("{header}\n"), |all, row| all + &row.map(|x| x.to_string()).join(",") + "\n")
}

/// A project on those rows. `settings` are further ones of its dataset, which include `columns.action`.
fn plant(settings: &str) -> Project {
    let project = Project::new();
    project.write("log.csv", csv("temp,flow,press,valve,heat,cool,fan", &logged_rows()));
    project.extend(&format!(
        "env = false\n[stages.dataset]\nsource = 'log.csv'\ncolumns.obs = ['temp', 'flow', 'press']\n\
         reward = '-abs(next(temp) - 60)'\n{settings}"
    ));
    project
}

/// The same, trained and exported.
fn exported(settings: &str) -> Project {
    let project = plant(settings);
    project.run(TRAIN);
    project.gelato(&["export", "p.toml"]).expect(0, &[]);
    project
}

fn description(project: &Project, name: &str) -> Value {
    serde_json::from_str(&project.read(&format!("export/{name}.json"))).unwrap()
}

/// For each runtime, the rows of each output of an exported graph on each of some steps. A step that has no
/// `state` gets that of the last, or zeros.
pub fn run_graph(project: &Project, name: &str, steps: &[Inputs]) -> BTreeMap<String, Vec<Vec<Rows>>> {
    fn each<A: Copy, B>(rows: &[Vec<A>], map: fn(A) -> B) -> Vec<Vec<B>> {
        rows.iter().map(|row| row.iter().copied().map(map).collect()).collect()
    }
    let step =
        |inputs: &Inputs| inputs.iter().map(|(name, rows)| (*name, each(rows, f32::to_bits))).collect();
    project.write("steps.json", json!(steps.iter().map(step).collect::<Vec<Value>>()).to_string());
    let paths = [project.path(&format!("export/{name}.onnx")), project.path("steps.json")];
    let printed = PYTHON.script("tests/python/run_graph.py", &[&paths[0], &paths[1]]);
    let runtimes: BTreeMap<String, Vec<Vec<Vec<Vec<u32>>>>> = serde_json::from_str(&printed).unwrap();
    let step = |outputs: &Vec<Vec<Vec<u32>>>| outputs.iter().map(|rows| each(rows, f32::from_bits)).collect();
    runtimes.iter().map(|(runtime, steps)| (runtime.clone(), steps.iter().map(step).collect())).collect()
}

/// What a broken sensor may give.
const BROKEN: [f32; 5] = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, -1e20];
