//! Tables: text, Parquet and workbooks, with one row for each step or for each reading.
//!
//! Each format gives the `typed` columns of a [`Sheet`]. `cells` reads the numbers in them, `order` and `rows` put
//! those in order, `condition` and `grid` apply `where` and `resample`, and `series` makes steps of them.

mod categories;
mod cells;
mod columns;
mod condition;
mod ends;
mod grid;
mod header;
mod long;
mod mapping;
mod moments;
mod numerals;
mod order;
mod parquet;
mod records;
mod rows;
mod series;
mod survey;
mod text;
mod time;
mod typed;
mod unit;
mod workbook;
mod writing;

pub use crate::formula::Expression;
pub use categories::sorted as sorted_words;
pub use columns::Columns;
pub use numerals::lone_number;
pub(super) use survey::survey;
pub use survey::{Survey, in_a_formula};
pub(super) use text::SAMPLE_BYTES;
pub use writing::{Column, parquet_bytes};

use crate::format::Format;
use crate::{Loaded, Words};
use anyhow::Result;
use gelato_base::settings::Problem;
use mapping::{Finder, Mapping};
use std::path::Path;
use typed::{Sheet, Wanted};

/// What a reader is told beside the file.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where episodes are cut in a file that marks no timeouts.
    pub step_limit: Option<usize>,
    /// How many environments take turns in the rows.
    pub environments: Option<usize>,
    /// Whether the file may lack rewards.
    pub ignore_rewards: bool,
    /// Whether each row is wanted by itself, so that episodes do not matter.
    pub ignore_episodes: bool,
    pub table: TableOptions,
}

/// The rows that are read to learn a table's shapes before any work starts.
pub const SAMPLE_ROWS: usize = 2000;
pub const ALL_ROWS: usize = usize::MAX;

gelato_base::choice! {
    /// What a blank cell means.
    #[derive(Default)]
    pub enum Missing { #[default] Error = "error", Split = "split" }
}

gelato_base::choice! {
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
    /// Columns whose cells are words, even those that read as numbers.
    pub categories: Vec<String>,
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

    /// Rows that are each wanted by themselves may come in any order, and have no successors.
    fn ignore_episodes(&mut self) {
        let Columns { next_obs, terminal, timeout, done, episode, env, time, .. } = &mut self.columns;
        *next_obs = Some(Vec::new());
        // A held value is that of the row before, in time and in its own environment.
        let order = [env, time].into_iter().filter(|_| self.hold.is_empty() && self.resample.is_none());
        for column in [terminal, timeout, done, episode].into_iter().chain(order) {
            *column = Some(String::new());
        }
    }
}

/// Opens a table as it is laid out in its file. At most `rows` rows will be read.
fn open_sheet(path: &Path, format: Format, options: &TableOptions, rows: usize) -> Result<Sheet> {
    Ok(match format {
        Format::Parquet => parquet::open(path)?,
        Format::Workbook => workbook::open(path, options, rows)?.into_sheet(),
        _ => text::Page::open(path, options, rows)?.into_sheet(),
    })
}

/// The same, with a name for a frame's index. If that holds times, it becomes the time column of the `options`.
fn open(path: &Path, format: Format, options: &mut TableOptions, rows: usize) -> Result<Sheet> {
    let mut sheet = open_sheet(path, format, options, rows)?;
    // A frame's index has an empty header in text, and these names in Parquet.
    let unnamed = sheet.names.iter().take_while(|name| name.is_empty()).count();
    (0..unnamed).for_each(|level| sheet.names[level] = format!("__index_level_{level}__"));

    let usual = Columns { time: None, ..options.columns.clone() }.completed(&sheet.names)?;
    let names_the_index = unnamed > 0 && options.columns.time.as_deref() == Some("");
    if usual.time.is_none() && (options.columns.time.is_none() || names_the_index) {
        let index = time::index_of_times(&sheet, &usual, options)?;
        options.columns.time = index.or(options.columns.time.take());
    }
    Ok(sheet)
}

/// The names in a table's header. A file of another kind has none.
pub fn header(path: &Path, options: &TableOptions) -> Result<Vec<String>> {
    match Format::of(path)? {
        format @ (Format::Parquet | Format::Workbook | Format::Text) => {
            Ok(open_sheet(path, format, options, SAMPLE_ROWS)?.names)
        }
        _ => Ok(Vec::new()),
    }
}

/// Reads at most `rows` rows.
pub(super) fn read(path: &Path, format: Format, options: &Options, rows: usize) -> Result<Loaded> {
    let mut options = options.clone();
    let given = &mut options.table;
    let sheet = long::widened(open(path, format, given, rows)?, given, rows)?;
    let finder = Finder::new(&sheet.names);
    let labelling = given.columns.completed(&sheet.names)?.time.filter(|name| !name.is_empty());
    let labelling = labelling.and_then(|name| finder.find(&name).ok()).filter(|_| options.ignore_rewards);
    let labelling = labelling.map(|time| (time, finder.date_beside(time)));
    if options.ignore_episodes {
        given.ignore_episodes();
    }
    let mapping = Mapping::new(&sheet.names, given)?;
    let names: Vec<String> =
        (0..mapping.width()).map(|col| sheet.names[mapping.source(col)].clone()).collect();

    let (mut columns, asides) = mapping.wanted();
    let is_used = |col: usize| columns.binary_search(&col).is_ok() || sheet.remarks.contains(&(col, true));
    let unused = (0..sheet.names.len()).filter(|&col| !is_used(col) && !columns::is_unnamed(&names[col]));
    let unused_columns: Vec<String> = unused.map(|col| names[col].clone()).collect();
    columns.extend(labelling.iter().flat_map(|&(time, date)| [time].into_iter().chain(date)));
    columns.sort_unstable();
    columns.dedup();
    let mut table = sheet.read(Wanted { columns: &columns, asides: &asides, rows }, given)?;
    table.settle_decimal(given.decimal)?;

    let mut notes = sheet.notes;
    let mut rows = rows::Rows::arrange(&table, &mapping, &names, &options, &mut notes)?;
    rows.labels = labelling.map(|(time, date)| time::written(&table, time, date));
    let period = mapping.time.zip(rows.times.as_ref());
    let period =
        period.and_then(|(col, times)| time::period(&table, col, mapping.date, &times.seconds, &rows.places));
    rows.choose(&table, &mapping, &names, &mut notes)?;
    drop(table);
    if let Some(interval) = &mapping.resample {
        rows = grid::resample(rows, interval, &mapping, &names, &options, &mut notes)?;
    }
    let mut loaded = series::assemble(rows, &mapping, &names, &options, notes)?;
    if !unused_columns.is_empty() {
        loaded.notes.push(format!("columns left unused: {}", super::listed(&unused_columns, 30)));
    }
    Ok(Loaded { layout: sheet.layout, unused_columns, period, ..loaded })
}

#[cfg(test)]
mod tests;
