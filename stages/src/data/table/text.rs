//! CSV and TSV: finding the separator, the header and the decimal mark, and reading cells.

use super::numerals::{self, Evidence};
use super::{Cells, Decimal, Sheet, TableOptions};
use crate::data::limits;
use crate::error::hinted;
use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;
use std::io::Read;
use std::path::Path;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header is looked for among this many rows.
const PREAMBLE: usize = 100;
/// The bytes that are read when only the first rows are wanted.
const SAMPLE_BYTES: u64 = 1 << 20;

pub struct Text {
    text: String,
    separator: u8,
    decimal: Option<Decimal>,
    header_line: usize,
    names: Vec<String>,
}

/// Hands each row that is not empty to `visit`, with its line number, until that returns false.
fn each_row(
    text: &str,
    separator: u8,
    visit: &mut dyn FnMut(usize, &StringRecord) -> Result<bool>,
) -> Result<()> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let (mut record, mut line, mut counted) = (StringRecord::new(), 1, 0);
    while reader.read_record(&mut record)? {
        // The library's own count leaves out the empty lines just before a row.
        let start = record.position().map_or(0, |position| position.byte() as usize);
        let start = start + text.as_bytes()[start..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        let skipped = &text[counted..start];
        line += skipped.matches(['\r', '\n']).count() - skipped.matches("\r\n").count();
        counted = start;
        if record.iter().any(|cell| !cell.trim().is_empty()) && !visit(line, &record)? {
            break;
        }
    }
    Ok(())
}

/// A header cell, without the marks that a comment or a stray space before a quote leaves on it.
fn name(cell: &str) -> String {
    cell.trim().trim_start_matches('#').trim().trim_matches('"').to_owned()
}

fn is_number(cell: &str) -> bool {
    [Decimal::Point, Decimal::Comma].iter().any(|&mark| numerals::parse(cell.trim(), mark).is_some())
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
        let wanted = if rows == usize::MAX { size } else { SAMPLE_BYTES };
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(wanted).read_to_end(&mut bytes)?;
        let mut text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
        if wanted < size {
            text.truncate(text.rfind(['\n', '\r']).unwrap_or(text.len()));
        }
        let sample = &text[..text.floor_char_boundary(SAMPLE_BYTES as usize)];
        ensure!(
            !sample.contains('\0'),
            hinted(
                "it is neither text nor a format that gelato knows",
                "gelato reads CSV, TSV, Parquet, NPZ, HDF5 and Minari folders"
            )
        );

        // The header is the row with the most known names; then one as wide as the data; then the
        // one with the most words. Titles lose on the first two, and rows of data on the last.
        let mut best: Option<(_, u8, usize, Vec<String>)> = None;
        for separator in options.separator.map_or(SEPARATORS.to_vec(), |given| vec![given]) {
            let mut rows = Vec::new();
            each_row(sample, separator, &mut |line, record| {
                rows.push((line, record.iter().map(name).collect::<Vec<_>>()));
                Ok(rows.len() < PREAMBLE || options.header_line.is_some_and(|header| line <= header))
            })?;
            let data_width = rows.get(rows.len() * 3 / 4).map_or(0, |(_, cells)| cells.len());
            for (line, cells) in
                rows.into_iter().filter(|(line, _)| options.header_line.is_none_or(|header| header == *line))
            {
                let words = || cells.iter().filter(|cell| !is_number(cell));
                let merit = (
                    words().filter(|cell| options.columns.recognises(cell)).count(),
                    cells.len() == data_width,
                    words().count(),
                );
                if merit.2 >= 2 && best.as_ref().is_none_or(|(other, ..)| merit > *other) {
                    best = Some((merit, separator, line, cells));
                }
            }
        }
        let (_, separator, header_line, names) = best.context(hinted(
            "no row names the columns",
            "add a header such as `obs_0,action_0,reward`, or set `separator` and `header_line`",
        ))?;
        limits::check_size(0, names.len())?;
        Ok(Self { text, separator, decimal: options.decimal, header_line, names })
    }

    /// The rows below the header, leaving out repeats of it, as joined files have.
    fn each_data_row(&self, visit: &mut dyn FnMut(usize, &StringRecord) -> Result<bool>) -> Result<()> {
        each_row(&self.text, self.separator, &mut |line, record| {
            let repeats_header = || {
                record.iter().zip(&self.names).all(|(cell, own)| cell.trim().ends_with(&own[..]))
                    && record.len() == self.names.len()
            };
            if line <= self.header_line || record[0].starts_with("# ") || repeats_header() {
                Ok(true)
            } else {
                visit(line, record)
            }
        })
    }

    /// The mark that the first telling cell of these columns has.
    fn find_decimal(&self, columns: &[usize]) -> Result<Decimal> {
        let (mut found, mut doubt) = (self.decimal, None);
        self.each_data_row(&mut |line, record| {
            for (col, cell) in columns.iter().filter_map(|&col| Some((col, record.get(col)?.trim()))) {
                match numerals::evidence(cell) {
                    Evidence::For(mark) => found = found.or(Some(mark)),
                    // Points group thousands only in the locales that separate cells by semicolons.
                    Evidence::Ambiguous
                        if doubt.is_none() && (cell.contains(',') || self.separator == b';') =>
                    {
                        doubt = Some(format!(
                            "line {line}, column `{}`: `{cell}` may have a decimal mark or a thousands mark",
                            self.names[col]
                        ));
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
}

impl Sheet for Text {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn cells(&self, numbers: &[usize], texts: &[usize], rows: usize) -> Result<Cells> {
        let decimal = self.find_decimal(&[numbers, texts].concat())?;
        let mut cells = Cells::new(self.names.len(), "line", decimal);
        self.each_data_row(&mut |line, record| {
            ensure!(
                record.iter().skip(self.names.len()).all(|cell| cell.trim().is_empty()),
                hinted(
                    format!(
                        "line {line} has {} cells, but the header on line {} has {}",
                        record.len(),
                        self.header_line,
                        self.names.len()
                    ),
                    "quote cells that hold the separator, or set `separator` and `header_line`"
                )
            );
            let cell = |col: usize| record.get(col).unwrap_or_default().trim();
            for &col in numbers {
                let Some(number) = numerals::parse(cell(col), decimal) else {
                    let hint = if is_number(cell(col)) {
                        "other cells have another decimal mark; set `decimal`"
                    } else {
                        "remove the row, or leave the cell blank and set `missing = \"split\"`"
                    };
                    bail!(hinted(
                        format!(
                            "line {line}, column `{}`: `{:.60}` is not a number",
                            self.names[col],
                            cell(col)
                        ),
                        hint
                    ));
                };
                cells.numbers[col].push(number);
            }
            texts.iter().for_each(|&col| cells.texts[col].push(cell(col).to_owned()));
            cells.lines.push(line);
            limits::check_size(cells.lines.len(), numbers.len())?;
            Ok(cells.lines.len() < rows)
        })?;
        Ok(cells)
    }
}
