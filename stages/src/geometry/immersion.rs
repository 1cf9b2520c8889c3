//! The map φ. A curve's length under the pullback metric is the ordinary length of its image.

use crate::arrays::Matrix;
use crate::model::{LatentModel, Variance};
use crate::nn;
use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};

/// The factors on φ's two parts: `√α / c_μ` and `√(1 − α) / c_σ`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Balance {
    pub proximity: f32,
    pub uncertainty: f32,
}

impl Balance {
    /// The chord `‖φ(e₁) − φ(e₂)‖`, from the distances between the two unscaled parts.
    pub fn chord(self, [mean, std]: [f32; 2]) -> f32 {
        ((self.proximity * mean).powi(2) + (self.uncertainty * std).powi(2)).sqrt()
    }
}

#[derive(Clone, Copy)]
pub struct Immersion<'a> {
    pub model: &'a LatentModel,
    pub variance: &'a Variance,
}

impl Immersion<'_> {
    /// `[μ_D(μ_F(e)), σ_D(μ_F(e))]`, side by side, for many codes in host memory.
    pub fn tabulate(self, codes: &Matrix, device: &Device) -> Matrix {
        nn::map_rows(codes.rows(), 2 * self.model.architecture.obs_dim, |shard| {
            Tensor::cat(self.parts(nn::tensor(&codes.select(shard), device)).into(), 1)
        })
    }

    /// `φ(e)`
    pub fn phi(self, codes: Tensor<2>, balance: Balance) -> Tensor<2> {
        let [mean, std] = self.parts(codes);
        Tensor::cat(vec![mean * balance.proximity, std * balance.uncertainty], 1)
    }

    fn parts(self, codes: Tensor<2>) -> [Tensor<2>; 2] {
        let latent = self.model.predict_mean(codes);
        [self.model.decode(latent.clone()), self.variance.std(latent)]
    }
}
