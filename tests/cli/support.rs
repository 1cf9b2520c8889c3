//! A project folder to run gelato in, and what a run printed.

use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tempfile::TempDir;

pub const GELATO: &str = env!("CARGO_BIN_EXE_gelato");
pub const STAGES: [&str; 8] = ["dataset", "model", "variance", "embed", "index", "penalty", "policy", "eval"];

/// All eight stages, small enough to run in a fraction of a second.
const TINY: &str = r#"extends = "gelato"
env = "detour"

[stages.dataset]
collect = [{ policy = "detour-walker", steps = 2000 }]

[stages.model]
steps = 60
latent_dim = 4
hidden = [16]
forward_hidden = [16]

[stages.variance]
steps = 30
hidden = [16]

[stages.penalty]
audit_pairs = 2

[stages.policy]
steps = 60
hidden = [16]
batch_size = 32
rollouts = 600
rollout_every = 30

[stages.eval]
episodes = 3
steps = 50
"#;

/// The folder of real datasets.
pub fn test_data() -> PathBuf {
    std::path::absolute(std::env::var_os("GELATO_TEST_DATA").expect("`GELATO_TEST_DATA` is set")).unwrap()
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// A folder holding `tiny.toml`, and `p.toml`, which extends it.
pub struct Project {
    folder: Arc<TempDir>,
}

impl Project {
    pub fn new() -> Self {
        let project = Self { folder: tempfile::tempdir().unwrap().into() };
        fs::create_dir(project.path(".gelato")).unwrap();
        project.write("tiny.toml", TINY);
        project.extend("");
        project
    }

    /// A project that reads `source`, with no simulator.
    pub fn reading(source: impl AsRef<Path>) -> Self {
        let project = Self::new();
        project.extend(&format!("env = false\n[stages.dataset]\nsource = {:?}", source.as_ref()));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Makes `p.toml` the tiny pipeline with these changes, which begin on its second line.
    pub fn extend(&self, changes: &str) {
        self.write("p.toml", format!("extends = \"tiny.toml\"\n{changes}\n"));
    }

    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path(""))
            .env_remove("GELATO_CACHE")
            .env_remove("GELATO_REMOTE")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(GELATO);
        command.args(args);
        command
    }

    pub fn gelato(&self, args: &[&str]) -> Run {
        self.command(args).output().unwrap().into()
    }

    pub fn start(&self, args: &[&str]) -> Child {
        self.command(&["run", "p.toml", "--json"]).args(args).spawn().unwrap()
    }

    pub fn attempt(&self, args: &[&str]) -> Run {
        Run { _folder: Some(self.folder.clone()), ..self.start(args).wait_with_output().unwrap().into() }
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Run {
        self.attempt(args).expect(0, &[])
    }

    #[track_caller]
    pub fn status(&self, args: &[&str]) -> Run {
        self.gelato(&[&["status", "p.toml", "--json"], args].concat()).expect(0, &[])
    }

    /// What lies in a folder of the cache.
    pub fn cached(&self, folder: &str) -> Vec<PathBuf> {
        fs::read_dir(self.path(".gelato").join(folder))
            .into_iter()
            .flatten()
            .flatten()
            .map(|item| item.path())
            .collect()
    }
}

pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Keeps the files that it made for as long as it is looked at.
    _folder: Option<Arc<TempDir>>,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked"), "{stderr}");
        Self { code: output.status.code(), stdout, stderr, _folder: None }
    }
}

impl Run {
    /// Checks the exit code, and that stderr holds each of `parts`.
    #[track_caller]
    pub fn expect(self, code: i32, parts: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        assert_has(&self.stderr, parts);
        self
    }

    pub fn stages(&self) -> Vec<Value> {
        serde_json::from_str::<Value>(&self.stdout).unwrap()["stages"].as_array().unwrap().clone()
    }

    pub fn stage(&self, name: &str) -> Value {
        self.stages().into_iter().find(|stage| stage["name"] == name).unwrap()
    }

    pub fn text(&self, stage: &str, field: &str) -> String {
        self.stage(stage)[field].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn metric(&self, stage: &str, metric: &str) -> f64 {
        self.stage(stage)["metrics"][metric].as_f64().unwrap()
    }

    pub fn notes(&self, stage: &str) -> String {
        self.stage(stage)["notes"].to_string()
    }

    pub fn file(&self, stage: &str, name: &str) -> PathBuf {
        Path::new(&self.text(stage, "path")).join(name)
    }

    /// The names of the stages in a state.
    pub fn those(&self, state: &str) -> Vec<String> {
        self.stages()
            .iter()
            .filter(|stage| stage["state"] == state)
            .map(|stage| stage["name"].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn outputs(&self) -> Vec<Value> {
        self.stages().iter().map(|stage| stage["output"].clone()).collect()
    }
}
