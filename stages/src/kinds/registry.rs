//! Every kind of stage, behind an interface of plain data that the command line drives.

use super::kind::Kind;
use super::{Artifact, Context, EnvUse, Facts, Metrics};
use super::{atlas, behaviour, dataset, embed, eval, index, model, novelty, penalty, policy, variance};
use crate::data::Spec;
use crate::data::source::Origin;
use crate::envs::Env;
use crate::nn::Monitor;
use crate::settings::{Field, Problem, Settings, Values};
use anyhow::Result;
use serde_json::Value;
use std::path::Path;
use std::sync::LazyLock;

/// The kinds, each after all those that it can read.
pub fn registry() -> &'static [KindInfo] {
    static KINDS: LazyLock<Vec<KindInfo>> = LazyLock::new(|| {
        vec![
            KindInfo::of::<behaviour::Stage>(),
            KindInfo::of::<dataset::Stage>(),
            KindInfo::of::<model::Stage>(),
            KindInfo::of::<variance::Stage>(),
            KindInfo::of::<embed::Stage>(),
            KindInfo::of::<index::Stage>(),
            KindInfo::of::<penalty::Stage>(),
            KindInfo::of::<policy::Stage>(),
            KindInfo::of::<eval::Stage>(),
            KindInfo::of::<atlas::Stage>(),
            KindInfo::of::<novelty::Stage>(),
        ]
    });
    &KINDS
}

/// A [`Kind`], taking settings that its fields have already read.
pub struct KindInfo {
    pub name: &'static str,
    pub about: &'static str,
    pub revision: u32,
    /// What its output is to the stages that read it.
    pub role: &'static str,
    pub fields: Vec<Field>,
    pub inputs: fn(&Values, Option<&Env>) -> Vec<&'static str>,
    pub optional_inputs: &'static [&'static str],
    pub rules_out: fn(&Values) -> &'static [&'static str],
    pub origins: fn(&Values) -> Vec<Origin>,
    pub prepare: fn(&Values, &dyn Monitor) -> Result<()>,
    pub env_use: fn(&Values, &Env) -> EnvUse,
    pub uses_device: fn(&Values, Option<&Env>) -> bool,
    pub check: fn(&Values, Facts) -> Result<Option<Spec>, Problem>,
    /// Runs the stage, and writes its output into a folder.
    pub run: fn(&Values, &Context, &Path) -> Result<Metrics>,
    pub summary: fn(&Value) -> String,
}

impl KindInfo {
    fn of<K: Kind>() -> Self {
        Self {
            name: K::NAME,
            about: K::ABOUT,
            revision: K::REVISION,
            role: K::Output::ROLE,
            fields: K::Settings::fields(),
            inputs: |values, env| K::inputs(&K::Settings::from_values(values), env),
            optional_inputs: K::OPTIONAL_INPUTS,
            rules_out: |values| K::rules_out(&K::Settings::from_values(values)),
            origins: |values| K::origins(&K::Settings::from_values(values)),
            prepare: |values, monitor| K::prepare(&K::Settings::from_values(values), monitor),
            env_use: |values, env| K::env_use(&K::Settings::from_values(values), env),
            uses_device: |values, env| K::uses_device(&K::Settings::from_values(values), env),
            check: |values, facts| K::check(&K::Settings::from_values(values), facts),
            run: |values, context, folder| {
                let (output, metrics) = K::run(&K::Settings::from_values(values), context)?;
                output.save(folder)?;
                Ok(metrics)
            },
            summary: K::summary,
        }
    }
}
