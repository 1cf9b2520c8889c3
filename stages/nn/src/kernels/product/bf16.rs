//! The product of factors rounded to bfloat16. One instruction multiplies two pairs of them in the time of one
//! `f32`, so each two terms of a sum are put into one word, and the words go through the usual tiles.

use super::avx512::{LANES, LARGEST, Multiply, first, tiled};
use super::{Finish, Operand};
use std::arch::x86_64::*;
use std::mem::transmute;
use std::sync::LazyLock;

/// With fewer rows, columns or terms than this, rounding the factors takes as long as it saves.
const SMALLEST: usize = 64;

/// Intel's processors have the instruction too, but it has only been measured to be faster on AMD's.
static IS_FASTER: LazyLock<bool> = LazyLock::new(|| {
    let is_amd = __cpuid(0).ebx.to_le_bytes() == *b"Auth";
    is_amd && is_x86_feature_detected!("avx512bf16") && is_x86_feature_detected!("avx512bw")
});

pub(super) fn pays(a: Operand, b: Operand) -> bool {
    let ([m, k], [_, n]) = (a.shape, b.shape);
    m.min(k).min(n) >= SMALLEST && k * n <= 2 * LARGEST && *IS_FASTER
}

struct Pairs;

impl Multiply for Pairs {
    #[inline(always)]
    unsafe fn add(sums: __m512, a: __m512, b: __m512) -> __m512 {
        // SAFETY: the caller has the instruction, and any bits are pairs of bfloat16.
        unsafe { _mm512_dpbf16_ps(sums, transmute::<__m512, __m512bh>(a), transmute::<__m512, __m512bh>(b)) }
    }
}

/// # Safety
/// The shapes of the operands and of the bias must fit together.
#[target_feature(enable = "avx512f,avx512bw,avx512bf16")]
pub(super) unsafe fn product(a: Operand, b: Operand, finish: Finish) -> Vec<f32> {
    let words = [a, b.transposed()].map(|operand| paired(operand));
    let halved = |words, Operand { shape: [rows, terms], strides, .. }: Operand| match strides[1] {
        1 => Operand::row_major(words, [rows, terms.div_ceil(2)]),
        _ => Operand::row_major(words, [terms.div_ceil(2), rows]).transposed(),
    };
    // SAFETY: both operands have lost the same number of terms.
    unsafe { tiled::<Pairs>(halved(&words[0], a), halved(&words[1], b.transposed()).transposed(), finish) }
}

/// One word for each two neighbours in a row, stored in the operand's own order. An odd one out is paired with 0.
#[target_feature(enable = "avx512f,avx512bw,avx512bf16")]
fn paired(Operand { values, shape: [rows, terms], strides }: Operand) -> Vec<f32> {
    let pairs = terms.div_ceil(2);
    let mut words = Vec::<f32>::with_capacity(rows * pairs);
    let (from, to) = (values.as_ptr(), words.as_mut_ptr());
    // SAFETY: only the lanes that lie in the operand are read, and each word is written once.
    unsafe {
        let load = |at: usize, count: usize| _mm512_maskz_loadu_ps(first(count), from.wrapping_add(at));
        if strides[1] == 1 {
            for row in 0..rows {
                for term in (0..terms).step_by(2 * LANES) {
                    let (at, rest) = (row * terms + term, terms - term);
                    let rounded =
                        _mm512_cvtne2ps_pbh(load(at + LANES, rest.saturating_sub(LANES)), load(at, rest));
                    let place = to.add(row * pairs + term / 2);
                    _mm512_mask_storeu_ps(
                        place,
                        first(rest.div_ceil(2)),
                        transmute::<__m512bh, __m512>(rounded),
                    );
                }
            }
        } else {
            let order: [u16; 2 * LANES] = std::array::from_fn(|i| (i / 2 + i % 2 * LANES) as u16);
            let interleave = transmute::<[u16; 2 * LANES], __m512i>(order);
            for pair in 0..pairs {
                for row in (0..rows).step_by(LANES) {
                    let (at, rest) = (2 * pair * rows + row, rows - row);
                    let second = load(at + rows, if 2 * pair + 1 < terms { rest } else { 0 });
                    let rounded = transmute::<__m512bh, __m512i>(_mm512_cvtne2ps_pbh(second, load(at, rest)));
                    let together = _mm512_castsi512_ps(_mm512_permutexvar_epi16(interleave, rounded));
                    _mm512_mask_storeu_ps(to.add(pair * rows + row), first(rest), together);
                }
            }
        }
        words.set_len(rows * pairs);
    }
    words
}
