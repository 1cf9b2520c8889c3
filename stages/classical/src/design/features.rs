//! What a descended regulator sees: levels, errors and recent changes, whitened.

use super::Designer;
use super::affine::{Affine, Sparse};
use super::episodes::Moves;
use crate::tape::{Tape, Var};
use gelato_control::ridge::{Dense, factor, moments};
use itertools::Itertools;
use std::cell::RefCell;

/// A change is taken between each two neighbours of these lags.
const LAGS: [usize; 14] = [0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96];
const DISTURBANCE_LAGS: [usize; 5] = [0, 1, 2, 4, 8];
/// The variance that whitening adds in every direction, so that it magnifies none in which the features never differ.
const FLOOR: f64 = 0.02;

pub struct Features {
    /// Each has a mean of 0 and a deviation of 1 under the regulator that descent starts from.
    pub each: Vec<Affine>,
    /// It takes those, and then a 1, to ones that are nearly uncorrelated.
    pub whitening: Dense,
    /// For each action, the size of that regulator's moves.
    pub move_sizes: Vec<f64>,
}

/// A regulator that notes some functions of what it sees.
struct Watched<'a> {
    law: &'a Vec<Sparse>,
    functions: Vec<Sparse>,
    values: RefCell<Vec<Vec<f64>>>,
}

impl Moves for Watched<'_> {
    fn of<'t>(&self, tape: &'t Tape, seen: &[Var<'t>]) -> Vec<Var<'t>> {
        for (function, values) in self.functions.iter().zip(&mut *self.values.borrow_mut()) {
            values.extend(function.of(tape, seen).value().0.map(f64::from));
        }
        self.law.of(tape, seen)
    }
}

impl Designer<'_> {
    pub(super) fn raw_features(&self) -> Vec<Affine> {
        let (window, record) = (self.window(), &self.record);
        let mut features: Vec<Affine> = self.targets.iter().map(|target| window.error(target, 0)).collect();
        for signal in (0..record.signals()).filter(|&signal| record.varies(signal)) {
            let latest = usize::from(signal >= record.reading);
            let lags = match self.data.replayed().contains(&signal) {
                true if self.data.about.ahead.contains(&signal) => &[][..],
                true => &DISTURBANCE_LAGS,
                false => &LAGS,
            };
            let lags = lags.iter().map(|lag| (lag + latest).min(window.history)).dedup();
            features.push(window.at(signal, latest));
            features.extend(
                lags.tuple_windows()
                    .map(|(later, earlier)| window.at(signal, later) - window.at(signal, earlier)),
            );
        }
        features
    }

    pub(super) fn features(&self, start: &[Affine]) -> Features {
        let (window, raw) = (self.window(), self.raw_features());
        let moves = self.record.actions().map(|signal| window.at(signal, 1) - window.at(signal, 2));
        let functions = self.sparse(&raw.iter().cloned().chain(moves).collect_vec());
        let watched = Watched {
            law: &self.sparse(start),
            values: RefCell::new(vec![Vec::new(); functions.len()]),
            functions,
        };
        self.score(&mut Tape::default(), &[], &watched);
        let values = watched.values.into_inner();
        let mut values = Dense::from_vec(values[0].len(), values.len(), values.concat());

        let mut scales = Vec::new();
        for mut column in values.column_iter_mut() {
            let (mean, deviation) = (column.mean(), column.variance().sqrt());
            let factor = if deviation > 0.0 && deviation.is_finite() { deviation.recip() } else { 0.0 };
            column.apply(|value| *value = if factor > 0.0 { (*value - mean) * factor } else { 0.0 });
            scales.push((mean, deviation, factor));
        }
        let (count, values) = (raw.len(), values.columns(0, raw.len()).into_owned());
        let lower = factor(&(moments(&values, &values) / values.nrows() as f64), FLOOR).unpack();
        let inverse =
            lower.solve_lower_triangular(&Dense::identity(count, count)).expect("the diagonal is positive");
        let mut whitening = inverse.resize(count + 1, count + 1, 0.0);
        whitening[(count, count)] = 1.0;
        // One that hardly moves could otherwise never learn to.
        let least = |signal: usize| 0.05 * self.record.deviation(signal);
        Features {
            move_sizes: self
                .record
                .actions()
                .zip(&scales[count..])
                .map(|(signal, own)| own.1.max(least(signal)))
                .collect(),
            each: raw
                .into_iter()
                .zip(scales)
                .map(|(own, (mean, _, factor))| (own - window.constant(mean)) * factor)
                .collect(),
            whitening,
        }
    }
}
