//! From a table's cells to steps and episodes.

use super::columns::{Mapping, is_index};
use super::{Cells, Missing, TableOptions, numerals, time};
use crate::arrays::Matrix;
use crate::data::{ColumnNames, Ending, Flags, Loaded, Logs, Spec, limits};
use crate::error::hinted;
use anyhow::{Context, Result, bail, ensure};
use std::collections::HashSet;

/// A lone action column of whole numbers below this is taken for a choice among them.
const FEW_CHOICES: f32 = 10.0;

struct Series<'a> {
    cells: &'a Cells,
    mapping: &'a Mapping,
    names: &'a [String],
    rows: usize,
    notes: Vec<String>,
    time_step: Option<f64>,
}

pub(super) fn assemble(
    cells: &Cells,
    mapping: &Mapping,
    names: &[String],
    options: &TableOptions,
    step_limit: Option<usize>,
) -> Result<Loaded> {
    let mut series =
        Series { cells, mapping, names, rows: cells.lines.len(), notes: Vec::new(), time_step: None };
    ensure!(series.rows > 0, "the table has no rows below its header");
    for col in mapping.numbers() {
        for (row, &value) in cells.numbers[col].iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            limits::check_value(value).with_context(|| cells.place(row, &names[col]))?;
        }
    }
    let endings = series.endings(options, step_limit)?;
    let (whole, missing_cells) = series.whole_rows(&endings, options.missing)?;
    let (logs, is_step) = series.steps(&endings, &whole)?;

    let used = [mapping.numbers(), mapping.texts()].concat();
    let unused_columns: Vec<String> = (0..names.len())
        .filter(|col| !used.contains(col) && !is_index(&names[*col]))
        .map(|col| names[col].clone())
        .collect();
    if !unused_columns.is_empty() {
        series.notes.push(format!("columns left unused: `{}`", unused_columns.join("`, `")));
    }
    let choices = logs.actions.values();
    let discrete = mapping.action.len() == 1
        && choices.iter().all(|a| a.fract() == 0.0 && (0.0..FEW_CHOICES).contains(a))
        && choices.iter().any(|&a| a != choices[0]);
    let spec = if discrete {
        Spec::discrete(mapping.obs.len(), None)
    } else {
        Spec::continuous(mapping.obs.len(), mapping.action.len(), None)
    };
    let [observations, actions] = [&mapping.obs, &mapping.action]
        .map(|columns| columns.iter().map(|&col| names[col].clone()).collect());
    Ok(Loaded {
        notes: series.notes,
        names: Some(ColumnNames { observations, actions }),
        time_step: series.time_step,
        unused_columns,
        missing_cells,
        is_step: Some(is_step),
        ..Loaded::new(logs, spec, "table")
    })
}

impl Series<'_> {
    fn blanks(&self, columns: &[usize], row: usize) -> usize {
        columns.iter().filter(|&&col| self.cells.numbers[col][row].is_nan()).count()
    }

    fn values(&self, columns: &[usize], row: usize) -> Vec<f32> {
        columns.iter().map(|&col| self.cells.numbers[col][row] as f32).collect()
    }

    fn flags(&self, col: usize) -> Result<Vec<bool>> {
        let flag = |(row, &value): (usize, &f64)| {
            ensure!(
                value.is_nan() || value == 0.0 || value == 1.0,
                "{}: {value} is not a flag, which is 0 or 1",
                self.cells.place(row, &self.names[col])
            );
            Ok(value == 1.0)
        };
        self.cells.numbers[col].iter().enumerate().map(flag).collect()
    }

    /// Whether another episode number follows each row. A blank keeps the number above it.
    fn renumberings(&self, col: usize) -> Result<Vec<bool>> {
        let (ids, mut seen, mut returning) = (&self.cells.texts[col], HashSet::new(), None);
        let (mut changes, mut current) = (vec![false; self.rows], None);
        for (row, id) in ids.iter().enumerate().filter(|(_, id)| !numerals::is_blank(id)) {
            if let Some(last) = current.replace(id).filter(|&last| last != id) {
                changes[row - 1] = true;
                seen.insert(last);
                returning = returning.or(seen.contains(id).then_some(row));
            }
        }
        let shuffled = self.mapping.next_obs.is_empty()
            && 3 * changes.iter().filter(|&&change| change).count() > self.rows;
        if let Some(row) = returning.filter(|_| shuffled) {
            bail!(hinted(
                format!(
                    "{}: episode `{}` comes back after others",
                    self.cells.place(row, &self.names[col]),
                    ids[row]
                ),
                "sort the rows by episode, and then by time"
            ));
        }
        Ok(changes)
    }

    fn endings(&mut self, options: &TableOptions, step_limit: Option<usize>) -> Result<Vec<Ending>> {
        let mapping = self.mapping;
        let [terminals, timeouts, dones] = [mapping.terminal, mapping.timeout, mapping.done]
            .map(|col| col.map(|col| self.flags(col)).transpose());
        let mut flags = Flags {
            terminals: terminals?,
            timeouts: timeouts?,
            dones: dones?,
            cuts: mapping.episode.map(|col| self.renumberings(col)).transpose()?,
        };
        if let Some(col) = mapping.time {
            let marks = [&flags.terminals, &flags.timeouts, &flags.dones, &flags.cuts];
            let marked = |row: usize| marks.iter().copied().flatten().any(|marks| marks[row]);
            let times = time::read(self.cells, col, &self.names[col], options)?;
            let (gaps, usual) =
                time::gaps(&times, &|row| !marked(row), &self.names[col], options, &mut self.notes)?;
            self.time_step = usual;
            flags.cuts = Some(
                (0..self.rows)
                    .map(|row| gaps[row] || flags.cuts.as_ref().is_some_and(|cuts| cuts[row]))
                    .collect(),
            );
        }
        // Numbered episodes are believed, whatever their length.
        Ok(flags.endings(self.rows, step_limit.filter(|_| mapping.episode.is_none()), &mut self.notes))
    }

    /// Which rows have every cell that a step needs, and how many cells are missing.
    fn whole_rows(&mut self, endings: &[Ending], missing: Missing) -> Result<(Vec<bool>, usize)> {
        let Mapping { obs, action, next_obs, .. } = self.mapping;
        let all = self.mapping.numbers();
        let (mut whole, mut count, mut dropped) = (vec![true; self.rows], 0, 0);
        for row in (0..self.rows).filter(|&row| self.blanks(&all, row) > 0) {
            let last = endings[row] != Ending::Continues || row + 1 == self.rows;
            // An episode may close with a row that holds only its final observation, and its last
            // step may lack a successor.
            let closing = self.blanks(obs, row) == 0 && self.blanks(action, row) == action.len();
            if last && closing {
                whole[row] = false;
            } else if !(last
                && self.blanks(next_obs, row) == next_obs.len()
                && self.blanks(&all, row) == next_obs.len())
            {
                if missing == Missing::Error {
                    let col =
                        all.iter().find(|&&col| self.blanks(&[col], row) > 0).expect("the row has a blank");
                    bail!(hinted(
                        format!("{}: the cell is blank or NaN", self.cells.place(row, &self.names[*col])),
                        "set `missing = \"split\"` to cut the log around such rows"
                    ));
                }
                (whole[row], count, dropped) = (false, count + self.blanks(&all, row), dropped + 1);
            }
        }
        if count > 0 {
            self.notes.push(format!(
                "{count} blank cells: the log is cut around the {dropped} rows that hold them"
            ));
        }
        Ok((whole, count))
    }

    /// The steps, and which rows they are.
    fn steps(&self, endings: &[Ending], whole: &[bool]) -> Result<(Logs, Vec<bool>)> {
        let Mapping { obs, action, next_obs, reward, .. } = self.mapping;
        let needed_next = reward.columns(true);
        let leads_on = |row: usize, columns: &[usize]| {
            endings[row] == Ending::Continues && row + 1 < self.rows && self.blanks(columns, row + 1) == 0
        };
        // A row with nothing after it is no step if its reward depends on what comes next.
        let is_step = |row: usize| whole[row] && (needed_next.is_empty() || leads_on(row, &needed_next));
        let rows: Vec<usize> = (0..self.rows).filter(|&row| is_step(row)).collect();
        ensure!(!rows.is_empty(), "no row of the table makes a whole step");

        let ending = |&row: &usize| match endings[row] {
            Ending::Continues if row + 1 < self.rows && !is_step(row + 1) => {
                Ending::new(endings[row + 1] == Ending::Terminal && self.blanks(obs, row + 1) == 0, true)
            }
            other => other,
        };
        let reward = |&row: &usize| {
            let value = limits::check_value(reward.value(&self.cells.numbers, row));
            value.with_context(|| format!("`reward`, on {} {}", self.cells.unit, self.cells.lines[row]))
        };
        let [observations, actions] = [obs, action].map(|columns| {
            Matrix::from_rows(columns.len(), rows.iter().map(|&row| self.values(columns, row)))
        });
        let mut logs = Logs::new(
            observations,
            actions,
            rows.iter().map(reward).collect::<Result<_>>()?,
            rows.iter().map(ending).collect(),
        );
        for (step, &row) in rows.iter().enumerate() {
            if !next_obs.is_empty() && self.blanks(next_obs, row) == 0 {
                logs.set_successor(step, &self.values(next_obs, row));
            } else if !logs.continues(step) && leads_on(row, obs) {
                logs.set_successor(step, &self.values(obs, row + 1));
            }
        }
        Ok((logs, (0..self.rows).map(is_step).collect()))
    }
}
