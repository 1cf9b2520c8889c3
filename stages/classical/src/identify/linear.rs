//! The linear core: ARX equations in levels or in differences, with their orders and their disturbances.
//!
//! Every choice is made on the error after one held-out step. In closed loop a free run would mislead: later actions
//! show what the controller met, so the model that learns its reactions in place of their effects would win.

use super::regression::{Input, Regression};
use crate::{Equation, Record};
use gelato_control::ridge::Dense;

const ORDERS: [usize; 14] = [1, 2, 3, 4, 6, 8, 12, 16, 20, 24, 32, 48, 64, 96];
/// The penalty on each weight. It matters only where the logs say nothing.
const RIDGE: f64 = 1e-7;
/// A simpler equation is taken unless it errs more by this share.
const TOLERANCE: f64 = 0.001;
/// A disturbance is left out unless some equation then errs more by this share.
const DISPENSABLE: f64 = 0.002;
/// Errors under this share of a change's variance count as alike. Without it, logs that have no noise get the highest order.
const EXACT: f64 = 1e-4;

/// What an equation reads.
#[derive(Clone, Debug)]
pub struct Structure {
    pub in_differences: bool,
    pub order: usize,
    pub signals: Vec<usize>,
}

/// The regression's columns are a 1, each signal's level, their changes by rising lag, and each predicted column's next change.
pub struct Arx<'a> {
    record: &'a Record<'a>,
    pub regression: Regression,
    pub signals: Vec<usize>,
    pub predicted: Vec<usize>,
    pub highest_order: usize,
}

/// The highest order that is no more than `most`.
pub fn order_within(most: usize) -> Option<usize> {
    ORDERS.into_iter().rfind(|&order| order <= most)
}

impl<'a> Arx<'a> {
    pub fn new(
        record: &'a Record,
        folds: &[Vec<usize>],
        signals: Vec<usize>,
        predicted: Vec<usize>,
        highest_order: usize,
    ) -> Self {
        let inputs = 1 + signals.len() * (highest_order + 1);
        let value = |row: usize, column: usize| match column {
            0 => 1.0,
            _ if column >= inputs => record.change(row, predicted[column - inputs]),
            _ => {
                let (lag, signal) = ((column - 1) / signals.len(), signals[(column - 1) % signals.len()]);
                let at = |lag| f64::from(record.at(row, signal, lag));
                if lag == 0 { at(0) - f64::from(record.scale.mean[signal]) } else { at(lag - 1) - at(lag) }
            }
        };
        let of_fold = |rows: &Vec<usize>| {
            Dense::from_fn(rows.len(), inputs + predicted.len(), |i, j| value(rows[i], j))
        };
        Self {
            record,
            regression: Regression::new(folds.iter().map(of_fold).collect()),
            signals,
            predicted,
            highest_order,
        }
    }

    /// The column of an equation's target.
    pub fn target(&self, equation: usize) -> usize {
        self.regression.width() - self.predicted.len() + equation
    }

    /// An error with the floor under which errors count as alike.
    pub fn floored(&self, equation: usize, error: f64) -> f64 {
        error + EXACT * self.regression.mean_square(self.target(equation))
    }

    pub fn is_exact(&self, equation: usize, error: f64) -> bool {
        error < self.floored(equation, 0.0)
    }

    /// Those of a lower order are the first of them.
    pub fn inputs(&self, structure: &Structure) -> Vec<Input> {
        let places = || (0..self.signals.len()).filter(|&at| structure.signals.contains(&self.signals[at]));
        let lags = usize::from(structure.in_differences)..=structure.order;
        let columns = lags.flat_map(|lag| places().map(move |at| 1 + lag * self.signals.len() + at));
        (!structure.in_differences)
            .then_some(0)
            .into_iter()
            .chain(columns)
            .map(|column| (column, RIDGE))
            .collect()
    }

    /// `[orders][equations]`
    fn errors(&self, structure: &Structure, orders: &[usize]) -> Vec<Vec<f64>> {
        let of_order = |&order: &usize| self.inputs(&Structure { order, ..structure.clone() });
        let (sizes, targets): (Vec<_>, Vec<_>) = (
            orders.iter().map(|order| of_order(order).len()).collect(),
            (0..self.predicted.len()).map(|own| self.target(own)).collect(),
        );
        self.regression.errors(&of_order(&orders[orders.len() - 1]), &sizes, &targets)
    }

    /// For each equation, the structure of the best order, and its error.
    fn best_orders(&self, structure: &Structure) -> Vec<(Structure, f64)> {
        let orders: Vec<usize> = ORDERS.into_iter().filter(|&order| order <= self.highest_order).collect();
        let errors = self.errors(structure, &orders);
        let best = |equation: usize| {
            let error = |at: usize| self.floored(equation, errors[at][equation]);
            let least = (0..orders.len()).map(error).fold(f64::INFINITY, f64::min);
            let at = (0..orders.len()).find(|&at| error(at) <= (1.0 + TOLERANCE) * least).unwrap_or(0);
            (Structure { order: orders[at], ..structure.clone() }, errors[at][equation])
        };
        (0..self.predicted.len()).map(best).collect()
    }

    /// The same, without those of the `disturbances` that predict nothing.
    pub fn choose(&self, in_differences: bool, disturbances: &[usize]) -> Vec<(Structure, f64)> {
        let mut structure =
            Structure { in_differences, order: self.highest_order, signals: self.signals.clone() };
        let with_all = self.best_orders(&structure);
        let order = [with_all.iter().map(|(own, _)| own.order).max().unwrap_or(1)];
        let mut errors = None;
        for disturbance in disturbances.iter().rev() {
            let with = errors.take().unwrap_or_else(|| self.errors(&structure, &order).remove(0));
            let mut smaller = structure.clone();
            smaller.signals.retain(|signal| signal != disturbance);
            let without = self.errors(&smaller, &order).remove(0);
            let is_spared = |own: usize| {
                self.floored(own, without[own]) <= (1.0 + DISPENSABLE) * self.floored(own, with[own])
            };
            (structure, errors) = if (0..with.len()).all(is_spared) {
                (smaller, Some(without))
            } else {
                (structure, Some(with))
            };
        }
        if structure.signals == self.signals { with_all } else { self.best_orders(&structure) }
    }

    /// The equation that has these weights on the [inputs](Self::inputs) of a structure.
    pub fn equation(&self, equation: usize, structure: &Structure, weights: &[f64]) -> Equation {
        let (mut constant, mut taps) = (0.0, vec![vec![0.0; structure.order + 1]; self.signals.len()]);
        for ((column, _), weight) in self.inputs(structure).into_iter().zip(weights) {
            let Some(place) = column.checked_sub(1) else {
                constant += weight;
                continue;
            };
            let (lag, at) = (place / self.signals.len(), place % self.signals.len());
            if lag == 0 {
                taps[at][0] += weight;
                constant -= weight * f64::from(self.record.scale.mean[self.signals[at]]);
            } else {
                taps[at][lag - 1] += weight;
                taps[at][lag] -= weight;
            }
        }
        let taps =
            self.signals.iter().copied().zip(taps).filter(|(signal, _)| structure.signals.contains(signal));
        Equation {
            column: self.predicted[equation],
            constant,
            taps: taps.collect(),
            in_differences: structure.in_differences,
            order: structure.order,
            bend: Vec::new(),
            bend_taps: Vec::new(),
        }
    }
}
