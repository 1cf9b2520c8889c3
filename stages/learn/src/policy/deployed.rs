//! A policy as it is deployed: where it cannot use its input, it holds its last action.
//!
//! `score` and `predict` compute here what `controller.onnx` and `policy.onnx` do.

use super::Policy;
use gelato_base::arrays::Matrix;
use gelato_control::Controller;
use gelato_control::goal::{Controls, Window};
use gelato_logs::formula::Number;
use gelato_logs::{ActionCoding, Logs, limits};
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
            actions.push(self.actions(&observations.select(start..rows.min(start + CHUNK)), None).values());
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
        let (layout, resting) = (self.layout(), self.limits().resting());
        let columns = Vec::from_iter((0..resting.len()).map(|action| layout.last_action(action)));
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
        let layout = self.layout();
        let (mut inputs, mut last_actions) =
            (Matrix::empty(self.standardiser.mean.len()), Matrix::empty(self.bounds.cols()));
        let mut state: Option<Vec<f32>> = None;
        for row in 0..logs.steps() {
            let earlier = row.checked_sub(1).filter(|&earlier| logs.continues(earlier));
            let (reading, action) =
                (&logs.observations.row(row)[..layout.reading], logs.actions.row(earlier.unwrap_or(row)));
            let input = |last: Option<&[f32]>| match last {
                Some(last) => layout.next(last, action, reading),
                None => layout.first(reading, action),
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
