//! The learned dynamics: the latent model of phase 1, its decoder's variance of phase 2, and MOPO's
//! ensemble.

mod accuracy;
mod bagging;
mod drift;
mod elbo;
mod ensemble;
mod gaussian;
mod latent;
mod rbf;
mod variance;

pub use accuracy::{NoChange, Payoffs, held_out_error, root_mean_square};
pub use bagging::EnsembleLearner;
pub use drift::Drift;
pub use elbo::{Calibration, ModelConfig, ModelLearner};
pub use ensemble::{Ensemble, EnsembleShape};
pub use gaussian::Gaussian;
pub use latent::{Architecture, LatentModel};
pub use rbf::LEAST_PRECISION;
pub use variance::{Network, Residuals, Site, Variance, VarianceLearner, VarianceShape};

use burn::tensor::Tensor;
use burn::tensor::activation::sigmoid;
use gelato_base::sampling::Stream;
use gelato_nn::SkipMlp;

/// One imagined step for each row, in the networks' units.
#[derive(Clone)]
pub struct Imagined {
    /// The state and action as one point, `e`.
    pub code: Tensor<2>,
    /// The predicted latent state, `x`.
    pub latent: Tensor<2>,
    pub state: Tensor<2>,
    /// `[rows, 1]`
    pub reward: Tensor<2>,
    /// The log-odds that the step ends its episode, where the model has learned that.
    pub ending: Option<Tensor<2>>,
    /// For MOPO's ensemble, the largest norm of σ among its members, `[rows, 1]`. For a latent model with several
    /// members, the variance of each state column among them.
    pub spread: Option<Tensor<2>>,
    /// Whether the outcome is a sample, and not the mean.
    pub drawn: bool,
}

impl Imagined {
    /// The probability that each step ends its episode, where the model has learned that.
    pub fn end_probability(&self) -> Option<Tensor<2>> {
        self.ending.clone().map(sigmoid)
    }

    /// The rows of one or more steps of one model.
    pub fn join(steps: &[&Self]) -> Self {
        let optional = |part: fn(&Self) -> Option<Tensor<2>>| {
            steps.iter().map(|step| part(step)).collect::<Option<Vec<_>>>().map(|all| Tensor::cat(all, 0))
        };
        let all = |part: fn(&Self) -> &Tensor<2>| {
            Tensor::cat(steps.iter().map(|step| part(step).clone()).collect(), 0)
        };
        Self {
            code: all(|step| &step.code),
            latent: all(|step| &step.latent),
            state: all(|step| &step.state),
            reward: all(|step| &step.reward),
            ending: optional(|step| step.ending.clone()),
            spread: optional(|step| step.spread.clone()),
            drawn: steps[0].drawn,
        }
    }
}

/// A model that rollouts can follow.
pub trait Dynamics: Sync {
    /// What a rollout from each of these standardised states starts from.
    fn start(&self, states: Tensor<2>) -> Tensor<2>;
    /// The mean outcome.
    fn step(&self, latent: Tensor<2>, actions: Tensor<2>) -> Imagined;
    /// A sampled one.
    fn draw(&self, latent: Tensor<2>, actions: Tensor<2>, stream: &mut Stream) -> Imagined;

    /// What the step after this one starts from.
    fn resume(&self, step: &Imagined) -> Tensor<2> {
        step.latent.clone()
    }

    /// The ensemble that this is, if it is one.
    fn ensemble(&self) -> Option<&Ensemble> {
        None
    }

    /// The network whose first outputs are [`Self::start`], unless that changes nothing.
    fn encoder(&self) -> Option<&SkipMlp> {
        None
    }
}
