//! The terms that the evidence lower bound is made of: calibrated errors, and divergences between Gaussians.

use crate::model::Gaussian;
use crate::model::gaussian::average;
use burn::tensor::Tensor;
use gelato_nn as nn;

/// A shard's part of a prediction's mean squared error, `[1, columns]`.
pub struct Errors {
    pub name: &'static str,
    pub squares: Tensor<2>,
    /// The weight of each of those columns in the loss.
    pub weight: f32,
    /// The variance to take in place of the batch's own.
    pub variance: Option<f32>,
}

impl Errors {
    /// `weights` is `[1, rows]`, and sums to 1 over the whole batch.
    pub fn new(name: &'static str, prediction: Tensor<2>, truth: Tensor<2>, weights: Tensor<2>) -> Self {
        Self {
            name,
            squares: nn::weighted_sum(nn::squared_gap(prediction, truth), weights),
            weight: 1.0,
            variance: None,
        }
    }

    /// Of one or more predictions of the same kind.
    pub fn mean(all: Vec<Self>) -> Self {
        Self { squares: average(all.iter().map(|own| own.squares.clone()).collect()), ..all[0] }
    }

    /// With one variance for all columns, as suits pixels: many never change, and each of those would
    /// outweigh all that do.
    pub fn pooled(self) -> Self {
        let cols = self.squares.dims()[1] as f32;
        Self { squares: self.squares.mean_dim(1), weight: self.weight * cols, ..self }
    }
}

/// The negative log-likelihood of a Gaussian whose variance, in each column, is the one that fits the whole
/// batch best (Rybkin et al., 2021). It comes with its derivative by the squares of any of the shards.
pub fn calibrated(shards: &[&Errors]) -> (Tensor<1>, Tensor<2>) {
    let squares = shards.iter().map(|shard| shard.squares.clone().inner());
    let (squares, half) = (squares.reduce(Tensor::add).expect("a batch has rows"), 0.5 * shards[0].weight);
    if let Some(variance) = shards[0].variance {
        return (squares.clone().sum() * (half / variance), squares.full_like(half / variance));
    }
    let variance = squares + 1e-6;
    (variance.clone().log().sum() * half, variance.recip() * half)
}

/// `KL(p ‖ q)`, averaged over rows by `weights`.
pub fn divergence(p: Gaussian, q: Gaussian, weights: Tensor<2>) -> Tensor<1> {
    gelato_nn::formula! {
        fn each(p_mean, p_std, q_mean, q_std) {
            let (ratio, gap) = (p_std / q_std.clone(), (p_mean - q_mean) / q_std);
            (ratio.clone().square() + gap.square() - 1.0) * 0.5 - ratio.ln()
        }
    }
    nn::weighted_sum(each(p.mean, p.std, q.mean, q.std), weights).sum()
}

/// `KL(p ‖ N(0, I))`, summed over rows.
pub fn divergence_from_prior(p: Gaussian) -> Tensor<1> {
    gelato_nn::formula! {
        fn each(mean, std) { (std.clone().square() + mean.square() - 1.0) * 0.5 - std.ln() }
    }
    each(p.mean, p.std).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column(values: &[f32]) -> Tensor<2> {
        nn::column(values.iter().copied(), &gelato_nn::test_device())
    }

    #[test]
    fn divergences_match_numerical_integration() {
        let log_density = |x: f64, (mean, std): (f64, f64)| {
            -0.5 * ((x - mean) / std).powi(2) - (std * std::f64::consts::TAU.sqrt()).ln()
        };
        let integral = |p, q| {
            let grid = (-8000..8000).map(|i| f64::from(i) / 1000.0);
            grid.map(|x| log_density(x, p).exp() * (log_density(x, p) - log_density(x, q)) / 1000.0)
                .sum::<f64>() as f32
        };
        let gaussian = |mean, std| Gaussian { mean: column(&[mean]), std: column(&[std]) };
        let between = nn::scalar(divergence(gaussian(0.3, 0.5), gaussian(-1.0, 2.0), column(&[1.0])));
        assert!((between - integral((0.3, 0.5), (-1.0, 2.0))).abs() < 1e-5);
        let from_prior = nn::scalar(divergence_from_prior(gaussian(0.3, 0.5)));
        assert!((from_prior - integral((0.3, 0.5), (0.0, 1.0))).abs() < 1e-5);
    }

    #[test]
    fn the_calibrated_loss_is_the_log_of_the_error_and_ignores_masked_rows() {
        let first = Errors::new("", column(&[3.0]), column(&[0.0]), column(&[0.5]));
        let second =
            Errors::new("", column(&[-4.0, 1e6]), column(&[0.0; 2]), column(&[0.5, 0.0]).transpose());
        let (loss, slope) = calibrated(&[&first, &second]);
        assert!((nn::scalar(loss) - 12.5f32.sqrt().ln()).abs() < 1e-5);
        assert!((nn::scalar(slope) - 0.5 / 12.5).abs() < 1e-6);

        let (loss, slope) = calibrated(&[&Errors { variance: Some(5.0), ..first }, &second]);
        assert_eq!([nn::scalar(loss), nn::scalar(slope)], [1.25, 0.1]);
    }
}
