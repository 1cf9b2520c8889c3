//! Geometrically coupled draws from a standard normal (Rowland et al., 2018). Each draw keeps its
//! distribution, so means stay unbiased, while the draws keep apart, so means vary less.

use super::Stream;
use crate::arrays::{Matrix, orthogonalise};
use crate::error::{Hinted, hinted};
use statrs::distribution::{ChiSquared, ContinuousCDF, Normal};

/// The dimensions and the points that the Sobol sequence has.
const SOBOL_DIMENSIONS: usize = sobol_burley::NUM_DIMENSIONS as usize;
const SOBOL_POINTS: usize = 1 << 16;

crate::choice! {
    pub enum Scheme {
        Iid = "iid",
        /// Pairs `x` and `−x`.
        Antithetic = "antithetic",
        /// Blocks of as many mutually orthogonal draws as there are dimensions.
        Orthogonal = "orthogonal",
        AntitheticOrthogonal = "antithetic-orthogonal",
        /// Pairs in opposite directions, with `F(‖x₁‖) + F(‖x₂‖) = 1`.
        NormCoupled = "norm-coupled",
        /// Independent directions of length √dim. These alone are not Gaussian.
        FixedLength = "fixed-length",
        /// Owen-scrambled Sobol points, through the normal quantile function.
        Qmc = "qmc",
    }
}

fn norm(x: &[f32]) -> f64 {
    x.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt()
}

fn scaled(x: &[f32], factor: f64) -> impl Iterator<Item = f32> {
    x.iter().map(move |&x| x * factor as f32)
}

impl Scheme {
    pub const ALL: [Self; 7] = [
        Self::Iid,
        Self::Antithetic,
        Self::Orthogonal,
        Self::AntitheticOrthogonal,
        Self::NormCoupled,
        Self::FixedLength,
        Self::Qmc,
    ];

    /// Refuses a count that it cannot draw. `setting` is that count's name.
    pub fn check_count(self, setting: &str, count: usize) -> Result<(), Hinted> {
        match self {
            Self::Antithetic | Self::AntitheticOrthogonal | Self::NormCoupled if count % 2 == 1 => {
                let nearest =
                    if count == 1 { "2".to_owned() } else { format!("{} or {}", count - 1, count + 1) };
                Err(hinted(
                    format!("`{self}` draws in pairs, so `{setting}` must be even, not {count}"),
                    format!("the nearest that it can use is {nearest}"),
                ))
            }
            Self::Qmc if count > SOBOL_POINTS => Err(hinted(
                format!("`qmc` cannot give {count} draws"),
                format!("the nearest `{setting}` that it can use is {SOBOL_POINTS}"),
            )),
            _ => Ok(()),
        }
    }

    /// Refuses a dimension that it cannot draw in. `what` has that dimension.
    pub fn check_dimension(self, what: &str, dim: usize) -> Result<(), Hinted> {
        if self == Self::Qmc && dim > SOBOL_DIMENSIONS {
            return Err(hinted(
                format!("`qmc` has at most {SOBOL_DIMENSIONS} dimensions, and {what} has {dim}"),
                "`orthogonal` has no such limit",
            ));
        }
        Ok(())
    }

    /// `count` draws, as rows. The two of a pair follow each other.
    pub fn draw(self, count: usize, dim: usize, stream: &mut Stream) -> Matrix {
        match self {
            Self::Iid => stream.normals(count, dim),
            Self::Orthogonal => orthogonal(stream.normals(count, dim)),
            Self::Antithetic => with_opposites(&stream.normals(count / 2, dim), |_| 1.0),
            Self::AntitheticOrthogonal => {
                with_opposites(&orthogonal(stream.normals(count / 2, dim)), |_| 1.0)
            }
            Self::NormCoupled => {
                let squares = ChiSquared::new(dim as f64).expect("there are dimensions");
                let partner = |length: f64| {
                    squares.inverse_cdf(squares.sf(length * length).clamp(1e-9, 1.0 - 1e-9)).sqrt()
                };
                with_opposites(&stream.normals(count / 2, dim), |x| partner(norm(x)) / norm(x).max(1e-30))
            }
            Self::FixedLength => {
                let fixed = |x| scaled(x, (dim as f64).sqrt() / norm(x).max(1e-30));
                Matrix::new(stream.normals(count, dim).iter().flat_map(fixed).collect::<Vec<_>>(), dim)
            }
            Self::Qmc => {
                let (scramble, normal) = (stream.below(1 << 32) as u32, Normal::standard());
                // A point stands for a cell of width 2⁻²³, whose middle is never 0 or 1.
                let uniform = |i: usize| {
                    f64::from(sobol_burley::sample((i / dim) as u32, (i % dim) as u32, scramble))
                        + 0.5f64.powi(24)
                };
                Matrix::new(
                    (0..count * dim).map(|i| normal.inverse_cdf(uniform(i)) as f32).collect::<Vec<_>>(),
                    dim,
                )
            }
        }
    }
}

/// Turns the draws of each block away from one another. They keep their lengths, which are
/// independent of their directions.
fn orthogonal(mut draws: Matrix) -> Matrix {
    let dim = draws.cols();
    for block in draws.values_mut().chunks_mut(dim * dim).filter(|block| block.len() > dim) {
        let lengths: Vec<f64> = block.chunks_exact(dim).map(norm).collect();
        orthogonalise(block, dim);
        for (row, length) in block.chunks_exact_mut(dim).zip(lengths) {
            row.iter_mut().for_each(|x| *x *= length as f32);
        }
    }
    draws
}

/// Each draw, followed by its opposite times `stretch` of it.
fn with_opposites(draws: &Matrix, stretch: impl Fn(&[f32]) -> f64) -> Matrix {
    let pair = |x| scaled(x, 1.0).chain(scaled(x, -stretch(x)));
    Matrix::new(draws.iter().flat_map(pair).collect::<Vec<_>>(), draws.cols())
}

/// The gradient of `E F(θ + σ ε)`, from the `values` of F at some `draws` of ε: `Σ F ε / (m σ)`.
pub fn smoothed_gradient(values: &[f32], draws: &Matrix, sigma: f32) -> Vec<f32> {
    let mut gradient = vec![0.0; draws.cols()];
    for (value, draw) in values.iter().zip(draws.iter()) {
        let weight = value / (values.len() as f32 * sigma);
        gradient.iter_mut().zip(draw).for_each(|(sum, x)| *sum += weight * x);
    }
    gradient
}

#[cfg(test)]
mod tests;
