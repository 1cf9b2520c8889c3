//! Soft actor-critic (Haarnoja et al., 2018). An update takes a batch and knows no source.

use super::{Actor, Batch};
use crate::arrays::{Arrays, ArraysWriter};
use crate::nn::{self, Adam, Init, Mlp, params};
use crate::sampling::{Seed, Stream};
use anyhow::Result;
use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};

const INITIAL_TEMPERATURE: f32 = 0.1;

#[derive(Clone, Debug)]
pub struct SacConfig {
    pub hidden: Vec<usize>,
    pub learning_rate: f64,
    /// The updates over which the actor's learning rate decays to zero.
    pub steps: usize,
    pub tau: f32,
    pub actor_every: usize,
    /// The least value that a critic's target can take.
    pub value_floor: Option<f32>,
}

/// Twin action-value networks.
#[derive(Module, Debug)]
pub struct Critics {
    twins: Vec<Mlp>,
}

impl Critics {
    pub fn new(inputs: usize, hidden: &[usize], init: &mut Init) -> Self {
        Self { twins: (0..2).map(|_| Mlp::normalised(inputs, hidden, 1, init)).collect() }
    }

    pub fn forward(&self, states: Tensor<2>, actions: Tensor<2>) -> [Tensor<2>; 2] {
        let pairs = Tensor::cat(vec![states, actions], 1);
        [0, 1].map(|twin| self.twins[twin].forward(pairs.clone()))
    }

    fn least(&self, states: Tensor<2>, actions: Tensor<2>) -> Tensor<2> {
        let [a, b] = self.forward(states, actions);
        a.min_pair(b)
    }
}

pub struct Sac {
    pub actor: Actor,
    critics: Critics,
    targets: Critics,
    log_temperature: Param<Tensor<2>>,
    actor_adam: Adam,
    critic_adam: Adam,
    temperature_adam: Adam,
    config: SacConfig,
    seed: Seed,
}

impl Sac {
    pub fn new(obs_dim: usize, action_dim: usize, config: SacConfig, seed: Seed, device: &Device) -> Self {
        let init = &mut Init::new(seed, &device.clone().autodiff());
        let actor = Actor::new(obs_dim, &config.hidden, action_dim, init);
        let critics = Critics::new(obs_dim + action_dim, &config.hidden, init);
        let log_temperature = init.constant(1, INITIAL_TEMPERATURE.ln());
        Self {
            actor_adam: Adam::new(&actor),
            critic_adam: Adam::new(&critics),
            temperature_adam: Adam::new(&log_temperature),
            targets: critics.valid(),
            actor,
            critics,
            log_temperature,
            config,
            seed,
        }
    }

    /// One update. `imitation` is `[rows, 1]`: how much each row's action should be copied, as a
    /// share of the mean |Q|.
    pub fn update(
        &mut self,
        step: usize,
        batch: &Batch,
        imitation: Option<Tensor<2>>,
    ) -> Vec<(&'static str, Tensor<1>)> {
        let stream = &mut self.seed.stream("actions", step);
        let mut logged = vec![("critic_loss", self.update_critics(batch, stream))];
        if step.is_multiple_of(self.config.actor_every) {
            let rate = nn::cosine_decay(self.config.learning_rate, step, self.config.steps);
            logged.extend(self.update_actor(batch, imitation, rate, stream));
        }
        params::track(&mut self.targets, &self.critics, self.config.tau);
        logged
    }

    /// Regresses both critics on `r + γ min Q̄(s′, a′)`. The entropy bonus is left out of that
    /// target, so values stay in the reward's units.
    fn update_critics(&mut self, batch: &Batch, stream: &mut Stream) -> Tensor<1> {
        let next_actions = self.actor.valid().forward(batch.next_states.clone()).sample(noise(batch, stream));
        let next_values = self.targets.least(batch.next_states.clone(), next_actions);
        let mut target = batch.rewards.clone() + batch.discounts.clone() * next_values;
        if let Some(floor) = self.config.value_floor {
            target = target.clamp_min(floor);
        }
        let [a, b] = self.critics.forward(batch.states.clone(), batch.actions.clone());
        let loss = ((a - target.clone()).square() + (b - target).square()).mean();
        self.critic_adam.descend(&mut self.critics, &loss, self.config.learning_rate);
        loss
    }

    /// Descends `α log π − min Q`, plus imitation, and tunes α towards an entropy of −dim(a).
    fn update_actor(
        &mut self,
        batch: &Batch,
        imitation: Option<Tensor<2>>,
        rate: f64,
        stream: &mut Stream,
    ) -> [(&'static str, Tensor<1>); 4] {
        let policy = self.actor.forward(batch.states.clone());
        let (actions, log_density) = policy.sample_with_density(noise(batch, stream));
        let values = self.critics.valid().least(batch.states.clone(), actions);
        let log_temperature = self.log_temperature.val().reshape([1]);
        let temperature = log_temperature.clone().inner().exp();
        let (entropy, value) = (-log_density.mean(), values.clone().mean());

        let mut loss = -(entropy.clone() * temperature.clone() + value.clone());
        if let Some(weights) = imitation {
            let gaps = (policy.mean_action() - batch.actions.clone()).square().mean_dim(1);
            loss = loss + (gaps * weights).sum() * values.inner().abs().mean();
        }
        self.actor_adam.descend(&mut self.actor, &loss, rate);

        let surplus = entropy.clone().inner() + self.actor.action_dim() as f32;
        self.temperature_adam.descend(
            &mut self.log_temperature,
            &(log_temperature * surplus),
            self.config.learning_rate,
        );
        [("actor_loss", loss), ("value", value), ("entropy", entropy), ("temperature", temperature)]
    }

    pub fn save(&self, out: &mut ArraysWriter) {
        params::save(&self.actor, "actor", out);
        params::save(&self.critics, "critics", out);
        params::save(&self.targets, "targets", out);
        params::save(&self.log_temperature, "temperature", out);
        self.actor_adam.save("adam.actor", out);
        self.critic_adam.save("adam.critics", out);
        self.temperature_adam.save("adam.temperature", out);
    }

    pub fn load(&mut self, arrays: &Arrays) -> Result<()> {
        params::load(&mut self.actor, "actor", arrays)?;
        params::load(&mut self.critics, "critics", arrays)?;
        params::load(&mut self.targets, "targets", arrays)?;
        params::load(&mut self.log_temperature, "temperature", arrays)?;
        self.actor_adam.load("adam.actor", arrays)?;
        self.critic_adam.load("adam.critics", arrays)?;
        self.temperature_adam.load("adam.temperature", arrays)
    }
}

fn noise(batch: &Batch, stream: &mut Stream) -> Tensor<2> {
    let [rows, cols] = batch.actions.dims();
    nn::tensor(&stream.normals(rows, cols), &batch.actions.device())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Transition;

    /// One state that leads to itself, paying `1 − (a − ½)²`. The best action is ½, worth 1 / (1 − γ).
    #[test]
    fn finds_the_known_optimum_of_a_one_state_task() {
        let (device, seed, steps) = (Device::flex(), Seed::new(0), 2500);
        let config = SacConfig {
            hidden: vec![32, 32],
            learning_rate: 3e-3,
            steps,
            tau: 0.05,
            actor_every: 1,
            value_floor: None,
        };
        let mut sac = Sac::new(1, 1, config, seed, &device);
        for step in 0..steps {
            let mut stream = seed.stream("batch", step);
            let actions: Vec<[f32; 1]> = (0..64).map(|_| [stream.uniform(1.0)]).collect();
            let rows = actions.iter().map(|action| Transition {
                state: &[1.0],
                action,
                reward: 1.0 - (action[0] - 0.5).powi(2),
                next_state: &[1.0],
                discount: 0.5,
            });
            sac.update(step, &Batch::new(&rows.collect::<Vec<_>>(), &device), None);
        }
        let state = nn::column([1.0], &device);
        let action = sac.actor.valid().forward(state.clone()).mean_action();
        assert!((nn::scalar(action.clone()) - 0.5).abs() < 0.05);
        assert!((nn::scalar(sac.targets.least(state, action)) - 2.0).abs() < 0.05);
    }
}
