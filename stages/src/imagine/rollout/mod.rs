//! Imagined, penalised experience: short rollouts of a policy in a learned model.

use super::fence::Fence;
use super::termination::{Region, Termination};
use super::{Batch, CostWeights, Costs, Known, RewardScaling, Rewards, Round};
use crate::arrays::Matrix;
use crate::data::Dataset;
use crate::geometry::Penalty;
use crate::model::{Dynamics, Imagined};
use crate::nn::{self, SkipMlp};
use crate::policy::Actor;
use crate::sampling::Seed;
use burn::tensor::{Bool, Device, Tensor};

/// A search reads most of the index whatever it is asked, so steps are gathered up to this many.
const PRICED_TOGETHER: usize = 16_384;

/// The actions at a time, given the states of the rollouts that are still going, and their numbers.
pub type Acting<'a> = &'a dyn Fn(usize, Tensor<2>, &[usize]) -> Tensor<2>;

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
    termination: Termination,
    plausible: Region,
    in_time: Option<Region>,
    fence: Option<Fence>,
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
        let modelled = data.modelled();
        let (termination, plausible) =
            (Termination::new(modelled, device), Region::plausible(modelled, device));
        let fence = (settings.envelope_weight > 0.0).then(|| Fence::new(modelled, device));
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
            termination,
            plausible,
            in_time: Region::before_the_deadline(modelled, device),
            fence,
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
        self.dynamics.encoder().filter(|_| self.settings.shows_latent).into_iter().fold(actor, Actor::after)
    }

    /// Follows the actor from the logged steps `starts` for up to `horizon` steps. Actions are sampled if there is
    /// a seed for the `noise`. Endings always are.
    pub fn rollout(&self, actor: &Actor, starts: &[usize], horizon: usize, noise: Option<Seed>) -> Round {
        let act = |t, states, rollouts: &[usize]| {
            let policy = actor.forward(states);
            let noise =
                noise.map(|seed| seed.stream("actions", t).normals(rollouts.len(), actor.action_dim()));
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
        let mut rollouts: Vec<usize> = (0..starts.len()).collect();
        let mut all_penalties = Vec::new();
        // The steps that still lack their penalties, and the rollout that each belongs to.
        let mut unpriced = Vec::new();
        let mut owners = Vec::<usize>::new();
        let mut known = Known::matters(self.data).then(|| Known::start(self.data, starts));
        if let Some((known, seed)) = known.as_mut().zip(noise) {
            known.scatter_sums(&mut seed.stream("sums", 0));
        }
        let states = known.as_ref().map_or_else(|| self.data.states(starts), Known::states);
        let mut latent = self.encode(&states);
        let mut seen = self.seen(&latent, &nn::tensor(&states, &self.device));
        for t in 0..horizon {
            let actions = act(t, seen.clone(), &rollouts);
            let step = match noise.filter(|_| self.settings.draws) {
                Some(seed) => self.dynamics.draw(latent, actions.clone(), &mut seed.stream("steps", t)),
                None => self.dynamics.step(latent, actions.clone()),
            };
            let arrival = match &mut known {
                Some(known) => self.complete(known, &step, &actions),
                None => self.as_predicted(&step),
            };
            let sound = self.plausible.contains(step.state.clone()).bool_and(is_finite(step.reward.clone()));
            let sound = sound.bool_and(is_finite(arrival.reward.clone()));
            let may_go_on = match &self.in_time {
                Some(region) => region.contains(step.state.clone()).bool_and(sound.clone()),
                None => sound.clone(),
            };
            let chances =
                nn::values(self.termination.probability(&step).mask_fill(may_go_on.bool_not(), 1.0));
            // Rollouts from one logged step share their draws, so policies that are compared there have the same luck.
            let luck = noise.unwrap_or(Seed::new(0)).child("endings", t);
            let ends =
                |i: usize| chances[i] > 0.0 && luck.stream("start", starts[rollouts[i]]).happens(chances[i]);
            let goes_on: Vec<bool> = (0..rollouts.len()).map(|i| !ends(i)).collect();
            let alive: Vec<usize> = (0..rollouts.len()).filter(|&i| goes_on[i]).collect();
            let goes_on = nn::column(goes_on.into_iter().map(f32::from), &self.device);
            owners.extend(&rollouts);
            unpriced.push(Unpriced {
                seen,
                actions,
                step,
                arrival: arrival.clone(),
                sound: sound.float(),
                goes_on,
            });
            if alive.is_empty() || t + 1 == horizon || owners.len() >= PRICED_TOGETHER {
                let (steps, penalties) = self.price(&std::mem::take(&mut unpriced));
                keep(&std::mem::take(&mut owners), steps);
                all_penalties.extend(penalties);
            }
            if alive.is_empty() {
                break;
            }
            rollouts = alive.iter().map(|&i| rollouts[i]).collect();
            known.iter_mut().for_each(|known| known.keep(&alive));
            let alive = nn::indices(alive, &self.device);
            seen = arrival.seen.select(0, alive.clone());
            latent = arrival.latent.select(0, alive);
        }
        all_penalties
    }

    /// The model's latent state for standardised states, whose derived columns it does not see.
    fn encode(&self, states: &Matrix) -> Tensor<2> {
        self.dynamics.start(nn::tensor(&states.columns(0..self.data.modelled().obs_dim()), &self.device))
    }

    fn as_predicted(&self, step: &Imagined) -> Arrival {
        let RolloutSettings { rewards, clips_rewards, .. } = self.settings;
        let mut reward = (step.reward.clone() - rewards.centre) / rewards.radius;
        if clips_rewards {
            reward = match step.end_probability() {
                Some(probability) => rewards.by_ending.clip_expected(reward, probability),
                None => reward.clamp(rewards.range[0], rewards.range[1]),
            };
        }
        let latent = self.dynamics.resume(step);
        Arrival { seen: self.seen(&latent, &step.state), latent, reward }
    }

    /// The model's prediction, with all that is known put in its place.
    fn complete(&self, known: &mut Known, step: &Imagined, actions: &Tensor<2>) -> Arrival {
        let (data, rewards, predicted) = (self.data, self.settings.rewards, self.as_predicted(step));
        let steps = known.advance(nn::matrix(actions.clone()), nn::matrix(step.state.clone()));
        let predicted_rewards = nn::values(predicted.reward);
        let earned = steps.iter().zip(predicted_rewards).map(|(step, predicted)| {
            let computed =
                data.goal.reward.as_ref().map(|formula| formula.on(step) as f32 / data.about.reward_scale);
            let reward = computed.map_or(predicted, |reward| (reward - rewards.centre) / rewards.radius);
            // A derived observation that is not a number breaks the step.
            if step.next.iter().all(|x| x.is_finite()) { reward - self.costs.of(step) } else { f32::NAN }
        });
        let states = known.states();
        let is_overwritten = !data.about.exogenous.is_empty() || data.about.history > 0;
        Arrival {
            reward: nn::column(earned, &self.device),
            latent: if is_overwritten { self.encode(&states) } else { predicted.latent },
            seen: nn::tensor(&states, &self.device),
        }
    }

    fn seen(&self, latent: &Tensor<2>, state: &Tensor<2>) -> Tensor<2> {
        if self.settings.shows_latent { latent } else { state }.clone()
    }

    /// The transitions of several times, one after another, and their penalties.
    fn price(&self, times: &[Unpriced]) -> (Batch, Vec<f32>) {
        let all = |part: fn(&Unpriced) -> &Tensor<2>| {
            Tensor::cat(times.iter().map(|time| part(time).clone()).collect(), 0)
        };
        let RolloutSettings { lambda, discount, .. } = self.settings;
        let step = Imagined::join(&times.iter().map(|time| &time.step).collect::<Vec<_>>());
        let (seen, actions, arrived) = (all(|t| &t.seen), all(|t| &t.actions), all(|t| &t.arrival.seen));
        let penalties = self.penalty.price(&step, [seen.clone(), actions.clone(), arrived.clone()]);
        let broken = all(|t| &t.sound).greater_elem(0.0).bool_and(is_finite(penalties.clone())).bool_not();
        let next = arrived.mask_where(broken.clone().expand(seen.dims()), seen.clone());
        let mut earned = all(|t| &t.arrival.reward);
        if let Some(fence) = &self.fence {
            earned = earned - fence.cost(step.state, actions.clone()) * self.settings.envelope_weight;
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

/// Where the steps of one time lead, and what they earn before their penalties.
#[derive(Clone)]
struct Arrival {
    seen: Tensor<2>,
    latent: Tensor<2>,
    reward: Tensor<2>,
}

/// The steps of one time. `sound` and `goes_on` are 1 or 0.
struct Unpriced {
    seen: Tensor<2>,
    actions: Tensor<2>,
    step: Imagined,
    arrival: Arrival,
    sound: Tensor<2>,
    goes_on: Tensor<2>,
}

fn is_finite(x: Tensor<2>) -> Tensor<2, Bool> {
    x.abs().lower_elem(f32::INFINITY)
}

#[cfg(test)]
mod tests;
