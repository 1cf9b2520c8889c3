//! Imagined, penalised experience: short rollouts of a policy in a learned model.

use super::{Actor, Batch};
use crate::arrays::Matrix;
use crate::data::{Bounds, Dataset, Healthy};
use crate::geometry::Penalty;
use crate::model::{Dynamics, Imagined};
use crate::nn;
use crate::sampling::Seed;
use burn::tensor::{Bool, Device, Tensor};

/// A predicted state this many standard deviations outside the logged range is a broken model.
const BREAKDOWN: f32 = 20.0;
/// A search reads most of the index whatever it is asked, so steps are gathered up to this many.
const PRICED_TOGETHER: usize = 16_384;

/// Says which imagined steps end their episodes, as `[rows, 1]`.
pub trait Termination: Sync {
    fn ends(&self, step: &Imagined) -> Tensor<2, Bool>;
}

/// The standardised states that lie strictly between two limits.
struct Region([Tensor<2>; 2]);

impl Region {
    /// From limits in the data's units, widened by some standard deviations.
    fn new(Bounds { low, high }: Bounds, margin: f32, data: &Dataset, device: &Device) -> Self {
        let edge = |(edge, by)| {
            nn::tensor(&data.about.standardiser.apply(Matrix::new(edge, data.obs_dim())), device) + by
        };
        Self([(low, -margin), (high, margin)].map(edge))
    }

    fn of_rule(Healthy(limits): &Healthy, data: &Dataset, device: &Device) -> Self {
        let [low, high] = [f32::NEG_INFINITY, f32::INFINITY].map(|end| vec![end; data.obs_dim()]);
        let mut bounds = Bounds { low, high };
        limits.iter().for_each(|&(col, low, high)| (bounds.low[col], bounds.high[col]) = (low, high));
        Self::new(bounds, 0.0, data, device)
    }

    /// A state that is not a number lies outside.
    fn contains(&self, states: Tensor<2>) -> Tensor<2, Bool> {
        let [low, high] = self.0.clone();
        (states.clone() - low).greater_elem(0.0).bool_and((states - high).lower_elem(0.0)).all_dim(1)
    }
}

/// The environment's own rule, on the predicted state.
impl Termination for Region {
    fn ends(&self, step: &Imagined) -> Tensor<2, Bool> {
        self.contains(step.state.clone()).bool_not()
    }
}

/// The model's termination head. Without one, nothing ends.
struct ByModel;

impl Termination for ByModel {
    fn ends(&self, step: &Imagined) -> Tensor<2, Bool> {
        step.ending.clone().unwrap_or_else(|| step.reward.zeros_like()).greater_elem(0.0)
    }
}

/// The least value that the logged rewards allow, scaled like them. A step on which the model
/// breaks down is worth this much, so breaking it is never a way out of negative rewards.
pub fn value_floor(data: &Dataset, discount: f32) -> f32 {
    (0..data.logs.steps()).map(|row| data.reward(row)).fold(0.0, f32::min) / (1.0 - discount)
}

/// The actions at a time, given the states of the rollouts that are still going, and their numbers.
pub type Acting<'a> = &'a dyn Fn(usize, Tensor<2>, &[usize]) -> Tensor<2>;

/// A model, made safe to learn from.
pub struct World<'a> {
    dynamics: &'a dyn Dynamics,
    penalty: &'a dyn Penalty,
    lambda: f32,
    termination: Box<dyn Termination>,
    rewards: Bounds,
    plausible: Region,
    discount: f32,
    floor: f32,
    device: Device,
}

impl<'a> World<'a> {
    pub fn new(
        data: &Dataset,
        dynamics: &'a dyn Dynamics,
        (penalty, lambda): (&'a dyn Penalty, f32),
        discount: f32,
        device: &Device,
    ) -> Self {
        Self {
            termination: match &data.about.rule {
                Some(rule) => Box::new(Region::of_rule(rule, data, device)),
                None => Box::new(ByModel),
            },
            rewards: Bounds::of(
                &Matrix::new(data.logs.rewards.clone(), 1).map(|_, x| x / data.about.reward_scale),
            ),
            plausible: Region::new(Bounds::of(&data.logs.observations), BREAKDOWN, data, device),
            floor: value_floor(data, discount),
            device: device.clone(),
            dynamics,
            penalty,
            lambda,
            discount,
        }
    }

    /// Follows the actor from standardised `states` for up to `horizon` steps, handing the
    /// steps to `keep` in order of time. Actions are sampled if there is a seed for their `noise`. Returns each step's
    /// penalty, which is infinite where the model broke down.
    pub fn rollout(
        &self,
        actor: &Actor,
        states: &Matrix,
        horizon: usize,
        noise: Option<Seed>,
        keep: &mut dyn FnMut(Batch),
    ) -> Vec<f32> {
        let act = |t, states, rollouts: &[usize]| {
            let policy = actor.forward(states);
            let noise =
                noise.map(|seed| seed.stream("actions", t).normals(rollouts.len(), actor.action_dim()));
            noise
                .map_or_else(|| policy.mean_action(), |noise| policy.sample(nn::tensor(&noise, &self.device)))
        };
        self.follow(&act, states, horizon, &mut |_, steps| keep(steps))
    }

    /// The same for any behaviour. `keep` is told which of the first states each step came from.
    pub fn follow(
        &self,
        act: Acting,
        states: &Matrix,
        horizon: usize,
        keep: &mut dyn FnMut(&[usize], Batch),
    ) -> Vec<f32> {
        let (mut paid, mut rollouts) = (Vec::new(), (0..states.rows()).collect::<Vec<_>>());
        let (mut states, mut unpriced, mut owners) =
            (nn::tensor(states, &self.device), Vec::new(), Vec::<usize>::new());
        let mut latent = self.dynamics.start(states.clone());
        for t in 0..horizon {
            let actions = act(t, states.clone(), &rollouts);
            let step = self.dynamics.step(latent, actions.clone());
            let sound = self.plausible.contains(step.state.clone()).bool_and(is_finite(step.reward.clone()));
            let goes_on = self.termination.ends(&step).bool_not().bool_and(sound.clone()).float();
            let alive: Vec<usize> = nn::values(goes_on.clone())
                .into_iter()
                .enumerate()
                .filter_map(|(i, flag)| (flag > 0.0).then_some(i))
                .collect();
            owners.extend(&rollouts);
            unpriced.push(Unpriced { states, actions, step: step.clone(), sound: sound.float(), goes_on });
            if alive.is_empty() || t + 1 == horizon || owners.len() >= PRICED_TOGETHER {
                let (steps, penalties) = self.price(&std::mem::take(&mut unpriced));
                keep(&std::mem::take(&mut owners), steps);
                paid.extend(penalties);
            }
            if alive.is_empty() {
                break;
            }
            rollouts = alive.iter().map(|&i| rollouts[i]).collect();
            let alive = nn::indices(alive, &self.device);
            (latent, states) = (step.latent.select(0, alive.clone()), step.state.select(0, alive));
        }
        paid
    }

    /// The transitions of several times, one after another, and their penalties.
    fn price(&self, times: &[Unpriced]) -> (Batch, Vec<f32>) {
        let all = |part: fn(&Unpriced) -> &Tensor<2>| {
            Tensor::cat(times.iter().map(|time| part(time).clone()).collect(), 0)
        };
        let step = Imagined {
            code: all(|t| &t.step.code),
            latent: all(|t| &t.step.latent),
            state: all(|t| &t.step.state),
            reward: all(|t| &t.step.reward),
            ending: None,
        };
        let (penalties, states) = (self.penalty.penalty(&step), all(|t| &t.states));
        let broken = all(|t| &t.sound).greater_elem(0.0).bool_and(is_finite(penalties.clone())).bool_not();
        let rewards =
            step.reward.clamp(self.rewards.low[0], self.rewards.high[0]) - penalties.clone() * self.lambda;
        let discounts = (all(|t| &t.goes_on) * self.discount).mask_fill(broken.clone(), 0.0);
        let next_states = step.state.mask_where(broken.clone().expand(states.dims()), states.clone());
        let steps = Batch::of_columns(
            rewards.mask_fill(broken.clone(), self.floor),
            discounts,
            [states, next_states],
            all(|t| &t.actions),
        );
        (steps, nn::values(penalties.mask_fill(broken, f32::INFINITY)))
    }
}

/// The steps of one time. `sound` and `goes_on` are 1 or 0.
struct Unpriced {
    states: Tensor<2>,
    actions: Tensor<2>,
    step: Imagined,
    sound: Tensor<2>,
    goes_on: Tensor<2>,
}

fn is_finite(x: Tensor<2>) -> Tensor<2, Bool> {
    x.abs().lower_elem(f32::INFINITY)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{ActionCoding, Ending, Logs};
    use crate::nn::Init;

    /// Predicts a state of 0.5 and a reward of −1, except on the second step.
    struct Scripted {
        state: f32,
        reward: f32,
    }

    impl Dynamics for Scripted {
        fn start(&self, states: Tensor<2>) -> Tensor<2> {
            states.zeros_like()
        }

        fn step(&self, count: Tensor<2>, _: Tensor<2>) -> Imagined {
            let (state, reward) =
                if nn::scalar(count.clone()) == 1.0 { (self.state, self.reward) } else { (0.5, -1.0) };
            let [state, reward] = [state, reward].map(|x| nn::column([x], &count.device()));
            Imagined { code: count.clone(), latent: count + 1.0, state, reward, ending: None }
        }
    }

    struct Flat;

    impl Penalty for Flat {
        fn penalty(&self, step: &Imagined) -> Tensor<2> {
            step.reward.full_like(0.125)
        }
    }

    /// The reward and discount of each step of a five-step rollout. Logged rewards are −0.5 and
    /// −1.5, the discount is 0.75, and a state below −2 is a fall.
    fn rollout(state: f32, reward: f32) -> Vec<(f32, f32)> {
        let (device, pair) = (crate::testing::device(), || Matrix::new(vec![-1.0, 1.0], 1));
        let logs = Logs::new(pair(), pair(), vec![-0.5, -1.5], vec![Ending::Continues; 2]);
        let data =
            Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), Some(Healthy(vec![(0, -2.0, 2.0)])))
                .unwrap();
        let (model, actor) =
            (Scripted { state, reward }, Actor::new(1, &[], 1, &mut Init::new(Seed::new(0), &device)));
        let mut steps = Vec::new();
        World::new(&data, &model, (&Flat, 2.0), 0.75, &device).rollout(
            &actor,
            &Matrix::new(vec![0.0], 1),
            5,
            None,
            &mut |step| {
                assert!(nn::values(step.next_states()).iter().all(|x| x.is_finite()));
                steps.extend(nn::values(step.rewards()).into_iter().zip(nn::values(step.discounts())));
            },
        );
        steps
    }

    #[test]
    fn a_step_pays_lambda_times_its_penalty_on_a_reward_clipped_to_the_logs() {
        assert_eq!(
            rollout(0.5, 1000.0),
            [(-1.25, 0.75), (-0.75, 0.75), (-1.25, 0.75), (-1.25, 0.75), (-1.25, 0.75)]
        );
        assert_eq!(rollout(0.5, -1000.0)[1], (-1.75, 0.75));
    }

    #[test]
    fn l1_nothing_follows_a_fall() {
        assert_eq!(rollout(-3.0, -1.0), [(-1.25, 0.75), (-1.25, 0.0)]);
    }

    #[test]
    fn l1_a_breakdown_is_worth_the_least_reward_for_ever() {
        for (state, reward) in [(f32::NAN, -1.0), (-1000.0, -1.0), (f32::INFINITY, -1.0), (0.5, f32::NAN)] {
            assert_eq!(rollout(state, reward), [(-1.25, 0.75), (-1.5 / 0.25, 0.0)]);
        }
    }
}
