//! The settings that belong to the pipeline rather than to a kind of stage.

use gelato_base::error::hinted;
use gelato_base::machine::DeviceKind;
use gelato_base::settings::{OneOrMany, Problem, Setting};
use gelato_control::envs::{Env, EnvId};
use gelato_logs::source::Origin;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

gelato_base::settings! {
    pub struct Top {
        /// The simulator: `detour`, `windy-detour`, `four-rooms`, `hopper`, `walker2d`, `halfcheetah`, or `gym:` and any Gymnasium id. By default, the one that a `d4rl:` or `minari:` source names. With `false`, nothing is simulated.
        env: Option<EnvChoice> = None;
        /// Raise it when an installed package or a data file of your environment changes, to rerun what simulates it.
        env_version: u64 = 0;
        /// How long the environment may take to answer before its stage fails.
        env_timeout_seconds: f64 = 120.0 => between(0, 1e9).run_only();
        /// The returns that score 0 and 100. D4RL's are built in for its three tasks.
        reference_returns: Option<Vec<f64>> = None;
        /// The seed of every stage that sets none, except `dataset`.
        seed: u64 = 0;
        /// Where tensors live. `libtorch` is libtorch's CPU; it and `cuda` need the `tch` feature, and `wgpu` the feature of that name.
        device: DeviceKind = DeviceKind::Cpu;
        /// Seconds between checkpoints, in every training stage that sets none.
        checkpoint_seconds: f64 = 60.0 => at_least(0).run_only();
        /// A [shared cache](sharing.md) that `run` reads before it computes: a folder, or `s3://BUCKET/PREFIX`. By default `GELATO_REMOTE`. With `false`, none.
        remote: Option<RemoteChoice> = None => run_only();
        /// How long that may stay silent before the run goes on without it.
        remote_timeout_seconds: f64 = 10.0 => between(0, 1e6).run_only();
        /// Whether `gelato cache push` also sends the results that [hold rows of your files](sharing.md#what-is-sent).
        share_logs: bool = false => run_only();
    }
}

gelato_base::settings! {
    pub struct Wiring {
        /// What the stage does. By default, its name.
        kind: Option<String> = None => run_only();
        /// The stages to read, where several could serve: a list, or a table by the name of the input. The rest are found among their ancestors, then in the file.
        needs: Needs = Needs::List(Vec::new()) => run_only();
        /// The `choice` stage that this policy is a candidate of.
        candidate_of: Option<String> = None => run_only();
        /// With `false`, an inherited stage is removed.
        enabled: bool = true => run_only();
        /// Whether it is left out unless a dataset [declares a plant](plants.md). For `system` and the regulators, unless its reward is computed.
        plants_only: bool = false => run_only();
    }
}

gelato_base::settings! {
    pub struct Layout {
        /// The axes or settings that rows go by.
        rows: Vec<String> = Vec::new();
        /// Those that columns go by.
        columns: Vec<String> = Vec::new();
        /// What tables and curves call axes, settings, their values and metrics.
        labels: Labels = Labels::default();
        /// Whether what a label has between dollar signs is LaTeX's mathematics, as in `'$\alpha$'`. Otherwise it is text.
        math: bool = false;
    }
}

/// By the name that a label stands for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Labels(pub BTreeMap<String, String>);

impl Setting for Labels {
    fn expected() -> String {
        "a table of strings".to_owned()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "each input takes the name of a stage, or a list of them")]
pub enum Needs {
    List(Vec<String>),
    Table(BTreeMap<String, OneOrMany<String>>),
}

impl Setting for Needs {
    fn expected() -> String {
        "a list of stages, or a table of them by input".to_owned()
    }
}

impl Needs {
    /// Each stage that is named, with the input that it is named for, if any.
    pub fn each(&self) -> Vec<(Option<&str>, &str)> {
        match self {
            Self::List(stages) => stages.iter().map(|stage| (None, &stage[..])).collect(),
            Self::Table(inputs) => inputs
                .iter()
                .flat_map(|(input, stages)| stages.0.iter().map(|stage| (Some(&input[..]), &stage[..])))
                .collect(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum EnvChoice {
    Named(String),
    Switch(bool),
}

impl Setting for EnvChoice {
    const CHOICES: &[&str] = &EnvId::BUILT_IN;

    fn expected() -> String {
        "a name, or `false`".to_owned()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum RemoteChoice {
    Address(String),
    Switch(bool),
}

impl Setting for RemoteChoice {
    fn expected() -> String {
        "a folder, an `s3://` address, or `false`".to_owned()
    }

    fn anchor(&mut self, folder: &std::path::Path) {
        if let Self::Address(address) = self
            && !address.contains("://")
        {
            *address = folder.join(&address).to_string_lossy().into_owned();
        }
    }
}

impl Top {
    /// The environment that `env` names, or else the one that the data does.
    pub fn env(&self, origins: &[Origin]) -> Result<Option<Env>, Problem> {
        let unknown = |name: &str| {
            let built_in = EnvId::BUILT_IN.join("`, `");
            Problem::new(
                "env",
                hinted(
                    format!("unknown environment `{name}`"),
                    format!("the built-in ones are `{built_in}`; for Gymnasium's, write `gym:{name}`"),
                ),
            )
        };
        let defaults = || origins.iter().filter(|origin| origin.is_default);
        let name = match (&self.env, defaults().next()) {
            (None, None) | (Some(EnvChoice::Switch(false)), _) => return Ok(None),
            (Some(EnvChoice::Switch(true)), _) => {
                return Err(Problem::new("env", "`env` must be a name or `false`, not `true`"));
            }
            (Some(EnvChoice::Named(name)), _) => name,
            (None, Some(first)) if defaults().all(|other| other.env == first.env) => &first.env,
            (None, Some(_)) => {
                return Err(Problem::new(
                    "env",
                    hinted("the sources name different environments", "set `env`"),
                ));
            }
        };
        let mut env = Env::new(EnvId::parse(name).ok_or_else(|| unknown(name))?);
        // A Gymnasium id is the same whichever package is imported to register it.
        let id = |name: &str| name.rsplit(':').next().map(str::to_owned);
        if let Some(origin) = origins.iter().find(|origin| id(&origin.env) == id(name)) {
            env = Env {
                options: origin.options.clone(),
                reference: origin.reference.or(env.reference),
                requirements: origin.requirements.clone(),
                from_source: origin.is_default && origin.env == *name,
                ..env
            };
        }
        env.sorts_dicts = origins.iter().any(|origin| origin.has_dict);
        match self.reference_returns.as_deref() {
            None => {}
            Some(&[min, max]) if min < max => env.reference = Some([min, max]),
            Some(_) => {
                return Err(Problem::new(
                    "reference_returns",
                    "`reference_returns` must be two numbers, the lower first",
                ));
            }
        }
        Ok(Some(Env {
            version: self.env_version,
            timeout: Duration::from_secs_f64(self.env_timeout_seconds),
            ..env
        }))
    }
}
