//! The learned dynamics: the latent model of phase 1, and its decoder's variance of phase 2.

mod accuracy;
mod elbo;
mod latent;
mod rbf;
mod variance;

pub use accuracy::{held_out_error, root_mean_square};
pub use elbo::{ModelConfig, ModelLearner};
pub use latent::{Architecture, Gaussian, LatentModel};
pub use rbf::LEAST_PRECISION;
pub use variance::{Network, Residuals, Site, Variance, VarianceLearner, VarianceShape};

use burn::tensor::Tensor;

/// One imagined step for each row, in the networks' units.
#[derive(Clone)]
pub struct Imagined {
    /// The state and action as one point, `e`.
    pub code: Tensor<2>,
    /// What the next step starts from.
    pub latent: Tensor<2>,
    pub state: Tensor<2>,
    /// `[rows, 1]`
    pub reward: Tensor<2>,
    /// The log-odds that the step ends its episode, where the model has learned that.
    pub ending: Option<Tensor<2>>,
}

/// A model that rollouts can follow.
pub trait Dynamics: Sync {
    /// What a rollout from each of these standardised states starts from.
    fn start(&self, states: Tensor<2>) -> Tensor<2>;
    fn step(&self, latent: Tensor<2>, actions: Tensor<2>) -> Imagined;
}
