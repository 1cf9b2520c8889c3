//! The rows of a text or of a workbook's sheet, each with its line number.

use super::typed::Cell;
use anyhow::Result;
use csv::StringRecord;

/// What stands between cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Separator {
    Byte(u8),
    /// Any number of spaces, as NumPy's `savetxt` and aligned columns have.
    Spaces,
}

impl Separator {
    pub fn byte(self) -> u8 {
        if let Self::Byte(byte) = self { byte } else { b' ' }
    }
}

#[derive(Clone, Default)]
pub struct Record {
    pub line: usize,
    /// The lines that it takes, which are several where a quoted cell holds line breaks.
    pub span: usize,
    pub cells: StringRecord,
    /// Which of a sheet's cells are stored as numbers, and so have a point in any locale.
    pub is_number: Vec<bool>,
}

impl Record {
    pub fn cell(&self, col: usize) -> Cell<'_> {
        let text = self.cells.get(col).unwrap_or_default();
        let number = self.is_number.get(col).filter(|&&is_number| is_number).and_then(|_| text.parse().ok());
        number.map_or(Cell::Text(text), Cell::Number)
    }
}

pub enum Records {
    Text(String),
    Sheet(Vec<Record>),
}

impl Records {
    /// Hands each row that is not empty to `visit`, until that returns false.
    pub fn each(&self, separator: Separator, visit: &mut dyn FnMut(&Record) -> Result<bool>) -> Result<()> {
        match self {
            Self::Text(text) => each_record(text, separator, visit),
            Self::Sheet(rows) => {
                rows.iter().map(visit).find(|more| !matches!(more, Ok(true))).transpose().map(drop)
            }
        }
    }

    pub fn line_count(&self) -> usize {
        match self {
            Self::Text(text) => {
                line_breaks(text) + usize::from(!text.is_empty() && !text.ends_with(['\r', '\n']))
            }
            Self::Sheet(rows) => rows.last().map_or(0, |row| row.line),
        }
    }
}

fn line_breaks(text: &str) -> usize {
    let bytes = text.as_bytes();
    let ends_a_line =
        |&at: &usize| bytes[at] == b'\n' || (bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'));
    (0..bytes.len()).filter(ends_a_line).count()
}

pub fn each_record(
    text: &str,
    separator: Separator,
    visit: &mut dyn FnMut(&Record) -> Result<bool>,
) -> Result<()> {
    let mut builder = csv::ReaderBuilder::new();
    let mut reader =
        builder.delimiter(separator.byte()).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let (mut record, mut counted) = (Record { line: 1, ..Record::default() }, 0);
    while reader.read_record(&mut record.cells)? {
        // The library's own count leaves out the empty lines just before a row.
        let start = record.cells.position().map_or(0, |position| position.byte() as usize);
        let own = text[start..reader.position().byte() as usize].trim_start_matches(['\r', '\n']);
        let start = reader.position().byte() as usize - own.len();
        record.line += line_breaks(&text[counted..start]);
        record.span = 1 + line_breaks(own.trim_end_matches(['\r', '\n']));
        counted = start;
        if separator == Separator::Spaces {
            record.cells = record.cells.iter().filter(|cell| !cell.is_empty()).collect();
        }
        if record.cells.iter().any(|cell| !cell.trim().is_empty()) && !visit(&record)? {
            break;
        }
    }
    Ok(())
}
