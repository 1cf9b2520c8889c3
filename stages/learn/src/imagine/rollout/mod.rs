//! Imagined, penalised experience: short rollouts of a policy in a learned model.

use super::envelope::EnvelopeCost;
use super::plant::{Carried, Checks, ModelPlant, Taken, is_finite};
use super::{Batch, CostWeights, Costs, RewardScaling, Rewards, Round};
use crate::geometry::Penalty;
use crate::model::{Dynamics, Imagined};
use crate::policy::Actor;
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::Matrix;
use gelato_base::sampling::{Seed, Stream};
use gelato_control::{ClosedLoop, Dataset, End, Episode, Layout, Moment, Rules, Steps};
use gelato_logs::Bounds;
use gelato_nn::{self as nn, SkipMlp};

/// A search reads most of the index whatever it is asked, so steps are gathered up to this many.
const PRICED_TOGETHER: usize = 16_384;

/// The coded actions at a moment, given what the policy sees of the rollouts that are still going.
pub type Acting<'a> = &'a (dyn Fn(Tensor<2>, &Moment) -> Tensor<2> + Sync);

/// Takes some steps, and which of the first states each came from.
pub type Keeping<'a> = &'a mut dyn FnMut(&[usize], Batch);

/// How a model's predictions become experience.
#[derive(Clone, Copy, Debug)]
pub struct RolloutSettings {
    pub lambda: f32,
    /// The cost of a step at the edge of a logged column's range.
    pub envelope_weight: f32,
    pub costs: CostWeights,
    pub discount: f32,
    pub rewards: Rewards,
    /// Whether predicted rewards are kept within the logged range.
    pub clips_rewards: bool,
    /// Whether a rollout that has a seed draws each step. Otherwise it follows the model's mean.
    pub draws: bool,
    /// Whether the policy sees the model's latent state, and not the one decoded from it.
    pub shows_latent: bool,
}

impl RolloutSettings {
    /// Follows the model's mean, and changes none of its rewards.
    pub fn plain(data: &Dataset) -> Self {
        let rewards = Rewards::new(data, RewardScaling::Mean);
        Self {
            lambda: 0.0,
            envelope_weight: 0.0,
            costs: CostWeights { limits: 0.0, sums: 0.0 },
            discount: 0.0,
            rewards,
            clips_rewards: false,
            draws: false,
            shows_latent: false,
        }
    }

    /// The least value that the logged rewards and the costs allow.
    pub fn value_floor(&self, costs: &Costs) -> f32 {
        self.rewards.value_floor(self.discount) - costs.highest() / (1.0 - self.discount)
    }
}

/// A model, made safe to learn from.
pub struct World<'a> {
    data: &'a Dataset,
    dynamics: &'a dyn Dynamics,
    penalty: &'a dyn Penalty,
    costs: Costs<'a>,
    checks: Checks,
    rules: Rules<'a>,
    envelope: Option<EnvelopeCost>,
    /// The encoder in host memory, where the policy sees latent states.
    encoder: Option<SkipMlp>,
    settings: RolloutSettings,
    device: Device,
}

impl<'a> World<'a> {
    pub fn new(
        data: &'a Dataset,
        dynamics: &'a dyn Dynamics,
        penalty: &'a dyn Penalty,
        settings: RolloutSettings,
        device: &Device,
    ) -> Self {
        let costs = Costs::new(data, Some(dynamics), settings.costs, device);
        let mut encoder = dynamics.encoder().filter(|_| settings.shows_latent).cloned();
        if let Some(encoder) = &mut encoder {
            nn::params::map(encoder, &mut |weights| nn::tensor(&nn::matrix(weights), &Device::flex()));
        }
        Self {
            data,
            dynamics,
            penalty,
            costs,
            checks: Checks::new(data, device),
            rules: Rules::of(data),
            envelope: (settings.envelope_weight > 0.0).then(|| EnvelopeCost::new(data.modelled(), device)),
            encoder,
            settings,
            device: device.clone(),
        }
    }

    pub fn dynamics(&self) -> &dyn Dynamics {
        self.dynamics
    }

    /// Fails if the last rollouts could not be priced.
    pub fn check(&self) -> anyhow::Result<()> {
        self.penalty.check()
    }

    /// What the policy sees of standardised states.
    pub fn show(&self, states: Matrix) -> Matrix {
        let Some(encoder) = &self.encoder else { return states };
        let gaussians = nn::matrix(encoder.forward(nn::tensor(&states, &Device::flex())));
        gaussians.columns(0..gaussians.cols() / 2)
    }

    /// An actor of this world, as one that takes standardised states.
    pub fn on_states(&self, actor: Actor) -> Actor {
        match self.dynamics.encoder() {
            Some(encoder) if self.settings.shows_latent => actor.after(encoder),
            _ => actor,
        }
    }

    /// Follows the actor from the logged steps `starts` for up to `horizon` steps. Actions are sampled if there is
    /// a seed for the `noise`. Endings always are.
    pub fn rollout(&self, actor: &Actor, starts: &[usize], horizon: usize, noise: Option<Seed>) -> Round {
        let act = |states, now: &Moment| {
            let policy = actor.forward(states);
            let noise = noise
                .map(|seed| seed.stream("actions", now.t).normals(now.episodes.len(), actor.action_dim()));
            noise
                .map_or_else(|| policy.mean_action(), |noise| policy.sample(nn::tensor(&noise, &self.device)))
        };
        let (mut parts, mut owners) = (Vec::new(), Vec::new());
        let penalties = self.follow(&act, starts, horizon, noise, &mut |rollouts, steps| {
            owners.extend(rollouts);
            parts.push(steps);
        });
        Round { steps: Batch::join(parts), owners, penalties }
    }

    /// The same for any behaviour. It hands the steps to `keep` in order of time, and returns their penalties.
    pub fn follow(
        &self,
        act: Acting,
        starts: &[usize],
        horizon: usize,
        noise: Option<Seed>,
        keep: Keeping,
    ) -> Vec<f32> {
        let (data, device) = (self.data, &self.device);
        let mut plant = ModelPlant::new(data, self.dynamics, &self.checks);
        plant.draws = noise.filter(|_| self.settings.draws);
        // Rollouts from one logged step share their luck, so that policies can be compared there.
        let start =
            |(number, &row)| Episode { luck: ("start", row), ..Episode::logged(number, &data.logs, row) };
        let mut episodes: Vec<Episode> = starts.iter().enumerate().map(start).collect();
        if let Some(seed) = noise {
            scatter_sums(data, &mut episodes, &mut seed.stream("sums", 0));
        }
        let as_predicted = self.rules.are_empty().then(|| self.carry(&mut plant, &mut episodes, starts));
        let in_units = as_predicted.is_none();
        let seen = |observations: &Matrix| match in_units {
            true => nn::tensor(&self.show(data.about.standardiser.apply(observations.clone())), device),
            false => nn::tensor(observations, device),
        };
        let controller = |now: &mut Moment| {
            let actions = nn::matrix(act(seen(&now.observations), now));
            if in_units { data.about.actions.to_raw(actions) } else { actions }
        };

        let rules = as_predicted.as_ref().unwrap_or(&self.rules);
        let mut closed = ClosedLoop::new(rules, episodes, noise.unwrap_or(Seed::new(0)));
        // The steps that still lack their penalties, and the rollout that each belongs to.
        let (mut unpriced, mut owners, mut all_penalties) = (Vec::new(), Vec::<usize>::new(), Vec::new());
        for t in 0..horizon {
            let steps = closed.step(&mut plant, &controller).expect("a model always answers");
            let Taken { step, actions, .. } = plant.taken.take().expect("it took a step");
            let flags =
                |of: fn(End) -> bool| nn::column(steps.ends.iter().map(|&end| of(end).into()), device);
            owners.extend(&steps.episodes);
            unpriced.push(Unpriced {
                seen: [&steps.now, &steps.next].map(seen),
                reward: self.earned(&step, in_units.then_some(&steps)),
                sound: flags(|end| end != End::Broken),
                goes_on: flags(|end| end == End::GoesOn),
                actions,
                step,
            });
            if closed.going.is_empty() || t + 1 == horizon || owners.len() >= PRICED_TOGETHER {
                let (steps, penalties) = self.price(&std::mem::take(&mut unpriced));
                keep(&std::mem::take(&mut owners), steps);
                all_penalties.extend(penalties);
            }
            if closed.going.is_empty() {
                break;
            }
            if let Some(Carried { latent, .. }) = &mut plant.carried {
                let going = (0..steps.count()).filter(|&i| steps.ends[i] == End::GoesOn);
                *latent = latent.clone().select(0, nn::indices(going, device));
            }
        }
        all_penalties
    }

    /// Puts rollouts into the networks' units, and gives the rules of a loop that leaves them as they are predicted.
    fn carry(&self, plant: &mut ModelPlant, episodes: &mut [Episode], starts: &[usize]) -> Rules<'static> {
        let (states, is_shown) = (self.data.states(starts), self.settings.shows_latent);
        let latent = self.dynamics.start(nn::tensor(&states, &self.device));
        let seen = if is_shown { nn::matrix(latent.clone()) } else { states };
        for (episode, seen) in episodes.iter_mut().zip(seen.iter()) {
            (episode.observation, episode.last_action) = (seen.to_vec(), vec![0.0; self.data.action_dim()]);
        }
        plant.carried = Some(Carried { latent, is_shown });
        Rules::new(Layout::new(seen.cols(), 0, Bounds::unit(self.data.action_dim())))
    }

    /// What steps earn before their penalties. Those that are also known in the data's units may pay a formula's
    /// reward, and costs.
    fn earned(&self, step: &Imagined, in_units: Option<&Steps>) -> Tensor<2> {
        let RolloutSettings { rewards, clips_rewards, .. } = self.settings;
        let mut predicted = (step.reward.clone() - rewards.centre) / rewards.radius;
        if clips_rewards {
            predicted = rewards.clip(predicted, step.end_probability());
        }
        let Some(steps) = in_units else { return predicted };
        let earned = nn::values(predicted).into_iter().enumerate().map(|(i, predicted)| {
            let computed =
                (steps.rewards[i] as f32 / self.data.about.reward_scale - rewards.centre) / rewards.radius;
            (if self.rules.reward.is_some() { computed } else { predicted }) - self.costs.of(steps.get(i))
        });
        nn::column(earned, &self.device)
    }

    /// The transitions of several times, one after another, and their penalties.
    fn price(&self, times: &[Unpriced]) -> (Batch, Vec<f32>) {
        let all = |part: fn(&Unpriced) -> &Tensor<2>| {
            Tensor::cat(times.iter().map(|time| part(time).clone()).collect(), 0)
        };
        let RolloutSettings { lambda, discount, .. } = self.settings;
        let step = Imagined::join(&times.iter().map(|time| &time.step).collect::<Vec<_>>());
        let (seen, actions, arrived) = (all(|t| &t.seen[0]), all(|t| &t.actions), all(|t| &t.seen[1]));
        let penalties = self.penalty.price(&step, [seen.clone(), actions.clone(), arrived.clone()]);
        let mut earned = all(|t| &t.reward);
        let sound = all(|t| &t.sound).greater_elem(0.0).bool_and(is_finite(earned.clone()));
        let broken = sound.bool_and(is_finite(penalties.clone())).bool_not();
        let next = arrived.mask_where(broken.clone().expand(seen.dims()), seen.clone());
        if let Some(envelope) = &self.envelope {
            earned = earned - envelope.cost(step.state, actions.clone()) * self.settings.envelope_weight;
        }
        let steps = Batch::of_columns(
            (earned - penalties.clone() * lambda)
                .mask_fill(broken.clone(), self.settings.value_floor(&self.costs)),
            (all(|t| &t.goes_on) * discount).mask_fill(broken.clone(), 0.0),
            [seen, next],
            actions,
        );
        (steps, nn::values(penalties.mask_fill(broken, f32::INFINITY)))
    }
}

/// Draws each running sum anew, more often near 0. The plant does not depend on it, and a better controller than the
/// logged one would have other sums.
fn scatter_sums(data: &Dataset, episodes: &mut [Episode], stream: &mut Stream) {
    for (col, bound) in data.goal.derived.sums(data.obs_dim()) {
        for episode in episodes.iter_mut() {
            let share = stream.uniform(1.0);
            episode.observation[col] = bound * share * share.abs();
        }
    }
}

/// The steps of one time. `sound` and `goes_on` are 1 or 0.
struct Unpriced {
    /// What the policy sees before each, and after it.
    seen: [Tensor<2>; 2],
    actions: Tensor<2>,
    step: Imagined,
    reward: Tensor<2>,
    sound: Tensor<2>,
    goes_on: Tensor<2>,
}

#[cfg(test)]
mod tests;
