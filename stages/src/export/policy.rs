//! The policy as ONNX graphs: one that is given its whole input, and one that keeps its own history.

use super::formulas::formula;
use super::graphs::{ACTION, OBSERVATION};
use super::layout::Layout;
use super::onnx::{Graph, Value};
use crate::data::goal::{Controls, Formula, Restriction};
use crate::policy::{Policy, Steering};

pub const READING: &str = "reading";
pub const PREVIOUS_ACTION: &str = "previous_action";
pub const STATE: &str = "state";
pub const NEXT_STATE: &str = "next_state";

/// The policy's mean action, from raw observations, in the data's units and within its limits.
pub fn policy(policy: &Policy) -> Vec<u8> {
    let graph = &Graph::default();
    let observation = graph.input(OBSERVATION, policy.standardiser.mean.len());
    graph.finish("policy", &[(action(policy, observation), ACTION, policy.bounds.cols())])
}

/// The size of a controller's state: 1 once it has started, and then the policy's last input.
pub fn state_size(policy: &Policy) -> usize {
    1 + policy.standardiser.mean.len()
}

/// The same policy, which stacks its history and computes its derived observations by itself.
pub fn controller(policy: &Policy) -> Vec<u8> {
    let (graph, bounds) = (&Graph::default(), &policy.bounds);
    let (width, reading_dim) =
        (policy.standardiser.mean.len(), policy.reading_dim().expect("it fits its history"));
    let reading = graph.input(READING, reading_dim);
    let previous_action = graph.input(PREVIOUS_ACTION, bounds.cols());
    let state = graph.input(STATE, state_size(policy));
    let (flag, last) = (state.column(0), state.columns(1..1 + width));
    let started = flag.then("Greater", &[graph.row(&[0.0])]);
    let layout = Layout { reading_dim, history: policy.history, bounds, derived: &policy.derived };
    let observation = layout.observation(reading, [last, previous_action], started);
    let next_state = graph.join(&[flag * 0.0 + 1.0, observation]);
    let outputs = [(action(policy, observation), ACTION, bounds.cols()), (next_state, NEXT_STATE, 1 + width)];
    graph.finish("controller", &outputs)
}

fn action<'g>(Policy { actor, standardiser, bounds, .. }: &Policy, observation: Value<'g>) -> Value<'g> {
    let outputs = observation.standardised(standardiser).relu_layers(&actor.layers).dense(&actor.mean);
    if let Some(steering) = &actor.steering {
        return steered(steering, observation, outputs);
    }
    let graph = observation.graph;
    let (radii, centres): (Vec<f32>, Vec<f32>) =
        (0..bounds.cols()).map(|col| (bounds.radius(col), bounds.centre(col))).unzip();
    let actions = outputs.then("Tanh", &[]) * graph.row(&radii) + graph.row(&centres);
    actions.at_least(graph.row(&bounds.low)).at_most(graph.row(&bounds.high))
}

/// What [`Steering::decide`] and [`Steering::raw`] compute.
fn steered<'g>(steering: &Steering, observation: Value<'g>, outputs: Value<'g>) -> Value<'g> {
    let (graph, Steering { controls, actuators, .. }) = (observation.graph, steering);
    let mut windows = windows(steering, observation);
    for col in steering.choices() {
        let (actuator, [low, high]) = (&actuators[col], windows[col]);
        let levels = graph.row(&actuator.levels);
        let outside = (levels - levels.at_least(low).at_most(high)).then("Abs", &[]);
        let scores = outputs.columns(actuator.coded.clone()) - outside * Controls::outside_cost(actuator);
        let [best] = graph.apply("ArgMax", &[scores], &[("axis", 1), ("keepdims", 0)]);
        let levels = graph.matrix(&crate::arrays::Matrix::new(actuator.levels.clone(), 1));
        windows[col] = [levels.then("Gather", &[best]); 2];
        exclude(controls, &mut windows);
    }
    let within = |col: usize| {
        let [low, high] = windows[col];
        low + (high - low) * 0.5 * (outputs.column(actuators[col].coded.start).then("Tanh", &[]) + 1.0)
    };
    let mut action: Vec<Value> = (0..actuators.len()).map(within).collect();
    for [a, b] in controls.split_ranges(actuators) {
        let [full_a, full_b] = [a, b].map(|col| controls.full_scale(col));
        let lead = action[a] / full_a - action[b] / full_b;
        (action[a], action[b]) =
            (lead.then("Relu", &[]) * full_a, lead.then("Neg", &[]).then("Relu", &[]) * full_b);
    }
    let clipped =
        action.into_iter().zip(windows).map(|(value, [low, high])| value.at_least(low).at_most(high));
    graph.join(&clipped.collect::<Vec<_>>())
}

/// What [`Controls::windows`] computes.
fn windows<'g>(
    Steering { controls, actuators, .. }: &Steering,
    observation: Value<'g>,
) -> Vec<[Value<'g>; 2]> {
    let number = |value: f32| observation.graph.row(&[value]);
    let bounds = controls.bounds.low.iter().zip(&controls.bounds.high);
    let mut windows: Vec<_> = bounds.map(|(&low, &high)| [number(low), number(high)]).collect();
    for Restriction { action, low, high } in &controls.restrictions {
        let edge = |own: &Option<Formula>, none: f32| {
            let Some(edge) = own.as_ref().map(|edge| formula(edge, observation)) else { return number(none) };
            edge.then("IsNaN", &[]).choose(number(none), edge)
        };
        let (low, high) = (edge(low, f32::MIN), edge(high, f32::MAX));
        let clearance = if actuators[*action].is_discrete() { 0.0 } else { controls.clearance(*action) };
        let clearance = ((high - low) * 0.5).at_most(number(clearance));
        let [least, most] = windows[*action];
        let low = (low + clearance).at_least(least).at_most(most);
        windows[*action] = [low, (high - clearance).at_most(most).at_least(low)];
    }
    exclude(controls, &mut windows);
    windows
}

fn exclude(controls: &Controls, windows: &mut [[Value; 2]]) {
    for &[a, b] in &controls.exclusions {
        for (open, closed) in [(a, b), (b, a)] {
            let zero = windows[open][0].graph.row(&[0.0]);
            let is_open = windows[open][0].then("Greater", &[zero]);
            windows[closed] = windows[closed].map(|edge| is_open.choose(zero, edge));
        }
    }
}
