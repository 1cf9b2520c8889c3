//! A dense layer, LayerNorm and ReLU.

use super::dense::through_product;
use super::fuse::{Forward, Kernel, Tape, View};
use super::product::{Finish, Precision, product};
use super::simd::{dot, relu, sum, with_simd};
use crate::{LayerNorm, stack};
use burn::tensor::{Tensor, activation};

/// Standardises each row of `x · weight + bias`, scales and shifts each column, and applies ReLU.
#[derive(Clone, Copy, Debug)]
pub(super) struct DenseNormRelu(pub Precision);

impl Kernel<5> for DenseNormRelu {
    fn plain(self, [x, weight, bias, gain, shift]: [Tensor<2>; 5]) -> Tensor<2> {
        let [bias, gain, shift] = [bias, gain, shift].map(|own| stack::for_rows(own, x.dims()[0]));
        let x = stack::product(x, weight) + bias;
        let centred = x.clone() - x.mean_dim(1);
        let deviation = (centred.clone().square().mean_dim(1) + LayerNorm::EPSILON).sqrt();
        activation::relu(centred / deviation * gain + shift)
    }

    /// It saves the centred rows, and then what each is scaled by.
    fn forward(self, [x, weight, bias, gain, shift]: [View; 5], taped: bool) -> Forward {
        let cols = weight.cols;
        let finish = Finish { bias: Some(bias.values), relu: false };
        let mut output = product(x.into(), weight.into(), finish, self.0);
        let mut saved = Vec::with_capacity(if taped { x.rows * (cols + 1) } else { 0 });
        let scales = standardise(&mut output, cols, taped.then_some(&mut saved), gain.values, shift.values);
        if taped {
            saved.extend(scales);
        }
        Forward { output, cols, saved }
    }

    fn backward(self, tape: Tape<5>, grad: &mut [f32]) -> [Option<Vec<f32>>; 5] {
        let [x, weight, _, gain, _] = tape.inputs;
        let cols = weight.cols;
        // Under the lesser of two critics, half the rows of each have no gradient, and need no work.
        let live: Vec<usize> = (0..x.rows)
            .filter(|row| tape.wanted[1] || grad[row * cols..][..cols].iter().any(|&g| g != 0.0))
            .collect();
        for (place, row) in live.iter().enumerate().filter(|(place, row)| place != *row) {
            grad.copy_within(row * cols..(row + 1) * cols, place * cols);
        }
        let grad = &mut grad[..live.len() * cols];
        let [dbias, dgain, dshift] = through_norm(grad, &live, tape.output, tape.saved, gain.values);
        let [dx, dweight] = through_product([x, weight], grad, &tape.wanted, self.0);
        let spread = |packed: Vec<f32>| {
            let mut all = vec![0.0; x.values.len()];
            for (row, own) in live.iter().zip(packed.chunks(x.cols)) {
                all[row * x.cols..][..x.cols].copy_from_slice(own);
            }
            all
        };
        let dx = if live.len() < x.rows { dx.map(spread) } else { dx };
        [dx, dweight, Some(dbias), Some(dgain), Some(dshift)]
    }
}

/// Rows go through each pass this many at a time, so that the processor overlaps their long sums.
const TOGETHER: usize = 8;

with_simd! {
    /// Turns a product's rows into the layer's output, and returns one over each row's deviation.
    fn standardise<'a>(simd, rows: &'a mut [f32], cols: usize, centred: Option<&'a mut Vec<f32>>, gain: &'a [f32], shift: &'a [f32]) -> Vec<f32> {
        let (share, mut centred) = (1.0 / cols as f32, centred);
        let mut scales = vec![0.0; rows.len() / cols];
        for (rows, scales) in rows.chunks_mut(TOGETHER * cols).zip(scales.chunks_mut(TOGETHER)) {
            for row in rows.chunks_exact_mut(cols) {
                let mean = share * sum(simd, row);
                row.iter_mut().for_each(|y| *y -= mean);
            }
            if let Some(centred) = &mut centred {
                centred.extend_from_slice(rows);
            }
            for (row, scale) in rows.chunks_exact(cols).zip(&mut *scales) {
                *scale = 1.0 / (share * dot(simd, row, row) + LayerNorm::EPSILON).sqrt();
            }
            for (row, &scale) in rows.chunks_exact_mut(cols).zip(&*scales) {
                for ((y, gain), shift) in row.iter_mut().zip(gain).zip(shift) {
                    *y = relu(*y * scale * gain + shift);
                }
            }
        }
        scales
    }
}

with_simd! {
    /// Turns the gradient of the output's `live` rows into the product's, and returns those of the bias, gain and shift.
    fn through_norm<'a>(simd, grad: &'a mut [f32], live: &'a [usize], output: &'a [f32], saved: &'a [f32], gain: &'a [f32]) -> [Vec<f32>; 3] {
        let (cols, share) = (gain.len(), 1.0 / gain.len() as f32);
        let (centred, scales) = saved.split_at(output.len());
        let [mut dbias, mut dgain, mut dshift] = [(); 3].map(|()| vec![0.0; cols]);
        for (grads, live) in grad.chunks_mut(TOGETHER * cols).zip(live.chunks(TOGETHER)) {
            let mut fits = [(0.0, 0.0); TOGETHER];
            for ((g, &row), fit) in grads.chunks_exact_mut(cols).zip(live).zip(&mut fits) {
                let (c, y, scale) = (&centred[row * cols..][..cols], &output[row * cols..][..cols], scales[row]);
                let sums = dgain.iter_mut().zip(&mut dshift);
                for ((((g, c), &y), gain), (dgain, dshift)) in g.iter_mut().zip(c).zip(y).zip(gain).zip(sums) {
                    let passed = if y > 0.0 { *g } else { 0.0 };
                    *dgain += passed * c * scale;
                    *dshift += passed;
                    *g = passed * gain;
                }
                *fit = (share * sum(simd, g), share * dot(simd, g, c) * scale * scale);
            }
            for ((g, &row), (level, tilt)) in grads.chunks_exact_mut(cols).zip(live).zip(fits) {
                let scale = scales[row];
                for ((g, c), dbias) in g.iter_mut().zip(&centred[row * cols..]).zip(&mut dbias) {
                    *g = scale * (*g - level - c * tilt);
                    *dbias += *g;
                }
            }
        }
        [dbias, dgain, dshift]
    }
}
