//! Transitions in the networks' units, and a ring buffer of them.

use anyhow::Result;
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::{Arrays, ArraysWriter, Matrix};
use gelato_base::sampling::Stream;
use gelato_nn as nn;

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

    /// The batch whose [numbers](Self::into_matrix) these are.
    pub fn of_rows(rows: Tensor<2>, obs_dim: usize) -> Self {
        Self { rows, obs_dim }
    }

    pub fn into_matrix(self) -> Matrix {
        nn::matrix(self.rows)
    }

    pub fn on(self, device: &Device) -> Self {
        Self { rows: nn::tensor(&nn::matrix(self.rows), device), ..self }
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

/// Keeps the last `capacity` transitions, in host memory.
pub struct Replay {
    rows: Matrix,
    obs_dim: usize,
    capacity: usize,
    /// The row that the next transition takes.
    cursor: usize,
}

impl Replay {
    pub fn new(obs_dim: usize, action_dim: usize, capacity: usize) -> Self {
        Self { rows: Matrix::empty(2 + 2 * obs_dim + action_dim), obs_dim, capacity, cursor: 0 }
    }

    pub fn count(&self) -> usize {
        self.rows.rows()
    }

    pub fn push(&mut self, batch: Batch) {
        for row in batch.into_matrix().iter() {
            if self.cursor == self.count() {
                self.rows.push(row);
            } else {
                self.rows.row_mut(self.cursor).copy_from_slice(row);
            }
            self.cursor = (self.cursor + 1) % self.capacity;
        }
    }

    pub fn sample(&self, count: usize, stream: &mut Stream) -> Batch {
        let rows: Vec<usize> = (0..count).map(|_| stream.below(self.count())).collect();
        self.rows.prefetch(rows.iter().copied());
        Batch::of_rows(nn::tensor(&self.rows.select(rows), &Device::flex()), self.obs_dim)
    }

    pub fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        out.matrix("replay.rows", &self.rows).copy("replay.cursor", &[1], &[self.cursor as u32]);
    }

    pub fn load(&mut self, arrays: &Arrays) -> Result<()> {
        self.rows = arrays.matrix("replay.rows")?;
        self.cursor = arrays.buffer::<u32>("replay.cursor")?[0] as usize;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_the_latest() {
        let mut replay = Replay::new(1, 1, 5);
        for rewards in [0..3u8, 3..7, 7..19] {
            let step = |reward: u8| Transition {
                state: &[1.0],
                action: &[2.0],
                reward: reward.into(),
                next_state: &[3.0],
                discount: 0.5,
            };
            replay.push(Batch::new(rewards.map(step), &gelato_nn::test_device()));
        }
        assert_eq!(replay.rows.transposed().row(0), [15.0, 16.0, 17.0, 18.0, 14.0]);
        assert_eq!(replay.rows.row(4), [14.0, 0.5, 1.0, 3.0, 2.0]);
    }
}
