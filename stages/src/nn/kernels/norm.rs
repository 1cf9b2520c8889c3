//! LayerNorm followed by ReLU.

use super::fuse::{self, Forward, Kernel, Tape, View};
use super::simd::{relu, sum_by, vectorised};
use burn::tensor::{Tensor, activation};

const EPSILON: f32 = 1e-5;

/// Standardises each row, scales and shifts each column, and applies ReLU.
pub fn norm_relu(x: Tensor<2>, gain: Tensor<2>, bias: Tensor<2>) -> Tensor<2> {
    fuse::apply(NormRelu, [x, gain, bias])
}

#[derive(Clone, Copy, Debug)]
pub(super) struct NormRelu;

impl Kernel<3> for NormRelu {
    fn plain(self, [x, gain, bias]: [Tensor<2>; 3]) -> Tensor<2> {
        let centred = x.clone() - x.mean_dim(1);
        let deviation = (centred.clone().square().mean_dim(1) + EPSILON).sqrt();
        activation::relu(centred / deviation * gain + bias)
    }

    fn forward(self, [x, gain, bias]: [View; 3]) -> Forward {
        let (cols, share) = (x.cols, 1.0 / x.cols as f32);
        let (gain, bias) = (&gain.values[..cols], &bias.values[..cols]);
        let mut output = vec![0.0; x.values.len()];
        let mut saved = vec![[0.0; 2]; x.rows];
        vectorised(
            #[inline(always)]
            || {
                // Separate passes let the processor overlap the long dependency chains of many rows.
                for (x, [mean, _]) in x.values.chunks_exact(cols).zip(&mut saved) {
                    *mean = share * sum_by(x, x, |x, _| x);
                }
                for (x, [mean, scale]) in x.values.chunks_exact(cols).zip(&mut saved) {
                    *scale = 1.0 / (share * sum_by(x, x, |x, _| (x - *mean) * (x - *mean)) + EPSILON).sqrt();
                }
                for ((x, y), &[mean, scale]) in
                    x.values.chunks_exact(cols).zip(output.chunks_exact_mut(cols)).zip(&saved)
                {
                    for i in 0..cols {
                        y[i] = relu((x[i] - mean) * scale * gain[i] + bias[i]);
                    }
                }
            },
        );
        Forward { output, cols, saved: saved.into_flattened() }
    }

    fn backward(self, tape: Tape<3>, grad: &mut [f32]) -> [Option<Vec<f32>>; 3] {
        let [x, gain, _] = tape.inputs;
        let (cols, share) = (x.cols, 1.0 / x.cols as f32);
        let (mut dx, mut dgain, mut dbias) = (vec![0.0; grad.len()], vec![0.0; cols], vec![0.0; cols]);
        vectorised(
            #[inline(always)]
            || {
                let (gain, dgain, dbias) = (&gain.values[..cols], &mut dgain[..cols], &mut dbias[..cols]);
                for (row, &[mean, scale]) in tape.saved.as_chunks().0.iter().enumerate() {
                    let at = row * cols;
                    let (x, y) = (&x.values[at..][..cols], &tape.output[at..][..cols]);
                    let (g, dx) = (&mut grad[at..][..cols], &mut dx[at..][..cols]);
                    for i in 0..cols {
                        let passed = if y[i] > 0.0 { g[i] } else { 0.0 };
                        dx[i] = (x[i] - mean) * scale;
                        dgain[i] += passed * dx[i];
                        dbias[i] += passed;
                        g[i] = passed * gain[i];
                    }
                    let (shift, tilt) = (share * sum_by(g, g, |g, _| g), share * sum_by(g, dx, |g, z| g * z));
                    for i in 0..cols {
                        dx[i] = scale * (g[i] - shift - dx[i] * tilt);
                    }
                }
            },
        );
        [Some(dx), Some(dgain), Some(dbias)]
    }
}
