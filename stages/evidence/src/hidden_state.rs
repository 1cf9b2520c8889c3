//! The test for state that the logs do not show: does the past predict a one-step model's errors? `check`, the
//! verdict and `history = "auto"` all use it, with the same small model, so they cannot disagree.
//!
//! If the present observation holds all that matters, the past can add nothing to it. If it does not, and the
//! logged controller reacted to what is missing, a one-step model takes that reaction for the action's effect.

use crate::judge::{Judge, JudgeSettings, spread};
use anyhow::Result;
use gelato_base::arrays::{Matrix, stats};
use gelato_base::monitor::Monitor;
use gelato_control::Dataset;
use gelato_control::ridge::{BLOCKS, Dense, factor, halves, moments};
use gelato_logs::{Standardiser, saturation};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The most steps that are looked at, before those that an observation holds.
const LAGS: usize = 4;
/// The most steps that the test uses, and the most numbers in its regression.
const SAMPLE: [usize; 2] = [30_000, 6_000_000];
const RIDGE: f64 = 1e-6;
/// The lengths of history that are tried, in order.
const HISTORIES: [usize; 4] = [1, 2, 4, 8];

/// What the past says about one column's errors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HiddenState {
    /// Its place among the observations, or `None` for the reward.
    pub column: Option<usize>,
    /// The share of the error's variance that the past explains.
    pub explained: f64,
    /// How far the actions' effect on it changes once the past is known, as a share of that effect.
    pub effect_change: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum HiddenStateTest {
    /// Too few steps have a past, or the judge's errors are not numbers.
    CouldNotRun,
    Clear,
    Found(HiddenState),
}

struct Evidence {
    found: HiddenState,
    /// The explained variance, as a share of that of the column's change.
    size: f64,
    /// The mean gain of the blocks, in standard errors.
    significance: f64,
    /// The actions' effect, in deviations of the column's change for one deviation of each action.
    effect: f64,
    /// The most of the error that a sensor's noise can let the past explain. Such an error is undone by the next one,
    /// and this is the correlation that shows it. It cannot pass a half.
    noise: f64,
}

impl Evidence {
    /// The past always explains a little, of sensor noise and of the judge's own misfit. That is harmless unless
    /// it changes what the actions seem to do, or is a large part of a large error beyond the `excused` share.
    fn is_strong(&self, excused: f64) -> bool {
        let HiddenState { explained, effect_change, .. } = self.found;
        let misleads = explained > 0.02 && effect_change > 0.25 && effect_change * self.effect > 0.1;
        let is_large = explained - excused > 0.3 && self.size > 0.02;
        self.significance > 3.0 && (misleads || is_large)
    }
}

impl HiddenStateTest {
    /// What it finds is of the column with the strongest evidence.
    pub fn of(data: &Dataset, monitor: &dyn Monitor) -> Result<Self> {
        let Some(found) = hidden_states(data, monitor)? else { return Ok(Self::CouldNotRun) };
        Ok(found.into_iter().next().map_or(Self::Clear, Self::Found))
    }
}

/// What the past says of each column that has hidden state, the strongest first. `None` if the test could not run.
pub fn hidden_states(data: &Dataset, monitor: &dyn Monitor) -> Result<Option<Vec<HiddenState>>> {
    Ok(examine(data.modelled(), &unsaturated(data.modelled()), monitor)?.map(|mut all| {
        all.retain(|evidence| evidence.is_strong(evidence.noise));
        all.sort_by(|a, b| b.size.total_cmp(&a.size));
        all.into_iter().map(|evidence| evidence.found).collect()
    }))
}

/// Whether a step begins with no reading at a value where it saturates. A sensor hides its reading only while it is there.
/// Where under a quarter of the steps do, all count.
fn unsaturated(data: &Dataset) -> impl Fn(usize) -> bool {
    let readings = data.logs.observations.columns(0..data.reading_dim()).transposed();
    let ends = Vec::from_iter(readings.iter().map(saturation));
    let is_free = move |row: usize| {
        let reading = data.logs.observations.row(row).iter().zip(&ends).enumerate();
        reading.filter(|&(col, _)| data.is_moved(col)).all(|(_, (value, ends))| !ends.contains(value))
    };
    let is_usual = 4 * data.rows(&is_free).len() < data.logs.steps();
    move |row| is_usual || is_free(row)
}

/// The shortest history of at least `dead_time` steps that leaves no sign of hidden state, or else the longest that is
/// tried. A sensor's noise and its saturation count here, since a history makes up for both.
pub fn shortest_history(data: &Dataset, dead_time: usize, monitor: &dyn Monitor) -> Result<usize> {
    let mut history = dead_time;
    for longer in HISTORIES.into_iter().filter(|&longer| longer > dead_time) {
        if !examine(&data.with_history(history)?, &|_| true, monitor)?
            .iter()
            .flatten()
            .any(|own| own.is_strong(0.0))
        {
            break;
        }
        history = longer;
    }
    Ok(history)
}

/// The evidence against a small judge, which is trained on the CPU so that every caller has the same one.
fn examine(
    data: &Dataset,
    counts: &dyn Fn(usize) -> bool,
    monitor: &dyn Monitor,
) -> Result<Option<Vec<Evidence>>> {
    let small = JudgeSettings {
        full_rows: Some(30_000),
        steps: 4000,
        learning_rate: 5e-3,
        hidden: vec![64, 64],
        members: 2,
        ..JudgeSettings::default()
    };
    let name = format!("history-{}", data.about.history);
    Ok(evidence(&Judge::train(&name, &small, data, &gelato_nn::host(), monitor)?.0, data, counts))
}

/// That of each outcome, on the steps that count. `None` where too few steps have a long enough past.
fn evidence(judge: &Judge, data: &Dataset, counts: &dyn Fn(usize) -> bool) -> Option<Vec<Evidence>> {
    let (logs, reading, action_dim) = (&data.logs, data.reading_dim(), data.logs.actions.cols());
    // A short episode has less of a past. Its last step may have no successor.
    let longest = logs.episodes().iter().map(Range::len).max()?;
    let count = longest.saturating_sub(data.about.history + 2).clamp(1, LAGS);
    let lags = data.about.history + 1..=data.about.history + count;
    let has_past = |row: usize| row >= *lags.end() && (row - lags.end()..row).all(|row| logs.continues(row));
    let present = action_dim + data.obs_dim();
    let width = present + count * (reading + action_dim);
    let rows = data.rows(|row| counts(row) && has_past(row) && logs.successor(row).is_some());
    let rows = spread(&rows, SAMPLE[0].min(SAMPLE[1] / width));
    if rows.len() < (4 * width).max(5 * BLOCKS) {
        return None;
    }

    let regressors = |&row: &usize| {
        let mut all = [logs.actions.row(row), logs.observations.row(row)].concat();
        for earlier in lags.clone().map(|lag| row - lag) {
            all.extend(logs.observations.row(earlier)[..reading].iter().chain(logs.actions.row(earlier)));
        }
        all
    };
    let regressors = Matrix::from_rows(width, rows.iter().map(regressors));
    let scale = Standardiser::fit(&regressors);
    let x = dense(&scale.apply(regressors));
    let y = centred_errors(judge, data, &rows)?;
    let earlier = centred_errors(judge, data, &Vec::from_iter(rows.iter().map(|row| row - 1)))?;

    let without = cross_validate(&x.columns(0, present).into(), &y);
    let with = cross_validate(&x, &y);
    let effects = action_effects(judge, data, &rows, &scale.std[..action_dim]);
    let of_outcome = |col: usize| {
        let [before, after] = [&without, &with].map(|fit| fit.block_errors.column(col));
        let gains: Vec<f64> = before.iter().zip(&after).map(|(before, after)| before - after).collect();
        let gain = stats::mean(gains.iter().copied());
        let shift =
            (0..action_dim).map(|action| with.weights[(action, col)] - without.weights[(action, col)]);
        let shift: Vec<f64> = shift.collect();
        let norm = |values: &[f64]| values.iter().map(|x| x * x).sum::<f64>().sqrt();
        let own: Vec<f64> = effects.iter().map(|effect| effect[col]).collect();
        let corrected: Vec<f64> = own.iter().zip(&shift).map(|(own, shift)| own + shift).collect();
        let effect = norm(&own).max(norm(&corrected));
        let [now, earlier] = [&y, &earlier].map(|errors| errors.column(col));
        let persistence = now.dot(&earlier) / (now.norm() * earlier.norm()).max(f64::MIN_POSITIVE);
        Evidence {
            noise: (-persistence).clamp(0.0, 0.5),
            found: HiddenState {
                column: (col < reading).then_some(col),
                explained: gain / before.mean(),
                effect_change: norm(&shift) / effect,
            },
            significance: gain / stats::deviation(&gains) * (BLOCKS as f64 - 1.0).sqrt(),
            size: gain,
            effect,
        }
    };
    // What drives a disturbance is hidden too, but no model has to predict it.
    Some((0..=reading).filter(|col| !data.replayed().contains(col)).map(of_outcome).collect())
}

/// The judge's errors on these steps, less their mean. `None` if some are not numbers.
fn centred_errors(judge: &Judge, data: &Dataset, rows: &[usize]) -> Option<Dense> {
    let errors = judge.residuals(data, rows);
    let centring = Standardiser { std: vec![1.0; errors.cols()], ..Standardiser::fit(&errors) };
    errors.values().iter().all(|error| error.is_finite()).then(|| dense(&centring.apply(errors)))
}

/// For each action, the mean change of each standardised outcome as the action rises by its `spread`.
fn action_effects(judge: &Judge, data: &Dataset, rows: &[usize], spreads: &[f32]) -> Vec<Vec<f64>> {
    const NUDGE: f32 = 0.1;
    let rows = || rows.iter().copied().step_by(rows.len().div_ceil(1000));
    let (observations, actions) = (data.logs.observations.select(rows()), data.logs.actions.select(rows()));
    let actuators = data.about.actions.actuators();
    let effect = |(action, spread): (usize, &f32)| {
        // A choice can only be nudged from its least level to its greatest.
        let ends = actuators[action].levels.first().zip(actuators[action].levels.last());
        let width =
            ends.map_or(2.0 * NUDGE, |(least, greatest)| (greatest - least).max(f32::EPSILON) / spread);
        let [low, high] = [-NUDGE, NUDGE].map(|by| {
            let nudge =
                |x: f32| ends.map_or(x + by * spread, |ends| if by < 0.0 { *ends.0 } else { *ends.1 });
            let nudged = actions.clone().map(|col, x| if col == action { nudge(x) } else { x });
            gelato_logs::column_means(&judge.expected(data, &observations, &nudged))
        });
        high.iter().zip(low).map(|(high, low)| (high - low) / f64::from(width)).collect()
    };
    spreads.iter().enumerate().map(effect).collect()
}

fn dense(matrix: &Matrix) -> Dense {
    Dense::from_row_iterator(matrix.rows(), matrix.cols(), matrix.values().iter().map(|&x| f64::from(x)))
}

struct Fit {
    /// `[regressors, outcomes]`: the mean of the two fits.
    weights: Dense,
    /// `[BLOCKS, outcomes]`: each block's mean squared error, under the fit that left it out.
    block_errors: Dense,
}

/// Ridge regression of `y` on `x`, once on the even blocks and once on the odd ones.
fn cross_validate(x: &Dense, y: &Dense) -> Fit {
    let fits = halves(x.nrows()).map(|rows| {
        let (own, truth) = (x.select_rows(&rows), y.select_rows(&rows));
        factor(&moments(&own, &own), RIDGE * x.nrows() as f64).solve(&moments(&own, &truth))
    });
    let mut block_errors = Dense::zeros(BLOCKS, y.ncols());
    for i in 0..BLOCKS {
        let [start, end] = [i, i + 1].map(|block| (block * x.nrows()).div_ceil(BLOCKS));
        let errors = y.rows(start, end - start) - x.rows(start, end - start) * &fits[1 - i % 2];
        block_errors.set_row(i, &errors.component_mul(&errors).row_mean());
    }
    Fit { weights: (&fits[0] + &fits[1]) / 2.0, block_errors }
}
