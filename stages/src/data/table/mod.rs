//! Tables: text, Parquet and workbooks, with one row for each step or for each reading.
//!
//! A [`Sheet`] gives cells, `rows` puts them in order, `choice` and `grid` apply `where` and `resample`, and
//! `series` makes steps of them.

mod choice;
mod columns;
mod condition;
mod ends;
mod grid;
mod header;
mod labels;
mod long;
mod mapping;
mod moments;
mod numerals;
mod parquet;
mod records;
mod rows;
mod series;
mod survey;
mod text;
mod time;
mod unit;
mod workbook;
mod writing;

pub use super::formula::Expression;
pub use columns::Columns;
pub use survey::Survey;
pub(super) use survey::survey;
pub(super) use text::SAMPLE_BYTES;
pub use writing::{Column, parquet_bytes};

use super::format::Format;
use super::{Lines, Loaded, Words};
use crate::settings::Problem;
use anyhow::Result;
use labels::Labels;
use mapping::Mapping;
use std::path::Path;

/// The rows that are read to learn a table's shapes before any work starts.
pub const SAMPLE_ROWS: usize = 2000;
pub const ALL_ROWS: usize = usize::MAX;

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
    /// Words and numbers that count as blanks.
    pub blanks: Vec<String>,
    /// Columns whose blanks take the value above them.
    pub hold: Vec<String>,
    pub separator: Option<u8>,
    pub decimal: Option<Decimal>,
    /// 0 says that there is no header.
    pub header_line: Option<usize>,
    pub sheet: Option<String>,
    pub time_format: Option<String>,
    pub max_gap: Option<f64>,
    /// The setting `where`: the condition that a row must meet to be read.
    pub condition: Option<String>,
    /// The condition that marks the rows of the controller to beat.
    pub baseline: Option<String>,
    /// The interval of the grid that rows are put on, as it was written.
    pub resample: Option<String>,
    /// The words that columns of text are coded with, where other data has settled them. Any other is an error.
    pub words: Words,
}

impl TableOptions {
    /// Refuses settings that no table could be read with.
    pub fn check(&self) -> Result<(), Problem> {
        let Some(text) = &self.resample else { return Ok(()) };
        grid::Interval::parse(text).map_err(|error| Problem::new("resample", error))?;
        if self.columns.time.as_deref() == Some("") {
            return Err(Problem::new("resample", mapping::no_time_to_resample()));
        }
        Ok(())
    }
}

/// The columns to read, by their places.
#[derive(Clone, Copy)]
struct Wanted<'a> {
    numbers: &'a [usize],
    texts: &'a [usize],
    /// More texts, none of them in `texts`. They have no say in the decimal mark, nor in a long table's rows.
    asides: &'a [usize],
    /// Whether a word among numbers becomes [`numerals::WORD`]. Otherwise it is an error.
    lenient: bool,
}

/// The columns that were asked for, by their place in the table. The others are empty.
struct Cells {
    /// NaN where a cell is blank.
    numbers: Vec<Vec<f64>>,
    texts: Vec<Vec<String>>,
    /// Each row's number, as the user's own tools count, and how many lines it takes.
    lines: Vec<(usize, usize)>,
    /// What those tools call a row.
    unit: &'static str,
    decimal: Decimal,
    ledger: Lines,
}

impl Cells {
    fn new(cols: usize, unit: &'static str, decimal: Decimal) -> Self {
        Self {
            numbers: vec![Vec::new(); cols],
            texts: vec![Vec::new(); cols],
            lines: Vec::new(),
            ledger: Lines::default(),
            unit,
            decimal,
        }
    }

    fn place(&self, row: usize, column: &str) -> String {
        format!("{} {}, column `{column}`", self.unit, self.lines[row].0)
    }

    fn blanks(&self, columns: &[usize], row: usize) -> usize {
        columns.iter().filter(|&&col| self.numbers[col][row].is_nan()).count()
    }
}

/// A table whose header has been read.
trait Sheet {
    fn names(&self) -> &[String];
    fn cells(&self, wanted: Wanted) -> Result<Cells>;
    /// What kind of table it is, in words.
    fn layout(&self) -> &'static str;

    /// What the user should know of how it was opened.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Opens a table, of which at most `rows` rows will be read.
fn open(path: &Path, format: Format, options: &TableOptions, rows: usize) -> Result<Box<dyn Sheet>> {
    let sheet: Box<dyn Sheet> = match format {
        Format::Parquet => Box::new(parquet::Parquet::open(path, options, rows)?),
        Format::Workbook => Box::new(workbook::open(path, options, rows)?),
        _ => Box::new(text::Text::open(path, options, rows)?),
    };
    long::widened(sheet, options)
}

/// Reads at most `rows` rows.
pub(super) fn read(
    path: &Path,
    format: Format,
    options: &super::read::Options,
    rows: usize,
) -> Result<Loaded> {
    let sheet = open(path, format, &options.table, rows)?;
    let (names, mut table) = (sheet.names(), options.table.clone());
    let labels = Labels::find(names, &table).filter(|_| options.ignore_rewards);
    // Rows that are each wanted by themselves may come in any order, so their times are only labels.
    if options.ignore_episodes && table.hold.is_empty() && table.resample.is_none() {
        table.columns.time = Some(String::new());
    }
    let mapping = Mapping::new(names, &table)?;
    let (numbers, texts) = (mapping.numbers(), mapping.texts());
    let mut asides: Vec<usize> = mapping.tested().chain(labels.iter().flat_map(Labels::columns)).collect();
    asides.retain(|col| !texts.contains(col));
    asides.sort_unstable();
    asides.dedup();
    let cells = sheet.cells(Wanted { numbers: &numbers, texts: &texts, asides: &asides, lenient: false })?;
    let labels = labels.map(|labels| labels.written(&cells));

    let mut notes = sheet.notes();
    let mut rows = rows::Rows { labels, ..rows::Rows::arrange(cells, &mapping, names, options, &mut notes)? };
    rows.choose(&mapping, names, &table, &mut notes)?;
    if let Some(interval) = &mapping.resample {
        rows = grid::resample(rows, interval, &mapping, names, options, &mut notes)?;
    }
    Ok(Loaded { layout: sheet.layout(), ..series::assemble(rows, &mapping, names, options, notes)? })
}

#[cfg(test)]
mod tests;
