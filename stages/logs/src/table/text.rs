//! Texts and sheets: telling rows of data from what stands around them.

use super::header::{self, Header, is_word};
use super::records::{Record, Records};
use super::typed::{Sheet, Table, Wanted};
use super::{ALL_ROWS, TableOptions, numerals};
use crate::names::plain;
use crate::{LeftOut, Lines, limits};
use anyhow::{Result, ensure};
use gelato_base::error::hinted;
use gelato_base::memory;
use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

/// The bytes that are read when only the first rows are wanted, and that the header is looked for in.
pub const SAMPLE_BYTES: u64 = 1 << 20;
/// What a row of totals begins with.
#[rustfmt::skip]
const TOTALS: [&str; 13] = [
    "total", "totals", "grandtotal", "sum", "average", "avg", "mean", "min", "minimum", "max", "maximum",
    "count", "std",
];
/// More rows of words or totals than this are no footer.
const LONGEST_FOOTER: usize = 100;

/// A text or a sheet, and its header.
pub struct Page {
    pub records: Records,
    pub header: Header,
    /// Its name in a workbook.
    pub sheet: Option<String>,
}

impl Page {
    pub fn open(path: &Path, options: &TableOptions, rows: usize) -> Result<Self> {
        let size = std::fs::metadata(path)?.len();
        ensure!(
            size <= limits::MAX_TEXT_BYTES,
            hinted(
                format!("it has {size} bytes, and the limit for text is {}", limits::MAX_TEXT_BYTES),
                "save it as Parquet"
            )
        );
        let wanted = if rows == ALL_ROWS { size } else { SAMPLE_BYTES };
        memory::check(2.0 * wanted as f64, "reading it as text", "save it as Parquet, or in several files")?;
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(wanted).read_to_end(&mut bytes)?;
        let mut text = auto_encoder::auto_encode_bytes(&bytes);
        if wanted < size {
            text.truncate(text.rfind(['\n', '\r']).unwrap_or(text.len()));
        }
        let sample = &text[..text.floor_char_boundary(SAMPLE_BYTES as usize)];
        // Fixed-width exports leave a few NULs in their text.
        ensure!(
            !sample.contains('\0')
                || 20 * sample.matches(|c: char| c.is_control() && !c.is_whitespace()).count() < sample.len(),
            hinted(
                "it is neither text nor a format that gelato knows",
                "gelato reads CSV, TSV, Excel, Parquet, NPZ, HDF5 and Minari folders"
            )
        );
        let header = Header::of_text(sample, options)?;
        Ok(Self { records: Records::Text(text), header, sheet: None })
    }

    pub fn into_sheet(self) -> Sheet {
        let Header { names, line, known, is_written, .. } = &self.header;
        let mut notes: Vec<_> =
            self.sheet.iter().map(|sheet| format!("the sheet `{sheet}` is read")).collect();
        let mut guesses = Vec::new();
        if names[0] == "column_1" && *known == 0 {
            notes.push(
                "no line names the columns, so they are called `column_1`, `column_2` and so on".to_owned(),
            );
        } else if *is_written && *line > 1 {
            guesses.push(format!(
                "{} {line} is taken for the header; `header_line` says otherwise",
                self.unit()
            ));
        }
        let (names, layout) =
            (names.clone(), if self.sheet.is_some() { "workbook table" } else { "text table" });
        Sheet {
            notes,
            guesses,
            ..Sheet::new(names, layout, Box::new(move |table, wanted| self.fill(table, wanted)))
        }
    }

    fn fill(&self, table: &mut Table, Wanted { columns, rows, .. }: Wanted) -> Result<()> {
        (table.unit, table.points_may_group) = (self.unit(), self.header.separator.byte() == b';');
        table.ledger = self.each_row(&mut |record| {
            self.check_width(record)?;
            columns.iter().for_each(|&col| table.columns[col].push(record.cell(col)));
            table.end_row(record.line, record.span)?;
            Ok(table.rows() < rows)
        })?;
        Ok(())
    }

    fn unit(&self) -> &'static str {
        if self.sheet.is_some() { "row" } else { "line" }
    }

    /// Hands over the rows of data until `visit` returns false, and accounts for the other lines.
    fn each_row(&self, visit: &mut dyn FnMut(&Record) -> Result<bool>) -> Result<Lines> {
        let (mut ledger, mut next_line) = (Lines::default(), 1);
        // Rows of words and totals are a footer only if no data follows them.
        let (mut doubtful, mut has_data) = (Vec::<Record>::new(), false);
        // A label such as `Max` that stood among the data is a word of its column.
        let mut labels = HashSet::new();
        self.records.each(self.header.separator, &mut |record| {
            let Record { line, span, .. } = *record;
            ledger.leave_out(LeftOut::Empty, next_line, line - next_line);
            next_line = line + span;
            self.check_quotes(record)?;
            if line == self.header.line && self.header.is_written {
                ledger.header = span;
            } else if let Some(reason) = self.reason_to_skip(record, has_data) {
                ledger.leave_out(reason, line, span);
            } else if (is_all_words(record) || total(record).is_some_and(|label| !labels.contains(&label)))
                && doubtful.len() < LONGEST_FOOTER
            {
                doubtful.push(record.clone());
            } else {
                has_data = true;
                for earlier in doubtful.drain(..) {
                    labels.extend(total(&earlier));
                    visit(&earlier)?;
                }
                return visit(record);
            }
            Ok(true)
        })?;
        doubtful.iter().for_each(|record| ledger.leave_out(LeftOut::Footer, record.line, record.span));
        ledger.total = self.records.line_count();
        ledger.leave_out(LeftOut::Empty, next_line, ledger.total + 1 - next_line);
        Ok(ledger)
    }

    fn reason_to_skip(&self, record: &Record, has_data: bool) -> Option<LeftOut> {
        let (cells, names) = (&record.cells, &self.header.names);
        let first = cells[0].trim();
        if record.line < self.header.line {
            Some(LeftOut::Title)
        } else if first.starts_with("# ") || first == "#" {
            Some(LeftOut::Comment)
        } else if cells.len() == names.len()
            && cells.iter().zip(names).all(|(cell, own)| header::name(cell).ends_with(own))
        {
            Some(LeftOut::RepeatedHeader)
        } else {
            let is_a_rule = || cells.iter().all(|cell| cell.trim().trim_matches('-').is_empty());
            (!has_data && (is_all_words(record) || is_a_rule())).then_some(LeftOut::Units)
        }
    }

    /// A quote that is never closed, or is closed only by another row's, takes whole rows into one cell.
    fn check_quotes(&self, record: &Record) -> Result<()> {
        let separator = char::from(self.header.separator.byte());
        let holds_rows = |cell: &str| {
            let pieces = || cell.split([separator, '\r', '\n']);
            cell.trim_end().contains(['\r', '\n'])
                && cell.matches(separator).count() + 1 >= self.header.names.len()
                && pieces().filter(|piece| numerals::is_number(piece)).count() >= 2
        };
        ensure!(
            record.span == 1 || !record.cells.iter().any(holds_rows),
            hinted(
                format!(
                    "line {}: a quote opens there and is not closed on that line, so it takes in the rows up to line {}",
                    record.line,
                    record.line + record.span - 1
                ),
                "close the quote, or remove it"
            )
        );
        Ok(())
    }

    fn check_width(&self, Record { line, cells, .. }: &Record) -> Result<()> {
        let (unit, width) = (self.unit(), self.header.names.len());
        ensure!(
            cells.iter().skip(width).all(|cell| cell.trim().is_empty()),
            hinted(
                format!(
                    "{unit} {line} has {} cells, but {unit} {} has {width}",
                    cells.len(),
                    self.header.line
                ),
                "quote cells that hold the separator, or set `separator` and `header_line`"
            )
        );
        Ok(())
    }
}

fn is_all_words(record: &Record) -> bool {
    let cells = || record.cells.iter().map(str::trim);
    cells().rev().all(|cell| is_word(cell) || numerals::is_blank(cell)) && cells().any(is_word)
}

/// The label of a row that seems to hold totals.
fn total(record: &Record) -> Option<String> {
    let label = record.cells.iter().map(str::trim).find(|cell| !cell.is_empty())?;
    label.starts_with(char::is_alphabetic).then(|| plain(label)).filter(|label| TOTALS.contains(&&label[..]))
}
