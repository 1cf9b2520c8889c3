//! The `collect` setting of `dataset`: which behaviour to run, and for how long.

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use gelato_base::arrays::Arrays;
use gelato_base::error::hinted;
use gelato_base::settings::{Fingerprinter, Setting};
use gelato_learn::policy::{Behaviour, Policy};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::Path;

macro_rules! files {
    ($($name:literal)*) => { [$(($name, include_bytes!(concat!("../../../policies/", $name, ".safetensors")))),*] };
}

/// Trained by `pipelines/behaviour.toml`.
const BUNDLED: [(&str, &[u8]); 8] = files! {
    "hopper-medium" "hopper-expert" "walker2d-medium" "walker2d-expert" "halfcheetah-medium" "halfcheetah-expert"
    "halfcheetah-medium-wide" "halfcheetah-expert-fast"
};

const SCRIPTED: [(&str, Behaviour); 2] =
    [("random", Behaviour::Random), ("detour-walker", Behaviour::DetourWalker)];

/// It stands for the steps that a `behaviour` stage took while it learned.
const REPLAY: &str = "behaviour-replay";

/// It stands for the policy that the stage's input of that name made.
const INCUMBENT: &str = "incumbent";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Collect {
    /// A bundled name, `random`, `incumbent`, `behaviour-replay`, or the path of a policy file.
    pub policy: String,
    pub steps: usize,
}

impl Collect {
    fn bundled(&self) -> Option<&'static [u8]> {
        BUNDLED.into_iter().find_map(|(name, bytes)| (name == self.policy).then_some(bytes))
    }

    fn scripted(&self) -> Option<Behaviour> {
        SCRIPTED.into_iter().find_map(|(name, behaviour)| (name == self.policy).then_some(behaviour))
    }

    pub fn is_replay(&self) -> bool {
        self.policy == REPLAY
    }

    pub fn is_incumbent(&self) -> bool {
        self.policy == INCUMBENT
    }

    /// Whether its name alone says what it is.
    fn is_built_in(&self) -> bool {
        self.is_replay() || self.is_incumbent() || self.scripted().is_some()
    }

    /// The policy's name, without any folder.
    pub fn name(&self) -> &str {
        self.policy.rsplit('/').next().unwrap_or_default()
    }

    pub fn behaviour(&self) -> Result<Behaviour> {
        if let Some(behaviour) = self.scripted() {
            return Ok(behaviour);
        }
        let names = SCRIPTED.map(|(name, _)| name).into_iter().chain(BUNDLED.map(|(name, _)| name));
        ensure!(
            self.bundled().is_some() || Path::new(&self.policy).is_file(),
            hinted(
                format!("there is no policy file `{}`", self.policy),
                format!("the bundled policies are `{}`", names.collect::<Vec<_>>().join("`, `"))
            )
        );
        let read = || {
            let bytes =
                self.bundled().map_or_else(|| std::fs::read(&self.policy), |bytes| Ok(bytes.to_vec()))?;
            Policy::read(&Arrays::from_bytes(bytes)?, &Device::flex())
        };
        read().map(Behaviour::Sampled).with_context(|| format!("cannot read the policy `{}`", self.policy))
    }
}

impl Setting for Collect {
    fn expected() -> String {
        "a table `{ policy, steps }`".to_owned()
    }

    fn plural() -> String {
        "tables `{ policy, steps }`".to_owned()
    }

    fn anchor(&mut self, folder: &Path) {
        if self.bundled().is_none() && !self.is_built_in() {
            self.policy = folder.join(&self.policy).display().to_string();
        }
    }

    fn fingerprint(&self, hash: Fingerprinter) -> Result<Value> {
        let policy = match self.bundled() {
            Some(bytes) => blake3::hash(bytes).to_string(),
            None if self.is_built_in() => self.policy.clone(),
            None => hash(self.policy.as_ref())?,
        };
        Ok(json!({"policy": policy, "steps": self.steps}))
    }
}
