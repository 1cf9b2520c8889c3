//! A dense layer, LayerNorm and ReLU.

use super::dense::through_product;
use super::fuse::{self, Forward, Kernel, Tape, View};
use super::product::product;
use super::simd::{relu, sum_by, vectorised};
use burn::tensor::{Tensor, activation};

const EPSILON: f32 = 1e-5;

/// Standardises each row of `x · weight + bias`, scales and shifts each column, and applies ReLU.
pub fn dense_norm_relu(
    x: Tensor<2>,
    [weight, bias]: [Tensor<2>; 2],
    [gain, shift]: [Tensor<2>; 2],
) -> Tensor<2> {
    fuse::apply(DenseNormRelu, [x, weight, bias, gain, shift])
}

#[derive(Clone, Copy, Debug)]
pub(super) struct DenseNormRelu;

impl Kernel<5> for DenseNormRelu {
    fn plain(self, [x, weight, bias, gain, shift]: [Tensor<2>; 5]) -> Tensor<2> {
        let x = x.matmul(weight) + bias;
        let centred = x.clone() - x.mean_dim(1);
        let deviation = (centred.clone().square().mean_dim(1) + EPSILON).sqrt();
        activation::relu(centred / deviation * gain + shift)
    }

    /// It saves each standardised row, followed by what it was scaled by.
    fn forward(self, [x, weight, bias, gain, shift]: [View; 5], taped: bool) -> Forward {
        let (cols, share) = (weight.cols, 1.0 / weight.cols as f32);
        let mut saved = Vec::with_capacity(if taped { x.rows * (cols + 1) } else { 0 });
        let mut output = product(x.into(), weight.into());
        vectorised(
            #[inline(always)]
            || {
                for rows in output.chunks_mut(8 * cols) {
                    // Separate passes let the processor overlap the long dependency chains of several rows.
                    let (mut means, mut scales) = ([0.0; 8], [0.0; 8]);
                    for (y, mean) in rows.chunks_exact(cols).zip(&mut means) {
                        *mean = share * sum_by(y, bias.values, |y, b| y + b);
                    }
                    for ((y, mean), scale) in rows.chunks_exact(cols).zip(means).zip(&mut scales) {
                        *scale = 1.0
                            / (share * sum_by(y, bias.values, |y, b| (y + b - mean) * (y + b - mean))
                                + EPSILON)
                                .sqrt();
                    }
                    for ((y, mean), scale) in rows.chunks_exact_mut(cols).zip(means).zip(scales) {
                        y.iter_mut().zip(bias.values).for_each(|(y, b)| *y = (*y + b - mean) * scale);
                        if taped {
                            saved.extend_from_slice(y);
                            saved.push(scale);
                        }
                        y.iter_mut()
                            .zip(gain.values)
                            .zip(shift.values)
                            .for_each(|((y, gain), shift)| *y = relu(*y * gain + shift));
                    }
                }
            },
        );
        Forward { output, cols, saved }
    }

    fn backward(self, tape: Tape<5>, grad: &mut [f32]) -> [Option<Vec<f32>>; 5] {
        let [x, weight, _, gain, shift] = tape.inputs;
        let (cols, share) = (weight.cols, 1.0 / weight.cols as f32);
        // Under the lesser of two critics, half the rows of each have no gradient, and need no work.
        let live: Vec<usize> = (0..x.rows)
            .filter(|row| tape.wanted[1] || grad[row * cols..][..cols].iter().any(|&g| g != 0.0))
            .collect();
        for (place, row) in live.iter().enumerate().filter(|(place, row)| place != *row) {
            grad.copy_within(row * cols..(row + 1) * cols, place * cols);
        }
        let grad = &mut grad[..live.len() * cols];
        let [mut dbias, mut dgain, mut dshift] = [(); 3].map(|()| vec![0.0; cols]);
        vectorised(
            #[inline(always)]
            || {
                for (g, saved) in
                    grad.chunks_exact_mut(cols).zip(live.iter().map(|row| &tape.saved[row * (cols + 1)..]))
                {
                    let (z, scale) = (&saved[..cols], saved[cols]);
                    for (((g, z), gain), shift) in g.iter_mut().zip(z).zip(gain.values).zip(shift.values) {
                        *g = if z * gain + shift > 0.0 { *g } else { 0.0 };
                    }
                    if tape.wanted[3] || tape.wanted[4] {
                        dgain.iter_mut().zip(&*g).zip(z).for_each(|((sum, g), z)| *sum += g * z);
                        dshift.iter_mut().zip(&*g).for_each(|(sum, g)| *sum += g);
                    }
                    g.iter_mut().zip(gain.values).for_each(|(g, gain)| *g *= gain);
                    let (level, tilt) = (share * sum_by(g, g, |g, _| g), share * sum_by(g, z, |g, z| g * z));
                    for ((g, z), sum) in g.iter_mut().zip(z).zip(&mut dbias) {
                        *g = scale * (*g - level - z * tilt);
                        *sum += *g;
                    }
                }
            },
        );
        let [dx, dweight] = through_product([x, weight], grad, &tape.wanted);
        let spread = |packed: Vec<f32>| {
            let mut all = vec![0.0; x.values.len()];
            live.iter()
                .zip(packed.chunks(x.cols))
                .for_each(|(row, own)| all[row * x.cols..][..x.cols].copy_from_slice(own));
            all
        };
        [
            if live.len() < x.rows { dx.map(spread) } else { dx },
            dweight,
            Some(dbias),
            Some(dgain),
            Some(dshift),
        ]
    }
}
