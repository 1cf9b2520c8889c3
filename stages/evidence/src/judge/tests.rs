//! The judge, on a linear plant whose returns have a closed form.

use super::*;
use crate::{Assessed, Doubt, HiddenStateTest, Verdict};
use gelato_base::monitor::Silent;
use gelato_control::goal::GoalText;
use gelato_control::{Controller, Moment};
use gelato_logs::{ActionCoding, Bounds, ColumnNames, Logs};

const STEPS: usize = 50;

/// `x′ = 0.8 x + 0.2 a + 0.2 d`, paid `x′`. The disturbance `d` jumps within ± `disturbance` now and then, and
/// the logged controller offsets it. It is the second column if it is `logged`.
fn plant(disturbance: f32, logged: bool) -> Dataset {
    let mut stream = Seed::new(0).stream("plant", 0);
    let episode = |_| {
        let (mut states, mut actions, mut rewards) = (Matrix::empty(2), Vec::new(), Vec::new());
        let (mut x, mut d) = (0.0, stream.uniform(disturbance));
        for _ in 0..STEPS {
            states.push(&[x, if logged { d } else { 0.0 }]);
            let action = -d + stream.uniform(1.0 - disturbance);
            x = 0.8 * x + 0.2 * (action + d) + 0.005 * stream.normal();
            actions.push(action);
            rewards.push(x);
            d = if stream.below(30) == 0 { stream.uniform(disturbance) } else { d };
        }
        states.push(&[x, if logged { d } else { 0.0 }]);
        Logs::episode(&states, Matrix::new(actions, 1), rewards, false)
    };
    Dataset::new(Logs::join((0..200).map(episode).collect()), ActionCoding::Box(Bounds::unit(1)), None)
        .unwrap()
}

fn judge(data: &Dataset) -> Judge {
    let settings = JudgeSettings {
        steps: 1500,
        batch_size: 64,
        hidden: vec![16],
        learning_rate: 0.02,
        ..Default::default()
    };
    Judge::train("judge", &settings, data, &gelato_nn::test_device(), &Silent).unwrap().0
}

fn test_hidden_state(data: &Dataset) -> HiddenStateTest {
    HiddenStateTest::of(data, &Silent).unwrap()
}

fn constant(action: f32) -> impl Controller {
    move |now: &mut Moment| Matrix::new(vec![action; now.episodes.len()], 1)
}

#[test]
fn a_return_inside_the_logs_has_its_closed_form_and_one_outside_is_never_better() {
    let data = plant(0.0, true);
    let judge = judge(&data);
    let evaluator = Evaluator::new(&judge, &data, Trials::new(&data.logs, 32, None), Seed::new(0));
    let entrant = |(name, action)| Assessed {
        name,
        assessment: evaluator.assess(&constant(action), false),
        dropped: false,
    };
    let entrants = [("clone", 0.0), ("inside", 0.3), ("outside", 0.75)].map(entrant);
    // From rest, `x` is `a (1 − 0.8ᵗ)` after t steps.
    let exact = 0.3 * (STEPS as f64 - 4.0 * (1.0 - 0.8f64.powi(STEPS as i32)));
    let inside = entrants[1].assessment.returns.mean;
    assert!((inside / exact - 1.0).abs() < 0.03, "{inside} is not {exact}");

    let decide = |entrants: &[Assessed], behaviour| {
        crate::Rule::default().decide(entrants, 0, behaviour, HiddenStateTest::Clear, 0)
    };
    let ladder = decide(&entrants, &entrants[0].assessment);
    assert_eq!(
        (&ladder.chosen[..], ladder.verdict, ladder.evidence.judge_agrees),
        ("inside", Verdict::Better, true)
    );
    let doubts: Vec<_> = ladder.candidates.iter().map(|candidate| candidate.doubt).collect();
    assert_eq!(doubts, [Some(Doubt::NoClearGain), None, Some(Doubt::PastTheEnvelope)]);
    let excursion = ladder.candidates[2].excursion.as_ref().unwrap();
    assert_eq!((excursion.quantity, excursion.column), (Quantity::Observation, 0));
    assert_eq!(excursion.logged, Bounds::of(&data.logs.observations).high[0]);

    // A judge that gave the logged behaviour as much would prove nothing.
    let flattered = decide(&entrants, &entrants[1].assessment);
    assert_eq!((flattered.verdict, flattered.evidence.judge_agrees), (Verdict::Unproven, false));

    let far = evaluator.assess(&constant(0.99), false);
    assert!(far.stopped == 1.0 && far.returns.mean < inside, "{far:?}");
}

#[test]
fn each_stress_in_networks_has_its_closed_form() {
    let data = plant(0.0, true);
    let judge = judge(&data);
    let evaluator = Evaluator::new(&judge, &data, Trials::new(&data.logs, 32, None), Seed::new(0));
    let exact = 0.3 * (STEPS as f64 - 4.0 * (1.0 - 0.8f64.powi(STEPS as i32)));
    let stresses = evaluator.stresses(&constant(0.3));
    for (stress, gain) in stresses.iter().zip([0.8, 1.2, 1.0]) {
        assert!((stress.judged_return / (gain * exact) - 1.0).abs() < 0.04, "{stress:?}");
    }
    // Under `a = −x` the plant rests at 0. With an offset of `d` in the sensor, it rests at `∓ d / 2`.
    let feedback = |now: &mut Moment| now.observations.columns(0..1).map(|_, x| -x);
    let stresses = evaluator.stresses(&feedback);
    let offset = 0.1 * f64::from(data.about.standardiser.std[0]);
    // Student's quantile is 2.365 for eight episodes.
    let spread = stresses[2].margin * 7f64.sqrt() / 2.365;
    assert!((spread / (STEPS as f64 * offset / 2.0) - 1.0).abs() < 0.35, "{stresses:?}");
    assert!(stresses[3].change == Change::OutsideStart && stresses[3].margin > 2.0 * stresses[0].margin);
}

#[test]
fn a_disturbance_is_replayed_where_it_is_logged_and_found_where_it_is_not() {
    let data = plant(0.7, true);
    assert_eq!(data.replayed(), [1]);
    assert_eq!(test_hidden_state(&data), HiddenStateTest::Clear);
    let few = Dataset::new(data.logs.slice(0..2 * STEPS), data.about.actions.clone(), None).unwrap();
    assert_eq!(test_hidden_state(&few), HiddenStateTest::CouldNotRun);

    let data = plant(0.7, false);
    let HiddenStateTest::Found(found) = test_hidden_state(&data) else { panic!("none was found") };
    assert!(found.column != Some(1) && found.effect_change > 0.5, "{found:?}");
}

/// `x′ = 0.95 x + 0.05 a`, where a random action acts `delay` steps late, read by a sensor with this `noise`.
fn slow_plant(delay: usize, noise: f32) -> Dataset {
    let mut stream = Seed::new(0).stream("plant", 0);
    let episode = |_| {
        let actions: Vec<f32> = (0..STEPS + delay).map(|_| stream.uniform(1.0)).collect();
        let (mut states, mut x) = (Matrix::empty(1), stream.uniform(1.0));
        for t in 0..=STEPS {
            states.push(&[x + noise * stream.normal()]);
            x = 0.95 * x + 0.05 * actions.get(t).unwrap_or(&0.0);
        }
        let rewards = states.values()[..STEPS].to_vec();
        Logs::episode(&states, Matrix::new(actions[delay..].to_vec(), 1), rewards, false)
    };
    Dataset::new(Logs::join((0..200).map(episode).collect()), ActionCoding::Box(Bounds::unit(1)), None)
        .unwrap()
}

#[test]
fn a_noisy_sensor_is_no_hidden_state_but_a_dead_time_is() {
    let noisy = slow_plant(0, 0.015);
    assert_eq!(test_hidden_state(&noisy), HiddenStateTest::Clear);
    let late = slow_plant(2, 0.015);
    assert!(matches!(test_hidden_state(&late), HiddenStateTest::Found(_)));
}

/// A cart's place and speed, under random pushes. The speed's sensor reads at most `most`, and the place has a drift
/// that is not logged.
fn cart(most: f32, drift: f32) -> Dataset {
    let mut stream = Seed::new(0).stream("cart", 0);
    let episode = |_| {
        let actions: Vec<f32> = (0..STEPS).map(|_| stream.uniform(1.0)).collect();
        let (mut states, mut place, mut speed, drift) =
            (Matrix::empty(2), 0.0, 0.0f32, stream.uniform(drift));
        for t in 0..=STEPS {
            states.push(&[place, speed.min(most)]);
            place += 0.1 * (speed + drift) + 0.001 * stream.normal();
            speed = 0.95 * speed + 0.3 * actions.get(t).unwrap_or(&0.0);
        }
        Logs::episode(&states, Matrix::new(actions, 1), vec![1.0; STEPS], false)
    };
    Dataset::new(Logs::join((0..200).map(episode).collect()), ActionCoding::Box(Bounds::unit(1)), None)
        .unwrap()
}

#[test]
fn a_sensor_that_saturates_now_and_then_is_no_hidden_state_and_hides_none() {
    assert_eq!(test_hidden_state(&cart(0.2, 0.0)), HiddenStateTest::Clear);
    assert!(matches!(test_hidden_state(&cart(0.2, 0.5)), HiddenStateTest::Found(_)));
    assert!(matches!(test_hidden_state(&cart(-0.6, 0.0)), HiddenStateTest::Found(_)));
}

#[test]
fn a_candidate_that_breaks_a_limit_more_often_than_the_logs_is_not_chosen() {
    let data = plant(0.0, true);
    let judge = judge(&data);
    let names = ColumnNames { observations: vec!["x".into(), "d".into()], actions: vec!["a".into()] };
    let text = GoalText { reward: None, limits: &["x <= 0.25".into()], derived: &Default::default() };
    let goal = text.bind_to(&data, &names, &Default::default()).unwrap();
    let data = data.with_goal(goal, None).unwrap();
    let evaluator = Evaluator::new(&judge, &data, Trials::of(&data, 32, None), Seed::new(0));
    let entrant = |(name, action)| Assessed {
        name,
        assessment: evaluator.assess(&constant(action), false),
        dropped: false,
    };
    let entrants = [("clone", 0.0), ("under", 0.15), ("over", 0.35)].map(entrant);
    let ladder =
        crate::Rule::default().decide(&entrants, 0, &entrants[0].assessment, HiddenStateTest::Clear, 0);
    assert_eq!((&ladder.chosen[..], ladder.candidates[2].doubt), ("under", Some(Doubt::BreaksALimit)));
    // `x` is 0.35 (1 − 0.8ᵗ), which passes 0.25 on the sixth of fifty steps.
    assert!((ladder.candidates[2].limits[0].violation_rate - 0.9).abs() < 0.02);

    // Where the logs are worse still, both are proven, and the one that keeps the limit comes first.
    let mut behaviour = entrants[0].assessment.clone();
    behaviour.logged.limits[0].logged_violation_rate = 0.95;
    let ladder = crate::Rule::default().decide(&entrants, 0, &behaviour, HiddenStateTest::Clear, 0);
    assert_eq!((&ladder.chosen[..], ladder.candidates[2].verdict), ("under", Verdict::Better));
    assert_eq!(ladder.best_proven.as_deref(), Some("under"));
}

#[test]
fn a_race_is_won_by_the_highest_return_that_the_logs_show_to_be_safe() {
    let data = plant(0.0, true);
    let judge = judge(&data);
    let winner = |actions: &[f32], data: &Dataset| {
        let entrants = Vec::from_iter(actions.iter().map(|&action| constant(action)));
        actions[judge.race(&entrants, true, data, Seed::new(0))]
    };
    assert_eq!(winner(&[0.1, -0.3, 0.0, 0.3, 0.2, 0.25, -0.1], &data), 0.3);
    assert_eq!(winner(&[0.3, 0.302], &data), 0.3);
    assert_eq!(winner(&[0.75, 0.2, f32::NAN], &data), 0.2);
    // To stay inside is worth nothing where it gains nothing.
    assert_eq!(winner(&[-0.2, 0.75], &data), 0.75);

    let names = ColumnNames { observations: vec!["x".into(), "d".into()], actions: vec!["a".into()] };
    let text = GoalText { reward: None, limits: &["x <= 0.25".into()], derived: &Default::default() };
    let goal = text.bind_to(&data, &names, &Default::default()).unwrap();
    assert_eq!(winner(&[0.3, 0.2, 0.1], &data.with_goal(goal, None).unwrap()), 0.2);
}
