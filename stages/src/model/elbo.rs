//! Phase 1: training the latent model on its evidence lower bound.

use super::accuracy::replayed;
use super::gaussian::average;
use super::latent::Encoder;
use super::{Architecture, Dynamics, Gaussian, LatentModel};
use crate::arrays::{Arrays, ArraysWriter, Matrix};
use crate::data::Dataset;
use crate::nn::{self, Adam, Init, Learner, params};
use crate::sampling::{Scheme, Seed, Stream};
use anyhow::Result;
use burn::module::Module;
use burn::tensor::{Device, Tensor};
use rayon::prelude::*;
use std::ops::Range;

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
    /// The steps that the model is followed for, from each row.
    pub unroll: usize,
}

/// A shard's part of a prediction's mean squared error, `[1, columns]`.
struct Errors {
    name: &'static str,
    squares: Tensor<2>,
    /// The weight of each of those columns in the loss.
    weight: f32,
}

impl Errors {
    /// `weights` is `[1, rows]`, and sums to 1 over the whole batch.
    fn new(name: &'static str, prediction: Tensor<2>, truth: Tensor<2>, weights: Tensor<2>) -> Self {
        Self { name, squares: nn::weighted_sum(nn::squared_gap(prediction, truth), weights), weight: 1.0 }
    }

    /// Of one or more predictions of the same kind.
    fn mean(all: Vec<Self>) -> Self {
        Self { squares: average(all.iter().map(|own| own.squares.clone()).collect()), ..all[0] }
    }

    /// With one variance for all columns, as suits pixels: many never change, and each of those would
    /// outweigh all that do.
    fn pooled(self) -> Self {
        let cols = self.squares.dims()[1] as f32;
        Self { squares: self.squares.mean_dim(1), weight: self.weight * cols, ..self }
    }
}

/// The negative log-likelihood of a Gaussian whose variance, in each column, is the one that fits the whole
/// batch best (Rybkin et al., 2021). It comes with its derivative by the squares of any of the shards.
fn calibrated(shards: &[&Errors]) -> (Tensor<1>, Tensor<2>) {
    let squares = shards.iter().map(|shard| shard.squares.clone().inner());
    let variance = squares.reduce(Tensor::add).expect("a batch has rows") + 1e-6;
    let half = 0.5 * shards[0].weight;
    (variance.clone().log().sum() * half, variance.recip() * half)
}

/// `KL(p ‖ q)`, averaged over rows by `weights`.
fn divergence(p: Gaussian, q: Gaussian, weights: Tensor<2>) -> Tensor<1> {
    crate::formula! {
        fn each(p_mean, p_std, q_mean, q_std) {
            let (ratio, gap) = (p_std / q_std.clone(), (p_mean - q_mean) / q_std);
            (ratio.clone().square() + gap.square() - 1.0) * 0.5 - ratio.ln()
        }
    }
    nn::weighted_sum(each(p.mean, p.std, q.mean, q.std), weights).sum()
}

/// `KL(p ‖ N(0, I))`, summed over rows.
fn divergence_from_prior(p: Gaussian) -> Tensor<1> {
    crate::formula! {
        fn each(mean, std) { (std.clone().square() + mean.square() - 1.0) * 0.5 - std.ln() }
    }
    each(p.mean, p.std).sum()
}

type Named = (&'static str, Tensor<1>);

/// What some rows of a batch add to the negative ELBO, in an autodiff graph of their own.
struct Shard {
    model: LatentModel,
    errors: Vec<Errors>,
    /// The terms that are sums over rows.
    sums: Vec<Named>,
}

impl Shard {
    /// Its part of the loss's gradient, given the loss's derivative by each of its `errors`.
    fn gradient(&self, slopes: &[Tensor<2>]) -> Vec<Tensor<2>> {
        let errors =
            self.errors.iter().zip(slopes).map(|(own, slope)| (own.squares.clone() * slope.clone()).sum());
        let loss = errors.chain(self.sums.iter().map(|(_, sum)| sum.clone())).reduce(Tensor::add);
        params::gradients(&self.model, loss.expect("there are terms"))
    }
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
        let init = &mut Init::new(seed, &device.clone().autodiff()).at(config.schedule.precision);
        let mut model = LatentModel::new(architecture, init);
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

    /// The loss's gradient on some rows, as one vector.
    pub fn gradient(&self, rows: &[usize], stream: &mut Stream) -> Vec<f32> {
        self.negative_elbo(rows, stream).1.into_iter().flat_map(nn::values).collect()
    }

    /// The terms of the loss, and its gradient. A calibrated term spans the whole batch, so threads take
    /// their shards forward, meet to add up the errors, and then take them backward.
    fn negative_elbo(&self, rows: &[usize], stream: &mut Stream) -> (Vec<Named>, Vec<Tensor<2>>) {
        let (ModelConfig { samples, sampling, .. }, dim) = (&self.config, self.model.architecture.latent_dim);
        // The draws of one row are coupled.
        let noise: Vec<Matrix> = rows.iter().map(|_| sampling.draw(*samples, dim, stream)).collect();
        let shards = nn::shards(rows.len(), &self.device).into_par_iter();
        let shards: Vec<Shard> = shards.map(|own| self.shard(rows, &noise, own)).collect();

        let (mut terms, mut slopes) = (Vec::new(), Vec::new());
        for (i, errors) in shards[0].errors.iter().enumerate() {
            let (term, slope) = calibrated(&shards.iter().map(|shard| &shard.errors[i]).collect::<Vec<_>>());
            terms.push((errors.name, term));
            slopes.push(slope);
        }
        for (i, &(name, _)) in shards[0].sums.iter().enumerate() {
            let parts = shards.iter().map(|shard| shard.sums[i].1.clone().inner());
            terms.push((name, parts.reduce(Tensor::add).expect("a batch has rows")));
        }
        let gradients = shards.into_par_iter().map(|shard| shard.gradient(&slopes)).collect();
        (terms, params::sum(gradients))
    }

    /// The terms of the negative ELBO (Equation 7), and two of our own: `prediction` and `ending`.
    /// Every draw is a row of the batch, so draws are averaged inside each calibrated logarithm.
    fn shard(&self, batch: &[usize], noise: &[Matrix], own: Range<usize>) -> Shard {
        let (data, device, samples) = (self.data, &self.device, self.config.samples);
        let (model, rows, noise) = (params::fork(&self.model), &batch[own.clone()], &noise[own]);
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
        let draws = (0..samples).flat_map(|sample| noise.iter().map(move |draws| draws.row(sample)));
        let noise = nn::tensor(&Matrix::from_rows(model.architecture.latent_dim, draws), device);

        let rows = rows.repeat(samples);
        let per_row = |f: &dyn Fn(usize) -> f32| nn::column(rows.iter().map(|&row| f(row)), device);
        // A terminal step with no logged successor teaches the reward, and nothing of the dynamics.
        let followed = |row| f32::from(data.logs.successor(row).is_some());
        let count = (batch.iter().map(|&row| followed(row)).sum::<f32>() * samples as f32).max(1.0);
        let share = 1.0 / (batch.len() * samples) as f32;
        let [all, with_successor] = [per_row(&|_| share), per_row(&|row| followed(row) / count)]
            .map(|weights| weights.reshape([1, rows.len()]));

        let z = posterior.mean.clone() + posterior.std.clone() * noise;
        let e = model.embed(z.clone(), actions);
        let members = model.predict_each(e.clone());
        let shared = self.config.calibration == Calibration::Shared || model.architecture.frame.is_some();
        let of_states = |errors: Errors| if shared { errors.pooled() } else { errors };
        let latents: Vec<_> = members.iter().map(|x| x.mean.clone()).collect();
        let predictions = latents.iter().map(|latent| {
            Errors::new(
                "prediction",
                model.decode(latent.clone()),
                next_states.clone(),
                with_successor.clone(),
            )
        });
        let prediction = Errors::mean(predictions.collect());
        let mut errors = vec![
            of_states(Errors::new("reconstruction", model.decode(z), states, all.clone())),
            Errors::new("reward", model.reward(e.clone()), per_row(&|row| data.reward(row)), all),
            of_states(Errors { weight: self.config.prediction_weight, ..prediction }),
        ];
        errors.extend(self.unrolled(&model, latents, &rows, batch).map(of_states));
        let dynamics = members.into_iter().map(|x| divergence(target.clone(), x, with_successor.clone()));
        let mut sums = vec![
            ("dynamics", average(dynamics.collect())),
            ("prior", divergence_from_prior(posterior) * (share * self.config.prior_weight)),
        ];
        // The head only reads the code, so that rare terminals do not bend the geometry.
        if let Some(log_odds) = model.ending(e.inner()) {
            let sign = per_row(&|row| if data.logs.is_terminal(row) { -1.0 } else { 1.0 });
            sums.push(("ending", nn::softplus(log_odds * sign).sum() * share));
        }
        Shard { model, errors, sums }
    }

    /// The mean squared error over the steps after the first, as the model follows the logged actions from its own
    /// predictions. `first` is the latent state that each member predicts for `rows`, which are part of `batch`.
    fn unrolled(
        &self,
        model: &LatentModel,
        first: Vec<Tensor<2>>,
        rows: &[usize],
        batch: &[usize],
    ) -> Option<Errors> {
        let (data, device, times) = (self.data, &self.device, 1..self.config.unroll);
        if times.is_empty() {
            return None;
        }
        let reaches = |row: usize, t: usize| {
            (row..row + t).all(|row| data.logs.continues(row) && !data.is_held_out(row + 1))
                && data.logs.successor(row + t).is_some()
        };
        let reached: usize =
            times.clone().map(|t| batch.iter().filter(|&&row| reaches(row, t)).count()).sum();
        let share = times.len() as f32 / (reached * self.config.samples).max(1) as f32;

        let mut latent = average(first);
        let mut state = model.decode(latent.clone());
        let errors = times.map(|t| {
            let later: Vec<usize> =
                rows.iter().map(|&row| if reaches(row, t) { row + t } else { row }).collect();
            let start = match data.about.exogenous.is_empty() {
                true => model.continued(latent.clone(), state.clone()),
                false => model.start(replayed(state.clone(), data, &later)),
            };
            latent = model.predict_mean(model.embed(start, nn::tensor(&data.actions(&later), device)));
            state = model.decode(latent.clone());
            let weights = nn::column(rows.iter().map(|&row| share * f32::from(reaches(row, t))), device);
            let truth = nn::tensor(&data.targets(&later), device);
            Errors::new("unrolled", state.clone(), truth, weights.reshape([1, rows.len()]))
        });
        Some(Errors::mean(errors.collect()))
    }
}

impl Learner for ModelLearner<'_> {
    fn step(&mut self, step: usize) -> Result<Vec<(&'static str, Tensor<1>)>> {
        let mut stream = self.seed.stream("batch", step);
        let rows = self.data.batch(&self.rows, self.config.schedule.batch_size, &mut stream);
        let (terms, gradient) = self.negative_elbo(&rows, &mut stream);
        self.adam.follow(&mut self.model, gradient, self.config.schedule.rate(step));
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
        let first = Errors::new("", column(&[3.0]), column(&[0.0]), column(&[0.5]));
        let second =
            Errors::new("", column(&[-4.0, 1e6]), column(&[0.0; 2]), column(&[0.5, 0.0]).transpose());
        let (loss, slope) = calibrated(&[&first, &second]);
        assert!((nn::scalar(loss) - 12.5f32.sqrt().ln()).abs() < 1e-5);
        assert!((nn::scalar(slope) - 0.5 / 12.5).abs() < 1e-6);
    }

    fn data() -> Dataset {
        let mut stream = Seed::new(0).stream("logs", 0);
        let (observations, actions, rewards) =
            (stream.normals(41, 2), stream.normals(40, 1), stream.normals(40, 1));
        let logs = Logs::episode(&observations, actions, rewards.values().to_vec(), false);
        Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), None).unwrap()
    }

    fn learner(data: &Dataset, samples: usize, calibration: Calibration) -> ModelLearner<'_> {
        let architecture = Architecture {
            obs_dim: 2,
            action_dim: 1,
            more_members: 1,
            reencodes: true,
            ..crate::testing::immersion().model.architecture
        };
        let config = ModelConfig {
            schedule: nn::Schedule::new(1, 1, 0.0),
            calibration,
            prior_weight: 0.1,
            prediction_weight: 0.7,
            tau: 0.0,
            samples,
            sampling: Scheme::Iid,
            unroll: 1,
        };
        ModelLearner::new(data, architecture, config, Seed::new(0), &crate::testing::device())
    }

    /// With one draw for each row of a repeated batch, the mean is inside the logarithm by construction.
    #[test]
    fn several_draws_give_the_loss_of_a_batch_that_repeats_its_rows() {
        let (data, stream) = (data(), Seed::new(0).stream("noise", 0));
        let gradient = |samples, rows: &[usize]| {
            learner(&data, samples, Calibration::Separate).gradient(rows, &mut stream.clone())
        };
        let (drawn, repeated) = (gradient(3, &[4, 9]), gradient(1, &[4, 4, 4, 9, 9, 9]));
        assert!(drawn.iter().zip(&repeated).all(|(a, b)| (a - b).abs() < 1e-3 * (1.0 + b.abs())));
        assert!(drawn.iter().any(|x| x.abs() > 0.1));
    }

    #[test]
    fn the_gradient_from_the_shards_is_the_slope_of_the_whole_loss() {
        let (data, stream, rows) = (data(), Seed::new(0).stream("noise", 0), Vec::from_iter(0..31));
        for (calibration, unroll) in
            [(Calibration::Separate, 1), (Calibration::Shared, 1), (Calibration::Separate, 3)]
        {
            let learner = || {
                let mut learner = learner(&data, 1, calibration);
                learner.config.unroll = unroll;
                learner
            };
            let gradient = learner().negative_elbo(&rows, &mut stream.clone()).1;
            let norm =
                gradient.iter().map(|part| nn::scalar(part.clone().square().sum())).sum::<f32>().sqrt();
            let loss_at = |distance: f32| {
                let mut moved = learner();
                let weights = params::list(&moved.model).into_iter().zip(&gradient);
                let weights = weights.map(|(weight, part)| weight.inner() + part.clone() * (distance / norm));
                params::replace(&mut moved.model, weights.collect());
                let (terms, _) = moved.negative_elbo(&rows, &mut stream.clone());
                terms.into_iter().map(|(_, term)| nn::scalar(term)).sum::<f32>()
            };
            let slope = (loss_at(1e-3) - loss_at(-1e-3)) / 2e-3;
            assert!((slope / norm - 1.0).abs() < 5e-3, "{slope} is not {norm}");
        }
    }
}
