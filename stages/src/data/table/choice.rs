//! Marking the rows that `where` keeps, and those of the `baseline`.

use super::TableOptions;
use super::condition::Condition;
use super::mapping::Mapping;
use super::rows::Rows;
use crate::error::hinted;
use anyhow::{Result, ensure};

impl Rows {
    pub fn choose(
        &mut self,
        mapping: &Mapping,
        names: &[String],
        options: &TableOptions,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        if let Some(condition) = &mapping.condition {
            let met = self.meeting(condition, mapping, names, options)?;
            let sparse = condition.sparse_column(&self.cells, names);
            ensure!(
                met.contains(&true),
                hinted(
                    format!("none of the {} rows meets `where`, which is `{}`", met.len(), condition.text),
                    sparse.unwrap_or_else(|| self.example(condition, names))
                )
            );
            notes.extend(sparse);
            self.kept = Some(met);
        }
        if let Some(condition) = &mapping.baseline {
            self.baseline = Some(self.meeting(condition, mapping, names, options)?);
            notes.extend(condition.sparse_column(&self.cells, names));
        }
        Ok(())
    }

    pub fn is_kept(&self, row: usize) -> bool {
        self.kept.as_ref().is_none_or(|kept| kept[row])
    }

    fn meeting(
        &self,
        condition: &Condition,
        mapping: &Mapping,
        names: &[String],
        options: &TableOptions,
    ) -> Result<Vec<bool>> {
        let ends = self.ends(&self.flags(mapping, names)?);
        let answers = condition.test(&self.cells, &ends, names, &options.blanks)?;
        // Only a grid keeps the rows that record an event between two samples. Their blanks change nothing.
        let events = mapping.resample.as_ref().map(|_| self.events(mapping));
        let mut met = Vec::with_capacity(answers.len());
        for (row, answer) in answers.into_iter().enumerate() {
            let is_event = events.as_ref().is_some_and(|events| events[row]);
            met.push(answer.unwrap_or(is_event && met.last() == Some(&true)));
        }
        Ok(met)
    }

    /// Shows what the condition's columns hold, so that a misspelt word or a wrong scale stands out.
    fn example(&self, condition: &Condition, names: &[String]) -> String {
        const SHOWN: usize = 5;
        let Some(col) = condition.columns().next() else { return "name a column in it".to_owned() };
        let mut seen: Vec<&str> = Vec::new();
        for cell in self.cells.texts[col].iter().filter(|cell| !cell.is_empty()) {
            let cell = &cell[..cell.floor_char_boundary(40)];
            if seen.len() < SHOWN && !seen.contains(&cell) {
                seen.push(cell);
            }
        }
        format!("`{}` has values such as `{}`", names[col], seen.join("`, `"))
    }
}
