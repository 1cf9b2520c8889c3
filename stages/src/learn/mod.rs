//! The algorithms that train a policy. Each has one module, which declares its settings.

pub mod cloning;
mod critic;
pub mod evolution;
mod imitation;
pub mod iql;
mod logged;
pub mod offline;
pub mod online;
mod sac;
pub mod td3_bc;

pub use sac::{Agent, Conservatism, Sac, SacConfig};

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
