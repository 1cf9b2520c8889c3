//! Imagined experience: rollouts in a learned model, their rewards, and where they end.

mod fence;
mod replay;
mod rewards;
mod rollout;
mod termination;

pub use replay::{Batch, Replay, Transition};
pub use rewards::{RewardScaling, Rewards, default_discount};
pub use rollout::{RolloutSettings, World};
