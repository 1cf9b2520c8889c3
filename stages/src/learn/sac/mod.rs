//! Soft actor-critic (Haarnoja et al., 2018). An update takes a batch and knows no source.
//!
//! Work is shared between threads in fixed pieces: the twin critics learn side by side, and the
//! targets and the actor's gradient are computed on shards of the batch. On a GPU, agents
//! of one shape are [stacked](nn::stack) instead, and an update is that of them all.

mod cohort;
mod conservative;
mod inconsistency;
mod stacking;

pub use cohort::Agent;
pub use conservative::Conservatism;

use super::critic::{self, Critic, least, least_target};
use crate::arrays::{Arrays, ArraysWriter, Matrix};
use crate::imagine::Batch;
use crate::nn::{self, Adam, Init, Mlp, Schedule, params, stack};
use crate::policy::{Actor, Squashed};
use crate::sampling::Seed;
use anyhow::Result;
use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};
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
}

fn critic_rates(members: &[Member]) -> impl Iterator<Item = f64> {
    members.iter().map(|member| member.config.critic_rate)
}

/// Quantities to log, each with an element for each member.
type Logged = Vec<(&'static str, Tensor<1>)>;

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
            members: vec![Member { config, seed }],
            is_stack: false,
        }
    }

    /// One update. `imitation` is `[rows, 1]`: how much each row's action should be copied, as a
    /// share of the mean |Q|.
    pub fn update(&mut self, step: usize, batch: &Batch, imitation: Option<Tensor<2>>) -> Logged {
        self.update_each(&[step], batch, imitation)
    }

    /// The same, with a step for each member. They agree on whether the actor is due.
    fn update_each(&mut self, steps: &[usize], batch: &Batch, imitation: Option<Tensor<2>>) -> Logged {
        let whole = 0..batch.count();
        let shards = if self.is_stack { vec![whole] } else { nn::shards(batch.count(), &batch.device()) };
        let targets = shards.par_iter().map(|rows| self.targets(batch, rows, steps)).collect();
        let mut logged = vec![("critic_loss", self.update_critics(batch, Tensor::cat(targets, 0), steps))];
        if steps[0].is_multiple_of(self.config().actor_every) {
            let shares = shards
                .par_iter()
                .map(|rows| self.actor_share(batch, rows, imitation.as_ref(), steps))
                .collect();
            logged.extend(self.update_actor(shares, steps));
        }
        logged
    }

    /// Descends each critic's mean squared gap to `targets`.
    fn update_critics(&mut self, batch: &Batch, targets: Tensor<2>, steps: &[usize]) -> Tensor<1> {
        let pairs = Tensor::cat(vec![batch.states(), batch.actions()], 1);
        let unseen = self.config().conservatism.map(|own| {
            own.sample(&self.actor.valid(), batch, &mut self.members[0].seed.stream("unseen", steps[0]))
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
            critic.adam.follow_each(&mut critic.network, gradient, critic_rates(members));
            critic.track(members[0].config.tau);
            loss.inner()
        })
    }

    /// The first member's, for what they all have in common.
    fn config(&self) -> &SacConfig {
        &self.members[0].config
    }

    fn noise(&self, batch: &Batch, rows: &Range<usize>, steps: &[usize], purpose: &str) -> Tensor<2> {
        let mut all = Matrix::empty(self.actor.action_dim());
        for (member, &step) in self.members.iter().zip(steps) {
            let mut stream = member.seed.child("actions", step).stream(purpose, rows.start);
            all.push(stream.normals(rows.len() / steps.len(), all.cols()).values());
        }
        nn::tensor(&all, &batch.device())
    }

    /// `r + γ min Q̄(s′, a′)`, with or without `− γ α log π(a′ | s′)`.
    fn targets(&self, batch: &Batch, rows: &Range<usize>, steps: &[usize]) -> Tensor<2> {
        let (noise, batch) = (self.noise(batch, rows, steps, "next"), batch.part(rows.clone()));
        let states = batch.next_states();
        let policy = self.actor.valid().forward(states.clone());
        let value = |actions| least_target(&self.critics, states.clone(), actions);
        let next_values = if self.config().entropy_in_target {
            let (actions, log_density) = policy.sample_with_density(noise);
            value(actions) - log_density * stack::for_rows(self.temperature().unsqueeze_dim(1), rows.len())
        } else {
            value(policy.sample(noise))
        };
        self.floored(batch.rewards() + batch.discounts() * next_values)
    }

    fn floored(&self, targets: Tensor<2>) -> Tensor<2> {
        if !self.is_stack {
            return self.config().value_floor.into_iter().fold(targets, Tensor::clamp_min);
        }
        let floors = self.members.iter().map(|member| member.config.value_floor.unwrap_or(f32::MIN));
        let floors =
            stack::for_rows(nn::column(floors, &targets.device()), targets.dims()[0]).expand(targets.dims());
        targets.clone().mask_where(targets.lower(floors.clone()), floors)
    }

    /// The gradient of `α log π − min Q`, plus imitation.
    fn actor_share(
        &self,
        batch: &Batch,
        rows: &Range<usize>,
        imitation: Option<&Tensor<2>>,
        steps: &[usize],
    ) -> Share {
        let (noise, count) = (self.noise(batch, rows, steps, "now"), steps.len());
        let share = 1.0 / (batch.count() / count) as f32;
        let batch = batch.part(rows.clone());
        let actor = params::fork(&self.actor);
        let critics = self.critics.each_ref().map(|critic| critic.network.valid());
        let states = batch.states();
        let policy = actor.forward(states.clone());
        let (actions, log_density) = policy.sample_with_density(noise.clone());
        let values = least(critics.each_ref(), states, actions);
        let (entropy, value) =
            (stack::sums(log_density, count) * -share, stack::sums(values.clone(), count) * share);
        let mut loss = -(entropy.clone() * self.temperature() + value.clone());
        let mut choice_entropy = None;
        for [value, entropy] in choice_terms(&policy, &noise, critics.each_ref(), &batch) {
            let temperature = self.log_choice_temperature.val().inner().reshape([1]).exp();
            loss = loss - (value + entropy.clone() * temperature) * share;
            choice_entropy = Some(choice_entropy.into_iter().fold(entropy * share, Tensor::add));
        }
        if let Some(weights) = imitation {
            let gaps = nn::squared_gap(policy.expected_action(), batch.actions()).mean_dim(1);
            let weighted = gaps * weights.clone().narrow(0, rows.start, rows.len());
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

    fn temperature(&self) -> Tensor<1> {
        let tuned = self.log_temperature.val().inner().reshape([self.members.len()]).exp();
        let caps = self.members.iter().map(|member| member.config.greatest_temperature);
        if caps.clone().all(|cap| cap.is_none()) {
            return tuned;
        }
        let caps = nn::column(caps.map(|cap| cap.unwrap_or(f32::MAX)), &tuned.device());
        tuned.min_pair(caps.reshape([self.members.len()]))
    }

    /// Descends the shards' gradient, and tunes α towards an entropy of −dim(a).
    fn update_actor(&mut self, shares: Vec<Share>, steps: &[usize]) -> [(&'static str, Tensor<1>); 4] {
        let (gradients, figures): (Vec<_>, Vec<_>) =
            shares.into_iter().map(|own| (own.gradient, own.figures)).unzip();
        let (figures, count) =
            (figures.into_iter().reduce(Tensor::add).expect("a batch has rows"), steps.len());
        let [loss, value, entropy] = [0, 1, 2].map(|i| figures.clone().narrow(0, i * count, count));
        let rates = self.members.iter().zip(steps).map(|(member, &step)| member.config.schedule.rate(step));
        self.actor_adam.follow_each(&mut self.actor, params::sum(gradients), rates);
        let surplus = (entropy.clone() + self.actor.amounts() as f32).reshape([count, 1]);
        self.temperature_adam.follow_each(
            &mut self.log_temperature,
            vec![surplus],
            self.members.iter().map(|member| member.config.temperature_rate),
        );
        if self.chooses() {
            let most: f32 = self.actor.levels().into_iter().map(|count| (count as f32).ln()).sum();
            let surplus = (figures.narrow(0, 3, 1) - CHOICE_ENTROPY * most).reshape([1, 1]);
            let rate = self.config().temperature_rate;
            self.choice_temperature_adam.follow(&mut self.log_choice_temperature, vec![surplus], rate);
        }
        [("actor_loss", loss), ("value", value), ("entropy", entropy), ("temperature", self.temperature())]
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

#[cfg(test)]
mod tests;
