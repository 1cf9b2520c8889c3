//! How long each observation takes to respond to each action.
//!
//! The method is that of local projections (Jordà, 2005). An observation's change over the next 1, 2, 3, … steps
//! is regressed on the part of the action that the controller does not explain. That part is news, so feedback
//! cannot pass for a response.

use super::Plant;
use super::excitation::{Controller, Excitation};
use gelato_control::ridge::{self, Dense, RIDGE, moments, side_by_side, standardised};
use gelato_control::series::{FEWEST_ROWS, MOST_PAST_COLUMNS, ROWS_PER_COLUMN};
use serde::Serialize;

/// The most steps after an action that are looked at.
const HORIZON: usize = 32;
/// In standard errors: a response is sure above the first, and has begun above the second.
const SURE: f64 = 5.0;
const BEGUN: f64 = 2.5;
/// A response has not begun while it is under this share of its peak.
const ONSET: f64 = 0.03;

/// The delay between an action and an observation that responds to it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeadTime {
    /// The action's name.
    pub action: String,
    /// The observation's name.
    pub observation: String,
    /// The steps that show no response. It is 0 where the very next reading does.
    pub steps: usize,
    /// The same in seconds, where the length of a step is known.
    pub seconds: Option<f64>,
    /// Whether the observation first rises as the action does.
    pub rises: bool,
}

/// An observation's response to an action, some steps after it.
#[derive(Clone, Copy)]
struct Response {
    size: f64,
    /// That size, in standard errors.
    significance: f64,
}

/// The horizon that was used, and the dead time of each pair that shows a response within it.
pub(super) fn measure(
    plant: &Plant,
    controller: &Controller,
    actions: &[Excitation],
) -> (usize, Vec<DeadTime>) {
    let (series, outcomes) = (&plant.series, plant.predicted());
    let with_future = |steps: usize| {
        (0..controller.rows.len()).filter(move |&at| series.has_future(controller.rows[at], steps))
    };
    let enough = (controller.rows.len() / 2).max(FEWEST_ROWS).max(2 * controller.inputs.ncols());
    let Some(horizon) = (1..=HORIZON).rev().find(|&steps| with_future(steps).count() >= enough) else {
        return (0, Vec::new());
    };
    let places: Vec<usize> = with_future(horizon).collect();
    let rows: Vec<usize> = places.iter().map(|&at| controller.rows[at]).collect();

    // Older actions may still be on their way, and their effect must not be put down to this one.
    let room = MOST_PAST_COLUMNS.min(rows.len() / ROWS_PER_COLUMN) / series.actions.len().max(1);
    let older =
        (controller.lags + 1..=horizon).take(room).map(|lag| standardised(series.actions_at(&rows, lag)));
    let mut known =
        vec![controller.inputs.select_rows(&places), standardised(controller.predicted.select_rows(&places))];
    known.extend(older);
    let known = side_by_side(&known);
    let solver = ridge::factor(&moments(&known, &known), RIDGE * rows.len() as f64);
    let unexplained = |y: Dense| &y - &known * solver.solve(&moments(&known, &y));
    let moves = standardised(unexplained(controller.unexplained.select_rows(&places)));
    let spare_rows = rows.len().saturating_sub(known.ncols() + moves.ncols()).max(1);
    let projection = Projection::new(moves, rows.len() as f64 / spare_rows as f64);
    let responses: Vec<Vec<Vec<Response>>> = (1..=horizon)
        .map(|steps| projection.of(&unexplained(series.changes(&rows, steps, &outcomes))))
        .collect();

    let mut found = Vec::new();
    for (at, &col) in series.actions.iter().enumerate() {
        let action = &plant.actions[col].name;
        if !actions.iter().any(|own| own.action == *action && own.is_free()) {
            continue;
        }
        for (outcome, &col) in outcomes.iter().enumerate() {
            let curve: Vec<Response> = responses.iter().map(|after| after[at][outcome]).collect();
            found.extend(onset(&curve).map(|steps| DeadTime {
                action: action.clone(),
                observation: plant.observations[col].name.clone(),
                seconds: plant.seconds(steps),
                rises: curve[steps].size > 0.0,
                steps,
            }));
        }
    }
    (horizon, found)
}

/// The regression of any outcome on the actions' own moves.
struct Projection {
    moves: Dense,
    /// `[rows, actions]`: each row's weight in each action's coefficient, and the squares of those.
    weights: Dense,
    squared_weights: Dense,
    /// How much the fit has shrunk the errors' variance.
    shrinkage: f64,
}

impl Projection {
    fn new(moves: Dense, shrinkage: f64) -> Self {
        let inverse = ridge::factor(&moments(&moves, &moves), RIDGE * moves.nrows() as f64).inverse();
        let weights = &moves * &inverse;
        Self { squared_weights: weights.map(|x| x * x), moves, weights, shrinkage }
    }

    /// For each action, the response of each outcome.
    fn of(&self, outcomes: &Dense) -> Vec<Vec<Response>> {
        let sizes = moments(&self.weights, outcomes);
        let squared_errors = (outcomes - &self.moves * &sizes).map(|x| x * x);
        // White's variance allows for moves that come in rough times. It is too low where they are few.
        let robust = moments(&self.squared_weights, &squared_errors);
        let plain = self.squared_weights.row_sum().transpose() * squared_errors.row_mean();
        let response = |at: (usize, usize)| Response {
            size: sizes[at],
            significance: sizes[at].abs() / (self.shrinkage * robust[at].max(plain[at])).sqrt(),
        };
        (0..sizes.nrows())
            .map(|action| (0..sizes.ncols()).map(|col| response((action, col))).collect())
            .collect()
    }
}

/// Where a response begins: at its first sure point, or as far before that as it can be traced.
fn onset(curve: &[Response]) -> Option<usize> {
    let sure = || curve.iter().filter(|point| point.significance > SURE);
    let peak = sure().map(|point| point.size.abs()).reduce(f64::max)?;
    let shows = |point: &Response, least: f64| point.significance > least && point.size.abs() >= ONSET * peak;
    let first = curve.iter().position(|point| shows(point, SURE))?;
    let leads_up = |point: &&Response| shows(point, BEGUN) && point.size * curve[first].size > 0.0;
    Some(first - curve[..first].iter().rev().take_while(leads_up).count())
}
