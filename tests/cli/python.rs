//! The Python peers that write test files and run exported policies.

use crate::support::{Run, repository};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// An interpreter with `tests/python/requirements.txt`, installed on first use.
pub static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| {
    let (folder, requirements) =
        (Path::new(env!("CARGO_TARGET_TMPDIR")).join("python"), repository("tests/python/requirements.txt"));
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
    python
});

fn succeed(command: &mut Command) -> String {
    Run::from(command.output().unwrap()).expect(0, &[]).stdout
}

/// Runs a script of the repository, and returns what it printed.
pub fn script(path: &str, args: &[&Path]) -> String {
    succeed(Command::new(&*PYTHON).arg(repository(path)).args(args))
}
