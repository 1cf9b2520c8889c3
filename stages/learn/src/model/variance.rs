//! Phase 2: the decoder's standard deviation σ_D, fitted to the frozen model's errors.

use super::rbf::Rbf;
use super::{Dynamics, LatentModel};
use anyhow::Result;
use burn::module::Module;
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::{Arrays, ArraysWriter, Matrix};
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_nn::{self as nn, Adam, Init, Learner, Logged, Mlp, Recorded, Update, params};
use serde::{Deserialize, Serialize};

gelato_base::choice! {
/// The latent state at which a successor is decoded, and σ_D fitted.
pub enum Site {
/// `μ_F(e)`
Predicted = "predicted",
/// `μ_E(s′)`, as in a plain variational autoencoder.
Encoded = "encoded",
}
}

/// Latent states `x`, and the errors `s′ − μ_D(x)` made there.
pub struct Residuals {
    pub latents: Matrix,
    pub errors: Matrix,
}

impl Residuals {
    pub fn of(model: &LatentModel, data: &Dataset, rows: &[usize], site: Site, device: &Device) -> Self {
        let latents = nn::map_rows(rows.len(), model.architecture.latent_dim, |shard| {
            let (rows, tensor) = (&rows[shard], |x| nn::tensor(&x, device));
            match site {
                Site::Predicted => model.predict_mean(
                    model.embed(model.start(tensor(data.states(rows))), tensor(data.actions(rows))),
                ),
                Site::Encoded => model.start(tensor(data.targets(rows))),
            }
        });
        let errors = nn::map_rows(rows.len(), data.obs_dim(), |shard| {
            nn::tensor(&data.targets(&rows[shard.clone()]), device)
                - model.decode(nn::tensor(&latents.select(shard), device))
        });
        Self { latents, errors }
    }
}

/// Which network gives σ_D, and its size.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VarianceShape {
    Mlp { hidden: Vec<usize> },
    Rbf { centres: usize, radius: Option<f32> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Description {
    shape: VarianceShape,
    latent_dim: usize,
    obs_dim: usize,
    floor: f32,
}

#[derive(Module, Debug)]
pub enum Network {
    Mlp(Mlp),
    Rbf(Rbf),
}

#[derive(Module, Debug)]
pub struct Variance {
    pub network: Network,
    #[module(skip)]
    about: Description,
}

impl Variance {
    fn blank(about: Description, init: &mut Init) -> Self {
        let network = match &about.shape {
            VarianceShape::Mlp { hidden } => {
                Network::Mlp(Mlp::new(about.latent_dim, hidden, about.obs_dim, init))
            }
            VarianceShape::Rbf { centres, .. } => {
                Network::Rbf(Rbf::blank(about.latent_dim, *centres, about.obs_dim, init))
            }
        };
        Self { network, about }
    }

    /// One of this shape that gives these deviations everywhere, or the floor where they are below it.
    pub fn constant(&self, deviations: impl Iterator<Item = f32>, device: &Device) -> Self {
        let about = Description { shape: VarianceShape::Mlp { hidden: Vec::new() }, ..self.about.clone() };
        // The inverse of `std`.
        let output =
            |std: f32| f64::from((std - about.floor).max(1e-9)).min(500.0).exp_m1().ln() as f32 + 2.0;
        let bias = Matrix::new(deviations.map(output).collect::<Vec<_>>(), about.obs_dim);
        let weight = Matrix::new(vec![0.0; about.latent_dim * about.obs_dim], about.obs_dim);
        let mut constant = Self::blank(about, &mut Init::new(Seed::new(0), device));
        params::replace(&mut constant, [weight, bias].map(|values| nn::tensor(&values, device)).into());
        constant
    }

    pub fn floor(&self) -> f32 {
        self.about.floor
    }

    /// `σ_D(x)`
    pub fn std(&self, latents: Tensor<2>) -> Tensor<2> {
        let above_floor = match &self.network {
            Network::Mlp(mlp) => nn::softplus(mlp.forward(latents) - 2.0),
            Network::Rbf(rbf) => rbf.forward(latents),
        };
        above_floor + self.about.floor
    }

    /// The mean of `ln σ + ½ (error / σ)²`: a Gaussian's negative log-likelihood, less its constant.
    pub fn loss(&self, latents: Tensor<2>, errors: Tensor<2>) -> Tensor<1> {
        let std = self.std(latents);
        ((errors / std.clone()).square() * 0.5 + std.log()).mean()
    }

    pub fn arrays(&self) -> ArraysWriter<'_> {
        let mut out = ArraysWriter::default();
        params::save(self, "variance", out.describe(&self.about));
        out
    }

    pub fn read(arrays: &Arrays, device: &Device) -> Result<Self> {
        let mut variance = Self::blank(arrays.description()?, &mut Init::new(Seed::new(0), device));
        params::load(&mut variance, "variance", arrays)?;
        Ok(variance)
    }
}

#[derive(Clone)]
struct Trainee {
    variance: Variance,
    adam: Adam,
}

impl Update for Trainee {
    fn map(&mut self, change: &mut dyn FnMut(Tensor<2>) -> Tensor<2>) {
        params::map(&mut self.variance, change);
        self.adam.map(change);
    }

    fn update(&mut self, inputs: Vec<Tensor<2>>) -> Logged {
        let [latents, errors, pace] = inputs.try_into().expect("a batch and a pace");
        let loss = self.variance.loss(latents, errors);
        let gradient = params::gradients(&self.variance, loss.clone());
        self.adam.follow_at(&mut self.variance, gradient, pace);
        vec![("loss", loss)]
    }
}

pub struct VarianceLearner<'a> {
    trainee: Recorded<Trainee>,
    residuals: &'a Residuals,
    schedule: nn::Schedule,
    seed: Seed,
}

impl<'a> VarianceLearner<'a> {
    pub fn new(
        residuals: &'a Residuals,
        shape: VarianceShape,
        floor: f32,
        schedule: nn::Schedule,
        seed: Seed,
        device: &Device,
    ) -> Self {
        let Residuals { latents, errors } = residuals;
        let init = &mut Init::new(seed, &device.clone().autodiff());
        let mut variance = Variance::blank(
            Description { shape, latent_dim: latents.cols(), obs_dim: errors.cols(), floor },
            init,
        );
        if let VarianceShape::Rbf { centres, radius } = variance.about.shape {
            variance.network = Network::Rbf(Rbf::place(latents, errors, centres, radius, seed, init));
        }
        let trainee = Recorded::new(Trainee { adam: Adam::new(&variance), variance }, device);
        Self { trainee, residuals, schedule, seed }
    }

    pub fn variance(&self) -> Variance {
        self.trainee.current().variance.valid()
    }
}

impl Learner for VarianceLearner<'_> {
    fn step(&mut self, step: usize) -> Result<Vec<(&'static str, Tensor<1>)>> {
        let Residuals { latents, errors } = self.residuals;
        let mut stream = self.seed.stream("batch", step);
        let rows: Vec<usize> = (0..self.schedule.batch_size).map(|_| stream.below(latents.rows())).collect();
        let rate = self.schedule.rate(step);
        Ok(self
            .trainee
            .update(|own| vec![latents.select(rows.clone()), errors.select(rows), own.adam.pace([rate])]))
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        let Trainee { variance, adam } = self.trainee.current();
        params::save(variance, "variance", out);
        adam.save("adam", out);
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        let Trainee { variance, adam } = self.trainee.current_mut();
        params::load(variance, "variance", arrays)?;
        adam.load("adam", arrays)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Trains on errors whose true spread is 0.05 for x < 0 and 0.5 for x > 0.
    fn fitted(shape: VarianceShape, learning_rate: f64) -> Vec<f32> {
        let (device, mut stream) = (gelato_nn::test_device(), Seed::new(0).stream("data", 0));
        let x: Vec<f32> = (0..4000).map(|_| stream.uniform(2.0)).collect();
        let errors: Vec<f32> =
            x.iter().map(|&x| stream.normal() * if x < 0.0 { 0.05 } else { 0.5 }).collect();
        let residuals = Residuals { latents: Matrix::new(x, 1), errors: Matrix::new(errors, 1) };
        let schedule = nn::Schedule::new(1000, 128, learning_rate);
        let mut learner = VarianceLearner::new(&residuals, shape, 0.001, schedule, Seed::new(0), &device);
        nn::fit("variance", &mut learner, schedule.steps, &gelato_base::monitor::Silent).unwrap();
        nn::values(learner.variance().std(nn::column([-1.0, 1.0, 50.0], &device)))
    }

    #[test]
    fn both_networks_recover_a_known_spread_and_the_rbf_grows_far_away() {
        let (mlp, rbf) = (
            fitted(VarianceShape::Mlp { hidden: vec![32] }, 0.01),
            fitted(VarianceShape::Rbf { centres: 12, radius: None }, 0.03),
        );
        for std in [&mlp, &rbf] {
            assert!((std[0] / 0.05 - 1.0).abs() < 0.2 && (std[1] / 0.5 - 1.0).abs() < 0.2, "{std:?}");
        }
        assert!((rbf[2] - 10.0).abs() < 0.01);
    }
}
