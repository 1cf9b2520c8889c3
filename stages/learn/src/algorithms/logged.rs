//! Logged steps as transitions that a critic can learn from.

use crate::imagine::{Batch, CostWeights, Costs, RewardScaling, Rewards, Transition, default_discount};
use burn::tensor::Device;
use gelato_base::arrays::Matrix;
use gelato_base::sampling::Stream;
use gelato_control::Dataset;

pub struct LoggedSteps<'a> {
    pub data: &'a Dataset,
    /// The steps whose outcome was logged.
    pub rows: Vec<u32>,
    /// What is taken from each step's reward.
    pub costs: Costs<'a>,
    pub discount: f32,
    rewards: Rewards,
    pub device: Device,
}

impl<'a> LoggedSteps<'a> {
    pub fn new(
        data: &'a Dataset,
        rewards: Rewards,
        costs: Costs<'a>,
        discount: f32,
        device: &Device,
    ) -> Self {
        Self {
            rows: data.rows(|row| data.logs.usable(row)),
            device: device.clone(),
            data,
            costs,
            discount,
            rewards,
        }
    }

    /// With the default scaling and costs, for an algorithm that has no model.
    pub fn plain(data: &'a Dataset, discount: Option<f64>, device: &Device) -> Self {
        let discount = discount.unwrap_or_else(|| default_discount(&data.logs));
        let costs = Costs::new(data, None, CostWeights::default(), device);
        Self::new(data, Rewards::new(data, RewardScaling::Mean), costs, discount as f32, device)
    }

    pub fn sample(&self, count: usize, stream: &mut Stream) -> Batch {
        self.batch(&self.data.batch(&self.rows, count, stream), |states| states)
    }

    /// The transitions of one or more rows. `show` gives what the policy sees of standardised states.
    pub fn batch(&self, rows: &[usize], show: impl Fn(Matrix) -> Matrix) -> Batch {
        let data = self.data;
        let [states, next_states] = [data.states(rows), data.next_states(rows)].map(show);
        let actions = data.actions(rows);
        let transitions = rows.iter().enumerate().map(|(i, &row)| Transition {
            state: states.row(i),
            action: actions.row(i),
            reward: self.rewards.logged(data, row) - self.costs.of(data.logs.step(row)),
            next_state: next_states.row(i),
            discount: if data.ends_the_task(row) { 0.0 } else { self.discount },
        });
        Batch::new(transitions, &self.device)
    }
}
