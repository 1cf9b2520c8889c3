//! What a control engineer does with logs: identify the plant by least squares, and tune a regulator on that model.
//!
//! A *signal* is a column of a reading or an action, numbered in that order.

mod design;
mod identify;
mod record;
mod replay;
mod system;
mod tape;
#[cfg(test)]
mod testing;

pub use design::{DescentSettings, Design, Designer, Layer, Loop, TuningSettings};
pub use identify::{SystemSettings, Unsuited, identify};
pub use record::Record;
pub use replay::{Mismatch, ReplayPlant, Residuals};
pub use system::{Equation, Model, System};
pub use tape::{LANES, Tape};
