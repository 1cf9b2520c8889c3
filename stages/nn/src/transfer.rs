//! Moving numbers between host memory and a device.

use burn::tensor::{Device, Int, Tensor, TensorData};
use gelato_base::arrays::Matrix;
use rayon::prelude::*;
use std::ops::Range;

pub fn tensor(matrix: &Matrix, device: &Device) -> Tensor<2> {
    Tensor::from_data(TensorData::new(matrix.values().to_vec(), [matrix.rows(), matrix.cols()]), device)
}

/// A tensor of shape `[n, 1]`.
pub fn column(values: impl IntoIterator<Item = f32>, device: &Device) -> Tensor<2> {
    tensor(&Matrix::new(values.into_iter().collect::<Vec<_>>(), 1), device)
}

/// Row numbers, as a tensor.
pub fn indices(rows: impl IntoIterator<Item = usize>, device: &Device) -> Tensor<1, Int> {
    let rows: Vec<i32> = rows.into_iter().map(|row| row as i32).collect();
    let count = rows.len();
    Tensor::from_data(TensorData::new(rows, [count]), device)
}

/// A quantity to log.
pub fn number(value: f32) -> Tensor<1> {
    column([value], &Device::flex()).reshape([1])
}

pub fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.try_into_vec_as().expect("a float tensor can be read back")
}

pub fn scalar<const D: usize>(tensor: Tensor<D>) -> f32 {
    tensor.into_scalar()
}

pub fn matrix(tensor: Tensor<2>) -> Matrix {
    let [_, cols] = tensor.dims();
    Matrix::new(values(tensor), cols)
}

/// Computes a `[rows, cols]` table in parallel. The shards are fixed, so the bytes do not depend on
/// the number of threads.
pub fn map_rows(rows: usize, cols: usize, f: impl Fn(Range<usize>) -> Tensor<2> + Sync) -> Matrix {
    const SHARD: usize = 512;
    let mut out = vec![0.0; rows * cols];
    out.par_chunks_mut(SHARD * cols).enumerate().for_each(|(shard, out)| {
        let start = shard * SHARD;
        out.copy_from_slice(&values(f(start..start + out.len() / cols)));
    });
    Matrix::new(out, cols)
}
