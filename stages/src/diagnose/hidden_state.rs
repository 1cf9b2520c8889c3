//! Whether the past predicts the errors of a one-step model, by more than noise in the sensors accounts for.
//!
//! Noise alone lets the past predict up to half of those errors, since earlier readings help to average it out.
//! But a reading's noise is independent of earlier steps, and of the actions' own moves. So if there is nothing
//! but noise, some model of the present leaves errors that those cannot predict. What the best such model
//! leaves is Sargan's statistic, with those as the instruments.

use super::ridge::{
    self, Dense, Errors, RIDGE, Regression, moments, ones, product, side_by_side, standardised,
};
use super::sample::{FEWEST_ROWS, Series};
use super::{DeadTime, Plant};
use serde::Serialize;

/// There is hidden state where the past explains this share of the error's variance, and this share of the
/// variance of the column's change, with this many standard errors to spare.
const OF_THE_ERROR: f64 = 0.2;
const OF_THE_CHANGE: f64 = 0.01;
const SIGNIFICANCE: f64 = 3.0;
/// A history is long enough once it gains this share of what the longest does.
const MOST_OF_THE_GAIN: f64 = 0.9;
const MOST_COLUMNS: usize = 600;

/// An observation that depends on more than the present shows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Memory {
    /// Its name.
    pub observation: String,
    /// The share of the variance of a one-step model's error that the past explains, and sensor noise does not.
    pub explained: f64,
    /// The shortest `history` that holds most of what the past has to tell.
    pub history: usize,
}

/// Tests the observations `outcomes`. `None` where the logs are too short for the test, or their `history` too wide.
pub(super) fn test(plant: &Plant, outcomes: &[usize], dead_times: &[DeadTime]) -> Option<Vec<Memory>> {
    let (series, history) = (&plant.series, plant.history);
    // Beyond the whole steps, the actions alone are looked at, as far back as they take to act.
    let whole = history + series.lags(history);
    let mut longest = dead_times.iter().map(|pair| pair.steps + 1).fold(whole, usize::max);
    let width = |longest: usize| (whole + 1) * series.width() + (longest - whole) * series.actions.len();
    let is_affordable = |longest: usize| {
        width(longest) <= MOST_COLUMNS && series.rows(longest, 1).len() >= FEWEST_ROWS.max(4 * width(longest))
    };
    while !is_affordable(longest) {
        longest = longest.checked_sub(1).filter(|&shorter| shorter >= whole)?;
    }
    let rows = series.rows(longest, 1);
    let at_lag = |lag: usize| {
        if lag <= whole { series.step_at(&rows, lag) } else { standardised(series.actions_at(&rows, lag)) }
    };
    let steps: Vec<Dense> = (0..=longest).map(at_lag).collect();
    let features = ridge::random_features(&steps[0]);
    let changes = standardised(series.changes(&rows, 1, outcomes));

    // The columns are the features, a constant, and the steps from the latest back.
    let x = side_by_side([&features, &ones(rows.len())].into_iter().chain(&steps));
    let end = |lag: usize| features.ncols() + 1 + steps[..=lag].iter().map(Dense::ncols).sum::<usize>();
    let regression = Regression::new(&x, &changes);
    // For each length of history, the errors of a linear model and of one with the features.
    let errors =
        |lag: usize| [features.ncols(), 0].map(|first| regression.errors(&Vec::from_iter(first..end(lag))));
    let errors: Vec<[Errors; 2]> = (history..=longest).map(errors).collect();
    let best = |extra: usize, outcome: usize| {
        let [linear, bent] = &errors[extra];
        if linear.mean(outcome) <= bent.mean(outcome) { linear } else { bent }
    };

    // Sargan's test is linear, so the model's curvature is taken out of everything first.
    let curvature = standardised(ridge::residuals(&side_by_side(&steps[..=history]), &features));
    let [oldest_first, changes] =
        [side_by_side(steps.iter().rev()), changes].map(|all| ridge::residuals(&curvature, &all));
    let beyond_noise = sargan(&oldest_first, &changes, series, history);
    let memory = |(outcome, &col): (usize, &usize)| {
        let (without, with) = (best(0, outcome), best(longest - history, outcome));
        let gain = |errors: &Errors| without.mean(outcome) - errors.mean(outcome);
        let size = gain(with).min(beyond_noise[outcome]);
        let explained = size / without.mean(outcome);
        let is_strong = explained > OF_THE_ERROR
            && size > OF_THE_CHANGE
            && with.significance(without, outcome) > SIGNIFICANCE;
        let extra =
            (1..errors.len()).find(|&extra| gain(best(extra, outcome)) >= MOST_OF_THE_GAIN * gain(with));
        let observation = plant.observations[col].name.clone();
        Some(Memory { observation, explained, history: history + extra.filter(|_| is_strong)? })
    };
    let mut found: Vec<Memory> = outcomes.iter().enumerate().filter_map(memory).collect();
    found.sort_by(|a, b| b.explained.total_cmp(&a.explained));
    Some(found)
}

/// For each outcome, the variance that the instruments explain of what the best linear model of the state leaves.
///
/// `x` holds the steps from the oldest on, and the present one and its `history` are the state.
fn sargan(x: &Dense, outcomes: &Dense, series: &Series, history: usize) -> Vec<f64> {
    let (rows, width, readings) = (x.nrows() as f64, series.width(), series.observations.len());
    let state = (history + 1) * width;
    let past = x.ncols() - state;
    // With the columns in order of time, Cholesky's factor writes each in terms of what was new in the others.
    let lower = ridge::factor(&moments(x, x), RIDGE * rows).l();
    let targets = lower.solve_lower_triangular(&moments(x, outcomes)).expect("the diagonal is positive");
    let instruments: Vec<usize> =
        (0..x.ncols()).filter(|&col| col < past || (col - past) % width >= readings).collect();
    let regressors = lower.transpose().columns(past, state).select_rows(&instruments);
    let targets = targets.select_rows(&instruments);
    let weights = ridge::factor(&moments(&regressors, &regressors), RIDGE * rows)
        .solve(&moments(&regressors, &targets));
    (targets - product(&regressors, &weights)).column_iter().map(|left| left.norm_squared() / rows).collect()
}
