//! Parquet files as tables.

use super::{Cells, Decimal, Sheet, TableOptions, Wanted, numerals};
use crate::data::{arrow, limits};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};

pub struct Parquet {
    path: PathBuf,
    names: Vec<String>,
    options: TableOptions,
    rows: usize,
}

impl Parquet {
    pub fn open(path: &Path, options: &TableOptions, rows: usize) -> Result<Self> {
        // The length of a column of vectors shows only in its rows.
        let first = arrow::open(path)?.next().context("the table has no rows")??;
        let names = arrow::leaves(&first)?.into_iter().map(|leaf| leaf.name).collect();
        Ok(Self { path: path.to_owned(), names, options: options.clone(), rows })
    }
}

impl Sheet for Parquet {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn layout(&self) -> &'static str {
        "Parquet table"
    }

    fn cells(&self, Wanted { numbers, texts, asides, lenient }: Wanted) -> Result<Cells> {
        let decimal = self.options.decimal.unwrap_or(Decimal::Point);
        let mut cells = Cells::new(self.names.len(), "row", decimal);
        for batch in arrow::open(&self.path)? {
            let (batch, start) = (batch?, cells.lines.len());
            let leaves = arrow::leaves(&batch)?;
            ensure!(
                leaves.iter().map(|leaf| &leaf.name).eq(&self.names),
                "a column's vectors change in length after row {start}"
            );
            for &col in numbers {
                // A column with one word in it is stored as text.
                if !leaves[col].is_text() && (leaves[col].is_numeric() || !lenient) {
                    cells.numbers[col].extend(leaves[col].numbers()?);
                    continue;
                }
                for (row, cell) in (start..).zip(leaves[col].texts()?) {
                    let place = || format!("row {row}, column `{}`", self.names[col]);
                    cells.numbers[col].push(numerals::read(
                        cell.trim(),
                        decimal,
                        &self.options.blanks,
                        lenient,
                        place,
                    )?);
                }
            }
            for &col in texts.iter().chain(asides) {
                cells.texts[col].extend(leaves[col].texts()?);
            }
            cells.lines.extend((start..start + batch.num_rows()).map(|row| (row, 1)));
            limits::check_size(cells.lines.len(), numbers.len())?;
            if cells.lines.len() >= self.rows {
                break;
            }
        }
        cells.ledger.total = cells.lines.len();
        Ok(cells)
    }
}
