//! The kinds of stage. Each is a thin adapter: load the inputs, call the mathematics, save the output.

mod artifacts;
mod assessment;
mod atlas;
mod behaviour;
mod choice;
mod command;
mod context;
mod dataset;
mod embed;
mod eval;
mod import;
mod index;
mod judge;
mod kind;
mod metrics;
mod model;
mod novelty;
mod penalty;
mod policy;
mod registry;
mod system;
mod variance;
mod work;

pub use artifacts::{Artifact, ChosenPolicy, LeftOut, Model, WithGoal};
pub use choice::{ASSESSMENTS, CANDIDATES};
pub use context::Context;
pub use dataset::{TRIAL_COLUMNS, known_ahead, other_columns, read_run_log, scoring_options};
pub use kind::Kind;
pub use metrics::{Figure, figure};
pub use registry::registry;
