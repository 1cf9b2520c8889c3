//! The latent model's mean step, as an ONNX graph.

use super::formulas::step_formula;
use super::graphs::{self, ACTION, OBSERVATION};
use super::layout;
use super::onnx::Graph;
use super::vectors::{self, TEST_VECTORS};
use super::{Files, digests};
use crate::kinds::Context;
use anyhow::Result;
use gelato_base::arrays::Matrix;
use gelato_control::{Dataset, Role};
use gelato_learn::imagine::Simulation;
use gelato_learn::model::LatentModel;
use gelato_logs::formula::Number;
use gelato_nn::Mlp;
use serde_json::json;

/// The version of `model.json`.
const FORMAT: u32 = 1;
const CODE: &str = "code";
const OUTPUTS: [&str; 4] = ["next_observation", "reward", "terminal", CODE];

/// The model in `context` and its description, with a guard that searches at most `guard_rows` centres.
pub fn model_bundle(context: &Context, guard_rows: usize) -> Result<Files> {
    let simulation: Simulation = context.simulation()?;
    let (data, model) = (&simulation.data, &simulation.table()?.immersion.model);
    let (guard_files, guard) = super::guard::guard(context, None, guard_rows)?.unzip();
    let mut files = vec![("model.onnx", graph(model, data))];
    files.extend(model.ending.as_ref().map(|head| ("ending.onnx", ending(head, model.code_dim()))));
    files.extend(guard_files.into_iter().flatten());

    let (observations, actions) = (vectors::observations(data), vectors::actions(data, TEST_VECTORS));
    let predicted = simulation.predict(&observations, &actions, None)?;
    let vector = |i: usize| {
        json!({
            "observation": observations.row(i),
            "action": actions.row(i),
            "next_observation": predicted.next_observations.row(i),
            "reward": predicted.rewards[i],
        })
    };
    let schema = context.schema(data)?;
    let description = json!({
        "format": FORMAT,
        "gelato": env!("CARGO_PKG_VERSION"),
        "inputs": [OBSERVATION, ACTION],
        "outputs": OUTPUTS,
        "obs_columns": schema.policy_inputs(data.about.history),
        "action_columns": schema.names_of(Role::Action),
        "sample_period": schema.time_step,
        "schema": schema,
        "sha256": digests(&files),
        "test_vectors": (0..observations.rows()).map(vector).collect::<Vec<_>>(),
        "guard": guard,
    });
    files.push(("model.json", format!("{description:#}\n").into_bytes()));
    Ok(files)
}

/// The probability that a step ends its episode. An ending that is never likely shows only to a caller who samples it.
fn ending(head: &Mlp, code_dim: usize) -> Vec<u8> {
    let graph = &Graph::default();
    let probability = graph.input(CODE, code_dim).mlp(head).then("Sigmoid", &[]);
    graph.finish("ending", &[(probability, "end_probability", 1)])
}

/// What [`Simulation::predict`] computes, where disturbances keep their values.
fn graph(model: &LatentModel, data: &Dataset) -> Vec<u8> {
    let (graph, about, reading_dim) = (&Graph::default(), &data.about, data.reading_dim());
    let (observation, action) =
        (graph.input(OBSERVATION, data.obs_dim()), graph.input(ACTION, data.logs.actions.cols()));
    let code = graphs::code_of(observation, action, model, data);
    let state = graphs::predicted_state(code, model);
    let [mean, std] =
        [&about.standardiser.mean, &about.standardiser.std].map(|all| graph.row(&all[..reading_dim]));
    let predicted = state.columns(0..reading_dim) * std + mean;

    let is_given = Matrix::new(vec![0.0; reading_dim], reading_dim)
        .map(|col, _| f32::from(data.replayed().contains(&col)));
    let is_given = graph.matrix(&is_given).then("Greater", &[graph.row(&[0.0])]);
    let reading = is_given.choose(observation.columns(0..reading_dim), predicted);
    let zero = code.column(0) * 0.0;
    let next = layout::observation(
        &data.layout(),
        reading,
        [observation, action],
        (zero + 1.0).then("Greater", &[zero]),
    );

    let reward = match &data.goal.reward {
        Some(formula) => step_formula(formula, [observation, action, next]) + zero,
        None => code.skip_mlp(&model.reward) * about.reward_scale,
    };
    let terminal = match (&about.rule, &model.ending) {
        (_, Some(head)) => code.mlp(head).then("Greater", &[zero]).as_number(),
        (Some(rule), None) => rule.0.iter().fold(zero, |ended, &(col, low, high)| {
            let is_inside = |edge: f32, side| next.column(col).then(side, &[graph.row(&[edge])]);
            ended.at_least(
                is_inside(low, "Greater")
                    .then("And", &[is_inside(high, "Less")])
                    .then("Not", &[])
                    .as_number(),
            )
        }),
        (None, None) => zero,
    };
    let outputs = [(next, data.obs_dim()), (reward, 1), (terminal, 1), (code, model.code_dim())];
    let named: Vec<_> =
        outputs.into_iter().zip(OUTPUTS).map(|((value, width), name)| (value, name, width)).collect();
    graph.finish("model", &named)
}
