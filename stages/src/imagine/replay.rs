//! Transitions in the networks' units, and a ring buffer of them.

use crate::arrays::{Arrays, ArraysWriter, Matrix};
use crate::nn::{self, Rows};
use crate::sampling::Stream;
use anyhow::Result;
use burn::tensor::{Device, Tensor};

/// One step to learn from. Its target is `reward + discount × value(next_state)`.
#[derive(Clone, Copy, Debug)]
pub struct Transition<'a> {
    pub state: &'a [f32],
    pub action: &'a [f32],
    pub reward: f32,
    pub next_state: &'a [f32],
    /// Zero where nothing follows.
    pub discount: f32,
}

/// Transitions on a device, one a row.
#[derive(Clone)]
pub struct Batch {
    /// Reward, discount, state, next state and action, side by side.
    rows: Tensor<2>,
    obs_dim: usize,
}

impl Batch {
    /// There must be at least one.
    pub fn new<'a>(steps: impl IntoIterator<Item = Transition<'a>>, device: &Device) -> Self {
        let (mut values, mut sizes) = (Vec::new(), (0, 0));
        for step in steps {
            [&[step.reward, step.discount], step.state, step.next_state, step.action]
                .iter()
                .for_each(|part| values.extend_from_slice(part));
            sizes = (step.state.len(), step.action.len());
        }
        Self { rows: nn::tensor(&Matrix::new(values, 2 + 2 * sizes.0 + sizes.1), device), obs_dim: sizes.0 }
    }

    pub fn of_columns(
        rewards: Tensor<2>,
        discounts: Tensor<2>,
        [states, next_states]: [Tensor<2>; 2],
        actions: Tensor<2>,
    ) -> Self {
        Self {
            obs_dim: states.dims()[1],
            rows: Tensor::cat(vec![rewards, discounts, states, next_states, actions], 1),
        }
    }

    /// The rows of one or more batches.
    pub fn join(parts: Vec<Self>) -> Self {
        Self {
            obs_dim: parts[0].obs_dim,
            rows: Tensor::cat(parts.into_iter().map(|part| part.rows).collect(), 0),
        }
    }

    /// The same steps, with a penalty taken from each reward.
    pub fn penalised(self, penalties: Tensor<2>) -> Self {
        let rest = self.columns(1, self.rows.dims()[1] - 1);
        Self { rows: Tensor::cat(vec![self.rewards() - penalties, rest], 1), ..self }
    }

    pub fn count(&self) -> usize {
        self.rows.dims()[0]
    }

    pub fn part(&self, rows: std::ops::Range<usize>) -> Self {
        Self { rows: self.rows.clone().narrow(0, rows.start, rows.len()), ..*self }
    }

    pub fn select(&self, rows: Vec<usize>) -> Self {
        Self { rows: self.rows.clone().select(0, nn::indices(rows, &self.device())), ..*self }
    }

    pub fn device(&self) -> Device {
        self.rows.device()
    }

    fn columns(&self, start: usize, count: usize) -> Tensor<2> {
        nn::columns(self.rows.clone(), start, count)
    }

    pub fn rewards(&self) -> Tensor<2> {
        self.columns(0, 1)
    }

    pub fn discounts(&self) -> Tensor<2> {
        self.columns(1, 1)
    }

    pub fn states(&self) -> Tensor<2> {
        self.columns(2, self.obs_dim)
    }

    pub fn next_states(&self) -> Tensor<2> {
        self.columns(2 + self.obs_dim, self.obs_dim)
    }

    pub fn actions(&self) -> Tensor<2> {
        let start = 2 + 2 * self.obs_dim;
        self.columns(start, self.rows.dims()[1] - start)
    }
}

/// Keeps the last `capacity` transitions.
pub struct Replay {
    rows: Rows,
    obs_dim: usize,
    capacity: usize,
    /// The row that the next transition takes.
    cursor: usize,
    device: Device,
}

impl Replay {
    pub fn new(obs_dim: usize, action_dim: usize, capacity: usize, device: &Device) -> Self {
        let rows = Rows::new(Matrix::empty(2 + 2 * obs_dim + action_dim), device);
        Self { rows, obs_dim, capacity, cursor: 0, device: device.clone() }
    }

    pub fn count(&self) -> usize {
        self.rows.count()
    }

    pub fn push(&mut self, batch: &Batch) {
        let mut done = 0;
        while done < batch.count() {
            let count = (batch.count() - done).min(self.capacity - self.cursor);
            self.rows.write(self.cursor, batch.part(done..done + count).rows);
            (done, self.cursor) = (done + count, (self.cursor + count) % self.capacity);
        }
    }

    pub fn sample(&self, count: usize, stream: &mut Stream) -> Batch {
        Batch {
            rows: self.rows.select((0..count).map(|_| stream.below(self.count()))),
            obs_dim: self.obs_dim,
        }
    }

    pub fn save(&self, out: &mut ArraysWriter) {
        let rows = self.rows.to_matrix();
        out.copy("replay.rows", &[rows.rows(), rows.cols()], rows.values()).copy(
            "replay.cursor",
            &[1],
            &[self.cursor as u32],
        );
    }

    pub fn load(&mut self, arrays: &Arrays) -> Result<()> {
        self.rows = Rows::new(arrays.matrix("replay.rows")?, &self.device);
        self.cursor = arrays.buffer::<u32>("replay.cursor")?[0] as usize;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_the_latest_in_host_memory_and_on_a_device_alike() {
        let device = crate::testing::device();
        for rows in [Rows::Host(Matrix::empty(5)), Rows::Device(nn::tensor(&Matrix::empty(5), &device))] {
            let mut replay = Replay { rows, ..Replay::new(1, 1, 5, &device) };
            for rewards in [0..3u8, 3..7, 7..19] {
                let step = |reward: u8| Transition {
                    state: &[1.0],
                    action: &[2.0],
                    reward: reward.into(),
                    next_state: &[3.0],
                    discount: 0.5,
                };
                replay.push(&Batch::new(rewards.map(step), &device));
            }
            assert_eq!(replay.rows.to_matrix().transposed().row(0), [15.0, 16.0, 17.0, 18.0, 14.0]);
            assert_eq!(nn::values(replay.rows.select([4])), [14.0, 0.5, 1.0, 3.0, 2.0]);
        }
    }
}
