//! Rollouts in a scripted model.

use super::*;
use crate::model::NoChange;
use gelato_logs::{ActionCoding, Ending, Healthy, Logs};
use gelato_nn::Init;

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
        Imagined {
            code: count.clone(),
            latent: count + 1.0,
            state,
            reward,
            ending: None,
            spread: None,
            drawn: false,
        }
    }

    fn draw(&self, count: Tensor<2>, actions: Tensor<2>, _: &mut Stream) -> Imagined {
        let step = self.step(count, actions);
        Imagined { reward: step.reward.clone() + 0.25, ..step }
    }
}

/// Each step earns 1, and has one chance in ten of being the last.
struct Churning;

impl Dynamics for Churning {
    fn start(&self, states: Tensor<2>) -> Tensor<2> {
        states
    }

    fn step(&self, states: Tensor<2>, actions: Tensor<2>) -> Imagined {
        let (reward, ending) = (states.ones_like(), Some(states.full_like(-9f32.ln())));
        Imagined { reward, ending, ..NoChange.step(states, actions) }
    }

    fn draw(&self, states: Tensor<2>, actions: Tensor<2>, _: &mut Stream) -> Imagined {
        self.step(states, actions)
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
    rollout_under(&|_, settings| settings, state, reward)
}

fn rollout_under(
    change: &dyn Fn(&Dataset, RolloutSettings) -> RolloutSettings,
    state: f32,
    reward: f32,
) -> Vec<(f32, f32)> {
    let (device, pair) = (gelato_nn::test_device(), || Matrix::new(vec![-1.0, 1.0], 1));
    let logs = Logs::new(pair(), pair(), vec![-0.5, -1.5], vec![Ending::Continues; 2]);
    let data =
        Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), Some(Healthy(vec![(0, -2.0, 2.0)]))).unwrap();
    let (model, actor) =
        (Scripted { state, reward }, Actor::new(1, &[], 1, &mut Init::new(Seed::new(0), &device)));
    let settings =
        RolloutSettings { lambda: 2.0, discount: 0.75, clips_rewards: true, ..RolloutSettings::plain(&data) };
    let world = World::new(&data, &model, &Flat, change(&data, settings), &device);
    let steps = world.rollout(&actor, &[0], 5, Some(Seed::new(0))).steps;
    assert!(nn::values(steps.next_states()).iter().all(|x| x.is_finite()));
    nn::values(steps.rewards()).into_iter().zip(nn::values(steps.discounts())).collect()
}

#[test]
fn a_reward_is_clipped_to_the_logs_and_loses_lambda_times_its_penalty() {
    assert_eq!(
        rollout(0.5, 1000.0),
        [(-1.25, 0.75), (-0.75, 0.75), (-1.25, 0.75), (-1.25, 0.75), (-1.25, 0.75)]
    );
    assert_eq!(rollout(0.5, -1000.0)[1], (-1.75, 0.75));
}

#[test]
fn nothing_follows_a_fall() {
    assert_eq!(rollout(-3.0, -1.0), [(-1.25, 0.75), (-1.25, 0.0)]);
}

#[test]
fn an_ending_of_less_than_even_odds_happens_as_often_as_its_odds_say() {
    let column = || Matrix::new(Vec::from_iter((0..4000).map(|row| (row % 2) as f32)), 1);
    let device = gelato_nn::test_device();
    let logs = Logs::new(column(), column(), vec![1.0; 4000], vec![Ending::Continues; 4000]);
    let data = Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), None).unwrap();
    let actor = Actor::new(1, &[], 1, &mut Init::new(Seed::new(0), &device));
    let world = World::new(&data, &Churning, &Flat, RolloutSettings::plain(&data), &device);
    for noise in [None, Some(Seed::new(1))] {
        let steps = world.rollout(&actor, &Vec::from_iter(0..4000), 20, noise).owners.len() as f64 / 4000.0;
        // A geometric series.
        assert!((steps - (1.0 - 0.9f64.powi(20)) / 0.1).abs() < 0.3, "{steps}");
    }
}

#[test]
fn a_breakdown_is_worth_the_least_reward_for_ever() {
    for (state, reward) in [(f32::NAN, -1.0), (-1000.0, -1.0), (f32::INFINITY, -1.0), (0.5, f32::NAN)] {
        assert_eq!(rollout(state, reward), [(-1.25, 0.75), (-1.5 / 0.25, 0.0)]);
    }
}

#[test]
fn rewards_can_be_drawn_unclipped_or_mapped_to_the_unit_range() {
    assert_eq!(
        rollout_under(&|_, settings| RolloutSettings { draws: true, ..settings }, 0.5, -1.0)[0],
        (-1.0, 0.75)
    );
    assert_eq!(
        rollout_under(&|_, settings| RolloutSettings { clips_rewards: false, ..settings }, 0.5, 9.0)[1],
        (8.75, 0.75)
    );
    let scaled = |scaling| {
        move |data: &Dataset, settings| RolloutSettings { rewards: Rewards::new(data, scaling), ..settings }
    };
    assert_eq!(rollout_under(&scaled(RewardScaling::Max), 0.5, -1.5)[1], (-1.25, 0.75));
    let unit = scaled(RewardScaling::Unit);
    assert_eq!(rollout_under(&unit, 0.5, -0.5)[..2], [(-0.25, 0.75), (0.75, 0.75)]);
    assert_eq!(rollout_under(&unit, f32::NAN, -1.0)[1], (-1.0 / 0.25, 0.0));
}

#[test]
fn a_step_far_past_the_logged_range_loses_three_times_the_envelopes_weight() {
    let earned = |state| {
        rollout_under(&|_, settings| RolloutSettings { envelope_weight: 2.0, ..settings }, state, -1.0)
    };
    assert_eq!([earned(0.5)[1].0, earned(1.9)[1].0], [-1.25, -1.25 - 6.0]);
}
