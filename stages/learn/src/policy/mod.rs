//! What every algorithm makes: an actor, the file that it is stored in, and its snapshots.

mod actor;
mod adoption;
mod artifact;
mod deployed;
mod episodes;
mod regulator;
mod snapshots;
mod steering;

pub use actor::{Actor, Squashed};
pub use artifact::Policy;
pub use deployed::{Status, is_usable};
pub use episodes::{Behaviour, Budget, DEFAULT_STEP_LIMIT, LANES, run_episodes};
pub use snapshots::{Hopeless, Snapshots, Trainer};
pub use steering::Steering;
