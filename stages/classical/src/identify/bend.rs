//! The nonlinear part of an equation: one polynomial of the signals, which acts through a filter of its own.
//!
//! Sensor noise makes the best predictor average over the past, and the filter lets the polynomial do so too. The two
//! are fitted in turn, each by least squares beside the linear part.

use super::regression::{Input, Regression};
use crate::Record;
use crate::system::Terms;
use gelato_control::ridge::Dense;

/// The penalties on the polynomial's weights that are tried.
const PENALTIES: [f64; 3] = [1e-7, 1e-4, 1e-2];
/// The most past steps in the filter, and the rate at which its first guess fades.
pub const LONGEST_FILTER: usize = 12;
const FADING: f64 = 0.6;
const ROUNDS: usize = 2;

#[derive(Clone)]
pub struct Bend {
    pub terms: usize,
    pub penalty: f64,
    pub taps: Vec<f64>,
    /// The held-out error of the equation that has it.
    pub error: f64,
}

/// The terms, on the rows of the folds and the steps before those.
pub struct Polynomial<'a> {
    terms: &'a Terms,
    folds: &'a [Vec<usize>],
    /// By the row. It is empty for one that is not needed.
    values: Vec<Vec<f64>>,
    lags: usize,
}

impl<'a> Polynomial<'a> {
    /// Each row of the `folds` has `lags` steps before it.
    pub fn new(terms: &'a Terms, record: &Record, folds: &'a [Vec<usize>], lags: usize) -> Self {
        let mut values = vec![Vec::new(); record.logs.steps()];
        for row in folds.iter().flatten().flat_map(|&row| row - lags..=row) {
            if values[row].is_empty() {
                values[row] = terms.of(terms.scaled(record, row), terms.products.len());
            }
        }
        Self { terms, folds, values, lags }
    }

    /// For each fold, the first `count` terms after a filter.
    pub fn filtered(&self, taps: &[f64], count: usize) -> Vec<Dense> {
        let of_fold = |rows: &Vec<usize>| {
            let mut sums = vec![0.0; rows.len() * count];
            for (sums, row) in sums.chunks_mut(count).zip(rows) {
                for (lag, tap) in taps.iter().enumerate() {
                    sums.iter_mut().zip(&self.values[row - lag]).for_each(|(sum, term)| *sum += tap * term);
                }
            }
            Dense::from_row_slice(rows.len(), count, &sums)
        };
        self.folds.iter().map(of_fold).collect()
    }

    /// The best filter of the polynomial that has these weights.
    fn filter(
        &self,
        linear: &Regression,
        inputs: &[Input],
        weights: &[f64],
        in_differences: bool,
    ) -> Vec<f64> {
        let sums: Vec<f64> =
            self.values.iter().map(|terms| terms.iter().zip(weights).map(|(a, b)| a * b).sum()).collect();
        let count = self.lags + usize::from(!in_differences);
        let value = |row: usize| if in_differences { sums[row] - sums[row - 1] } else { sums[row] };
        let of_fold = |rows: &Vec<usize>| Dense::from_fn(rows.len(), count, |i, lag| value(rows[i] - lag));
        let both = linear.beside(&Vec::from_iter(self.folds.iter().map(of_fold)));
        let fit = both.fit(&with_further(inputs, count, PENALTIES[1]), inputs.len(), 1.0);
        taps(&fit.weights[inputs.len()..], in_differences)
    }

    /// The best bend for `linear`, whose columns are the `inputs` and then the target. It is `None` if that has no less
    /// error than `to_beat`.
    pub fn choose(
        &self,
        linear: &Regression,
        inputs: &[Input],
        in_differences: bool,
        to_beat: f64,
    ) -> Option<Bend> {
        let first: Vec<f64> =
            (0..self.lags + usize::from(!in_differences)).map(|lag| FADING.powi(lag as i32)).collect();
        let (mut taps, all) = (taps(&first, in_differences), *self.terms.counts.last()?);
        let sizes: Vec<usize> = self.terms.counts.iter().map(|count| inputs.len() + count).collect();
        let mut best: Option<Bend> = None;
        for round in 0..=ROUNDS {
            let both = linear.beside(&self.filtered(&taps, all));
            let tried = PENALTIES.into_iter().flat_map(|penalty| {
                let errors = both.errors(&with_further(inputs, all, penalty), &sizes, &[inputs.len()]);
                let bend = |(&terms, error): (&usize, Vec<f64>)| Bend {
                    terms,
                    penalty,
                    taps: taps.clone(),
                    error: error[0],
                };
                self.terms.counts.iter().zip(errors).map(bend).collect::<Vec<_>>()
            });
            let own = tried.min_by(|a, b| a.error.total_cmp(&b.error))?;
            if own.error >= best.as_ref().map_or(to_beat, |best| best.error) {
                break;
            }
            if round < ROUNDS {
                let fit = both.fit(&with_further(inputs, own.terms, own.penalty), inputs.len(), 1.0);
                taps = self.filter(linear, inputs, &fit.weights[inputs.len()..], in_differences);
            }
            best = Some(own);
        }
        best
    }
}

/// Some inputs, which their target follows, and then `count` of the columns after that.
pub fn with_further(inputs: &[Input], count: usize, penalty: f64) -> Vec<Input> {
    let further = (1..=count).map(|at| (inputs.len() + at, penalty));
    inputs.iter().copied().chain(further).collect()
}

/// The taps on a signal, given the weights on its past values or on its past changes.
fn taps(weights: &[f64], in_differences: bool) -> Vec<f64> {
    let at = |lag: usize| weights.get(lag).copied().unwrap_or(0.0);
    match in_differences {
        true => (0..=weights.len()).map(|lag| at(lag) - at(lag.wrapping_sub(1))).collect(),
        false => weights.to_vec(),
    }
}
