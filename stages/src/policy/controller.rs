//! A policy as it is deployed: where it cannot use its input, it holds its last action.
//!
//! `score` and `predict` compute here what `controller.onnx` and `policy.onnx` do.

use super::Policy;
use crate::arrays::Matrix;
use crate::data::formula::Number;
use crate::data::goal::{Before, Controls, Place, Rule, Window};
use crate::data::{ActionCoding, Logs, limits};
use std::borrow::Cow;

/// Whether a controller acted, or else why it held its last action. Where several hold, it is the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Acted = 1,
    BadReading,
    BadPreviousAction,
    BadState,
    /// A derived observation or the bound of a limit is not finite.
    UndefinedFormula,
}

impl Status {
    pub const NAMED: [(&str, Self); 5] = [
        ("acted", Self::Acted),
        ("bad_reading", Self::BadReading),
        ("bad_previous_action", Self::BadPreviousAction),
        ("bad_state", Self::BadState),
        ("undefined_formula", Self::UndefinedFormula),
    ];
}

/// Whether it is a number that logs could hold: not NaN, infinite, or so large that a network would overflow.
pub fn is_usable<N: Number>(value: N) -> N::Flag {
    value.is_within(limits::MAX_MAGNITUDE)
}

impl Policy {
    /// Its built-in limits, or else its bounds alone.
    pub fn limits(&self) -> Cow<'_, Controls> {
        let free = || Cow::Owned(Controls::free(&ActionCoding::Box(self.bounds.clone())));
        self.controls().map_or_else(free, Cow::Borrowed)
    }

    /// For each action, the input that holds its last value, if one does.
    pub fn last_action_columns(&self) -> Vec<Option<usize>> {
        let first_derived = self.standardiser.mean.len() - self.derived.count();
        let column = |action: usize| {
            let derived =
                self.derived.0.iter().position(|own| own.rule == Rule::Previous(Place::Action(action)));
            let stacked = self.reading_dim().filter(|_| self.history > 0).map(|reading| 2 * reading + action);
            derived.map(|at| first_derived + at).or(stacked)
        };
        (0..self.bounds.cols()).map(column).collect()
    }

    /// The windows that its limits leave on an input, and whether it can act on that.
    fn examine(&self, observation: &[f32]) -> (Vec<Window>, bool) {
        let (limits, scale) = (self.limits(), &self.standardiser);
        let column = |col: usize| Some(observation[col]).filter(|&x| is_usable(x)).unwrap_or(f32::NAN);
        let (windows, are_defined) = limits.windows(&limits.coding.actuators(), 0.0, &column);
        let is_good = |col: usize| is_usable((column(col) - scale.mean[col]) / scale.std[col]);
        (windows, are_defined && (0..observation.len()).all(is_good))
    }

    /// Its mean action on each input, and whether it could act on that. Where not, the action is as near to
    /// that row of `last_actions` as the limits allow.
    fn act_or_hold(&self, observations: &Matrix, last_actions: &Matrix) -> (Matrix, Vec<bool>) {
        const CHUNK: usize = 4096;
        let (limits, rows) = (self.limits(), observations.rows());
        let mut actions = Matrix::empty(self.bounds.cols());
        for start in (0..rows).step_by(CHUNK) {
            actions.push(self.act(&observations.select(start..rows.min(start + CHUNK)), None).values());
        }
        let hold = |row: usize| {
            let (windows, can_act) = self.examine(observations.row(row));
            if !can_act {
                let held = limits.nearest(&limits.coding.actuators(), &windows, last_actions.row(row));
                actions.row_mut(row).copy_from_slice(&held);
            }
            can_act
        };
        let acted = (0..rows).map(hold).collect();
        (actions, acted)
    }

    /// What `policy.onnx` gives: an action for each whole input, and whether it could act on that. Where not, it
    /// holds the last action in the input, or else rests.
    pub fn respond(&self, observations: &Matrix) -> (Matrix, Vec<bool>) {
        let (columns, resting) = (self.last_action_columns(), self.limits().resting());
        let last_action = |observation: &[f32]| {
            let known = |col: &Option<usize>| col.map(|col| observation[col]).filter(|&x| is_usable(x));
            columns.iter().zip(&resting).map(|(col, &rest)| known(col).unwrap_or(rest)).collect::<Vec<_>>()
        };
        self.act_or_hold(
            observations,
            &Matrix::from_rows(resting.len(), observations.iter().map(last_action)),
        )
    }

    /// What `controller.onnx` gives along logged episodes, whose observations begin with a reading.
    pub fn follow(&self, logs: &Logs) -> (Matrix, Vec<bool>) {
        let reading_dim = self.reading_dim().expect("it fits its history");
        let past = self.stacking().width(reading_dim) - reading_dim;
        let (mut inputs, mut last_actions) =
            (Matrix::empty(self.standardiser.mean.len()), Matrix::empty(self.bounds.cols()));
        let mut state: Option<Vec<f32>> = None;
        for row in 0..logs.steps() {
            let earlier = row.checked_sub(1).filter(|&earlier| logs.continues(earlier));
            let (reading, action) =
                (&logs.observations.row(row)[..reading_dim], logs.actions.row(earlier.unwrap_or(row)));
            let input = |last: Option<&[f32]>| {
                let stacked = last.map_or_else(
                    || self.stacking().stack(reading, &logs.observations, &logs.actions, 0..0),
                    |last| {
                        let steps = last[..reading_dim].iter().chain(action).chain(&last[reading_dim..]);
                        reading.iter().chain(steps.take(past)).copied().collect()
                    },
                );
                self.derived.appended(stacked, Before { observation: last, action })
            };
            let last = state.filter(|_| earlier.is_some());
            let own = input(last.as_deref());
            inputs.push(&own);
            last_actions.push(action);
            let can_act = |input: &Vec<f32>| self.examine(input).1;
            state = Some(own).filter(can_act).or_else(|| Some(input(None)).filter(can_act)).or(last);
        }
        self.act_or_hold(&inputs, &last_actions)
    }
}
