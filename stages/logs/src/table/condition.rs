//! The conditions `where` and `baseline`: which rows of a table meet them.

use super::Expression;
use super::mapping::Mapping;
use super::rows::Rows;
use super::typed::Table;
use anyhow::{Result, ensure};
use gelato_base::error::hinted;

pub struct Condition {
    /// The name of its setting.
    pub setting: &'static str,
    pub text: String,
    pub formula: Expression<usize>,
}

impl Condition {
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.formula.mentions().into_iter().filter_map(Expression::column).copied()
    }

    /// Shows what its first column holds, so that a misspelt word or a wrong scale stands out.
    pub fn example(&self, table: &Table, mapping: &Mapping) -> String {
        const SHOWN: usize = 5;
        let Some(col) = self.columns().next() else { return "name a column in it".to_owned() };
        let (col, mut seen) = (mapping.source(col), Vec::new());
        for cell in (0..table.rows()).map(|row| format!("{:.40}", table.text(col, row))) {
            if !cell.is_empty() && !seen.contains(&cell) {
                seen.push(cell);
            }
            if seen.len() == SHOWN {
                break;
            }
        }
        format!("`{}` has values such as `{}`", table.names[col], seen.join("`, `"))
    }
}

impl Rows {
    /// Marks the rows that `where` keeps, and those of the `baseline`.
    pub fn choose(
        &mut self,
        table: &Table,
        mapping: &Mapping,
        names: &[String],
        notes: &mut Vec<String>,
    ) -> Result<()> {
        if let Some(condition) = &mapping.condition {
            let (met, sparse) =
                (self.meeting(condition, mapping, names)?, self.sparse_column(condition, names));
            ensure!(
                met.contains(&true),
                hinted(
                    format!("none of the {} rows meets `where`, which is `{}`", met.len(), condition.text),
                    sparse.unwrap_or_else(|| condition.example(table, mapping))
                )
            );
            notes.extend(sparse);
            self.kept = Some(met);
        }
        if let Some(condition) = &mapping.baseline {
            self.baseline = Some(self.meeting(condition, mapping, names)?);
            notes.extend(self.sparse_column(condition, names));
        }
        Ok(())
    }

    pub fn is_kept(&self, row: usize) -> bool {
        self.kept.as_ref().is_none_or(|kept| kept[row])
    }

    /// Whether each row meets it. `prev` and `next` do not look beyond an episode's end.
    fn meeting(&self, condition: &Condition, mapping: &Mapping, names: &[String]) -> Result<Vec<bool>> {
        let (ends, values) = (self.ends(&self.flags(mapping, names)?), &self.cells.numbers);
        // Only a grid keeps the rows that record an event between two samples. Their blanks change nothing.
        let events = mapping.resample.as_ref().map(|_| self.events(mapping));
        let mut met = Vec::with_capacity(ends.len());
        for row in 0..ends.len() {
            let value = condition.formula.evaluate(&|mention| match *mention {
                Expression::Previous(col) if row > 0 && !ends[row - 1] => values[col][row - 1],
                Expression::Next(col) if row + 1 < ends.len() && !ends[row] => values[col][row + 1],
                _ => values[*mention.column().expect("a mention has a column")][row],
            });
            let is_event = events.as_ref().is_some_and(|events| events[row]);
            met.push(if value.is_nan() { is_event && met.last() == Some(&true) } else { value != 0.0 });
        }
        Ok(met)
    }

    /// Names a column of the condition that is blank on most rows, and says what to do about it.
    fn sparse_column(&self, condition: &Condition, names: &[String]) -> Option<String> {
        let blanks = |col: usize| self.cells.numbers[col].iter().filter(|value| value.is_nan()).count();
        let (count, col) = condition.columns().map(|col| (blanks(col), col)).max()?;
        (2 * count > self.count()).then(|| {
            format!(
                "`{}` is blank on {}% of the rows, which so do not meet `{}`; list it in `hold` if it is logged \
                 only when it changes",
                names[col],
                100 * count / self.count(),
                condition.setting
            )
        })
    }
}
