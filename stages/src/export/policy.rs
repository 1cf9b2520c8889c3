//! The policy as an ONNX graph that is given its whole input.

use super::exportable::{Exportable, Input, Interface};
use super::graphs::{ACTION, OBSERVATION};
use super::onnx::{Graph, Value};
use gelato_base::arrays::Matrix;
use gelato_control::goal::Window;
use gelato_learn::policy::{Policy, Status, Steering, is_usable};
use gelato_logs::formula::Number;

pub const STATUS: &str = "status";

/// What [`Policy::respond`] computes: the mean action, in the data's units and within its limits.
pub fn policy(policy: &Policy) -> Vec<u8> {
    let graph = &Graph::default();
    let observation = graph.input(OBSERVATION, policy.standardiser.mean.len());
    let last_action = |(col, rest): (Option<usize>, f32)| {
        let rest = observation.each_row(&[rest]);
        col.map(|col| observation.column(col)).map_or(rest, |last| is_usable(last).choose(last, rest))
    };
    let interface = policy.interface();
    let columns = (0..policy.bounds.cols()).map(|action| interface.layout.last_action(action));
    let last = graph.join(&Vec::from_iter(columns.zip(interface.limits.resting()).map(last_action)));
    let input = Input::new(&interface, observation);
    let action = input.can_act.choose(mean_action(policy, &input), input.nearest(last));
    let checks = [(input.are_usable.all(), Status::BadReading), (input.can_act, Status::UndefinedFormula)];
    graph.finish("policy", &[(action, ACTION, policy.bounds.cols()), (status(&checks), STATUS, 1)])
}

/// In each row, the status of the first of these checks that fails.
pub fn status<'g>(checks: &[(Value<'g>, Status)]) -> Value<'g> {
    let code = |status: Status| checks[0].0.graph.row(&[f32::from(status as u8)]);
    checks.iter().rfold(code(Status::Acted), |later, &(passes, status)| passes.choose(later, code(status)))
}

impl Exportable for Policy {
    fn interface(&self) -> Interface {
        Interface {
            layout: self.layout(),
            limits: self.limits().into_owned(),
            scale: self.standardiser.clone(),
            memory: 0,
        }
    }

    fn action<'g>(&self, input: &Input<'_, 'g>, _: Value<'g>, _: &mut [Value<'g>]) -> Value<'g> {
        mean_action(self, input)
    }

    fn last_action<'g>(&self, last: &Input<'_, 'g>, _: &[Value<'g>]) -> Value<'g> {
        mean_action(self, last)
    }
}

fn mean_action<'g>(Policy { actor, bounds, regulates, .. }: &Policy, input: &Input<'_, 'g>) -> Value<'g> {
    let graph = input.states.graph;
    let outputs = input.states.relu_layers(&actor.layers).dense(&actor.mean);
    if *regulates {
        return input.nearest(outputs);
    }
    if let Some(steering) = &actor.steering {
        return steered(steering, input.windows.clone(), outputs);
    }
    let (radii, centres): (Vec<f32>, Vec<f32>) =
        (0..bounds.cols()).map(|col| (bounds.radius(col), bounds.centre(col))).unzip();
    let actions = outputs.then("Tanh", &[]) * graph.row(&radii) + graph.row(&centres);
    actions.at_least(graph.row(&bounds.low)).at_most(graph.row(&bounds.high))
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
