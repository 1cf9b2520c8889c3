//! Where a table's own columns say that an episode ends.

use super::mapping::Mapping;
use super::numerals;
use super::rows::Rows;
use crate::data::Flags;
use anyhow::{Result, ensure};

impl Rows {
    /// Its flags, with a cut wherever another episode's number or another environment follows.
    pub fn flags(&self, mapping: &Mapping, names: &[String]) -> Result<Flags> {
        let [terminals, timeouts, dones] = [mapping.terminal, mapping.timeout, mapping.done]
            .map(|col| col.map(|col| self.flag_column(col, &names[col])).transpose());
        let mut cuts =
            mapping.episode.map_or_else(|| vec![false; self.count()], |col| self.renumberings(col));
        cuts.iter_mut().zip(self.lanes.windows(2)).for_each(|(cut, lanes)| *cut |= lanes[0] != lanes[1]);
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

    /// Whether another episode number follows each row. A blank keeps the number above it.
    fn renumberings(&self, col: usize) -> Vec<bool> {
        let (mut changes, mut current) = (vec![false; self.count()], None);
        for (row, id) in self.cells.texts[col].iter().enumerate().filter(|(_, id)| !numerals::is_blank(id)) {
            if current.replace(id).is_some_and(|last| last != id) {
                changes[row - 1] = true;
            }
        }
        changes
    }
}
