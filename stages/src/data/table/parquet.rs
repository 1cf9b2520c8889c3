//! Parquet files as tables.

use super::{Cells, Decimal, Sheet};
use crate::data::arrow;
use crate::data::limits;
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};

pub struct Parquet {
    path: PathBuf,
    names: Vec<String>,
}

impl Parquet {
    pub fn open(path: &Path) -> Result<Self> {
        // The length of a column of vectors shows only in its rows.
        let first = arrow::open(path)?.next().context("the table has no rows")??;
        Ok(Self {
            path: path.to_owned(),
            names: arrow::leaves(&first)?.into_iter().map(|leaf| leaf.name).collect(),
        })
    }
}

impl Sheet for Parquet {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn cells(&self, numbers: &[usize], texts: &[usize], rows: usize) -> Result<Cells> {
        let mut cells = Cells::new(self.names.len(), "row", Decimal::Point);
        for batch in arrow::open(&self.path)? {
            let (batch, start) = (batch?, cells.lines.len());
            let leaves = arrow::leaves(&batch)?;
            ensure!(
                leaves.iter().map(|leaf| &leaf.name).eq(&self.names),
                "a column's vectors change in length after row {start}"
            );
            for &col in numbers {
                cells.numbers[col].extend(leaves[col].numbers()?);
            }
            for &col in texts {
                cells.texts[col].extend(leaves[col].texts()?);
            }
            cells.lines.extend(start..start + batch.num_rows());
            limits::check_size(cells.lines.len(), numbers.len())?;
            if cells.lines.len() >= rows {
                break;
            }
        }
        Ok(cells)
    }
}
