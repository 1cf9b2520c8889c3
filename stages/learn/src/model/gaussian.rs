//! What the latent model's networks predict, and how the predictions of several are combined.

use burn::tensor::Tensor;
use gelato_base::arrays::Matrix;
use gelato_nn as nn;

/// A Gaussian with a diagonal covariance for each row.
#[derive(Clone)]
pub struct Gaussian {
    pub mean: Tensor<2>,
    pub std: Tensor<2>,
}

impl Gaussian {
    /// Reads a network's output as means followed by raw standard deviations.
    pub(super) fn from_output(output: Tensor<2>, floor: f32) -> Self {
        let [mean, raw] = halves(output);
        gelato_nn::formula! {
            fn deviation(raw; floor) { (raw - 2.0).softplus() + floor }
        }
        Self { mean, std: deviation(raw, floor) }
    }

    /// The one with the mean and the variance of an even mixture of these.
    pub(super) fn of_mixture(mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let (means, within): (Vec<_>, Vec<_>) =
            parts.into_iter().map(|part| (part.mean, part.std.square())).unzip();
        Self { std: (average(within) + variance(means.clone())).sqrt(), mean: average(means) }
    }

    /// Every row's `μ + σ ε` for each row `ε` of `noise`, as `[draws × rows, dim]`.
    pub fn draws(self, noise: &Matrix) -> Tensor<2> {
        let ([rows, dim], noise) = (self.mean.dims(), nn::tensor(noise, &self.mean.device().inner()));
        let count = noise.dims()[0];
        (self.std.unsqueeze::<3>() * noise.unsqueeze_dim(1) + self.mean.unsqueeze())
            .reshape([count * rows, dim])
    }
}

/// The mean of one or more tensors.
pub(super) fn average<const D: usize>(parts: Vec<Tensor<D>>) -> Tensor<D> {
    let count = parts.len();
    let sum = parts.into_iter().reduce(Tensor::add).expect("there is a part");
    if count == 1 { sum } else { sum / count as f32 }
}

pub(super) fn variance(parts: Vec<Tensor<2>>) -> Tensor<2> {
    let mean = average(parts.clone());
    average(parts.into_iter().map(|part| (part - mean.clone()).square()).collect())
}

pub(super) fn halves(x: Tensor<2>) -> [Tensor<2>; 2] {
    let half = x.dims()[1] / 2;
    [0, half].map(|start| nn::columns(x.clone(), start, half))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mixture_has_the_variance_within_its_parts_and_that_between_them() {
        let number = |x: f32| nn::column([x], &gelato_nn::test_device());
        let parts =
            [(-1.0, 1.0), (5.0, 3.0)].map(|(mean, std)| Gaussian { mean: number(mean), std: number(std) });
        let Gaussian { mean, std } = Gaussian::of_mixture(parts.into());
        // The second moment is (1 + 1 + 25 + 9) / 2 = 18.
        assert_eq!(nn::scalar(mean), 2.0);
        assert!((nn::scalar(std) - 14f32.sqrt()).abs() < 1e-6);
    }
}
