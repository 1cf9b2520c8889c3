//! Simulators: the built-in tasks, and Gymnasium through a Python worker.

pub mod detour;
mod episode;
mod gym;
mod locomotion;
mod physics;
pub mod python;
mod recording;
pub mod rooms;
mod task;
mod worker;

pub use episode::Step;
pub use locomotion::Locomotion;
pub use physics::physics_mismatch;
pub use recording::Recording;
pub use task::Task;

use anyhow::Result;
use gelato_base::arrays::Matrix;
use gelato_base::monitor::Monitor;
use gelato_logs::{Bounds, ColumnNames, Healthy, Spec};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Copies of one environment, called lanes, each running its own episode.
pub trait Simulator: Send {
    fn spec(&self) -> &Spec;

    /// The names of its columns, where it declares them.
    fn names(&self) -> Option<&ColumnNames> {
        None
    }

    /// What differs between the packages that it runs on and those that its data requires.
    fn unmet_requirements(&self) -> &[String] {
        &[]
    }

    /// The steps after which an episode is cut short, if the environment has such a limit.
    fn step_limit(&self) -> Option<usize>;

    /// Starts an episode that depends on `seed` alone, and returns its first observation.
    fn reset(&mut self, lane: usize, seed: u32) -> Result<Vec<f32>>;

    /// Takes one row of `actions` in each of `lanes`.
    fn step(&mut self, lanes: &[usize], actions: &Matrix) -> Result<Vec<Step>>;

    /// The observation after one action from each of some MuJoCo states, if it can be put into them.
    fn replay(
        &mut self,
        _qpos: &[Vec<f64>],
        _qvel: &[Vec<f64>],
        _actions: &Matrix,
    ) -> Result<Option<Matrix>> {
        Ok(None)
    }
}

/// Which environment a pipeline names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum EnvId {
    Task(Task),
    Locomotion(Locomotion),
    Gym(String),
}

impl EnvId {
    pub const BUILT_IN: [&str; 6] =
        ["detour", "windy-detour", "four-rooms", "hopper", "walker2d", "halfcheetah"];

    pub fn parse(name: &str) -> Option<Self> {
        match name.strip_prefix("gym:") {
            Some(id) => (!id.is_empty()).then(|| Self::Gym(id.to_owned())),
            None => {
                let word = &serde_json::Value::from(name.to_lowercase());
                Task::deserialize(word)
                    .map(Self::Task)
                    .or_else(|_| Locomotion::deserialize(word).map(Self::Locomotion))
                    .ok()
            }
        }
    }

    /// The shapes and the step limit, where they are known without starting Python.
    pub fn known(&self) -> Option<(Spec, usize)> {
        let ((obs_dim, action_dim), limit) = match self {
            Self::Task(task) => return Some(task.known()),
            Self::Locomotion(task) => (task.dims(), Locomotion::STEP_LIMIT),
            Self::Gym(_) => return None,
        };
        Some((Spec::continuous(obs_dim, action_dim, Some(Bounds::unit(action_dim))), limit))
    }

    /// The rule that imagined steps end by. `detour` keeps its pit a secret: that is its point.
    pub fn rule(&self) -> Option<Healthy> {
        match self {
            Self::Locomotion(task) => Some(task.rule()),
            Self::Task(_) | Self::Gym(_) => None,
        }
    }

    pub fn needs_python(&self) -> bool {
        !matches!(self, Self::Task(_))
    }
}

impl std::fmt::Display for EnvId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Task(task) => task.fmt(f),
            Self::Locomotion(task) => task.fmt(f),
            Self::Gym(id) => write!(f, "gym:{id}"),
        }
    }
}

/// An environment, with the pipeline's settings for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Env {
    pub id: EnvId,
    /// The returns that score 0 and 100.
    pub reference: Option<[f64; 2]>,
    /// Arguments for `gymnasium.make`.
    pub options: serde_json::Map<String, serde_json::Value>,
    /// Whether the data named it, in which case the data describes it too.
    pub from_source: bool,
    /// Whether a Dict's members are laid out in alphabetical order, as a Minari dataset has them.
    #[serde(default)]
    pub sorts_dicts: bool,
    /// The Python packages that the data says it needs.
    #[serde(default)]
    pub requirements: Vec<String>,
    pub version: u64,
    /// How long a worker may take to answer.
    pub timeout: Duration,
}

impl Env {
    pub fn new(id: EnvId) -> Self {
        let reference = if let EnvId::Locomotion(task) = &id { Some(task.reference()) } else { None };
        Self {
            id,
            reference,
            options: Default::default(),
            from_source: false,
            sorts_dicts: false,
            requirements: Vec::new(),
            version: 0,
            timeout: Duration::from_secs(120),
        }
    }

    pub fn normalised_score(&self, mean_return: f64) -> Option<f64> {
        self.reference.map(|[min, max]| 100.0 * ((mean_return - min) / (max - min)))
    }

    /// Starts a simulator, with at most `workers` processes and no more than there are threads.
    pub fn open(&self, workers: usize, monitor: &dyn Monitor) -> Result<Box<dyn Simulator>> {
        Ok(match self.id {
            EnvId::Task(task) => task.open(),
            _ => Box::new(gym::Gym::start(self, workers, monitor)?),
        })
    }
}
