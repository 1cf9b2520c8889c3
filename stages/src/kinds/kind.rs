//! What a kind of stage must provide, and what it is given.

use super::artifacts::{Artifact, Model};
use crate::data::Spec;
use crate::data::source::Origin;
use crate::envs::Env;
use crate::geometry::{Immersion, Penalised, TablePenalty};
use crate::nn::Monitor;
use crate::settings::{Problem, Settings};
use anyhow::{Context as _, Result};
use burn::tensor::Device;
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::path::PathBuf;

pub type Metrics = Map<String, Value>;

/// The table that a `json!({…})` makes.
pub fn metrics(table: Value) -> Metrics {
    match table {
        Value::Object(metrics) => metrics,
        _ => unreachable!("metrics are a table"),
    }
}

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

/// All that a running stage can reach.
pub struct Context<'a> {
    /// The folder of each declared input, by its role.
    pub inputs: BTreeMap<&'static str, PathBuf>,
    /// `None` unless the stage declared that it uses one.
    pub env: Option<&'a Env>,
    pub device: Device,
    pub monitor: &'a dyn Monitor,
}

impl Context<'_> {
    pub fn input<A: Artifact>(&self) -> Result<A> {
        A::load(
            self.inputs.get(A::ROLE).with_context(|| format!("the input `{}` was not declared", A::ROLE))?,
            &self.device,
        )
    }

    pub fn has<A: Artifact>(&self) -> bool {
        self.inputs.contains_key(A::ROLE)
    }

    /// The model and its variance.
    pub fn immersion(&self) -> Result<Immersion> {
        Ok(Immersion { model: self.input()?, variance: self.input()?, device: self.device.clone() })
    }

    /// Those, with the penalty table and its index.
    pub fn penalty(&self) -> Result<TablePenalty> {
        Ok(TablePenalty::new(self.input()?, self.input()?, self.immersion()?))
    }

    /// The model with what prices its steps: the table, or an ensemble's own spread.
    pub fn penalised(&self) -> Result<Box<dyn Penalised>> {
        Ok(match self.input()? {
            Model::Latent(_) => Box::new(self.penalty()?),
            Model::Ensemble(ensemble) => Box::new(ensemble),
        })
    }

    pub fn simulated_env(&self) -> Result<&Env> {
        self.env.context("there is no `env` to simulate")
    }
}

pub trait Kind {
    const NAME: &str;
    const ABOUT: &str;
    /// Raised whenever the same settings and inputs come to give other results.
    const REVISION: u32;
    /// Roles that it reads only if one of its inputs does.
    const OPTIONAL_INPUTS: &[&str] = &[];
    type Settings: Settings;
    type Output: Artifact;

    /// The roles of the outputs that it reads.
    fn inputs(_: &Self::Settings, _env: Option<&Env>) -> Vec<&'static str> {
        Vec::new()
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

    /// The environments that its data names.
    fn origins(_: &Self::Settings) -> Vec<Origin> {
        Vec::new()
    }

    /// Downloads what its key depends on. Only a real run calls it.
    fn prepare(_: &Self::Settings, _: &dyn Monitor) -> Result<()> {
        Ok(())
    }

    /// Refuses what cannot work, before anything runs. A stage that brings data returns its shapes.
    fn check(_: &Self::Settings, _: Facts) -> Result<Option<Spec>, Problem> {
        Ok(None)
    }

    fn run(settings: &Self::Settings, context: &Context) -> Result<(Self::Output, Metrics)>;

    /// Its metrics in a few words, for people.
    fn summary(metrics: &Value) -> String;
}

/// The check of a stage that cannot use images.
pub fn vectors_only(facts: Facts) -> Result<(), Problem> {
    match facts.spec.and_then(Spec::frame) {
        Some(frame) => Err(Problem::new(
            "needs",
            format!(
                "the data has {frame}, and images go no further than `variance`, `embed` and `novelty`\nhint: run `--until variance`, or set `enabled = false` here"
            ),
        )),
        None => Ok(()),
    }
}

/// A metric to about three significant digits, or all those before the point.
pub fn figure(metric: &Value) -> String {
    match metric.as_f64() {
        _ if metric.is_u64() => metric.to_string(),
        Some(x) if x == 0.0 || x.abs() >= 100.0 => format!("{x:.0}"),
        Some(x) if x.abs() < 1e-4 => format!("{x:.1e}"),
        Some(x) => format!("{x:.*}", (2.0 - x.abs().log10().floor()) as usize),
        None => "unknown".to_owned(),
    }
}

/// `, normalised score 99.1`, or nothing where no reference returns are known.
pub fn score_clause(metrics: &Value) -> String {
    metrics["normalized_score"]
        .as_f64()
        .map_or(String::new(), |score| format!(", normalised score {score:.1}"))
}
