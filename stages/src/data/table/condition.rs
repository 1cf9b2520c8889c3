//! The conditions `where` and `baseline`: which rows of a table meet them.

use super::mapping::Finder;
use super::{Cells, Decimal, Expression, numerals};
use crate::data::formula::Operator;
use crate::error::hinted;
use anyhow::{Context, Result, bail};

/// What a condition asks of a column.
#[derive(Clone, PartialEq)]
struct Term {
    col: usize,
    /// Whether the cell holds this word, which is in lower case. With none, the cell's number.
    word: Option<String>,
}

pub struct Condition {
    /// The name of its setting.
    setting: &'static str,
    pub text: String,
    /// Its columns are places in `terms`.
    formula: Expression<usize>,
    terms: Vec<Term>,
}

impl Condition {
    pub fn new(setting: &'static str, text: &str, finder: &Finder) -> Result<Self> {
        let mut terms = Vec::new();
        let formula = bind(&Expression::parse(text)?, finder, &mut terms);
        let formula = formula.with_context(|| format!("in `{setting}`"))?;
        Ok(Self { setting, text: text.to_owned(), formula, terms })
    }

    /// The columns that it reads, as text.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.terms.iter().map(|term| term.col)
    }

    /// Whether each row meets it, or `None` where a cell that it reads is blank. `ends` says which rows end an
    /// episode, beyond which `prev` and `next` do not look.
    pub fn test(
        &self,
        cells: &Cells,
        ends: &[bool],
        names: &[String],
        blanks: &[String],
    ) -> Result<Vec<Option<bool>>> {
        let column = |term| self.values(term, cells, names, blanks);
        let values = self.terms.iter().map(column).collect::<Result<Vec<_>>>();
        let values = values.with_context(|| format!("in `{}`", self.setting))?;
        let of_row = |row: usize| {
            let value = self.formula.evaluate(&|mention| match *mention {
                Expression::Previous(term) if row > 0 && !ends[row - 1] => values[term][row - 1],
                Expression::Next(term) if row + 1 < ends.len() && !ends[row] => values[term][row + 1],
                _ => values[*mention.column().expect("a mention has a column")][row],
            });
            (!value.is_nan()).then_some(value != 0.0)
        };
        Ok((0..ends.len()).map(of_row).collect())
    }

    /// Names a column of the condition that is empty on most rows, and says what to do about it.
    pub fn sparse_column(&self, cells: &Cells, names: &[String]) -> Option<String> {
        let empty = |col: usize| cells.texts[col].iter().filter(|cell| numerals::is_blank(cell)).count();
        let (count, col) = self.columns().map(|col| (empty(col), col)).max()?;
        (2 * count > cells.lines.len()).then(|| {
            format!(
                "`{}` is blank on {}% of the rows, which so do not meet `{}`; list it in `hold` if it is logged \
                 only when it changes",
                names[col],
                100 * count / cells.lines.len(),
                self.setting
            )
        })
    }

    /// A term's value on each row. It is NaN where the cell is blank.
    fn values(&self, term: &Term, cells: &Cells, names: &[String], blanks: &[String]) -> Result<Vec<f64>> {
        let markers = numerals::markers(blanks);
        // The table's decimal mark is found from other columns, which may have no fractions.
        let number = |cell: &str| {
            let marks = [cells.decimal, Decimal::Point, Decimal::Comma];
            match marks.into_iter().find_map(|mark| numerals::parse(cell, mark)) {
                Some(number) if markers.contains(&(number as f32)) => Some(f64::NAN),
                None if blanks.iter().any(|blank| blank.trim().eq_ignore_ascii_case(cell)) => Some(f64::NAN),
                found => found,
            }
        };
        let value = |(row, cell): (usize, &String)| {
            let cell = cell.trim();
            let Some(word) = &term.word else {
                return number(cell).with_context(|| {
                    hinted(
                        format!("{}: `{cell:.60}` is not a number", cells.place(row, &names[term.col])),
                        format!("compare the column with a quoted word, as in `== '{cell:.60}'`"),
                    )
                });
            };
            // A word such as `Shutdown` is a blank, unless the condition asks for it.
            let lowered = cell.to_lowercase();
            let is_asked_for = self.terms.iter().any(|other| other.word.as_ref() == Some(&lowered));
            let is_blank = !is_asked_for && number(cell).is_some_and(f64::is_nan);
            Ok(if is_blank { f64::NAN } else { f64::from(lowered == *word) })
        };
        cells.texts[term.col].iter().enumerate().map(value).collect()
    }
}

/// Puts a term in the place of each mention of a column, and of each comparison of one with a word.
fn bind(formula: &Expression<String>, finder: &Finder, terms: &mut Vec<Term>) -> Result<Expression<usize>> {
    use Expression::{Call, Number, Word};
    match formula {
        Number(value) => Ok(Number(*value)),
        Word(word) => bail!("`'{word}'` must be compared with a column, by `==` or `!=`"),
        Call(Operator::Sum, _) => bail!(crate::data::formula::MISPLACED_SUM),
        Call(operator, arguments) => match (operator, &arguments[..]) {
            (Operator::Equal | Operator::Unequal, [mention, Word(word)] | [Word(word), mention])
                if mention.column().is_some() =>
            {
                let holds_it = term(mention, Some(word.trim().to_lowercase()), finder, terms)?;
                Ok(Call(*operator, vec![holds_it, Number(1.0)]))
            }
            (Operator::Equal | Operator::Unequal, [Expression::Column(left), Expression::Column(right)])
                if finder.find(left).is_ok() && finder.alike(right).is_empty() =>
            {
                bail!(hinted(
                    format!("there is no column `{right}`"),
                    format!("if it is a word in the column `{left}`, put it in quotes: `'{right}'`")
                ))
            }
            _ => {
                let arguments = arguments.iter().map(|one| bind(one, finder, terms));
                Ok(Call(*operator, arguments.collect::<Result<_>>()?))
            }
        },
        mention => term(mention, None, finder, terms),
    }
}

fn term(
    mention: &Expression<String>,
    word: Option<String>,
    finder: &Finder,
    terms: &mut Vec<Term>,
) -> Result<Expression<usize>> {
    let term = Term { col: finder.find(mention.column().expect("a mention has a column"))?, word };
    let place = terms.iter().position(|known| *known == term).unwrap_or_else(|| {
        terms.push(term);
        terms.len() - 1
    });
    Ok(match mention {
        Expression::Next(_) => Expression::Next(place),
        Expression::Previous(_) => Expression::Previous(place),
        _ => Expression::Column(place),
    })
}
