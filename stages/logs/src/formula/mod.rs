//! Formulas over a table's columns and their next and previous values: rewards, limits and conditions.

mod bound;
mod meaning;
mod number;
mod operator;
mod parser;
mod stored;

pub use bound::{Formula, Place};
pub use meaning::Rounded;
pub use number::Number;
pub use operator::Operator;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use stored::Stored;

/// The most numbers, columns and operators in a formula.
const MAX_PARTS: usize = 2000;

/// What is said of a `sum` anywhere else.
pub const MISPLACED_SUM: &str = "`sum(…)` can only be the whole of a `derived` observation";

/// A formula whose columns are names (`String`), or places in a table or a step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Stored<C>", try_from = "Stored<C>", bound(serialize = "C: Clone + Serialize"))]
pub enum Expression<C> {
    Number(f64),
    Column(C),
    /// The column's value one row later.
    Next(C),
    /// Its value one row earlier. On an episode's first row, its own.
    Previous(C),
    Call(Operator, Vec<Self>),
    /// A quoted word, which a column of text can be compared with.
    Word(String),
}

/// Gives the formula for a mention of a column, or for its holding a word.
type Resolver<'a, C, D> = dyn FnMut(&Expression<C>, Option<&str>) -> Result<Expression<D>> + 'a;

impl<C> Expression<C> {
    /// Its mentions of columns.
    pub fn mentions(&self) -> Vec<&Self> {
        match self {
            Self::Number(_) | Self::Word(_) => Vec::new(),
            Self::Call(_, arguments) => arguments.iter().flat_map(Self::mentions).collect(),
            _ => vec![self],
        }
    }

    fn parts(&self) -> usize {
        let Self::Call(_, arguments) = self else { return 1 };
        1 + arguments.iter().map(Self::parts).sum::<usize>()
    }

    /// Its [value](Self::compute) in 64 bits.
    pub fn evaluate(&self, of_mention: &impl Fn(&Self) -> f64) -> f64 {
        self.compute(0.0, of_mention)
    }

    /// The same formula, with something else in the place of each mention of a column.
    pub fn replaced<D>(&self, by: &mut dyn FnMut(&Self) -> Result<Expression<D>>) -> Result<Expression<D>> {
        self.with_words(&mut |mention, word| match word {
            Some(word) => bail!("`'{word}'` is compared with a column of numbers"),
            None => by(mention),
        })
    }

    /// The same, where a mention may be compared with a word. `by` is then given that too, and gives a formula
    /// that is 1 where the column holds the word, and else 0.
    pub fn with_words<D>(&self, by: &mut Resolver<C, D>) -> Result<Expression<D>> {
        use Operator::{Equal, Not, Sum, Unequal};
        match self {
            Self::Number(value) => Ok(Expression::Number(*value)),
            Self::Word(word) => bail!("`'{word}'` must be compared with a column, by `==` or `!=`"),
            Self::Call(Sum, _) => bail!(MISPLACED_SUM),
            Self::Call(operator, arguments) => match (operator, &arguments[..]) {
                (Equal | Unequal, [mention, Self::Word(word)] | [Self::Word(word), mention])
                    if mention.column().is_some() =>
                {
                    let holds = by(mention, Some(word))?;
                    Ok(if *operator == Equal { holds } else { Expression::Call(Not, vec![holds]) })
                }
                _ => {
                    let mut replaced = Vec::new();
                    for argument in arguments {
                        replaced.push(argument.with_words(by)?);
                    }
                    Ok(Expression::Call(*operator, replaced))
                }
            },
            mention => by(mention, None),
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
            ("1 <= x <= 2", 0.0),
            ("5 > x > 2 >= prev(x)", 1.0),
            ("(1 <= x) <= 2", 1.0),
            ("not 1 < x < 2 and 0 < x", 1.0),
            ("0.1 * x == 0.3", 1.0),
            ("min(1 / (x - 3), 7)", 7.0),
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
            ("min(x, 1e999)", "character 8: this number is too large"),
            (&format!("{}x{}", "0<(".repeat(100), ")<1".repeat(100)), "over 2000 parts"),
        ] {
            assert!(value(text).unwrap_err().to_string().contains(message), "{text}");
        }
    }

    #[test]
    fn a_formula_of_any_depth_is_read_back_from_json() {
        for text in ["x + 1".to_owned(), ["x"; 45].join("+"), ["x"; 500].join("^"), "-".repeat(999) + "x"] {
            let formula = Expression::parse(&text).unwrap();
            let json = serde_json::to_string(&formula).unwrap();
            assert!(serde_json::from_str::<Expression<String>>(&json).unwrap() == formula);
        }
    }

    proptest! {
        #![proptest_config(gelato_base::cases!(2000))]

        #[test]
        fn any_text_parses_or_is_refused_with_a_place(text in "[-+*/^()<=,`x1.eé ]{0,12}") {
            if let Err(error) = Expression::parse(&text) {
                prop_assert!(error.to_string().contains("at character"));
            }
        }
    }
}
