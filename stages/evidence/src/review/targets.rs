//! The targets that a goal sets: each `column - setpoint` or `column - 150` in its formulas.

use super::columns::Columns;
use gelato_control::goal::{Formula, Place, Rule};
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

/// At most one for each column. The reward's come before those of derived observations.
pub fn targets(columns: &Columns) -> Vec<Target> {
    let goal = &columns.data.goal;
    let derived = goal.derived.0.iter().filter_map(|column| match &column.rule {
        Rule::Formula(formula) | Rule::Sum { term: formula, .. } => Some(formula),
        Rule::Previous(_) => None,
    });
    let mut found = Vec::new();
    goal.reward.iter().chain(derived).for_each(|formula| collect(columns, formula, &mut found));
    found
}

fn collect(columns: &Columns, formula: &Formula, found: &mut Vec<Target>) {
    let Formula::Call(operator, arguments) = formula else { return };
    if let (Operator::Subtract, [a, b]) = (operator, &arguments[..]) {
        let target = target(columns, a, b).or_else(|| target(columns, b, a));
        let is_new = |target: &Target| found.iter().all(|known| known.column != target.column);
        let target = target.filter(is_new);
        found.extend(target);
    }
    arguments.iter().for_each(|argument| collect(columns, argument, found));
}

fn target(columns: &Columns, moved: &Formula, given: &Formula) -> Option<Target> {
    let column = observation(moved).filter(|col| columns.predicted.contains(col))?;
    let setpoint = observation(given).filter(|col| columns.replayed.contains(col));
    let value = match setpoint {
        Some(col) => Formula::Column(Place::Observation(col)),
        None => Formula::Number(given.constant()?),
    };
    Some(Target { column, value, setpoint })
}
