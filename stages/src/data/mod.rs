//! Logged transitions: finding them, reading them, checking them, and scaling them for networks.

pub mod clusters;
mod dataset;
mod flags;
mod frame;
mod history;
pub mod limits;
mod logs;
pub mod read;
mod scaling;
pub mod source;
mod spec;
pub mod table;

pub use dataset::{ActionCoding, Dataset, SimulatorStates};
pub use flags::Flags;
pub use frame::Frame;
pub use history::History;
pub use logs::{Ending, Logs};
pub use scaling::{Bounds, Standardiser, column_means, reward_scale};
pub use spec::{Actions, Healthy, Observations, Spec, numbered_names};
