//! A formula as JSON. Readers of JSON limit how deeply it may nest, so a deep formula is stored as a flat list.

use super::{Expression, MAX_PARTS, Operator};
use serde::{Deserialize, Serialize};

/// The most calls that are stored inside one another.
const MAX_NESTING: usize = 32;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", bound(serialize = "C: Clone + Serialize"))]
pub enum Stored<C> {
    Number(f64),
    Column(C),
    Next(C),
    Previous(C),
    Call(Operator, Vec<Expression<C>>),
    Word(String),
    /// Each call comes after its arguments.
    Postfix(Vec<Self>),
    /// A call in such a list, and the count of its arguments.
    Apply(Operator, usize),
}

fn nesting<C>(formula: &Expression<C>) -> usize {
    let Expression::Call(_, arguments) = formula else { return 0 };
    1 + arguments.iter().map(nesting).max().unwrap_or(0)
}

fn flatten<C>(formula: Expression<C>, list: &mut Vec<Stored<C>>) {
    let Expression::Call(operator, arguments) = formula else { return list.push(formula.into()) };
    let count = arguments.len();
    arguments.into_iter().for_each(|argument| flatten(argument, list));
    list.push(Stored::Apply(operator, count));
}

impl<C> From<Expression<C>> for Stored<C> {
    fn from(formula: Expression<C>) -> Self {
        match formula {
            deep if nesting(&deep) > MAX_NESTING => {
                let mut list = Vec::new();
                flatten(deep, &mut list);
                Self::Postfix(list)
            }
            Expression::Number(value) => Self::Number(value),
            Expression::Column(column) => Self::Column(column),
            Expression::Next(column) => Self::Next(column),
            Expression::Previous(column) => Self::Previous(column),
            Expression::Call(operator, arguments) => Self::Call(operator, arguments),
            Expression::Word(word) => Self::Word(word),
        }
    }
}

impl<C> TryFrom<Stored<C>> for Expression<C> {
    type Error = &'static str;

    fn try_from(stored: Stored<C>) -> Result<Self, Self::Error> {
        const DAMAGED: &str = "a stored formula is damaged";
        Ok(match stored {
            Stored::Number(value) => Self::Number(value),
            Stored::Column(column) => Self::Column(column),
            Stored::Next(column) => Self::Next(column),
            Stored::Previous(column) => Self::Previous(column),
            Stored::Word(word) => Self::Word(word),
            Stored::Call(operator, arguments) if arguments.len() == operator.arguments() => {
                Self::Call(operator, arguments)
            }
            // Binding a formula to a dataset adds a few parts.
            Stored::Postfix(list) if list.len() <= 2 * MAX_PARTS => {
                let mut stack: Vec<Self> = Vec::new();
                for mut part in list {
                    if let Stored::Apply(operator, count) = part {
                        let first = stack.len().checked_sub(count).ok_or(DAMAGED)?;
                        part = Stored::Call(operator, stack.split_off(first));
                    }
                    stack.push(part.try_into()?);
                }
                stack.pop().filter(|_| stack.is_empty()).ok_or(DAMAGED)?
            }
            _ => return Err(DAMAGED),
        })
    }
}
