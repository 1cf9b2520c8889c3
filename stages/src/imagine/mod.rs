//! Imagined experience: rollouts in a learned model, their rewards, and where they end.

mod costs;
mod fence;
mod known;
mod replay;
mod reward_ranges;
mod rewards;
mod rollout;
mod round;
mod simulation;
mod termination;

pub use costs::{CostWeights, Costs};
pub use known::{Known, Steps};
pub use replay::{Batch, Replay, Transition};
pub use reward_ranges::RewardRanges;
pub use rewards::{RewardScaling, Rewards, default_discount};
pub use rollout::{RolloutSettings, World};
pub use round::Round;
pub use simulation::{Paths, Prediction, Pricing, Simulation};
