//! Phase 1: training the latent model on its evidence lower bound.

mod examples;
mod terms;
#[cfg(test)]
mod tests;

use super::gaussian::average;
use super::latent::Encoder;
use super::{Architecture, Dynamics, Gaussian, LatentModel};
use anyhow::Result;
use burn::module::Module;
use burn::tensor::{Device, Tensor};
use examples::{Examples, Later};
use gelato_base::arrays::{Arrays, ArraysWriter, Matrix, stats};
use gelato_base::sampling::{Scheme, Seed, Stream};
use gelato_control::Dataset;
use gelato_nn::{self as nn, Adam, Init, Learner, Logged, Recorded, Update, params};
use rayon::prelude::*;
use terms::{Errors, calibrated, divergence, divergence_from_prior};

const MAX_GRADIENT_NORM: f32 = 100.0;

gelato_base::choice! {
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

/// What some rows of a batch add to the negative ELBO, in an autodiff graph of their own.
struct Shard {
    model: LatentModel,
    errors: Vec<Errors>,
    /// The terms that are sums over rows.
    sums: Logged,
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

#[derive(Clone)]
struct Trainee {
    model: LatentModel,
    momentum: Encoder,
    adam: Adam,
    /// That of all the logged rewards, where they are rare. A batch with none of the rare ones would otherwise be fitted
    /// so well by ignoring them that its calibrated loss outweighed all the batches that have some.
    reward_variance: Option<f32>,
    has_disturbances: bool,
    config: ModelConfig,
}

impl Trainee {
    /// The terms of the loss, and its gradient. A calibrated term spans the whole batch, so threads take
    /// their shards forward, meet to add up the errors, and then take them backward.
    fn negative_elbo(&self, inputs: &[Tensor<2>]) -> (Logged, Vec<Tensor<2>>) {
        let examples: Vec<_> = inputs.chunks(Examples::count(&self.config)).map(Examples::new).collect();
        let share = 1.0 / examples.iter().map(|own| own.noise.dims()[0]).sum::<usize>() as f32;
        let shards: Vec<Shard> = examples.into_par_iter().map(|own| self.shard(own, share)).collect();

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

    /// The terms of the negative ELBO (Equation 7), and two of our own: `prediction` and `ending`. Every draw is a row
    /// of the batch, with this `share` of it, so draws are averaged inside each calibrated logarithm.
    fn shard(&self, examples: Examples, share: f32) -> Shard {
        let Examples { states, actions, next_states, noise, rewards, goes_on, all, with_successor, later } =
            examples;
        let (model, samples) = (params::fork(&self.model), self.config.samples);
        let for_each_draw = |x: Tensor<2>| if samples == 1 { x } else { x.repeat_dim(0, samples) };
        let widened =
            |Gaussian { mean, std }| Gaussian { mean: for_each_draw(mean), std: for_each_draw(std) };
        let (posterior, target) = (
            widened(model.encoder.forward(states.clone(), model.architecture.floor)),
            widened(self.momentum.forward(next_states.clone(), model.architecture.floor)),
        );
        let [states, actions, next_states] = [states, actions, next_states].map(for_each_draw);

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
        let reward = Errors::new("reward", model.reward(e.clone()), rewards, all);
        let mut errors = vec![
            of_states(reconstruction),
            Errors { variance: self.reward_variance, ..reward },
            of_states(Errors { weight: self.config.prediction_weight, ..prediction }),
        ];
        if !later.is_empty() {
            errors.push(of_states(self.unrolled(&model, average(latents), later)));
        }
        let dynamics = members.into_iter().map(|x| divergence(target.clone(), x, with_successor.clone()));
        let mut sums = vec![
            ("dynamics", average(dynamics.collect())),
            ("prior", divergence_from_prior(posterior) * (share * self.config.prior_weight)),
        ];
        // The head only reads the code, so that rare terminals do not bend the geometry.
        if let Some(log_odds) = model.ending(e.inner()) {
            sums.push(("ending", nn::softplus(log_odds * goes_on).sum() * share));
        }
        Shard { model, errors, sums }
    }

    /// The mean squared error over the steps after the first, as the model follows the logged actions from its own
    /// predictions, of which `latent` is the first.
    fn unrolled(&self, model: &LatentModel, mut latent: Tensor<2>, later: Vec<Later>) -> Errors {
        let mut state = model.decode(latent.clone());
        let errors =
            later.into_iter().map(|Later { actions, next_states, weights, replay: [kept, given] }| {
                let start = match self.has_disturbances {
                    false => model.continued(latent.clone(), state.clone()),
                    true => model.start(state.clone() * kept + given),
                };
                latent = model.predict_mean(model.embed(start, actions));
                state = model.decode(latent.clone());
                Errors::new("unrolled", state.clone(), next_states, weights)
            });
        Errors::mean(errors.collect())
    }
}

impl Update for Trainee {
    fn map(&mut self, change: &mut dyn FnMut(Tensor<2>) -> Tensor<2>) {
        params::map(&mut self.model, change);
        params::map(&mut self.momentum, change);
        self.adam.map(change);
    }

    /// The inputs are each shard's examples, and last the pace.
    fn update(&mut self, mut inputs: Vec<Tensor<2>>) -> Logged {
        let pace = inputs.pop().expect("there is a pace");
        let (terms, gradient) = self.negative_elbo(&inputs);
        self.adam.follow_at(&mut self.model, gradient, pace);
        params::track(&mut self.momentum, &self.model.encoder, self.config.tau);
        terms
    }
}

pub struct ModelLearner<'a> {
    trainee: Recorded<Trainee>,
    data: &'a Dataset,
    rows: Vec<u32>,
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
            params::map(&mut model.reward, &mut |weights| weights.zeros_like());
        }
        let rewards = Vec::from_iter((0..data.logs.steps()).map(|row| f64::from(data.reward(row))));
        let trainee = Trainee {
            reward_variance: data.about.rare_rewards.then(|| stats::deviation(&rewards).powi(2) as f32),
            has_disturbances: !data.about.exogenous.is_empty(),
            momentum: model.encoder.valid(),
            adam: Adam::new(&model).clipped(MAX_GRADIENT_NORM),
            model,
            config,
        };
        Self {
            trainee: Recorded::new(trainee, device),
            rows: data.rows(|row| data.logs.usable(row) && !data.is_held_out(row)),
            device: device.clone(),
            data,
            seed,
        }
    }

    /// Takes the weights of another model before the first step, if they have the same sizes.
    pub fn start_from(&mut self, earlier: &LatentModel) -> bool {
        let Trainee { model, momentum, .. } = self.trainee.current_mut();
        let sizes = |model: &LatentModel| Vec::from_iter(params::list(model).iter().map(Tensor::dims));
        let fits = sizes(model) == sizes(earlier);
        if fits {
            params::replace(model, params::list(earlier));
            *momentum = model.encoder.valid();
        }
        fits
    }

    pub fn model(&self) -> LatentModel {
        self.trainee.current().model.valid()
    }

    pub fn config(&mut self) -> &mut ModelConfig {
        &mut self.trainee.current_mut().config
    }

    /// The loss's gradient on some rows, as one vector.
    pub fn gradient(&self, rows: &[usize], stream: &mut Stream) -> Vec<f32> {
        self.negative_elbo(rows, stream).1.into_iter().flat_map(nn::values).collect()
    }

    fn negative_elbo(&self, rows: &[usize], stream: &mut Stream) -> (Logged, Vec<Tensor<2>>) {
        let trainee = self.trainee.current();
        let inputs = examples(self.data, trainee, rows, stream, &self.device);
        trainee.negative_elbo(&inputs.iter().map(|input| nn::tensor(input, &self.device)).collect::<Vec<_>>())
    }
}

/// Those of each shard of a batch, one after another.
fn examples(
    data: &Dataset,
    trainee: &Trainee,
    rows: &[usize],
    stream: &mut Stream,
    device: &Device,
) -> Vec<Matrix> {
    let (config, dim) = (&trainee.config, trainee.model.architecture.latent_dim);
    // The draws of one row are coupled.
    let noise: Vec<Matrix> = rows.iter().map(|_| config.sampling.draw(config.samples, dim, stream)).collect();
    let shards = nn::shards(rows.len(), device).into_iter();
    shards.flat_map(|own| Examples::gather(data, config, (rows, &noise), own)).collect()
}

impl Learner for ModelLearner<'_> {
    fn step(&mut self, step: usize) -> Result<Logged> {
        let mut stream = self.seed.stream("batch", step);
        Ok(self.trainee.update(|trainee| {
            let schedule = trainee.config.schedule;
            let rows = self.data.batch(&self.rows, schedule.batch_size, &mut stream);
            let mut inputs = examples(self.data, trainee, &rows, &mut stream, &self.device);
            inputs.push(trainee.adam.pace([schedule.rate(step)]));
            inputs
        }))
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        let Trainee { model, momentum, adam, .. } = self.trainee.current();
        params::save(model, "model", out);
        params::save(momentum, "momentum", out);
        adam.save("adam", out);
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        let Trainee { model, momentum, adam, .. } = self.trainee.current_mut();
        params::load(model, "model", arrays)?;
        params::load(momentum, "momentum", arrays)?;
        adam.load("adam", arrays)
    }
}
