//! Formulas whose names have been bound to the columns of a step.

use super::{Expression, Number, Rounded};
use crate::Step;
use serde::{Deserialize, Serialize};

/// A column of a step: one of the policy's inputs, or one of its actions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Observation(usize),
    Action(usize),
}

/// A formula over one step. It has no `prev`: each previous value that it needs is a derived observation.
pub type Formula = Expression<Place>;

impl Formula {
    /// It is computed in 32 bits, as it is in an export.
    pub fn on(&self, step: Step) -> f64 {
        self.of_columns(0f32, [step.now, step.action, step.next]).into()
    }

    /// The same for any kind of number, given an observation, the action and the next observation.
    pub fn of_columns<N: Number>(&self, like: N, [now, action, next]: [&[N]; 3]) -> N {
        self.compute(like, &|mention| match mention {
            Self::Column(Place::Observation(col)) => now[*col],
            Self::Column(Place::Action(col)) => action[*col],
            Self::Next(Place::Observation(col)) => next[*col],
            _ => like.constant(f64::NAN),
        })
    }

    /// The same formula, where each observation has moved to another column.
    pub fn moved(&self, to: &impl Fn(usize) -> usize) -> Self {
        match self {
            Self::Column(Place::Observation(col)) => Self::Column(Place::Observation(to(*col))),
            Self::Next(Place::Observation(col)) => Self::Next(Place::Observation(to(*col))),
            Self::Call(operator, arguments) => {
                Self::Call(*operator, arguments.iter().map(|own| own.moved(to)).collect())
            }
            other => other.clone(),
        }
    }

    /// The value and the error of a formula that reads one observation alone, given its columns.
    pub fn rounded_at<N: Number>(&self, like: N, column: &impl Fn(usize) -> N) -> Rounded<N> {
        self.rounded(like, &|mention| match mention {
            Self::Column(Place::Observation(col)) => column(*col),
            _ => like.constant(f64::NAN),
        })
    }

    /// The value of a formula that reads one observation alone.
    pub fn at(&self, observation: &[f32]) -> f64 {
        self.on(Step { now: observation, action: &[], next: &[] })
    }

    pub fn looks_ahead(&self) -> bool {
        self.mentions().iter().any(|mention| matches!(mention, Self::Next(_)))
    }

    /// The action of each mention of one.
    pub fn actions(&self) -> Vec<usize> {
        let action = |mention: &Self| match mention.column() {
            Some(&Place::Action(col)) => Some(col),
            _ => None,
        };
        self.mentions().into_iter().filter_map(action).collect()
    }

    /// Its value, if it mentions no column.
    pub fn constant(&self) -> Option<f64> {
        self.mentions().is_empty().then(|| self.evaluate(&|_| f64::NAN))
    }
}
