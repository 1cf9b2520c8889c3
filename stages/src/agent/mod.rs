//! Policies, and the algorithms that train and run them.

mod actor;
mod checks;
mod episodes;
mod evolution;
mod fqe;
mod imitation;
mod offline;
mod online;
mod policy;
mod replay;
mod rollout;
mod sac;
mod snapshots;

pub use actor::Actor;
pub use checks::{Excursions, physics_mismatch};
pub use episodes::{Behaviour, Budget, DEFAULT_STEP_LIMIT, LANES, run_episodes};
pub use evolution::{Evolution, EvolutionConfig, evolving_weights};
pub use fqe::{Estimate, Fqe};
pub use imitation::{Cloning, best_rows, explained_share};
pub use offline::{Imitation, Offline, OfflineConfig};
pub use online::{Online, OnlineConfig};
pub use policy::Policy;
pub use replay::{Batch, Replay, Transition};
pub use rollout::{Termination, World, value_floor};
pub use sac::{Sac, SacConfig};
pub use snapshots::{Snapshots, Trainer};
