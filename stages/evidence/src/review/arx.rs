//! The linear model that a learned one should beat: autoregressive with exogenous inputs (ARX).
//!
//! Of order n, it predicts each column's change from the last n readings and actions, by least squares. The
//! readings include the disturbances, and a choice is one column for each level, just as for the networks.

use super::columns::Columns;
use crate::judge::spread;
use gelato_base::arrays::{Matrix, stats};
use gelato_control::ridge::{Dense, factor, moments};
use std::ops::Range;

/// The orders and the ridge penalties that are tried.
const ORDERS: [usize; 5] = [1, 2, 3, 5, 9];
const RIDGES: [f64; 2] = [1e-8, 1e-3];
/// An order above 1 is tried only with at most this many weights for each column, and this many steps for each weight.
const MOST_WEIGHTS: usize = 400;
const STEPS_PER_WEIGHT: usize = 5;
/// The most steps in one fit, and the most products.
const FITTED: [usize; 2] = [50_000, 500_000_000];
/// The training steps are cut into blocks of at least this many. One block in `VALIDATING` chooses the order.
const BLOCK: usize = 50;
const VALIDATING: usize = 5;
/// About the most steps that each order is run for there.
const VALIDATED: usize = 8000;

pub struct Arx<'a> {
    columns: &'a Columns<'a>,
    pub order: usize,
    /// `[regressors, predicted columns]`. The regressors are 1, and then each step, the latest first.
    weights: Dense,
}

/// The normal equations of the highest order. Those of each lower order are their top left corner.
struct NormalEquations {
    gram: Dense,
    moments: Dense,
}

impl<'a> Arx<'a> {
    /// Fits it to stretches of training steps. The order and the penalty are those that predict best, `horizon`
    /// steps ahead, on a part of them that is left out of a first fit.
    pub fn fit(columns: &'a Columns<'a>, training: &[Range<usize>], horizon: usize) -> Option<Self> {
        let length = BLOCK.max(2 * horizon);
        let cut = |rows: &Range<usize>| {
            let end = rows.end;
            rows.clone().step_by(length).map(move |start| start..end.min(start + length))
        };
        let (mut fitting, mut validating) = (Vec::new(), Vec::new());
        for (i, block) in training.iter().flat_map(cut).enumerate() {
            if i % VALIDATING == VALIDATING / 2 { &mut validating } else { &mut fitting }.push(block);
        }
        let starts = spread(&starts_within(&validating, horizon), (VALIDATED / horizon).max(20));

        let steps: usize = training.iter().map(Range::len).sum();
        let most_weights = MOST_WEIGHTS.min(steps / STEPS_PER_WEIGHT);
        let mut orders = [&ORDERS[..], &[columns.data.about.history + 1]].concat();
        orders.retain(|&order| {
            order == 1 || (regressors(columns, order) <= most_weights && !starts.is_empty())
        });
        orders.sort_unstable();
        orders.dedup();

        let first = NormalEquations::new(columns, &fitting, *orders.last()?);
        let choices = orders.iter().flat_map(|&order| RIDGES.map(|ridge| (order, ridge)));
        let scored = choices
            .map(|(order, ridge)| (first.solve(columns, order, ridge).loss(&starts, horizon), order, ridge));
        let (_, order, ridge) = scored.min_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(NormalEquations::new(columns, training, order).solve(columns, order, ridge))
    }

    /// The reading after each of some logged steps from `start`, with no correction on the way.
    pub fn run(&self, start: usize, steps: usize) -> Matrix {
        let (data, predicted) = (self.columns.data.modelled(), &self.columns.predicted);
        let mut rows = past(self.columns, start, self.order);
        rows.reverse();
        rows.extend(start + 1..start + steps);
        let mut known = coded(self.columns, &rows);
        let following: Vec<usize> = (start..start + steps).collect();
        let mut readings = data.next_states(&following).columns(0..data.reading_dim());
        for t in 0..steps {
            let now = t + self.order - 1;
            let lags = (t..=now).rev().flat_map(|row| known.row(row)).map(|&x| f64::from(x));
            let regressors: Vec<f64> = std::iter::once(1.0).chain(lags).collect();
            for (weights, &col) in self.weights.as_slice().chunks(regressors.len()).zip(predicted) {
                let change: f64 = weights.iter().zip(&regressors).map(|(weight, x)| weight * x).sum();
                readings.row_mut(t)[col] = known.row(now)[col] + change as f32;
            }
            if t + 1 < steps {
                known.row_mut(now + 1)[..readings.cols()].copy_from_slice(readings.row(t));
            }
        }
        data.about.standardiser.undo(readings)
    }

    /// The mean over the columns of the logarithm of the error, so that each counts alike. Infinite if it diverges.
    fn loss(&self, starts: &[usize], horizon: usize) -> f64 {
        let logs = &self.columns.data.modelled().logs;
        let runs: Vec<Matrix> = starts.iter().map(|&start| self.run(start, horizon)).collect();
        let of_column = |&col: &usize| {
            let error = |(run, start): (&Matrix, &usize)| {
                f64::from(run.row(horizon - 1)[col] - logs.step(start + horizon - 1).next[col]).powi(2)
            };
            (stats::mean(runs.iter().zip(starts).map(error)).sqrt() / self.columns.deviation(col) + 1e-4).ln()
        };
        let loss = stats::mean(self.columns.predicted.iter().map(of_column));
        if loss.is_nan() { f64::INFINITY } else { loss }
    }
}

impl NormalEquations {
    fn new(columns: &Columns, stretches: &[Range<usize>], order: usize) -> Self {
        let (data, width) = (columns.data.modelled(), regressors(columns, order));
        let most = FITTED[0].min(FITTED[1] / (width * width)).max(STEPS_PER_WEIGHT * width);
        let rows = spread(&starts_within(stretches, 1), most);
        let lagged: Vec<usize> = rows.iter().flat_map(|&row| past(columns, row, order)).collect();
        let lagged = Matrix::new(coded(columns, &lagged).values().to_vec(), width - 1);
        let (now, next) = (data.states(&rows), data.next_states(&rows));

        let regressor = |row, col: usize| if col == 0 { 1.0 } else { f64::from(lagged.row(row)[col - 1]) };
        let change = |row, i: usize| {
            f64::from(next.row(row)[columns.predicted[i]] - now.row(row)[columns.predicted[i]])
        };
        let x = Dense::from_fn(rows.len(), width, regressor);
        let y = Dense::from_fn(rows.len(), columns.predicted.len(), change);
        let count = rows.len().max(1) as f64;
        Self { gram: moments(&x, &x) / count, moments: moments(&x, &y) / count }
    }

    fn solve<'a>(&self, columns: &'a Columns<'a>, order: usize, ridge: f64) -> Arx<'a> {
        let width = regressors(columns, order);
        let gram = self.gram.view((0, 0), (width, width)).into();
        Arx { columns, order, weights: factor(&gram, ridge).solve(&self.moments.rows(0, width)) }
    }
}

fn regressors(columns: &Columns, order: usize) -> usize {
    1 + order * (columns.data.reading_dim() + columns.data.action_dim())
}

/// A step and those before it, the latest first. An episode's first step stands in for earlier ones.
fn past(columns: &Columns, row: usize, count: usize) -> Vec<usize> {
    let logs = &columns.data.modelled().logs;
    let before =
        |&row: &usize| Some(row.checked_sub(1).filter(|&before| logs.continues(before)).unwrap_or(row));
    std::iter::successors(Some(row), before).take(count).collect()
}

/// The readings and the actions of some steps, as networks see them.
fn coded(columns: &Columns, rows: &[usize]) -> Matrix {
    let data = columns.data.modelled();
    let readings = rows.iter().map(|&row| &data.logs.observations.row(row)[..data.reading_dim()]);
    let readings = data.about.standardiser.apply(Matrix::from_rows(data.reading_dim(), readings));
    Matrix::side_by_side(&[readings, data.actions(rows)]).expect("both have a row for each step")
}

/// The steps from which a run of `horizon` steps stays inside one of the stretches.
pub fn starts_within(stretches: &[Range<usize>], horizon: usize) -> Vec<u32> {
    let starts = stretches.iter().flat_map(|rows| rows.start..(rows.end + 1).saturating_sub(horizon));
    starts.map(|row| row as u32).collect()
}
