//! One member of the judge: a Gaussian over a step's outcome, and the chance that the step is the last.

use super::Description;
use burn::module::Module;
use burn::tensor::Tensor;
use gelato_nn::{self as nn, Dense, Init};

/// Soft bounds on the log of the deviation, in standard deviations of the outcome.
const LOG_STD: [f32; 2] = [-7.0, 1.0];

#[derive(Module, Debug)]
pub struct Member {
    /// A linear map to the mean, beside the network: smooth dynamics are mostly linear.
    skip: Dense,
    layers: Vec<Dense>,
    output: Dense,
}

/// The first two are `[rows, outcomes]`, and the log-odds of an ending are `[rows, 1]`.
pub struct Outcome {
    pub mean: Tensor<2>,
    pub log_std: Tensor<2>,
    pub ending: Tensor<2>,
}

gelato_nn::formula! {
    fn softly_clamped(x; least, most) {
        let capped = -(-x + most).softplus() + most;
        (capped - least).softplus() + least
    }
}

gelato_nn::formula! {
    fn weighted_likelihood(mean, log_std, truth, known) {
        let std = log_std.clone().exp();
        (((truth - mean) / std.clone()).square() * 0.5 + log_std) * (std * known).fixed()
    }
}

impl Member {
    pub fn new(about: &Description, init: &mut Init) -> Self {
        let (inputs, outcomes) = (about.inputs, about.outcomes.mean.len());
        Self {
            skip: Dense::new(inputs, outcomes, 0.1, init),
            layers: Dense::stack(inputs, &about.hidden, init),
            output: Dense::new(*about.hidden.last().unwrap_or(&inputs), 2 * outcomes + 1, 1.0, init),
        }
    }

    pub fn forward(&self, inputs: Tensor<2>) -> Outcome {
        let features = Dense::through(&self.layers, nn::Activation::Silu, inputs.clone());
        let output = self.output.forward(features);
        let (cols, [least, most]) = (output.dims()[1] / 2, LOG_STD);
        Outcome {
            mean: nn::columns(output.clone(), 0, cols) + self.skip.forward(inputs),
            log_std: softly_clamped(nn::columns(output.clone(), cols, cols), least, most),
            ending: nn::columns(output, 2 * cols, 1),
        }
    }
}

impl Outcome {
    /// β-NLL with β = ½ (Seitzer et al., 2022): each term of the Gaussian's negative log-likelihood is
    /// weighted by its own deviation, so that steps which are hard to predict still get their share of the
    /// gradient. `known` is 1 for each outcome that was logged, and else 0.
    pub fn beta_nll(&self, truth: Tensor<2>, known: Tensor<2>) -> Tensor<1> {
        weighted_likelihood(self.mean.clone(), self.log_std.clone(), truth, known).mean()
    }

    /// The cross-entropy of the ending, where `ended` is 1 or 0.
    pub fn ending_loss(&self, ended: Tensor<2>) -> Tensor<1> {
        (nn::softplus(self.ending.clone()) - self.ending.clone() * ended).mean()
    }
}
