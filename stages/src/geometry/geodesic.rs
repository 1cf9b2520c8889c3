//! Algorithm 2: geodesics, by lowering the energy of many curves at once.
//!
//! Each step is the gradient, divided by what the energy's Hessian would be if the metric were
//! everywhere as at the curve's middle. That undoes both the stiffness of a spline and the metric's
//! stretching, which together make plain gradient descent take hundreds of steps.

use super::curve::{Curves, Map, basis};
use super::metric::{gram, jacobians};
use crate::nn;
use burn::tensor::Tensor;

/// The share of the metric's mean eigenvalue that is added to each, so that it can be inverted.
const DAMPING: f32 = 0.05;
/// Each of these squares the error of an approximate inverse.
const INVERSION_STEPS: usize = 14;
const MOMENTUM: f32 = 0.5;
/// A curve is judged by what this many steps gained.
const WINDOW: usize = 4;

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Solver {
    pub coefficients: usize,
    pub segments: usize,
    /// The most steps. It stops sooner once every curve has converged.
    pub steps: usize,
    /// A curve has converged when its last few steps lowered its energy by less than this share.
    pub tolerance: f32,
}

impl Default for Solver {
    fn default() -> Self {
        Self { coefficients: 8, segments: 16, steps: 100, tolerance: 1e-3 }
    }
}

pub struct Geodesics {
    pub curves: Curves,
    pub converged: Vec<bool>,
}

/// The inverses of positive definite matrices `[count, dim, dim]`, by Newton–Schulz iteration. It
/// needs products alone, so it runs on any device.
fn inverses(matrices: Tensor<3>) -> Tensor<3> {
    let identity = Tensor::<2>::eye(matrices.dims()[1], &matrices.device()).unsqueeze::<3>();
    let first = identity / matrices.clone().square().sum_dim(2).sum_dim(1).sqrt();
    (0..INVERSION_STEPS).fold(first, |x, _| x.clone() * 2.0 - x.clone().matmul(matrices.clone()).matmul(x))
}

/// The inverse of the approximate Hessian, as its factors over time and over space.
struct Preconditioner {
    time: Tensor<2>,
    space: Tensor<3>,
}

impl Preconditioner {
    fn new(solver: &Solver, map: Map, curves: &Curves) -> Self {
        let metric = gram(jacobians(map, curves.points(2).narrow(0, curves.count, curves.count)));
        let device = metric.device();
        let identity = Tensor::<2>::eye(curves.dim, &device).unsqueeze::<3>();
        let trace = (metric.clone() * identity.clone()).sum_dim(2).sum_dim(1);
        let damped = metric + identity * (trace * (DAMPING / curves.dim as f32) + 1e-12);
        let splines = nn::tensor(&basis(solver.coefficients, solver.segments), &device);
        let slopes = splines.clone().narrow(0, 1, solver.segments) - splines.narrow(0, 0, solver.segments);
        Self { time: inverses(gram(slopes.unsqueeze()) * 2.0).squeeze_dim(0), space: inverses(damped) }
    }

    /// Both are `[coefficients, curves, dim]`.
    fn apply(&self, gradient: Tensor<3>) -> Tensor<3> {
        let [coefficients, count, dim] = gradient.dims();
        let smoothed = self.time.clone().matmul(gradient.reshape([coefficients, count * dim]));
        smoothed
            .reshape([coefficients, count, dim])
            .swap_dims(0, 1)
            .matmul(self.space.clone())
            .swap_dims(0, 1)
    }
}

impl Solver {
    /// A solver on few segments, with no more coefficients than they can hold in place.
    pub fn coarse(segments: usize, steps: usize) -> Self {
        let full = Self::default();
        Self { coefficients: (segments * 4 / 5).clamp(2, full.coefficients), segments, steps, ..full }
    }

    /// Bends each curve, keeping its ends, until its image under `map` is shortest.
    pub fn solve(&self, map: Map, start: &Curves) -> Geodesics {
        self.solve_watching(map, start, &mut |_| {})
    }

    /// The same, showing `watch` the curves after each step.
    pub fn solve_watching(&self, map: Map, start: &Curves, watch: &mut dyn FnMut(&Curves)) -> Geodesics {
        let shape = [self.coefficients, start.count, start.dim];
        let bent = |bends: Tensor<3>| start.bent(bends.reshape([shape[0], shape[1] * shape[2]]));
        let evaluate = |bends: Tensor<3>| {
            let bends = bends.autodiff().require_grad();
            let energies = bent(bends.clone()).energies(map, self.segments);
            let gradient = bends.grad(&energies.clone().sum().backward()).expect("the curves depend on it");
            (energies.inner().reshape([1, start.count, 1]), gradient)
        };
        let preconditioner = Preconditioner::new(self, map, start);
        let mut bends = Tensor::<3>::zeros(shape, &preconditioner.time.device());
        let (mut energy, mut gradient) = evaluate(bends.clone());
        let (mut velocity, mut rate, mut earlier) = (bends.clone(), energy.ones_like(), energy.clone());
        let mut converged = vec![false; start.count];
        for step in 1..=self.steps {
            velocity = velocity * MOMENTUM - preconditioner.apply(gradient.clone()) * rate.clone();
            let (new_energy, new_gradient) = evaluate(bends.clone() + velocity.clone());
            // A curve takes only steps that lower its energy. After any other it halts and slows down.
            let better = new_energy.clone().lower(energy.clone());
            let taken = better.clone().expand(shape);
            velocity = velocity.zeros_like().mask_where(taken.clone(), velocity);
            (bends, gradient) = (bends + velocity.clone(), gradient.mask_where(taken, new_gradient));
            rate = rate * (better.clone().float() * 0.9 + 0.3);
            energy = energy.mask_where(better, new_energy);
            watch(&bent(bends.clone()));
            if step % WINDOW == 0 {
                // A curve that has yet to find a step small enough has gained nothing, and is not done.
                let promised =
                    (preconditioner.apply(gradient.clone()) * gradient.clone()).sum_dim(2).sum_dim(0);
                let gain = (earlier - energy.clone()).max_pair(promised * rate.clone());
                let excess = nn::values(gain - energy.clone() * self.tolerance);
                converged = excess.into_iter().map(|excess| excess <= 1e-12).collect();
                earlier = energy.clone();
                if converged.iter().all(|&done| done) {
                    break;
                }
            }
        }
        Geodesics { curves: bent(bends), converged }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arrays::Matrix;

    fn solve(solver: Solver, map: Map, pairs: &[[f32; 4]]) -> (Vec<f32>, Vec<bool>) {
        let ends = nn::tensor(&Matrix::from_rows(4, pairs), &crate::testing::device());
        let solved = solver.solve(map, &Curves::straight(ends.clone().narrow(1, 0, 2), ends.narrow(1, 2, 2)));
        (nn::values(solved.curves.lengths(map, 64)), solved.converged)
    }

    #[track_caller]
    fn check(
        map: fn(Tensor<2>, Tensor<2>) -> Vec<Tensor<2>>,
        pairs: &[[f32; 4]],
        truth: fn([f32; 4]) -> f32,
    ) {
        let map = |x: Tensor<2>| Tensor::cat(map(x.clone().narrow(1, 0, 1), x.narrow(1, 1, 1)), 1);
        let (lengths, converged) = solve(Solver::default(), &map, pairs);
        for (&pair, length) in pairs.iter().zip(lengths) {
            assert!((length - truth(pair)).abs() < 2e-3, "{length} is not {}", truth(pair));
        }
        assert!(converged.iter().all(|&done| done), "{converged:?}");
    }

    #[test]
    fn on_a_plane_in_polar_coordinates_it_finds_straight_lines() {
        check(
            |radius, angle| vec![radius.clone() * angle.clone().cos(), radius * angle.sin()],
            &[[1.0, 0.0, 1.0, 1.5], [0.5, 0.2, 2.0, -1.2], [1.0, 1.0, 3.0, 1.0]],
            |[r, a, s, b]| (r * r + s * s - 2.0 * r * s * (a - b).cos()).sqrt(),
        );
    }

    fn sphere(lat: Tensor<2>, lon: Tensor<2>) -> Vec<Tensor<2>> {
        vec![lat.clone().cos() * lon.clone().cos(), lat.clone().cos() * lon.sin(), lat.sin()]
    }

    #[test]
    fn on_a_sphere_it_finds_great_circles() {
        check(
            sphere,
            &[[0.9, -1.0, 0.9, 1.0], [0.0, 0.0, 0.0, 1.5], [-0.5, 0.2, 0.8, 1.9], [0.3; 4]],
            |[a, x, b, y]| (a.sin() * b.sin() + a.cos() * b.cos() * (x - y).cos()).min(1.0).acos(),
        );
    }

    /// The pseudosphere has the metric `(dx² + dy²) / y²` of the half-plane above `y = 1`.
    #[test]
    fn on_the_hyperbolic_plane_it_finds_semicircles() {
        check(
            |x, y| {
                let root = (y.clone().square() - 1.0).sqrt();
                let height = (y.clone() + root.clone()).log() - root / y.clone();
                vec![x.clone().cos() / y.clone(), x.sin() / y, height]
            },
            &[[-2.0, 2.0, 2.0, 2.0], [0.0, 1.5, 0.0, 6.0], [-1.0, 3.0, 4.0, 2.0]],
            |[x, y, u, v]| (1.0 + ((x - u).powi(2) + (y - v).powi(2)) / (2.0 * y * v)).acosh(),
        );
    }

    #[test]
    fn a_curve_that_is_still_shortening_has_not_converged() {
        let map = |x: Tensor<2>| Tensor::cat(sphere(x.clone().narrow(1, 0, 1), x.narrow(1, 1, 1)), 1);
        let pairs = [[0.9, -1.0, 0.9, 1.0], [0.0, 0.0, 0.0, 1.5]];
        assert_eq!(solve(Solver { steps: 4, ..Solver::default() }, &map, &pairs).1, [false, true]);
    }
}
