//! Where a table's own columns say that an episode ends.

use super::mapping::Mapping;
use super::rows::Rows;
use crate::Flags;
use anyhow::{Result, ensure};

impl Rows {
    /// Whether the next row is of another episode or another environment.
    fn is_cut_after(&self, row: usize) -> bool {
        row + 1 < self.count()
            && (self.series[row], self.lanes[row]) != (self.series[row + 1], self.lanes[row + 1])
    }

    pub fn flags(&self, mapping: &Mapping, names: &[String]) -> Result<Flags> {
        let [terminals, timeouts, dones] = [mapping.terminal, mapping.timeout, mapping.done]
            .map(|col| col.map(|col| self.flag_column(col, &names[col])).transpose());
        let cuts = (0..self.count()).map(|row| self.is_cut_after(row)).collect();
        Ok(Flags { terminals: terminals?, timeouts: timeouts?, dones: dones?, cuts: Some(cuts) })
    }

    /// Whether any of those marks stands on each row.
    pub fn ends(&self, flags: &Flags) -> Vec<bool> {
        let marks = [&flags.terminals, &flags.timeouts, &flags.dones, &flags.cuts];
        (0..self.count()).map(|row| marks.into_iter().flatten().any(|marks| marks[row])).collect()
    }

    fn flag_column(&self, col: usize, name: &str) -> Result<Vec<bool>> {
        let flag = |(row, &value): (usize, &f64)| {
            ensure!(
                value.is_nan() || value == 0.0 || value == 1.0,
                "{}: {value} is not a flag, which is 0 or 1",
                self.cells.place(row, name)
            );
            Ok(value == 1.0)
        };
        self.cells.numbers[col].iter().enumerate().map(flag).collect()
    }

    /// A flag that stays set until the last row of a numbered episode ends it there, once.
    pub fn end_episodes_once(&mut self, mapping: &Mapping, names: &[String], notes: &mut Vec<String>) {
        let flags = [mapping.terminal, mapping.timeout, mapping.done];
        for col in flags.into_iter().flatten().filter(|_| mapping.episode.is_some()) {
            let (mut stays_set, mut cleared) = (true, 0);
            for row in (0..self.count()).rev() {
                let is_last = row + 1 == self.count() || self.is_cut_after(row);
                let flag = &mut self.cells.numbers[col][row];
                stays_set = (stays_set || is_last) && *flag == 1.0;
                if stays_set && !is_last {
                    (*flag, cleared) = (0.0, cleared + 1);
                }
            }
            if cleared > 0 {
                notes.push(format!(
                    "`{}` is set on {cleared} rows before the last of their episodes, and only the last counts",
                    names[col]
                ));
            }
        }
    }
}
