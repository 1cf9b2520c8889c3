//! Curves with fixed ends: a line through waypoints, bent by a cubic B-spline.

use burn::tensor::{Device, Int, Tensor};
use gelato_base::arrays::Matrix;
use gelato_nn as nn;

/// Takes points `[rows, dim]` to their images, between which lengths are ordinary ones.
pub type Map<'a> = &'a dyn Fn(Tensor<2>) -> Tensor<2>;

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

fn times(segments: usize) -> impl Iterator<Item = f32> {
    (0..=segments).map(move |i| i as f32 / segments as f32)
}

/// Each spline at each of `segments + 1` even times, as `[times, coefficients]`. The first and last
/// splines alone are nonzero at the ends, so leaving them out pins the ends.
pub(super) fn basis(coefficients: usize, segments: usize) -> Matrix {
    let inner = |t| b_splines(coefficients + 2, t)[1..=coefficients].to_vec();
    Matrix::from_rows(coefficients, times(segments).map(inner))
}

#[derive(Clone)]
pub struct Curves {
    /// `[waypoints, curves × dim]`, passed at even times.
    waypoints: Tensor<2>,
    /// `[coefficients, curves × dim]`
    bends: Option<Tensor<2>>,
    pub count: usize,
    pub dim: usize,
}

impl Curves {
    /// The straight line from each row of `from` to that of `to`.
    pub fn straight(from: Tensor<2>, to: Tensor<2>) -> Self {
        let [count, dim] = from.dims();
        Self { waypoints: Tensor::cat(vec![from, to], 0).reshape([2, count * dim]), bends: None, count, dim }
    }

    /// One curve through two or more points.
    pub fn through(waypoints: Tensor<2>) -> Self {
        Self { dim: waypoints.dims()[1], waypoints, bends: None, count: 1 }
    }

    pub fn device(&self) -> Device {
        self.waypoints.device()
    }

    /// `bends` is `[curves, coefficients × dim]`.
    pub(super) fn bent(&self, bends: Tensor<2>) -> Self {
        let coefficients = bends.dims()[1] / self.dim;
        let bends = bends.reshape([self.count, coefficients, self.dim]).swap_dims(0, 1);
        Self { bends: Some(bends.reshape([coefficients, self.count * self.dim])), ..self.clone() }
    }

    /// Some of the curves, unbent.
    pub(super) fn select(&self, curves: Tensor<1, Int>) -> Self {
        let ([stops, _], [count]) = (self.waypoints.dims(), curves.dims());
        let waypoints = self.waypoints.clone().reshape([stops, self.count, self.dim]).select(1, curves);
        Self { waypoints: waypoints.reshape([stops, count * self.dim]), bends: None, count, dim: self.dim }
    }

    /// The points at `segments + 1` even times, as `[times × curves, dim]`.
    pub fn points(&self, segments: usize) -> Tensor<2> {
        let (device, stops) = (self.waypoints.device(), self.waypoints.dims()[0]);
        let shares =
            |t: f32| (0..stops).map(move |i| (1.0 - (t * (stops - 1) as f32 - i as f32).abs()).max(0.0));
        let shares = Matrix::new(times(segments).flat_map(shares).collect::<Vec<_>>(), stops);
        let mut points = nn::tensor(&shares, &device).matmul(self.waypoints.clone());
        if let Some(bends) = &self.bends {
            points = nn::tensor(&basis(bends.dims()[0], segments), &device).matmul(bends.clone()) + points;
        }
        points.reshape([(segments + 1) * self.count, self.dim])
    }

    /// The squared length of each segment of each curve's image, as `[segments, curves]`.
    fn squares(&self, map: Map, segments: usize) -> Tensor<2> {
        let (image, rows) = (map(self.points(segments)), segments * self.count);
        let steps = image.clone().narrow(0, self.count, rows) - image.narrow(0, 0, rows);
        steps.square().sum_dim(1).reshape([segments, self.count])
    }

    /// Each image's energy `[1, curves]`, which is least at a geodesic of even speed (Equation 1).
    pub fn energies(&self, map: Map, segments: usize) -> Tensor<2> {
        self.squares(map, segments).sum_dim(0)
    }

    /// Each image's length, `[1, curves]`.
    pub fn lengths(&self, map: Map, segments: usize) -> Tensor<2> {
        self.squares(map, segments).sqrt().sum_dim(0)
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
