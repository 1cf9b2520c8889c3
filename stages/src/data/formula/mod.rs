//! Formulas over a table's columns and their next and previous values: rewards, limits and conditions.

mod operator;
mod parser;

pub use operator::Operator;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

/// What is said of a `sum` anywhere else.
pub const MISPLACED_SUM: &str = "`sum(…)` can only be the whole of a `derived` observation";

/// A formula whose columns are names (`String`), or places in a table or a step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expression<C> {
    Number(f64),
    Column(C),
    /// The column's value one row later.
    Next(C),
    /// Its value one row earlier. On an episode's first row, its own.
    Previous(C),
    Call(Operator, Vec<Self>),
    /// A quoted word, which only `where` and `baseline` can compare a column with.
    Word(String),
}

impl<C> Expression<C> {
    /// Its mentions of columns.
    pub fn mentions(&self) -> Vec<&Self> {
        match self {
            Self::Number(_) | Self::Word(_) => Vec::new(),
            Self::Call(_, arguments) => arguments.iter().flat_map(Self::mentions).collect(),
            _ => vec![self],
        }
    }

    /// Its value, given that of each mention of a column.
    pub fn evaluate(&self, of_mention: &impl Fn(&Self) -> f64) -> f64 {
        match self {
            Self::Number(value) => *value,
            Self::Word(_) => f64::NAN,
            Self::Call(operator, arguments) => {
                let [a, b] = [0, 1].map(|i| arguments.get(i).map_or(0.0, |one| one.evaluate(of_mention)));
                operator.apply(a, b)
            }
            mention => of_mention(mention),
        }
    }

    /// The same formula, with something else in the place of each mention of a column.
    pub fn replaced<D>(&self, by: &mut dyn FnMut(&Self) -> Result<Expression<D>>) -> Result<Expression<D>> {
        match self {
            Self::Number(value) => Ok(Expression::Number(*value)),
            Self::Word(word) => bail!("only `where` and `baseline` can hold a word, such as `'{word}'`"),
            Self::Call(Operator::Sum, _) => bail!(MISPLACED_SUM),
            Self::Call(operator, arguments) => {
                let arguments = arguments.iter().map(|one| one.replaced(by)).collect::<Result<_>>()?;
                Ok(Expression::Call(*operator, arguments))
            }
            mention => by(mention),
        }
    }

    /// The column of a mention.
    pub fn column(&self) -> Option<&C> {
        match self {
            Self::Column(column) | Self::Next(column) | Self::Previous(column) => Some(column),
            _ => None,
        }
    }
}

impl Expression<String> {
    /// The names that it mentions.
    pub(super) fn names(&self) -> Vec<&str> {
        let names = self.mentions().into_iter().filter_map(Self::column);
        names.flat_map(|name| [&name[..]].into_iter().chain(name.strip_prefix("next_"))).collect()
    }

    /// Finds its columns in a table. The next value of one of `obs` is its twin in `next_obs`, if there are twins.
    pub(super) fn bind(
        &self,
        find: &dyn Fn(&str) -> Result<usize>,
        obs: &[usize],
        next_obs: &[usize],
    ) -> Result<Expression<usize>> {
        let next = |col| {
            obs.iter()
                .zip(next_obs)
                .find(|(own, _)| **own == col)
                .map_or(Expression::Next(col), |(_, &twin)| Expression::Column(twin))
        };
        self.replaced(&mut |mention| {
            let name = mention.column().expect("a mention has a column");
            Ok(match (mention, find(name), name.strip_prefix("next_").map(find)) {
                (Self::Next(_), found, _) => next(found?),
                (Self::Previous(_), found, _) => Expression::Previous(found?),
                (_, Err(_), Some(Ok(col))) => next(col),
                (_, found, _) => Expression::Column(found?),
            })
        })
    }
}

impl Expression<usize> {
    /// The columns that it reads in the next row, or else those that it reads in the others.
    pub(super) fn columns(&self, next: bool) -> Vec<usize> {
        let wanted = self.mentions().into_iter().filter(|mention| matches!(mention, Self::Next(_)) == next);
        wanted.filter_map(Self::column).copied().collect()
    }

    /// Its value on a table's row. `has_previous` says whether the row above is of the same episode.
    pub(super) fn value(&self, columns: &[Vec<f64>], row: usize, has_previous: bool) -> f64 {
        self.evaluate(&|mention| match mention {
            Self::Next(col) => columns[*col][row + 1],
            Self::Previous(col) => columns[*col][row - usize::from(has_previous)],
            Self::Column(col) => columns[*col][row],
            _ => unreachable!("only a column is a mention"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// With `x` at 3, after 2 and before 5, and `flow rate` at 10.
    fn value(text: &str) -> Result<f64> {
        let find = |name: &str| {
            ["x", "flow rate"].iter().position(|own| *own == name).ok_or_else(|| anyhow::anyhow!("no {name}"))
        };
        let columns = [vec![2.0, 3.0, 5.0], vec![0.0, 10.0, 0.0]];
        Ok(Expression::parse(text)?.bind(&find, &[], &[])?.value(&columns, 1, true))
    }

    #[test]
    fn formulas_read_as_in_mathematics() {
        for (text, expected) in [
            ("-x^2", -9.0),
            ("-(next(x) - 1)**2 - 1e-1*`flow rate`", -17.0),
            ("2^3^2", 512.0),
            ("x - prev(x)", 1.0),
            ("x > 4 or x > 2 AND not `flow rate` == 0", 1.0),
            ("(x > 2 or x > 4) and not (x == 3)", 0.0),
            ("2^-1 * 8 / 2 / 2", 1.0),
            ("10 - x - next_x", 2.0),
            ("MAX(0, abs(1 - x)) + 4 * (x + 1 >= 4)", 6.0),
        ] {
            assert_eq!(value(text).unwrap(), expected, "{text}");
        }
        assert!(value("min(sqrt(-x), 1)").unwrap().is_nan());
    }

    #[test]
    fn a_fault_is_placed() {
        for (text, message) in [
            ("(x + 1", "character 7: a `)`"),
            ("2 x", "character 3: an operator"),
            ("x + ", "is missing"),
            ("x order", "character 3: an operator"),
            ("sum(x)", "only be the whole of a `derived`"),
            ("f(x)", "no function `f`"),
        ] {
            assert!(value(text).unwrap_err().to_string().contains(message), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::cases(2000))]

        #[test]
        fn any_text_parses_or_is_refused_with_a_place(text in "[-+*/^()<=,`x1.eé ]{0,12}") {
            if let Err(error) = Expression::parse(&text) {
                prop_assert!(error.to_string().contains("at character"));
            }
        }
    }
}
