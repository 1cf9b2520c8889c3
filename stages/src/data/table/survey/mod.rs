//! Guessing what a table's columns are for, as a person who looked through it would.

mod order;

use super::columns::is_index;
use super::mapping::Finder;
use super::numerals::WORD;
use super::{ALL_ROWS, Cells, Decimal, Expression, Missing, Sheet, TableOptions, Wanted, time, workbook};
use crate::data::format::Format;
use crate::data::names::plain;
use anyhow::Result;
use std::collections::{BTreeSet, HashSet};
use std::path::Path;

/// A column is no observation if it lacks a number on this share of the rows that the fullest has one on.
const SPARSE: f64 = 0.2;
/// Fewer rows than this do not show that a column is constant, or counts.
const TELLING_ROWS: usize = 20;
/// Fewer rows than this may well rise throughout, and be no running total.
const TOTAL_ROWS: usize = 200;
/// A column of numbers may hold this many distinct words, which are then taken for blanks.
const ODD_WORDS: usize = 5;
const TIME_WORDS: [&str; 14] = [
    "t",
    "ts",
    "time",
    "timestamp",
    "datetime",
    "date",
    "elapsed",
    "epoch",
    "sec",
    "secs",
    "seconds",
    "minutes",
    "hours",
    "zeit",
];
const CLOCK_NAMES: [&str; 12] = [
    "year",
    "month",
    "week",
    "day",
    "weekday",
    "dayofweek",
    "dayofyear",
    "hour",
    "hourofday",
    "minute",
    "second",
    "date",
];
const COUNTER_WORDS: [&str; 10] =
    ["id", "idx", "index", "step", "timestep", "frame", "episode", "seq", "row", "iteration"];
const REWARD_WORDS: [&str; 5] = ["reward", "rewards", "rew", "returns", "success"];
/// The words that name a flag of the controller's mode, and the flag's value while the controller is in charge.
const MODE_WORDS: [(&str, u8); 3] = [("manual", 0), ("auto", 1), ("automatic", 1)];

/// The settings that would read a table, and why.
pub struct Survey {
    pub options: TableOptions,
    /// What was guessed, each as a sentence.
    pub guesses: Vec<String>,
    /// The columns that are not taken for observations, under each reason.
    pub left_out: Vec<(&'static str, Vec<String>)>,
    /// A flag that seems to tell automatic control from manual, and its value under automatic control.
    pub mode: Option<(String, u8)>,
}

/// Reads a whole table, and completes the `given` options. `None` for a file of another kind.
pub fn survey(path: &Path, given: &TableOptions) -> Result<Option<Survey>> {
    let format = Format::of(path)?;
    if !format.is_table() {
        return Ok(None);
    }
    let mut survey = Survey { options: given.clone(), guesses: Vec::new(), left_out: Vec::new(), mode: None };
    if format == Format::Workbook {
        survey.choose_sheet(path)?;
    }
    survey.find_tags(&*super::open(path, format, &survey.options, ALL_ROWS)?);
    let read = |options: &TableOptions| {
        let sheet = super::open(path, format, options, ALL_ROWS)?;
        let all: Vec<usize> = (0..sheet.names().len()).collect();
        anyhow::Ok((sheet.cells(Wanted { numbers: &all, texts: &[], asides: &[], lenient: true })?, sheet))
    };
    // Where the decimal mark is in doubt, either shows which columns hold numbers.
    let with_a_mark = TableOptions { decimal: Some(Decimal::Point), ..survey.options.clone() };
    let (cells, sheet) = read(&survey.options).or_else(|_| read(&with_a_mark))?;
    survey.guesses.extend(sheet.notes());
    survey.options.columns = survey.options.columns.completed(sheet.names())?;
    survey.find_time(&*sheet, &cells);
    survey.find_episode(sheet.names());
    survey.find_mode(sheet.names(), &cells);
    survey.choose_observations(sheet.names(), &cells)?;
    survey.allow_for_blanks(&*sheet, &cells);
    Ok(Some(survey))
}

/// The words of a name, in lower case.
fn words(name: &str) -> Vec<String> {
    name.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

fn numbers(column: &[f64]) -> Vec<f64> {
    column.iter().copied().filter(|value| value.is_finite()).collect()
}

/// Whether they are a running total, or nearly every one is the one before plus the same amount, or the least one again.
fn counts(values: &[f64]) -> bool {
    let rising = values.windows(2).filter(|pair| pair[1] > pair[0]).count();
    if values.len() >= TOTAL_ROWS && values.is_sorted() && 10 * rising >= 9 * values.len() {
        return true;
    }
    let least = values.iter().copied().fold(f64::INFINITY, f64::min);
    let rises: Vec<f64> =
        values.windows(2).filter(|pair| pair[1] != least).map(|pair| pair[1] - pair[0]).collect();
    let usual = time::usual_interval(values).unwrap_or(f64::NAN);
    let steady = rises.iter().filter(|&&rise| (rise / usual - 1.0).abs() < 0.01).count();
    // A switch rises by 1 from its least value too, but no further.
    let goes_far = values.iter().any(|&value| value > least + 2.5 * usual);
    values.len() >= TELLING_ROWS && goes_far && 10 * steady >= 9 * rises.len()
}

impl Survey {
    fn choose_sheet(&mut self, path: &Path) -> Result<()> {
        let tables = workbook::tables(path, &self.options, super::SAMPLE_ROWS)?;
        if tables.len() > 1 {
            let size = |table: &super::text::Text| {
                table
                    .cells(Wanted { numbers: &[], texts: &[], asides: &[], lenient: true })
                    .map_or(0, |cells| cells.lines.len())
            };
            let best = tables.iter().rev().max_by_key(|table| (table.header.known, size(table)));
            self.options.sheet = best.and_then(|table| table.sheet.clone());
            let names: Vec<&str> = tables.iter().filter_map(|table| table.sheet.as_deref()).collect();
            self.guesses.push(format!("the workbook has tables in the sheets `{}`", names.join("`, `")));
        }
        Ok(())
    }

    fn formula(&self) -> Result<Option<Expression<String>>> {
        self.options.reward.as_deref().map(Expression::parse).transpose()
    }

    fn find_mode(&mut self, names: &[String], cells: &Cells) {
        let as_mode = |(name, column): (&String, &Vec<f64>)| {
            let (words, values) = (words(name), numbers(column));
            let (_, automatic) = MODE_WORDS.iter().find(|(word, _)| words.iter().any(|own| own == word))?;
            let is_flag = values.iter().all(|value| [0.0, 1.0].contains(value));
            let changes = values.contains(&0.0) && values.contains(&1.0);
            (is_flag && changes && !self.options.columns.is_action(name)).then(|| (name.clone(), *automatic))
        };
        self.mode = names.iter().zip(&cells.numbers).find_map(as_mode);
    }

    fn choose_observations(&mut self, names: &[String], cells: &Cells) -> Result<()> {
        if self.options.columns.obs.is_some() {
            return Ok(());
        }
        let (taken, finder, formula) =
            (self.options.columns.recogniser(), Finder::new(names), self.formula()?);
        let in_the_reward: HashSet<String> = formula.iter().flat_map(Expression::names).map(plain).collect();
        let fullest = cells.numbers.iter().map(|column| numbers(column).len()).max().unwrap_or(0);
        let objection = |col: usize| {
            let (name, values) = (plain(&names[col]), numbers(&cells.numbers[col]));
            let has_word = |list: &[&str]| words(&names[col]).iter().any(|word| list.contains(&&word[..]));
            let is_whole = values.iter().all(|value| value.fract() == 0.0);
            let text_cells = cells.numbers[col].iter().filter(|&&value| value == WORD).count();
            Some(match &formula {
                _ if has_word(&REWARD_WORDS) || name == "return" => "rewards",
                Some(Expression::Column(whole)) if plain(whole) == name => "rewards",
                _ if name.strip_prefix("next").is_some_and(|own| !finder.alike(own).is_empty()) => {
                    "next values"
                }
                _ if in_the_reward.contains(&name) => return None,
                _ if self.mode.as_ref().is_some_and(|(own, _)| *own == names[col]) => "the controller's mode",
                _ if text_cells > values.len() => "text",
                _ if (values.len() as f64) <= (1.0 - SPARSE) * fullest as f64 => "often blank",
                _ if values.len() >= TELLING_ROWS && values.iter().all(|&value| value == values[0]) => {
                    "constant"
                }
                _ if is_index(&names[col]) || counts(&values) || (is_whole && has_word(&COUNTER_WORDS)) => {
                    "counters"
                }
                _ if is_whole && CLOCK_NAMES.contains(&&name[..]) => "clocks",
                _ if has_word(&TIME_WORDS) && values.len() >= TELLING_ROWS && values.is_sorted() => "clocks",
                _ => return None,
            })
        };
        let mut observations = Vec::new();
        for col in (0..names.len()).filter(|&col| !taken.mentions(&names[col]) && !names[col].is_empty()) {
            let name = names[col].clone();
            match objection(col)
                .map(|reason| (reason, self.left_out.iter().position(|(own, _)| *own == reason)))
            {
                None => observations.push(name),
                Some((_, Some(at))) => self.left_out[at].1.push(name),
                Some((reason, None)) => self.left_out.push((reason, vec![name])),
            }
        }
        self.options.columns.obs = Some(observations);
        Ok(())
    }

    /// A column that must be used and is mostly empty holds its value. Odd words and other blanks cut the log.
    fn allow_for_blanks(&mut self, sheet: &dyn Sheet, cells: &Cells) {
        let (columns, finder) = (&self.options.columns, Finder::new(sheet.names()));
        let formula = self.formula().ok().flatten();
        let named = [&columns.obs, &columns.exogenous, &columns.action]
            .into_iter()
            .flatten()
            .flatten()
            .map(String::as_str);
        let used =
            named.chain(formula.iter().flat_map(Expression::names)).filter_map(|name| finder.find(name).ok());
        let used: BTreeSet<usize> = used.collect();
        let count = |col: usize, test: fn(f64) -> bool| {
            cells.numbers[col].iter().filter(|&&value| test(value)).count()
        };

        let fullest = used.iter().map(|&col| count(col, f64::is_finite)).max().unwrap_or(0);
        for &col in used.iter().filter(|&&col| 2 * count(col, |value| !value.is_nan()) < fullest) {
            let name = &sheet.names()[col];
            self.guesses
                .push(format!("`{name}` is mostly blank, so it is taken to be logged only when it changes"));
            self.options.hold.push(name.clone());
        }
        let worded: Vec<usize> =
            used.iter().copied().filter(|&col| count(col, |value| value == WORD) > 0).collect();
        if let Ok(texts) = sheet.cells(Wanted { numbers: &[], texts: &worded, asides: &[], lenient: true })
            && texts.lines.len() == cells.lines.len()
        {
            let odd_cells = |&col: &usize| {
                texts.texts[col].iter().zip(&cells.numbers[col]).filter(|(_, value)| **value == WORD)
            };
            let odd: BTreeSet<&String> = worded.iter().flat_map(odd_cells).map(|(text, _)| text).collect();
            if odd.len() <= ODD_WORDS && !odd.iter().any(|word| word.contains(char::is_numeric)) {
                self.options.blanks = odd.into_iter().cloned().collect();
            }
        }
        if used.iter().any(|&col| count(col, f64::is_finite) < cells.lines.len()) {
            self.options.missing = Missing::Split;
        }
    }
}
