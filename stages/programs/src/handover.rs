//! What a program is told: its inputs, its settings and where to write, as placeholders, variables and one file.

use crate::{Program, Reach, Table};
use anyhow::{Context, Result, bail};
use gelato_base::arrays::Matrix;
use gelato_base::error::hinted;
use gelato_control::Dataset;
use gelato_logs::Ending;
use npyz::WriterBuilder;
use serde::Serialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The version of `job.json`.
const FORMAT: u32 = 1;

/// It is written as `job.json`.
#[derive(Default, Serialize)]
pub struct Handover {
    pub inputs: BTreeMap<String, HandedInput>,
    pub seed: u64,
    pub threads: usize,
    /// The file of the dataset's steps, if it reads one.
    pub transitions: Option<PathBuf>,
    /// A penalty writes nothing, and has none of these.
    pub output: Option<PathBuf>,
    pub checkpoints: Option<PathBuf>,
    pub curves: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct HandedInput {
    folder: PathBuf,
    metrics: Table,
}

impl Handover {
    pub fn add_input(&mut self, name: &str, folder: &Path, metrics: &Table) {
        self.inputs
            .insert(name.to_owned(), HandedInput { folder: folder.to_owned(), metrics: metrics.clone() });
    }

    /// Writes a dataset's steps into `scratch`, for the program to read.
    pub fn add_transitions(&mut self, data: &Dataset, scratch: &Path) -> Result<()> {
        let path = self.transitions.insert(scratch.join("transitions.npz"));
        write_npz(&transitions(data), path).with_context(|| format!("cannot write `{}`", path.display()))
    }

    /// The program's command, ready to start. `job.json` is written into `scratch`.
    pub fn command(&self, program: &Program, scratch: &Path) -> Result<Command> {
        let mut job = serde_json::to_value(self)?;
        job["format"] = FORMAT.into();
        job["settings"] = program.settings.clone().into();
        let file = scratch.join("job.json");
        std::fs::write(&file, format!("{job:#}\n"))?;

        let words = program.command.words.iter().map(|word| fill(word, &job)).collect::<Result<Vec<_>>>()?;
        let folder = &program.command.folder;
        // Systems differ on whether `./train.sh` is found from the old working directory or the new.
        let has_folder = Path::new(&words[0]).components().count() > 1;
        let mut command =
            Command::new(if has_folder { folder.join(&words[0]) } else { PathBuf::from(&words[0]) });
        command.args(&words[1..]).current_dir(folder).env("GELATO_JOB", file).env("PYTHONUNBUFFERED", "1");
        command.envs(self.output.iter().map(|output| ("GELATO_OUTPUT", output)));
        command.envs(self.curves.iter().map(|curves| ("GELATO_CURVES", curves)));
        if std::env::var_os("OMP_NUM_THREADS").is_none() {
            command.env("OMP_NUM_THREADS", self.threads.to_string());
        }
        // Python checks what it compiled against the source's size and its time in seconds, so it would miss a further edit.
        if Reach::of_program(program, &job["seed"])?.was_just_edited() {
            command.env("PYTHONDONTWRITEBYTECODE", "1");
        }
        Ok(command)
    }
}

/// A word with each placeholder, such as `{output}` or `{settings.rate}`, replaced. Other braces stay.
pub(super) fn fill(word: &str, job: &Value) -> Result<String> {
    let mut parts = word.split('{');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_once('}').unwrap_or_default();
        let value = match name.split_once('.') {
            Some(("inputs", input)) => &job["inputs"][input]["folder"],
            Some(("settings", setting)) => &job["settings"][setting],
            None if ["output", "checkpoints", "transitions", "seed", "threads"].contains(&name) => &job[name],
            _ => {
                filled.extend(["{", part]);
                continue;
            }
        };
        match value {
            Value::Null => bail!(hinted(
                format!("the command has `{{{name}}}`, and the stage has no such thing"),
                "an input is named in `needs`, and a setting in `settings`"
            )),
            Value::String(text) => filled += text,
            other => filled += &other.to_string(),
        }
        filled += rest;
    }
    Ok(filled)
}

/// A dataset's steps under D4RL's names, in the data's units. Each has a successor, or is terminal.
pub fn transitions(data: &Dataset) -> Vec<(&'static str, Matrix)> {
    let logs = &data.logs;
    let rows: Vec<usize> = (0..logs.steps()).filter(|&row| logs.usable(row)).collect();
    let column =
        |of: &dyn Fn(usize) -> f32| Matrix::new(rows.iter().map(|&row| of(row)).collect::<Vec<_>>(), 1);
    let goes_on =
        |row: usize| logs.ending(row) == Ending::Continues && row + 1 < logs.steps() && logs.usable(row + 1);
    vec![
        ("observations", logs.observations.select(rows.iter().copied())),
        ("actions", logs.actions.select(rows.iter().copied())),
        ("next_observations", Matrix::from_rows(data.obs_dim(), rows.iter().map(|&row| logs.step(row).next))),
        ("rewards", column(&|row| logs.rewards[row])),
        ("terminals", column(&|row| f32::from(logs.is_terminal(row)))),
        ("timeouts", column(&|row| f32::from(!logs.is_terminal(row) && !goes_on(row)))),
    ]
}

fn write_npz(arrays: &[(&str, Matrix)], path: &Path) -> Result<()> {
    let mut archive = zip::ZipWriter::new(BufWriter::new(File::create(path)?));
    let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, array) in arrays {
        archive.start_file(format!("{name}.npy"), stored.large_file(true))?;
        let is_flat = ["rewards", "terminals", "timeouts"].contains(name);
        let shape = [array.rows() as u64, array.cols() as u64];
        let options = npyz::WriteOptions::new().default_dtype().shape(&shape[..if is_flat { 1 } else { 2 }]);
        let mut writer = options.writer(BufWriter::new(&mut archive)).begin_nd()?;
        writer.extend(array.values().iter().copied())?;
        writer.finish()?;
    }
    archive.finish()?.into_inner()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn placeholders_are_filled_once_and_other_braces_stay() {
        let job = json!({"output": "/a b", "seed": 3, "settings": {"x": "{seed}", "y": [1]}, "inputs": {"m": {"folder": "/m"}}});
        for (word, filled) in [
            ("--out={output}/{seed}.txt", "--out=/a b/3.txt"),
            ("{settings.x}{settings.y}", "{seed}[1]"),
            ("{inputs.m}", "/m"),
            ("print({'a': {1}}) {", "print({'a': {1}}) {"),
        ] {
            assert_eq!(fill(word, &job).unwrap(), filled);
        }
        assert!(fill("{inputs.n}", &job).unwrap_err().to_string().contains("`{inputs.n}`"));
    }
}
