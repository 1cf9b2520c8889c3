//! The Python interpreter that runs Gymnasium: the user's own, or one set up on first use.

use anyhow::{Context, Result, ensure};
use gelato_base::error::hinted;
use gelato_base::monitor::Monitor;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The packages that decide what a simulator computes, in alphabetical order.
const PINNED: [(&str, &str); 3] = [("gymnasium", "1.4.0"), ("mujoco", "4.2.0"), ("numpy", "2.4.6")];

/// Prints the `NAME-VERSION.dist-info` folder of each package named as an argument.
const LOCATE: &str = "\
import importlib.metadata as m, sys
for name in sys.argv[1:]:
    for d in list(m.distributions(name=name))[:1]:
        print(d.locate_file(f'{name}-{d.version}.dist-info'))";

fn chosen() -> Option<PathBuf> {
    std::env::var_os("GELATO_PYTHON").filter(|name| !name.is_empty()).map(PathBuf::from)
}

fn home() -> Result<PathBuf> {
    Ok(dirs::cache_dir()
        .context(hinted("there is no cache folder for this user", "set `XDG_CACHE_HOME`"))?
        .join("gelato"))
}

fn pinned_versions() -> String {
    PINNED.map(|(name, version)| format!("{name}-{version}")).join(" ")
}

/// Where the packages of the user's interpreter were last found.
fn memo(python: &Path) -> Result<PathBuf> {
    // A bare name means another interpreter once `PATH` changes.
    let identity = format!("{python:?} {:?} {:?}", std::env::var_os("PATH"), std::env::var_os("PYTHONPATH"));
    Ok(home()?.join("interpreters").join(&blake3::hash(identity.as_bytes()).to_hex()[..16]))
}

/// The versions that a simulation would run on, found without starting Python. For the user's own
/// interpreter that is `None` until [`probe`] has asked it, and again once a package has changed.
pub fn versions() -> Option<String> {
    let Some(python) = chosen() else { return Some(pinned_versions()) };
    let folders = fs::read_to_string(memo(&python).ok()?).ok()?;
    let version =
        |folder: &Path| Some(folder.exists().then_some(folder.file_stem()?)?.to_string_lossy().into_owned());
    Some(folders.lines().map(|line| version(line.as_ref())).collect::<Option<Vec<_>>>()?.join(" "))
}

/// Asks the user's interpreter for its packages, and remembers the answer for [`versions`].
pub fn probe() -> Result<()> {
    let Some(python) = chosen() else { return Ok(()) };
    let found = run(Command::new(&python).args(["-c", LOCATE]).args(PINNED.map(|(name, _)| name)))
        .context("cannot use the interpreter that `GELATO_PYTHON` names")?;
    ensure!(
        found.contains("gymnasium-"),
        hinted(
            format!("`{}`, which `GELATO_PYTHON` names, has no Gymnasium", python.display()),
            "install `gymnasium[mujoco]` there, or unset the variable"
        )
    );
    let memo = memo(&python)?;
    let folder = memo.parent().expect("the memo lies in a folder");
    fs::create_dir_all(folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    fs::write(&draft, found)?;
    draft.persist(&memo)?;
    Ok(())
}

/// The interpreter to start, after making its virtual environment if that is still to do.
pub fn interpreter(monitor: &dyn Monitor) -> Result<PathBuf> {
    if let Some(python) = chosen() {
        return Ok(python);
    }
    let folder = home()?.join(pinned_versions().replace(' ', "_"));
    let (python, ready) = (folder.join(gelato_platform::VENV_PYTHON), folder.join("ready"));
    let usable = || ready.exists() && python.exists();
    if usable() {
        return Ok(python);
    }
    fs::create_dir_all(home()?)?;
    let lock = File::create(home()?.join("setup.lock"))?;
    lock.lock()?;
    if !usable() {
        monitor.info(&format!("installing {} into `{}`, once", pinned_versions(), folder.display()));
        // Gymnasium's MuJoCo tasks import packages that only its `mujoco` extra brings.
        let packages = PINNED.map(|(name, version)| format!("{name}=={version}"));
        run(Command::new(gelato_platform::PYTHON).args(["-m", "venv", "--clear"]).arg(&folder))
            .and_then(|_| run(Command::new(&python).args(["-m", "pip", "install", "-q", "gymnasium[mujoco]"]).args(packages)))
            .map_err(|error| {
                anyhow::anyhow!(
                    hinted(format!("cannot set up Gymnasium: {error:#}"), "it needs `python3` 3.11 or later with `venv`; or set `GELATO_PYTHON` to an interpreter that has Gymnasium"))
            })?;
        File::create(ready)?;
    }
    Ok(python)
}

fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot start `{program}`"))?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "`{program}` failed:\n{}", format!("{stdout}{stderr}").trim());
    Ok(stdout.into_owned())
}
