//! The controller under a supervisor, which takes over gently and says when the old controller should have the plant.

mod calibration;
mod gain;

pub use calibration::Calibration;

use super::controller::{self, PREVIOUS_ACTION, READING, Step};
use super::exportable::Exportable;
use super::formulas::step_formula;
use super::graphs::{ACTION, NEXT_STATE, STATE};
use super::onnx::{Graph, Value};
use super::program::Program;
use super::{Files, c};
use gelato_base::sampling::Seed;
use gelato_evidence::trial::Alarm;
use gelato_learn::policy::{Status, is_usable};
use gelato_logs::formula::Number;
use serde::Serialize;
use serde_json::json;

const ENGAGED: &str = "engaged";
pub const ALARM: &str = "alarm";
const COLUMN: &str = "column";
const TEST_STEPS: usize = 12;

/// Each alarm's name and code. A controller that cannot act gives its status.
pub fn alarms() -> impl Iterator<Item = (&'static str, u8)> {
    let statuses = Status::NAMED.into_iter().skip(1).map(|(name, status)| (name, status as u8));
    [("none", 0)].into_iter().chain(statuses).chain(Alarm::NAMED.map(|(name, alarm)| (name, alarm as u8)))
}

/// One of some successive steps from a state of zeros.
#[derive(Serialize)]
pub struct TestVector {
    pub reading: Vec<f32>,
    pub previous_action: Vec<f32>,
    pub engaged: u8,
    pub action: Vec<f32>,
    pub alarm: u8,
}

/// The first column in which a condition holds, if `columns` name its own.
fn first<'g>(holds: Value<'g>, columns: impl IntoIterator<Item = usize>) -> Value<'g> {
    let mut columns = Vec::from_iter(columns.into_iter().enumerate());
    columns.reverse();
    let or_earlier =
        |later, (at, col): (usize, usize)| holds.column(at).choose(holds.constant(col as f64), later);
    columns.into_iter().fold(holds.constant(-1.0), or_earlier)
}

fn is_acted(status: Value) -> Value {
    (status - 1.0).is_within(0.5)
}

fn any(holds: Value) -> Value {
    !(!holds).all()
}

/// The graph, and the size of its state.
fn graph(controller: &dyn Exportable, limits: &Calibration) -> (Vec<u8>, usize) {
    let (graph, interface) = (&Graph::default(), &controller.interface());
    let (readings, bounds) = (interface.layout.reading, &interface.layout.bounds);
    let gain_size = limits.gain.as_ref().map_or(0, gain::Monitor::state_size);
    let sizes =
        [controller::state_size(interface), readings, bounds.cols(), readings, readings, 1, 1, gain_size];
    let state_size = sizes.iter().sum();
    let [reading, previous_action, engaged, state] =
        [(READING, readings), (PREVIOUS_ACTION, bounds.cols()), (ENGAGED, 1), (STATE, state_size)]
            .map(|(name, cols)| graph.input(name, cols));
    let (zero, one) = (state.constant(0.0), state.constant(1.0));
    let is_sound = is_usable(state).all();
    let (state, mut end) = (is_sound.choose(state, zero), 0);
    let [own_state, last_reading, last_position, repeats, travel, share, surplus, gain_state] =
        sizes.map(|size| {
            end += size;
            state.columns(end - size..end)
        });
    let own_state = is_sound.choose(own_state, state.constant(f64::NAN));
    let Step { input, observations, position, action, status, next_state } =
        controller::step(controller, interface, [reading, previous_action, own_state]);

    let (acted, engaged) = (is_acted(status), state.constant(0.5).is_at_most(engaged));
    // Whether this step and the last both had a whole reading.
    let follows = acted & is_acted(own_state.column(0));
    let is_good = is_usable(reading);
    let reading = is_good.choose(reading, last_reading);
    let [changes, moves] =
        [reading - last_reading, position - last_position].map(|own| follows.choose(own, zero));

    let is_same = follows & changes.is_within(0.0);
    let travelled = (moves.abs() / graph.row(&limits.action_spans)).sum(1);
    let [repeats, travel] = [repeats + 1.0, travel + travelled].map(|own| is_same.choose(own, zero));
    let is_frozen = graph.row(&limits.frozen_steps).is_at_most(repeats)
        & graph.row(&limits.frozen_travel).is_at_most(travel);
    let is_outside = !(graph.row(&limits.reading_low).is_at_most(reading)
        & reading.is_at_most(graph.row(&limits.reading_high)));

    let mut alarms = vec![
        (!acted, status, first(!is_good, 0..readings)),
        (any(is_frozen), code(graph, Alarm::FrozenReading), first(is_frozen, 0..readings)),
        (any(is_outside), code(graph, Alarm::OutOfRange), first(is_outside, 0..readings)),
    ];
    let gain_state = limits.gain.as_ref().map(|monitor| {
        let (next_state, evidence) = monitor.step(gain_state, graph.join(&[changes, moves]), follows);
        let has_changed = graph.row(&monitor.thresholds).is_at_most(evidence);
        alarms.push((
            any(has_changed),
            code(graph, Alarm::GainChanged),
            first(has_changed, monitor.columns()),
        ));
        next_state
    });
    let surplus = limits.reward.as_ref().map_or(surplus, |watched| {
        let reward = step_formula(&watched.formula, [observations[0], position, observations[1]]);
        let latest = (follows & is_usable(reward)).choose(reward - watched.usual, surplus);
        let surplus = engaged.choose(surplus + (latest - surplus) * watched.rate, zero);
        let is_poor = surplus.then("Less", &[graph.row(&[watched.least - watched.usual])]);
        alarms.push((is_poor, code(graph, Alarm::PoorReward), state.constant(-1.0)));
        surplus
    });
    let (mut alarm, mut column) = (zero, state.constant(-1.0));
    for (sounds, code, about) in alarms.into_iter().rev() {
        (alarm, column) = (sounds.choose(code, alarm), sounds.choose(about, column));
    }

    // It goes a growing share of the way from where the actuators stand. A switch cannot go part of the way.
    let share = engaged.choose((share + 1.0 / limits.takeover_steps as f32).at_most(one), zero);
    let is_choice =
        Vec::from_iter(interface.limits.coding.actuators().iter().map(|own| f32::from(own.is_discrete())));
    let gentle =
        input.nearest(position + (action - position) * (share * share).at_least(graph.row(&is_choice)));
    let action = (engaged & !one.is_at_most(share)).choose(gentle, action);
    // Integral action on a frozen reading would run away.
    let action = any(is_frozen).choose(input.nearest(position), action);

    let mut next = vec![next_state, reading, position, repeats, travel, share, surplus];
    next.extend(gain_state);
    let outputs = [
        (action, ACTION, bounds.cols()),
        (alarm, ALARM, 1),
        (column, COLUMN, 1),
        (graph.join(&next), NEXT_STATE, state_size),
    ];
    (graph.finish("supervised", &outputs), state_size)
}

fn code(graph: &Graph, alarm: Alarm) -> Value<'_> {
    graph.row(&[f32::from(alarm as u8)])
}

/// Made-up readings wander about `centre`. The controller takes over, and then a sensor fails for a step.
fn test_vectors(
    program: &Program,
    [centre, spread]: [&[f32]; 2],
    mut previous_action: Vec<f32>,
    state_size: usize,
) -> Vec<TestVector> {
    let (mut stream, mut state) = (Seed::new(0).stream("readings", 0), vec![0.0; state_size]);
    let step = |t: usize| {
        let mut reading = Vec::from_iter(
            centre.iter().zip(spread).map(|(centre, spread)| centre + 0.2 * spread * stream.normal()),
        );
        if t == TEST_STEPS / 2 {
            reading[0] = f32::NAN;
        }
        let engaged = u8::from(t > 1);
        let outputs = program.run(&[&reading, &previous_action, &[engaged.into()], &state]);
        let [action, alarm, _, next_state] = outputs.try_into().expect("it has four outputs");
        state = next_state;
        let previous_action = std::mem::replace(&mut previous_action, action.clone());
        TestVector { reading, previous_action, engaged, action, alarm: alarm[0] as u8 }
    };
    (0..TEST_STEPS).map(step).collect()
}

/// `supervised.onnx`, the same as C, and their description. `names` are those of a reading and of the actions.
pub fn supervised(
    controller: &dyn Exportable,
    limits: &Calibration,
    names: [&[String]; 2],
) -> (Files, serde_json::Value) {
    let ((file, state_size), interface) = (graph(controller, limits), controller.interface());
    let (program, readings) = (Program::of(&file), interface.layout.reading);
    let scale = [&interface.scale.mean[..readings], &interface.scale.std[..readings]];
    let vectors = test_vectors(&program, scale, interface.limits.resting(), state_size);
    let mut files = vec![("supervised.onnx", file)];
    files.extend(c::files(&program, names, &interface.layout.bounds, &vectors));
    let finite =
        |values: &[f32]| Vec::from_iter(values.iter().map(|&own| (own.abs() < f32::MAX).then_some(own)));
    let description = json!({
        "inputs": [READING, PREVIOUS_ACTION, ENGAGED, STATE],
        "outputs": [ACTION, ALARM, COLUMN, NEXT_STATE],
        "state_size": state_size,
        "alarms": alarms().collect::<serde_json::Value>(),
        "reading_low": finite(&limits.reading_low),
        "reading_high": finite(&limits.reading_high),
        "frozen_steps": finite(&limits.frozen_steps),
        "least_reward": limits.reward.as_ref().map(|own| own.least),
        "watches_the_gain": limits.gain.is_some(),
        "settling_steps": limits.settling_steps,
        "takeover_steps": limits.takeover_steps,
        "watch_steps": limits.watch_steps(interface.layout.history),
        "test_vectors": vectors,
    });
    (files, description)
}
