//! Guessing what a table's columns are for, as a person who looked through it would. Only `init` guesses.

mod mode;
mod observations;
mod order;
mod tags;

pub use mode::in_a_formula;

use super::columns::words;
use super::mapping::Finder;
use super::typed::{Cell, Table};
use super::{ALL_ROWS, Expression, Missing, SAMPLE_ROWS, TableOptions, categories, long, workbook};
use crate::format::Format;
use crate::{listed, sensors};
use anyhow::Result;
use gelato_base::memory;
use std::collections::BTreeSet;
use std::path::Path;

/// Stands for a cell that holds a word.
const WORD: f64 = f64::INFINITY;
/// A column of numbers may hold this many distinct words, which are then taken for blanks.
const ODD_WORDS: usize = 5;
/// A guess names this many things, and counts the rest.
const NAMED: usize = 12;

/// The settings that would read a table, and why.
pub struct Survey {
    pub options: TableOptions,
    /// What was guessed, each as a sentence.
    pub guesses: Vec<String>,
    /// The columns that are not taken for observations, under each reason.
    pub left_out: Vec<(&'static str, Vec<String>)>,
}

/// A whole table, and the numbers in each of its columns.
struct Contents {
    table: Table,
    /// NaN for a blank, and [`WORD`] for a word.
    numbers: Vec<Vec<f64>>,
}

impl Contents {
    fn new(table: Table) -> Result<Self> {
        let width = table.names.len();
        memory::check(8.0 * (table.rows() * width) as f64, "the whole table", "try a part of it")?;
        let numbers = |col: usize| {
            table.columns[col].cells().map(|cell| table.number(col, cell).unwrap_or(WORD)).collect()
        };
        Ok(Self { numbers: (0..width).map(numbers).collect(), table })
    }

    /// The numbers of a column, without its blanks and words.
    fn values(&self, col: usize) -> Vec<f64> {
        self.numbers[col].iter().copied().filter(|value| value.is_finite()).collect()
    }

    fn count(&self, col: usize, test: fn(f64) -> bool) -> usize {
        self.numbers[col].iter().filter(|&&value| test(value)).count()
    }

    /// Whether its name has one of these words.
    fn is_called(&self, col: usize, list: &[&str]) -> bool {
        words(&self.table.names[col]).iter().any(|word| list.contains(&&word[..]))
    }

    /// The words of a column that would be read as a category, and its cells' codes.
    fn category(&self, col: usize) -> Option<(Vec<String>, Vec<f64>)> {
        categories::holds_words(&self.table, col).then_some(())?;
        let (words, mut codes) = categories::code(&self.table, &[col], &[]).ok()?;
        Some((words, codes.pop()?))
    }
}

/// Reads a whole table, and completes the `given` options. `None` for a file of another kind.
pub fn survey(path: &Path, given: &TableOptions) -> Result<Option<Survey>> {
    let format = Format::of(path)?;
    if !format.is_table() {
        return Ok(None);
    }
    let mut survey = Survey { options: given.clone(), guesses: Vec::new(), left_out: Vec::new() };
    if format == Format::Workbook {
        survey.choose_sheet(path)?;
    }
    let sheet = super::open(path, format, &mut survey.options, ALL_ROWS)?;
    survey.find_tags(&sheet)?;
    let sheet = long::widened(sheet, &mut survey.options, ALL_ROWS)?;
    let contents = Contents::new(sheet.read_all(ALL_ROWS, &survey.options)?)?;
    survey.guesses.splice(0..0, [&sheet.notes[..], &sheet.guesses].concat());
    let is_timed = survey.options.columns.time.is_some();
    survey.options.columns = survey.options.columns.completed(&sheet.names)?;
    let ages = survey.find_order(&contents, is_timed);
    let modes = survey.find_modes(&contents);
    survey.choose_observations(&contents, &sheet, &ages, &modes)?;
    survey.allow_for_words_and_blanks(&contents, &modes);
    Ok(Some(survey))
}

impl Survey {
    fn choose_sheet(&mut self, path: &Path) -> Result<()> {
        let pages = workbook::pages(path, &self.options, SAMPLE_ROWS)?;
        if pages.len() > 1 {
            let names: Vec<&String> = pages.iter().filter_map(|page| page.sheet.as_ref()).collect();
            self.guesses.push(format!("the workbook has tables in the sheets {}", listed(&names, NAMED)));
            let best = pages.iter().rev().max_by_key(|page| (page.header.known, page.records.line_count()));
            self.options.sheet = best.and_then(|page| page.sheet.clone());
        }
        Ok(())
    }

    fn formula(&self) -> Option<Expression<String>> {
        Expression::parse(self.options.reward.as_deref()?).ok()
    }

    /// The places of the columns that the reward mentions.
    fn rewarded(&self, names: &[String]) -> Vec<usize> {
        let (finder, formula) = (Finder::new(names), self.formula());
        formula.iter().flat_map(Expression::names).filter_map(|name| finder.find(name).ok()).collect()
    }

    /// A used column of words is a category, and one that is mostly empty holds its value. Odd words among numbers,
    /// markers such as −9999 and other blanks cut the log.
    fn allow_for_words_and_blanks(&mut self, contents: &Contents, modes: &[usize]) {
        let (columns, table) = (&self.options.columns, &contents.table);
        let finder = Finder::new(&table.names);
        let named = [&columns.obs, &columns.exogenous, &columns.action].into_iter().flatten().flatten();
        let stepped: BTreeSet<usize> = named.filter_map(|name| finder.find(name).ok()).collect();
        let used: BTreeSet<usize> = stepped.iter().copied().chain(self.rewarded(&table.names)).collect();

        let filled = |col: usize| contents.count(col, |value| !value.is_nan());
        let fullest = used.iter().map(|&col| filled(col)).max().unwrap_or(0);
        let (mut odd, mut blanks) = (BTreeSet::new(), BTreeSet::new());
        for col in used.iter().chain(modes).copied().collect::<BTreeSet<_>>() {
            let (name, category) = (&table.names[col], contents.category(col));
            let values = category.as_ref().map_or(&contents.numbers[col], |(_, codes)| codes);
            if 2 * values.iter().filter(|value| !value.is_nan()).count() < fullest {
                self.guesses.push(format!(
                    "`{name}` is mostly blank, so it is taken to be logged only when it changes"
                ));
                self.options.hold.push(name.clone());
            }
            let lacks_numbers = values.iter().any(|value| !value.is_finite());
            match category {
                Some((words, _)) if stepped.contains(&col) => {
                    let words = listed(&categories::sorted(words), NAMED);
                    self.guesses.push(format!("`{name}` holds words, so it is a category: {words}"));
                    self.options.categories.push(name.clone());
                }
                Some(_) => {}
                // Where words outnumber the numbers, they are no odd ones.
                None if contents.count(col, f64::is_finite) < contents.count(col, |value| value == WORD) => {}
                None => odd.extend(table.columns[col].cells().filter_map(|cell| match cell {
                    Cell::Text(word) if table.number(col, cell).is_none() => Some(word),
                    _ => None,
                })),
            }
            // Among prices or doses, 99 and 999 are choices like any other.
            let marker = sensors::familiar_marker(&contents.values(col))
                .filter(|marker| !(0.0..9999.0).contains(marker) && stepped.contains(&col));
            blanks.extend(marker.map(|marker| marker.to_string()));
            if (lacks_numbers || marker.is_some()) && used.contains(&col) {
                self.options.missing = Missing::Split;
            }
        }
        if (1..=ODD_WORDS).contains(&odd.len()) && !odd.iter().any(|word| word.contains(char::is_numeric)) {
            blanks.extend(odd.into_iter().map(str::to_owned));
        }
        if !blanks.is_empty() {
            self.options.blanks = blanks.into_iter().collect();
            self.guesses
                .push(format!("among numbers, {} is taken for a blank", listed(&self.options.blanks, NAMED)));
        }
    }
}
