//! Phase 1: training the latent model on its evidence lower bound.

use super::latent::Encoder;
use super::{Architecture, Gaussian, LatentModel};
use crate::arrays::{Arrays, ArraysWriter, Matrix};
use crate::data::Dataset;
use crate::nn::{self, Adam, Init, Learner, params};
use crate::sampling::{Scheme, Seed, Stream};
use anyhow::Result;
use burn::module::Module;
use burn::tensor::{Device, Tensor};

const MAX_GRADIENT_NORM: f32 = 100.0;

crate::choice! {
    /// Which of a state's columns share a calibrated variance.
    pub enum Calibration { Separate = "separate", Shared = "shared" }
}

#[derive(Clone, Debug)]
pub struct ModelConfig {
    pub schedule: nn::Schedule,
    pub calibration: Calibration,
    pub prior_weight: f32,
    pub prediction_weight: f32,
    /// How fast the momentum encoder follows the encoder.
    pub tau: f32,
    /// Draws of z for each row.
    pub samples: usize,
    pub sampling: Scheme,
}

/// The negative log-likelihood of a Gaussian whose variance, in each column, is the one that fits
/// the batch best (Rybkin et al., 2021). `weights` is `[rows, 1]`, and sums to 1.
fn calibrated(prediction: Tensor<2>, truth: Tensor<2>, weights: Tensor<2>) -> Tensor<1> {
    (((prediction - truth).square() * weights).sum_dim(0) + 1e-6).log().sum() * 0.5
}

/// The same with one variance for all columns, as suits pixels: many never change, and each of those
/// would outweigh all that do.
fn calibrated_jointly(prediction: Tensor<2>, truth: Tensor<2>, weights: Tensor<2>) -> Tensor<1> {
    let cols = truth.dims()[1] as f32;
    (((prediction - truth).square().mean_dim(1) * weights).sum() + 1e-6).log() * (0.5 * cols)
}

/// `KL(p ‖ q)`, averaged over rows by `weights`.
fn divergence(p: Gaussian, q: Gaussian, weights: Tensor<2>) -> Tensor<1> {
    let (ratio, gap) = (p.std / q.std.clone(), (p.mean - q.mean) / q.std);
    (((ratio.clone().square() + gap.square() - 1.0) * 0.5 - ratio.log()).sum_dim(1) * weights).sum()
}

/// `KL(p ‖ N(0, I))`, averaged over rows.
fn divergence_from_prior(p: Gaussian) -> Tensor<1> {
    ((p.std.clone().square() + p.mean.square() - 1.0) * 0.5 - p.std.log()).sum_dim(1).mean()
}

fn total(terms: &[(&str, Tensor<1>)]) -> Tensor<1> {
    terms.iter().map(|(_, term)| term.clone()).reduce(|a, b| a + b).expect("there are terms")
}

pub struct ModelLearner<'a> {
    model: LatentModel,
    momentum: Encoder,
    adam: Adam,
    data: &'a Dataset,
    rows: Vec<u32>,
    pub config: ModelConfig,
    seed: Seed,
    device: Device,
}

impl<'a> ModelLearner<'a> {
    pub fn new(
        data: &'a Dataset,
        architecture: Architecture,
        config: ModelConfig,
        seed: Seed,
        device: &Device,
    ) -> Self {
        let mut model = LatentModel::new(architecture, &mut Init::new(seed, &device.clone().autodiff()));
        if data.about.computes_rewards {
            // The head then gives the 0 that it is shown from the start, and has no gradient to bend the code with.
            let zeros = params::list(&model.reward).into_iter().map(|weights| weights.inner().zeros_like());
            params::replace(&mut model.reward, zeros.collect());
        }
        Self {
            momentum: model.encoder.valid(),
            adam: Adam::new(&model).clipped(MAX_GRADIENT_NORM),
            rows: data.rows(|row| data.logs.usable(row) && !data.is_held_out(row)),
            device: device.clone(),
            model,
            data,
            config,
            seed,
        }
    }

    pub fn model(&self) -> LatentModel {
        self.model.valid()
    }

    /// Noise for each draw of z, as `[samples × rows, latent]`. The draws of one row are coupled.
    fn noise(&self, rows: usize, stream: &mut Stream) -> Matrix {
        let (ModelConfig { samples, sampling, .. }, dim) = (&self.config, self.model.architecture.latent_dim);
        let draws: Vec<Matrix> = (0..rows).map(|_| sampling.draw(*samples, dim, stream)).collect();
        Matrix::from_rows(dim, (0..*samples).flat_map(|sample| draws.iter().map(move |own| own.row(sample))))
    }

    /// The loss's gradient on some rows, as one vector.
    pub fn gradient(&self, rows: &[usize], stream: &mut Stream) -> Vec<f32> {
        let loss = total(&self.negative_elbo(rows, stream));
        params::gradients(&self.model, &mut loss.backward()).into_iter().flat_map(nn::values).collect()
    }

    /// The terms of the negative ELBO (Equation 7), and two of our own: `prediction` and `ending`.
    /// Every draw is a row of the batch, so draws are averaged inside each calibrated logarithm.
    fn negative_elbo(&self, rows: &[usize], stream: &mut Stream) -> Vec<(&'static str, Tensor<1>)> {
        let (model, data, device, samples) = (&self.model, self.data, &self.device, self.config.samples);
        let for_each_draw = |x: Tensor<2>| if samples == 1 { x } else { x.repeat_dim(0, samples) };
        let widened =
            |Gaussian { mean, std }| Gaussian { mean: for_each_draw(mean), std: for_each_draw(std) };
        let [states, actions, next_states] =
            [data.states(rows), data.actions(rows), data.targets(rows)].map(|part| nn::tensor(&part, device));
        let (posterior, target) = (
            widened(model.encoder.forward(states.clone(), model.architecture.floor)),
            widened(self.momentum.forward(next_states.clone(), model.architecture.floor)),
        );
        let [states, actions, next_states] = [states, actions, next_states].map(for_each_draw);
        let (noise, rows) = (nn::tensor(&self.noise(rows.len(), stream), device), rows.repeat(samples));

        let per_row = |f: &dyn Fn(usize) -> f32| nn::column(rows.iter().map(|&row| f(row)), device);
        // A terminal step with no logged successor teaches the reward, and nothing of the dynamics.
        let followed = |row| f32::from(data.logs.successor(row).is_some());
        let count = rows.iter().map(|&row| followed(row)).sum::<f32>().max(1.0);
        let (all, with_successor) =
            (per_row(&|_| 1.0 / rows.len() as f32), per_row(&|row| followed(row) / count));

        let z = posterior.mean.clone() + posterior.std.clone() * noise;
        let e = model.embed(z.clone(), actions);
        let x = model.predict(e.clone());
        let shared = self.config.calibration == Calibration::Shared || model.architecture.frame.is_some();
        let state_loss = if shared { calibrated_jointly } else { calibrated };
        let mut terms = vec![
            ("reconstruction", state_loss(model.decode(z), states, all.clone())),
            ("reward", calibrated(model.reward(e.clone()), per_row(&|row| data.reward(row)), all)),
            (
                "prediction",
                state_loss(model.decode(x.mean.clone()), next_states, with_successor.clone())
                    * self.config.prediction_weight,
            ),
            ("dynamics", divergence(target, x, with_successor)),
            ("prior", divergence_from_prior(posterior) * self.config.prior_weight),
        ];
        // The head only reads the code, so that rare terminals do not bend the geometry.
        if let Some(log_odds) = model.ending(e.inner()) {
            let sign = per_row(&|row| if data.logs.is_terminal(row) { -1.0 } else { 1.0 });
            terms.push(("ending", nn::softplus(log_odds * sign).mean()));
        }
        terms
    }
}

impl Learner for ModelLearner<'_> {
    fn step(&mut self, step: usize) -> Result<Vec<(&'static str, Tensor<1>)>> {
        let mut stream = self.seed.stream("batch", step);
        let rows = stream.choose(&self.rows, self.config.schedule.batch_size);
        let terms = self.negative_elbo(&rows, &mut stream);
        self.adam.descend(&mut self.model, &total(&terms), self.config.schedule.rate(step));
        params::track(&mut self.momentum, &self.model.encoder, self.config.tau);
        Ok(terms)
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        params::save(&self.model, "model", out);
        params::save(&self.momentum, "momentum", out);
        self.adam.save("adam", out);
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        params::load(&mut self.model, "model", arrays)?;
        params::load(&mut self.momentum, "momentum", arrays)?;
        self.adam.load("adam", arrays)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{ActionCoding, Bounds, Logs};

    fn column(values: &[f32]) -> Tensor<2> {
        nn::column(values.iter().copied(), &crate::testing::device())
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
        let loss = calibrated(column(&[3.0, -4.0, 1e6]), column(&[0.0; 3]), column(&[0.5, 0.5, 0.0]));
        assert!((nn::scalar(loss) - 12.5f32.sqrt().ln()).abs() < 1e-5);
    }

    /// With one draw for each row of a repeated batch, the mean is inside the logarithm by construction.
    #[test]
    fn several_draws_give_the_loss_of_a_batch_that_repeats_its_rows() {
        let mut stream = Seed::new(0).stream("logs", 0);
        let logs = Logs::episode(
            &stream.normals(41, 2),
            stream.normals(40, 1),
            stream.normals(40, 1).values().to_vec(),
            false,
        );
        let data = Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), None).unwrap();
        let gradient = |samples, rows: &[usize]| {
            let architecture =
                Architecture { obs_dim: 2, action_dim: 1, ..crate::testing::immersion().model.architecture };
            let schedule = nn::Schedule::new(1, 1, 0.0);
            let config = ModelConfig {
                schedule,
                calibration: Calibration::Separate,
                prior_weight: 0.1,
                prediction_weight: 1.0,
                tau: 0.0,
                samples,
                sampling: Scheme::Iid,
            };
            ModelLearner::new(&data, architecture, config, Seed::new(0), &crate::testing::device())
                .gradient(rows, &mut stream.clone())
        };
        let (drawn, repeated) = (gradient(3, &[4, 9]), gradient(1, &[4, 4, 4, 9, 9, 9]));
        assert!(drawn.iter().zip(&repeated).all(|(a, b)| (a - b).abs() < 1e-3 * (1.0 + b.abs())));
        assert!(drawn.iter().any(|x| x.abs() > 0.1));
    }
}
