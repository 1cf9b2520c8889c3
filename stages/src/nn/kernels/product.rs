//! The matrix product of the default backend. `gemm` chooses its vector instructions at run time.

use super::fuse::View;

/// A matrix with a stride for each axis, so that transposing it copies nothing.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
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
    pub fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }
}

pub fn product(a: Operand, b: Operand) -> Vec<f32> {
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
