//! What a key covers, and what may leave the machine.

mod aws;
mod earlier;
mod folders;
mod mock_s3;
mod reach;
mod rows;
mod s3;
mod secrets;

use crate::support::{Project, Run};
use serde_json::Value;

/// A project whose pipeline is only this, with these files beside it.
fn project(pipeline: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::new();
    project.write("p.toml", pipeline);
    files.iter().for_each(|(name, text)| project.write(name, text));
    project
}

/// The tiny pipeline on a table of the user's.
fn with_logs(changes: &str) -> Project {
    let project = Project::new();
    let rows = (0..400).map(|i| format!("{},{}\n", f64::from(i % 17) / 4.0, f64::from(i % 7) / 10.0));
    project.write("log.csv", rows.fold("level,valve\n".to_owned(), |text, row| text + &row));
    project.extend(&format!(
        "env = false\n[stages.dataset]\nsource = 'log.csv'\ncolumns = {{ obs = ['level'], action = ['valve'] }}\n\
         reward = '-level'\n{changes}"
    ));
    project
}

/// Pushes or pulls, with a folder of `host` as the remote.
#[track_caller]
fn copy(machine: &Project, direction: &str, host: &Project, more: &[&str]) -> (Value, Run) {
    let remote = format!("--remote={}", host.path("remote").display());
    let run =
        machine.gelato(&[&["cache", direction, "p.toml", "--json", &remote], more].concat()).expect(0, &[]);
    (serde_json::from_str(&run.stdout).unwrap(), run)
}

/// The files in a folder that hold this text.
fn holding(project: &Project, folder: &str, text: &str) -> String {
    let found = Run::from(project.program("grep").args(["-rlF", "-e", text, folder]).output().unwrap());
    assert!(found.stderr.is_empty(), "{}", found.stderr);
    found.stdout
}
