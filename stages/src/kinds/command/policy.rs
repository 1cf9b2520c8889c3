//! A command that writes a policy file.

use super::Reported;
use super::{INPUTS, Settings};
use crate::kinds::Artifact;
use crate::kinds::import::read_foreign;
use crate::kinds::{Context, Kind, WithGoal};
use anyhow::{Context as _, Result, ensure};
use gelato_base::error::hinted;
use gelato_base::settings::Problem;
use gelato_control::envs::Env;
use gelato_engine::kind::{Facts, Input};
use gelato_learn::policy::Policy;
use gelato_logs::Spec;

const FILE: &str = "policy.safetensors";

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = super::NAME;
    const ABOUT: &str = super::ABOUT;
    const REVISION: u32 = 2;
    const INPUTS: &[Input] = &[WithGoal::INPUT.if_any(), INPUTS];
    type Settings = Settings;
    type Output = Policy;
    type Metrics = Reported;

    fn uses_device(_: &Settings, _: Option<&Env>) -> bool {
        false
    }

    fn check(s: &Settings, _: Facts) -> Result<Option<Spec>, Problem> {
        s.check().map(|()| None)
    }

    fn run(s: &Settings, context: &Context) -> Result<(Policy, Reported)> {
        let mut made = s.run(context)?;
        let file = made.output().join(FILE);
        ensure!(
            file.is_file(),
            hinted(
                format!("the program wrote no `{FILE}` into its output folder"),
                "`gelato.save_policy` writes one"
            )
        );
        let (policy, _) =
            read_foreign(&file, context).with_context(|| format!("cannot use the program's `{FILE}`"))?;
        made.metrics.entry("seed").or_insert(s.seed.into());
        Ok((policy, Reported(made.metrics)))
    }
}
