//! SAC on logged steps mixed with penalised rollouts (Algorithm 3).

use super::{Actor, Batch, Replay, Rewards, Sac, SacConfig, Trainer, Transition, World};
use crate::arrays::{Arrays, ArraysWriter, Matrix, stats};
use crate::data::Dataset;
use crate::nn::{self, Learner};
use crate::sampling::Seed;
use anyhow::Result;
use burn::module::Module;
use burn::tensor::{Device, Tensor};

#[derive(Clone, Debug)]
pub struct OfflineConfig {
    pub sac: SacConfig,
    pub rewards: Rewards,
    pub discount: f32,
    /// The share of a batch that is logged steps.
    pub real_ratio: f64,
    pub horizon: usize,
    pub rollouts: usize,
    pub rollout_every: usize,
    pub buffer_size: usize,
}

/// The logged rows whose actions the actor is drawn towards, and how strongly.
pub struct Imitation {
    pub rows: Vec<bool>,
    pub weight: f32,
}

pub struct Offline<'a> {
    sac: Sac,
    imagined: Replay,
    data: &'a Dataset,
    rows: Vec<u32>,
    /// Without one, every batch is logged steps.
    world: Option<&'a World<'a>>,
    imitation: Option<Imitation>,
    config: OfflineConfig,
    seed: Seed,
    device: Device,
}

/// What the policy sees of standardised states.
fn shown(world: Option<&World>, states: Matrix) -> Matrix {
    world.into_iter().fold(states, |states, world| world.show(states))
}

impl<'a> Offline<'a> {
    pub fn new(
        data: &'a Dataset,
        world: Option<&'a World>,
        imitation: Option<Imitation>,
        config: OfflineConfig,
        seed: Seed,
        device: &Device,
    ) -> Self {
        let width = shown(world, data.states(&[0])).cols();
        Self {
            sac: Sac::new(width, data.action_dim(), config.sac.clone(), seed, device),
            imagined: Replay::new(width, data.action_dim(), config.buffer_size, device),
            rows: data.rows(|row| data.logs.usable(row)),
            device: device.clone(),
            data,
            world,
            imitation,
            config,
            seed,
        }
    }

    pub fn start_from(&mut self, actor: &Actor) {
        nn::params::replace(&mut self.sac.actor, nn::params::list(actor));
    }

    /// Adds rollouts from logged states to the buffer, and says what they met.
    fn imagine(&mut self, world: &World, step: usize) -> [(&'static str, f64); 2] {
        let seed = self.seed.child("rollouts", step);
        let states = self.data.states(&seed.stream("starts", 0).choose(&self.rows, self.config.rollouts));
        let paid = world.rollout(
            &self.sac.actor.valid(),
            &states,
            self.config.horizon,
            Some(seed),
            &mut |_, steps| self.imagined.push(&steps),
        );
        let (sound, broken): (Vec<f32>, Vec<f32>) = paid.iter().partition(|paid| paid.is_finite());
        [
            ("penalty", if sound.is_empty() { 0.0 } else { stats::mean(sound) }),
            ("breakdowns", broken.len() as f64 / paid.len() as f64),
        ]
    }

    /// A weight for each row of a batch that begins with these logged rows.
    fn imitation_weights(&self, logged: &[usize]) -> Option<Tensor<2>> {
        let Imitation { rows, weight } = self.imitation.as_ref()?;
        let each = weight / logged.iter().filter(|&&row| rows[row]).count().max(1) as f32;
        let weights =
            logged.iter().map(|&row| if rows[row] { each } else { 0.0 }).chain(std::iter::repeat(0.0));
        Some(nn::column(weights.take(self.config.sac.schedule.batch_size), &self.device))
    }
}

impl Trainer for Offline<'_> {
    fn actor(&self) -> Actor {
        self.world.into_iter().fold(self.sac.actor.valid(), |actor, world| world.on_states(actor))
    }
}

impl Learner for Offline<'_> {
    fn step(&mut self, step: usize) -> Result<Vec<(&'static str, Tensor<1>)>> {
        let size = self.config.sac.schedule.batch_size;
        let count = (self.config.real_ratio * size as f64).round() as usize;
        let mut logged = Vec::new();
        if let Some(world) = self.world
            && count < size
            && step.is_multiple_of(self.config.rollout_every)
        {
            logged.extend(
                self.imagine(world, step).map(|(name, value)| (name, nn::number(value as f32, &self.device))),
            );
        }

        let (data, stream) = (self.data, &mut self.seed.stream("batch", step));
        let rows = stream.choose(&self.rows, count);
        let [states, next_states] = [data.states(&rows), data.next_states(&rows)]
            .map(|states| shown(self.world.filter(|_| count > 0), states));
        let actions = data.actions(&rows);
        let real = rows.iter().enumerate().map(|(i, &row)| Transition {
            state: states.row(i),
            action: actions.row(i),
            reward: self.config.rewards.logged(data, row),
            next_state: next_states.row(i),
            discount: if data.logs.is_terminal(row) { 0.0 } else { self.config.discount },
        });
        let rest = size - count;
        let parts = [
            (count > 0).then(|| Batch::new(real, &self.device)),
            (rest > 0).then(|| self.imagined.sample(rest, stream)),
        ];
        let (batch, weights) =
            (Batch::join(parts.into_iter().flatten().collect()), self.imitation_weights(&rows));
        logged.extend(self.sac.update(step, &batch, weights));
        Ok(logged)
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        self.sac.save(out);
        self.imagined.save(out);
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        self.sac.load(arrays)?;
        self.imagined.load(arrays)
    }
}
