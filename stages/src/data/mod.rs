//! Logged transitions: reading them, checking them, and scaling them for networks.

pub mod clusters;
mod dataset;
mod flags;
pub mod limits;
mod logs;
pub mod read;
mod scaling;
mod spec;

pub use dataset::{ActionCoding, Dataset};
pub use flags::Flags;
pub use logs::{Ending, Logs};
pub use scaling::{Bounds, Standardiser, column_means, reward_scale};
pub use spec::{Actions, Healthy, Observations, Spec};
