//! The review's mathematics, on linear plants whose responses have closed forms.

use super::arx::Arx;
use super::prediction::{horizon, stretches};
use super::*;
use gelato_base::sampling::Stream;
use gelato_control::goal::GoalText;
use gelato_logs::{ActionCoding, Bounds, ColumnNames, Logs};
use std::ops::Range;

const EPISODES: usize = 40;
const STEPS: usize = 100;
const NOISE: f32 = 0.05;

/// The change in `x` given `[x, d]` and the actions, both now and one step earlier.
type Law = fn([&[f32]; 2], [&[f32]; 2]) -> f32;

/// `x′ = 0.8 x + 0.5 a + 0.2 d`
const FIRST_ORDER: Law = |[now, _], [action, _]| -0.2 * now[0] + 0.5 * action[0] + 0.2 * now[1];
/// `x′ = 1.2 x − 0.5 x₋₁ + 0.5 a₋₁ + 0.2 d`
const SECOND_ORDER: Law =
    |[now, before], [_, earlier]| 0.2 * now[0] - 0.5 * before[0] + 0.5 * earlier[0] + 0.2 * now[1];

/// A column `x`, a disturbance `d` that is new on every step, and two actions within ±1.
fn logged(law: Law, noise: f32, controller: fn(&[f32], &mut Stream) -> [f32; 2]) -> Dataset {
    let mut stream = Seed::new(0).stream("plant", 0);
    let episode = |_| {
        let (mut states, mut actions) =
            (Matrix::from_rows(2, [[0.0, stream.uniform(1.0)]]), Matrix::empty(2));
        for t in 0..STEPS {
            actions.push(&controller(states.row(t), &mut stream));
            let rows = [t, t.saturating_sub(1)];
            let change = law(rows.map(|row| states.row(row)), rows.map(|row| actions.row(row)));
            states.push(&[states.row(t)[0] + change + noise * stream.normal(), stream.uniform(1.0)]);
        }
        Logs::episode(&states, actions, vec![0.0; STEPS], false)
    };
    let logs = Logs::join((0..EPISODES).map(episode).collect());
    let mut data = Dataset::new(logs, ActionCoding::Box(Bounds::unit(2)), None).unwrap();
    data.about.exogenous = vec![1];
    data
}

fn at_random(_: &[f32], stream: &mut Stream) -> [f32; 2] {
    [stream.uniform(1.0), stream.uniform(1.0)]
}

fn names() -> ColumnNames {
    ColumnNames { observations: vec!["x".into(), "d".into()], actions: vec!["a".into(), "b".into()] }
}

fn described(data: &Dataset) -> Columns<'_> {
    Columns::new(data, &Schema::new(data, Some(names()), None))
}

/// The first-order plant, with this gain in place of 0.5. What it says of `d` must never be used.
fn exact(gain: f32) -> Runner<'static> {
    Runner::OneStep(Box::new(move |now, actions, _| {
        let next = |(now, action): (&[f32], &[f32])| [0.8 * now[0] + gain * action[0] + 0.2 * now[1], 99.0];
        Matrix::from_rows(2, now.iter().zip(actions.iter()).map(next))
    }))
}

/// The first half of the episodes, and the second.
fn halves(data: &Dataset) -> [Vec<Range<usize>>; 2] {
    [true, false].map(|first| stretches(&data.logs, &data.rows(|row| (row < EPISODES * STEPS / 2) == first)))
}

fn conduct(data: &Dataset, policy: impl Fn(&[f32]) -> [f32; 2]) -> Conduct {
    Conduct { on_logs: Matrix::from_rows(2, data.logs.observations.iter().map(policy)), episodes: Vec::new() }
}

#[test]
fn arx_finds_the_order_of_a_linear_plant_and_follows_it_exactly() {
    let data = logged(SECOND_ORDER, 0.0, at_random);
    let (columns, [training, held_out]) = (described(&data), halves(&data));
    let arx = Arx::fit(&columns, &training, 10).unwrap();
    assert!(arx.order >= 2);
    for start in [held_out[0].start, held_out[0].start + 30] {
        for (t, reading) in arx.run(start, 60).iter().enumerate() {
            let truth = data.logs.step(start + t).next;
            assert!((reading[0] - truth[0]).abs() < 1e-3, "{reading:?} is not {truth:?}");
        }
    }
}

#[test]
fn the_errors_of_a_noisy_linear_plant_have_their_closed_forms() {
    let data = logged(FIRST_ORDER, NOISE, at_random);
    let (columns, [training, held_out], steps) = (described(&data), halves(&data), 5);
    let arx = Arx::fit(&columns, &training, steps).unwrap();
    let error = |gains: &[f32]| {
        let members: Vec<Runner> = gains.iter().map(|&gain| exact(gain)).collect();
        Accuracy::new(&columns, &members, &arx, &held_out, steps).unwrap().columns.remove(0)
    };
    // Each step's noise decays by 0.8. A uniform input within ±1 has a variance of a third.
    let (decay, noise) = (0.8f64.powi(steps as i32), f64::from(NOISE).powi(2));
    let accumulated = |variance: f64| (variance * (1.0 - decay * decay) / 0.36).sqrt();
    let variance = (0.25 / 3.0 + 0.04 / 3.0 + noise) / 0.36;
    let (right, wrong) = (error(&[0.4, 0.6]), error(&[0.2]));
    let expected = [
        (right.learned, accumulated(noise)),
        (right.arx, accumulated(noise)),
        (right.no_change, (2.0 * variance * (1.0 - decay)).sqrt()),
        (wrong.learned, accumulated(noise + 0.09 / 3.0)),
    ];
    for (found, exact) in expected {
        assert!((found / exact - 1.0).abs() < 0.07, "{found} is not {exact}");
    }
    assert_eq!((wrong.best, error(&[f32::NAN]).learned), (Predictor::Arx, f64::INFINITY));
}

#[test]
fn the_horizon_is_an_hour_where_that_is_known_and_fits() {
    let held_out = [0..100, 300..400];
    let found = [Some(900.0), Some(60.0), Some(10.0), Some(86_400.0), None]
        .map(|step| horizon(&held_out, step).unwrap());
    assert_eq!(found, [(4, true), (60, true), (20, false), (20, false), (20, false)]);
    assert_eq!([horizon(&[0..3, 7..10], Some(900.0)), horizon(&[], None)], [Some((2, false)), None]);
}

#[test]
fn a_first_order_step_response_has_its_closed_form() {
    let data = logged(FIRST_ORDER, NOISE, at_random);
    let responses = StepResponse::all(&described(&data), &[exact(0.4), exact(0.6)], Some(&exact(-0.1)));
    let (of_a, of_b) = (&responses[0].columns[0], &responses[1].columns[0]);
    assert_eq!((responses[0].size, responses[0].columns.len()), (0.2, 1));
    for t in 0..of_a.judge.len() {
        let unit = 0.2 * (1.0 - 0.8f32.powi(t as i32)) / (1.0 - 0.8);
        let found =
            [of_a.judge[t], of_a.band[t][0], of_a.band[t][1], of_a.model.as_ref().unwrap()[t], of_b.judge[t]];
        let gaps =
            found.iter().zip([0.5, 0.4, 0.6, -0.1, 0.0]).map(|(found, gain)| (found - gain * unit).abs());
        assert!(gaps.fold(0.0, f32::max) < 1e-5, "{found:?} after {t} steps");
    }
    assert!(!of_a.sign_is_agreed() && ColumnResponse { model: None, ..of_a.clone() }.sign_is_agreed());
}

#[test]
fn the_curves_of_proportional_controllers_are_lines_against_the_control_error() {
    let data = logged(FIRST_ORDER, NOISE, |now, _| [-0.5 * (now[0] - now[1]), 0.0]);
    let text = GoalText { reward: Some("-abs(next(x) - d)"), limits: &[], derived: &Default::default() };
    let goal = text.bind_to(&data, &names(), &Default::default()).unwrap();
    let data = data.with_goal(goal, None).unwrap();
    let rows: Vec<usize> = (0..data.logs.steps()).collect();
    let curves = ResponseCurve::all(
        &described(&data),
        &rows,
        &[conduct(&data, |now| [-0.2 * (now[0] - now[1]), 0.0])],
    );
    assert_eq!((&curves[0].action[..], &curves[0].input[..], curves[0].points.len()), ("a", "x − d", 12));
    for point in &curves[0].points {
        assert!(
            (point.logged + 0.5 * point.input).abs() < 1e-6
                && (point.policies[0] + 0.2 * point.input).abs() < 1e-6
        );
    }
}

#[test]
fn heating_and_cooling_at_once_is_found_only_where_the_logs_avoid_it() {
    // An action is shut at -1.
    fn split_range(now: &[f32]) -> [f32; 2] {
        [now[1], -now[1]].map(|demand| 2.0 * demand.max(0.0) - 1.0)
    }
    let both_when_warm = |now: &[f32]| if now[1] > 0.4 { [-0.8, -0.8] } else { split_range(now) };
    let data = logged(FIRST_ORDER, NOISE, |now, _| split_range(now));
    let conducts = [conduct(&data, split_range), conduct(&data, both_when_warm)];
    let found = Combination::unseen(&described(&data), &conducts);
    let [only] = &found[..] else { panic!("{found:?}") };
    assert_eq!(only.conditions.each_ref().map(|own| (own.relation, own.value)), [(Relation::Above, -0.9); 2]);
    assert_eq!((only.logged_count, only.policy, only.shares_on_logs[0]), (0, 1, 0.0));
    assert!((only.shares_on_logs[1] - 0.3).abs() < 0.02);

    assert!(Combination::unseen(&described(&data), &conducts[..1]).is_empty());
    let explored = logged(FIRST_ORDER, NOISE, at_random);
    assert!(Combination::unseen(&described(&explored), &[conduct(&explored, both_when_warm)]).is_empty());
}

#[test]
fn travel_counts_moves_and_reversals_within_each_series() {
    let travel = Travel::new(&[vec![0.0, 2.0, 2.0, 1.75, 5.0, 4.0], vec![20.0, 21.5], vec![-3.0]], 0.5);
    let expected = Travel {
        mean_move: 8.0 / 6.0,
        largest_move: 3.25,
        moved_share: 4.0 / 6.0,
        reversed_share: 1.0 / 6.0,
        range: [-3.0, 21.5],
    };
    assert_eq!([travel, Travel::new(&[vec![1.0]], 0.0)], [Some(expected), None]);
}
