//! Curves with fixed ends: a straight line, bent by a cubic B-spline.

use crate::arrays::Matrix;
use crate::nn;
use burn::tensor::Tensor;

/// The cubic B-splines on evenly spaced knots, repeated at both ends, at `t` (Cox–de Boor).
fn b_splines(count: usize, t: f32) -> Vec<f32> {
    let knot = |i: usize| (i.clamp(3, count) - 3) as f32 / (count - 3) as f32;
    let span = (3 + (t * (count - 3) as f32) as usize).min(count - 1);
    let mut values: Vec<f32> = (0..count + 3).map(|i| f32::from(i == span)).collect();
    for degree in 1..=3 {
        let ramp =
            |i| if knot(i + degree) > knot(i) { (t - knot(i)) / (knot(i + degree) - knot(i)) } else { 0.0 };
        values = (0..values.len() - 1)
            .map(|i| ramp(i) * values[i] + (1.0 - ramp(i + 1)) * values[i + 1])
            .collect();
    }
    values
}

/// One curve for each row of `from` and `to`, both `[curves, dim]`.
pub struct Curves {
    pub from: Tensor<2>,
    pub to: Tensor<2>,
}

impl Curves {
    /// The points at `segments + 1` even times, as `[times × curves, dim]`. `bends` is
    /// `[coefficients, curves × dim]`, in units of each curve's straight length.
    pub fn points(&self, bends: Tensor<2>, segments: usize) -> Tensor<2> {
        let ([curves, dim], [coefficients, _]) = (self.from.dims(), bends.dims());
        let times = || (0..=segments).map(|i| i as f32 / segments as f32);
        // The first and last splines alone are nonzero at the ends. Leaving them out pins the ends.
        let basis = Matrix::from_rows(
            coefficients,
            times().map(|t| b_splines(coefficients + 2, t)[1..=coefficients].to_vec()),
        );
        let (device, span) = (self.from.device(), self.to.clone() - self.from.clone());
        let length = span.clone().square().sum_dim(1).sqrt().expand([curves, dim]);
        let flat = |x: Tensor<2>| x.reshape([1, curves * dim]);
        let line = nn::column(times(), &device).matmul(flat(span)) + flat(self.from.clone());
        (nn::tensor(&basis, &device).matmul(bends * flat(length)) + line)
            .reshape([(segments + 1) * curves, dim])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn four_splines_are_the_bernstein_polynomials_and_any_number_sum_to_one() {
        for t in [0.0, 0.3, 0.5, 0.99, 1.0f32] {
            let bernstein =
                [(1.0 - t).powi(3), 3.0 * t * (1.0 - t).powi(2), 3.0 * t * t * (1.0 - t), t.powi(3)];
            assert!(b_splines(4, t).iter().zip(bernstein).all(|(a, b)| (a - b).abs() < 1e-6));
            assert!((b_splines(10, t).iter().sum::<f32>() - 1.0).abs() < 1e-6);
        }
    }
}
