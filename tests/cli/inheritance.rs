//! Files that extend several others, and values of a sweep that extend files.

use crate::support::{Project, assert_has};

/// Two files that each change one setting of the tiny pipeline.
fn project() -> Project {
    let project = Project::new();
    project.write("near.toml", "extends = 'tiny.toml'\n[stages.policy]\nhorizon = 2\nlambda = 3\nsteps = 40");
    project.write("bold.toml", "extends = './tiny.toml'\n[stages.policy]\nlambda = 0.5");
    project
}

/// The table of `policy.updates` by these settings, as CSV.
fn settings(project: &Project, rows: &str) -> Vec<String> {
    let table =
        project.gelato(&["report", "p.toml", "--format", "csv", "--rows", rows]).expect(0, &[]).stdout;
    let count = rows.split(',').count();
    table.lines().skip(1).map(|line| line.split(',').take(count).collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn later_bases_override_earlier_ones_and_a_shared_base_counts_once() {
    let project = project();
    project.write("p.toml", "extends = ['near.toml', 'bold.toml']");
    assert_eq!(settings(&project, "horizon,lambda,policy.steps"), ["2 0.5 40"]);
}

#[test]
fn a_value_of_a_sweep_extends_files_beneath_its_own_and_with_sets_one_pair() {
    let project = project();
    project.extend(
        "[stages.policy]\nhorizon = 9\n\
         [sweep.task.near]\nextends = 'near.toml'\n[sweep.task.far]\n\
         [sweep.method.plain]\n[sweep.method.bold]\nextends = 'bold.toml'\nwith.far.policy.lambda = 7",
    );
    assert_eq!(
        settings(&project, "task,method,horizon,lambda,policy.steps"),
        ["near plain 9 3.0 40", "near bold 9 0.5 40", "far plain 9 1.0 60", "far bold 9 7.0 60"]
    );
    assert_eq!(project.status(&["--set", "task=near", "--set", "method=bold"]).stages().len(), 8);
}

#[test]
fn a_file_lays_out_its_own_report_unless_flags_do() {
    let project = Project::new();
    project.extend("[report]\ncolumns = ['k']\n[sweep]\n'penalty.k' = [5, 20]");
    let header = |flags: &[&str]| {
        let table = project.gelato(&[&["report", "p.toml"], flags].concat()).expect(0, &[]).stdout;
        table.lines().next().unwrap().to_owned()
    };
    assert_has(&header(&[]), &["penalty.k=5", "penalty.k=20"]);
    assert_eq!(
        header(&["--rows", "k"]).split_whitespace().take(2).collect::<Vec<_>>(),
        ["penalty.k", "seeds"]
    );
}

#[test]
fn bad_inheritance_is_refused_with_its_place() {
    let project = project();
    project.write("swept.toml", "[sweep]\nseed = [1, 2]");
    for (text, parts) in [
        ("extends = ['tiny.toml', 3]", ["or a list of them", "p.toml:1"]),
        ("extends = ['tiny.toml', 'mopp']", ["did you mean `mopo`?", "p.toml:1"]),
        ("[sweep.task.a]\nextends = 'p.toml'", ["in a cycle", "p.toml:2"]),
        ("[sweep.task.a]\nextends = 'swept.toml'", ["a file that has a sweep", "swept.toml:2"]),
        ("[sweep.task.near]\n[sweep.method.a]\nwith.naer.seed = 1", ["did you mean `near`?", "p.toml:3"]),
        ("[sweep.method.a]\nwith = 3", ["`with` must be a table", "p.toml:2"]),
        ("[report]\ncolums = []", ["did you mean `columns`?", "p.toml:2"]),
    ] {
        project.write("p.toml", text);
        project.attempt(&[]).expect(2, &parts);
    }
}
