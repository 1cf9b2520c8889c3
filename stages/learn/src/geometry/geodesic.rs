//! Algorithm 2: geodesics, by lowering the energy of many curves at once.
//!
//! Each curve has its own L-BFGS, which starts from the Hessian that the energy would have on a plane.
//! That undoes the stiffness of a spline, which makes plain gradient descent take hundreds of steps.
//! A curve that has converged leaves the batch.

use super::curve::{Curves, Map, basis};
use burn::tensor::{Bool, Device, IndexingUpdateOp, Int, Tensor};
use gelato_base::arrays::Matrix;
use gelato_nn as nn;
use std::collections::VecDeque;

/// The past steps that L-BFGS learns the curvature from.
const MEMORY: usize = 6;
/// The first step is this share of the one that a plane would call for. A bold one can land where
/// the curve hides length between the points that measure it.
const CAUTION: f32 = 0.1;
/// A curve is judged by what this many steps gained.
const WINDOW: usize = 4;

/// The paper's learning rate and momentum.
const SGD: [f32; 2] = [1e-3, 0.99];

gelato_base::choice! {
    pub enum Optimiser { Lbfgs = "lbfgs", Sgd = "sgd" }
}

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Solver {
    pub coefficients: usize,
    pub segments: usize,
    /// The most steps that a curve gets.
    pub steps: usize,
    /// A curve has converged when its last few steps lowered its energy by less than this share.
    pub tolerance: f32,
    pub optimiser: Optimiser,
}

impl Default for Solver {
    fn default() -> Self {
        Self { coefficients: 6, segments: 16, steps: 100, tolerance: 3e-3, optimiser: Optimiser::Lbfgs }
    }
}

pub struct Geodesics {
    pub curves: Curves,
    pub converged: Vec<bool>,
}

fn dot(a: &Tensor<2>, b: &Tensor<2>) -> Tensor<2> {
    (a.clone() * b.clone()).sum_dim(1)
}

/// `new` in the rows where `chosen`, which is `[rows, 1]`, and else `old`.
fn pick(chosen: &Tensor<2, Bool>, new: Tensor<2>, old: Tensor<2>) -> Tensor<2> {
    old.mask_where(chosen.clone().expand(new.dims()), new)
}

/// The curves that are still being solved. Each tensor has one row for each.
struct Descent {
    /// Their numbers among all the curves.
    members: Vec<usize>,
    start: Curves,
    bends: Tensor<2>,
    energy: Tensor<2>,
    gradient: Tensor<2>,
    /// The energy when the curves were last judged.
    earlier: Tensor<2>,
    /// What the plane's inverse Hessian is multiplied by, and the share of a step that is taken.
    scale: Tensor<2>,
    rate: Tensor<2>,
    /// Each past step, its change in gradient, and 1 over their product. The latest is first.
    history: VecDeque<[Tensor<2>; 3]>,
}

impl Descent {
    /// The two loops of L-BFGS.
    fn direction(&self, smooth: &impl Fn(Tensor<2>) -> Tensor<2>) -> Tensor<2> {
        let (mut q, mut shares) = (self.gradient.clone(), Vec::new());
        for [step, change, inverse] in &self.history {
            shares.push(dot(step, &q) * inverse.clone());
            q = q - change.clone() * shares[shares.len() - 1].clone();
        }
        let back = |q: Tensor<2>, ([step, change, inverse], share): (&[Tensor<2>; 3], Tensor<2>)| {
            step.clone() * (share - dot(change, &q) * inverse.clone()) + q
        };
        -self.history.iter().zip(shares).rev().fold(smooth(q) * self.scale.clone(), back) * self.rate.clone()
    }

    /// Learns from a step that was tried, and takes it if it lowers the energy.
    fn try_step(
        &mut self,
        step: Tensor<2>,
        (energy, gradient): (Tensor<2>, Tensor<2>),
        smooth: &impl Fn(Tensor<2>) -> Tensor<2>,
    ) {
        let change = gradient.clone() - self.gradient.clone();
        let (product, better) = (dot(&step, &change), energy.clone().lower(self.energy.clone()));
        let convex = product.clone().greater_elem(1e-12);
        self.scale =
            pick(&convex, product.clone() / dot(&change, &smooth(change.clone())), self.scale.clone());
        self.history.push_front(
            [step.clone(), change, product.recip()].map(|x| pick(&convex, x.clone(), x.zeros_like())),
        );
        self.history.truncate(MEMORY);
        self.bends = pick(&better, self.bends.clone() + step, self.bends.clone());
        (self.energy, self.gradient) =
            (pick(&better, energy, self.energy.clone()), pick(&better, gradient, self.gradient.clone()));
        self.rate = (self.rate.clone() * (better.float() * 1.5 + 0.5)).clamp_max(1.0);
    }

    fn keep(&mut self, rows: Vec<usize>) {
        self.members = rows.iter().map(|&row| self.members[row]).collect();
        let rows: Tensor<1, Int> = nn::indices(rows, &self.bends.device());
        self.start = self.start.select(rows.clone());
        let own = [
            &mut self.bends,
            &mut self.energy,
            &mut self.gradient,
            &mut self.earlier,
            &mut self.scale,
            &mut self.rate,
        ];
        own.into_iter()
            .chain(self.history.iter_mut().flatten())
            .for_each(|x| *x = x.clone().select(0, rows.clone()));
    }
}

impl Solver {
    /// A solver on few segments, with no more coefficients than they can hold in place.
    pub fn coarse(segments: usize, steps: usize) -> Self {
        let full = Self::default();
        Self { coefficients: (segments / 2).clamp(2, full.coefficients), segments, steps, ..full }
    }

    /// The inverse of the energy's Hessian on a plane, `[coefficients, coefficients]`. It is found by
    /// Newton–Schulz iteration, each step of which squares the error.
    fn plane_inverse(&self, device: &Device) -> Tensor<2> {
        let splines = nn::tensor(&basis(self.coefficients, self.segments), device);
        let slopes = splines.clone().narrow(0, 1, self.segments) - splines.narrow(0, 0, self.segments);
        let hessian = slopes.clone().transpose().matmul(slopes) * 2.0;
        let first =
            Tensor::eye(self.coefficients, device) / hessian.clone().square().sum().sqrt().unsqueeze();
        (0..12).fold(first, |x: Tensor<2>, _| x.clone() * 2.0 - x.clone().matmul(hessian.clone()).matmul(x))
    }

    /// Bends each curve, keeping its ends, until its image under `map` is shortest.
    pub fn solve(&self, map: Map, start: &Curves) -> Geodesics {
        self.solve_watching(map, start, &mut |_| {})
    }

    /// The same, showing `watch` the curves that are still being solved after each step.
    pub fn solve_watching(&self, map: Map, start: &Curves, watch: &mut dyn FnMut(&Curves)) -> Geodesics {
        let (device, width) = (start.device(), self.coefficients * start.dim);
        let inverse = self.plane_inverse(&device);
        let smooth = |x: Tensor<2>| {
            let by_time = x
                .reshape([-1, self.coefficients as i64, start.dim as i64])
                .swap_dims(1, 2)
                .reshape([-1, self.coefficients as i64]);
            by_time
                .matmul(inverse.clone())
                .reshape([-1, start.dim as i64, self.coefficients as i64])
                .swap_dims(1, 2)
                .reshape([-1, width as i64])
        };
        let evaluate = |curves: &Curves, bends: Tensor<2>| {
            let bends = bends.autodiff().require_grad();
            let energies = curves.bent(bends.clone()).energies(map, self.segments);
            let gradient = bends.grad(&energies.clone().sum().backward()).expect("the curves depend on it");
            (energies.inner().reshape([curves.count, 1]), gradient)
        };
        let mut solved = nn::tensor(&Matrix::new(vec![0.0; start.count * width], width), &device);
        if self.optimiser == Optimiser::Sgd {
            let mut velocity = solved.clone();
            for _ in 0..self.steps {
                velocity = velocity * SGD[1] + evaluate(start, solved.clone()).1;
                solved = solved - velocity.clone() * SGD[0];
            }
            return Geodesics { curves: start.bent(solved), converged: vec![false; start.count] };
        }
        let (energy, gradient) = evaluate(start, solved.clone());
        let unstretched = start.energies(&|x| x, self.segments).reshape([start.count, 1]);
        let mut descent = Descent {
            members: (0..start.count).collect(),
            start: start.clone(),
            bends: solved.clone(),
            scale: unstretched * CAUTION / (energy.clone() + 1e-20),
            rate: energy.ones_like(),
            earlier: energy.clone(),
            history: VecDeque::new(),
            energy,
            gradient,
        };
        let mut converged = vec![false; start.count];
        for count in 1..=self.steps {
            let step = descent.direction(&smooth);
            let promised = dot(&step, &descent.gradient).abs();
            descent.try_step(step.clone(), evaluate(&descent.start, descent.bends.clone() + step), &smooth);
            watch(&descent.start.bent(descent.bends.clone()));
            if count % WINDOW != 0 && count != self.steps {
                continue;
            }
            // A curve that has yet to find a step small enough has gained nothing, and is not done.
            let gain = (std::mem::replace(&mut descent.earlier, descent.energy.clone())
                - descent.energy.clone())
            .max_pair(promised);
            let excess = nn::values(gain - descent.energy.clone() * self.tolerance);
            descent
                .members
                .iter()
                .zip(&excess)
                .for_each(|(&curve, &excess)| converged[curve] = excess <= 1e-12 && count % WINDOW == 0);
            let members = nn::indices(descent.members.iter().copied(), &device);
            let change = descent.bends.clone() - solved.clone().select(0, members.clone());
            solved = solved.select_assign(0, members, change, IndexingUpdateOp::Add);
            let unfinished: Vec<usize> =
                (0..excess.len()).filter(|&row| !converged[descent.members[row]]).collect();
            if unfinished.is_empty() {
                break;
            }
            descent.keep(unfinished);
        }
        Geodesics { curves: start.bent(solved), converged }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn solve(solver: Solver, map: Map, pairs: &[[f32; 4]]) -> (Vec<f32>, Vec<bool>) {
        let ends = nn::tensor(&Matrix::from_rows(4, pairs), &gelato_nn::test_device());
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
        let (lengths, converged) = solve(Solver { tolerance: 1e-4, ..Solver::default() }, &map, pairs);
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
    fn the_papers_sgd_reaches_the_great_circle_given_many_steps() {
        let map = |x: Tensor<2>| Tensor::cat(sphere(x.clone().narrow(1, 0, 1), x.narrow(1, 1, 1)), 1);
        let length = |steps| {
            solve(
                Solver { optimiser: Optimiser::Sgd, steps, ..Solver::default() },
                &map,
                &[[0.9, -1.0, 0.9, 1.0]],
            )
            .0[0]
        };
        let arc = (0.9f32.sin().powi(2) + 0.9f32.cos().powi(2) * 2f32.cos()).acos();
        assert!(length(20) > arc + 0.05 && (length(800) - arc).abs() < 5e-3);
    }

    #[test]
    fn a_curve_that_is_still_shortening_has_not_converged() {
        let map = |x: Tensor<2>| Tensor::cat(sphere(x.clone().narrow(1, 0, 1), x.narrow(1, 1, 1)), 1);
        let pairs = [[0.9, -1.0, 0.9, 1.0], [0.0, 0.0, 0.0, 1.5]];
        assert_eq!(solve(Solver { steps: 4, ..Solver::default() }, &map, &pairs).1, [false, true]);
    }
}
