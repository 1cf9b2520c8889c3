//! A policy file that was trained elsewhere.

use super::artifacts::WithGoal;
use super::{Context, Kind, LeftOut};
use crate::kinds::Artifact;
use crate::kinds::metrics::metrics;
use anyhow::{Context as _, Result};
use burn::tensor::Device;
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
        /// The [policy file](deploying.md#policy-files), or [an ONNX or Python file](extending.md#any-other-policy).
        file: Option<PathBuf> = None;
    }
}

metrics! {
    pub struct Metrics {
        hidden: Vec<usize>,
        ;
        is_a_program: bool,
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_a_program.is_some() {
            return f.write_str("a program, to be judged beside the candidates");
        }
        write!(f, "a policy with hidden layers of {:?}", self.hidden)
    }
}

const PROGRAMS: [&str; 2] = ["program.onnx", "program.py"];

pub enum Imported {
    Network(Box<Policy>),
    /// The name that it is stored under, and its contents. To all but an assessment it was left out.
    Program(&'static str, Vec<u8>),
}

/// The file of the policy in a stage's folder, if that is a program.
pub fn program_in(folder: &Path) -> Option<PathBuf> {
    PROGRAMS.into_iter().map(|name| folder.join(name)).find(|path| path.exists())
}

impl Artifact for Imported {
    const ROLE: &str = Policy::ROLE;
    const IS_A_SUMMARY: bool = true;

    fn save(&self, folder: &Path) -> Result<()> {
        match self {
            Self::Network(policy) => policy.save(folder),
            Self::Program(name, bytes) => {
                std::fs::write(folder.join(name), bytes)?;
                Result::<Policy, _>::Err(LeftOut("it is a program, which gelato only judges".to_owned()))
                    .save(folder)
            }
        }
    }

    fn load(folder: &Path, device: &Device) -> Result<Self> {
        match PROGRAMS.into_iter().find(|name| folder.join(name).exists()) {
            Some(name) => Ok(Self::Program(name, std::fs::read(folder.join(name))?)),
            None => Policy::load(folder, device).map(Box::new).map(Self::Network),
        }
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "import";
    const ABOUT: &str = "A [policy that was trained elsewhere](extending.md#a-policy-file), to be scored, judged and exported beside gelato's.";
    const REVISION: u32 = 1;
    const INPUTS: &[Input] = &[WithGoal::INPUT.if_any()];
    type Settings = Settings;
    type Output = Imported;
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

    fn run(s: &Settings, context: &Context) -> Result<(Imported, Metrics)> {
        let file = s.file.as_ref().context("there is no `file`")?;
        let ending = file.extension().unwrap_or_default();
        let is_its_kind =
            |name: &&str| Path::new(name).extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
        let imported = || match PROGRAMS.into_iter().find(is_its_kind) {
            Some(name) => Ok((
                Imported::Program(name, std::fs::read(file)?),
                Metrics { is_a_program: Some(true), ..Metrics::default() },
            )),
            None => read_foreign(file, context)
                .map(|(policy, metrics)| (Imported::Network(Box::new(policy)), metrics)),
        };
        imported().with_context(|| format!("cannot import `{}`", file.display()))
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
    Ok((policy, Metrics { hidden, is_a_program: None }))
}
