//! A matrix product, its bias and its activation.

use super::fuse::{self, Forward, Kernel, Tape, View};
use super::product::{Finish, Operand, Precision, product};
use super::simd::{sigmoid, vectorised};
use crate::stack;
use burn::tensor::{Tensor, activation};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    None,
    Relu,
    /// `x / (1 + e⁻ˣ)`
    Silu,
}

/// The sum of the rows of `x`, each times its own of the `[1, rows]` `weights`.
pub fn weighted_sum(x: Tensor<2>, weights: Tensor<2>) -> Tensor<2> {
    let zeros = Tensor::zeros([1, x.dims()[1]], &weights.device());
    fuse::apply(Dense { activation: Activation::None, precision: Precision::Full }, [weights, x, zeros])
}

/// The activation of `x · weight + bias`. Outside training, the precision is always full.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dense {
    pub activation: Activation,
    pub precision: Precision,
}

impl Kernel<3> for Dense {
    fn plain(self, [x, weight, bias]: [Tensor<2>; 3]) -> Tensor<2> {
        let rows = x.dims()[0];
        let y = stack::product(x, weight) + stack::for_rows(bias, rows);
        match self.activation {
            Activation::None => y,
            Activation::Relu => activation::relu(y),
            Activation::Silu => activation::silu(y),
        }
    }

    /// It saves the slopes of SiLU.
    fn forward(self, [x, weight, bias]: [View; 3], taped: bool) -> Forward {
        let finish = Finish { bias: Some(bias.values), relu: self.activation == Activation::Relu };
        let precision = if taped { self.precision } else { Precision::Full };
        let mut output = product(x.into(), weight.into(), finish, precision);
        let saved = if self.activation == Activation::Silu { silu(&mut output, taped) } else { Vec::new() };
        Forward { output, cols: weight.cols, saved }
    }

    fn backward(self, tape: Tape<3>, grad: &mut [f32]) -> [Option<Vec<f32>>; 3] {
        let [x, weight, _] = tape.inputs;
        vectorised(
            #[inline(always)]
            || match self.activation {
                Activation::None => {}
                Activation::Relu => {
                    grad.iter_mut().zip(tape.output).for_each(|(g, &y)| *g = if y <= 0.0 { 0.0 } else { *g });
                }
                Activation::Silu => grad.iter_mut().zip(tape.saved).for_each(|(g, slope)| *g *= slope),
            },
        );
        let [dx, dweight] = through_product([x, weight], grad, &tape.wanted, self.precision);
        let dbias = tape.wanted[2].then(|| {
            let ones = vec![1.0; x.rows];
            let ones = View { values: &ones, rows: 1, cols: x.rows };
            let grad = View { values: grad, rows: x.rows, cols: weight.cols };
            product(ones.into(), grad.into(), Finish::default(), Precision::Full)
        });
        [dx, dweight, dbias]
    }
}

/// Applies SiLU in place, and returns its slopes if they are `wanted`.
fn silu(values: &mut [f32], wanted: bool) -> Vec<f32> {
    let mut slopes = Vec::with_capacity(if wanted { values.len() } else { 0 });
    vectorised(
        #[inline(always)]
        || {
            let mut block = [0.0; 512];
            for values in values.chunks_mut(block.len()) {
                for (x, slope) in values.iter_mut().zip(&mut block) {
                    let gate = sigmoid(*x);
                    *x *= gate;
                    *slope = gate + *x * (1.0 - gate);
                }
                if wanted {
                    slopes.extend_from_slice(&block[..values.len()]);
                }
            }
        },
    );
    slopes
}

/// The gradients of `x` and of `weight` that are wanted, given that of their product.
pub(super) fn through_product(
    [x, weight]: [View; 2],
    grad: &[f32],
    wanted: &[bool],
    precision: Precision,
) -> [Option<Vec<f32>>; 2] {
    let grad = Operand::from(View { values: grad, rows: grad.len() / weight.cols, cols: weight.cols });
    [
        wanted[0].then(|| product(grad, Operand::from(weight).transposed(), Finish::default(), precision)),
        wanted[1].then(|| product(Operand::from(x).transposed(), grad, Finish::default(), precision)),
    ]
}
