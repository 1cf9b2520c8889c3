//! The targets that a goal sets: each `column - setpoint` or `column - 150` in its formulas.

use super::{Formula, Place, Rule};
use crate::Dataset;
use gelato_logs::formula::Operator;

pub struct Target {
    /// A predicted column.
    pub column: usize,
    /// A number, or a replayed column.
    pub value: Formula,
    /// That column.
    pub setpoint: Option<usize>,
}

/// The observation that a formula is, now or next.
pub fn observation(formula: &Formula) -> Option<usize> {
    match formula.column() {
        Some(&Place::Observation(col)) => Some(col),
        _ => None,
    }
}

/// The reward's come before those of derived observations. A column may have several.
pub fn targets(data: &Dataset) -> Vec<Target> {
    let derived = data.goal.derived.0.iter().filter_map(|column| match &column.rule {
        Rule::Formula(formula) | Rule::Sum { term: formula, .. } => Some(formula),
        Rule::Previous(_) => None,
    });
    let mut found = Vec::new();
    data.goal.reward.iter().chain(derived).for_each(|formula| collect(data, formula, &mut found));
    found
}

/// The first of each column.
pub fn main_targets(data: &Dataset) -> Vec<Target> {
    let (mut all, mut columns) = (targets(data), std::collections::HashSet::new());
    all.retain(|target| columns.insert(target.column));
    all
}

fn collect(data: &Dataset, formula: &Formula, found: &mut Vec<Target>) {
    let Formula::Call(operator, arguments) = formula else { return };
    if let (Operator::Subtract, [a, b]) = (operator, &arguments[..]) {
        found.extend(target(data, a, b).or_else(|| target(data, b, a)));
    }
    arguments.iter().for_each(|argument| collect(data, argument, found));
}

fn target(data: &Dataset, moved: &Formula, given: &Formula) -> Option<Target> {
    let column =
        observation(moved).filter(|col| *col < data.reading_dim() && !data.replayed().contains(col))?;
    let setpoint = observation(given).filter(|col| data.replayed().contains(col));
    let value = match setpoint {
        Some(col) => Formula::Column(Place::Observation(col)),
        None => Formula::Number(given.constant()?),
    };
    Some(Target { column, value, setpoint })
}
