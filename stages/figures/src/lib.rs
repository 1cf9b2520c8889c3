//! Charts, sketches and plots, as SVG, PDF or PNG.

mod chart;
mod panels;
pub mod plot;
mod sketch;

pub use chart::{Chart, Series};
pub use panels::{Panels, SharedAxes};
pub use sketch::{Layer, Shape, Sketch};
