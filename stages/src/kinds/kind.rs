//! What a kind of stage must provide.

use super::{Artifact, Context, Input, InputMetrics, Metrics, Work};
use crate::data::Spec;
use crate::data::source::Origin;
use crate::envs::Env;
use crate::error::hinted;
use crate::nn::Monitor;
use crate::settings::{Problem, Settings, Values};
use anyhow::Result;
use serde_json::Value;

/// How much of the environment a stage depends on, and so how much of it is in the stage's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EnvUse {
    None,
    /// What gelato itself knows of it: bounds, step limit, termination rule and reference returns.
    Rules,
    Simulator,
}

/// What is known before any stage runs.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub env: Option<&'a Env>,
    /// The shapes of the data upstream, where its headers tell them.
    pub spec: Option<&'a Spec>,
}

pub trait Kind {
    const NAME: &str;
    const ABOUT: &str;
    /// Raised whenever the same settings and inputs come to give other results.
    const REVISION: u32;
    /// All that it can read, in the order that they are looked for. Later stages come first, since
    /// choosing one settles the choice of its ancestors.
    const INPUTS: &[Input] = &[];
    type Settings: Settings;
    type Output: Artifact;

    /// The revision for these settings. A correction that reaches only some raises it for those alone,
    /// so that the others' results stay cached.
    fn revision(_: &Self::Settings, _env: Option<&Env>) -> u32 {
        Self::REVISION
    }

    /// How many corrections reach these settings on such inputs, and not on others. Each adds one to the revision.
    fn corrections(_: &Self::Settings, _inputs: &InputMetrics, _env: Option<&Env>) -> u32 {
        0
    }

    /// The settings that change only the file which some of its readers [leave unread](Artifact::UNREAD).
    fn of_the_goal(_: &Self::Settings) -> &'static [&'static str] {
        &[]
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

    /// The roles that cannot be made from its output. Stages that would make them are left out, and
    /// those that would read them do without.
    fn rules_out(_: &Self::Settings) -> &'static [&'static str] {
        &[]
    }

    fn env_use(_: &Self::Settings, _env: &Env) -> EnvUse {
        EnvUse::None
    }

    /// Whether it computes on the pipeline's device. Otherwise it gets the CPU.
    fn uses_device(_: &Self::Settings, _env: Option<&Env>) -> bool {
        true
    }

    /// Whether its data has limits, disturbances or derived observations.
    fn declares_a_plant(_: &Self::Settings) -> bool {
        false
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
    fn run(settings: &Self::Settings, context: &Context) -> Result<(Self::Output, Metrics)>;

    /// Brings what a stored result says up to date with what is in no key, such as the names of files and columns.
    fn refresh(_settings: &Values, _inputs: &InputMetrics, _: &mut Metrics, _notes: &mut [String]) {}

    /// Its metrics in a few words, for people.
    fn summary(metrics: &Value) -> String;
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
