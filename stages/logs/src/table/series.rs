//! From a table's cells to steps and episodes.

use super::cells::Cells;
use super::mapping::Mapping;
use super::rows::Rows;
use super::{Missing, categories};
use crate::stamp::{Stamp, digest};
use crate::table::Options;
use crate::{Ending, LeftOut, Lines, Loaded, Logs, Marks, limits};
use anyhow::{Context, Result, bail, ensure};
use gelato_base::arrays::Matrix;
use gelato_base::error::hinted;

const SPARSE_HINT: &str = "leave the column out, or list it in `hold` if it is logged only when it changes";

struct Series<'a> {
    cells: &'a Cells,
    mapping: &'a Mapping,
    names: &'a [String],
    rows: usize,
    notes: Vec<String>,
    time_step: Option<f64>,
}

/// Whether a row has the cells that a step needs.
#[derive(Clone, Copy, PartialEq)]
enum Fullness {
    Whole,
    /// It holds only an episode's final observation.
    Closing,
    Blank,
    /// It does not meet `where`, so its cells do not matter.
    Unwanted,
}

pub(super) fn assemble(
    rows: Rows,
    mapping: &Mapping,
    names: &[String],
    options: &Options,
    notes: Vec<String>,
) -> Result<Loaded> {
    let cells = &rows.cells;
    let mut series = Series { cells, mapping, names, rows: rows.count(), notes, time_step: rows.time_step };
    let endings = series.endings(&rows, options)?;
    let (fullness, missing_cells) = series.fullness(&rows, &endings, options.table.missing)?;
    let (logs, steps) = series.steps(&endings, &fullness)?;
    if let Some(sparse) = series.sparse_column() {
        let learnable =
            options.ignore_rewards || (0..logs.steps()).any(|step| logs.successor(step).is_some());
        ensure!(learnable, hinted(format!("{sparse}, so no whole row follows another"), SPARSE_HINT));
        series.notes.push(format!("{sparse}; {SPARSE_HINT}"));
    }
    if let Some(condition) = mapping.condition.as_ref().filter(|_| logs.steps() == 0) {
        bail!(
            "no two successive rows meet `where`, which is `{}`, so none makes a whole step",
            condition.text
        );
    }
    ensure!(logs.steps() > 0, "no row of the table makes a whole step");
    let lines = series.account(&logs, &steps, &fullness);
    series.notes.extend(lines.notes(cells.unit));
    let mut step_of_row = vec![None; rows.in_the_file];
    steps.iter().enumerate().for_each(|(step, &row)| step_of_row[rows.places[row]] = Some(step));

    let stamp = |&row: &usize| {
        let time = rows.written_times.get(row)?;
        // A row with no time is at no moment that another source could share.
        let own = time.is_nan().then_some(cells.lines[row].0);
        Some(Stamp { moment: digest((rows.series[row], time.to_bits(), own)), lines: cells.lines[row] })
    };
    let stamps = steps.iter().filter_map(stamp).collect();
    let (logs, spec, own_names, words) = categories::spread(logs, cells, mapping, names)?;
    let time_unit = mapping.time.zip(rows.times.as_ref()).and_then(|(col, times)| times.unit(&names[col]));
    Ok(Loaded {
        notes: series.notes,
        names: Some(own_names),
        words,
        stamps,
        time_step: series.time_step,
        time_unit: time_unit.or(rows.time_unit),
        missing_cells,
        step_of_row: Some(step_of_row),
        baseline: rows.baseline.as_ref().map(|met| steps.iter().map(|&row| met[row]).collect()),
        row_times: rows.labels,
        lines: Some(lines),
        marks: Some(Marks {
            flags: [mapping.terminal, mapping.timeout, mapping.done].iter().any(Option::is_some),
            successors: !mapping.next_obs.is_empty(),
        }),
        ..Loaded::new(logs, spec, "table")
    })
}

impl Series<'_> {
    fn blanks(&self, columns: &[usize], row: usize) -> usize {
        self.cells.blanks(columns, row)
    }

    fn values(&self, columns: &[usize], row: usize) -> Vec<f32> {
        columns.iter().map(|&col| self.cells.numbers[col][row] as f32).collect()
    }

    fn endings(&mut self, rows: &Rows, options: &Options) -> Result<Vec<Ending>> {
        let mapping = self.mapping;
        let mut flags = rows.flags(mapping, self.names)?;
        let ends = rows.ends(&flags);
        let cuts = flags.cuts.get_or_insert_default();
        if let Some((col, times)) = mapping.time.zip(rows.times.as_ref()) {
            let (gaps, usual) =
                times.gaps(&|row| !ends[row], &self.names[col], options.table.max_gap, &mut self.notes)?;
            self.time_step = usual;
            cuts.iter_mut().zip(gaps).for_each(|(cut, gap)| *cut |= gap);
        }
        // Numbered episodes are believed, whatever their length.
        let step_limit = options.step_limit.filter(|_| mapping.episode.is_none());
        let mut endings = flags.endings(self.rows, step_limit, &mut self.notes);
        // After the step limit, which counts the rows that are left out too.
        for row in (1..self.rows).filter(|&row| rows.is_kept(row - 1) && !rows.is_kept(row)) {
            if endings[row - 1] == Ending::Continues {
                endings[row - 1] = Ending::Timeout;
            }
        }
        Ok(endings)
    }

    /// Which rows have every cell that a step needs, and how many cells are missing.
    fn fullness(
        &mut self,
        rows: &Rows,
        endings: &[Ending],
        missing: Missing,
    ) -> Result<(Vec<Fullness>, usize)> {
        let Mapping { obs, action, next_obs, .. } = self.mapping;
        let all = self.mapping.numbers();
        let (mut fullness, mut counts) = (vec![Fullness::Whole; self.rows], vec![0; self.names.len()]);
        (0..self.rows).filter(|&row| !rows.is_kept(row)).for_each(|row| fullness[row] = Fullness::Unwanted);
        for row in (0..self.rows).filter(|&row| rows.is_kept(row) && self.blanks(&all, row) > 0) {
            let last = endings[row] != Ending::Continues || row + 1 == self.rows;
            // An episode may close with a row that holds only its final observation, and its last
            // step may lack a successor.
            let closing = self.blanks(obs, row) == 0 && self.blanks(action, row) == action.len();
            let lacks_only_a_successor =
                [next_obs, &all].map(|columns| self.blanks(columns, row)) == [next_obs.len(); 2];
            if last && closing {
                fullness[row] = Fullness::Closing;
            } else if !(last && lacks_only_a_successor) {
                for &col in all.iter().filter(|&&col| self.blanks(&[col], row) > 0) {
                    ensure!(missing == Missing::Split, self.blank_cell(row, col));
                    counts[col] += 1;
                }
                fullness[row] = Fullness::Blank;
            }
        }
        let count = counts.iter().sum();
        if let Some(worst) = (0..counts.len()).max_by_key(|&col| counts[col]).filter(|_| count > 0) {
            let dropped = fullness.iter().filter(|&&row| row == Fullness::Blank).count();
            self.notes.push(format!(
                "{count} blank cells: the log is cut around the {dropped} rows that hold them; `{}` has the most, {}",
                self.names[worst], counts[worst]
            ));
        }
        Ok((fullness, count))
    }

    fn blank_cell(&self, row: usize, col: usize) -> gelato_base::error::Hinted {
        let split = "set `missing = \"split\"` to cut the log around such rows";
        let hint = self
            .sparse_column()
            .map_or(split.to_owned(), |sparse| format!("{sparse}: {SPARSE_HINT}; or {split}"));
        hinted(format!("{}: the cell is blank or NaN", self.cells.place(row, &self.names[col])), hint)
    }

    /// Names the column that is blank most often, if that is on at least half of many rows.
    fn sparse_column(&self) -> Option<String> {
        let blanks =
            |col: usize| (self.cells.numbers[col].iter().filter(|value| value.is_nan()).count(), col);
        let (count, col) = self.mapping.numbers().into_iter().map(blanks).max()?;
        (2 * count >= self.rows.max(20))
            .then(|| format!("`{}` is blank on {}% of the rows", self.names[col], 100 * count / self.rows))
    }

    /// The file's lines, once those of every row are counted too.
    fn account(&self, logs: &Logs, steps: &[usize], fullness: &[Fullness]) -> Lines {
        let mut is_read = vec![false; self.rows + 1];
        for (step, &row) in steps.iter().enumerate() {
            is_read[row] = true;
            let next =
                fullness.get(row + 1).filter(|next| matches!(next, Fullness::Whole | Fullness::Closing));
            is_read[row + 1] |= next.is_some()
                && !logs.continues(step)
                && logs.successor(step) == Some(&self.values(&self.mapping.obs, row + 1));
        }
        let mut lines = self.cells.ledger.clone();
        for (row, &(line, span)) in self.cells.lines.iter().enumerate() {
            match fullness[row] {
                _ if is_read[row] => lines.read += span,
                Fullness::Blank => lines.leave_out(LeftOut::Blank, line, span),
                Fullness::Unwanted => lines.leave_out(LeftOut::Where, line, span),
                Fullness::Whole | Fullness::Closing => lines.leave_out(LeftOut::Alone, line, span),
            }
        }
        lines
    }

    /// The steps, and the row of each.
    fn steps(&self, endings: &[Ending], fullness: &[Fullness]) -> Result<(Logs, Vec<usize>)> {
        let Mapping { obs, action, next_obs, reward, .. } = self.mapping;
        let needed_next = reward.columns(true);
        let leads_on = |row: usize, columns: &[usize]| {
            endings[row] == Ending::Continues && row + 1 < self.rows && self.blanks(columns, row + 1) == 0
        };
        // A row with nothing after it is no step if its reward depends on what comes next.
        let is_step = |row: usize| {
            fullness[row] == Fullness::Whole && (needed_next.is_empty() || leads_on(row, &needed_next))
        };
        let rows: Vec<usize> = (0..self.rows).filter(|&row| is_step(row)).collect();

        let ending = |&row: &usize| match endings[row] {
            Ending::Continues if row + 1 < self.rows && !is_step(row + 1) => {
                Ending::new(endings[row + 1] == Ending::Terminal && self.blanks(obs, row + 1) == 0, true)
            }
            other => other,
        };
        let reward = |&row: &usize| {
            let has_previous = row > 0 && endings[row - 1] == Ending::Continues && is_step(row - 1);
            let value = limits::check_value(reward.value(&self.cells.numbers, row, has_previous));
            value.with_context(|| format!("`reward`, on {} {}", self.cells.unit, self.cells.lines[row].0))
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
        Ok((logs, rows))
    }
}
