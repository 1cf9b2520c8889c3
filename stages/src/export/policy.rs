//! The policy as an ONNX graph that is given its whole input.

use super::graphs::{ACTION, OBSERVATION};
use super::onnx::{Graph, Value};
use crate::arrays::Matrix;
use crate::data::formula::Number;
use crate::data::goal::Window;
use crate::policy::{Policy, Status, Steering, is_usable};

pub const STATUS: &str = "status";

/// What [`Policy::respond`] computes: the mean action, in the data's units and within its limits.
pub fn policy(policy: &Policy) -> Vec<u8> {
    let graph = &Graph::default();
    let observation = graph.input(OBSERVATION, policy.standardiser.mean.len());
    let last_action = |(col, rest): (Option<usize>, f32)| {
        let rest = observation.each_row(&[rest]);
        col.map(|col| observation.column(col)).map_or(rest, |last| is_usable(last).choose(last, rest))
    };
    let last: Vec<_> =
        policy.last_action_columns().into_iter().zip(policy.limits().resting()).map(last_action).collect();
    let input = Input::new(policy, observation);
    let action = input.can_act.choose(input.action(), input.held(graph.join(&last)));
    let checks = [(input.are_usable.all(), Status::BadReading), (input.can_act, Status::UndefinedFormula)];
    graph.finish("policy", &[(action, ACTION, policy.bounds.cols()), (status(&checks), STATUS, 1)])
}

/// In each row, the status of the first of these checks that fails.
pub fn status<'g>(checks: &[(Value<'g>, Status)]) -> Value<'g> {
    let code = |status: Status| checks[0].0.graph.row(&[f32::from(status as u8)]);
    checks.iter().rfold(code(Status::Acted), |later, &(passes, status)| passes.choose(later, code(status)))
}

/// A policy's input, which may hold anything. Runtimes differ in what they make of NaN, so none reaches the
/// network or a window.
pub struct Input<'a, 'g> {
    policy: &'a Policy,
    states: Value<'g>,
    windows: Vec<Window<Value<'g>>>,
    /// For each column, whether the network can be given it.
    pub are_usable: Value<'g>,
    pub can_act: Value<'g>,
}

impl<'a, 'g> Input<'a, 'g> {
    pub fn new(policy: &'a Policy, observation: Value<'g>) -> Self {
        let observation = is_usable(observation).choose(observation, observation.constant(f64::NAN));
        let (states, limits) = (observation.standardised(&policy.standardiser), policy.limits());
        let (windows, are_defined) =
            limits.windows(&limits.coding.actuators(), observation, &|col| observation.column(col));
        let are_usable = is_usable(states);
        let states = are_usable.choose(states, states.constant(0.0));
        Self { policy, states, windows, are_usable, can_act: are_usable.all() & are_defined }
    }

    pub fn action(&self) -> Value<'g> {
        let (graph, Policy { actor, bounds, .. }) = (self.states.graph, self.policy);
        let outputs = self.states.relu_layers(&actor.layers).dense(&actor.mean);
        if let Some(steering) = &actor.steering {
            return steered(steering, self.windows.clone(), outputs);
        }
        let (radii, centres): (Vec<f32>, Vec<f32>) =
            (0..bounds.cols()).map(|col| (bounds.radius(col), bounds.centre(col))).unzip();
        let actions = outputs.then("Tanh", &[]) * graph.row(&radii) + graph.row(&centres);
        actions.at_least(graph.row(&bounds.low)).at_most(graph.row(&bounds.high))
    }

    /// The action that is nearest to the last one, and keeps each limit that has a value.
    pub fn held(&self, last: Value<'g>) -> Value<'g> {
        let limits = self.policy.limits();
        let wanted: Vec<_> = (0..self.windows.len()).map(|col| last.column(col)).collect();
        last.graph.join(&limits.nearest(&limits.coding.actuators(), &self.windows, &wanted))
    }
}

/// What [`Steering::decide`] and [`Steering::raw`] compute.
fn steered<'g>(steering: &Steering, mut windows: Vec<Window<Value<'g>>>, outputs: Value<'g>) -> Value<'g> {
    let (graph, Steering { controls, actuators, .. }) = (outputs.graph, steering);
    for col in steering.choices() {
        let (actuator, [low, high]) = (&actuators[col], windows[col]);
        let levels = graph.row(&actuator.levels);
        let is_allowed = low.is_at_most(levels) & levels.is_at_most(high);
        let scores = is_allowed.choose(outputs.columns(actuator.coded.clone()), graph.row(&[f32::MIN]));
        let [best] = graph.apply("ArgMax", &[scores], &[("axis", 1), ("keepdims", 0)]);
        windows[col] = [graph.matrix(&Matrix::new(actuator.levels.clone(), 1)).then("Gather", &[best]); 2];
        controls.exclude(&mut windows);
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
