//! A stage with its settings resolved. Planners and executors take jobs, and never read TOML.

use super::request::Request;
use super::stage::Declared;
use super::variant::Shared;
use crate::kind::{Catalogue, Traits};
use crate::kind::{EnvUse, KindInfo, Metrics, Work, is_a_timing};
use anyhow::{Context, Result};
use gelato_base::machine::DeviceKind;
use gelato_base::settings::{Field, Values, digest, has_text};
use gelato_cache::{Entry, Hash, Recipe};
use gelato_control::envs::{Env, EnvId, python};
use gelato_programs::{Program, Reach};
use itertools::Itertools;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;

pub struct Job {
    pub name: String,
    /// The swept values that it depends on.
    pub variant: Values,
    pub kind: &'static KindInfo,
    pub settings: Values,
    /// The job that supplies each input, as its place in the pipeline.
    pub inputs: BTreeMap<String, usize>,
    /// `None` where the stage uses none.
    pub env: Option<Env>,
    pub simulates: bool,
    /// `None` where the stage runs on the CPU whatever the pipeline says.
    pub device: Option<DeviceKind>,
    pub request: Request,
    /// The stage that it was added for, if no file declares it.
    pub implied_by: Option<String>,
    pub catalogue: &'static Catalogue,
}

/// A value as people read it: a string without its quotes.
pub fn shown(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Job {
    pub(super) fn new(
        stage: &Declared,
        inputs: BTreeMap<String, usize>,
        shared: &Shared,
        catalogue: &'static Catalogue,
    ) -> Self {
        let (kind, settings, env) = (stage.kind, stage.settings.values.clone(), shared.env.as_ref());
        let env_use = env.map_or(EnvUse::None, |env| (kind.env_use)(&settings, env));
        Self {
            device: (kind.uses_device)(&settings, env).then_some(shared.device),
            env: env.filter(|_| env_use != EnvUse::None).cloned(),
            simulates: env_use == EnvUse::Simulator,
            variant: Values::new(),
            request: Request::default(),
            name: stage.name.clone(),
            implied_by: stage.implied_by.clone(),
            kind,
            settings,
            inputs,
            catalogue,
        }
    }

    pub fn traits(&self) -> Traits {
        (self.kind.traits)(&self.settings)
    }

    /// Whether a release had no such stage, so that what reads it may have been stored without it.
    pub fn is_newer_than_a_release(&self) -> bool {
        self.implied_by.is_some() || self.traits().is_classical
    }

    /// Its name, and in a sweep its values, as in `penalty[penalty.k=5,seed=0]`.
    pub fn label(&self) -> String {
        self.labelled(shown)
    }

    /// The label that a cache keeps. A hash stands for a swept value that could be a command line, an address or an
    /// absolute path.
    pub fn stored_label(&self) -> String {
        let is_telling =
            |text: &str| text.contains(' ') || text.contains("://") || Path::new(text).has_root();
        self.labelled(|value| match has_text(value, &|text| !value.is_string() || is_telling(text)) {
            true => format!("{:.12}", Hash::of_data(value).to_string()),
            false => shown(value),
        })
    }

    fn labelled(&self, show: impl Fn(&Value) -> String) -> String {
        let values = self.variant.iter().map(|(axis, value)| format!("{axis}={}", show(value))).join(",");
        if values.is_empty() { self.name.clone() } else { format!("{}[{values}]", self.name) }
    }

    pub fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.label() == name
    }

    pub fn needs_python(&self) -> bool {
        self.simulates && self.env.as_ref().is_some_and(|env| env.id.needs_python())
    }

    pub fn awaits_download(&self) -> bool {
        (self.kind.awaits_download)(&self.settings)
    }

    /// The file of an input that it does not read.
    pub fn unread(&self, input: &str) -> Option<&'static str> {
        self.kind.all_inputs.iter().find(|own| own.owns(input))?.unread
    }

    /// The hash of those files of an input that it reads.
    fn files_hash(&self, input: &str, entry: &Entry) -> Hash {
        self.unread(input).map_or(entry.output, |file| entry.output_without(file))
    }

    /// The metrics of an input that are in its key, if any are. gelato's timings never are.
    fn keyed_metrics(&self, input: &str, entry: &Entry) -> Option<Metrics> {
        let is_declared = self.kind.all_inputs.iter().any(|own| own.owns(input) && own.has_metrics);
        (is_declared || self.program().is_some()).then(|| {
            let mut metrics = entry.report.metrics.clone();
            let is_foreign =
                self.catalogue.kind(&entry.recipe.kind).is_some_and(|kind| kind.has_foreign_metrics);
            metrics.retain(|name, _| is_foreign || !is_a_timing(name));
            metrics
        })
    }

    /// The metrics of an input that it is given. gelato's own stages also get the timings, which they only pass on.
    pub fn handed_metrics(&self, input: &str, entry: &Entry) -> Metrics {
        match self.keyed_metrics(input, entry) {
            Some(_) if self.program().is_none() => entry.report.metrics.clone(),
            keyed => keyed.unwrap_or_default(),
        }
    }

    /// What stands for an input's entry in its recipe.
    pub fn input_hash(&self, input: &str, entry: &Entry) -> Hash {
        let files = self.files_hash(input, entry);
        self.keyed_metrics(input, entry).map_or(files, |metrics| Hash::of_data(&(files, metrics)))
    }

    /// A test of whether a recipe's inputs are these entries. An earlier release may have hashed only their files,
    /// and may have lacked some of the stages among `jobs` that supply them.
    pub fn reads(&self, inputs: &BTreeMap<&str, &Entry>, jobs: &[Self]) -> impl Fn(&Recipe) -> bool {
        // One of many goes by its name, since its place moves when another is added.
        let unplaced = |slot: &str| {
            let member = self.kind.all_inputs.iter().find_map(|own| Some((own.name, own.member(slot)?.1)));
            member.map_or_else(|| slot.to_owned(), |(input, stage)| format!("{input}.{stage}"))
        };
        let known = |(&slot, entry): (&&str, &&Entry)| {
            let hashes = [entry.output, self.files_hash(slot, entry), self.input_hash(slot, entry)];
            (unplaced(slot), (hashes, jobs[self.inputs[slot]].is_newer_than_a_release()))
        };
        let known: BTreeMap<_, _> = inputs.iter().map(known).collect();
        move |recipe| {
            let read: BTreeMap<_, _> =
                recipe.inputs.iter().map(|(slot, hash)| (unplaced(slot), hash)).collect();
            known.iter().all(|(slot, (_, may_lack))| *may_lack || read.contains_key(slot))
                && read.iter().all(|(slot, hash)| known.get(slot).is_some_and(|(own, _)| own.contains(hash)))
        }
    }

    fn program(&self) -> Option<Program> {
        let own = self.kind.fields.iter().filter(|field| field.private && field.in_key(&self.settings));
        Program::among(own.map(|field| (field.name, &self.settings[field.name])))
    }

    /// What the user's program reads, if it runs one.
    pub fn program_files(&self) -> Option<Result<Reach>> {
        self.program()
            .map(|program| Reach::of_program(&program, self.settings.get("seed").unwrap_or(&Value::Null)))
    }

    /// The code of the user's simulator, if it runs one.
    fn simulator_files(&self) -> Option<Reach> {
        let Env { id: EnvId::Gym(id), options, .. } = self.env.as_ref().filter(|_| self.simulates)? else {
            return None;
        };
        Some(Reach::of_simulator(id, &options.clone().into()))
    }

    pub fn work(&self) -> Option<Work> {
        (self.kind.work)(&self.settings, self.env.as_ref())
    }

    /// Its own settings that its output depends on.
    pub fn deciding(&self) -> impl Iterator<Item = (&'static Field, &Value)> {
        self.kind
            .fields
            .iter()
            .filter(|field| field.in_key(&self.settings))
            .map(|field| (field, &self.settings[field.name]))
    }

    /// The top-level settings that its output depends on.
    pub fn shared(&self) -> impl Iterator<Item = (&'static str, Value)> {
        let env = self.env.as_ref();
        let shared = [
            ("device", self.device.map(|device| json!(device))),
            ("env", env.map(|env| json!(env.id.to_string()))),
            ("reference_returns", env.and_then(|env| env.reference).map(|returns| json!(returns))),
            ("env_options", env.filter(|env| !env.options.is_empty()).map(|env| json!(env.options))),
            ("env_sorts_dicts", env.filter(|env| self.simulates && env.sorts_dicts).map(|_| json!(true))),
            ("env_version", env.filter(|_| self.simulates).map(|env| json!(env.version))),
        ];
        shared.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }

    /// Equal for two jobs of a pipeline exactly when they are one stage doing the same work.
    pub fn identity(&self) -> String {
        let own: Vec<_> = self.deciding().map(|(field, value)| (field.name, value)).collect();
        serde_json::to_string(&(
            &self.name,
            self.kind.name,
            own,
            self.shared().collect::<Vec<_>>(),
            &self.inputs,
        ))
        .expect("settings are plain data")
    }

    /// All that the output depends on, given the hashes of its inputs, and a way to hash files.
    pub fn recipe(
        &self,
        inputs: BTreeMap<String, Hash>,
        hash: &dyn Fn(&Path) -> std::io::Result<Hash>,
    ) -> Result<Recipe> {
        Ok(self.recipe_of(self.fingerprints(hash)?, inputs))
    }

    pub fn recipe_of(&self, fingerprints: BTreeMap<String, Value>, inputs: BTreeMap<String, Hash>) -> Recipe {
        let settings = conceal(self.kind, fingerprints);
        Recipe { kind: self.kind.name.to_owned(), revision: self.kind.revision, settings, inputs }
    }

    /// All that the output depends on apart from its inputs, with a hash in the place of each file.
    pub fn fingerprints(
        &self,
        hash: &dyn Fn(&Path) -> std::io::Result<Hash>,
    ) -> Result<BTreeMap<String, Value>> {
        let hash = |path: &Path| {
            Ok(hash(path).with_context(|| format!("cannot read `{}`", path.display()))?.to_string())
        };
        let mut all: BTreeMap<_, _> = self.shared().map(|(name, value)| (name.to_owned(), value)).collect();
        for (field, value) in self.deciding() {
            all.insert(field.name.to_owned(), field.fingerprint(value, &hash)?);
        }
        all.extend(self.needs_python().then(|| ("simulator".to_owned(), json!(python::versions()))));
        for files in self.program_files().transpose()?.into_iter().chain(self.simulator_files()) {
            all.extend(files.fingerprints(&hash)?);
        }
        Ok(all)
    }
}

/// A job's fingerprints as its recipe holds them, with a hash for each that could hold a secret or an absolute path.
pub fn conceal(kind: &KindInfo, fingerprints: BTreeMap<String, Value>) -> BTreeMap<String, Value> {
    let conceal = |(name, value): (String, Value)| {
        let value = match kind.fields.iter().find(|field| field.name == name) {
            Some(field) => field.concealed(value),
            None if has_text(&value, &|text| Path::new(text).has_root() || text.contains("://")) => {
                digest(value)
            }
            None => value,
        };
        (name, value)
    };
    fingerprints.into_iter().map(conceal).collect()
}
