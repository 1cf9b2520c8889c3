//! A policy file that was trained elsewhere.

use super::artifacts::WithGoal;
use super::metrics::metrics;
use super::{Context, Facts, Input, Kind, Metrics};
use crate::arrays::Arrays;
use crate::data::{Dataset, Spec};
use crate::error::hinted;
use crate::policy::Policy;
use crate::settings::{Fingerprinter, Problem, Setting};
use anyhow::{Context as _, Result};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

impl Setting for PathBuf {
    fn expected() -> String {
        "a path".to_owned()
    }

    fn anchor(&mut self, folder: &Path) {
        *self = folder.join(&self);
    }

    fn fingerprint(&self, hash: Fingerprinter) -> Result<Value> {
        hash(self).map(Value::from)
    }
}

crate::settings! {
    pub struct Settings {
        /// The [policy file](deploying.md#policy-files).
        file: Option<PathBuf> = None;
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "import";
    const ABOUT: &str = "A [policy that was trained elsewhere](extending.md#a-policy-file), to be scored, judged and exported beside gelato's.";
    const REVISION: u32 = 1;
    const INPUTS: &[Input] = &[Input::if_any::<WithGoal>()];
    type Settings = Settings;
    type Output = Policy;

    fn uses_device(_: &Settings, _: Option<&crate::envs::Env>) -> bool {
        false
    }

    fn check(s: &Settings, _: Facts) -> Result<Option<Spec>, Problem> {
        match &s.file {
            Some(file) if file.is_file() => Ok(None),
            Some(file) => Err(Problem::new("file", format!("there is no file `{}`", file.display()))),
            None => Err(Problem::new("file", hinted("there is no policy to import", "set `file`"))),
        }
    }

    fn run(s: &Settings, context: &Context) -> Result<(Policy, Metrics)> {
        let file = s.file.as_ref().context("there is no `file`")?;
        read_foreign(file, context).with_context(|| format!("cannot import `{}`", file.display()))
    }

    fn summary(m: &Value) -> String {
        format!("a policy with hidden layers of {}", m["hidden"])
    }
}

/// The policy in a file, fitted to the stage's dataset if it has one.
pub(super) fn read_foreign(file: &Path, context: &Context) -> Result<(Policy, Metrics)> {
    let arrays = Arrays::open(file).context(hinted(
        "it is no policy file",
        "`gelato.save_policy` writes a network's weights as one, in the safetensors format",
    ))?;
    let mut policy = Policy::read(&arrays, &context.device)?;
    if context.has::<Dataset>() {
        let WithGoal(data) = context.input()?;
        policy = policy.adopted(&data)?;
        if !policy.has_built_in_limits(&data) {
            context
                .monitor
                .note("no limit is built into this policy, so the judge counts how often it breaks each");
        }
    }
    let hidden: Vec<usize> = policy.actor.layers.iter().map(|layer| layer.bias.dims()[1]).collect();
    Ok((policy, metrics(json!({"hidden": hidden}))))
}
