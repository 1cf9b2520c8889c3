//! What a kind of stage must provide.

use super::{Artifact, Context};
use anyhow::Result;
use gelato_base::error::hinted;
use gelato_base::monitor::Monitor;
use gelato_base::settings::{Problem, Settings, Values};
use gelato_control::envs::Env;
use gelato_engine::kind::{EnvUse, Facts, Implied, Input, InputMetrics, Metrics, Traits, Work};
use gelato_logs::Spec;
use gelato_logs::source::Origin;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt::Display;

pub trait Kind {
    const NAME: &str;
    const ABOUT: &str;
    /// Raised whenever the same settings and inputs come to give other results.
    const REVISION: u32;
    /// All that it can read, in the order that they are looked for. Later stages come first, since
    /// choosing one settles the choice of its ancestors.
    const INPUTS: &[Input] = &[];
    const IMPLIED: &[Implied] = &[];
    /// The kind whose settings it takes on behalf of its candidates, if it chooses among any.
    const CHOOSES_AMONG: Option<&str> = None;
    type Settings: Settings;
    type Output: Artifact;
    /// They display in a few words, for people.
    type Metrics: Serialize + DeserializeOwned + Display;

    fn traits(_: &Self::Settings) -> Traits {
        Traits { is_a_summary: Self::Output::IS_A_SUMMARY, ..Traits::default() }
    }

    /// The inputs that these settings call for.
    fn inputs(_: &Self::Settings, _env: Option<&Env>) -> Vec<Input> {
        Self::INPUTS.to_vec()
    }

    /// `None` for a stage that takes only moments.
    fn work(_: &Self::Settings, _env: Option<&Env>) -> Option<Work> {
        None
    }

    /// The bytes that it needs at the least, where a step's observation and action have this many `columns`.
    fn memory(_: &Self::Settings, _columns: usize) -> f64 {
        0.0
    }

    fn env_use(_: &Self::Settings, _env: &Env) -> EnvUse {
        EnvUse::None
    }

    /// Whether it computes on the pipeline's device. Otherwise it gets the CPU.
    fn uses_device(_: &Self::Settings, _env: Option<&Env>) -> bool {
        true
    }

    /// The environments that its data names.
    fn origins(_: &Self::Settings) -> Vec<Origin> {
        Vec::new()
    }

    /// Whether [`Self::prepare`] has anything to do.
    fn awaits_download(_: &Self::Settings) -> bool {
        false
    }

    /// Downloads what its key depends on. Only a real run calls it.
    fn prepare(_: &Self::Settings, _: &dyn Monitor) -> Result<()> {
        Ok(())
    }

    /// Refuses what cannot work, before anything runs. A stage that brings data returns its shapes.
    fn check(_: &Self::Settings, _: Facts) -> Result<Option<Spec>, Problem> {
        Ok(None)
    }

    /// It is given the settings in its key, and the defaults of the rest.
    fn run(settings: &Self::Settings, context: &Context) -> Result<(Self::Output, Self::Metrics)>;

    /// Brings what a stored result says up to date with what is in no key, such as the names of files and columns.
    fn refresh(_settings: &Values, _inputs: &InputMetrics, _: &mut Metrics, _notes: &mut [String]) {}
}

/// The check of a stage that cannot use images.
pub fn vectors_only(facts: Facts) -> Result<(), Problem> {
    match facts.spec.and_then(Spec::frame) {
        Some(frame) => Err(Problem::new(
            "needs",
            hinted(
                format!(
                    "the data has {frame}, and images go no further than `variance`, `embed` and `novelty`"
                ),
                "run `--until variance`, or set `enabled = false` here",
            ),
        )),
        None => Ok(()),
    }
}
