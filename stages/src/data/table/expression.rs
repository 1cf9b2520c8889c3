//! Formulas for a reward, over a table's columns and their next values.
//!
//! The grammar is written here because general evaluators read `-x^2` as `(-x)^2`, as spreadsheets
//! do, and that silently flips the sign of the commonest reward.

use crate::error::hinted;
use anyhow::{Result, anyhow, bail, ensure};

const MAX_LENGTH: usize = 1000;

type Function = fn(f64, f64) -> f64;

/// Each operator, how tightly it binds, and what it does. Longer ones come before their prefixes.
const OPERATORS: [(&str, u8, Function); 12] = [
    ("<=", 1, |a, b| f64::from(a <= b)),
    (">=", 1, |a, b| f64::from(a >= b)),
    ("==", 1, |a, b| f64::from(a == b)),
    ("!=", 1, |a, b| f64::from(a != b)),
    ("<", 1, |a, b| f64::from(a < b)),
    (">", 1, |a, b| f64::from(a > b)),
    ("+", 2, |a, b| a + b),
    ("-", 2, |a, b| a - b),
    ("**", POWER, f64::powf),
    ("^", POWER, f64::powf),
    ("*", 3, |a, b| a * b),
    ("/", 3, |a, b| a / b),
];
const POWER: u8 = 4;

/// Each function, how many arguments it takes, and what it does.
const FUNCTIONS: [(&str, usize, Function); 9] = [
    ("abs", 1, |a, _| a.abs()),
    ("sqrt", 1, |a, _| a.sqrt()),
    ("exp", 1, |a, _| a.exp()),
    ("log", 1, |a, _| a.ln()),
    ("sin", 1, |a, _| a.sin()),
    ("cos", 1, |a, _| a.cos()),
    ("tanh", 1, |a, _| a.tanh()),
    ("min", 2, f64::min),
    ("max", 2, f64::max),
];

/// A formula whose columns are names (`String`) or places in a table (`usize`).
#[derive(Clone, Debug)]
pub enum Expression<C> {
    Number(f64),
    Column(C),
    /// The column's value one row later.
    Next(C),
    Call(Function, Vec<Self>),
}

impl Expression<String> {
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(text.len() <= MAX_LENGTH, "the formula is longer than {MAX_LENGTH} characters");
        let mut parser = Parser { rest: text };
        let parsed = parser.expression(0).and_then(|all| {
            if parser.rest.trim().is_empty() { Ok(all) } else { Err(anyhow!("an operator is missing")) }
        });
        parsed.map_err(|error| {
            anyhow!(
                "cannot read the formula `{text}` at character {}: {error}",
                text.chars().count() - parser.rest.trim_start().chars().count() + 1
            )
        })
    }

    /// The names that it mentions.
    pub(super) fn names(&self) -> Vec<&str> {
        match self {
            Self::Number(_) => Vec::new(),
            Self::Column(name) => [&name[..]].into_iter().chain(name.strip_prefix("next_")).collect(),
            Self::Next(name) => vec![name],
            Self::Call(_, arguments) => arguments.iter().flat_map(Self::names).collect(),
        }
    }

    /// Finds its columns. The next value of one of `obs` is its twin in `next_obs`, if there are twins.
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
        Ok(match self {
            Self::Number(value) => Expression::Number(*value),
            Self::Next(name) => next(find(name)?),
            Self::Column(name) => match (find(name), name.strip_prefix("next_").map(find)) {
                (Err(_), Some(Ok(col))) => next(col),
                (found, _) => Expression::Column(found?),
            },
            Self::Call(function, arguments) => Expression::Call(
                *function,
                arguments.iter().map(|one| one.bind(find, obs, next_obs)).collect::<Result<_>>()?,
            ),
        })
    }
}

impl Expression<usize> {
    /// The columns that it reads in the next row, or else in the row itself.
    pub(super) fn columns(&self, next: bool) -> Vec<usize> {
        match self {
            Self::Column(col) if !next => vec![*col],
            Self::Next(col) if next => vec![*col],
            Self::Call(_, arguments) => arguments.iter().flat_map(|one| one.columns(next)).collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn value(&self, columns: &[Vec<f64>], row: usize) -> f64 {
        match self {
            Self::Number(value) => *value,
            Self::Column(col) => columns[*col][row],
            Self::Next(col) => columns[*col][row + 1],
            Self::Call(function, arguments) => {
                let [a, b] = [0, 1].map(|i| arguments.get(i).map_or(0.0, |one| one.value(columns, row)));
                // `min` and the comparisons would hide a NaN.
                if a.is_nan() || b.is_nan() { f64::NAN } else { function(a, b) }
            }
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    /// An expression whose operators bind at least this tightly.
    fn expression(&mut self, least: u8) -> Result<Expression<String>> {
        let mut left = self.operand()?;
        while let Some(&(token, power, function)) = OPERATORS
            .iter()
            .find(|(token, ..)| self.rest.trim_start().starts_with(token))
            .filter(|found| found.1 >= least)
        {
            self.eat(token);
            left = Expression::Call(function, vec![left, self.expression(power + u8::from(power != POWER))?]);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression<String>> {
        if self.eat("-") {
            return Ok(Expression::Call(|a, _| -a, vec![self.expression(POWER)?]));
        }
        if self.eat("+") {
            return self.expression(POWER);
        }
        if self.eat("(") {
            let inner = self.expression(0)?;
            ensure!(self.eat(")"), "a `)` is missing");
            return Ok(inner);
        }
        if self.eat("`") {
            let name =
                self.take(self.rest.find('`').ok_or_else(|| anyhow!("a closing backtick is missing"))?);
            self.eat("`");
            return Ok(Expression::Column(name.to_owned()));
        }
        self.rest = self.rest.trim_start();
        if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            let longest = (1..=self.rest.len().min(40))
                .rev()
                .find_map(|end| Some((end, self.rest.get(..end)?.parse().ok()?)));
            let (length, value) = longest.ok_or_else(|| anyhow!("this is not a number"))?;
            self.take(length);
            return Ok(Expression::Number(value));
        }
        let name = self.take(
            self.rest.find(|c: char| !(c.is_alphanumeric() || "_.".contains(c))).unwrap_or(self.rest.len()),
        );
        ensure!(!name.is_empty(), "a number or a column is missing");
        if self.eat("(") { self.call(&name.to_lowercase()) } else { Ok(Expression::Column(name.to_owned())) }
    }

    fn call(&mut self, name: &str) -> Result<Expression<String>> {
        let mut arguments = vec![self.expression(0)?];
        while self.eat(",") {
            arguments.push(self.expression(0)?);
        }
        ensure!(self.eat(")"), "a `)` is missing");
        match (FUNCTIONS.iter().find(|(own, ..)| *own == name), &arguments[..]) {
            (Some(&(_, count, function)), _) if count == arguments.len() => {
                Ok(Expression::Call(function, arguments))
            }
            (Some((_, count, _)), _) => bail!("`{name}` takes {count} arguments, not {}", arguments.len()),
            (None, [Expression::Column(column)]) if name == "next" => Ok(Expression::Next(column.clone())),
            (None, _) if name == "next" => bail!("`next` takes one column"),
            (None, _) => bail!(hinted(
                format!("there is no function `{name}`"),
                format!("there are `next`, `{}`", FUNCTIONS.map(|(name, ..)| name).join("`, `"))
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// With `x` at 3 and then 5, and `flow rate` at 10.
    fn value(text: &str) -> Result<f64> {
        let find = |name: &str| {
            ["x", "flow rate"].iter().position(|own| *own == name).ok_or_else(|| anyhow!("no {name}"))
        };
        Ok(Expression::parse(text)?.bind(&find, &[], &[])?.value(&[vec![3.0, 5.0], vec![10.0, 0.0]], 0))
    }

    #[test]
    fn formulas_read_as_in_mathematics() {
        for (text, expected) in [
            ("-x^2", -9.0),
            ("-(next(x) - 1)**2 - 1e-1*`flow rate`", -17.0),
            ("2^3^2", 512.0),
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
