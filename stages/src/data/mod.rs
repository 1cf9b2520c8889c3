mod logs;
mod scaling;
mod spec;

pub use logs::{Ending, Logs};
pub use scaling::{Bounds, Standardiser, column_means, reward_scale};
pub use spec::{Actions, Healthy, Observations, Spec};
