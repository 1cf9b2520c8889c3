//! The control problem: a dataset and its goal, what a controller sees, the one closed loop, and simulators.

mod ahead;
mod closed_loop;
mod dataset;
pub mod envs;
pub mod exogenous;
pub mod goal;
mod law;
mod layout;
mod ranking;
mod reward_ranges;
pub mod ridge;
mod schema;
pub mod series;

pub use ahead::add_known_futures;
pub use closed_loop::{
    ClosedLoop, Controller, End, Episode, Moment, Outcome, Plant, Rules, Sampled, Steps, ask, run,
};
pub use dataset::{Dataset, Deadline};
pub use law::{Law, Limited};
pub use layout::Layout;
pub use ranking::imitated_rows;
pub use reward_ranges::RewardRanges;
pub use schema::{Column, ColumnKind, Role, Schema};
