//! The algorithms that train a policy. Each has one module, which declares its settings.

pub mod cloning;
mod critic;
pub mod evolution;
mod fqe;
mod imitation;
pub mod iql;
mod logged;
pub mod offline;
pub mod online;
mod sac;
pub mod td3_bc;

pub use fqe::{Estimate, Fqe};
pub use sac::{Agent, Conservatism, Sac, SacConfig};

use crate::policy::Snapshots;
use gelato_base::monitor::Training;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What an offline algorithm gives.
pub struct Trained {
    /// The last is the final actor.
    pub snapshots: Snapshots,
    pub training: Training,
    pub figures: Figures,
}

/// What only some algorithms report.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Figures {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discount: Option<f64>,
    /// Whether its training was given up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped: Option<bool>,
    /// Those that gelato only shows.
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

impl From<Value> for Figures {
    fn from(table: Value) -> Self {
        Self::deserialize(table).expect("it is a table of figures")
    }
}
