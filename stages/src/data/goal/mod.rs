//! What the user asks of a policy, and what is known without a model: the reward's formula, the limits, and
//! derived observations. No model is trained on any of it, so editing it retrains none.

mod apply;
mod baseline;
mod binding;
mod controls;
mod derived;
mod limit;

pub(super) use baseline::Baseline;
pub use binding::{GoalText, find_name};
pub use controls::{Controls, Restriction, Window};
pub use derived::{Before, Derived, DerivedColumn, Rule, bounded_sum};
pub use limit::{Limit, LoggedLimit};

use super::formula::{Expression, Number, Rounded};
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

/// One step in the data's units. Both observations end with the derived ones.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub now: &'a [f32],
    pub action: &'a [f32],
    pub next: &'a [f32],
}

impl Formula {
    /// It is computed in 32 bits, as it is in an export.
    pub fn on(&self, step: Step) -> f64 {
        let of_mention = |mention: &Self| match mention {
            Self::Column(Place::Observation(col)) => step.now[*col],
            Self::Column(Place::Action(col)) => step.action[*col],
            Self::Next(Place::Observation(col)) => step.next[*col],
            _ => f32::NAN,
        };
        self.compute(0.0, &of_mention).into()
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    /// `None` where the logged rewards are used.
    pub reward: Option<Formula>,
    pub limits: Vec<Limit>,
    pub derived: Derived,
    /// `None` where no limit can be built into the policy.
    pub controls: Option<Controls>,
}

#[cfg(test)]
mod tests;
