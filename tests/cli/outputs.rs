//! Outputs go through links, inputs come from pipes, and names follow their files.

use crate::historians::{lines, temp, valve};
use crate::support::{Project, Run, assert_has};
use crate::tables::table;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::Stdio;

fn log() -> String {
    lines("temp,a,b,c,reward", 200, |row| {
        format!("{},{},{},{},1", temp(row), valve(row), valve(row + 1), valve(row + 2))
    })
}

fn trained() -> (Project, Run) {
    let project = table(&log(), "columns = { obs = 'temp', action = ['a', 'b', 'c'] }\nhistory = 1");
    let run = project.run(&[]);
    (project, run)
}

#[test]
fn a_report_and_an_export_are_written_through_links() {
    let (project, _) = trained();
    project.write("out/.keep", "");
    project.write("kept.json", "old");
    symlink("kept.csv", project.path("link.csv")).unwrap();
    symlink("../kept.json", project.path("out/policy.json")).unwrap();
    project.gelato(&["report", "p.toml", "--out", "link.csv"]).expect(0, &[]);
    project.gelato(&["export", "p.toml", "--out", "out"]).expect(0, &[]);
    assert!(project.path("link.csv").is_symlink() && project.path("out/policy.json").is_symlink());
    assert_eq!(
        project.read("kept.csv"),
        project.gelato(&["report", "p.toml", "--format", "csv", "--out", "/dev/stdout"]).stdout
    );
    assert_has(&project.read("kept.json"), &["obs_columns"]);

    project.gelato(&["report", "p.toml", "--out", "table.xlsx"]).expect(2, &["`.xlsx`", "`--format`"]);
    assert!(!project.path("table.xlsx").exists());
    project.gelato(&["report", "p.toml", "--out", "table.log", "--format", "text"]).expect(0, &[]);
}

#[test]
fn score_reads_a_pipe_and_gelatos_own_dataset_on_any_threads() {
    let (project, run) = trained();
    let expected = project.gelato(&["score", "p.toml", "log.csv"]).expect(0, &[]).stdout;
    for name in ["/dev/stdin", "-"] {
        let mut child = project.command(&["score", "p.toml", name]).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(log().as_bytes()).unwrap();
        assert_eq!(Run::from(child.wait_with_output().unwrap()).expect(0, &[]).stdout, expected);
    }
    let own = run.file("dataset", "dataset.safetensors");
    assert_eq!(
        project.gelato(&["score", "p.toml", own.to_str().unwrap(), "--threads", "1"]).expect(0, &[]).stdout,
        expected
    );
    project.attempt(&["--set", "dataset.source=/dev/null"]).expect(2, &["a pipe or a device"]);
}

#[test]
fn each_action_and_each_error_is_shown_by_name() {
    let (project, _) = trained();
    let shown = project.gelato(&["run", "p.toml"]).stdout;
    assert_has(
        &shown,
        &[
            "actions from [0.5, 0.5, 0.5] to [96.5, 96.5, 96.5]: `a`, `b`, `c`",
            "units: `temp` ",
            ", `temp[t-1]` ",
        ],
    );
}

#[test]
fn a_renamed_source_is_cached_and_is_called_by_its_new_name() {
    let (project, _) = trained();
    std::fs::rename(project.path("log.csv"), project.path("march.csv")).unwrap();
    project.write("p.toml", project.read("p.toml").replace("log.csv", "march.csv"));
    assert!(project.run(&[]).those("ran").is_empty());
    for command in [&["report", "p.toml"][..], &["run", "p.toml"]] {
        let shown = project.gelato(command).stdout;
        assert!(shown.contains("read from march.csv") && !shown.contains("log.csv"), "{shown}");
    }
}
