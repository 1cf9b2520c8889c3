//! Formulas over the elements of matrices of one shape. Each is written once. On the default backend it becomes
//! one pass over memory and one node of the autodiff graph, and elsewhere it is plain burn operations.

use super::fuse::{self, Forward, Kernel, Tape, View};
use super::real::{Dual, Real};
use super::simd::vectorised;
use burn::tensor::Tensor;

/// Elements are computed this many at a time, into memory that the compiler knows to be apart from the inputs.
const BLOCK: usize = 256;

pub trait Formula<const N: usize>: Copy + std::fmt::Debug + Send + 'static {
    fn of<R: Real>(self, inputs: [R; N]) -> R;
}

/// Defines a function of tensors by a [`Formula`]. Any arguments after a `;` are constants.
#[macro_export]
macro_rules! formula {
    ($(#[$about:meta])* $visible:vis fn $name:ident($($input:ident),+ $(; $($constant:ident),+)?) $body:block) => {
        $(#[$about])*
        $visible fn $name($($input: burn::tensor::Tensor<2>),+ $($(, $constant: f32)+)?) -> burn::tensor::Tensor<2> {
            const INPUTS: usize = [$(stringify!($input)),+].len();

            #[derive(Clone, Copy, Debug)]
            struct Constants { $($($constant: f32),+)? }

            impl $crate::kernels::Formula<INPUTS> for Constants {
                #[inline(always)]
                fn of<R: $crate::kernels::Real>(self, [$($input),+]: [R; INPUTS]) -> R {
                    let Self { $($($constant),+)? } = self;
                    $body
                }
            }
            $crate::kernels::elementwise(Constants { $($($constant),+)? }, [$($input),+])
        }
    };
}

formula! {
    pub fn exp(x) { x.exp() }
}

formula! {
    pub fn tanh(x) { x.tanh() }
}

formula! {
    /// `ln(1 + eˣ)`
    pub fn softplus(x) { x.softplus() }
}

formula! {
    pub fn squared_gap(a, b) { (a - b).square() }
}

pub fn elementwise<const N: usize>(formula: impl Formula<N>, inputs: [Tensor<2>; N]) -> Tensor<2> {
    fuse::apply(Elementwise(formula), inputs)
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Elementwise<F>(pub F);

/// The formula at the element `at` of the inputs, with its derivatives by the first `SLOPES` of them.
// Indices over fixed sizes are what lets the compiler vectorise the loop around this.
#[allow(clippy::needless_range_loop)]
#[inline(always)]
fn at_element<const N: usize, const SLOPES: usize>(
    formula: impl Formula<N>,
    inputs: &[[f32; BLOCK]; N],
    at: usize,
) -> Dual<SLOPES> {
    let mut numbers = [Dual { value: 0.0, slopes: [0.0; SLOPES] }; N];
    for input in 0..N {
        numbers[input].value = inputs[input][at];
        if input < SLOPES {
            numbers[input].slopes[input] = 1.0;
        }
    }
    formula.of(numbers)
}

#[inline(always)]
fn load<const N: usize>(blocks: &mut [[f32; BLOCK]; N], inputs: &[View; N], start: usize, count: usize) {
    for (block, input) in blocks.iter_mut().zip(inputs) {
        block[..count].copy_from_slice(&input.values[start..start + count]);
    }
}

impl<F: Formula<N>, const N: usize> Kernel<N> for Elementwise<F> {
    fn plain(self, inputs: [Tensor<2>; N]) -> Tensor<2> {
        self.0.of(inputs)
    }

    fn forward(self, inputs: [View; N], _: bool) -> Forward {
        let View { rows, cols, .. } = inputs[0];
        assert!(
            inputs.iter().all(|own| (own.rows, own.cols) == (rows, cols)),
            "a formula's inputs differ in shape"
        );
        let mut output = Vec::with_capacity(rows * cols);
        vectorised(
            #[inline(always)]
            || {
                let (mut blocks, mut results) = ([[0.0; BLOCK]; N], [0.0; BLOCK]);
                for start in (0..rows * cols).step_by(BLOCK) {
                    let count = BLOCK.min(rows * cols - start);
                    load(&mut blocks, &inputs, start, count);
                    for (at, result) in results.iter_mut().enumerate() {
                        *result = at_element::<N, 0>(self.0, &blocks, at).value;
                    }
                    output.extend_from_slice(&results[..count]);
                }
            },
        );
        Forward { output, cols, saved: Vec::new() }
    }

    fn backward(self, tape: Tape<N>, grad: &mut [f32]) -> [Option<Vec<f32>>; N] {
        let mut gradients = tape.wanted.map(|wanted| wanted.then(|| Vec::with_capacity(grad.len())));
        vectorised(
            #[inline(always)]
            || {
                let (mut blocks, mut slopes) = ([[0.0; BLOCK]; N], [[0.0; BLOCK]; N]);
                for (block, grad) in grad.chunks(BLOCK).enumerate() {
                    load(&mut blocks, &tape.inputs, block * BLOCK, grad.len());
                    for at in 0..BLOCK {
                        let result = at_element::<N, N>(self.0, &blocks, at);
                        for (all, slope) in slopes.iter_mut().zip(result.slopes) {
                            all[at] = slope;
                        }
                    }
                    for (gradient, slopes) in gradients.iter_mut().zip(&mut slopes) {
                        let Some(gradient) = gradient else { continue };
                        slopes.iter_mut().zip(grad).for_each(|(slope, g)| *slope *= g);
                        gradient.extend_from_slice(&slopes[..grad.len()]);
                    }
                }
            },
        );
        gradients
    }
}
