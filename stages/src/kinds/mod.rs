//! The kinds of stage. Each is a thin adapter: load the inputs, call the mathematics, save the output.

mod artifacts;
mod atlas;
mod behaviour;

mod dataset;
mod embed;
mod eval;
mod index;
mod kind;
mod model;
mod novelty;
mod penalty;
mod policy;
mod registry;
mod variance;

pub use artifacts::{Artifact, Model, OtherDataset};
pub use dataset::scoring_options;
pub use kind::{Context, EnvUse, Facts, Metrics, figure};
pub use registry::{KindInfo, registry};
