//! A user's own program as a stage. What it `makes` decides its role, its inputs and its further settings,
//! so it is three kinds under one name.

mod dataset;
mod files;
mod metrics;
mod policy;

use super::registry::describe;
use super::{Artifact, Context, WithGoal};
use anyhow::{Context as _, Result};
use gelato_base::error::hinted;
use gelato_base::settings::Problem;
use gelato_engine::kind::{Input, KindInfo, Metrics, Supplied};
use gelato_programs::{CommandLine, CurveLog, Handover, Process, Program, Sources, Table};
use serde_json::Value;
use std::fs;
use std::sync::LazyLock;
use tempfile::TempDir;

pub use files::Stage;

pub const NAME: &str = "command";
const ABOUT: &str =
    "[Your own program](extending.md), run with its inputs' folders, its settings and an output folder.";
/// The stages that `needs` lists, whatever they make.
const INPUTS: Input = Input::any("inputs");
/// The most metrics that a summary shows.
const SHOWN: usize = 6;

gelato_base::choice! {
    pub enum Makes { Files = "files", Dataset = "dataset", Policy = "policy" }
}

gelato_base::settings! {
    pub struct Settings {
        /// The program and its arguments, with any [placeholders](extending.md#what-a-program-is-given). It runs in the folder of the file that gives it. The files that it names, and the code that they load, are in the key.
        command: Option<CommandLine> = None;
        /// Further files that its result depends on. One that begins with `!` is left out of the key.
        sources: Option<Sources> = None;
        /// Its own settings, which can be swept as `STAGE.settings.NAME`.
        settings: Table = Table::new();
        /// What later stages take its output for. A `dataset` also has the settings of that kind, which say how its file is read.
        makes: Makes = Makes::Files;
        /// It is handed to the program. That of a dataset does not follow the top-level seed.
        seed: u64 = 0 => inherited();
    }
}

/// The kind of a command that makes a dataset or a policy.
pub fn making(makes: &Value) -> Option<&'static KindInfo> {
    static KINDS: LazyLock<[KindInfo; 2]> =
        LazyLock::new(|| [describe::<dataset::Stage>(), describe::<policy::Stage>()]);
    KINDS.iter().find(|kind| *makes == kind.role)
}

/// What a program left.
struct Made {
    /// It holds the output, and is removed with it.
    scratch: TempDir,
    metrics: Metrics,
}

impl Made {
    fn output(&self) -> std::path::PathBuf {
        self.scratch.path().join("output")
    }
}

impl Settings {
    fn check(&self) -> Result<(), Problem> {
        if self.command.is_none() {
            let hint = "set `command`, as in `command = \"python train.py {output}\"`";
            return Err(Problem::new("command", hinted("there is nothing to run", hint)));
        }
        self.sources
            .iter()
            .try_for_each(|sources| sources.files().map(drop))
            .map_err(|error| Problem::new("sources", error))
    }

    fn run(&self, context: &Context) -> Result<Made> {
        let command = self.command.clone().context("there is no `command`")?;
        let program = Program { command, sources: None, settings: self.settings.clone() };
        let mut made = Made { scratch: context.scratch()?, metrics: Metrics::new() };
        let checkpoints =
            context.monitor.work_folder().unwrap_or(made.scratch.path().to_owned()).join("program");
        let (resumes, curves_file) = (checkpoints.exists(), checkpoints.with_extension("curves"));
        fs::create_dir_all(&checkpoints)?;
        let mut curves = CurveLog::open(&curves_file, resumes)?;
        fs::create_dir(made.output())?;

        let mut handover = Handover {
            seed: self.seed,
            threads: rayon::current_num_threads(),
            output: Some(made.output()),
            checkpoints: Some(checkpoints.clone()),
            curves: Some(curves_file.clone()),
            ..Handover::default()
        };
        let listed = context.many(&INPUTS);
        let dataset = context.inputs.get("dataset");
        for (name, supplied) in dataset.map(|own| ("dataset", own)).into_iter().chain(listed.iter().copied())
        {
            handover.add_input(name, &supplied.folder, &supplied.metrics);
        }
        let is_a_dataset = |supplied: &&Supplied| super::artifacts::holds_a_dataset(&supplied.folder);
        if let Some(supplied) = dataset.or_else(|| listed.iter().map(|(_, own)| *own).find(is_a_dataset)) {
            let WithGoal(data) = WithGoal::load(&supplied.folder, &context.device)?;
            handover.add_transitions(&data, made.scratch.path())?;
        }
        let finished = Process::start(handover.command(&program, made.scratch.path())?, false)
            .and_then(|process| process.finish(&mut curves, context.monitor));
        // Only one that holds something is worth keeping for the next attempt.
        let _ = fs::remove_dir(&checkpoints).and_then(|()| fs::remove_file(curves_file));
        finished?;

        let file = made.output().join(metrics::FILE);
        if file.is_file() {
            made.metrics = metrics::read(&file)?;
            fs::remove_file(file)?;
        }
        Ok(made)
    }
}

/// What a program reported.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Reported(Metrics);

impl std::fmt::Display for Reported {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let shown = |(name, value): (&String, &Value)| match value {
            Value::Number(number) if number.is_f64() => Some(format!("{name} {}", super::figure(value))),
            Value::Number(_) | Value::Bool(_) => Some(format!("{name} {value}")),
            _ => None,
        };
        let figures: Vec<String> = self.0.iter().filter_map(shown).take(SHOWN).collect();
        f.write_str(&if figures.is_empty() {
            "the program gave no figures".to_owned()
        } else {
            figures.join(", ")
        })
    }
}
