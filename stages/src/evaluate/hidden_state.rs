//! The test for state that the logs do not show: does the past predict the judge's errors?
//!
//! If the present observation holds all that matters, the past can add nothing to it. If it does not, and the
//! logged controller reacted to what is missing, a one-step model takes that reaction for the action's effect.

use super::judge::{Judge, JudgeSettings, spread};
use crate::arrays::{Matrix, stats};
use crate::data::{Dataset, Standardiser};
use crate::nn::Monitor;
use anyhow::Result;
use burn::tensor::Device;
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The most steps that are looked at, before those that an observation holds.
const LAGS: usize = 4;
/// The most steps that the test uses, and the most numbers in its regression.
const SAMPLE: [usize; 2] = [30_000, 6_000_000];
/// The steps are cut into this many blocks. Each is predicted from a fit to those of the other parity.
const BLOCKS: usize = 20;
const RIDGE: f64 = 1e-6;
/// The lengths of history that are tried, in order.
const HISTORIES: [usize; 5] = [0, 1, 2, 4, 8];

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

/// What it finds is of the column with the strongest evidence.
pub fn test_hidden_state(judge: &Judge, data: &Dataset) -> HiddenStateTest {
    let Some(evidence) = evidence(judge, data) else { return HiddenStateTest::CouldNotRun };
    let strong = evidence.into_iter().filter(|evidence| evidence.is_strong(evidence.noise));
    let strongest = strong.max_by(|a, b| a.size.total_cmp(&b.size));
    strongest.map_or(HiddenStateTest::Clear, |evidence| HiddenStateTest::Found(evidence.found))
}

/// The shortest history that leaves no sign of hidden state to a small judge, or else the longest that is
/// tried. A sensor's noise counts here, since a history averages it out. `stacked` gives the data with a history.
pub fn choose_history(
    stacked: &dyn Fn(usize) -> Result<Dataset>,
    device: &Device,
    monitor: &dyn Monitor,
) -> Result<usize> {
    let small = JudgeSettings {
        full_rows: Some(30_000),
        steps: 4000,
        learning_rate: 5e-3,
        hidden: vec![64, 64],
        members: 2,
        ..JudgeSettings::default()
    };
    let [shorter @ .., longest] = HISTORIES;
    for history in shorter {
        let data = stacked(history)?;
        let (judge, _) = Judge::train(&format!("history-{history}"), &small, &data, device, monitor)?;
        if !evidence(&judge, &data).iter().flatten().any(|evidence| evidence.is_strong(0.0)) {
            return Ok(history);
        }
    }
    Ok(longest)
}

/// That of each outcome. `None` where too few steps have a long enough past.
fn evidence(judge: &Judge, data: &Dataset) -> Option<Vec<Evidence>> {
    let (logs, reading, action_dim) = (&data.logs, data.reading_dim(), data.logs.actions.cols());
    // A short episode has less of a past. Its last step may have no successor.
    let longest = logs.episodes().iter().map(Range::len).max()?;
    let count = longest.saturating_sub(data.about.history + 2).clamp(1, LAGS);
    let lags = data.about.history + 1..=data.about.history + count;
    let has_past = |row: usize| row >= *lags.end() && (row - lags.end()..row).all(|row| logs.continues(row));
    let present = action_dim + data.obs_dim();
    let width = present + count * (reading + action_dim);
    let rows = data.rows(|row| has_past(row) && logs.successor(row).is_some());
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

    let without = cross_validate(&x.columns(0, present).into(), &y)?;
    let with = cross_validate(&x, &y)?;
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
    Some((0..=reading).map(of_outcome).collect())
}

/// The judge's errors on these steps, less their mean. `None` if some are not numbers.
fn centred_errors(judge: &Judge, data: &Dataset, rows: &[usize]) -> Option<DMatrix<f64>> {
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
            crate::data::column_means(&judge.expected(data, &observations, &nudged))
        });
        high.iter().zip(low).map(|(high, low)| (high - low) / f64::from(width)).collect()
    };
    spreads.iter().enumerate().map(effect).collect()
}

fn dense(matrix: &Matrix) -> DMatrix<f64> {
    DMatrix::from_row_iterator(matrix.rows(), matrix.cols(), matrix.values().iter().map(|&x| f64::from(x)))
}

struct Fit {
    /// `[regressors, outcomes]`: the mean of the two fits.
    weights: DMatrix<f64>,
    /// `[BLOCKS, outcomes]`: each block's mean squared error, under the fit that left it out.
    block_errors: DMatrix<f64>,
}

/// Ridge regression of `y` on `x`, once on the even blocks and once on the odd ones.
fn cross_validate(x: &DMatrix<f64>, y: &DMatrix<f64>) -> Option<Fit> {
    let length = x.nrows() / BLOCKS;
    let block = |of: &DMatrix<f64>, i: usize| of.rows(i * length, length).into_owned();
    let fit = |parity: usize| {
        let mut gram = DMatrix::identity(x.ncols(), x.ncols()) * RIDGE * x.nrows() as f64;
        let mut moments = DMatrix::zeros(x.ncols(), y.ncols());
        for i in (parity..BLOCKS).step_by(2) {
            let transposed = block(x, i).transpose();
            gram += &transposed * block(x, i);
            moments += transposed * block(y, i);
        }
        Some(gram.cholesky()?.solve(&moments))
    };
    let fits = [fit(0)?, fit(1)?];
    let mut block_errors = DMatrix::zeros(BLOCKS, y.ncols());
    for i in 0..BLOCKS {
        let errors = block(y, i) - block(x, i) * &fits[1 - i % 2];
        block_errors.set_row(i, &errors.component_mul(&errors).row_mean());
    }
    Some(Fit { weights: (&fits[0] + &fits[1]) / 2.0, block_errors })
}
