//! Transitions in the networks' units, and a ring buffer of them.

use crate::arrays::{Arrays, ArraysWriter, Matrix};
use crate::nn;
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
pub struct Batch {
    pub states: Tensor<2>,
    pub actions: Tensor<2>,
    pub rewards: Tensor<2>,
    pub next_states: Tensor<2>,
    pub discounts: Tensor<2>,
}

impl Batch {
    pub fn new(rows: &[Transition], device: &Device) -> Self {
        let gather = |part: for<'a> fn(&Transition<'a>) -> &'a [f32]| {
            nn::tensor(&Matrix::from_rows(part(&rows[0]).len(), rows.iter().map(part)), device)
        };
        Self {
            states: gather(|row| row.state),
            actions: gather(|row| row.action),
            rewards: nn::column(rows.iter().map(|row| row.reward), device),
            next_states: gather(|row| row.next_state),
            discounts: nn::column(rows.iter().map(|row| row.discount), device),
        }
    }
}

/// Keeps the last `capacity` transitions.
pub struct Replay {
    /// Reward, discount, state, next state and action, side by side.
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

    pub fn push(&mut self, step: Transition) {
        let row = [&[step.reward, step.discount], step.state, step.next_state, step.action].concat();
        if self.count() < self.capacity {
            self.rows.push(&row);
        } else {
            self.rows.row_mut(self.cursor).copy_from_slice(&row);
        }
        self.cursor = (self.cursor + 1) % self.capacity;
    }

    pub fn get(&self, row: usize) -> Transition<'_> {
        let row = self.rows.row(row);
        let (state, rest) = row[2..].split_at(self.obs_dim);
        let (next_state, action) = rest.split_at(self.obs_dim);
        Transition { state, action, reward: row[0], next_state, discount: row[1] }
    }

    pub fn sample(&self, count: usize, stream: &mut Stream) -> Vec<Transition<'_>> {
        (0..count).map(|_| self.get(stream.below(self.count()))).collect()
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
