//! Text tables: telling rows of data from what stands around them, and reading their cells.

use super::header::{Header, is_word};
use super::numerals::{self, Evidence};
use super::records::{Record, each_record, line_count};
use super::{ALL_ROWS, Cells, Decimal, Sheet, TableOptions, Wanted};
use crate::data::names::plain;
use crate::data::{LeftOut, Lines, limits};
use crate::error::hinted;
use crate::memory;
use anyhow::{Result, bail, ensure};
use std::io::Read;
use std::path::Path;

/// The bytes that are read when only the first rows are wanted, and that the header is looked for in.
pub const SAMPLE_BYTES: u64 = 1 << 20;
/// What a row of totals begins with.
const TOTALS: [&str; 13] = [
    "total",
    "totals",
    "grandtotal",
    "sum",
    "average",
    "avg",
    "mean",
    "min",
    "minimum",
    "max",
    "maximum",
    "count",
    "std",
];
/// More rows of words or totals than this are no footer.
const LONGEST_FOOTER: usize = 100;

pub struct Text {
    text: String,
    pub header: Header,
    decimal: Option<Decimal>,
    blanks: Vec<String>,
    rows: usize,
    /// The name of the workbook's sheet that it came from.
    pub sheet: Option<String>,
}

impl Text {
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
        let mut text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
        if wanted < size {
            text.truncate(text.rfind(['\n', '\r']).unwrap_or(text.len()));
        }
        Self::new(text, options, rows)
    }

    pub fn new(text: String, options: &TableOptions, rows: usize) -> Result<Self> {
        let sample = &text[..text.floor_char_boundary(SAMPLE_BYTES as usize)];
        // Fixed-width exports leave a few NULs in their text.
        ensure!(
            !sample.contains('\0')
                || 20 * sample.matches(['\0', char::REPLACEMENT_CHARACTER]).count() < sample.len(),
            hinted(
                "it is neither text nor a format that gelato knows",
                "gelato reads CSV, TSV, Excel, Parquet, NPZ, HDF5 and Minari folders"
            )
        );
        let header = Header::find(sample, options)?;
        limits::check_size(0, header.names.len())?;
        Ok(Self { text, header, decimal: options.decimal, blanks: options.blanks.clone(), rows, sheet: None })
    }

    fn unit(&self) -> &'static str {
        if self.sheet.is_some() { "row" } else { "line" }
    }

    /// Hands over the rows of data until `visit` returns false, and accounts for the other lines.
    fn each_row(&self, visit: &mut dyn FnMut(&Record) -> Result<bool>) -> Result<Lines> {
        let (mut ledger, mut next_line) = (Lines::default(), 1);
        // Rows of words and totals are a footer only if no data follows them.
        let (mut doubtful, mut has_data) = (Vec::<Record>::new(), false);
        each_record(&self.text, self.header.separator, &mut |record| {
            let Record { line, span, .. } = *record;
            ledger.leave_out(LeftOut::Empty, next_line, line - next_line);
            next_line = line + span;
            self.check_quotes(record)?;
            if line == self.header.line && self.header.is_written {
                ledger.header = span;
            } else if let Some(reason) = self.reason_to_skip(record, has_data) {
                ledger.leave_out(reason, line, span);
            } else if (is_all_words(record) || is_total(record)) && doubtful.len() < LONGEST_FOOTER {
                doubtful.push(record.clone());
            } else {
                has_data = true;
                for earlier in doubtful.drain(..) {
                    visit(&earlier)?;
                }
                return visit(record);
            }
            Ok(true)
        })?;
        doubtful.iter().for_each(|record| ledger.leave_out(LeftOut::Footer, record.line, record.span));
        ledger.total = line_count(&self.text);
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
            && cells.iter().zip(names).all(|(cell, own)| cell.trim().trim_matches('"').ends_with(&own[..]))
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

    /// The mark that the first telling cell of these columns has.
    fn find_decimal(&self, columns: &[usize]) -> Result<Decimal> {
        let (mut found, mut doubt) = (self.decimal, None);
        self.each_row(&mut |record| {
            for (col, cell) in columns.iter().filter_map(|&col| Some((col, record.cells.get(col)?.trim()))) {
                match numerals::evidence(cell) {
                    Evidence::For(mark) => found = found.or(Some(mark)),
                    // Points group thousands only in the locales that separate cells by semicolons.
                    Evidence::Ambiguous
                        if doubt.is_none()
                            && (cell.contains(',') || self.header.separator.byte() == b';') =>
                    {
                        let place = self.place(record, col);
                        doubt =
                            Some(format!("{place}: `{cell}` may have a decimal mark or a thousands mark"));
                    }
                    _ => {}
                }
            }
            Ok(found.is_none())
        })?;
        match (found, doubt) {
            (None, Some(doubt)) => bail!(hinted(doubt, "set `decimal` to \".\" or \",\"")),
            (found, _) => Ok(found.unwrap_or(Decimal::Point)),
        }
    }

    fn place(&self, record: &Record, col: usize) -> String {
        format!("{} {}, column `{}`", self.unit(), record.line, self.header.names[col])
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

fn is_total(record: &Record) -> bool {
    let label = record.cells.iter().map(str::trim).find(|cell| !cell.is_empty()).unwrap_or_default();
    label.starts_with(char::is_alphabetic) && TOTALS.contains(&&plain(label)[..])
}

impl Sheet for Text {
    fn names(&self) -> &[String] {
        &self.header.names
    }

    fn layout(&self) -> &'static str {
        if self.sheet.is_some() { "workbook table" } else { "text table" }
    }

    fn notes(&self) -> Vec<String> {
        let is_unnamed = self.header.names[0] == "column_1" && self.header.known == 0;
        let unnamed = "no line names the columns, so they are called `column_1`, `column_2` and so on";
        let sheet = self.sheet.iter().map(|sheet| format!("the sheet `{sheet}` is read"));
        sheet.chain(is_unnamed.then(|| unnamed.to_owned())).collect()
    }

    fn cells(&self, Wanted { numbers, texts, asides, lenient }: Wanted) -> Result<Cells> {
        let decimal = self.find_decimal(&[numbers, texts].concat())?;
        let mut cells = Cells::new(self.header.names.len(), self.unit(), decimal);
        let ledger = self.each_row(&mut |record| {
            self.check_width(record)?;
            let cell = |col: usize| record.cells.get(col).unwrap_or_default().trim();
            for &col in numbers {
                let place = || self.place(record, col);
                cells.numbers[col].push(numerals::read(cell(col), decimal, &self.blanks, lenient, place)?);
            }
            texts.iter().chain(asides).for_each(|&col| cells.texts[col].push(cell(col).to_owned()));
            cells.lines.push((record.line, record.span));
            limits::check_size(cells.lines.len(), numbers.len())?;
            Ok(cells.lines.len() < self.rows)
        })?;
        Ok(Cells { ledger, ..cells })
    }
}
