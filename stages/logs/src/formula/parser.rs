//! Reading a formula's text.
//!
//! The grammar is written here because general evaluators read `-x^2` as `(-x)^2`, as spreadsheets
//! do, and that silently flips the sign of the commonest reward.

use super::{Expression, MAX_PARTS, Operator};
use anyhow::{Result, anyhow, bail, ensure};
use gelato_base::error::hinted;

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

const FUNCTIONS: [(&str, Operator); 9] = [
    ("abs", Operator::Abs),
    ("sqrt", Operator::Sqrt),
    ("exp", Operator::Exp),
    ("log", Operator::Log),
    ("sin", Operator::Sin),
    ("cos", Operator::Cos),
    ("tanh", Operator::Tanh),
    ("min", Operator::Min),
    ("max", Operator::Max),
];

impl Expression<String> {
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(text.chars().count() <= MAX_LENGTH, "the formula is longer than {MAX_LENGTH} characters");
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
        // The right side of the comparison just read. `a <= b <= c` is `a <= b and b <= c`, as in mathematics.
        let mut middle = None;
        while let Some(&(token, power, function)) =
            OPERATORS.iter().find(|(token, ..)| self.sees(token)).filter(|found| found.1 >= least)
        {
            self.rest = &self.rest.trim_start()[token.len()..];
            let right = self.expression(power + u8::from(power != POWER))?;
            let chained = std::mem::replace(&mut middle, function.compares().then(|| right.clone()));
            left = match chained.filter(|_| function.compares()) {
                Some(middle) => Expression::Call(
                    Operator::And,
                    vec![left, Expression::Call(function, vec![middle, right])],
                ),
                None => Expression::Call(function, vec![left, right]),
            };
            ensure!(left.parts() <= MAX_PARTS, "with its chains written out, it has over {MAX_PARTS} parts");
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
            let longest =
                (1..=self.rest.find(|c| !is_in_a_name(c) && !"+-".contains(c)).unwrap_or(self.rest.len()))
                    .rev()
                    .find_map(|end| Some((end, self.rest.get(..end)?.parse().ok()?)));
            let (length, value) = longest.ok_or_else(|| anyhow!("this is not a number"))?;
            ensure!(f64::is_finite(value), "this number is too large");
            self.take(length);
            return Ok(Expression::Number(value));
        }
        let name = self.take(self.rest.find(|c| !is_in_a_name(c)).unwrap_or(self.rest.len()));
        ensure!(!name.is_empty(), "a number or a column is missing");
        if name.eq_ignore_ascii_case("not")
            && self.rest.trim_start().starts_with(|c| is_in_a_name(c) || "(`'\"+-".contains(c))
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
            (Some(&(_, function)), _) => {
                let count = function.arguments();
                ensure!(
                    count == arguments.len(),
                    "`{name}` takes {count} arguments, not {}",
                    arguments.len()
                );
                Ok(Expression::Call(function, arguments))
            }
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
