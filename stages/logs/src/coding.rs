//! How actions are given to networks: an amount as one column in `[-1, 1]`, and a choice as one column for each level.

use crate::{Bounds, Logs};
use anyhow::{Result, bail};
use gelato_base::arrays::Matrix;
use gelato_base::error::hinted;
use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionCoding {
    /// Amounts within these bounds.
    Box(Bounds),
    /// One choice, numbered from 0, among this many.
    OneHot(usize),
    /// For each column, the values that it chooses among in rising order, or none for an amount.
    Mixed { bounds: Bounds, levels: Vec<Vec<f32>> },
}

/// One column of an action.
#[derive(Clone, Debug)]
pub struct Actuator {
    /// The networks' columns for it.
    pub coded: Range<usize>,
    /// Empty for an amount.
    pub levels: Vec<f32>,
}

impl Actuator {
    pub fn is_discrete(&self) -> bool {
        !self.levels.is_empty()
    }

    /// The place of the level that is nearest to a value.
    pub fn nearest_level(&self, value: f32) -> Option<usize> {
        let gap = |&level: &usize| (self.levels[level] - value).abs();
        (0..self.levels.len()).min_by(|a, b| gap(a).total_cmp(&gap(b)))
    }
}

impl ActionCoding {
    pub fn actuators(&self) -> Vec<Actuator> {
        let levels = match self {
            Self::Box(bounds) => vec![Vec::new(); bounds.cols()],
            Self::OneHot(count) => vec![(0..*count).map(|level| level as f32).collect()],
            Self::Mixed { levels, .. } => levels.clone(),
        };
        let mut end = 0;
        let actuator = |levels: Vec<f32>| {
            let start = end;
            end += levels.len().max(1);
            Actuator { coded: start..end, levels }
        };
        levels.into_iter().map(actuator).collect()
    }

    /// The columns of an action as networks see it.
    pub fn width(&self) -> usize {
        match self {
            Self::Box(bounds) => bounds.cols(),
            Self::OneHot(count) => *count,
            Self::Mixed { levels, .. } => levels.iter().map(|levels| levels.len().max(1)).sum(),
        }
    }

    pub fn has_choices(&self) -> bool {
        !matches!(self, Self::Box(_))
    }

    /// Logged actions as networks see them. An amount that lies past the bounds stays past `[-1, 1]`.
    pub fn unclipped(&self, raw: Matrix) -> Matrix {
        let scale = self.range().standardiser();
        if !self.has_choices() {
            return scale.apply(raw);
        }
        let (actuators, width) = (self.actuators(), self.width());
        let code = |action: &[f32]| {
            let mut coded = vec![0.0; width];
            for (col, (actuator, &value)) in actuators.iter().zip(action).enumerate() {
                match actuator.nearest_level(value) {
                    Some(level) => coded[actuator.coded.start + level] = 1.0,
                    None => coded[actuator.coded.start] = (value - scale.mean[col]) / scale.std[col],
                }
            }
            coded
        };
        Matrix::from_rows(width, raw.iter().map(code))
    }

    /// The networks' actions in the data's units. A choice takes the level whose column is greatest.
    pub fn to_raw(&self, coded: Matrix) -> Matrix {
        let (range, actuators) = (self.range(), self.actuators());
        let mut raw = range.to_raw(coded.columns(actuators.iter().map(|actuator| actuator.coded.start)));
        for (col, actuator) in actuators.iter().enumerate().filter(|(_, actuator)| actuator.is_discrete()) {
            for (row, action) in coded.iter().enumerate() {
                let scores = action[actuator.coded.clone()].iter().zip(&actuator.levels);
                raw.row_mut(row)[col] = *scores.max_by(|a, b| a.0.total_cmp(b.0)).expect("it has levels").1;
            }
        }
        raw
    }

    /// The least and the greatest that each column may be.
    pub fn range(&self) -> Bounds {
        match self {
            Self::Box(bounds) | Self::Mixed { bounds, .. } => bounds.clone(),
            Self::OneHot(count) => Bounds { low: vec![0.0], high: vec![*count as f32 - 1.0] },
        }
    }

    /// The bounds of the actions in `logs`, as they are written there.
    pub fn bounds(&self, logs: &Logs) -> Bounds {
        if let Self::OneHot(_) = self { Bounds::of(&logs.actions) } else { self.range() }
    }

    /// Fails unless every action is one of `count` choices.
    pub fn check_choices(actions: &Matrix, count: usize) -> Result<()> {
        let odd = |(_, a): &(usize, &f32)| a.fract() != 0.0 || !(0.0..count as f32).contains(*a);
        match actions.values().iter().enumerate().find(odd) {
            Some((row, action)) => bail!(hinted(
                format!("the action of step {row} is {action}, and not a choice from 0 to {}", count - 1),
                "if it is an amount, set `discrete = false`"
            )),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mixed_action_is_coded_and_read_back() {
        let bounds = Bounds { low: vec![10.0, 0.0, 0.0], high: vec![30.0, 100.0, 1.0] };
        let coding =
            ActionCoding::Mixed { bounds, levels: vec![vec![10.0, 15.0, 30.0], vec![], vec![0.0, 1.0]] };
        let raw = Matrix::from_rows(3, [[15.0, 75.0, 1.0], [30.0, 0.0, 0.0]]);
        let coded = coding.unclipped(raw.clone());
        assert_eq!(
            coded,
            Matrix::from_rows(6, [[0.0, 1.0, 0.0, 0.5, 0.0, 1.0], [0.0, 0.0, 1.0, -1.0, 1.0, 0.0]])
        );
        assert_eq!(coding.to_raw(coded), raw);
    }
}
