//! Evolution strategies (Salimans et al., 2017): ascending the Gaussian-smoothed return in the
//! penalised model.

use super::{Trained, cloning};
use crate::geometry::Penalised;
use crate::imagine::{CostWeights, RewardScaling, Rewards, RolloutSettings, World};
use crate::policy::{Actor, Snapshots, Trainer};
use anyhow::Result;
use burn::module::Module;
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::{Arrays, ArraysWriter, Matrix, stats};
use gelato_base::error::Hinted;
use gelato_base::monitor::Monitor;
use gelato_base::sampling::{Scheme, Seed, smoothed_gradient};
use gelato_base::settings::{MAX_BATCH, MAX_WIDTH};
use gelato_control::Dataset;
use gelato_control::Moment;
use gelato_nn::{self as nn, Adam, Dense, Learner, Schedule, params};
use rayon::prelude::*;
use serde_json::json;
use std::time::Instant;

/// Members that share each pass through the model. It is fixed, so that results do not depend on the threads.
const SHARD: usize = 16;

gelato_base::settings! {
    pub struct Settings {
        /// Generations.
        steps: usize = 150 => within(1, 1e9);
        /// Rows in a batch of the clone that it starts from.
        batch_size: usize = 256 => within(1, MAX_BATCH);
        /// Adam's rate.
        learning_rate: f64 = 1e-3 => positive();
        /// Whether the actor's rate decays to zero along a cosine.
        decay: bool = true;
        /// Layer widths of the actor.
        hidden: Vec<usize> = vec![64, 64] => within(1, MAX_WIDTH);
        /// The penalty's weight, in mean absolute rewards. An ensemble's is in the reward's own units, as in MOPO.
        lambda: f64 = 1.0 => at_least(0);
        /// Steps in a rollout.
        horizon: usize = 30 => within(1, 1000);
        /// Rollouts for each member of a generation. By default 8.
        rollouts: Option<usize> = None => within(1, MAX_BATCH);
        /// The discount per step.
        discount: f64 = 0.99 => between(0, 1);
        /// Rewards are divided by their `mean` absolute value, or by their `max` as in the paper. `unit` shifts them too, to fill [-1, 1].
        reward_scaling: RewardScaling = RewardScaling::Mean;
        /// Whether imagined rewards are kept within the logged range.
        clip_rewards: bool = true;
        /// Perturbed actors in a generation.
        population: usize = 32 => within(2, 4096);
        /// How their noise is [coupled](method.md#coupled-sampling).
        sampling: Scheme = Scheme::AntitheticOrthogonal;
        /// The standard deviation of the noise on each weight.
        sigma: f64 = 0.01 => within(1e-6, 100);
        /// The actor starts from a clone of this many updates. With 0, from a random one.
        clone_steps: usize = 5000;
        /// Seeds weights, noise and rollouts.
        seed: u64 = 0 => inherited();
        /// Seconds between checkpoints.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}

impl Settings {
    pub fn rollouts(&self) -> usize {
        self.rollouts.unwrap_or(8)
    }

    /// Refuses an actor with more weights than `sampling` can draw noise for.
    pub fn check_weights(&self, obs_dim: usize, action_dim: usize) -> Result<(), Hinted> {
        self.sampling.check_dimension("the actor", nn::weight_count(obs_dim, &self.hidden, action_dim))
    }
}

pub fn train(
    settings: &Settings,
    data: &Dataset,
    penalty: &dyn Penalised,
    device: &Device,
    monitor: &dyn Monitor,
) -> Result<Trained> {
    settings.check_weights(data.obs_dim(), data.action_dim())?;
    let rollouts = RolloutSettings {
        lambda: settings.lambda as f32,
        envelope_weight: 0.0,
        costs: CostWeights::default(),
        discount: settings.discount as f32,
        rewards: Rewards::new(data, settings.reward_scaling),
        clips_rewards: settings.clip_rewards,
        draws: false,
        shows_latent: false,
    };
    let world = World::new(data, penalty.dynamics(), penalty, rollouts, device);
    let clone = cloning::Settings {
        steps: settings.clone_steps,
        batch_size: settings.batch_size,
        hidden: settings.hidden.clone(),
        seed: settings.seed,
        ..Default::default()
    };
    let start = cloning::first_actor(&clone, data, device, monitor)?;
    let mut learner = Evolution::new(start, data, &world, settings, device);
    let (snapshots, training) = Snapshots::fit(&mut learner, settings.steps, monitor)?;
    let metrics = json!({
        "discount": settings.discount,
        "imagined_return": training.last("imagined_return"),
        "sampling_cost": learner.sampling_seconds / learner.rollout_seconds,
    });
    Ok(Trained { snapshots, training, figures: metrics.into() })
}

struct Evolution<'a> {
    /// The actor's hidden layers, and then that of its mean.
    layers: Vec<Dense>,
    log_std: Dense,
    adam: Adam,
    data: &'a Dataset,
    rows: Vec<u32>,
    world: &'a World<'a>,
    settings: &'a Settings,
    /// Its batch is the logged states that every member of a generation starts from.
    schedule: Schedule,
    seed: Seed,
    device: Device,
    sampling_seconds: f64,
    rollout_seconds: f64,
}

impl<'a> Evolution<'a> {
    fn new(
        start: Actor,
        data: &'a Dataset,
        world: &'a World,
        settings: &'a Settings,
        device: &Device,
    ) -> Self {
        let Actor { mut layers, mean, log_std, .. } = start.valid().without_noise();
        layers.push(mean);
        let schedule = Schedule::new(settings.steps, settings.rollouts(), settings.learning_rate);
        Self {
            adam: Adam::new(&layers),
            rows: data.rows(|_| true),
            schedule: Schedule { decays: settings.decay, ..schedule },
            seed: Seed::new(settings.seed),
            device: device.clone(),
            sampling_seconds: 0.0,
            rollout_seconds: 0.0,
            layers,
            log_std,
            data,
            world,
            settings,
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
        let mean = layers.pop().expect("there are layers");
        Actor { mean, log_std: self.log_std.clone(), layers, steering: None }.steered_for(self.data)
    }

    /// The actor at `θ + σ ε`.
    fn member(&self, noise: &[f32]) -> Actor {
        let sigma = self.settings.sigma as f32;
        let pairs = params::list(&self.layers).into_iter().zip(self.shaped(noise));
        let mut layers = self.layers.clone();
        params::replace(&mut layers, pairs.map(|(weights, noise)| weights + noise * sigma).collect());
        self.actor_of(layers)
    }

    /// Each member's mean discounted, penalised return from `starts`.
    fn returns(&self, members: &[Actor], starts: &[usize]) -> Vec<f32> {
        let each = starts.len();
        let act = |states: Tensor<2>, now: &Moment| {
            let (rollouts, mut done) = (Vec::from_iter(now.episodes.iter().map(|own| own.number)), 0);
            let by_member = rollouts.chunk_by(|a, b| a / each == b / each).map(|own| {
                done += own.len();
                members[own[0] / each]
                    .forward(states.clone().narrow(0, done - own.len(), own.len()))
                    .mean_action()
            });
            Tensor::cat(by_member.collect(), 0)
        };
        let mut totals = vec![(0.0, 1.0); members.len() * each];
        self.world.follow(
            &act,
            &starts.repeat(members.len()),
            self.settings.horizon,
            None,
            &mut |rollouts, steps| {
                for ((&rollout, reward), discount) in
                    rollouts.iter().zip(nn::values(steps.rewards())).zip(nn::values(steps.discounts()))
                {
                    let (total, weight) = &mut totals[rollout];
                    (*total, *weight) = (*total + *weight * reward, *weight * discount);
                }
            },
        );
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
        let Settings { population, sampling, sigma, .. } = *self.settings;
        let schedule = self.schedule;
        let dim = params::list(&self.layers).iter().map(|weights| weights.shape().num_elements()).sum();
        let began = Instant::now();
        let noise = sampling.draw(population, dim, &mut self.seed.stream("noise", step));
        let drawn = Instant::now();
        let starts = self.seed.stream("starts", step).choose(&self.rows, schedule.batch_size);
        let shard = |noise: &[f32]| {
            self.returns(&noise.chunks(dim).map(|one| self.member(one)).collect::<Vec<_>>(), &starts)
        };
        let returns: Vec<f32> = noise.values().par_chunks(SHARD * dim).flat_map_iter(shard).collect();
        self.sampling_seconds += (drawn - began).as_secs_f64();
        self.rollout_seconds += drawn.elapsed().as_secs_f64();

        // Standardising the returns changes the gradient's length alone, and keeps one wild
        // generation from swamping Adam's averages.
        let wide: Vec<f64> = returns.iter().map(|&x| x.into()).collect();
        let (centre, spread) = (stats::mean(wide.iter().copied()) as f32, stats::deviation(&wide) as f32);
        let losses: Vec<f32> = returns.iter().map(|x| (centre - x) / (spread + 1e-8)).collect();
        let gradient = self.shaped(&smoothed_gradient(&losses, &noise, sigma as f32));
        self.adam.follow(&mut self.layers, gradient, schedule.rate(step));
        Ok(vec![("imagined_return", nn::number(centre)), ("return_spread", nn::number(spread))])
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
