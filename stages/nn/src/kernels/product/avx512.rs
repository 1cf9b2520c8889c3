//! The product in AVX-512. A tile of the result stays in registers while a few rows of `a` meet up to
//! 64 columns of `b`. Every sum is taken in the same order, so a row's result does not depend on its batch.

use super::{Finish, Operand, portable};
use std::arch::x86_64::*;

pub(super) const LANES: usize = 16;
/// The widest tile, in vectors.
const WIDEST: usize = 4;
/// Where `b` has more numbers than this, it outgrows the cache, and packing pays.
pub(super) const LARGEST: usize = 512 * 512;

/// Adds the products of two vectors to a third.
pub(super) trait Multiply {
    unsafe fn add(sums: __m512, a: __m512, b: __m512) -> __m512;
}

struct Floats;

impl Multiply for Floats {
    #[inline(always)]
    unsafe fn add(sums: __m512, a: __m512, b: __m512) -> __m512 {
        // SAFETY: the caller has AVX-512.
        unsafe { _mm512_fmadd_ps(a, b, sums) }
    }
}

/// The first `count` lanes.
#[inline(always)]
pub(super) fn first(count: usize) -> __mmask16 {
    ((1u32 << count.min(LANES)) - 1) as __mmask16
}

/// # Safety
/// The shapes of the operands and of the bias must fit together.
#[target_feature(enable = "avx512f")]
pub(super) unsafe fn product(a: Operand, b: Operand, finish: Finish) -> Vec<f32> {
    let ([m, k], [_, n]) = (a.shape, b.shape);
    // `gemm` has a faster way to multiply rows by one column.
    if k * n > LARGEST || (n == 1 && k > 1 && a.strides[1] == 1) {
        return portable(a, b, finish);
    }
    // A narrow result would leave most lanes empty.
    if 2 * n <= LANES && m > LANES && k > 1 && a.strides[0] == 1 {
        // SAFETY: the transposes fit together as the operands do.
        let sideways = unsafe { tiled::<Floats>(b.transposed(), a.transposed(), Finish::default()) };
        let mut out = transpose(&sideways, [n, m]);
        finish.apply(&mut out);
        return out;
    }
    // SAFETY: the caller vouches for the shapes.
    unsafe { tiled::<Floats>(a, b, finish) }
}

/// The transpose of a row-major matrix.
#[target_feature(enable = "avx512f")]
fn transpose(values: &[f32], [rows, cols]: [usize; 2]) -> Vec<f32> {
    assert_eq!(values.len(), rows * cols);
    let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    let mut out = Vec::<f32>::with_capacity(rows * cols);
    for top in (0..rows).step_by(LANES) {
        for left in (0..cols).step_by(LANES) {
            let mut block = [_mm512_setzero_ps(); LANES];
            for (i, vector) in block.iter_mut().enumerate() {
                let lanes = if top + i < rows { first(cols - left) } else { 0 };
                // SAFETY: only the lanes that lie in the matrix are read.
                *vector = unsafe {
                    _mm512_maskz_loadu_ps(lanes, values.as_ptr().wrapping_add((top + i) * cols + left))
                };
            }
            // Four perfect shuffles of 16 × 16 numbers transpose them.
            for _ in 0..4 {
                let before = block;
                for i in 0..LANES / 2 {
                    block[2 * i] = _mm512_permutex2var_ps(before[i], low, before[i + 8]);
                    block[2 * i + 1] = _mm512_permutex2var_ps(before[i], high, before[i + 8]);
                }
            }
            for (i, vector) in block.into_iter().enumerate() {
                let lanes = if left + i < cols { first(rows - top) } else { 0 };
                // SAFETY: only the lanes that lie in the transpose are written.
                unsafe {
                    _mm512_mask_storeu_ps(
                        out.as_mut_ptr().wrapping_add((left + i) * rows + top),
                        lanes,
                        vector,
                    )
                };
            }
        }
    }
    // SAFETY: the blocks cover the matrix.
    unsafe { out.set_len(rows * cols) };
    out
}

/// # Safety
/// The processor must have the instructions of `M`, and the shapes must fit together.
#[inline(always)]
pub(super) unsafe fn tiled<M: Multiply>(a: Operand, b: Operand, finish: Finish) -> Vec<f32> {
    let ([m, k], [_, n]) = (a.shape, b.shape);
    // SAFETY: the caller has AVX-512.
    let turned = (b.strides[1] != 1).then(|| unsafe { transpose(b.values, [n, k]) });
    let b = turned.as_deref().unwrap_or(b.values);
    let mut out = Vec::<f32>::with_capacity(m * n);
    let mut left = 0;
    while left < n {
        // Panels of nearly equal width: 13 vectors are taken as 4, 3, 3 and 3.
        let vectors = (n - left).div_ceil(LANES);
        let width = vectors.div_ceil(vectors.div_ceil(WIDEST));
        let panel = Panel { a, b, out: out.as_mut_ptr(), cols: n, left, finish };
        // SAFETY: each of the panel's vectors starts within the result's columns.
        unsafe {
            match width {
                1 => panel.fill::<M, 8, 1>(),
                2 => panel.fill::<M, 8, 2>(),
                3 => panel.fill::<M, 8, 3>(),
                _ => panel.fill::<M, 6, 4>(),
            }
        }
        left += width * LANES;
    }
    // SAFETY: the panels cover the result.
    unsafe { out.set_len(m * n) };
    out
}

/// Some columns of a product, from `left` on. Both `b` and `out` are row-major, with `cols` columns.
#[derive(Clone, Copy)]
struct Panel<'a> {
    a: Operand<'a>,
    b: &'a [f32],
    out: *mut f32,
    cols: usize,
    left: usize,
    finish: Finish<'a>,
}

impl Panel<'_> {
    #[inline(always)]
    unsafe fn fill<M: Multiply, const ROWS: usize, const VECTORS: usize>(self) {
        let rows = self.a.shape[0];
        // SAFETY: each tile lies within the rows. The last may overlap the one before it.
        unsafe {
            if rows < ROWS {
                for top in 0..rows {
                    self.tile::<M, 1, VECTORS>(top);
                }
            } else {
                for top in (0..rows).step_by(ROWS) {
                    self.tile::<M, ROWS, VECTORS>(top.min(rows - ROWS));
                }
            }
        }
    }

    // Indices over fixed sizes are what lets the compiler keep the tile in registers.
    #[allow(clippy::needless_range_loop)]
    #[inline(always)]
    unsafe fn tile<M: Multiply, const ROWS: usize, const VECTORS: usize>(self, top: usize) {
        let Self { a, b, out, cols, left, finish } = self;
        let last = first(cols - left - (VECTORS - 1) * LANES);
        let lanes = |vector: usize| if vector + 1 == VECTORS { last } else { first(LANES) };
        // SAFETY: the tile's rows lie within `a` and `out`, and lanes beyond the last column are masked.
        unsafe {
            let mut start = [_mm512_setzero_ps(); VECTORS];
            if let Some(bias) = finish.bias {
                for v in 0..VECTORS {
                    start[v] = _mm512_maskz_loadu_ps(lanes(v), bias.as_ptr().add(left + v * LANES));
                }
            }
            let mut sums = [start; ROWS];
            let (mut from_a, mut from_b) =
                (a.values.as_ptr().wrapping_add(top * a.strides[0]), b.as_ptr().wrapping_add(left));
            for _ in 0..a.shape[1] {
                let mut factors = start;
                for v in 0..VECTORS {
                    factors[v] = _mm512_maskz_loadu_ps(lanes(v), from_b.add(v * LANES));
                }
                for row in 0..ROWS {
                    let factor = _mm512_set1_ps(*from_a.add(row * a.strides[0]));
                    for v in 0..VECTORS {
                        sums[row][v] = M::add(sums[row][v], factor, factors[v]);
                    }
                }
                (from_a, from_b) = (from_a.wrapping_add(a.strides[1]), from_b.wrapping_add(cols));
            }
            // `max` gives its second argument where either is NaN, so a broken network is noticed.
            let floor = _mm512_set1_ps(if finish.relu { 0.0 } else { f32::NEG_INFINITY });
            for row in 0..ROWS {
                for v in 0..VECTORS {
                    let place = out.add((top + row) * cols + left + v * LANES);
                    _mm512_mask_storeu_ps(place, lanes(v), _mm512_max_ps(floor, sums[row][v]));
                }
            }
        }
    }
}
