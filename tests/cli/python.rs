//! The Python peers that write test files, run exported policies and check reports.

use crate::support::{Run, repository};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// An interpreter with `tests/python/requirements.txt`.
pub static PYTHON: LazyLock<Interpreter> = LazyLock::new(|| Interpreter::with("requirements"));
/// rliable needs an older pandas, and so an environment of its own.
pub static REPORT_PEERS: LazyLock<Interpreter> = LazyLock::new(|| Interpreter::with("report-peers"));

pub struct Interpreter(pub PathBuf);

impl Interpreter {
    /// Installs a list of requirements, unless that has been done.
    fn with(list: &str) -> Self {
        let (folder, requirements) = (
            Path::new(env!("CARGO_TARGET_TMPDIR")).join(list),
            repository(&format!("tests/python/{list}.txt")),
        );
        let (python, installed) = (folder.join("bin/python"), folder.join("installed.txt"));
        let lock = File::create(folder.with_extension("lock")).unwrap();
        lock.lock().unwrap();
        if fs::read(&installed).ok() != fs::read(&requirements).ok() || !python.exists() {
            succeed(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&folder));
            succeed(
                Command::new(&python)
                    .args(["-m", "pip", "install", "--quiet", "--requirement"])
                    .arg(&requirements),
            );
            fs::copy(requirements, installed).unwrap();
        }
        Self(python)
    }

    /// Runs a script of the repository, and returns what it printed.
    pub fn script(&self, path: &str, args: &[&Path]) -> String {
        succeed(Command::new(&self.0).arg(repository(path)).args(args))
    }
}

fn succeed(command: &mut Command) -> String {
    Run::from(command.output().unwrap()).expect(0, &[]).stdout
}
