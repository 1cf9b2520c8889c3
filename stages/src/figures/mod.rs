//! Pictures of what a model has learned.

mod atlas;
mod chart;
mod novelty;
mod panels;
mod plot;
mod sketch;

pub use atlas::{Atlas, atlas};
pub use chart::{Chart, Series};
pub use novelty::{Novelty, novelty};
pub use panels::Panels;
pub use sketch::{Layer, Shape, Sketch};

/// PNG files, by name.
pub struct Pictures(pub Vec<(String, Vec<u8>)>);
