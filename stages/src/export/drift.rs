//! The guard's alarm on the model's error, as an ONNX graph that keeps its running means in a state.

use super::graphs::{self, ACTION, NEXT_STATE, OBSERVATION, STATE};
use super::onnx::Graph;
use burn::tensor::Device;
use gelato_control::Dataset;
use gelato_learn::model::{Drift, LatentModel};
use gelato_logs::Standardiser;
use gelato_logs::formula::Number;
use serde_json::{Value, json};

const NEXT_READING: &str = "next_reading";
const DRIFT: &str = "drift";

/// The file and its description, for the data that the policy was given. A step that cannot be measured gets an
/// infinite level, and leaves the running means as they were.
pub fn drift(model: &LatentModel, data: &Dataset, device: &Device) -> (Vec<u8>, Value) {
    let (graph, alarm) = (&Graph::default(), Drift::new(model, data.modelled(), device));
    let (count, scale) = (alarm.columns.len(), &data.about.standardiser);
    let [mean, std] = [&scale.mean, &scale.std].map(|all| all[..data.reading_dim()].to_vec());
    let scale = Standardiser { mean, std };
    let [code, good_step] = graphs::code(graph, model, data);
    let [reading, good_reading] = graphs::checked_input(graph, NEXT_READING, &scale);
    let [state, good_state] = graphs::checked_input(graph, STATE, &Standardiser::identity(2 * count));

    let predicted = graphs::predicted_state(code, model).columns(0..data.reading_dim());
    let errors = (reading.standardised(&scale) - predicted).columns(alarm.columns.clone());
    let (errors, largest) = (errors.standardised(&alarm.errors), graph.row(&[Drift::LARGEST]));
    let errors = errors.is_nan().choose(largest, errors).at_most(largest).at_least(largest * -1.0);

    let next_state = state + (graph.join(&[errors, errors * errors - 1.0]) - state) * Drift::RATE;
    let spreads = (next_state.columns(count..2 * count) + 1.0).then("Relu", &[]).then("Sqrt", &[]) - 1.0;
    let levels = graph.join(&[next_state.columns(0..count).then("Abs", &[]), spreads]);
    let [level, _] = graph.apply("TopK", &[levels, graph.integers([1])], &[]);
    let is_sound = good_step & good_reading & good_state;
    let level = is_sound.choose(level / alarm.threshold, graph.row(&[f32::INFINITY]));
    let file = graph
        .finish("drift", &[(level, DRIFT, 1), (is_sound.choose(next_state, state), NEXT_STATE, 2 * count)]);
    let description = json!({
        "inputs": [OBSERVATION, ACTION, NEXT_READING, STATE],
        "outputs": [DRIFT, NEXT_STATE],
        "state_size": 2 * count,
        "threshold": 1.0,
        "false_alarm_rate": alarm.false_alarm_rate,
    });
    (file, description)
}
