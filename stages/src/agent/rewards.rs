//! The rewards that a policy is trained on.

use crate::arrays::Matrix;
use crate::data::{Bounds, Dataset};

crate::choice! {
    pub enum RewardScaling {
        /// Divided by their mean absolute value, as the dataset gives them.
        Mean = "mean",
        /// Shifted and stretched so that the logged ones fill `[-1, 1]`, as in the paper.
        Unit = "unit",
    }
}

/// The map `(r − centre) / radius` of the dataset's scaled rewards.
#[derive(Clone, Copy, Debug)]
pub struct Rewards {
    pub centre: f32,
    pub radius: f32,
    /// The least and the greatest that were logged, after it.
    pub range: [f32; 2],
}

impl Rewards {
    pub fn new(data: &Dataset, scaling: RewardScaling) -> Self {
        let logged =
            Bounds::of(&Matrix::new(data.logs.rewards.clone(), 1).map(|_, x| x / data.about.reward_scale));
        let (centre, radius) = match scaling {
            RewardScaling::Unit if logged.low[0] < logged.high[0] => (logged.centre(0), logged.radius(0)),
            _ => (0.0, 1.0),
        };
        Self { range: [logged.low[0], logged.high[0]].map(|end| (end - centre) / radius), centre, radius }
    }

    pub fn logged(&self, data: &Dataset, row: usize) -> f32 {
        (data.reward(row) - self.centre) / self.radius
    }

    /// The least value that the logged rewards allow. A step on which the model breaks down is worth
    /// this much, so breaking it is never a way out of negative rewards.
    pub fn value_floor(&self, discount: f32) -> f32 {
        self.range[0].min(0.0) / (1.0 - discount)
    }
}
