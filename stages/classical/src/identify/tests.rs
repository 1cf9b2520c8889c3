use super::*;
use crate::testing::{Past, dataset, delayed, pi, simulate};
use crate::{ReplayPlant, Tape};
use gelato_base::arrays::{Matrix, stats};
use gelato_base::sampling::Stream;
use gelato_control::{Episode, Moment, Rules, run};

const TRACKING: &str = "-abs(next(y) - r)";
const SETTINGS: SystemSettings = SystemSettings { degree: 5, seed: 0 };

/// How far `y` departs from the logs, when the actions do by this much from row 100 on.
fn departures(system: &System, data: &Dataset, step: f32, gain: f32) -> Vec<f32> {
    let (tape, record) = (Tape::default(), Record::new(data));
    let mut plant = ReplayPlant::new(&tape, system, &system.fitted, &record, &[100], gain);
    let moved = |now: &mut Moment| Matrix::new(vec![data.logs.actions.row(100 + now.t)[0] + step], 1);
    let episode = Episode { steps_left: 20, ..Episode::logged(0, &data.logs, 100) };
    let steps = run(&mut plant, &moved, &Rules::of(data), [episode], Seed::new(0)).unwrap().remove(0);
    steps.next.iter().zip(100..).map(|(next, row)| next[0] - data.logs.step(row).next[0]).collect()
}

#[test]
fn closed_loop_logs_with_a_drift_give_the_true_step_response() {
    let data = dataset(&simulate(8000, pi, delayed()), TRACKING);
    let system = identify(&SETTINGS, &data).unwrap();
    let equation = &system.fitted.0[0];
    assert_eq!(Vec::from_iter(equation.taps.iter().map(|own| own.0)), [0, 4, 2]);
    assert!(system.dead_times == [2] && equation.bend.is_empty());
    let (response, replayed) =
        (system.fitted.step_responses(4, 20).remove(0), departures(&system, &data, 1.0, 1.0));
    for t in 1..=20 {
        let exact = 2.5 * (1.0 - 0.8f64.powi((t as i32 - 2).max(0)));
        assert!((response[t] - exact).abs() < 0.12, "{response:?}");
        assert!((f64::from(replayed[t - 1]) - response[t]).abs() < 1e-4);
    }
    assert_eq!(departures(&system, &data, 0.0, 1.0), [0.0; 20]);
    assert!(departures(&system, &data, 1.0, 0.0)[19].abs() < 2.0);
}

#[test]
fn a_noisy_sensor_does_not_hide_a_long_dead_time_from_the_judge() {
    let (mut level, mut load) = (0.0, 0.0);
    let plant = |past: &Past, stream: &mut Stream| {
        load = 0.99 * load + 0.03 * stream.normal();
        level += 0.1 * (past.at(9)[4] + load - level);
        level + 0.04 * stream.normal()
    };
    let system = identify(&SETTINGS, &dataset(&simulate(4000, pi, plant), TRACKING)).unwrap();
    assert!((9..=12).contains(&system.dead_times[0]), "{:?}", system.dead_times);
    let early = stats::mean(system.members.iter().map(|model| model.step_responses(4, 9)[0][9]));
    assert!(early.abs() < 0.1, "{early}");
}

fn at_random(_: &Past, stream: &mut Stream) -> f32 {
    stream.uniform(1.0)
}

#[test]
fn a_nonlinear_plant_gets_a_bend_that_stops_at_the_logged_range() {
    let plant = |past: &Past, stream: &mut Stream| {
        0.5 * past.at(0)[0] + past.at(0)[4] + 0.5 * past.at(0)[4].powi(2) + 0.02 * stream.normal()
    };
    let data = dataset(&simulate(4000, at_random, plant), TRACKING);
    let system = identify(&SETTINGS, &data).unwrap();
    assert!((system.errors[0] - 0.02).abs() < 0.002, "{:?}", system.errors);
    let logged = data.logs.actions.row(100)[0];
    for wanted in [-0.8, 0.9, 3.0] {
        let effect = |u: f32| u + 0.5 * u.min(1.0).powi(2);
        let found = departures(&system, &data, wanted - logged, 1.0)[0];
        assert!((found - (effect(wanted) - effect(logged))).abs() < 0.05, "{found} at {wanted}");
    }
}

#[test]
fn the_members_disagree_where_the_controller_answered_a_disturbance_and_nothing_else() {
    let spread = |dither: f32| {
        let controller = |past: &Past, stream: &mut Stream| -0.3 * past.at(0)[2] + dither * stream.normal();
        let system = identify(&SETTINGS, &dataset(&simulate(4000, controller, delayed()), TRACKING)).unwrap();
        stats::deviation(&Vec::from_iter(system.members.iter().map(|model| model.step_responses(4, 4)[0][4])))
    };
    // The true response is 0.9.
    assert!(spread(0.0) > 0.5 && spread(0.1) < 0.02, "{} and {}", spread(0.0), spread(0.1));
}

#[test]
fn a_plant_that_no_polynomial_follows_is_left_to_the_networks() {
    let plant = |past: &Past, _: &mut Stream| 0.3 * past.at(0)[0] + (20.0 * past.at(0)[4]).sin();
    assert!(
        identify(&SETTINGS, &dataset(&simulate(4000, at_random, plant), TRACKING))
            .unwrap_err()
            .contains("smooth")
    );
    assert!(
        identify(&SETTINGS, &dataset(&simulate(100, at_random, plant), TRACKING))
            .unwrap_err()
            .contains("too short")
    );
}

/// A tank that drains through a hole and overflows at 2, read by a noisy sensor.
fn tank() -> impl FnMut(&Past, &mut Stream) -> f32 {
    let (mut flow, mut level) = (0.0f32, 0.0f32);
    move |past, stream| {
        flow += 0.1 * (past.at(0)[4] - flow);
        level = (level + 0.05 * (1.0 + flow - level.sqrt())).clamp(0.01, 2.0);
        (level + 0.004 * stream.normal()).min(1.99)
    }
}

#[test]
fn only_logs_of_an_open_loop_are_refined_on_free_runs_and_an_overflow_holds() {
    let steps = |past: &Past, stream: &mut Stream| {
        if stream.below(40) == 0 { stream.uniform(0.8) } else { past.at(1)[4] }
    };
    let data = dataset(&simulate(3000, steps, tank()), TRACKING);
    let (system, record) = (identify(&SETTINGS, &data).unwrap(), Record::new(&data));
    assert_eq!(system.saturations[0][1], 1.99);
    let departed = departures(&system, &data, 50.0, 1.0)[19];
    assert!((departed + data.logs.step(119).next[0] - 1.99).abs() < 1e-5, "{departed}");

    let (tape, residuals) = (Tape::default(), crate::Residuals::new(&system, &record));
    let plant = ReplayPlant::new(&tape, &system, &system.fitted, &record, &[100], 1.0);
    let logged = |now: &mut Moment| data.logs.actions.select([100 + now.t]);
    let episode = Episode { steps_left: 2000, ..Episode::logged(0, &data.logs, 100) };
    let mut free = plant.shocked(|equation, row| -residuals.at(row, equation));
    let ran = run(&mut free, &logged, &Rules::of(&data), [episode], Seed::new(0)).unwrap().remove(0);
    let error = stats::mean(
        ran.next.iter().zip(100..).map(|(next, row)| (next[0] - data.logs.step(row).next[0]).abs()),
    );
    assert!(error < 0.03, "{error}");

    let rows = Vec::from_iter(100..2900);
    let is_refined =
        |record: &Record| FreeRuns::new(record, &system.terms, [f32::MIN, f32::MAX], &rows).is_open_loop(0);
    assert!(
        is_refined(&record) && !is_refined(&Record::new(&dataset(&simulate(3000, pi, delayed()), TRACKING)))
    );
}
