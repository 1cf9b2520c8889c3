//! What is known of a task before any work starts.

use crate::{Bounds, Frame};
use serde::{Deserialize, Serialize};

/// The shapes of a task's observations and actions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub observations: Observations,
    pub actions: Actions,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Observations {
    Vector(usize),
    Image(Frame),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actions {
    /// Real numbers, with their bounds where those are known.
    Box {
        dim: usize,
        bounds: Option<Bounds>,
        /// For each column, the values that it chooses among, or none for an amount. Empty if all are amounts.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        levels: Vec<Vec<f32>>,
    },
    /// One of several choices, with their count where that is known.
    Discrete(Option<usize>),
}

impl Spec {
    pub fn continuous(obs_dim: usize, action_dim: usize, bounds: Option<Bounds>) -> Self {
        Self {
            observations: Observations::Vector(obs_dim),
            actions: Actions::Box { dim: action_dim, bounds, levels: Vec::new() },
        }
    }

    pub fn discrete(obs_dim: usize, choices: Option<usize>) -> Self {
        Self { observations: Observations::Vector(obs_dim), actions: Actions::Discrete(choices) }
    }

    pub fn obs_dim(&self) -> usize {
        match self.observations {
            Observations::Vector(dim) => dim,
            Observations::Image(frame) => frame.size(),
        }
    }

    pub fn frame(&self) -> Option<Frame> {
        if let Observations::Image(frame) = self.observations { Some(frame) } else { None }
    }

    /// The same actions, with images for observations if there is a `frame`.
    pub fn seeing(self, frame: Option<Frame>) -> Self {
        Self { observations: frame.map_or(self.observations, Observations::Image), ..self }
    }

    /// The columns that an action takes in a log.
    pub fn action_dim(&self) -> usize {
        match self.actions {
            Actions::Box { dim, .. } => dim,
            Actions::Discrete(_) => 1,
        }
    }

    pub fn bounds(&self) -> Option<&Bounds> {
        match &self.actions {
            Actions::Box { bounds, .. } => bounds.as_ref(),
            Actions::Discrete(_) => None,
        }
    }

    /// The same, where some columns of the action choose among these levels.
    pub fn choosing(mut self, among: Vec<Vec<f32>>) -> Self {
        if let Actions::Box { levels, .. } = &mut self.actions {
            *levels = if among.iter().all(Vec::is_empty) { Vec::new() } else { among };
        }
        self
    }

    /// The values that one column of a `Box` chooses among.
    pub fn levels(&self, col: usize) -> &[f32] {
        match &self.actions {
            Actions::Box { levels, .. } => levels.get(col).map_or(&[], Vec::as_slice),
            Actions::Discrete(_) => &[],
        }
    }

    pub fn is_discrete(&self) -> bool {
        matches!(self.actions, Actions::Discrete(_))
    }

    pub fn fits(&self, other: &Self) -> bool {
        (&self.observations, self.action_dim(), self.is_discrete())
            == (&other.observations, other.action_dim(), other.is_discrete())
    }
}

impl std::fmt::Display for Observations {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Vector(dim) => write!(f, "observations of size {dim}"),
            Self::Image(frame) => frame.fmt(f),
        }
    }
}

impl std::fmt::Display for Spec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} and ", self.observations)?;
        match self.actions {
            Actions::Box { dim, .. } => write!(f, "actions of size {dim}"),
            Actions::Discrete(_) => write!(f, "discrete actions"),
        }
    }
}

/// A termination rule: an episode goes on while each listed column of the observation lies
/// strictly between its two limits. With none listed it never ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Healthy(pub Vec<(usize, f32, f32)>);

impl Healthy {
    pub fn holds(&self, observation: &[f32]) -> bool {
        self.0.iter().all(|&(col, low, high)| low < observation[col] && observation[col] < high)
    }
}
