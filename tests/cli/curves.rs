//! Learning curves as SVG, PDF and CSV.

use crate::python::REPORT_PEERS;
use crate::reports::{HOSTILE, TWO_TASKS, hostile_project, report};
use crate::support::{Project, assert_has};
use serde_json::Value;

/// The text of a figure, as a reader of its format finds it.
fn text_of(project: &Project, file: &str, flags: &[&str]) -> String {
    report(project, &[flags, &["--out", file]].concat());
    REPORT_PEERS.script("tests/python/read_figure.py", &[&project.path(file)])
}

#[test]
fn curves_have_a_panel_for_each_column_a_legend_and_the_tables_figures() {
    let project = Project::new();
    project.extend(TWO_TASKS);
    project
        .gelato(&["report", "p.toml", "--out", "curves.pdf"])
        .expect(2, &["no finished result has a curve"]);
    project.run(&[]);
    for file in ["curves.svg", "curves.PDF"] {
        assert_has(
            &text_of(&project, file, &[]),
            &["walker", "random", "short", "Trained", "Return", "updates"],
        );
    }

    let table: Value = serde_json::from_str(&report(&project, &["--json"])).unwrap();
    let cell = &table["cells"][0];
    let mut seeds = [0, 1].map(|i| cell["results"][i]["value"].as_f64().unwrap());
    seeds.sort_by(f64::total_cmp);
    let last = format!("\nshort,walker,mean_return,10,2,{},{:?},{:?}\n", cell["mean"], seeds[0], seeds[1]);
    let csv = report(&project, &["--curves", "--format", "csv"]);
    assert_has(&csv, &["method,task,metric,updates,seeds,mean,min,max\n", &last]);

    let losses = report(&project, &["--curves", "--format", "csv", "--metric", "policy.cloning_loss"]);
    assert_has(&losses, &["long,random,cloning_loss,300,2,"]);
    project.gelato(&["report", "p.toml", "--curves", "--json"]).expect(2, &["`svg`, `pdf` or `csv`"]);
}

#[test]
fn no_curve_is_dropped_to_make_room() {
    let project = Project::new();
    let steps: Vec<usize> = (101..=115).collect();
    project.extend(&format!(
        "[stages.policy]\nalgorithm = 'bc'\n[stages.eval]\nsnapshots = true\nepisodes = 1\n[sweep]\n'policy.steps' = {steps:?}"
    ));
    project.run(&[]);
    let (figure, page) = (text_of(&project, "curves.pdf", &[]), report(&project, &["--format", "html"]));
    for name in steps.iter().map(|steps| format!("policy.steps={steps}")) {
        assert_has(&figure, &[&name]);
        assert_has(&page, &[&format!("■ </span>{name}</li>"), &format!("■ </span>policy[{name}]</li>")]);
    }
}

#[test]
fn names_stay_text_in_curves() {
    let project = hostile_project();
    for file in ["curves.svg", "curves.pdf"] {
        assert_has(&text_of(&project, file, &[]), &[HOSTILE]);
    }
    assert_has(&report(&project, &["--curves", "--format", "csv"]), &["\n\"'=1+1"]);
}
