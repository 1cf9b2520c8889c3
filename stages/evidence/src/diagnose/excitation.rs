//! How far each action varies once the state is known.
//!
//! An action that is a function of the present and the recent past, as a PID controller's is, never shows what
//! another action would have done. So the controller is fitted, and what it leaves unexplained is measured.

use super::Plant;
use gelato_base::arrays::stats;
use gelato_control::ColumnKind;
use gelato_control::ridge::{self, Dense, ones, side_by_side, standardised};
use gelato_control::series::{FEWEST_ROWS, ROWS_PER_COLUMN, Series};
use rayon::prelude::*;
use serde::Serialize;

/// An amount is determined below this share of its range, and a choice below this share of the steps. The fit
/// of a controller that has no moves of its own leaves less.
const LITTLE_OF_THE_RANGE: f64 = 0.005;
const FEW_OF_THE_STEPS: f64 = 0.01;
/// A test step is this share of the range, and logs should hold the worth of this many.
pub const STEP_SIZE: f64 = 0.1;
pub const STEPS_WANTED: f64 = 20.0;
/// Two actions cannot be told apart if their unexplained parts correlate more than this.
const TIED: f64 = 0.95;
/// Nor if the actions themselves correlate more than this.
const IN_STEP: f64 = 0.999;
/// A choice among more levels than this is fitted as an amount.
const MOST_LEVELS: usize = 12;
/// The longest saturation that is looked back across.
const LONGEST_SATURATION: usize = 200;

/// Whether an action varies enough for its effect to be learned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Variation {
    /// It never changes.
    Constant,
    /// The state and the recent past all but determine it.
    Determined,
    /// It has moves of its own, but few.
    Scarce,
    /// It has enough of them.
    Enough,
}

/// How far an action varies once the state and the recent past are known.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Excitation {
    /// Its name.
    pub action: String,
    /// Whether it is a choice among levels.
    pub discrete: bool,
    /// The root mean square of what the fitted controller leaves unexplained, in the action's units.
    pub deviation: f64,
    /// That as a share of its range. For a choice, the share of steps on which another was predicted.
    pub share: f64,
    /// How many steps of a tenth of the range, or unpredicted choices, would vary it as much over the whole log.
    pub moves: f64,
    /// What those figures come to.
    pub variation: Variation,
    /// An action that it always moves with, so that their effects cannot be told apart.
    pub tied_to: Option<String>,
}

impl Excitation {
    /// Whether it has moves of its own, by which a response can be timed.
    pub(super) fn is_free(&self) -> bool {
        matches!(self.variation, Variation::Scarce | Variation::Enough) && self.tied_to.is_none()
    }
}

/// The logged controller, as far as a regression can copy it.
pub struct Controller {
    pub rows: Vec<usize>,
    /// The past steps that it sees.
    pub lags: usize,
    /// What it acts on: a constant, the observations, the past steps, and random features.
    pub inputs: Dense,
    /// `[rows, actions]`: its cross-validated predictions, and the logged actions less those.
    pub predicted: Dense,
    pub unexplained: Dense,
}

impl Controller {
    /// `None` where too few steps have a past.
    pub(super) fn fit(plant: &Plant) -> Option<Self> {
        let series = &plant.series;
        let lags = series.lags(0);
        let rows = series.rows(lags, 0);
        if rows.len() < FEWEST_ROWS.max(4 * (lags + 1) * series.width()) {
            return None;
        }
        let present = standardised(series.observations_at(&rows, 0, &series.observations));
        let past: Vec<Dense> = (1..=lags).map(|lag| series.step_at(&rows, lag)).collect();
        let linear = side_by_side([&ones(rows.len()), &present].into_iter().chain(&past));
        let previous = standardised(series.actions_at(&rows, 1));
        let features = ridge::random_features(&side_by_side([&present, &previous]));
        let inputs = side_by_side([&linear, &features]);

        let logged = series.actions_at(&rows, 0);
        let predict = |at: usize| {
            let action = logged.columns(at, 1).into_owned();
            let is_discrete = plant.actions[series.actions[at]].kind == ColumnKind::Discrete;
            let mut models = vec![linear.clone(), inputs.clone()];
            let across = across_saturation(series, &rows, series.actions[at], [action.min(), action.max()]);
            if let Some(across) = across.filter(|_| !is_discrete) {
                models.push(side_by_side([&linear, &across]));
            }
            let predictions = models.iter().map(|inputs| cross_predict(inputs, &action, is_discrete));
            let error = |predicted: &Dense| (&action - predicted).norm();
            predictions.min_by(|a, b| error(a).total_cmp(&error(b))).expect("there are models")
        };
        let each: Vec<Dense> = (0..series.actions.len()).into_par_iter().map(predict).collect();
        let predicted = side_by_side([&Dense::zeros(rows.len(), 0)].into_iter().chain(&each));
        Some(Self { unexplained: logged - &predicted, rows, lags, inputs, predicted })
    }

    /// That of each action that is examined or never moves, in the order of their columns.
    pub(super) fn excitations(&self, plant: &Plant) -> Vec<Excitation> {
        let series = &plant.series;
        let logged = standardised(series.actions_at(&self.rows, 0));
        let excitation = |col: usize| {
            let column = plant.actions[col];
            let mut found = Excitation {
                action: column.name.clone(),
                discrete: column.kind == ColumnKind::Discrete,
                deviation: 0.0,
                share: 0.0,
                moves: 0.0,
                variation: Variation::Constant,
                tied_to: None,
            };
            let Some(at) = series.actions.iter().position(|&own| own == col) else {
                return series.fixed_actions.contains(&col).then_some(found);
            };
            let (unexplained, steps) = (self.unexplained.column(at), series.logs.steps() as f64);
            found.deviation = stats::mean(unexplained.iter().map(|x| x * x)).sqrt();
            if found.discrete {
                found.share = stats::mean(unexplained.iter().map(|&x| f64::from(x != 0.0)));
                found.moves = steps * found.share;
            } else {
                found.share = found.deviation / f64::from(column.bounds[1] - column.bounds[0]);
                found.moves = steps * (found.share / STEP_SIZE).powi(2);
            }
            let least = if found.discrete { FEW_OF_THE_STEPS } else { LITTLE_OF_THE_RANGE };
            found.variation = if found.share < least {
                Variation::Determined
            } else if found.moves < STEPS_WANTED {
                Variation::Scarce
            } else {
                Variation::Enough
            };
            let twin = twin(&self.unexplained, at, TIED)
                .filter(|_| found.is_free())
                .or_else(|| twin(&logged, at, IN_STEP));
            found.tied_to = twin.map(|other| plant.actions[series.actions[other]].name.clone());
            Some(found)
        };
        (0..plant.actions.len()).filter_map(excitation).collect()
    }
}

/// Another column whose correlation with column `at` exceeds `least` in size.
fn twin(columns: &Dense, at: usize, least: f64) -> Option<usize> {
    let own = columns.column(at);
    (0..columns.ncols()).filter(|&other| other != at).find(|&other| {
        let other = columns.column(other);
        own.dot(&other).abs() > least * own.norm() * other.norm()
    })
}

/// What a PI controller's integral can be worked out from while its action is at one of `bounds`: the last step
/// on which it was not, and the number and the sums of the readings since. `None` if it hardly saturates.
fn across_saturation(series: &Series, rows: &[usize], action: usize, bounds: [f64; 2]) -> Option<Dense> {
    let (logs, readings) = (series.logs, &series.observations);
    let is_saturated = |row: &usize| bounds.contains(&logs.actions.row(*row)[action].into());
    let last_free = |&row: &usize| {
        let oldest = row - series.steps_before(row).min(LONGEST_SATURATION);
        (oldest..row).rev().find(|earlier| !is_saturated(earlier)).unwrap_or(oldest)
    };
    let free: Vec<usize> = rows.iter().map(last_free).collect();
    let since = |i: usize| free[i] + 1..rows[i];
    if (0..rows.len()).filter(|&i| !since(i).is_empty()).count() < ROWS_PER_COLUMN {
        return None;
    }
    let sum =
        |i: usize, j: usize| since(i).map(|row| f64::from(logs.observations.row(row)[readings[j]])).sum();
    let counts = Dense::from_fn(rows.len(), 1, |i, _| since(i).len() as f64);
    let sums = Dense::from_fn(rows.len(), readings.len(), sum);
    Some(side_by_side([&series.step_at(&free, 0), &standardised(counts), &standardised(sums)]))
}

/// Each row's action, as predicted by a fit to the other half of the rows.
fn cross_predict(inputs: &Dense, action: &Dense, is_discrete: bool) -> Dense {
    let mut levels = action.as_slice().to_vec();
    levels.sort_unstable_by(f64::total_cmp);
    levels.dedup();
    let (low, high) = (levels[0], levels[levels.len() - 1]);
    if low == high {
        return action.clone();
    }
    if is_discrete && levels.len() <= MOST_LEVELS {
        let score =
            |&level: &f64| cross_fit(inputs, &action.map(|own| if own == level { 1.0 } else { -1.0 }));
        let scores: Vec<Dense> = levels.iter().map(score).collect();
        let best = |row: usize| (0..levels.len()).max_by(|&a, &b| scores[a][row].total_cmp(&scores[b][row]));
        return Dense::from_fn(action.nrows(), 1, |row, _| levels[best(row).expect("there are levels")]);
    }
    let scaled = cross_fit(inputs, &action.map(|own| 2.0 * (own - low) / (high - low) - 1.0));
    scaled.map(|scaled| {
        let amount = low + (scaled.clamp(-1.0, 1.0) + 1.0) / 2.0 * (high - low);
        let distance = |level: &f64| (level - amount).abs();
        let nearest = || levels.iter().copied().min_by(|a, b| distance(a).total_cmp(&distance(b)));
        is_discrete.then(nearest).flatten().unwrap_or(amount)
    })
}

fn cross_fit(inputs: &Dense, targets: &Dense) -> Dense {
    let (halves, mut predicted) = (ridge::halves(inputs.nrows()), targets.clone());
    for (fitted, tested) in halves.iter().zip(halves.iter().rev()) {
        let weights = ridge::fit_clipped(&inputs.select_rows(fitted), &targets.select_rows(fitted));
        let all = inputs * &weights;
        tested.iter().for_each(|&row| predicted[row] = all[row]);
    }
    predicted
}
