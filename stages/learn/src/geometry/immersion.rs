//! The map φ. A curve's length under the pullback metric is the ordinary length of its image.

use super::metric::{composite_metric, decoder_metric};
use super::{Balance, Curves, Solver};
use crate::model::{LatentModel, Variance};
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::Matrix;
use gelato_nn as nn;

/// What the penalty table asks of a model.
pub trait Surface: Sync {
    fn device(&self) -> Device;

    /// φ's unscaled parts at each code.
    fn parts(&self, codes: &Matrix) -> Matrix;

    /// Algorithm 2, from each row of `from` to that of `to`: the curve is solved under φ, and then
    /// measured under the metric of Theorem 2, with one draw of the forward model for each row of `noise`.
    fn geodesics(&self, ends: [Tensor<2>; 2], balance: Balance, solver: Solver, noise: &Matrix) -> Tensor<2>;
}

#[derive(Clone)]
pub struct Immersion {
    pub model: LatentModel,
    pub variance: Variance,
    pub device: Device,
}

impl Immersion {
    /// `[μ_D(x), σ_D(x)]`, weighted. Its pullback is the metric of Theorem 1.
    pub fn decoder(&self, latents: Tensor<2>, Balance { factors, .. }: Balance) -> Tensor<2> {
        Tensor::cat(
            vec![self.model.decode(latents.clone()) * factors[0], self.variance.std(latents) * factors[1]],
            1,
        )
    }

    fn with_reward(&self, image: Tensor<2>, codes: Tensor<2>, balance: Balance) -> Tensor<2> {
        match balance.factors[2] {
            0.0 => image,
            factor => Tensor::cat(vec![image, self.model.reward(codes) * factor], 1),
        }
    }

    /// The deviation of a predicted state: `σ_D(x)`, with any variance among the forward model's members added to its square.
    pub fn deviation(&self, latents: Tensor<2>, disagreement: Option<Tensor<2>>) -> Tensor<2> {
        disagreement.into_iter().fold(self.variance.std(latents), |std, among| (std.square() + among).sqrt())
    }

    /// `φ(e)`: the predicted state, its deviation and the predicted reward.
    pub fn phi(&self, codes: Tensor<2>, balance: Balance) -> Tensor<2> {
        let (latents, disagreement) = self.model.predict_with_disagreement(codes.clone());
        let state = self.model.decode(latents.clone()) * balance.factors[0];
        let deviation = self.deviation(latents, disagreement) * balance.factors[1];
        self.with_reward(Tensor::cat(vec![state, deviation], 1), codes, balance)
    }

    /// The decoder at every draw `μ_F(e) + σ_F(e) ε`, side by side. Its pullback is the mean metric of
    /// those draws, so it measures a curve as Theorem 2 does, with no Jacobian formed.
    pub fn expected_phi(&self, codes: Tensor<2>, balance: Balance, noise: &Matrix) -> Tensor<2> {
        let images = self.decoder(self.model.predict(codes.clone()).draws(noise), balance)
            / (noise.rows() as f32).sqrt();
        self.with_reward(Tensor::cat(images.chunk(noise.rows(), 0), 1), codes, balance)
    }

    /// The metric of Theorem 2 at each code, with that of the predicted reward.
    pub fn metric(&self, codes: Tensor<2>, balance: Balance, noise: &Matrix) -> Tensor<3> {
        composite_metric(&|e| self.model.predict(e), &|x| self.decoder(x, balance), codes.clone(), noise)
            + decoder_metric(&|e| self.model.reward(e) * balance.factors[2], codes)
    }
}

impl Surface for Immersion {
    fn device(&self) -> Device {
        self.device.clone()
    }

    fn parts(&self, codes: &Matrix) -> Matrix {
        let unscaled = Balance { spreads: [1.0; 3], factors: [1.0; 3] };
        nn::map_rows(codes.rows(), 2 * self.model.architecture.obs_dim + 1, |shard| {
            self.phi(nn::tensor(&codes.select(shard), &self.device), unscaled)
        })
    }

    fn geodesics(&self, ends: [Tensor<2>; 2], balance: Balance, solver: Solver, noise: &Matrix) -> Tensor<2> {
        let [from, to] = ends;
        let curves = solver.solve(&|e| self.phi(e, balance), &Curves::straight(from, to)).curves;
        curves.lengths(&|e| self.expected_phi(e, balance, noise), solver.segments)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::metric::speeds;
    use gelato_base::arrays::stats::quantile;
    use gelato_base::sampling::Seed;

    #[test]
    fn short_lines_have_the_length_that_the_matrix_of_theorem_2_gives() {
        let (immersion, mut stream) = (crate::testing::immersion(), Seed::new(0).stream("lines", 0));
        let balance = Balance { spreads: [1.0; 3], factors: [0.6, 5.0, 0.3] };
        let noise = stream.normals(2000, immersion.model.architecture.latent_dim);
        let [from, by] = [1.0, 0.01]
            .map(|size| nn::tensor(&stream.normals(9, immersion.model.code_dim()), &immersion.device) * size);
        let lengths = Curves::straight(from.clone(), from.clone() + by.clone())
            .lengths(&|e| immersion.expected_phi(e, balance, &noise), 1);
        let gaps = nn::values(lengths)
            .into_iter()
            .zip(speeds(immersion.metric(from, balance, &noise), by))
            .map(|(a, b)| (a / b - 1.0).abs());
        assert!(quantile(gaps, 1.0).unwrap() < 0.02);
    }
}
