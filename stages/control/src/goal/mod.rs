//! What the user asks of a policy, and what is known without a model: the reward's formula, the limits, and
//! derived observations. No model is trained on any of it, so editing it retrains none.

mod apply;
mod baseline;
mod binding;
mod controls;
mod derived;
mod limit;
mod remembering;
mod targets;

pub(super) use baseline::Baseline;
pub use binding::{GoalText, find_name};
pub use controls::{Controls, Restriction, Window};
pub use derived::{Before, Derived, DerivedColumn, Rule, bounded_sum};
pub use gelato_logs::Step;
pub use gelato_logs::formula::{Formula, Place};
pub use limit::{Limit, LoggedLimit};
pub use targets::{Target, main_targets, observation, targets};

use serde::{Deserialize, Serialize};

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
