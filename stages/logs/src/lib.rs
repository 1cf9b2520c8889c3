//! Logged transitions: finding them, reading them, checking them, and scaling them for networks.

mod arrow;
mod coding;
mod flags;
mod format;
pub mod formula;
mod frame;
pub mod limits;
mod lines;
mod loaded;
mod logs;
mod names;
pub mod overlap;
pub mod read;
mod resets;
mod scaling;
pub mod sensors;
pub mod source;
mod spec;
mod stamp;
pub mod table;
mod unpack;

pub use coding::{ActionCoding, Actuator};
pub use flags::Flags;
pub use frame::Frame;
pub use lines::{LeftOut, Lines};
pub use loaded::{Loaded, Marks, SimulatorStates};
pub use logs::Step;
pub use logs::{Ending, Logs};
pub use names::{Category, ColumnNames, Words, listed, numbered_names, plain};
pub use scaling::{Bounds, Standardiser, column_means, reward_scale, saturation};
pub use spec::{Actions, Healthy, Observations, Spec};
