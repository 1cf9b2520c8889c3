//! Columns of words. An observation of them becomes a 0 or a 1 for each word, and an action a choice among them.

use super::cells::Cells;
use super::mapping::Mapping;
use super::moments;
use super::numerals::{self, FAULT};
use super::typed::{Cell, Table};
use crate::{Category, ColumnNames, Logs, Spec, Words, limits, listed};
use anyhow::{Result, bail, ensure};
use gelato_base::error::hinted;
use gelato_base::memory;
use std::collections::{BTreeMap, HashMap, HashSet};

/// The most words in one column.
const MOST_WORDS: usize = 100;

/// The words of some columns in the order that they first appear. Until the steps are made, a cell of such a
/// column holds its word's place here.
pub type Vocabularies = BTreeMap<usize, Vec<String>>;

/// What follows the number in a text such as `$12` or `20 °C`.
fn unit_of(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(|c: char| !c.is_alphanumeric());
    let number = rest.trim_end_matches(|c: char| !c.is_ascii_digit());
    (!number.is_empty() && numerals::is_number(number)).then(|| &rest[number.len()..])
}

/// Whether a column holds words and no number. `on` and `off` are words only beside others. Dates, and amounts
/// with their unit, are no words.
pub fn holds_words(table: &Table, col: usize) -> bool {
    let (mut seen, mut words) = (HashSet::new(), Vec::new());
    for cell in table.columns[col].cells() {
        if matches!(cell, Cell::Text(text) if !seen.insert(text)) {
            continue;
        }
        match (cell, table.number(col, cell)) {
            (_, Some(number)) if number.is_nan() => {}
            (Cell::Text(text), Some(_)) if numerals::is_a_switch(text) => {}
            (Cell::Text(text), None) if !numerals::is_number(text) => words.push(text),
            _ => return false,
        }
    }
    let unit = words.iter().find_map(|word| unit_of(word));
    let is_amount_or_date = |word: &&&str| {
        (unit.is_some() && unit_of(word) == unit) || (word.len() >= 8 && moments::looks_like_a_time(word))
    };
    2 * words.iter().filter(is_amount_or_date).count() < words.len()
}

/// Codes columns that share their words, such as an observation and its successor. `settled` are those of
/// other data.
pub fn code(table: &Table, columns: &[usize], settled: &[String]) -> Result<(Vec<String>, Vec<Vec<f64>>)> {
    let (mut words, mut coded) = (Vec::<String>::new(), Vec::new());
    for &col in columns {
        let texts = table.texts(col);
        // Beside codes such as `EU`, `NA` is one too.
        let is_a_code = |text: &str| text.len() == 2 && text.bytes().all(|byte| byte.is_ascii_uppercase());
        let has_codes = texts.iter().chain(settled).any(|text| is_a_code(text) && text != "NA");
        let mut code_of = |row: usize, text: &str| {
            let number = table.number(col, table.columns[col].cell(row));
            let is_a_word = numerals::is_also_a_word(text) || (has_codes && text == "NA");
            match number.filter(|number| number.is_nan()) {
                _ if table.is_listed_as_blank(text) => return Ok(FAULT),
                Some(blank) if !is_a_word => return Ok(blank),
                _ => {}
            }
            // A column of whole numbers with a blank is often written `1.0`.
            let word = number.and(text.strip_suffix(".0")).unwrap_or(text);
            let place = words.iter().position(|own| own.to_lowercase() == word.to_lowercase());
            words.extend(place.is_none().then(|| word.to_owned()));
            ensure!(
                words.len() <= MOST_WORDS,
                hinted(
                    format!("{}: a category has at most {MOST_WORDS} different words", table.place(col, row)),
                    "leave out free text, name an id in `columns.episode`, or group the words into fewer"
                )
            );
            Ok(place.unwrap_or(words.len() - 1) as f64)
        };
        let (mut known, mut codes) = (HashMap::new(), Vec::with_capacity(texts.len()));
        for (row, text) in texts.iter().enumerate() {
            if !known.contains_key(text) {
                known.insert(text, code_of(row, text)?);
            }
            codes.push(known[text]);
        }
        coded.push(codes);
    }
    Ok((words, coded))
}

/// Words in sorted order, each once.
pub fn sorted(mut words: Vec<String>) -> Vec<String> {
    words.sort_by_cached_key(|word| word.to_lowercase());
    words.dedup_by_key(|word| word.to_lowercase());
    words
}

/// The words that a column is coded with in the end, and the place among them of each code that is `used`. They are
/// those of other data where that has settled them.
fn settle(
    cells: &Cells,
    (col, name): (usize, &str),
    used: &mut dyn Iterator<Item = f32>,
    settled: Option<&Vec<String>>,
) -> Result<(Vec<String>, Vec<usize>)> {
    let (own, mut is_used) = (&cells.words[&col], [false; MOST_WORDS]);
    used.for_each(|code| is_used[code as usize] = true);
    let found = || (0..own.len()).filter(|&code| is_used[code]).map(|code| own[code].clone()).collect();
    let words = settled.cloned().unwrap_or_else(|| sorted(found()));
    let place = |(code, word): (usize, &String)| {
        let place = words.iter().position(|known| known.to_lowercase() == word.to_lowercase());
        if place.is_none() && is_used[code] {
            let row = cells.numbers[col].iter().position(|&own| own == code as f64);
            bail!(hinted(
                format!(
                    "{}: `{word:.60}` is not among the words of the pipeline's data",
                    row.map_or_else(|| format!("column `{name}`"), |row| cells.place(row, name))
                ),
                format!(
                    "those are {}; leave such rows out, or train on data that has it",
                    listed(&words, 12)
                )
            ));
        }
        Ok(place.unwrap_or(0))
    };
    let places = own.iter().enumerate().map(place).collect::<Result<_>>()?;
    Ok((words, places))
}

/// Steps with their words coded for good, and what describes them.
pub fn spread(
    mut logs: Logs,
    cells: &Cells,
    mapping: &Mapping,
    names: &[String],
) -> Result<(Logs, Spec, ColumnNames, Words)> {
    let (mut all_names, mut all_words) = (ColumnNames::default(), Words::new());
    let settled = |col: usize| mapping.settled.get(&col);
    let mut spreads = Vec::new();
    for (at, &col) in mapping.obs.iter().enumerate() {
        let column = &names[col];
        if !cells.words.contains_key(&col) {
            all_names.observations.push(column.clone());
            spreads.push(None);
            continue;
        }
        let successors = (0..logs.steps()).filter_map(|step| logs.successor(step));
        let mut used = logs.observations.iter().chain(successors).map(|row| row[at]);
        let (words, places) = settle(cells, (col, column), &mut used, settled(col))?;
        let name = |word: &String| Category { column: column.clone(), word: word.clone() }.name();
        all_names.observations.extend(words.iter().map(name));
        spreads.push(Some((words.len(), places)));
        all_words.insert(column.clone(), words);
    }
    let width = all_names.observations.len();
    if !all_words.is_empty() {
        limits::check_size(logs.steps(), width)?;
        memory::check(memory::NUMBER * (logs.steps() * width) as f64, "a column for each word", "use fewer")?;
        logs = logs.map_observations(width, |row| {
            let mut wide = Vec::with_capacity(width);
            for (&value, spread) in row.iter().zip(&spreads) {
                match spread {
                    Some((count, places)) => {
                        wide.extend((0..*count).map(|at| f32::from(at == places[value as usize])))
                    }
                    None => wide.push(value),
                }
            }
            wide
        });
    }

    let mut levels = vec![Vec::new(); mapping.action.len()];
    for (at, &col) in mapping.action.iter().enumerate() {
        all_names.actions.push(names[col].clone());
        if cells.words.contains_key(&col) {
            let mut used = logs.actions.iter().map(|row| row[at]);
            let (words, places) = settle(cells, (col, &names[col]), &mut used, settled(col))?;
            drop(used);
            for step in 0..logs.steps() {
                let action = &mut logs.actions.row_mut(step)[at];
                *action = places[*action as usize] as f32;
            }
            levels[at] = (0..words.len()).map(|level| level as f32).collect();
            all_words.insert(names[col].clone(), words);
        }
    }
    let spec = match &levels[..] {
        [words] if !words.is_empty() => Spec::discrete(width, Some(words.len())),
        _ => Spec::continuous(width, levels.len(), None).choosing(levels),
    };
    Ok((logs, spec, all_names, all_words))
}
