//! One column as a signal in time: each reading stays in force until the next, or until it is too old.

use crate::table::numerals;

/// A column with at most this many distinct values is a switch, a mode or a setpoint.
const FEW_VALUES: usize = 16;

/// How a column's readings give its value at a point of the grid.
#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    /// The reading in force at the point.
    Latest,
    /// The mean over the interval that follows, weighted by time.
    Mean,
    /// The value that is in force for the longest in that interval, or of several the first.
    Longest,
}

impl Rule {
    /// The rule of a column that acts over an interval.
    pub fn over_an_interval(values: &[f64]) -> Self {
        let (mut distinct, mut count) = (Vec::new(), 0);
        for value in values.iter().filter(|value| !value.is_nan()) {
            count += 1;
            if !distinct.contains(value) {
                distinct.push(*value);
            }
            if distinct.len() > FEW_VALUES {
                return Self::Mean;
            }
        }
        // In a short log, any column has few values.
        if 2 * distinct.len() <= count { Self::Longest } else { Self::Mean }
    }
}

/// The readings of one column over an unbroken stretch of the log.
pub struct Signal {
    /// The time and the value of each, in order. An empty cell is no reading, and a fault is one of NaN.
    readings: Vec<(f64, f64)>,
    /// How long a reading stays in force.
    lifetime: f64,
}

impl Signal {
    pub fn new(times: &[f64], values: &[f64], lifetime: f64) -> Self {
        let cells = times.iter().copied().zip(values.iter().copied());
        let readings = cells.filter(|&(_, value)| !value.is_nan() || numerals::is_fault(value)).collect();
        Self { readings, lifetime }
    }

    /// Its value for the interval from `start` to `end`. NaN unless a good reading is in force wherever the
    /// rule looks.
    pub fn value(&self, rule: Rule, start: f64, end: f64) -> f64 {
        let Some(first) = self.readings.partition_point(|&(time, _)| time <= start).checked_sub(1) else {
            return f64::NAN;
        };
        let (time, latest) = self.readings[first];
        if rule == Rule::Latest {
            return if start - time <= self.lifetime { latest } else { f64::NAN };
        }
        // Each value, and how long it is in force.
        let mut spells = Vec::new();
        for (at, &(time, value)) in self.readings.iter().enumerate().skip(first) {
            let until = self.readings.get(at + 1).map_or(end, |&(next, _)| next.min(end));
            if value.is_nan() || until - time > self.lifetime {
                return f64::NAN;
            }
            spells.push((value, until - time.max(start)));
            if until >= end {
                break;
            }
        }
        if rule == Rule::Longest {
            return longest(&spells);
        }
        // Measured from the first value, so that one that never changes comes out exactly.
        latest + spells.iter().map(|(value, length)| (value - latest) * length).sum::<f64>() / (end - start)
    }
}

fn longest(spells: &[(f64, f64)]) -> f64 {
    let mut totals: Vec<(f64, f64)> = Vec::new();
    for &(value, length) in spells {
        match totals.iter_mut().find(|(own, _)| *own == value) {
            Some((_, total)) => *total += length,
            None => totals.push((value, length)),
        }
    }
    totals.into_iter().rev().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(f64::NAN, |(value, _)| value)
}
