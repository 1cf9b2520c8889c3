//! A matrix product, its bias and an optional ReLU.

use super::fuse::{self, Forward, Kernel, Tape, View};
use super::product::{Operand, product};
use super::simd::{relu, vectorised};
use burn::tensor::{Tensor, activation};
use rayon::prelude::*;

/// A long batch is cut into pieces of this many rows, for threads to share.
const SHARD: usize = 320;

/// `x · weight + bias`, through ReLU if asked.
pub fn dense(x: Tensor<2>, weight: Tensor<2>, bias: Tensor<2>, relu: bool) -> Tensor<2> {
    fuse::apply(Dense { relu }, [x, weight, bias])
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Dense {
    pub relu: bool,
}

impl Kernel<3> for Dense {
    fn plain(self, [x, weight, bias]: [Tensor<2>; 3]) -> Tensor<2> {
        let y = x.matmul(weight) + bias;
        if self.relu { activation::relu(y) } else { y }
    }

    fn forward(self, [x, weight, bias]: [View; 3], _: bool) -> Forward {
        let layer = |values: &[f32]| {
            let mut output = product(View { values, rows: values.len() / x.cols, ..x }.into(), weight.into());
            vectorised(
                #[inline(always)]
                || {
                    for row in output.chunks_exact_mut(weight.cols) {
                        for (y, b) in row.iter_mut().zip(bias.values) {
                            *y = if self.relu { relu(*y + b) } else { *y + b };
                        }
                    }
                },
            );
            output
        };
        let output = match x.rows > 2 * SHARD {
            true => x.values.par_chunks(SHARD * x.cols).map(layer).collect::<Vec<_>>().concat(),
            false => layer(x.values),
        };
        Forward { output, cols: weight.cols, saved: Vec::new() }
    }

    fn backward(self, tape: Tape<3>, grad: &mut [f32]) -> [Option<Vec<f32>>; 3] {
        let [x, weight, _] = tape.inputs;
        let mut bias = vec![0.0; weight.cols];
        vectorised(
            #[inline(always)]
            || {
                for (row, output) in
                    grad.chunks_exact_mut(weight.cols).zip(tape.output.chunks_exact(weight.cols))
                {
                    for ((g, &y), sum) in row.iter_mut().zip(output).zip(&mut bias) {
                        *g = if self.relu && y <= 0.0 { 0.0 } else { *g };
                        *sum += *g;
                    }
                }
            },
        );
        let [dx, dweight] = through_product([x, weight], grad, &tape.wanted);
        [dx, dweight, Some(bias)]
    }
}

/// The gradients of `x` and of `weight` that are wanted, given that of their product.
pub(super) fn through_product(
    [x, weight]: [View; 2],
    grad: &[f32],
    wanted: &[bool],
) -> [Option<Vec<f32>>; 2] {
    let grad = Operand::from(View { values: grad, rows: grad.len() / weight.cols, cols: weight.cols });
    [
        wanted[0].then(|| product(grad, Operand::from(weight).transposed())),
        wanted[1].then(|| product(Operand::from(x).transposed(), grad)),
    ]
}
