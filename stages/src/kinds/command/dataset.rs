//! A command that writes data, which is then read as the `source` of a dataset is.

use super::INPUTS;
use crate::data::Spec;
use crate::envs::Env;
use crate::error::hinted;
use crate::kinds::dataset::{Settings as Reading, Stage as Reader};
use crate::kinds::{Context, EnvUse, Facts, Input, Kind, Metrics, WithGoal};
use crate::settings::{self, Field, Problem, Values};
use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};
use std::path::Path;

/// The settings of `dataset` that say where its data comes from.
const ORIGIN: [&str; 7] = ["source", "collect", "seed", "task", "frames", "mirror", "sha256"];

pub struct Settings {
    program: super::Settings,
    all: Values,
}

impl settings::Settings for Settings {
    fn fields() -> Vec<Field> {
        let reading = Reading::fields().into_iter().filter(|field| !ORIGIN.contains(&field.name));
        let mut fields: Vec<Field> = super::Settings::fields().into_iter().chain(reading).collect();
        // Runs with different seeds share their data, and there is always a source.
        fields.iter_mut().for_each(|field| (field.inherited, field.only) = (false, None));
        fields
    }

    fn from_values(values: &Values) -> Self {
        Self { program: super::Settings::from_values(values), all: values.clone() }
    }
}

impl Settings {
    fn reading(&self, source: &Path) -> Reading {
        let mut values = self.all.clone();
        values.insert("source".into(), json!(source.to_string_lossy()));
        settings::Settings::from_values(&values)
    }

    /// The same, for what does not depend on the file.
    fn reading_any(&self) -> Reading {
        self.reading(Path::new("output"))
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = super::NAME;
    const ABOUT: &str = super::ABOUT;
    const REVISION: u32 = 2;
    const INPUTS: &[Input] = &[INPUTS];
    type Settings = Settings;
    type Output = WithGoal;

    /// A correction to the readers reaches it too.
    fn revision(s: &Settings, env: Option<&Env>) -> u32 {
        Self::REVISION + Reader::revision(&s.reading_any(), env)
    }

    fn env_use(s: &Settings, env: &Env) -> EnvUse {
        Reader::env_use(&s.reading_any(), env)
    }

    fn uses_device(_: &Settings, _: Option<&Env>) -> bool {
        false
    }

    fn declares_a_plant(s: &Settings) -> bool {
        Reader::declares_a_plant(&s.reading_any())
    }

    fn check(s: &Settings, _: Facts) -> Result<Option<Spec>, Problem> {
        s.program.check()?;
        s.reading_any().check_goal()?;
        s.reading_any().read_options(None).map(|_| None)
    }

    fn run(s: &Settings, context: &Context) -> Result<(WithGoal, Metrics)> {
        let made = s.program.run(context)?;
        ensure!(
            made.output().read_dir()?.next().is_some(),
            hinted(
                "the program wrote no data",
                "it writes one or more files of any format that `source` takes into `{output}`"
            )
        );
        let every_file = Path::new(&glob::Pattern::escape(&made.output().to_string_lossy())).join("*");
        let (data, mut metrics) =
            Reader::run(&s.reading(&every_file), context).context("in the program's output")?;
        let origin = s.program.command.as_ref().map(|command| format!("made by `{}`", command.abridged()));
        metrics.insert("origin".into(), origin.into());
        metrics.shift_remove("read_from");
        for (name, value) in made.metrics {
            metrics.entry(name).or_insert(value);
        }
        Ok((data, metrics))
    }

    fn summary(metrics: &Value) -> String {
        Reader::summary(metrics)
    }
}
