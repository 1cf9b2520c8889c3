//! The guard, as an ONNX graph.

use super::onnx::{Graph, Value};
use gelato_base::arrays::Matrix;
use gelato_control::Dataset;
use gelato_learn::geometry::{Distance, TablePenalty};
use gelato_learn::model::{LEAST_PRECISION, LatentModel, Network, Variance};
use gelato_logs::formula::Number;
use gelato_logs::{ActionCoding, Standardiser};
use gelato_nn as nn;

pub const OBSERVATION: &str = "observation";
pub const ACTION: &str = "action";
pub const PENALTY: &str = "penalty";
pub const STATE: &str = "state";
pub const NEXT_STATE: &str = "next_state";

/// An input that lies this many deviations from the logs is not given to the model, which it could overflow.
const FARTHEST: f64 = 1e6;

/// `‖c‖² − 2 x·c` for each column `c` of `points`: the squared distance, less `‖x‖²`.
fn relative_squares<'g>(x: Value<'g>, points: &Matrix) -> Value<'g> {
    let norms: Vec<f32> = points.transposed().iter().map(|c| c.iter().map(|c| c * c).sum()).collect();
    x.graph.row(&norms) - x.then("MatMul", &[x.graph.matrix(points)]) * 2.0
}

/// `σ_D(x)`
fn spread<'g>(x: Value<'g>, variance: &Variance) -> Value<'g> {
    let above_floor = match &variance.network {
        Network::Mlp(mlp) => (x.mlp(mlp) - 2.0).then("Softplus", &[]),
        Network::Rbf(rbf) => {
            let [centres, bandwidths, weights] =
                [rbf.centres.val(), rbf.bandwidths.val(), nn::exp(rbf.log_weights.val())].map(nn::matrix);
            let squares = (relative_squares(x, &centres) + (x * x).sum(1)).then("Relu", &[]);
            let basis = (squares * x.graph.matrix(&bandwidths) * -0.5).then("Exp", &[]);
            (basis.then("MatMul", &[x.graph.matrix(&weights)]) + LEAST_PRECISION)
                .then("Sqrt", &[])
                .then("Reciprocal", &[])
        }
    };
    above_floor + variance.floor()
}

/// Declares an input. It gives that with the mean in the place of each value that is NaN or out of all range, and
/// whether a row has none. Some runtimes' `Relu` turns NaN into 0, so a later check would not find it.
pub fn checked_input<'g>(graph: &'g Graph, name: &str, scale: &Standardiser) -> [Value<'g>; 2] {
    let input = graph.input(name, scale.mean.len());
    let is_near = input.standardised(scale).is_within(FARTHEST);
    [is_near.choose(input, graph.row(&scale.mean)), is_near.all()]
}

/// Declares the inputs `observation` and `action`, as the policy of `data` takes and gives them. It gives their
/// code, and whether they are sound.
pub fn code<'g>(graph: &'g Graph, model: &LatentModel, data: &Dataset) -> [Value<'g>; 2] {
    let [observation, good_observation] = checked_input(graph, OBSERVATION, &data.about.standardiser);
    let [action, good_action] = checked_input(graph, ACTION, &data.about.actions.range().standardiser());
    [code_of(observation, action, model, data), good_observation & good_action]
}

/// The code of inputs that are declared already.
pub fn code_of<'g>(
    observation: Value<'g>,
    action: Value<'g>,
    model: &LatentModel,
    data: &Dataset,
) -> Value<'g> {
    let (graph, sizes) = (observation.graph, &model.architecture);
    let (states, actions) =
        (observation.standardised(&data.about.standardiser), coded(action, &data.about.actions));
    let latent =
        states.columns(0..sizes.obs_dim).skip_mlp(&model.encoder.network).columns(0..sizes.latent_dim);
    let latent = coupling(latent, sizes.latent_dim, actions, &model.state_coupling.network);
    graph.join(&[latent, coupling(actions, sizes.action_dim, latent, &model.action_coupling.network)])
}

/// The latent state that each member of the forward model predicts.
fn member_means<'g>(code: Value<'g>, model: &LatentModel) -> Vec<Value<'g>> {
    model.members().map(|member| code.skip_mlp(member).columns(0..model.architecture.latent_dim)).collect()
}

fn average<'g>(values: &[Value<'g>]) -> Value<'g> {
    let sum = values[1..].iter().fold(values[0], |sum, &value| sum + value);
    if values.len() == 1 { sum } else { sum / values.len() as f32 }
}

/// `μ_D(μ_F(e))`
pub fn predicted_state<'g>(code: Value<'g>, model: &LatentModel) -> Value<'g> {
    average(&member_means(code, model)).skip_mlp(&model.decoder)
}

/// The penalty of raw observations and actions. `codes` are those of the table's rows, all of which
/// are searched. It solves no geodesics. Where it cannot be computed, it is infinite.
pub fn guard(penalty: &TablePenalty, codes: &Matrix, data: &Dataset) -> Vec<u8> {
    let (graph, table, model) = (&Graph::default(), &penalty.table, &penalty.immersion.model);
    let (scales, [code, is_sound]) = (table.scales, code(graph, model, data));
    let means = member_means(code, model);
    let next = average(&means);
    let mut std = spread(next, &penalty.immersion.variance);
    if means.len() > 1 {
        let states: Vec<_> = means.iter().map(|mean| mean.skip_mlp(&model.decoder)).collect();
        let centre = average(&states);
        let squares: Vec<_> = states.iter().map(|&state| (state - centre) * (state - centre)).collect();
        std = (std * std + average(&squares)).then("Sqrt", &[]);
    }

    let measure = if scales.config.distance == Distance::Variance {
        (std * std).sum(1).then("Sqrt", &[])
    } else {
        let inputs = [relative_squares(code, &codes.transposed()), graph.integers([scales.config.k])];
        let [_, nearest] = graph.apply("TopK", &inputs, &[("largest", 0)]);
        // Each neighbour's row of a table, as `[batch, k, columns]`.
        let look_up = |table: &Matrix| graph.matrix(table).then("Gather", &[nearest]);
        let gaps = if scales.config.distance == Distance::Euclidean {
            look_up(codes) - code.then("Unsqueeze", &[graph.integers([1])])
        } else {
            let parts = graph.join(&[next.skip_mlp(&model.decoder), std, code.skip_mlp(&model.reward)]);
            let factors = scales.balance.columns(table.parts.cols());
            (look_up(&table.parts) - parts.then("Unsqueeze", &[graph.integers([1])])) * graph.row(&factors)
        };
        let total = (gaps * gaps).sum(2).then("Sqrt", &[]).sum(1);
        match scales.config.is_local() {
            true => total / look_up(&Matrix::new(table.own.clone(), 1)).sum(1),
            false => total / scales.config.k as f32,
        }
        .then("Flatten", &[])
    };
    let penalty = (measure - scales.free()).then("Relu", &[]) / scales.scale;
    let penalty = (is_sound & measure.is_finite()).choose(penalty, graph.row(&[f32::INFINITY]));
    graph.finish("guard", &[(penalty, PENALTY, 1)])
}

/// Actions as networks see them.
fn coded<'g>(actions: Value<'g>, coding: &ActionCoding) -> Value<'g> {
    let (graph, amounts) = (actions.graph, actions.standardised(&coding.range().standardiser()));
    if !coding.has_choices() {
        return amounts;
    }
    let part = |(col, actuator): (usize, gelato_logs::Actuator)| {
        if !actuator.is_discrete() {
            return amounts.column(col);
        }
        // Each level takes the values up to halfway to its neighbours.
        let halfway = actuator.levels.windows(2).map(|pair| pair[0].midpoint(pair[1]));
        let edges: Vec<f32> = [f32::NEG_INFINITY].into_iter().chain(halfway).chain([f32::INFINITY]).collect();
        let is_above = |edges: &[f32]| actions.column(col).then("Greater", &[graph.row(edges)]).as_number();
        is_above(&edges[..edges.len() - 1]) - is_above(&edges[1..])
    };
    graph.join(&coding.actuators().into_iter().enumerate().map(part).collect::<Vec<_>>())
}

fn coupling<'g>(moved: Value<'g>, width: usize, fixed: Value<'g>, network: &nn::SkipMlp) -> Value<'g> {
    let both = fixed.skip_mlp(network);
    moved * both.columns(0..width).then("Tanh", &[]).then("Exp", &[]) + both.columns(width..2 * width)
}
