//! How each action follows each input: the logged controller's and the policies', on the same logged steps.

use super::Conduct;
use super::columns::Columns;
use gelato_base::arrays::{Matrix, stats};
use gelato_control::goal::main_targets;
use gelato_control::goal::{Place, Rule};
use serde::Serialize;

/// An input's values are cut into at most this many bins, of about as many steps each.
const BINS: usize = 12;
/// The inputs that each action is shown against.
const INPUTS: usize = 3;
/// The most levels of one choice that have curves.
const MOST_LEVELS: usize = 8;

#[derive(Clone, Debug, Serialize)]
pub struct ResponseCurve {
    pub action: String,
    /// For a choice, the curve is the share of steps on which it takes this level.
    pub level: Option<f32>,
    /// Whether the curve is of the action's move from its last position. It is where the policy sees that position.
    pub is_move: bool,
    /// A column, or the difference of a column and its setpoint.
    pub input: String,
    /// The distance between the least and the greatest action. It is 1 for a share.
    pub span: f32,
    pub points: Vec<Point>,
}

/// The means over one bin.
#[derive(Clone, Debug, Serialize)]
pub struct Point {
    pub input: f64,
    pub logged: f64,
    /// The 10th and 90th percentiles of the logged action.
    pub logged_band: [f32; 2],
    pub policies: Vec<f64>,
}

struct Input {
    name: String,
    values: Vec<f32>,
    /// The places among `values` that each bin holds.
    bins: Vec<Vec<usize>>,
    is_control_error: bool,
}

impl Input {
    fn new(name: String, values: Vec<f32>, is_control_error: bool) -> Self {
        let mut order: Vec<usize> = (0..values.len()).collect();
        order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        let mut bins: Vec<Vec<usize>> = Vec::new();
        // Equal values share a bin.
        for tie in order.chunk_by(|&a, &b| values[a] == values[b]) {
            match bins.last_mut() {
                Some(bin) if bin.len().max(tie.len()) * BINS < values.len() => bin.extend(tie),
                _ => bins.push(tie.to_vec()),
            }
        }
        Self { name, values, bins, is_control_error }
    }

    /// The variance of a signal that the bins explain.
    fn explained(&self, signal: &[f32]) -> f64 {
        let centre = stats::mean(signal.iter().copied());
        let of_bin = |bin: &Vec<usize>| bin.len() as f64 * (mean_over(bin, signal) - centre).powi(2);
        self.bins.iter().map(of_bin).sum::<f64>() / signal.len() as f64
    }
}

fn mean_over(bin: &[usize], values: &[f32]) -> f64 {
    stats::mean(bin.iter().map(|&i| values[i]))
}

/// The control errors, the readings, and the derived observations that are no previous value.
fn inputs(columns: &Columns, observations: &Matrix) -> Vec<Input> {
    let (data, names) = (columns.data, &columns.observations);
    let mut inputs = Vec::new();
    for target in main_targets(columns.data) {
        let name = match target.setpoint {
            Some(setpoint) => format!("{} − {}", names[target.column], names[setpoint]),
            None => names[target.column].clone(),
        };
        let error = |row: &[f32]| row[target.column] - target.setpoint.map_or(0.0, |col| row[col]);
        inputs.push(Input::new(name, observations.iter().map(error).collect(), true));
    }
    let derived = (data.modelled().obs_dim()..).zip(&data.goal.derived.0);
    let derived = derived.filter(|(_, column)| !matches!(column.rule, Rule::Previous(_))).map(|(col, _)| col);
    for col in (0..data.reading_dim()).chain(derived) {
        let values: Vec<f32> = observations.iter().map(|row| row[col]).collect();
        if inputs.iter().all(|input| input.values != values) {
            inputs.push(Input::new(names[col].clone(), values, false));
        }
    }
    inputs.retain(|input| input.bins.len() > 1);
    inputs
}

impl ResponseCurve {
    /// Each action is shown against the control error that it follows most, and then against the other inputs
    /// that it follows most, in the logs or in any policy. `rows` are the steps that the policies acted on.
    pub(super) fn all(columns: &Columns, rows: &[usize], conducts: &[Conduct]) -> Vec<Self> {
        let data = columns.data;
        let observations = data.logs.observations.select(rows.iter().copied());
        let logged = data.logs.actions.select(rows.iter().copied());
        let inputs = inputs(columns, &observations);
        let mut curves = Vec::new();
        for (action, actuator) in columns.actuators.iter().enumerate() {
            let previous =
                data.goal.derived.0.iter().position(|own| own.rule == Rule::Previous(Place::Action(action)));
            let previous =
                previous.filter(|_| !actuator.is_discrete()).map(|at| data.modelled().obs_dim() + at);
            let levels: Vec<Option<f32>> = match actuator.levels[..] {
                [] => vec![None],
                [_, on] => vec![Some(on)],
                _ => actuator.levels.iter().copied().take(MOST_LEVELS).map(Some).collect(),
            };
            for level in levels {
                let value = |(own, observation): (&[f32], &[f32])| match level {
                    Some(level) => f32::from(own[action] == level),
                    None => own[action] - previous.map_or(0.0, |col| observation[col]),
                };
                let all = std::iter::once(&logged).chain(conducts.iter().map(|conduct| &conduct.on_logs));
                let signals: Vec<Vec<f32>> =
                    all.map(|actions| actions.iter().zip(observations.iter()).map(value).collect()).collect();
                curves.extend(most_followed(&inputs, &signals).map(|input| Self {
                    action: columns.actions[action].clone(),
                    level,
                    is_move: previous.is_some(),
                    input: input.name.clone(),
                    span: if level.is_some() { 1.0 } else { columns.span(action) },
                    points: input.bins.iter().map(|bin| point(bin, input, &signals)).collect(),
                }));
            }
        }
        curves
    }
}

fn most_followed<'a>(inputs: &'a [Input], signals: &[Vec<f32>]) -> impl Iterator<Item = &'a Input> + use<'a> {
    let strength = |input: &Input| signals.iter().map(|signal| input.explained(signal)).fold(0.0, f64::max);
    let mut ranked: Vec<(f64, &Input)> = inputs.iter().map(|input| (strength(input), input)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    if let Some(place) = ranked.iter().position(|(_, input)| input.is_control_error) {
        ranked[..=place].rotate_right(1);
    }
    ranked.into_iter().take(INPUTS).map(|(_, input)| input)
}

/// The first of the `signals` is the logged one.
fn point(bin: &[usize], input: &Input, signals: &[Vec<f32>]) -> Point {
    let logged = |share| stats::quantile(bin.iter().map(|&i| signals[0][i]), share).unwrap_or(f32::NAN);
    Point {
        input: mean_over(bin, &input.values),
        logged: mean_over(bin, &signals[0]),
        logged_band: [logged(0.1), logged(0.9)],
        policies: signals[1..].iter().map(|signal| mean_over(bin, signal)).collect(),
    }
}
