//! Evolution strategies (Salimans et al., 2017): ascending the Gaussian-smoothed return in the
//! penalised model.

use super::{Actor, Trainer, World};
use crate::arrays::{Arrays, ArraysWriter, Matrix, stats};
use crate::data::Dataset;
use crate::nn::{self, Adam, Dense, Learner, Schedule, params};
use crate::sampling::{Scheme, Seed, smoothed_gradient};
use anyhow::Result;
use burn::module::Module;
use burn::tensor::{Device, Tensor};
use rayon::prelude::*;
use std::time::Instant;

/// Members that share each pass through the model. It is fixed, so that results do not depend on the threads.
const SHARD: usize = 16;

#[derive(Clone, Debug)]
pub struct EvolutionConfig {
    /// Its batch is the logged states that every member of a generation starts from.
    pub schedule: Schedule,
    pub population: usize,
    pub sampling: Scheme,
    /// The standard deviation of the noise on each weight.
    pub sigma: f32,
    pub horizon: usize,
}

pub struct Evolution<'a> {
    /// The actor's hidden layers, and then that of its mean.
    layers: Vec<Dense>,
    log_std: Dense,
    adam: Adam,
    data: &'a Dataset,
    rows: Vec<u32>,
    world: &'a World<'a>,
    config: EvolutionConfig,
    seed: Seed,
    device: Device,
    /// The time spent drawing noise and on rollouts, since it was made.
    pub seconds: [f64; 2],
}

/// The weights that evolve in an actor with these layer widths, inputs and outputs included.
pub fn evolving_weights(widths: &[usize]) -> usize {
    widths.windows(2).map(|pair| (pair[0] + 1) * pair[1]).sum()
}

impl<'a> Evolution<'a> {
    pub fn new(
        start: Actor,
        data: &'a Dataset,
        world: &'a World,
        config: EvolutionConfig,
        seed: Seed,
        device: &Device,
    ) -> Self {
        let Actor { mut layers, mean, log_std } = start.valid();
        layers.push(mean);
        let (adam, rows) = (Adam::new(&layers), data.rows(|_| true));
        Self {
            layers,
            log_std,
            adam,
            data,
            rows,
            world,
            config,
            seed,
            device: device.clone(),
            seconds: [0.0; 2],
        }
    }

    /// Cuts one number for each weight into the weights' shapes.
    fn shaped(&self, mut flat: &[f32]) -> Vec<Tensor<2>> {
        let take = |weights: Tensor<2>| {
            let [rows, cols] = weights.dims();
            let part = flat.split_off(..rows * cols).expect("there is a number for each weight");
            nn::tensor(&Matrix::new(part.to_vec(), cols), &self.device)
        };
        params::list(&self.layers).into_iter().map(take).collect()
    }

    fn actor_of(&self, mut layers: Vec<Dense>) -> Actor {
        Actor { mean: layers.pop().expect("there are layers"), log_std: self.log_std.clone(), layers }
    }

    /// The actor at `θ + σ ε`.
    fn member(&self, noise: &[f32]) -> Actor {
        let (mut layers, pairs) =
            (self.layers.clone(), params::list(&self.layers).into_iter().zip(self.shaped(noise)));
        params::replace(
            &mut layers,
            pairs.map(|(weights, noise)| weights + noise * self.config.sigma).collect(),
        );
        self.actor_of(layers)
    }

    /// Each member's mean discounted, penalised return from `starts`.
    fn returns(&self, members: &[Actor], starts: &Matrix) -> Vec<f32> {
        let each = starts.rows();
        let act = |_, states: Tensor<2>, rollouts: &[usize]| {
            let mut done = 0;
            let by_member = rollouts.chunk_by(|a, b| a / each == b / each).map(|own| {
                done += own.len();
                members[own[0] / each]
                    .forward(states.clone().narrow(0, done - own.len(), own.len()))
                    .mean_action()
            });
            Tensor::cat(by_member.collect(), 0)
        };
        let mut totals = vec![(0.0, 1.0); members.len() * each];
        let states = starts.select((0..totals.len()).map(|rollout| rollout % each));
        self.world.follow(&act, &states, self.config.horizon, None, &mut |rollouts, steps| {
            for ((&rollout, reward), discount) in
                rollouts.iter().zip(nn::values(steps.rewards())).zip(nn::values(steps.discounts()))
            {
                let (total, weight) = &mut totals[rollout];
                (*total, *weight) = (*total + *weight * reward, *weight * discount);
            }
        });
        totals.chunks(each).map(|own| stats::mean(own.iter().map(|(total, _)| *total)) as f32).collect()
    }
}

impl Trainer for Evolution<'_> {
    fn actor(&self) -> Actor {
        self.actor_of(self.layers.clone())
    }
}

impl Learner for Evolution<'_> {
    fn step(&mut self, step: usize) -> Result<Vec<(&'static str, Tensor<1>)>> {
        let EvolutionConfig { schedule, population, sampling, sigma, .. } = self.config;
        let (began, dim) =
            (Instant::now(), params::list(&self.layers).iter().map(|w| w.shape().num_elements()).sum());
        let noise = sampling.draw(population, dim, &mut self.seed.stream("noise", step));
        let drawn = Instant::now();
        let starts =
            self.data.states(&self.seed.stream("starts", step).choose(&self.rows, schedule.batch_size));
        let shard = |noise: &[f32]| {
            self.returns(&noise.chunks(dim).map(|one| self.member(one)).collect::<Vec<_>>(), &starts)
        };
        let returns: Vec<f32> = noise.values().par_chunks(SHARD * dim).flat_map_iter(shard).collect();
        self.seconds = [
            self.seconds[0] + (drawn - began).as_secs_f64(),
            self.seconds[1] + drawn.elapsed().as_secs_f64(),
        ];

        // Standardising the returns changes the gradient's length alone, and keeps one wild
        // generation from swamping Adam's averages.
        let wide: Vec<f64> = returns.iter().map(|&x| x.into()).collect();
        let (centre, spread) = (stats::mean(wide.iter().copied()) as f32, stats::deviation(&wide) as f32);
        let losses: Vec<f32> = returns.iter().map(|x| (centre - x) / (spread + 1e-8)).collect();
        let gradient = self.shaped(&smoothed_gradient(&losses, &noise, sigma));
        self.adam.follow(&mut self.layers, gradient, schedule.rate(step));
        Ok(vec![
            ("imagined_return", nn::number(centre, &self.device)),
            ("return_spread", nn::number(spread, &self.device)),
        ])
    }

    fn log_every(&self) -> usize {
        5
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        params::save(&self.layers, "layers", out);
        self.adam.save("adam", out);
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        params::load(&mut self.layers, "layers", arrays)?;
        self.adam.load("adam", arrays)
    }
}
