//! Linear functions of what a regulator sees: the present reading, and the readings and actions before it.

use crate::Record;
use crate::tape::{Tape, Var};
use gelato_control::goal::Target;
use std::ops::{Add, Mul, Sub};

/// A weight for each column of a stacked observation, in the data's units, and then a constant.
#[derive(Clone, Debug)]
pub struct Affine(pub Vec<f64>);

/// The columns of a stacked observation, as a [`gelato_control::Layout`] has them.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    pub record: &'a Record<'a>,
    pub history: usize,
}

impl Window<'_> {
    /// The signal and the lag of each column.
    pub fn columns(self) -> impl Iterator<Item = (usize, usize)> {
        let (reading, signals) = (self.record.reading, self.record.signals());
        let past = (1..=self.history).flat_map(move |lag| (0..signals).map(move |signal| (signal, lag)));
        (0..reading).map(|col| (col, 0)).chain(past)
    }

    pub fn width(self) -> usize {
        self.record.reading + self.history * self.record.signals()
    }

    pub fn constant(self, value: f64) -> Affine {
        let mut weights = vec![0.0; self.width() + 1];
        weights[self.width()] = value;
        Affine(weights)
    }

    /// That of a signal `lag` steps ago. An action has none of 0.
    pub fn column(self, signal: usize, lag: usize) -> usize {
        if lag == 0 { signal } else { self.record.reading + (lag - 1) * self.record.signals() + signal }
    }

    pub fn at(self, signal: usize, lag: usize) -> Affine {
        let mut own = self.constant(0.0);
        own.0[self.column(signal, lag)] = 1.0;
        own
    }

    /// How far a target lay above its column.
    pub fn error(self, target: &Target, lag: usize) -> Affine {
        let wanted =
            target.setpoint.map_or_else(|| self.constant(target.value.at(&[])), |col| self.at(col, lag));
        wanted - self.at(target.column, lag)
    }

    /// The same function of the standardised columns.
    pub fn standardised(self, Affine(mut weights): Affine) -> Affine {
        let scale = &self.record.scale;
        for (col, (signal, _)) in self.columns().enumerate() {
            weights[self.width()] += weights[col] * f64::from(scale.mean[signal]);
            weights[col] *= f64::from(scale.std[signal]);
        }
        Affine(weights)
    }
}

impl Affine {
    pub fn add_scaled(&mut self, other: &Self, factor: f64) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own += factor * other);
    }
}

impl Add for Affine {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self.add_scaled(&other, 1.0);
        self
    }
}

impl Sub for Affine {
    type Output = Self;

    fn sub(mut self, other: Self) -> Self {
        self.add_scaled(&other, -1.0);
        self
    }
}

impl Mul<f64> for Affine {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self(self.0.into_iter().map(|weight| weight * factor).collect())
    }
}

/// A function of the standardised columns, with only those that it reads.
pub struct Sparse {
    constant: f32,
    weights: Vec<(usize, f32)>,
}

impl Sparse {
    pub fn new(window: Window, function: &Affine) -> Self {
        let Affine(mut weights) = window.standardised(function.clone());
        let constant = weights.pop().expect("the last is the constant") as f32;
        let read = weights.into_iter().enumerate().filter(|&(_, weight)| weight != 0.0);
        Self { constant, weights: read.map(|(col, weight)| (col, weight as f32)).collect() }
    }

    pub fn of<'t>(&self, tape: &'t Tape, seen: &[Var<'t>]) -> Var<'t> {
        tape.sum(self.constant, self.weights.iter().map(|&(col, weight)| (seen[col], weight)))
    }
}
