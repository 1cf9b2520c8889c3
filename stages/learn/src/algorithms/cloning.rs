//! Behaviour cloning: regressing the actor's mean action on the logged one.

use super::Trained;
use crate::policy::{Actor, Snapshots, Trainer};
use anyhow::Result;
use burn::module::Module;
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::{Arrays, ArraysWriter};
use gelato_base::monitor::Monitor;
use gelato_base::sampling::Seed;
use gelato_base::settings::{MAX_BATCH, MAX_WIDTH};
use gelato_control::{Dataset, imitated_rows};
use gelato_nn::{self as nn, Adam, Init, Learner, Logged, Precision, Recorded, Schedule, Update, params};
use serde_json::json;

gelato_base::settings! {
    pub struct Settings {
        /// With fewer logged steps than this, `steps` shrinks by the square root of their share.
        full_rows: Option<usize> = None => at_least(1);
        /// Updates.
        steps: usize = 30_000 => within(1, 1e9).replaces("full_rows");
        /// Rows in a batch.
        batch_size: usize = 256 => within(1, MAX_BATCH);
        /// Adam's rate.
        learning_rate: f64 = 1e-3 => positive();
        /// Whether the actor's rate decays to zero along a cosine.
        decay: bool = true;
        /// Layer widths of the actor.
        hidden: Vec<usize> = vec![128, 128] => within(1, MAX_WIDTH);
        /// The share of the logged steps that is cloned, from the best episodes.
        imitation_share: f64 = 1.0 => within(0.01, 1);
        /// Whether training multiplies its hidden layers in [bfloat16](architecture.md#networks), on a processor that is faster so.
        mixed_precision: bool = true => added_later();
        /// Seeds weights and batches.
        seed: u64 = 0 => inherited();
        /// Seconds between checkpoints.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}

fn learner<'a>(settings: &Settings, data: &'a Dataset, device: &Device) -> Cloning<'a> {
    let best = imitated_rows(data, settings.imitation_share);
    let schedule = Schedule {
        decays: settings.decay,
        precision: Precision::mixed(settings.mixed_precision),
        ..Schedule::new(settings.steps, settings.batch_size, settings.learning_rate)
    };
    let rows = data.rows(|row| best[row]);
    Cloning::new(data, rows, &settings.hidden, schedule, Seed::new(settings.seed), device)
}

pub fn train(settings: &Settings, data: &Dataset, device: &Device, monitor: &dyn Monitor) -> Result<Trained> {
    let steps = nn::steps_for_rows(settings.steps, data.logs.steps(), settings.full_rows);
    let mut learner =
        Cloning { fits_spread: true, ..learner(&Settings { steps, ..settings.clone() }, data, device) };
    let (snapshots, training) = Snapshots::fit(&mut learner, steps, monitor)?;
    Ok(Trained { snapshots, training, figures: json!({}).into() })
}

/// A clone for another algorithm to start from.
pub(super) fn first_actor(
    settings: &Settings,
    data: &Dataset,
    device: &Device,
    monitor: &dyn Monitor,
) -> Result<Actor> {
    let mut learner = learner(settings, data, device);
    nn::fit("cloning", &mut learner, settings.steps, monitor)?;
    Ok(learner.actor())
}

#[derive(Clone)]
struct Trainee {
    actor: Actor,
    adam: Adam,
}

impl Trainee {
    fn error(&self, states: Tensor<2>, logged: Tensor<2>) -> Tensor<1> {
        nn::squared_gap(self.actor.forward(states).expected_action(), logged).mean()
    }

    /// That error, and the continuous ranked probability score of sampled actions, `E|X − a| − ½ E|X − X′|`.
    /// Unlike a likelihood, it stays finite for a logged action that lies on its bound.
    fn error_and_spread(&self, states: Tensor<2>, logged: Tensor<2>, noise: [Tensor<2>; 2]) -> Logged {
        let [policy, spread] = self.actor.forward_with_spread_apart(states);
        let [first, second] = noise.map(|noise| spread.sample(noise));
        let score = (first.clone() - logged.clone()).abs() - (first - second).abs() * 0.5;
        let error = nn::squared_gap(policy.expected_action(), logged).mean();
        vec![("cloning_loss", error), ("spread_loss", score.mean())]
    }
}

impl Update for Trainee {
    fn map(&mut self, change: &mut dyn FnMut(Tensor<2>) -> Tensor<2>) {
        params::map(&mut self.actor, change);
        self.adam.map(change);
    }

    /// The inputs are states, actions and a pace, and then two draws of noise if the spread is fitted.
    fn update(&mut self, mut inputs: Vec<Tensor<2>>) -> Logged {
        let noise = inputs.split_off(3);
        let [states, actions, pace] = inputs.try_into().expect("a batch and a pace");
        let losses = match noise.try_into() {
            Ok(noise) => self.error_and_spread(states, actions, noise),
            Err(_) => vec![("cloning_loss", self.error(states, actions))],
        };
        let loss = losses.iter().map(|(_, loss)| loss.clone()).reduce(Tensor::add).expect("there is a loss");
        let gradient = params::gradients(&self.actor, loss);
        self.adam.follow_at(&mut self.actor, gradient, pace);
        losses
    }

    fn can_be_recorded(&self) -> bool {
        self.actor.steering.is_none()
    }
}

pub(super) struct Cloning<'a> {
    trainee: Recorded<Trainee>,
    /// Whether the `log_std` head learns how far the logged actions lie from the mean one.
    fits_spread: bool,
    data: &'a Dataset,
    rows: Vec<u32>,
    schedule: Schedule,
    seed: Seed,
    device: Device,
}

impl<'a> Cloning<'a> {
    pub fn new(
        data: &'a Dataset,
        rows: Vec<u32>,
        hidden: &[usize],
        schedule: Schedule,
        seed: Seed,
        device: &Device,
    ) -> Self {
        let actor = Actor::new(
            data.obs_dim(),
            hidden,
            data.action_dim(),
            &mut Init::new(seed, &device.clone().autodiff()).at(schedule.precision),
        )
        .steered_for(data);
        Self {
            trainee: Recorded::new(Trainee { adam: Adam::new(&actor), actor }, device),
            fits_spread: false,
            device: device.clone(),
            data,
            rows,
            schedule,
            seed,
        }
    }

    /// The mean squared gap between the actor's actions and those of some logged rows.
    pub fn error(&self, rows: &[usize]) -> Tensor<1> {
        let [states, actions] =
            [self.data.states(rows), self.data.actions(rows)].map(|x| nn::tensor(&x, &self.device));
        self.trainee.current().error(states, actions)
    }
}

impl Trainer for Cloning<'_> {
    fn actor(&self) -> Actor {
        self.trainee.current().actor.valid()
    }
}

impl Learner for Cloning<'_> {
    fn step(&mut self, step: usize) -> Result<Logged> {
        let (data, mut stream) = (self.data, self.seed.stream("batch", step));
        let rows = data.batch(&self.rows, self.schedule.batch_size, &mut stream);
        Ok(self.trainee.update(|own| {
            let pace = own.adam.pace([self.schedule.rate(step)]);
            let mut inputs = vec![data.states(&rows), data.actions(&rows), pace];
            if self.fits_spread {
                inputs.extend([(); 2].map(|()| stream.normals(rows.len(), data.action_dim())));
            }
            inputs
        }))
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        let Trainee { actor, adam } = self.trainee.current();
        params::save(actor, "actor", out);
        adam.save("adam", out);
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        let Trainee { actor, adam } = self.trainee.current_mut();
        params::load(actor, "actor", arrays)?;
        adam.load("adam", arrays)
    }
}
