//! A stage with its settings resolved. Planners and executors take jobs, and never read TOML.

use anyhow::{Context, Result};
use gelato_cache::{Hash, Recipe};
use gelato_stages::envs::{Env, python};
use gelato_stages::kinds::{EnvUse, KindInfo};
use gelato_stages::nn::DeviceKind;
use gelato_stages::settings::Values;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::Path;

pub struct Job {
    pub name: String,
    pub kind: &'static KindInfo,
    pub settings: Values,
    /// The job that supplies each role, as its place in the pipeline.
    pub inputs: BTreeMap<&'static str, usize>,
    /// `None` where the stage uses none.
    pub env: Option<Env>,
    simulates: bool,
    /// `None` where the stage runs on the CPU whatever the pipeline says.
    pub device: Option<DeviceKind>,
}

impl Job {
    pub fn new(
        name: String,
        kind: &'static KindInfo,
        settings: Values,
        inputs: BTreeMap<&'static str, usize>,
        env: Option<&Env>,
        device: DeviceKind,
    ) -> Self {
        let env_use = env.map_or(EnvUse::None, |env| (kind.env_use)(&settings, env));
        Self {
            device: (kind.uses_device)(&settings, env).then_some(device),
            env: env.filter(|_| env_use != EnvUse::None).cloned(),
            simulates: env_use == EnvUse::Simulator,
            name,
            kind,
            settings,
            inputs,
        }
    }

    pub fn needs_python(&self) -> bool {
        self.simulates && self.env.as_ref().is_some_and(|env| env.id.needs_python())
    }

    /// All that the output depends on, given the hashes of its inputs and a way to hash files.
    pub fn recipe(
        &self,
        inputs: BTreeMap<String, Hash>,
        hash: &dyn Fn(&Path) -> std::io::Result<Hash>,
    ) -> Result<Recipe> {
        let hash = |path: &Path| {
            Ok(hash(path).with_context(|| format!("cannot read `{}`", path.display()))?.to_string())
        };
        let mut settings = BTreeMap::new();
        for field in self.kind.fields.iter().filter(|field| field.in_key(&self.settings)) {
            settings.insert(field.name.to_owned(), field.fingerprint(&self.settings[field.name], &hash)?);
        }
        let env = self.env.as_ref();
        let shared = [
            ("device", self.device.map(|device| json!(device))),
            ("env", env.map(|env| json!(env.id.to_string()))),
            ("reference_returns", env.and_then(|env| env.reference).map(|returns| json!(returns))),
            ("env_options", env.filter(|env| !env.options.is_empty()).map(|env| json!(env.options))),
            ("env_version", env.filter(|_| self.simulates).map(|env| json!(env.version))),
            ("simulator", self.needs_python().then(|| json!(python::versions()))),
        ];
        settings.extend(shared.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
        Ok(Recipe { kind: self.kind.name.to_owned(), revision: self.kind.revision, settings, inputs })
    }
}
