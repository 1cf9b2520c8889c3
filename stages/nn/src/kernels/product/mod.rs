//! The matrix product of the default backend. With AVX-512 it is our own, which packs nothing, adds the bias
//! in registers and can multiply in bfloat16, as `gemm` cannot. Elsewhere it is `gemm`'s.

#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "x86_64")]
mod bf16;
#[cfg(test)]
mod tests;

use super::fuse::View;
use super::simd::{relu, vectorised};

/// How exactly the factors of a product are taken. Their sums are always in `f32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    #[default]
    Full,
    /// Rounded to bfloat16, where the matrices are large and the processor multiplies that faster.
    Rounded,
}

/// A matrix with a stride for each axis, so that transposing it copies nothing. One stride is 1.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    values: &'a [f32],
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a> From<View<'a>> for Operand<'a> {
    fn from(view: View<'a>) -> Self {
        Self::row_major(view.values, [view.rows, view.cols])
    }
}

impl<'a> Operand<'a> {
    fn row_major(values: &'a [f32], [rows, cols]: [usize; 2]) -> Self {
        assert_eq!(values.len(), rows * cols);
        Self { values, shape: [rows, cols], strides: [cols, 1] }
    }

    pub fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }
}

impl Precision {
    /// That of the setting `mixed_precision`.
    pub fn mixed(is_allowed: bool) -> Self {
        if is_allowed { Self::Rounded } else { Self::Full }
    }
}

/// What is done to each row of a product as it is written.
#[derive(Clone, Copy, Default)]
pub struct Finish<'a> {
    pub bias: Option<&'a [f32]>,
    pub relu: bool,
}

impl Finish<'_> {
    fn apply(self, product: &mut [f32]) {
        vectorised(
            #[inline(always)]
            || {
                if let Some(bias) = self.bias {
                    for row in product.chunks_exact_mut(bias.len().max(1)) {
                        row.iter_mut().zip(bias).for_each(|(y, b)| *y += b);
                    }
                }
                if self.relu {
                    product.iter_mut().for_each(|y| *y = relu(*y));
                }
            },
        );
    }
}

/// `a · b`, in row-major order.
pub fn product(a: Operand, b: Operand, finish: Finish, precision: Precision) -> Vec<f32> {
    assert_eq!(a.shape[1], b.shape[0], "the matrices do not fit together");
    assert!(finish.bias.is_none_or(|bias| bias.len() == b.shape[1]), "the bias does not fit the product");
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512f") {
        // SAFETY: the processor has each set of instructions that is used, and the shapes fit.
        return unsafe {
            match precision == Precision::Rounded && bf16::pays(a, b) {
                true => bf16::product(a, b, finish),
                false => avx512::product(a, b, finish),
            }
        };
    }
    let _ = precision;
    portable(a, b, finish)
}

fn portable(a: Operand, b: Operand, finish: Finish) -> Vec<f32> {
    let ([m, k], [_, n]) = (a.shape, b.shape);
    let mut out = Vec::with_capacity(m * n);
    // SAFETY: each operand's shape and strides cover exactly its slice. With `read_dst` off, `gemm`
    // writes all m × n outputs and reads none.
    unsafe {
        #[rustfmt::skip]
        gemm::gemm(
            m, n, k,
            out.as_mut_ptr(), 1, n as isize, false,
            a.values.as_ptr(), a.strides[1] as isize, a.strides[0] as isize,
            b.values.as_ptr(), b.strides[1] as isize, b.strides[0] as isize,
            0.0, 1.0, false, false, false, gemm::Parallelism::None,
        );
        out.set_len(m * n);
    }
    finish.apply(&mut out);
    out
}
