mod actor;
mod episodes;
mod online;
mod policy;
mod replay;
mod sac;

pub use actor::Actor;
pub use episodes::{Behaviour, Budget, DEFAULT_STEP_LIMIT, LANES, run_episodes};
pub use online::{Online, OnlineConfig};
pub use policy::Policy;
pub use replay::{Batch, Replay, Transition};
pub use sac::{Critics, Sac, SacConfig};
