//! A matrix product, its bias and an optional ReLU.

use super::fuse::{self, Forward, Kernel, Tape, View};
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

    fn forward(self, [x, weight, bias]: [View; 3]) -> Forward {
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
                if self.relu {
                    for (g, &y) in grad.iter_mut().zip(tape.output) {
                        *g = if y > 0.0 { *g } else { 0.0 };
                    }
                }
                for row in grad.chunks_exact(weight.cols).filter(|_| tape.wanted[2]) {
                    bias.iter_mut().zip(row).for_each(|(sum, g)| *sum += g);
                }
            },
        );
        let grad = Operand::from(View { values: grad, rows: x.rows, cols: weight.cols });
        [
            tape.wanted[0].then(|| product(grad, Operand::from(weight).transposed())),
            tape.wanted[1].then(|| product(Operand::from(x).transposed(), grad)),
            Some(bias),
        ]
    }
}

/// A matrix with a stride for each axis, so that transposing it copies nothing.
#[derive(Clone, Copy)]
struct Operand<'a> {
    values: &'a [f32],
    shape: [usize; 2],
    strides: [isize; 2],
}

impl<'a> From<View<'a>> for Operand<'a> {
    fn from(view: View<'a>) -> Self {
        assert_eq!(view.values.len(), view.rows * view.cols);
        Self { values: view.values, shape: [view.rows, view.cols], strides: [view.cols as isize, 1] }
    }
}

impl Operand<'_> {
    fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }
}

fn product(a: Operand, b: Operand) -> Vec<f32> {
    let ([m, k], [inner, n]) = (a.shape, b.shape);
    assert_eq!(k, inner, "the matrices do not fit together");
    let mut out = Vec::with_capacity(m * n);
    // SAFETY: each operand's shape and strides cover exactly its slice. With `read_dst` off, `gemm`
    // writes all m × n outputs and reads none.
    unsafe {
        #[rustfmt::skip]
        gemm::gemm(
            m, n, k,
            out.as_mut_ptr(), 1, n as isize, false,
            a.values.as_ptr(), a.strides[1], a.strides[0],
            b.values.as_ptr(), b.strides[1], b.strides[0],
            0.0, 1.0, false, false, false, gemm::Parallelism::None,
        );
        out.set_len(m * n);
    }
    out
}
