//! A controller as an ONNX graph that keeps its own history and memory, and holds its last action on what it cannot use.

use super::exportable::{Exportable, Input, Interface};
use super::graphs::{ACTION, NEXT_STATE, STATE};
use super::layout;
use super::onnx::{Graph, Value};
use super::policy::status;
use gelato_learn::policy::{Status, is_usable};
use gelato_logs::formula::Number;
use serde_json::json;

pub const READING: &str = "reading";
pub const PREVIOUS_ACTION: &str = "previous_action";

/// One step of a controller.
pub struct Step<'a, 'g> {
    pub input: Input<'a, 'g>,
    /// Its last usable observation before this step, and after it.
    pub observations: [Value<'g>; 2],
    /// Where the actuators stand.
    pub position: Value<'g>,
    pub action: Value<'g>,
    pub status: Value<'g>,
    pub next_state: Value<'g>,
}

/// Its state is the status of the last step, the last input that the controller could use, and then its memory. The
/// status is negative, or 0, until there is such an input.
pub fn state_size(interface: &Interface) -> usize {
    1 + interface.layout.width() + interface.memory
}

pub fn step<'a, 'g>(
    controller: &dyn Exportable,
    interface: &'a Interface,
    [reading, previous_action, state]: [Value<'g>; 3],
) -> Step<'a, 'g> {
    let (graph, layout, state_size) = (state.graph, &interface.layout, state_size(interface));
    let (width, reading_dim) = (layout.width(), layout.reading);
    let [good_action, good_state] = [previous_action, state].map(|x| is_usable(x).all());
    let state = good_state.choose(state, state.constant(0.0));
    let (started, last) = (!state.column(0).is_at_most(state.constant(0.0)), state.columns(1..1 + width));
    let remembered = Vec::from_iter((1 + width..state_size).map(|col| state.column(col)));
    // Where nothing says how an actuator stands, it is taken to have followed the controller.
    let followed = controller.last_action(&Input::new(interface, last), &remembered);
    let assumed = started.choose(followed, graph.row(&interface.limits.resting()));
    let position = is_usable(previous_action).choose(previous_action, assumed);

    let reading = is_usable(reading).choose(reading, reading.constant(f64::NAN));
    let observation = layout::observation(layout, reading, [last, position], started);
    let (input, mut memory) = (Input::new(interface, observation), remembered.clone());
    let acts = good_action & good_state & input.can_act;
    let action = acts.choose(controller.action(&input, position, &mut memory), input.nearest(position));

    // A formula such as `1 / prev(flow)` would stay undefined for good, if the state that makes it so were kept.
    let afresh = layout::observation(layout, reading, [last, position], started & !started);
    let restarts = good_action & Input::new(interface, afresh).can_act;
    let kept = acts.choose(observation, restarts.choose(afresh, last));
    let status = status(&[
        (input.are_usable.columns(0..reading_dim).all(), Status::BadReading),
        (good_action, Status::BadPreviousAction),
        (good_state, Status::BadState),
        (input.can_act, Status::UndefinedFormula),
    ]);
    let mut next_state = vec![(acts | restarts | started).choose(status, status * -1.0), kept];
    next_state.extend(memory.into_iter().zip(remembered).map(|(new, old)| acts.choose(new, old)));

    Step { input, observations: [last, kept], position, action, status, next_state: graph.join(&next_state) }
}

/// `controller.onnx` and its description.
pub fn controller(controller: &dyn Exportable, obs_columns: &[String]) -> (Vec<u8>, serde_json::Value) {
    let (graph, interface) = (&Graph::default(), &controller.interface());
    let (reading_dim, actions, state_size) =
        (interface.layout.reading, interface.layout.bounds.cols(), state_size(interface));
    let inputs = [(READING, reading_dim), (PREVIOUS_ACTION, actions), (STATE, state_size)];
    let Step { action, next_state, .. } =
        step(controller, interface, inputs.map(|(name, cols)| graph.input(name, cols)));
    let file = graph.finish("controller", &[(action, ACTION, actions), (next_state, NEXT_STATE, state_size)]);
    let description = json!({
        "inputs": [READING, PREVIOUS_ACTION, STATE],
        "outputs": [ACTION, NEXT_STATE],
        "reading_columns": obs_columns[..reading_dim],
        "state_size": state_size,
        "status": {
            "state_column": 0,
            "codes": Status::NAMED.into_iter().map(|(name, status)| (name, status as u8)).collect::<serde_json::Value>(),
        },
    });
    (file, description)
}
