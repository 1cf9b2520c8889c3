//! Observations that are computed, and follow the logged ones in a policy's input.

use super::{Formula, Place};
use gelato_logs::formula::Number;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// A column's value one step earlier.
    Previous(Place),
    /// A formula over the observations before it.
    Formula(Formula),
    /// The running sum of such a formula, which is held within `±bound` so that it cannot wind up.
    Sum { term: Formula, bound: f32 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DerivedColumn {
    pub name: String,
    pub rule: Rule,
}

/// What came before an observation.
#[derive(Clone, Copy)]
pub struct Before<'a, N = f32> {
    /// With its derived columns. `None` at the start of an episode.
    pub observation: Option<&'a [N]>,
    /// Where the actuators stand.
    pub action: &'a [N],
}

/// Each column comes after those that it reads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Derived(pub Vec<DerivedColumn>);

/// A running sum after one more term. Its bound does not hide a term that has no value.
pub fn bounded_sum<N: Number>(so_far: N, term: N, bound: f32) -> N {
    let [low, high, none] = [-bound, bound, f32::NAN].map(|value| term.constant(value.into()));
    N::select(term.is_finite(), (so_far + term).at_least(low).at_most(high), none)
}

impl Derived {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// An observation, followed by its derived columns.
    pub fn appended<N: Number>(&self, mut observation: Vec<N>, before: Before<N>) -> Vec<N> {
        for column in &self.0 {
            let at = |formula: &Formula| formula.of_columns(observation[0], [&observation, &[], &[]]);
            let value = match &column.rule {
                Rule::Previous(Place::Action(col)) => before.action[*col],
                Rule::Previous(Place::Observation(col)) => before.observation.unwrap_or(&observation)[*col],
                Rule::Formula(formula) => at(formula),
                Rule::Sum { term, bound } => {
                    let so_far = before
                        .observation
                        .map_or(observation[0].constant(0.0), |earlier| earlier[observation.len()]);
                    bounded_sum(so_far, at(term), *bound)
                }
            };
            observation.push(value);
        }
        observation
    }

    /// The place and the bound of each running sum, in an observation of `width` columns.
    pub fn sums(&self, width: usize) -> impl Iterator<Item = (usize, f32)> {
        (width - self.count()..).zip(&self.0).filter_map(|(col, column)| match column.rule {
            Rule::Sum { bound, .. } => Some((col, bound)),
            _ => None,
        })
    }
}
