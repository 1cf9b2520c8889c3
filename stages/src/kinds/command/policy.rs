//! A command that writes a policy file.

use super::{INPUTS, Settings};
use crate::data::Spec;
use crate::envs::Env;
use crate::error::hinted;
use crate::kinds::import::read_foreign;
use crate::kinds::{Context, Facts, Input, Kind, Metrics, WithGoal};
use crate::policy::Policy;
use crate::settings::Problem;
use anyhow::{Context as _, Result, ensure};
use serde_json::Value;

const FILE: &str = "policy.safetensors";

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = super::NAME;
    const ABOUT: &str = super::ABOUT;
    const REVISION: u32 = 2;
    const INPUTS: &[Input] = &[Input::if_any::<WithGoal>(), INPUTS];
    type Settings = Settings;
    type Output = Policy;

    fn uses_device(_: &Settings, _: Option<&Env>) -> bool {
        false
    }

    fn check(s: &Settings, _: Facts) -> Result<Option<Spec>, Problem> {
        s.check().map(|()| None)
    }

    fn run(s: &Settings, context: &Context) -> Result<(Policy, Metrics)> {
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
        Ok((policy, made.metrics))
    }

    fn summary(metrics: &Value) -> String {
        super::summary(metrics)
    }
}
