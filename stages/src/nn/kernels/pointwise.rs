//! Functions of one number, which the default backend would compute one element at a time.

use super::fuse::{self, Forward, Kernel, Tape, View};
use super::simd::{self, vectorised};
use burn::tensor::{Tensor, activation};

pub fn exp(x: Tensor<2>) -> Tensor<2> {
    fuse::apply(Pointwise::Exp, [x])
}

pub fn tanh(x: Tensor<2>) -> Tensor<2> {
    fuse::apply(Pointwise::Tanh, [x])
}

/// `ln(1 + eˣ)`
pub fn softplus(x: Tensor<2>) -> Tensor<2> {
    fuse::apply(Pointwise::Softplus, [x])
}

/// `x / (1 + e⁻ˣ)`
pub fn silu(x: Tensor<2>) -> Tensor<2> {
    fuse::apply(Pointwise::Silu, [x])
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Pointwise {
    Exp,
    Tanh,
    Softplus,
    Silu,
}

#[inline(always)]
fn map(a: &[f32], b: &[f32], f: impl Fn(f32, f32) -> f32) -> Vec<f32> {
    let mut out = vec![0.0; a.len()];
    vectorised(
        #[inline(always)]
        || {
            for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
                *out = f(a, b);
            }
        },
    );
    out
}

impl Kernel<1> for Pointwise {
    fn plain(self, [x]: [Tensor<2>; 1]) -> Tensor<2> {
        match self {
            Self::Exp => x.exp(),
            Self::Tanh => x.tanh(),
            Self::Softplus => -activation::log_sigmoid(-x),
            Self::Silu => activation::silu(x),
        }
    }

    fn forward(self, [View { values: x, cols, .. }]: [View; 1], _: bool) -> Forward {
        let output = match self {
            Self::Exp => map(x, x, |x, _| simd::exp(x)),
            Self::Tanh => map(x, x, |x, _| 1.0 - 2.0 / (simd::exp(2.0 * x) + 1.0)),
            Self::Softplus => map(x, x, |x, _| simd::relu(x) + simd::ln_1p(simd::exp(-x.abs()))),
            Self::Silu => map(x, x, |x, _| x / (1.0 + simd::exp(-x))),
        };
        Forward { output, cols, saved: Vec::new() }
    }

    fn backward(self, tape: Tape<1>, grad: &mut [f32]) -> [Option<Vec<f32>>; 1] {
        [Some(match self {
            Self::Exp => map(grad, tape.output, |g, y| g * y),
            Self::Tanh => map(grad, tape.output, |g, y| g * (1.0 - y * y)),
            Self::Softplus => map(grad, tape.inputs[0].values, |g, x| g / (1.0 + simd::exp(-x))),
            Self::Silu => map(grad, tape.inputs[0].values, |g, x| {
                let gate = 1.0 / (1.0 + simd::exp(-x));
                g * gate * (1.0 + x * (1.0 - gate))
            }),
        })]
    }
}
