//! Imagined experience: rollouts in a learned model, their rewards, and where they end.

mod costs;
mod envelope;
mod excursions;
mod plant;
mod replay;
mod rewards;
mod rollout;
mod round;
mod simulation;
mod termination;

pub use costs::{CostWeights, Costs};
pub use excursions::Excursions;
pub use plant::{Checks, ModelPlant};
pub use replay::{Batch, Replay, Transition};
pub use rewards::{RewardScaling, Rewards, default_discount};
pub use rollout::{RolloutSettings, World};
pub use round::Round;
pub use simulation::{Paths, Prediction, Pricing, Simulation};
