//! A policy file that was trained elsewhere.

use super::artifacts::WithGoal;
use super::{Context, Kind};
use crate::kinds::Artifact;
use crate::kinds::metrics::metrics;
use anyhow::{Context as _, Result};
use gelato_base::arrays::Arrays;
use gelato_base::error::hinted;
use gelato_base::settings::Problem;
use gelato_control::Controller;
use gelato_control::Dataset;
use gelato_engine::kind::{Facts, Input};
use gelato_learn::policy::Policy;
use gelato_logs::Spec;
use std::fmt;
use std::path::{Path, PathBuf};

gelato_base::settings! {
    pub struct Settings {
        /// The [policy file](deploying.md#policy-files).
        file: Option<PathBuf> = None;
    }
}

metrics! {
    pub struct Metrics {
        hidden: Vec<usize>,
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a policy with hidden layers of {:?}", self.hidden)
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "import";
    const ABOUT: &str = "A [policy that was trained elsewhere](extending.md#a-policy-file), to be scored, judged and exported beside gelato's.";
    const REVISION: u32 = 1;
    const INPUTS: &[Input] = &[WithGoal::INPUT.if_any()];
    type Settings = Settings;
    type Output = Policy;
    type Metrics = Metrics;

    fn uses_device(_: &Settings, _: Option<&gelato_control::envs::Env>) -> bool {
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
        if !data.is_limited_by(policy.controls()) {
            context
                .monitor
                .note("no limit is built into this policy, so the judge counts how often it breaks each");
        }
    }
    let hidden: Vec<usize> = policy.actor.layers.iter().map(|layer| layer.bias.dims()[1]).collect();
    Ok((policy, Metrics { hidden }))
}
