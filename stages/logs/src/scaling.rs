//! The maps between the data's units and those that networks work in.

use gelato_base::arrays::{Matrix, stats};
use serde::{Deserialize, Serialize};

/// Each column's mean.
pub fn column_means(matrix: &Matrix) -> Vec<f64> {
    column_averages(matrix, |_, x| x)
}

fn column_averages(matrix: &Matrix, f: impl Fn(usize, f64) -> f64) -> Vec<f64> {
    let mut sums = vec![0.0; matrix.cols()];
    for row in matrix.iter() {
        sums.iter_mut().zip(row).enumerate().for_each(|(col, (sum, &x))| *sum += f(col, x.into()));
    }
    sums.into_iter().map(|sum| sum / matrix.rows() as f64).collect()
}

/// A scale that can be divided by.
fn usable(scale: f64) -> f32 {
    if scale > 1e-30 { scale as f32 } else { 1.0 }
}

/// The mean absolute reward. Rewards are divided by it, and not shifted, since a shift would
/// change what an early end is worth.
pub fn reward_scale(rewards: &[f32]) -> f32 {
    usable(stats::mean(rewards.iter().map(|reward| reward.abs())))
}

/// Gives each column a mean of 0 and a standard deviation of 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standardiser {
    pub mean: Vec<f32>,
    pub std: Vec<f32>,
}

impl Standardiser {
    pub fn fit(matrix: &Matrix) -> Self {
        // Rounded first, so that a constant column has a spread of exactly zero.
        let mean: Vec<f32> = column_means(matrix).into_iter().map(|x| x as f32).collect();
        let variances = column_averages(matrix, |col, x| (x - f64::from(mean[col])).powi(2));
        Self { mean, std: variances.into_iter().map(|variance| usable(variance.sqrt())).collect() }
    }

    /// One mean and one spread for every column, as suits pixels.
    pub fn fit_jointly(matrix: &Matrix) -> Self {
        let mean = stats::mean(matrix.values().iter().copied()) as f32;
        let variance = stats::mean(matrix.values().iter().map(|&x| f64::from(x - mean).powi(2)));
        Self { mean: vec![mean; matrix.cols()], std: vec![usable(variance.sqrt()); matrix.cols()] }
    }

    pub fn identity(cols: usize) -> Self {
        Self { mean: vec![0.0; cols], std: vec![1.0; cols] }
    }

    pub fn apply(&self, mut raw: Matrix) -> Matrix {
        let cols = raw.cols();
        for row in raw.values_mut().chunks_exact_mut(cols) {
            for ((x, mean), std) in row.iter_mut().zip(&self.mean[..cols]).zip(&self.std) {
                *x = (*x - mean) / std;
            }
        }
        raw
    }

    pub fn undo(&self, standard: Matrix) -> Matrix {
        standard.map(|col, x| x * self.std[col] + self.mean[col])
    }
}

/// The least and the greatest value of each column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    pub low: Vec<f32>,
    pub high: Vec<f32>,
}

impl Bounds {
    pub fn unit(cols: usize) -> Self {
        Self { low: vec![-1.0; cols], high: vec![1.0; cols] }
    }

    pub fn of(matrix: &Matrix) -> Self {
        let mut bounds =
            Self { low: vec![f32::INFINITY; matrix.cols()], high: vec![f32::NEG_INFINITY; matrix.cols()] };
        for row in matrix.iter() {
            for (col, &x) in row.iter().enumerate() {
                bounds.low[col] = bounds.low[col].min(x);
                bounds.high[col] = bounds.high[col].max(x);
            }
        }
        bounds
    }

    pub fn cols(&self) -> usize {
        self.low.len()
    }

    pub fn contains(&self, row: &[f32]) -> bool {
        row.iter().enumerate().all(|(col, x)| (self.low[col]..=self.high[col]).contains(x))
    }

    /// Maps the bounds onto `[-1, 1]`.
    pub fn standardiser(&self) -> Standardiser {
        let (mean, std) =
            (0..self.cols()).map(|col| (self.centre(col), usable(self.radius(col).into()))).unzip();
        Standardiser { mean, std }
    }

    /// The same, clipping what lies outside them.
    pub fn to_unit(&self, raw: Matrix) -> Matrix {
        self.standardiser().apply(raw).map(|_, x| x.clamp(-1.0, 1.0))
    }

    /// Maps `[-1, 1]` onto the bounds, which rounding never takes it past.
    pub fn to_raw(&self, unit: Matrix) -> Matrix {
        unit.map(|col, x| (x * self.radius(col) + self.centre(col)).clamp(self.low[col], self.high[col]))
    }

    pub fn centre(&self, col: usize) -> f32 {
        0.5 * (self.high[col] + self.low[col])
    }

    pub fn radius(&self, col: usize) -> f32 {
        0.5 * (self.high[col] - self.low[col])
    }
}

/// A column saturates at an extreme that it takes on this many times as many steps as the nearest other value.
/// In a column that is merely rounded, the extreme is the rarer of the two.
const SATURATED: usize = 20;

/// The least and the greatest value that a column saturates at, or else infinities.
pub fn saturation(column: &[f32]) -> [f32; 2] {
    [-1.0, 1.0].map(|side: f32| {
        let values = || column.iter().map(|x| side * x);
        let extreme = values().fold(f32::NEG_INFINITY, f32::max);
        let nearest = values().filter(|&x| x < extreme).fold(f32::NEG_INFINITY, f32::max);
        let [at_extreme, at_nearest] =
            [extreme, nearest].map(|value| values().filter(|&x| x == value).count());
        side * if at_extreme >= SATURATED * at_nearest { extreme } else { f32::INFINITY }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_base::sampling::Seed;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(gelato_base::cases!(64))]

        #[test]
        fn scalers_invert(centre in -1e3..1e3f32, spread in 0.5..100f32, seed: u64) {
            let raw = Seed::new(seed).stream("x", 0).normals(50, 3).map(|_, x| centre + spread * x);
            let (standardiser, bounds) = (Standardiser::fit(&raw), Bounds::of(&raw));
            let standard = standardiser.apply(raw.clone());
            prop_assert!(column_means(&standard).iter().all(|mean| mean.abs() < 1e-3));
            prop_assert!((stats::mean(standard.values().iter().map(|x| x * x)) - 1.0).abs() < 1e-3);
            let restored = bounds.to_raw(bounds.to_unit(raw.clone()));
            prop_assert!(restored.iter().all(|row| bounds.contains(row)));
            for back in [standardiser.undo(standard), restored] {
                prop_assert!(back.values().iter().zip(raw.values()).all(|(a, b)| (a - b).abs() < 1e-3));
            }
        }
    }

    #[test]
    fn a_scale_of_zero_becomes_one() {
        let constant = Matrix::new(vec![0.1; 1000], 1);
        assert_eq!(Standardiser::fit(&constant).std, [1.0]);
        assert_eq!(Bounds::of(&constant).to_unit(constant).row(0), [0.0]);
        assert_eq!(reward_scale(&[0.0; 4]), 1.0);
    }
}
