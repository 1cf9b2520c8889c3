//! Every kind of stage, behind an interface of plain data that the engine drives.

use super::{Artifact, Context, EnvUse, Facts, Input, InputMetrics, Kind, Metrics, Work};
use super::{
    atlas, behaviour, choice, command, dataset, embed, eval, import, index, judge, model, novelty, penalty,
    policy, variance,
};
use crate::data::Spec;
use crate::data::source::{Origin, Source};
use crate::envs::Env;
use crate::memory;
use crate::nn::Monitor;
use crate::settings::{Alternative, Field, Problem, Settings, Values, keyed};
use anyhow::Result;
use serde_json::Value;
use std::path::Path;
use std::sync::LazyLock;

/// The kinds, in the order that they are listed to users.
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
            KindInfo::of::<judge::Stage>(),
            KindInfo::of::<policy::Stage>(),
            KindInfo::of::<import::Stage>(),
            KindInfo::of::<command::Stage>(),
            KindInfo::of::<choice::Stage>(),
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
    pub revision: fn(&Values, Option<&Env>) -> u32,
    pub corrections: fn(&Values, &InputMetrics, Option<&Env>) -> u32,
    /// What its output is to the stages that read it.
    pub role: &'static str,
    pub fields: Vec<Field>,
    pub alternatives: fn() -> Vec<Alternative>,
    pub all_inputs: &'static [Input],
    pub inputs: fn(&Values, Option<&Env>) -> Vec<Input>,
    pub work: fn(&Values, Option<&Env>) -> Option<Work>,
    memory: fn(&Values, usize) -> f64,
    pub refresh: fn(&Values, &InputMetrics, &mut Metrics, &mut [String]),
    pub rules_out: fn(&Values) -> &'static [&'static str],
    pub of_the_goal: fn(&Values) -> &'static [&'static str],
    pub declares_a_plant: fn(&Values) -> bool,
    pub origins: fn(&Values) -> Vec<Origin>,
    pub awaits_download: fn(&Values) -> bool,
    pub prepare: fn(&Values, &dyn Monitor) -> Result<()>,
    pub env_use: fn(&Values, &Env) -> EnvUse,
    pub uses_device: fn(&Values, Option<&Env>) -> bool,
    pub check: fn(&Values, Facts) -> Result<Option<Spec>, Problem>,
    run: fn(&Values, &Context, &Path) -> Result<Metrics>,
    pub summary: fn(&Value) -> String,
}

impl KindInfo {
    /// Whether its output is rows that came from the user: any data but a published or a simulated one.
    pub fn reads_logs(&self, values: &Values) -> bool {
        let is_local = |source: &Source| matches!(source, Source::Local(_));
        let has_local_source = || dataset::Settings::from_values(values).sources().iter().any(is_local);
        self.role == "dataset" && (self.name == command::NAME || has_local_source())
    }

    /// Whether its metrics are a program's, and not gelato's own.
    pub fn is_a_command(name: &str) -> bool {
        name == command::NAME
    }

    /// This kind, for a stage whose setting `makes` has this value. Only a command has that setting.
    pub fn making(&'static self, makes: Option<&Value>) -> &'static Self {
        makes.filter(|_| self.name == command::NAME).and_then(command::making).unwrap_or(self)
    }

    /// Its place when stages are listed. A command that makes a dataset stands where a dataset would.
    pub fn rank(&self) -> Option<usize> {
        let name = if self.name == command::NAME && self.role == "dataset" { self.role } else { self.name };
        registry().iter().position(|kind| kind.name == name)
    }

    /// Runs the stage on the settings in its key, and writes its output into a folder.
    pub fn run(&self, values: &Values, context: &Context, folder: &Path) -> Result<Metrics> {
        (self.run)(&keyed(&self.fields, values), context, folder)
    }

    /// Refuses settings that cannot fit in memory, and blames the one whose default would save the most.
    pub fn check_memory(&self, values: &Values, spec: Option<&Spec>) -> Result<(), Problem> {
        let columns = spec.map_or(2, |spec| spec.obs_dim() + spec.action_dim());
        let needed = (self.memory)(values, columns);
        if memory::fits(needed) {
            return Ok(());
        }
        let by_default = |field: &&Field| {
            let mut values = values.clone();
            values.insert(field.name.to_owned(), field.default_among(&values).clone());
            (self.memory)(&values, columns) as u64
        };
        // A choice of method changes what the other settings mean.
        let sizes = self.fields.iter().filter(|field| field.choices.is_empty());
        let name = sizes.min_by_key(by_default).map_or("", |field| field.name);
        let what = format!("with `{name}` at {}, it", values[name]);
        memory::check(needed, &what, &format!("lower `{name}`")).map_err(|error| Problem::new(name, error))
    }

    pub fn of<K: Kind>() -> Self {
        Self {
            name: K::NAME,
            about: K::ABOUT,
            revision: |values, env| K::revision(&K::Settings::from_values(values), env),
            corrections: |values, inputs, env| K::corrections(&K::Settings::from_values(values), inputs, env),
            role: K::Output::ROLE,
            fields: K::Settings::fields(),
            inputs: |values, env| K::inputs(&K::Settings::from_values(values), env),
            alternatives: K::Settings::alternatives,
            all_inputs: K::INPUTS,
            work: |values, env| K::work(&K::Settings::from_values(values), env),
            memory: |values, columns| K::memory(&K::Settings::from_values(values), columns),
            refresh: K::refresh,
            rules_out: |values| K::rules_out(&K::Settings::from_values(values)),
            of_the_goal: |values| K::of_the_goal(&K::Settings::from_values(values)),
            declares_a_plant: |values| K::declares_a_plant(&K::Settings::from_values(values)),
            origins: |values| K::origins(&K::Settings::from_values(values)),
            awaits_download: |values| K::awaits_download(&K::Settings::from_values(values)),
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
