//! Soft actor-critic (Haarnoja et al., 2018). An update takes a batch and knows no source.
//!
//! Work is shared between threads in fixed pieces: the twin critics learn side by side, and the
//! targets and the actor's gradient are computed on shards of the batch. On a GPU, agents
//! of one shape are [stacked](nn::stack) instead, and an update is that of them all.

mod cohort;
mod conservative;
mod inconsistency;
mod inputs;
mod stacking;

pub use cohort::Agent;
pub use conservative::Conservatism;

use super::critic::{self, Critic, least, least_target};
use crate::imagine::Batch;
use crate::policy::{Actor, Squashed};
use anyhow::Result;
use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::{Arrays, ArraysWriter};
use gelato_base::sampling::Seed;
use gelato_nn::{self as nn, Adam, Init, Logged, Mlp, Schedule, Update, params, stack};
use inputs::{ActorInputs, Inputs, Request};
use rayon::prelude::*;
use std::ops::Range;

const INITIAL_TEMPERATURE: f32 = 0.1;
/// A choice's entropy is tuned towards this share of the most that it can have.
const CHOICE_ENTROPY: f32 = 0.3;

#[derive(Clone, Debug)]
pub struct SacConfig {
    pub hidden: Vec<usize>,
    /// The actor's. The critics and the temperature learn at constant rates.
    pub schedule: Schedule,
    pub critic_rate: f64,
    pub temperature_rate: f64,
    /// Where the temperature starts, and the most that it can be.
    pub greatest_temperature: Option<f32>,
    pub layer_norm: bool,
    /// Whether the critics' target includes the entropy bonus. Without it, values stay in the reward's units.
    pub entropy_in_target: bool,
    pub tau: f32,
    pub actor_every: usize,
    /// The least value that a critic's target can take.
    pub value_floor: Option<f32>,
    /// With it, the algorithm is CQL.
    pub conservatism: Option<Conservatism>,
}

impl SacConfig {
    /// With one learning rate, LayerNorm, no entropy in the target, and no floor.
    pub fn new(hidden: &[usize], schedule: Schedule, tau: f64, actor_every: usize) -> Self {
        Self {
            hidden: hidden.to_vec(),
            critic_rate: schedule.learning_rate,
            temperature_rate: schedule.learning_rate,
            greatest_temperature: None,
            layer_norm: true,
            entropy_in_target: false,
            tau: tau as f32,
            value_floor: None,
            conservatism: None,
            schedule,
            actor_every,
        }
    }
}

/// For each choice, the sums over the rows of its levels' expected advantage and of its entropy. Every level is
/// valued, so the gradient has none of the noise of sampling one (Christodoulou, 2019).
fn choice_terms(
    policy: &Squashed,
    noise: &Tensor<2>,
    critics: [&Mlp; 2],
    batch: &Batch,
) -> Vec<[Tensor<1>; 2]> {
    let terms = policy.choices(noise).into_iter().map(|choice| {
        let values = choice.actions.into_iter().map(|actions| least(critics, batch.states(), actions));
        let values = Tensor::cat(values.collect(), 1);
        let chances = nn::exp(choice.log_probabilities.clone());
        let advantage = chances.clone() * (values.clone() - values.mean_dim(1));
        [advantage.sum(), -(chances * choice.log_probabilities).sum()]
    });
    terms.collect()
}

/// A shard's part of the actor's gradient, and of its loss, mean value, and the entropy of its amounts and its choices.
struct Share {
    gradient: Vec<Tensor<2>>,
    figures: Tensor<1>,
}

/// What each agent of a stack has for itself.
#[derive(Clone)]
struct Member {
    config: SacConfig,
    seed: Seed,
    /// That of its latest update.
    step: usize,
}

#[derive(Clone)]
pub struct Sac {
    pub actor: Actor,
    critics: [Critic; 2],
    log_temperature: Param<Tensor<2>>,
    actor_adam: Adam,
    temperature_adam: Adam,
    /// Choices have a temperature of their own.
    log_choice_temperature: Param<Tensor<2>>,
    choice_temperature_adam: Adam,
    members: Vec<Member>,
    /// A stack's batch is not cut into shards.
    is_stack: bool,
}

impl Sac {
    pub fn new(obs_dim: usize, action_dim: usize, config: SacConfig, seed: Seed, device: &Device) -> Self {
        let init = &mut Init::new(seed, &device.clone().autodiff()).at(config.schedule.precision);
        let actor = Actor::new(obs_dim, &config.hidden, action_dim, init);
        let network = if config.layer_norm { Mlp::normalised } else { Mlp::new };
        let critics = [(); 2].map(|()| Critic::new(network(obs_dim + action_dim, &config.hidden, 1, init)));
        let log_temperature =
            init.constant(1, config.greatest_temperature.unwrap_or(INITIAL_TEMPERATURE).ln());
        let log_choice_temperature = init.constant(1, INITIAL_TEMPERATURE.ln());
        Self {
            choice_temperature_adam: Adam::new(&log_choice_temperature),
            log_choice_temperature,
            actor_adam: Adam::new(&actor),
            temperature_adam: Adam::new(&log_temperature),
            actor,
            critics,
            log_temperature,
            members: vec![Member { config, seed, step: 0 }],
            is_stack: false,
        }
    }

    /// One update, from a batch in host memory. `imitation` says how much each row's action should be copied, as a
    /// share of the mean |Q|.
    pub fn learn(&mut self, step: usize, batch: Batch, imitation: Option<Vec<f32>>) -> Logged {
        let (inputs, device) = (self.prepare(vec![Request { step, batch, imitation }]), self.device());
        self.update(inputs.iter().map(|input| nn::tensor(input, &device)).collect())
    }

    fn device(&self) -> Device {
        self.log_temperature.val().device().inner()
    }

    fn shards(&self, rows: usize) -> Vec<Range<usize>> {
        let whole = 0..rows;
        if self.is_stack { vec![whole] } else { nn::shards(rows, &self.device()) }
    }

    /// Descends each critic's mean squared gap to `targets`.
    fn update_critics(&mut self, inputs: &Inputs, targets: Tensor<2>) -> Tensor<1> {
        let batch = &inputs.batch;
        let pairs = Tensor::cat(vec![batch.states(), batch.actions()], 1);
        let unseen = self.config().conservatism.map(|own| {
            let Member { seed, step, .. } = self.members[0];
            own.sample(&self.actor.valid(), batch, &mut seed.stream("unseen", step))
        });
        let members = &self.members;
        critic::update_both(&mut self.critics, |critic| {
            let error = |values| stack::means(nn::squared_gap(values, targets.clone()), members.len());
            let loss = match &unseen {
                Some(unseen) => {
                    let (values, excess) = unseen.values_and_excess(&critic.network, pairs.clone());
                    error(values) + excess
                }
                None => error(critic.network.forward(pairs.clone())),
            };
            let gradient = params::gradients(&critic.network, loss.clone());
            critic.adam.follow_at(&mut critic.network, gradient, inputs.pace.clone());
            critic.track(members[0].config.tau);
            loss.inner()
        })
    }

    /// The first member's, for what they all have in common.
    fn config(&self) -> &SacConfig {
        &self.members[0].config
    }

    /// `r + γ min Q̄(s′, a′)`, with or without `− γ α log π(a′ | s′)`.
    fn targets(&self, inputs: &Inputs, rows: &Range<usize>) -> Tensor<2> {
        let (noise, batch) = (part(&inputs.noise, rows), inputs.batch.part(rows.clone()));
        let states = batch.next_states();
        let policy = self.actor.valid().forward(states.clone());
        let value = |actions| least_target(&self.critics, states.clone(), actions);
        let next_values = if self.config().entropy_in_target {
            let (actions, log_density) = policy.sample_with_density(noise);
            let temperature = self.temperature(&inputs.caps).unsqueeze_dim(1);
            value(actions) - log_density * stack::for_rows(temperature, rows.len())
        } else {
            value(policy.sample(noise))
        };
        let targets = batch.rewards() + batch.discounts() * next_values;
        let floors = stack::for_rows(inputs.floors.clone(), rows.len()).expand(targets.dims());
        targets.clone().mask_where(targets.lower(floors.clone()), floors)
    }

    /// The gradient of `α log π − min Q`, plus imitation.
    fn actor_share(&self, inputs: &Inputs, own: &ActorInputs, rows: &Range<usize>) -> Share {
        let (noise, count) = (part(&own.noise, rows), self.members.len());
        let share = 1.0 / (inputs.batch.count() / count) as f32;
        let batch = inputs.batch.part(rows.clone());
        let actor = params::fork(&self.actor);
        let critics = self.critics.each_ref().map(|critic| critic.network.valid());
        let states = batch.states();
        let policy = actor.forward(states.clone());
        let (actions, log_density) = policy.sample_with_density(noise.clone());
        let values = least(critics.each_ref(), states, actions);
        let (entropy, value) =
            (stack::sums(log_density, count) * -share, stack::sums(values.clone(), count) * share);
        let mut loss = -(entropy.clone() * self.temperature(&inputs.caps) + value.clone());
        let mut choice_entropy = None;
        for [value, entropy] in choice_terms(&policy, &noise, critics.each_ref(), &batch) {
            let temperature = self.log_choice_temperature.val().inner().reshape([1]).exp();
            loss = loss - (value + entropy.clone() * temperature) * share;
            choice_entropy = Some(choice_entropy.into_iter().fold(entropy * share, Tensor::add));
        }
        if let Some(weights) = &own.imitation {
            let gaps = nn::squared_gap(policy.expected_action(), batch.actions()).mean_dim(1);
            let weighted = gaps * part(weights, rows);
            loss = loss + stack::sums(weighted, count) * stack::means(values.inner().abs(), count);
        }
        Share {
            gradient: params::gradients(&actor, loss.clone()),
            figures: Tensor::cat(
                [loss, value, entropy].into_iter().chain(choice_entropy).map(Tensor::inner).collect(),
                0,
            ),
        }
    }

    fn chooses(&self) -> bool {
        !self.actor.levels().is_empty()
    }

    fn temperature(&self, caps: &Tensor<2>) -> Tensor<1> {
        let count = self.members.len();
        let (tuned, caps) = (self.log_temperature.val().inner().reshape([count]).exp(), caps.clone());
        tuned.min_pair(caps.reshape([count]))
    }

    /// Descends the shards' gradient, and tunes α towards an entropy of −dim(a).
    fn update_actor(&mut self, shares: Vec<Share>, inputs: &Inputs, own: &ActorInputs) -> Logged {
        let (gradients, figures): (Vec<_>, Vec<_>) =
            shares.into_iter().map(|own| (own.gradient, own.figures)).unzip();
        let (figures, count) =
            (figures.into_iter().reduce(Tensor::add).expect("a batch has rows"), self.members.len());
        let [loss, value, entropy] = [0, 1, 2].map(|i| figures.clone().narrow(0, i * count, count));
        self.actor_adam.follow_at(&mut self.actor, params::sum(gradients), own.pace.clone());
        let surplus = (entropy.clone() + self.actor.amounts() as f32).reshape([count, 1]);
        self.temperature_adam.follow_at(
            &mut self.log_temperature,
            vec![surplus],
            own.temperature_pace.clone(),
        );
        if self.chooses() {
            let most: f32 = self.actor.levels().into_iter().map(|count| (count as f32).ln()).sum();
            let surplus = (figures.narrow(0, 3, 1) - CHOICE_ENTROPY * most).reshape([1, 1]);
            let rate = self.config().temperature_rate;
            self.choice_temperature_adam.follow(&mut self.log_choice_temperature, vec![surplus], rate);
        }
        let temperature = self.temperature(&inputs.caps);
        vec![("actor_loss", loss), ("value", value), ("entropy", entropy), ("temperature", temperature)]
    }

    pub fn save(&self, out: &mut ArraysWriter) {
        params::save(&self.actor, "actor", out);
        params::save(&self.log_temperature, "temperature", out);
        self.actor_adam.save("adam.actor", out);
        self.temperature_adam.save("adam.temperature", out);
        if self.chooses() {
            params::save(&self.log_choice_temperature, "choice_temperature", out);
            self.choice_temperature_adam.save("adam.choice_temperature", out);
        }
        critic::save(&self.critics, out);
    }

    pub fn load(&mut self, arrays: &Arrays) -> Result<()> {
        critic::load(&mut self.critics, arrays)?;
        params::load(&mut self.actor, "actor", arrays)?;
        params::load(&mut self.log_temperature, "temperature", arrays)?;
        if self.chooses() {
            params::load(&mut self.log_choice_temperature, "choice_temperature", arrays)?;
            self.choice_temperature_adam.load("adam.choice_temperature", arrays)?;
        }
        self.actor_adam.load("adam.actor", arrays)?;
        self.temperature_adam.load("adam.temperature", arrays)
    }
}

impl Update for Sac {
    fn map(&mut self, change: &mut dyn FnMut(Tensor<2>) -> Tensor<2>) {
        params::map(&mut self.actor, change);
        params::map(&mut self.log_temperature, change);
        self.actor_adam.map(change);
        self.temperature_adam.map(change);
        for critic in &mut self.critics {
            params::map(&mut critic.network, change);
            params::map(&mut critic.target, change);
            critic.adam.map(change);
        }
    }

    fn update(&mut self, inputs: Vec<Tensor<2>>) -> Logged {
        let inputs = &Inputs::new(inputs);
        let shards = self.shards(inputs.batch.count());
        let targets = shards.par_iter().map(|rows| self.targets(inputs, rows)).collect();
        let mut logged = vec![("critic_loss", self.update_critics(inputs, Tensor::cat(targets, 0)))];
        if let Some(own) = &inputs.actor {
            let shares = shards.par_iter().map(|rows| self.actor_share(inputs, own, rows)).collect();
            logged.extend(self.update_actor(shares, inputs, own));
        }
        logged
    }

    /// Choices and built-in limits are worked out on the host, and CQL draws its actions there.
    fn can_be_recorded(&self) -> bool {
        self.actor.steering.is_none() && self.config().conservatism.is_none()
    }
}

fn part(all: &Tensor<2>, rows: &Range<usize>) -> Tensor<2> {
    all.clone().narrow(0, rows.start, rows.len())
}

#[cfg(test)]
mod tests;
