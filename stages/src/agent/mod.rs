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
mod rewards;
mod rollout;
mod sac;
mod snapshots;
mod termination;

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
pub use rewards::{RewardScaling, Rewards, default_discount};
pub use rollout::{Rules, World};
pub use sac::{Sac, SacConfig};
pub use snapshots::{Snapshots, Trainer};
