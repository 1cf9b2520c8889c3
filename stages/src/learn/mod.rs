//! The algorithms that train a policy. Each has one file, which opens with its settings.

pub mod cloning;
pub mod evolution;
mod imitation;
pub mod offline;
pub mod online;
mod sac;

pub use sac::{Agent, Sac, SacConfig};

use crate::nn::Training;
use crate::policy::Snapshots;
use serde_json::Value;

/// What an offline algorithm gives.
pub struct Trained {
    /// The last is the final actor.
    pub snapshots: Snapshots,
    pub training: Training,
    /// The metrics that only this algorithm has, as a JSON table.
    pub metrics: Value,
}
