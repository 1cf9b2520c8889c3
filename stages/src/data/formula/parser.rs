//! Reading a formula's text.
//!
//! The grammar is written here because general evaluators read `-x^2` as `(-x)^2`, as spreadsheets
//! do, and that silently flips the sign of the commonest reward.

use super::{Expression, Operator};
use crate::error::hinted;
use anyhow::{Result, anyhow, bail, ensure};

const MAX_LENGTH: usize = 1000;

/// Each operator, and how tightly it binds. Longer ones come before their prefixes.
const OPERATORS: [(&str, u8, Operator); 14] = [
    ("or", 1, Operator::Or),
    ("and", 2, Operator::And),
    ("<=", COMPARISON, Operator::LessOrEqual),
    (">=", COMPARISON, Operator::GreaterOrEqual),
    ("==", COMPARISON, Operator::Equal),
    ("!=", COMPARISON, Operator::Unequal),
    ("<", COMPARISON, Operator::Less),
    (">", COMPARISON, Operator::Greater),
    ("+", 4, Operator::Add),
    ("-", 4, Operator::Subtract),
    ("**", POWER, Operator::Power),
    ("^", POWER, Operator::Power),
    ("*", 5, Operator::Multiply),
    ("/", 5, Operator::Divide),
];
const COMPARISON: u8 = 3;
const POWER: u8 = 6;

/// Each function, and how many arguments it takes.
const FUNCTIONS: [(&str, usize, Operator); 9] = [
    ("abs", 1, Operator::Abs),
    ("sqrt", 1, Operator::Sqrt),
    ("exp", 1, Operator::Exp),
    ("log", 1, Operator::Log),
    ("sin", 1, Operator::Sin),
    ("cos", 1, Operator::Cos),
    ("tanh", 1, Operator::Tanh),
    ("min", 2, Operator::Min),
    ("max", 2, Operator::Max),
];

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
}

fn is_in_a_name(c: char) -> bool {
    c.is_alphanumeric() || "_.".contains(c)
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    /// Whether `token` comes next. A word may be in any letter case, and must not be the start of a name.
    fn sees(&self, token: &str) -> bool {
        let Some((start, after)) = self.rest.trim_start().split_at_checked(token.len()) else { return false };
        let runs_on = token.starts_with(char::is_alphabetic) && after.starts_with(is_in_a_name);
        start.eq_ignore_ascii_case(token) && !runs_on
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    /// An expression whose operators bind at least this tightly.
    fn expression(&mut self, least: u8) -> Result<Expression<String>> {
        let mut left = self.operand()?;
        while let Some(&(token, power, function)) =
            OPERATORS.iter().find(|(token, ..)| self.sees(token)).filter(|found| found.1 >= least)
        {
            self.rest = &self.rest.trim_start()[token.len()..];
            left = Expression::Call(function, vec![left, self.expression(power + u8::from(power != POWER))?]);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression<String>> {
        if self.eat("-") {
            return Ok(Expression::Call(Operator::Negate, vec![self.expression(POWER)?]));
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
        if let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) {
            let word = self.take(self.rest.find(quote).ok_or_else(|| anyhow!("a closing quote is missing"))?);
            self.eat(quote);
            return Ok(Expression::Word(word.to_owned()));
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
        let name = self.take(self.rest.find(|c| !is_in_a_name(c)).unwrap_or(self.rest.len()));
        ensure!(!name.is_empty(), "a number or a column is missing");
        if name.eq_ignore_ascii_case("not")
            && self.rest.trim_start().starts_with(|c| is_in_a_name(c) || "(`".contains(c))
        {
            return Ok(Expression::Call(Operator::Not, vec![self.expression(COMPARISON)?]));
        }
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
            (None, [Expression::Column(column)]) if name == "prev" => {
                Ok(Expression::Previous(column.clone()))
            }
            (None, _) if name == "next" || name == "prev" => bail!("`{name}` takes one column"),
            (None, [_] | [_, _]) if name == "sum" => Ok(Expression::Call(Operator::Sum, arguments)),
            (None, _) => bail!(hinted(
                format!("there is no function `{name}`"),
                format!("there are `next`, `prev`, `{}`", FUNCTIONS.map(|(name, ..)| name).join("`, `"))
            )),
        }
    }
}
