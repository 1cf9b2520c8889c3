//! The policy as an ONNX graph that keeps its own history, and holds its last action on what it cannot use.

use super::graphs::{ACTION, NEXT_STATE, STATE};
use super::layout::Layout;
use super::onnx::Graph;
use super::policy::{Input, status};
use crate::data::formula::Number;
use crate::policy::{Policy, Status, is_usable};
use serde_json::{Value, json};

const READING: &str = "reading";
const PREVIOUS_ACTION: &str = "previous_action";

/// The file and its description. Its state is the status of the last step, and then the last input that the policy
/// could use. The status is negative, or 0, until there is such an input.
pub fn controller(policy: &Policy, obs_columns: &[String]) -> (Vec<u8>, Value) {
    let (graph, bounds) = (&Graph::default(), &policy.bounds);
    let (width, reading_dim) = (obs_columns.len(), policy.reading_dim().expect("it fits its history"));
    let reading = graph.input(READING, reading_dim);
    let previous_action = graph.input(PREVIOUS_ACTION, bounds.cols());
    let state = graph.input(STATE, 1 + width);

    let [good_action, good_state] = [previous_action, state].map(|x| is_usable(x).all());
    let state = good_state.choose(state, state.constant(0.0));
    let (started, last) = (!state.column(0).is_at_most(state.constant(0.0)), state.columns(1..1 + width));
    // Where nothing says how an actuator stands, it is taken to have followed the policy.
    let assumed = started.choose(Input::new(policy, last).action(), graph.row(&policy.limits().resting()));
    let position = is_usable(previous_action).choose(previous_action, assumed);

    let layout = Layout { reading_dim, history: policy.history, bounds, derived: &policy.derived };
    let reading = is_usable(reading).choose(reading, reading.constant(f64::NAN));
    let observation = layout.observation(reading, [last, position], started);
    let input = Input::new(policy, observation);
    let acts = good_action & good_state & input.can_act;
    let action = acts.choose(input.action(), input.held(position));

    // A formula such as `1 / prev(flow)` would stay undefined for good, if the state that makes it so were kept.
    let afresh = layout.observation(reading, [last, position], started & !started);
    let restarts = good_action & Input::new(policy, afresh).can_act;
    let kept = acts.choose(observation, restarts.choose(afresh, last));
    let status = status(&[
        (input.are_usable.columns(0..reading_dim).all(), Status::BadReading),
        (good_action, Status::BadPreviousAction),
        (good_state, Status::BadState),
        (input.can_act, Status::UndefinedFormula),
    ]);
    let next_state = graph.join(&[(acts | restarts | started).choose(status, status * -1.0), kept]);

    let file =
        graph.finish("controller", &[(action, ACTION, bounds.cols()), (next_state, NEXT_STATE, 1 + width)]);
    let description = json!({
        "inputs": [READING, PREVIOUS_ACTION, STATE],
        "outputs": [ACTION, NEXT_STATE],
        "reading_columns": obs_columns[..reading_dim],
        "state_size": 1 + width,
        "status": {
            "state_column": 0,
            "codes": Status::NAMED.into_iter().map(|(name, status)| (name, status as u8)).collect::<Value>(),
        },
    });
    (file, description)
}
