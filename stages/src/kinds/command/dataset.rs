//! A command that writes data, which is then read as the `source` of a dataset is.

use super::INPUTS;
use crate::kinds::dataset::Metrics as Measured;
use crate::kinds::dataset::{Settings as Reading, Stage as Reader};
use crate::kinds::{Context, Kind, WithGoal};
use anyhow::{Context as _, Result, ensure};
use gelato_base::error::hinted;
use gelato_base::settings::{self, Field, Problem, Values};
use gelato_control::envs::Env;
use gelato_engine::kind::Traits;
use gelato_engine::kind::{EnvUse, Facts, Input};
use gelato_logs::Spec;
use serde_json::json;
use std::path::Path;

/// The settings of `dataset` that say where its data comes from.
const ORIGIN: [&str; 8] = ["source", "appended", "collect", "seed", "task", "frames", "mirror", "sha256"];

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
    /// A correction to the readers reaches it too.
    const REVISION: u32 = 2 + Reader::REVISION;
    const INPUTS: &[Input] = &[INPUTS];
    type Settings = Settings;
    type Output = WithGoal;
    type Metrics = Measured;

    fn env_use(s: &Settings, env: &Env) -> EnvUse {
        Reader::env_use(&s.reading_any(), env)
    }

    fn uses_device(_: &Settings, _: Option<&Env>) -> bool {
        false
    }

    fn traits(s: &Settings) -> Traits {
        Traits { reads_logs: true, side_settings: &[], ..Reader::traits(&s.reading_any()) }
    }

    fn check(s: &Settings, _: Facts) -> Result<Option<Spec>, Problem> {
        s.program.check()?;
        s.reading_any().check_goal()?;
        s.reading_any().read_options(None).map(|_| None)
    }

    fn run(s: &Settings, context: &Context) -> Result<(WithGoal, Measured)> {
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
        metrics.origin =
            s.program.command.iter().map(|command| format!("made by `{}`", command.abridged())).collect();
        metrics.read_from.clear();
        let own = serde_json::to_value(&metrics)?;
        metrics.others = made.metrics.into_iter().filter(|(name, _)| own.get(name).is_none()).collect();
        Ok((data, metrics))
    }
}
