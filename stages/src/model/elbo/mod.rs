//! Phase 1: training the latent model on its evidence lower bound.

mod terms;
#[cfg(test)]
mod tests;

use super::accuracy::replayed;
use super::gaussian::average;
use super::latent::Encoder;
use super::{Architecture, Dynamics, Gaussian, LatentModel};
use crate::arrays::{Arrays, ArraysWriter, Matrix, stats};
use crate::data::Dataset;
use crate::nn::{self, Adam, Init, Learner, params};
use crate::sampling::{Scheme, Seed, Stream};
use anyhow::Result;
use burn::module::Module;
use burn::tensor::{Device, Tensor};
use rayon::prelude::*;
use std::ops::Range;
use terms::{Errors, calibrated, divergence, divergence_from_prior};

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
    /// That of all the logged rewards, where they are rare. A batch with none of the rare ones would otherwise be fitted
    /// so well by ignoring them that its calibrated loss outweighed all the batches that have some.
    reward_variance: Option<f32>,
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
        let rewards = Vec::from_iter((0..data.logs.steps()).map(|row| f64::from(data.reward(row))));
        Self {
            reward_variance: data.about.rare_rewards.then(|| stats::deviation(&rewards).powi(2) as f32),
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
        let reconstruction = Errors::new("reconstruction", model.decode(z), states, all.clone());
        let reward = Errors::new("reward", model.reward(e.clone()), per_row(&|row| data.reward(row)), all);
        let mut errors = vec![
            of_states(reconstruction),
            Errors { variance: self.reward_variance, ..reward },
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
