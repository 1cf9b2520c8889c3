//! What every algorithm makes: an actor, the file that it is stored in, and its snapshots.

mod actor;
mod adoption;
mod artifact;
mod controller;
mod snapshots;
mod steering;

pub use actor::{Actor, Squashed};
pub use artifact::Policy;
pub use controller::{Status, is_usable};
pub use snapshots::{Hopeless, Snapshots, Trainer};
pub use steering::Steering;
