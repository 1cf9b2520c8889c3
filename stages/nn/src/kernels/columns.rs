//! Some columns of a matrix, as a matrix of their own. burn's `narrow` gives a view, which every reader would copy again.

use super::fuse::{self, Forward, Kernel, Tape, View};
use burn::tensor::Tensor;

pub fn columns(x: Tensor<2>, start: usize, count: usize) -> Tensor<2> {
    fuse::apply(Columns { start, count }, [x])
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Columns {
    pub start: usize,
    pub count: usize,
}

impl Kernel<1> for Columns {
    fn plain(self, [x]: [Tensor<2>; 1]) -> Tensor<2> {
        x.narrow(1, self.start, self.count)
    }

    fn forward(self, [x]: [View; 1], _: bool) -> Forward {
        let mut output = Vec::with_capacity(x.rows * self.count);
        for row in x.values.chunks_exact(x.cols) {
            output.extend_from_slice(&row[self.start..][..self.count]);
        }
        Forward { output, cols: self.count, saved: Vec::new() }
    }

    fn backward(self, Tape { inputs: [x], .. }: Tape<1>, grad: &mut [f32]) -> [Option<Vec<f32>>; 1] {
        let mut all = vec![0.0; x.values.len()];
        for (row, own) in all.chunks_exact_mut(x.cols).zip(grad.chunks_exact(self.count)) {
            row[self.start..][..self.count].copy_from_slice(own);
        }
        [Some(all)]
    }
}
