//! The numbers in the columns that the steps and the conditions read.

use super::categories::{self, Vocabularies};
use super::mapping::{Mapping, WordTest};
use super::numerals;
use super::typed::Table;
use crate::{Lines, limits};
use anyhow::{Context, Result, ensure};
use gelato_base::error::hinted;

const BLANK_OR_CATEGORY: &str = "if it stands for a blank, list it in `blanks` and set `missing = \"split\"`; if the \
                                 column holds categories, list it in `categories`";

pub struct Cells {
    /// By their places in the table, and then one for each comparison with a word. A blank is NaN. The columns that
    /// are not read are empty.
    pub numbers: Vec<Vec<f64>>,
    pub words: Vocabularies,
    /// Each row's number, as the user's own tools count, and how many lines it takes.
    pub lines: Vec<(usize, usize)>,
    /// What those tools call a row.
    pub unit: &'static str,
    pub ledger: Lines,
}

impl Cells {
    pub fn new(table: &Table, mapping: &Mapping) -> Result<Self> {
        let (width, amounts) = (table.names.len(), mapping.amounts());
        let mut cells = Self {
            numbers: vec![Vec::new(); width],
            words: Vocabularies::new(),
            lines: table.lines.clone(),
            unit: table.unit,
            ledger: table.ledger.clone(),
        };
        let twins = mapping.next_obs.iter().copied().map(Some).chain(std::iter::repeat(None));
        for (&col, twin) in mapping.obs.iter().chain(&mapping.action).zip(twins) {
            let is_listed = mapping.categories.contains(&col) || mapping.settled.contains_key(&col);
            let is_amount = amounts.binary_search(&col).is_ok();
            ensure!(
                !(is_listed && is_amount),
                hinted(
                    format!("`{}` holds categories, and a formula computes with it", table.names[col]),
                    format!("compare it with a quoted word, as in `== '{:.60}'`", table.text(col, 0))
                )
            );
            if is_listed || (!is_amount && categories::holds_words(table, col)) {
                let columns: Vec<usize> = [col].into_iter().chain(twin).collect();
                let (words, coded) =
                    categories::code(table, &columns, mapping.settled.get(&col).map_or(&[], Vec::as_slice))?;
                for (col, codes) in columns.into_iter().zip(coded) {
                    cells.words.insert(col, words.clone());
                    cells.numbers[col] = codes;
                }
            }
        }
        let as_a_word =
            |word: &str| format!("compare the column with a quoted word, as in `== '{word:.60}'`");
        for col in mapping.numbers().into_iter().filter(|col| *col < width && !cells.words.contains_key(col))
        {
            let cure = |word: &str| match categories::holds_words(table, col) {
                true => as_a_word(word),
                false => BLANK_OR_CATEGORY.to_owned(),
            };
            cells.numbers[col] = table.numbers(col, &cure)?;
            for (row, &value) in cells.numbers[col].iter().enumerate().filter(|(_, value)| !value.is_nan()) {
                limits::check_value(value).with_context(|| table.place(col, row))?;
            }
        }
        for condition in mapping.conditions() {
            for col in condition.columns().filter(|&col| col < width) {
                if cells.numbers[col].is_empty() {
                    let numbers = table.numbers(col, &as_a_word);
                    cells.numbers[col] = numbers.with_context(|| format!("in `{}`", condition.setting))?;
                }
            }
        }
        let tested: Vec<_> =
            mapping.tests.iter().map(|test| cells.tested(table, test, &mapping.tests)).collect();
        cells.numbers.extend(tested);
        Ok(cells)
    }

    /// 1 where a column holds a word, and else 0 or a blank.
    fn tested(&self, table: &Table, &WordTest { col, ref word }: &WordTest, all: &[WordTest]) -> Vec<f64> {
        if let Some(words) = self.words.get(&col) {
            let wanted = words.iter().position(|own| own.to_lowercase() == *word);
            let test =
                |&code: &f64| if code.is_nan() { code } else { f64::from(Some(code as usize) == wanted) };
            return self.numbers[col].iter().map(test).collect();
        }
        let test = |(row, cell)| {
            let text = table.text(col, row).to_lowercase();
            // A word such as `Shutdown` is a blank, unless a formula asks for it.
            let is_asked_for = all.iter().any(|other| other.word == text);
            let blank = table.number(col, cell).filter(|number| number.is_nan() && !is_asked_for);
            let is_a_word = text == numerals::NONE && !table.is_listed_as_blank(&text);
            blank.filter(|_| !is_a_word).unwrap_or(f64::from(text == *word))
        };
        table.columns[col].cells().enumerate().map(test).collect()
    }

    /// The same columns, with no rows.
    pub fn emptied(&self) -> Self {
        let (numbers, words) = (vec![Vec::new(); self.numbers.len()], self.words.clone());
        Self { numbers, words, lines: Vec::new(), unit: self.unit, ledger: self.ledger.clone() }
    }

    pub fn place(&self, row: usize, column: &str) -> String {
        format!("{} {}, column `{column}`", self.unit, self.lines[row].0)
    }

    pub fn blanks(&self, columns: &[usize], row: usize) -> usize {
        columns.iter().filter(|&&col| self.numbers[col][row].is_nan()).count()
    }
}
