//! The policy and the guard, as ONNX graphs.

use super::onnx::{Graph, Value};
use crate::arrays::Matrix;
use crate::data::{Bounds, Standardiser};
use crate::geometry::{Distance, TablePenalty};
use crate::model::{LEAST_PRECISION, Network, Variance};
use crate::nn;
use crate::policy::Policy;

pub const OBSERVATION: &str = "observation";
pub const ACTION: &str = "action";
pub const PENALTY: &str = "penalty";

/// The policy's mean action, from raw observations, in the data's units and within its bounds.
pub fn policy(Policy { actor, standardiser, bounds, .. }: &Policy) -> Vec<u8> {
    let graph = &Graph::default();
    let states = graph.input(OBSERVATION, standardiser.mean.len()).standardised(standardiser);
    let unit = states.relu_layers(&actor.layers).dense(&actor.mean).then("Tanh", &[]);
    let (radii, centres): (Vec<f32>, Vec<f32>) =
        (0..bounds.cols()).map(|col| (bounds.radius(col), bounds.centre(col))).unzip();
    let actions = (unit * graph.row(&radii) + graph.row(&centres)).then("Max", &[graph.row(&bounds.low)]);
    graph.finish("policy", actions.then("Min", &[graph.row(&bounds.high)]), ACTION, bounds.cols())
}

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

/// The penalty of raw observations and actions. `codes` are those of the table's rows, all of which
/// are searched. It solves no geodesics.
pub fn guard(
    penalty: &TablePenalty,
    codes: &Matrix,
    standardiser: &Standardiser,
    bounds: &Bounds,
) -> Vec<u8> {
    let (graph, table, model) = (&Graph::default(), &penalty.table, &penalty.immersion.model);
    let (scales, sizes) = (table.scales, &model.architecture);
    let states = graph.input(OBSERVATION, sizes.obs_dim).standardised(standardiser);
    let actions = graph.input(ACTION, sizes.action_dim).standardised(&bounds.standardiser());

    let latent = states.skip_mlp(&model.encoder.network).columns(0..sizes.latent_dim);
    let latent = coupling(latent, sizes.latent_dim, actions, &model.state_coupling.network);
    let code =
        graph.join(&[latent, coupling(actions, sizes.action_dim, latent, &model.action_coupling.network)]);
    let next = code.skip_mlp(&model.forward).columns(0..sizes.latent_dim);
    let std = spread(next, &penalty.immersion.variance);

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
    graph.finish("guard", (measure - scales.free()).then("Relu", &[]) / scales.scale, PENALTY, 1)
}

fn coupling<'g>(moved: Value<'g>, width: usize, fixed: Value<'g>, network: &nn::SkipMlp) -> Value<'g> {
    let both = fixed.skip_mlp(network);
    moved * both.columns(0..width).then("Tanh", &[]).then("Exp", &[]) + both.columns(width..2 * width)
}
