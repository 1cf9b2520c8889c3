//! The commands and flags, and how pipeline files combine.

use crate::fixture::Table;
use crate::support::{Project, STAGES, assert_has, repository};

#[test]
fn until_runs_a_stage_and_what_it_reads() {
    assert_eq!(
        Project::new().run(&["--until", "index"]).those("ran"),
        ["dataset", "model", "embed", "index"]
    );
}

#[test]
fn a_failure_stops_the_run_unless_it_keeps_going() {
    let project = Project::new();
    project.extend("[stages.variance]\nmethod = 'rbf'\ncentres = 9000");
    let stopped = project.attempt(&["-j", "1"]).expect(1, &[]);
    assert_eq!(stopped.those("failed"), ["variance"]);
    assert_eq!(stopped.those("skipped"), ["embed", "index", "penalty", "policy", "eval"]);
    assert_eq!(project.attempt(&["-j", "1", "-k"]).expect(1, &[]).those("ran"), ["embed", "index"]);
}

#[test]
fn cloning_reads_no_model() {
    assert_eq!(
        Project::new().run(&["--set", "policy.algorithm=bc", "--until", "eval"]).those("ran"),
        ["dataset", "policy", "eval"]
    );
}

#[test]
fn equal_stages_of_one_file_run_once() {
    let project = Project::new();
    project.extend("[stages.again]\nkind = 'eval'\nepisodes = 3\nsteps = 50");
    let run = project.run(&["-j", "2"]);
    assert_eq!((run.those("ran").len(), run.those("cached").len()), (8, 1));
    assert_eq!(run.text("again", "key"), run.text("eval", "key"));
}

#[test]
fn paths_are_relative_to_their_file_and_in_flags_to_the_working_directory() {
    let project = Project::new();
    project.write("sub/base.toml", "extends = 'gelato'\n[stages.dataset]\nsource = 'data.h5'");
    project.write("sub/data.h5", Table::walk(2, 10).hdf5());
    project.write("data.h5", Table::walk(3, 10).hdf5());
    project.write("p.toml", "extends = 'sub/base.toml'");
    assert_eq!(project.run(&["--until", "dataset"]).metric("dataset", "episodes"), 2.0);
    assert_eq!(
        project.run(&["--until", "dataset", "--set", "dataset.source=data.h5"]).metric("dataset", "episodes"),
        3.0
    );
    let collect = [
        "--until",
        "dataset",
        "--set",
        "env=detour",
        "--set",
        "dataset.collect=[{policy='random',steps=150}]",
    ];
    assert_eq!(project.run(&collect).metric("dataset", "steps"), 150.0);
}

#[test]
fn a_file_saved_on_windows_reads_like_any_other() {
    let project = Project::new();
    let key = project.status(&[]).text("dataset", "key");
    project.write(
        "tiny.toml",
        format!(
            "\u{feff}{}",
            project.read("tiny.toml").replace('\n', "\r\n").replace("\"detour\"", "'Detour'")
        ),
    );
    assert_eq!(project.status(&[]).text("dataset", "key"), key);
}

#[test]
fn the_graph_comes_in_three_formats_and_names_stay_text() {
    let project = Project::new();
    project.write("p.toml", "[stages.dataset]\n[stages.'a\"]<b']\nkind = 'model'");
    let graph = |format| project.gelato(&["graph", "p.toml", "--format", format]).expect(0, &[]).stdout;
    assert_eq!(graph("text"), "dataset\na\"]<b (model) <- dataset\n");
    assert_eq!(
        graph("dot"),
        "digraph pipeline {\n  s0 [label=\"dataset\"];\n  s1 [label=\"a\\\"]<b (model)\"];\n  s0 -> s1;\n}\n"
    );
    assert_eq!(
        graph("mermaid"),
        "flowchart TD\n  s0[\"dataset\"]\n  s1[\"a#34;#93;#60;b (model)\"]\n  s0 --> s1\n"
    );
}

#[test]
fn init_writes_pipelines_that_plan_and_never_overwrites() {
    let project = Project::new();
    for (name, stages) in [
        ("demo", STAGES.len()),
        ("walker-medexp", STAGES.len()),
        ("behaviour", 16),
        ("four-rooms", 4),
        ("images", 6),
        ("demo-es", 8),
        ("walker-es", 10),
        ("ablation", 67),
        ("ablation-hopper", 39),
    ] {
        project.gelato(&["init", name]).expect(0, &[]);
        assert_eq!(
            project.gelato(&["status", &format!("{name}.toml"), "--json"]).expect(0, &[]).stages().len(),
            stages
        );
    }
    project.write("demo.toml", "mine");
    project.gelato(&["init"]).expect(2, &["exists already"]);
    assert_eq!(project.read("demo.toml"), "mine");
}

#[test]
fn status_gives_a_reason_for_each_stage_that_is_not_cached() {
    let project = Project::new();
    project.run(&[]);
    let table = project
        .gelato(&["status", "p.toml", "--set", "variance.method=rbf", "--set", "policy.horizon=2"])
        .expect(0, &[])
        .stdout;
    assert_has(
        &table,
        &["method: mlp -> rbf\n", "waits for `variance`\n", "horizon: 5 -> 2, waits for `penalty`\n"],
    );
}

#[test]
fn the_settings_page_is_what_the_types_declare() {
    let page = std::fs::read_to_string(repository("docs/settings.md")).unwrap();
    assert!(Project::new().gelato(&["settings"]).stdout == page, "run `gelato settings > docs/settings.md`");
}
