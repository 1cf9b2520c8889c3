//! A growing table that batches are drawn from, kept wherever tensors live.

use super::{matrix, on_host, tensor};
use crate::arrays::Matrix;
use burn::tensor::{Device, Int, Tensor, TensorData};

// There is one for each buffer, so its size does not matter.
#[allow(clippy::large_enum_variant)]
pub enum Rows {
    Host(Matrix),
    Device(Tensor<2>),
}

/// Row numbers, as a tensor.
pub fn indices(rows: impl IntoIterator<Item = usize>, device: &Device) -> Tensor<1, Int> {
    let rows: Vec<i32> = rows.into_iter().map(|row| row as i32).collect();
    let count = rows.len();
    Tensor::from_data(TensorData::new(rows, [count]), device)
}

impl Rows {
    pub fn new(rows: Matrix, device: &Device) -> Self {
        if on_host(device) { Self::Host(rows) } else { Self::Device(tensor(&rows, device)) }
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Host(all) => all.rows(),
            Self::Device(all) => all.dims()[0],
        }
    }

    /// Puts `new` at row `at` and after it: over rows that are there, or else at the very end.
    pub fn write(&mut self, at: usize, new: Tensor<2>) {
        let ([count, cols], appends) = (new.dims(), at == self.count());
        match self {
            Self::Host(all) if appends => all.push(matrix(new).values()),
            Self::Host(all) => {
                all.values_mut()[at * cols..][..count * cols].copy_from_slice(matrix(new).values())
            }
            Self::Device(all) if appends => {
                *all = if at == 0 { new } else { Tensor::cat(vec![all.clone(), new], 0) }
            }
            Self::Device(all) => all.inplace(|all| all.slice_assign([at..at + count, 0..cols], new)),
        }
    }

    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Tensor<2> {
        match self {
            Self::Host(all) => {
                let rows: Vec<usize> = rows.into_iter().collect();
                all.prefetch(rows.iter().copied());
                tensor(&all.select(rows), &Device::flex())
            }
            Self::Device(all) => all.clone().select(0, indices(rows, &all.device())),
        }
    }

    pub fn to_matrix(&self) -> Matrix {
        match self {
            Self::Host(all) => all.clone(),
            Self::Device(all) => matrix(all.clone()),
        }
    }
}
