//! The radial basis network of Section 6.3, whose standard deviation grows away from the data.

use burn::module::{Module, Param};
use burn::tensor::Tensor;
use gelato_base::arrays::{Matrix, stats};
use gelato_base::sampling::Seed;
use gelato_nn::clusters::{self, Points};
use gelato_nn::{self as nn, Init};

/// The precision far from every centre. It caps σ at ten standard deviations of the state.
pub const LEAST_PRECISION: f32 = 0.01;
/// A basis function's width, in root mean square radii of its cluster.
const WIDTH: f32 = 1.5;

/// `σ(x) = β(x)^−½`, with `β(x) = Wᵀ exp(−½ λ ‖x − c‖²)` and `W` positive. Only `W` is trained.
#[derive(Module, Debug)]
pub struct Rbf {
    /// `[latent, centres]`
    pub centres: Param<Tensor<2>>,
    /// λ, `[1, centres]`
    pub bandwidths: Param<Tensor<2>>,
    /// `[centres, outputs]`
    pub log_weights: Param<Tensor<2>>,
}

impl Rbf {
    /// A network of the right shape, to load into.
    pub fn blank(latent_dim: usize, centres: usize, outputs: usize, init: &Init) -> Self {
        let zeros = |rows, cols| init.param(&Matrix::new(vec![0.0; rows * cols], cols));
        Self {
            centres: zeros(latent_dim, centres),
            bandwidths: zeros(1, centres),
            log_weights: zeros(centres, outputs),
        }
    }

    /// Places the centres by k-means, and starts σ near each column's overall error.
    /// Without a `radius`, each basis function's comes from its cluster.
    pub fn place(
        latents: &Matrix,
        residuals: &Matrix,
        count: usize,
        radius: Option<f32>,
        seed: Seed,
        init: &Init,
    ) -> Self {
        let centres = clusters::k_means(latents, count, seed);
        let mut members = vec![Vec::new(); count];
        for nearest in Points::new(&centres).nearest_to_each(latents) {
            members[nearest.row as usize].push(nearest.distance);
        }
        // A cluster of one point, or of copies of one, has no spread of its own.
        let spreads: Vec<f32> = members.into_iter().map(|squares| stats::mean(squares) as f32).collect();
        let usable = |spread: &f32| *spread > 1e-8;
        let typical = stats::quantile(spreads.iter().copied().filter(usable), 0.5).unwrap_or(1.0);
        let bandwidth = |spread: f32| match radius {
            Some(radius) => radius.powi(-2),
            None => 1.0 / (WIDTH * WIDTH * if usable(&spread) { spread } else { typical }),
        };
        let mut rbf = Self {
            centres: init.param(&centres.transposed()),
            bandwidths: init
                .param(&Matrix::new(spreads.iter().copied().map(bandwidth).collect::<Vec<_>>(), count)),
            ..Self::blank(latents.cols(), count, residuals.cols(), init)
        };

        let sample = latents.select((0..latents.rows()).step_by(latents.rows().div_ceil(4096)));
        let activation =
            nn::scalar(rbf.basis(nn::tensor(&sample, &rbf.centres.device().inner())).sum_dim(1).mean());
        let variances = gelato_logs::column_means(&residuals.clone().map(|_, x| x * x));
        let log_weights: Vec<f32> =
            variances.iter().map(|&variance| -((variance as f32 + 1e-6) * activation).ln()).collect();
        rbf.log_weights = init.param(&Matrix::from_rows(residuals.cols(), vec![log_weights; count]));
        rbf
    }

    fn basis(&self, x: Tensor<2>) -> Tensor<2> {
        let centres = self.centres.val().inner();
        let squares =
            x.clone().square().sum_dim(1) + centres.clone().square().sum_dim(0) - x.matmul(centres) * 2.0;
        nn::exp(squares.clamp_min(0.0) * (self.bandwidths.val().inner() * -0.5))
    }

    pub fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        (self.basis(x).matmul(nn::exp(self.log_weights.val())) + LEAST_PRECISION).sqrt().recip()
    }
}
