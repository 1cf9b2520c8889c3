//! What every algorithm makes: an actor, the file that it is stored in, and its snapshots.

mod actor;
mod artifact;
mod snapshots;

pub use actor::Actor;
pub use artifact::Policy;
pub use snapshots::{Hopeless, Snapshots, Trainer};
