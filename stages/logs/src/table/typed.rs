//! What every source gives: columns of cells, each a number or a text. From here on, a table's format does not matter.

use super::numerals::{self, Evidence, FAULT};
use super::{Decimal, TableOptions, moments};
use crate::{Lines, limits};
use anyhow::{Context, Result, bail, ensure};
use gelato_base::error::hinted;
use gelato_base::memory;

/// A growing table's size is checked once in this many rows.
const ROWS_BETWEEN_CHECKS: usize = 1024;

/// A moment or a duration is a text, in one of the ways that `moments` reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Number(f64),
    Text(&'a str),
}

pub const EMPTY: Cell = Cell::Text("");

/// `numbers` and `ends` each stop at the last row of their kind, so a column of one kind stores only that.
#[derive(Clone, Default)]
pub struct Column {
    rows: usize,
    numbers: Vec<f64>,
    /// Its texts back to back, and where that of each row ends.
    text: String,
    ends: Vec<usize>,
    /// The mark that its own texts show.
    decimal: Option<Decimal>,
    /// Whether none of its cells is a number. Only then is `12:05` a duration, and no slip of the hand.
    lacks_numbers: bool,
    /// Each cell's line, where that is not its row's.
    pub lines: Vec<usize>,
}

impl Column {
    pub fn push(&mut self, cell: Cell) {
        match cell {
            Cell::Number(number) => {
                self.numbers.resize(self.rows, f64::NAN);
                self.numbers.push(number);
            }
            Cell::Text(text) => {
                // Fixed-width exports pad their cells with NULs.
                let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\0');
                if !text.is_empty() {
                    self.ends.resize(self.rows, self.text.len());
                    self.text += text;
                    self.ends.push(self.text.len());
                }
            }
        }
        self.rows += 1;
    }

    pub fn cell(&self, row: usize) -> Cell<'_> {
        let start = |row: usize| row.checked_sub(1).map_or(0, |above| self.ends[above]);
        match (self.ends.get(row).map_or("", |&end| &self.text[start(row)..end]), self.numbers.get(row)) {
            ("", Some(&number)) if !number.is_nan() || numerals::is_fault(number) => Cell::Number(number),
            (text, _) => Cell::Text(text),
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        (0..self.rows).map(|row| self.cell(row))
    }

    fn bytes(&self) -> usize {
        self.text.len() + 8 * (self.numbers.len() + self.ends.len())
    }
}

#[derive(Default)]
pub struct Table {
    pub names: Vec<String>,
    /// Those that were not asked for have no rows.
    pub columns: Vec<Column>,
    /// Each row's number, as the user's own tools count, and how many lines it takes.
    pub lines: Vec<(usize, usize)>,
    /// What those tools call a row.
    pub unit: &'static str,
    pub ledger: Lines,
    /// The mark of the columns that show none of their own.
    pub decimal: Option<Decimal>,
    /// Whether `1.234` may be a thousand, as it is in the locales that separate cells by semicolons.
    pub points_may_group: bool,
    /// The user's words and numbers for no reading.
    blanks: Vec<String>,
    markers: Vec<f32>,
}

impl Table {
    pub fn new(names: &[String], options: &TableOptions) -> Self {
        // A 32-bit file holds a marker such as -999.9 only roughly.
        let marker = |text: &String| Some(numerals::parse(text, Decimal::Point)? as f32);
        Self {
            names: names.to_vec(),
            columns: vec![Column::default(); names.len()],
            blanks: options.blanks.clone(),
            markers: options.blanks.iter().filter_map(marker).collect(),
            ..Self::default()
        }
    }

    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    /// Counts a row whose cells have been pushed.
    pub fn end_row(&mut self, line: usize, span: usize) -> Result<()> {
        self.lines.push((line, span));
        if self.rows().is_multiple_of(ROWS_BETWEEN_CHECKS) {
            limits::check_size(self.rows(), self.columns.iter().filter(|column| column.rows > 0).count())?;
            check_text(self.columns.iter().map(|column| column.text.len()).sum())?;
            let bytes: usize = self.columns.iter().map(Column::bytes).sum();
            memory::check(2.0 * bytes as f64, "the table", "use fewer columns, or several files")?;
        }
        Ok(())
    }

    pub fn place(&self, col: usize, row: usize) -> String {
        let line = self.columns[col].lines.get(row).unwrap_or(&self.lines[row].0);
        format!("{} {line}, column `{}`", self.unit, self.names[col])
    }

    /// Gives each column the mark of its first telling cell, and the others the mark that those agree on. It fails
    /// if that leaves a cell in doubt.
    pub fn settle_decimal(&mut self, given: Option<Decimal>) -> Result<()> {
        if given.is_some() {
            self.decimal = given;
            return Ok(());
        }
        let told = |cell: Cell| match numerals::evidence(cell) {
            Evidence::For(mark) => Some(mark),
            _ => None,
        };
        for column in self.columns.iter_mut().filter(|column| !column.text.is_empty()) {
            let mark = column.cells().find_map(told);
            column.decimal = mark;
        }
        let mut marks = self.columns.iter().filter_map(|column| column.decimal).chain(self.decimal);
        if let Some(mark) = marks.next().filter(|&mark| marks.all(|other| other == mark)) {
            self.decimal = Some(mark);
            return Ok(());
        }
        self.decimal = None;
        for (col, column) in self.columns.iter().enumerate().filter(|(_, column)| !column.text.is_empty()) {
            for (row, cell) in column.cells().enumerate() {
                if let Cell::Text(text) = cell
                    && (text.contains(',') || self.points_may_group)
                    && numerals::evidence(cell) == Evidence::Ambiguous
                {
                    bail!(hinted(
                        format!(
                            "{}: `{text}` may have a decimal mark or a thousands mark",
                            self.place(col, row)
                        ),
                        "set `decimal` to \".\" or \",\""
                    ));
                }
            }
        }
        Ok(())
    }

    pub fn decimal_of(&self, col: usize) -> Decimal {
        self.columns[col].decimal.or(self.decimal).unwrap_or(Decimal::Point)
    }

    /// A cell as a text file would hold it.
    pub fn text(&self, col: usize, row: usize) -> String {
        match self.columns[col].cell(row) {
            Cell::Text(text) => text.to_owned(),
            Cell::Number(number) if self.decimal_of(col) == Decimal::Comma => {
                number.to_string().replace('.', ",")
            }
            Cell::Number(number) => number.to_string(),
        }
    }

    pub fn texts(&self, col: usize) -> Vec<String> {
        (0..self.rows()).map(|row| self.text(col, row)).collect()
    }

    pub fn is_listed_as_blank(&self, text: &str) -> bool {
        self.blanks.iter().any(|blank| blank.trim().eq_ignore_ascii_case(text))
    }

    /// The number in a cell of a column, NaN for a blank, or `None` for a word. A duration is in seconds, and the
    /// user's own blanks are faults.
    pub fn number(&self, col: usize, cell: Cell) -> Option<f64> {
        let number = match cell {
            Cell::Number(number) => number,
            Cell::Text(text) => numerals::parse(text, self.decimal_of(col))
                .or_else(|| self.is_listed_as_blank(text).then_some(FAULT))
                .or_else(|| moments::elapsed(text).filter(|_| self.columns[col].lacks_numbers))?,
        };
        Some(if self.markers.contains(&(number as f32)) { FAULT } else { number })
    }

    /// A column's numbers. At a word it fails, with the `cure` for that word.
    pub fn numbers(&self, col: usize, cure: &dyn Fn(&str) -> String) -> Result<Vec<f64>> {
        let number = |(row, cell)| {
            self.number(col, cell).with_context(|| {
                let text = self.text(col, row);
                let hint = match numerals::is_number(&text) {
                    true => "other cells have another decimal mark; set `decimal`".to_owned(),
                    false => cure(&text),
                };
                hinted(format!("{}: `{text:.60}` is not a number", self.place(col, row)), hint)
            })
        };
        self.columns[col].cells().enumerate().map(number).collect()
    }
}

/// Refuses cells that hold more text than the limit. A small file can, where many of them share one text.
pub fn check_text(bytes: usize) -> Result<()> {
    ensure!(
        bytes as u64 <= limits::MAX_TEXT_BYTES,
        hinted(
            format!("its cells hold more than {} bytes of text, which is the limit", limits::MAX_TEXT_BYTES),
            "save it without its columns of long texts"
        )
    );
    Ok(())
}

/// The columns to read, by their places, and the most rows.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub columns: &'a [usize],
    /// Those of them that only a condition reads. They have no say in what makes a long table's row.
    pub asides: &'a [usize],
    pub rows: usize,
}

/// Fills an empty table from a file.
pub type Fill = Box<dyn Fn(&mut Table, Wanted) -> Result<()>>;

/// A table whose header has been read.
pub struct Sheet {
    pub names: Vec<String>,
    /// What kind of table it is, in words.
    pub layout: &'static str,
    /// What the user should know of how it was opened.
    pub notes: Vec<String>,
    /// What was found from the file, for `init` to show.
    pub guesses: Vec<String>,
    /// In a long table, the columns that describe its readings, and whether each is used to mark the bad ones.
    pub remarks: Vec<(usize, bool)>,
    pub fill: Fill,
}

impl Sheet {
    pub fn new(names: Vec<String>, layout: &'static str, fill: Fill) -> Self {
        Self { names, layout, fill, notes: Vec::new(), guesses: Vec::new(), remarks: Vec::new() }
    }

    pub fn read(&self, wanted: Wanted, options: &TableOptions) -> Result<Table> {
        let mut table = Table::new(&self.names, options);
        (self.fill)(&mut table, wanted)?;
        for column in &mut table.columns {
            let is_other = |cell| matches!(cell, Cell::Text(text) if !numerals::is_number(text));
            let lacks_numbers = column.cells().all(is_other);
            column.lacks_numbers = lacks_numbers;
        }
        Ok(table)
    }

    /// Every column, for a look at what each holds. Either decimal mark shows that, so a doubt is no error.
    pub fn read_all(&self, rows: usize, options: &TableOptions) -> Result<Table> {
        let columns: Vec<usize> = (0..self.names.len()).collect();
        let mut table = self.read(Wanted { columns: &columns, asides: &[], rows }, options)?;
        table.settle_decimal(options.decimal).ok();
        Ok(table)
    }
}
