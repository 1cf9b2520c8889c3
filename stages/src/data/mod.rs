//! Logged transitions: finding them, reading them, checking them, and scaling them for networks.

mod arrow;
pub mod clusters;
mod dataset;
mod flags;
mod format;
pub mod formula;
mod frame;
mod history;
pub mod limits;
mod lines;
mod loaded;
mod logs;
mod names;
mod ranking;
pub mod read;
mod resets;
mod scaling;
mod schema;
pub mod sensors;
pub mod source;
mod spec;
pub mod table;
mod unpack;

pub use dataset::{ActionCoding, Dataset, SimulatorStates};
pub use flags::Flags;
pub use frame::Frame;
pub use history::History;
pub use lines::{LeftOut, Lines};
pub use loaded::{Loaded, Marks};
pub use logs::{Ending, Logs};
pub use names::{ColumnNames, listed, numbered_names};
pub use ranking::best_rows;
pub use scaling::{Bounds, Standardiser, column_means, reward_scale};
pub use schema::{Column, ColumnKind, Role, Schema};
pub use spec::{Actions, Healthy, Observations, Spec};
