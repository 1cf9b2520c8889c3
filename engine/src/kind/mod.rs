//! What the engine is told of each kind of stage.

mod input;

pub use input::{CANDIDATES, Count, Implied, Input};

use crate::pipeline::Job;
use crate::plan::Outcomes;
use anyhow::Result;
use gelato_base::machine::DeviceKind;
use gelato_base::memory;
use gelato_base::monitor::Monitor;
use gelato_base::settings::{Alternative, Field, Problem, Values};
use gelato_cache::Store;
use gelato_control::envs::Env;
use gelato_logs::Spec;
use gelato_logs::source::Origin;
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub type Metrics = Map<String, Value>;

/// The metrics of a stage's inputs by name, as far as they have been made.
pub type InputMetrics<'a> = BTreeMap<&'a str, &'a Metrics>;

/// All that the engine knows of what it builds.
pub struct Catalogue {
    /// In the order that they are listed to users.
    pub kinds: &'static [KindInfo],
    /// The name and the text of each pipeline that `extends` finds.
    pub bundled: &'static [(&'static str, &'static str)],
    /// A stage of those, one of its settings, and a number that a release gave it. Such an entry still stands for the stage.
    pub once_bundled: &'static [(&'static str, &'static str, f64)],
    /// A hash of the kinds' source code.
    pub source: &'static str,
    /// Fails for a device that this build or this machine lacks.
    pub check_device: fn(DeviceKind) -> Result<()>,
    /// A job's work, as far as the metrics of its inputs tell it more closely than its settings do.
    pub work: fn(&Job, &InputMetrics) -> Option<Work>,
    /// Adds to the metrics of a plan what is known only when they are read.
    pub complete: fn(&[Job], &mut Outcomes, &Store),
}

impl Catalogue {
    pub fn kind(&self, name: &str) -> Option<&'static KindInfo> {
        self.kinds.iter().find(|kind| kind.name == name)
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + Clone + use<> {
        self.kinds.iter().map(|kind| kind.name)
    }

    /// A kind's place when stages are listed. One that brings data stands where the first such kind does.
    pub fn rank(&self, kind: &KindInfo) -> Option<usize> {
        self.kinds
            .iter()
            .position(|own| if kind.brings_data { own.brings_data } else { own.name == kind.name })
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

/// How much a stage has to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Work {
    /// Updates, or simulated steps. Training that stops by itself may take fewer.
    pub steps: usize,
    /// On one core. It can be off by a factor of three.
    pub seconds: f64,
}

/// The output of an earlier stage.
pub struct Supplied {
    pub folder: PathBuf,
    /// A running stage has them only where they are in its key: see [`Input`].
    pub metrics: Metrics,
}

/// What a running stage is given beside its settings.
pub struct Given<'a> {
    /// By the input's name, or by the [`Input::slot`] of one among many.
    pub inputs: BTreeMap<String, Supplied>,
    pub env: Option<&'a Env>,
    pub device: DeviceKind,
    pub monitor: &'a dyn Monitor,
    /// Where its output goes.
    pub folder: &'a Path,
}

/// A kind of stage. Its functions take settings that its fields have read.
pub struct KindInfo {
    pub name: &'static str,
    pub about: &'static str,
    pub revision: u32,
    /// What its output is to the stages that read it.
    pub role: &'static str,
    /// Whether that is logged steps, whose shapes are those of all that follows.
    pub brings_data: bool,
    /// Whether it is something that acts.
    pub acts: bool,
    /// For one that chooses among candidates, the kind whose settings it takes on their behalf.
    pub chooses_among: Option<&'static str>,
    /// Whether its metrics are a user's program's, so that none is taken for a timing.
    pub has_foreign_metrics: bool,
    /// The other kind of its name that a stage is, whose setting `makes` has this value.
    pub making: fn(&Value) -> Option<&'static Self>,
    pub fields: Vec<Field>,
    pub alternatives: fn() -> Vec<Alternative>,
    pub all_inputs: &'static [Input],
    pub implied: &'static [Implied],
    pub inputs: fn(&Values, Option<&Env>) -> Vec<Input>,
    pub traits: fn(&Values) -> Traits,
    pub work: fn(&Values, Option<&Env>) -> Option<Work>,
    pub memory: fn(&Values, usize) -> f64,
    pub origins: fn(&Values) -> Vec<Origin>,
    pub awaits_download: fn(&Values) -> bool,
    pub prepare: fn(&Values, &dyn Monitor) -> Result<()>,
    pub env_use: fn(&Values, &Env) -> EnvUse,
    pub uses_device: fn(&Values, Option<&Env>) -> bool,
    pub check: fn(&Values, Facts) -> Result<Option<Spec>, Problem>,
    pub run: fn(&Values, Given) -> Result<Metrics>,
    pub refresh: fn(&Values, &InputMetrics, &mut Metrics, &mut [String]),
    pub summary: fn(&Metrics) -> String,
}

/// What a stage's settings alone say of its output.
#[derive(Clone, Copy, Default)]
pub struct Traits {
    /// The roles that cannot be made from it, where its kind can rule any out. Stages that would make them are left
    /// out, and those that would read them do without.
    pub rules_out: Option<&'static [&'static str]>,
    /// The settings that change only the file which some of its readers [leave unread](Input::unread).
    pub side_settings: &'static [&'static str],
    /// Whether it is data with limits, disturbances or derived observations.
    pub declares_a_plant: bool,
    /// Whether it is data whose reward is a formula of each step.
    pub computes_reward: bool,
    /// Whether it is an identified plant or a regulator, which need that. No release had them, so what one stored
    /// is found without them.
    pub is_classical: bool,
    /// Whether it runs before any others that are ready, since it leads to an early answer.
    pub runs_first: bool,
    /// Whether it is rows that came from the user: any data but a published or a simulated one.
    pub reads_logs: bool,
    /// Whether it is only weights and statistics. Any other may hold what it read, as codes do that a model decodes.
    pub is_a_summary: bool,
}

impl KindInfo {
    /// This kind, for a stage whose setting `makes` has this value.
    pub fn making(&'static self, makes: Option<&Value>) -> &'static Self {
        makes.and_then(self.making).unwrap_or(self)
    }

    pub fn chooses(&self) -> bool {
        self.chooses_among.is_some()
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
}

/// Whether one of gelato's own metrics measures the machine, and so differs between runs that give the same result.
pub fn is_a_timing(metric: &str) -> bool {
    metric.ends_with("_per_second") || metric == "sampling_cost"
}
