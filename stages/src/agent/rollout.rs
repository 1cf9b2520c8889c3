//! Imagined, penalised experience: short rollouts of a policy in a learned model.

use super::{Actor, Transition};
use crate::arrays::Matrix;
use crate::data::{Bounds, Dataset, Healthy, Standardiser};
use crate::geometry::Penalty;
use crate::model::{Dynamics, Imagined};
use crate::nn;
use crate::sampling::Seed;
use burn::tensor::{Device, Tensor};

/// A predicted state this many standard deviations outside the logged range is a broken model.
const BREAKDOWN: f32 = 20.0;

/// Says which imagined steps end their episodes.
pub trait Termination: Sync {
    fn ends(&self, step: &Imagined) -> Vec<bool>;
}

/// The environment's own rule, on the predicted observation.
struct ByRule(Healthy, Standardiser);

impl Termination for ByRule {
    fn ends(&self, step: &Imagined) -> Vec<bool> {
        self.1
            .undo(nn::matrix(step.state.clone()))
            .iter()
            .map(|observation| !self.0.holds(observation))
            .collect()
    }
}

/// The model's termination head. Without one, nothing ends.
struct ByModel;

impl Termination for ByModel {
    fn ends(&self, step: &Imagined) -> Vec<bool> {
        match &step.ending {
            Some(log_odds) => nn::values(log_odds.clone()).into_iter().map(|x| x > 0.0).collect(),
            None => vec![false; step.state.dims()[0]],
        }
    }
}

/// The least value that the logged rewards allow, scaled like them. A step on which the model
/// breaks down is worth this much, so breaking it is never a way out of negative rewards.
pub fn value_floor(data: &Dataset, discount: f32) -> f32 {
    (0..data.logs.steps()).map(|row| data.reward(row)).fold(0.0, f32::min) / (1.0 - discount)
}

/// The actions at a time, given the states of the rollouts that are still going, and their numbers.
pub type Acting<'a> = &'a dyn Fn(usize, &Matrix, &[usize]) -> Tensor<2>;

/// What a rollout met.
#[derive(Debug, Default)]
pub struct Tally {
    pub steps: usize,
    pub breakdowns: usize,
    /// One for each step that did not break down.
    pub penalties: Vec<f32>,
}

/// A model, made safe to learn from.
pub struct World<'a> {
    dynamics: &'a dyn Dynamics,
    /// The penalty, and its weight λ.
    penalty: Option<(&'a dyn Penalty, f32)>,
    termination: Box<dyn Termination>,
    rewards: Bounds,
    plausible: Bounds,
    discount: f32,
    floor: f32,
    device: Device,
}

impl<'a> World<'a> {
    pub fn new(
        data: &Dataset,
        dynamics: &'a dyn Dynamics,
        penalty: Option<(&'a dyn Penalty, f32)>,
        discount: f32,
        device: &Device,
    ) -> Self {
        let standardiser = &data.about.standardiser;
        let Bounds { low, high } = Bounds::of(&data.logs.observations);
        let widen = |edge: Vec<f32>, by: f32| {
            standardiser.apply(Matrix::new(edge, data.obs_dim())).map(|_, x| x + by).values().to_vec()
        };
        Self {
            termination: match &data.about.rule {
                Some(rule) => Box::new(ByRule(rule.clone(), standardiser.clone())),
                None => Box::new(ByModel),
            },
            rewards: Bounds::of(
                &Matrix::new(data.logs.rewards.clone(), 1).map(|_, x| x / data.about.reward_scale),
            ),
            plausible: Bounds { low: widen(low, -BREAKDOWN), high: widen(high, BREAKDOWN) },
            floor: value_floor(data, discount),
            device: device.clone(),
            dynamics,
            penalty,
            discount,
        }
    }

    /// Follows the actor from standardised `states` for up to `horizon` steps, handing each step to
    /// `keep`. Actions are sampled if there is a seed for their `noise`.
    pub fn rollout(
        &self,
        actor: &Actor,
        states: Matrix,
        horizon: usize,
        noise: Option<Seed>,
        keep: &mut dyn FnMut(Transition),
    ) -> Tally {
        let act = |t, states: &Matrix, _: &[usize]| {
            let policy = actor.forward(nn::tensor(states, &self.device));
            let noise =
                noise.map(|seed| seed.stream("actions", t).normals(states.rows(), actor.action_dim()));
            noise
                .map_or_else(|| policy.mean_action(), |noise| policy.sample(nn::tensor(&noise, &self.device)))
        };
        self.follow(&act, states, horizon, &mut |_, step| keep(step))
    }

    /// The same for any behaviour. `keep` is told which of the first states a step came from.
    pub fn follow(
        &self,
        act: Acting,
        mut states: Matrix,
        horizon: usize,
        keep: &mut dyn FnMut(usize, Transition),
    ) -> Tally {
        let (mut tally, mut rollouts) = (Tally::default(), (0..states.rows()).collect::<Vec<_>>());
        let mut latent = self.dynamics.start(nn::tensor(&states, &self.device));
        for t in 0..horizon {
            let actions = act(t, &states, &rollouts);
            let step = self.dynamics.step(latent, actions.clone());
            let (penalties, lambda) = match self.penalty {
                Some((penalty, lambda)) => (penalty.penalty(&step), lambda),
                None => (vec![0.0; states.rows()], 0.0),
            };
            let ends = self.termination.ends(&step);
            let (actions, rewards, next_states) =
                (nn::matrix(actions), nn::values(step.reward), nn::matrix(step.state));

            let mut alive = Vec::new();
            for (i, (state, action)) in states.iter().zip(actions.iter()).enumerate() {
                let next_state = next_states.row(i);
                tally.steps += 1;
                if !(self.plausible.contains(next_state)
                    && rewards[i].is_finite()
                    && penalties[i].is_finite())
                {
                    tally.breakdowns += 1;
                    keep(
                        rollouts[i],
                        Transition { state, action, reward: self.floor, next_state: state, discount: 0.0 },
                    );
                    continue;
                }
                let reward =
                    rewards[i].clamp(self.rewards.low[0], self.rewards.high[0]) - lambda * penalties[i];
                keep(
                    rollouts[i],
                    Transition {
                        state,
                        action,
                        reward,
                        next_state,
                        discount: if ends[i] { 0.0 } else { self.discount },
                    },
                );
                tally.penalties.push(penalties[i]);
                if !ends[i] {
                    alive.push(i);
                }
            }
            if alive.is_empty() {
                break;
            }
            latent = nn::tensor(&nn::matrix(step.latent).select(alive.iter().copied()), &self.device);
            rollouts = alive.iter().map(|&i| rollouts[i]).collect();
            states = next_states.select(alive);
        }
        tally
    }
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
        fn penalty(&self, _: &Imagined) -> Vec<f32> {
            vec![0.125]
        }
    }

    /// The reward and discount of each step of a five-step rollout. Logged rewards are −0.5 and
    /// −1.5, the discount is 0.75, and a state below −2 is a fall.
    fn rollout(state: f32, reward: f32) -> Vec<(f32, f32)> {
        let (device, pair) = (Device::flex(), || Matrix::new(vec![-1.0, 1.0], 1));
        let logs = Logs::new(pair(), pair(), vec![-0.5, -1.5], vec![Ending::Continues; 2]);
        let data =
            Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), Some(Healthy(vec![(0, -2.0, 2.0)])))
                .unwrap();
        let (model, actor) =
            (Scripted { state, reward }, Actor::new(1, &[], 1, &mut Init::new(Seed::new(0), &device)));
        let mut steps = Vec::new();
        World::new(&data, &model, Some((&Flat, 2.0)), 0.75, &device).rollout(
            &actor,
            Matrix::new(vec![0.0], 1),
            5,
            None,
            &mut |step| {
                assert!(step.next_state[0].is_finite());
                steps.push((step.reward, step.discount));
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
