//! Algorithm 2: geodesics, by lowering the energy of many curves at once.

use super::curve::Curves;
use crate::arrays::Matrix;
use crate::nn::{self, Adam, Init};
use crate::sampling::Seed;
use burn::tensor::Tensor;

/// A curve has converged if its energy fell by less than this share over the last fifth of the steps.
const TOLERANCE: f32 = 2e-3;

#[derive(Clone, Copy, Debug)]
pub struct Solver {
    pub coefficients: usize,
    pub segments: usize,
    pub steps: usize,
    pub learning_rate: f64,
}

impl Default for Solver {
    fn default() -> Self {
        Self { coefficients: 8, segments: 16, steps: 200, learning_rate: 0.02 }
    }
}

/// One entry for each pair of ends.
pub struct Geodesics {
    pub lengths: Vec<f32>,
    pub converged: Vec<bool>,
}

impl Solver {
    /// Joins each row of `from` to that of `to` by the curve whose image under `map` is shortest.
    pub fn solve(&self, map: &dyn Fn(Tensor<2>) -> Tensor<2>, from: Tensor<2>, to: Tensor<2>) -> Geodesics {
        let [count, dim] = from.dims();
        let init = Init::new(Seed::new(0), &from.device().autodiff());
        let curves = Curves { from, to };
        // The squared length of each segment of each image, `[segments, curves]`.
        let squares = |bends: Tensor<2>, segments: usize| {
            let image = map(curves.points(bends, segments));
            let steps =
                image.clone().narrow(0, count, segments * count) - image.narrow(0, 0, segments * count);
            steps.square().sum_dim(1).reshape([segments, count])
        };
        let energy = |bends: Tensor<2>| squares(bends, self.segments).sum_dim(0);

        let mut bends = init.param(&Matrix::new(vec![0.0; self.coefficients * count * dim], count * dim));
        let (mut adam, straight) = (Adam::new(&bends), bends.val().inner());
        // Dividing by the first energy gives short and long curves gradients of the same size.
        let first = energy(straight.clone()) + 1e-20;
        let mut earlier = first.clone();
        for step in 0..self.steps {
            let now = energy(bends.val());
            if step == self.steps * 4 / 5 {
                earlier = now.clone().inner();
            }
            adam.descend(
                &mut bends,
                &(now / first.clone()).sum(),
                nn::cosine_decay(self.learning_rate, step, self.steps),
            );
        }

        let (earlier, last) = (nn::values(earlier), nn::values(energy(bends.val().inner())));
        // Lengths are measured on a finer grid than the curve was fitted to, which it cannot exploit.
        let length = |bends| squares(bends, 4 * self.segments).sqrt().sum_dim(0);
        Geodesics {
            lengths: nn::values(length(bends.val().inner()).min_pair(length(straight))),
            converged: earlier
                .iter()
                .zip(last)
                .map(|(earlier, last)| (earlier - last).abs() <= TOLERANCE * last + 1e-12)
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use burn::tensor::Device;

    fn points(rows: &[[f32; 2]]) -> Tensor<2> {
        nn::tensor(&Matrix::from_rows(2, rows), &Device::flex())
    }

    /// Latitude and longitude onto the unit sphere.
    fn sphere(x: Tensor<2>) -> Tensor<2> {
        let (lat, lon) = (x.clone().narrow(1, 0, 1), x.narrow(1, 1, 1));
        Tensor::cat(vec![lat.clone().cos() * lon.clone().cos(), lat.clone().cos() * lon.sin(), lat.sin()], 1)
    }

    #[test]
    fn on_a_sphere_it_finds_great_circles() {
        let (from, to) = (
            [[0.9, -1.0], [0.0, 0.0], [-0.5, 0.2], [0.3, 0.3]],
            [[0.9, 1.0], [0.0, 1.5], [0.8, 1.9], [0.3, 0.3]],
        );
        let solved = Solver::default().solve(&sphere, points(&from), points(&to));
        for (([a, x], [b, y]), length) in from.into_iter().zip(to).zip(solved.lengths) {
            let angle = (a.sin() * b.sin() + a.cos() * b.cos() * (x - y).cos()).min(1.0).acos();
            assert!((length - angle).abs() < 2e-3, "{length} is not {angle}");
        }
        assert_eq!(solved.converged, [true; 4]);
    }

    #[test]
    fn a_curve_that_is_still_shortening_has_not_converged() {
        let hasty = Solver { steps: 4, ..Solver::default() };
        assert_eq!(hasty.solve(&sphere, points(&[[0.9, -1.0]]), points(&[[0.9, 1.0]])).converged, [false]);
    }
}
