//! Seeded random streams. A draw depends on the seed, its purpose and its step, and on no earlier
//! draw, so a resumed run needs no generator state and threads cannot reorder anything.

mod coupled;

pub use coupled::{Scheme, smoothed_gradient};

use crate::arrays::Matrix;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

/// The root of a family of independent streams.
#[derive(Clone, Copy, Debug)]
pub struct Seed([u8; 32]);

impl Seed {
    pub fn new(seed: u64) -> Self {
        Self(blake3::hash(&seed.to_le_bytes()).into())
    }

    /// A family of its own, for one purpose at one step.
    pub fn child(self, purpose: &str, step: usize) -> Self {
        let mut hasher = blake3::Hasher::new_keyed(&self.0);
        hasher.update(&(step as u64).to_le_bytes()).update(purpose.as_bytes());
        Self(hasher.finalize().into())
    }

    pub fn stream(self, purpose: &str, step: usize) -> Stream {
        Stream(Xoshiro256PlusPlus::from_seed(self.child(purpose, step).0))
    }
}

/// A sequence of random draws.
#[derive(Clone)]
pub struct Stream(Xoshiro256PlusPlus);

impl Stream {
    #[inline]
    pub fn normal(&mut self) -> f32 {
        self.0.sample(StandardNormal)
    }

    pub fn normals(&mut self, rows: usize, cols: usize) -> Matrix {
        Matrix::new((0..rows * cols).map(|_| self.normal()).collect::<Vec<_>>(), cols)
    }

    /// Uniform on `[-bound, bound)`.
    #[inline]
    pub fn uniform(&mut self, bound: f32) -> f32 {
        (2.0 * self.0.random::<f32>() - 1.0) * bound
    }

    /// True with this probability.
    #[inline]
    pub fn happens(&mut self, probability: f32) -> bool {
        self.0.random::<f32>() < probability
    }

    /// Uniform on `0..count`.
    #[inline]
    pub fn below(&mut self, count: usize) -> usize {
        self.0.random_range(0..count)
    }

    /// `count` of `rows`, with replacement.
    pub fn choose(&mut self, rows: &[u32], count: usize) -> Vec<usize> {
        // In a loop of their own, the reads wait for memory together.
        let places: Vec<usize> = (0..count).map(|_| self.below(rows.len())).collect();
        places.into_iter().map(|place| rows[place] as usize).collect()
    }

    /// `count` distinct numbers below `total`, or all of them, in rising order.
    pub fn subset(&mut self, total: usize, count: usize) -> Vec<usize> {
        let mut chosen = rand::seq::index::sample(&mut self.0, total, count.min(total)).into_vec();
        chosen.sort_unstable();
        chosen
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arrays::stats::mean;

    #[test]
    fn a_stream_depends_on_seed_purpose_and_step() {
        let draw = |seed, purpose, step| Seed::new(seed).stream(purpose, step).normals(1, 4);
        assert_eq!(draw(1, "a", 2), draw(1, "a", 2));
        for other in [draw(2, "a", 2), draw(1, "b", 2), draw(1, "a", 3)] {
            assert_ne!(draw(1, "a", 2), other);
        }
    }

    #[test]
    fn normal_draws_have_gaussian_moments() {
        let draws = Seed::new(0).stream("moments", 0).normals(100_000, 1);
        for (power, expected, tolerance) in [(1, 0.0, 0.01), (2, 1.0, 0.02), (4, 3.0, 0.1)] {
            let moment = mean(draws.values().iter().map(|x| x.powi(power)));
            assert!((moment - expected).abs() < tolerance, "moment {power} is {moment}");
        }
    }
}
