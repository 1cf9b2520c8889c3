//! Tables with named columns and one row for each step: CSV, TSV and Parquet.

mod columns;
mod expression;
mod numerals;
mod parquet;
mod series;
mod text;
mod time;

pub use columns::Columns;
pub use expression::Expression;

use super::Loaded;
use super::format::{Format, guarded};
use anyhow::Result;
use columns::Mapping;
use std::path::Path;

/// The rows that are read to learn a table's shapes before any work starts.
pub const SAMPLE_ROWS: usize = 2000;

crate::choice! {
    /// What a blank cell means.
    #[derive(Default)]
    pub enum Missing { #[default] Error = "error", Split = "split" }
}

crate::choice! {
    /// The mark between a number's whole and its fraction.
    pub enum Decimal { Point = ".", Comma = "," }
}

/// The settings of `dataset` that say how a table is read. Each `None` is found from the file.
#[derive(Clone, Debug, Default)]
pub struct TableOptions {
    pub columns: Columns,
    pub reward: Option<String>,
    pub missing: Missing,
    pub separator: Option<u8>,
    pub decimal: Option<Decimal>,
    pub header_line: Option<usize>,
    pub time_format: Option<String>,
    pub max_gap: Option<f64>,
}

/// The columns that were asked for, by their place in the table. The others are empty.
struct Cells {
    /// NaN where a cell is blank.
    numbers: Vec<Vec<f64>>,
    texts: Vec<Vec<String>>,
    /// Each row's number, as the user's own tools count.
    lines: Vec<usize>,
    /// What those tools call a row.
    unit: &'static str,
    decimal: Decimal,
}

impl Cells {
    fn new(cols: usize, unit: &'static str, decimal: Decimal) -> Self {
        Self {
            numbers: vec![Vec::new(); cols],
            texts: vec![Vec::new(); cols],
            lines: Vec::new(),
            unit,
            decimal,
        }
    }

    fn place(&self, row: usize, column: &str) -> String {
        format!("{} {}, column `{column}`", self.unit, self.lines[row])
    }
}

/// A table whose header has been read.
trait Sheet {
    fn names(&self) -> &[String];
    /// Reads at most `rows` rows, of some columns as numbers and of others as text.
    fn cells(&self, numbers: &[usize], texts: &[usize], rows: usize) -> Result<Cells>;
}

fn open(path: &Path, format: Format, options: &TableOptions, rows: usize) -> Result<Box<dyn Sheet>> {
    Ok(match format {
        Format::Parquet => Box::new(parquet::Parquet::open(path)?),
        _ => Box::new(text::Text::open(path, options, rows)?),
    })
}

/// Reads at most `rows` rows. Episodes that nothing else ends are cut at `step_limit`.
pub(super) fn read(
    path: &Path,
    format: Format,
    options: &TableOptions,
    step_limit: Option<usize>,
    rows: usize,
) -> Result<Loaded> {
    let sheet = open(path, format, options, rows)?;
    let mapping = Mapping::new(sheet.names(), options)?;
    let cells = sheet.cells(&mapping.numbers(), &mapping.texts(), rows)?;
    let layout = if format == Format::Parquet { "Parquet table" } else { "text table" };
    Ok(Loaded { layout, ..series::assemble(&cells, &mapping, sheet.names(), options, step_limit)? })
}

/// What a table's header and first rows tell of it.
pub struct Survey {
    /// The columns that were given, or that have a usual name.
    pub columns: Columns,
    /// The other columns that hold numbers.
    pub numeric: Vec<String>,
}

/// Surveys a table. `None` for a file of another kind.
pub fn survey(path: &Path, options: &TableOptions) -> Result<Option<Survey>> {
    guarded(path, || {
        let format = Format::of(path)?;
        if !format.is_table() {
            return Ok(None);
        }
        // Whichever the mark is, the same columns hold numbers.
        let sheets = [Decimal::Point, Decimal::Comma].map(|mark| {
            open(path, format, &TableOptions { decimal: Some(mark), ..options.clone() }, SAMPLE_ROWS)
        });
        let sheets = sheets.into_iter().collect::<Result<Vec<_>>>()?;
        let (names, columns) = (sheets[0].names(), options.columns.completed(sheets[0].names())?);
        let holds_numbers = |col: usize| {
            sheets.iter().any(|sheet| {
                sheet
                    .cells(&[col], &[], 100)
                    .is_ok_and(|cells| cells.numbers[col].iter().any(|x| !x.is_nan()))
            })
        };
        let free = |&col: &usize| {
            !columns.mentions(&names[col]) && !columns::is_index(&names[col]) && holds_numbers(col)
        };
        Ok(Some(Survey {
            numeric: (0..names.len()).filter(free).map(|col| names[col].clone()).collect(),
            columns,
        }))
    })
}
