//! Pictures of what a model has learned.

mod atlas;
mod novelty;

pub use atlas::{Atlas, atlas};
pub use novelty::{Novelty, novelty};

/// PNG files, by name.
pub struct Pictures(pub Vec<(String, Vec<u8>)>);
