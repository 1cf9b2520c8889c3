//! Finding a text table's separator, and the line that names its columns.

use super::columns::Recogniser;
use super::records::{Separator, each_record};
use super::{TableOptions, moments, numerals};
use crate::error::hinted;
use anyhow::{Context, Result};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header is looked for among this many rows.
const PREAMBLE: usize = 100;

pub struct Header {
    pub separator: Separator,
    /// The table's first line: its header, or without one its first row.
    pub line: usize,
    /// Whether that line names the columns.
    pub is_written: bool,
    /// Those of a table that gives none are `column_1`, `column_2` and so on.
    pub names: Vec<String>,
    /// How many of them the settings give, or are usual.
    pub known: usize,
}

/// The first rows, as one separator splits them, each with its line number.
struct Sample {
    separator: Separator,
    rows: Vec<(usize, Vec<String>)>,
}

/// Whether a cell holds something other than a number, a time or a blank.
pub fn is_word(cell: &str) -> bool {
    !numerals::is_number_or_blank(cell) && !moments::looks_like_a_time(cell)
}

/// A header cell, without the marks that a comment or a stray space before a quote leaves on it.
fn name(cell: &str) -> String {
    cell.trim().trim_start_matches('#').trim().trim_matches('"').to_owned()
}

impl Header {
    pub fn find(text: &str, options: &TableOptions) -> Result<Self> {
        let sample = |separator| Sample::new(text, separator, options.header_line.unwrap_or(0));
        let separators = options.separator.map_or(SEPARATORS.to_vec(), |given| vec![given]);
        let mut samples =
            separators.into_iter().map(Separator::Byte).map(sample).collect::<Result<Vec<_>>>()?;
        if options.separator.is_none() && samples.iter().all(|sample| sample.typical().len() < 2) {
            samples.push(sample(Separator::Spaces)?);
        }
        let recogniser = options.columns.recogniser();
        let written = samples.iter().filter_map(|sample| sample.written(&recogniser, options.header_line));
        let unwritten = || {
            let numbers_less_words = |sample: &&Sample| -> isize {
                sample.typical().iter().map(|cell| if is_word(cell) { -1 } else { 1 }).sum()
            };
            let best = samples
                .iter()
                .rev()
                .filter(|sample| sample.typical().len() >= 2)
                .max_by_key(numbers_less_words)?;
            best.unwritten(options.header_line)
        };
        let best = written.rev().max_by_key(|(merit, _)| *merit).map(|(_, header)| header);
        best.or_else(unwritten).context(hinted(
            "no row names the columns, and none holds several numbers",
            "add a header such as `obs_0,action_0,reward`, or set `separator` and `header_line`",
        ))
    }
}

impl Sample {
    fn new(text: &str, separator: Separator, header_line: usize) -> Result<Self> {
        let (mut rows, mut below) = (Vec::new(), 0);
        each_record(text, separator, &mut |record| {
            let lone_mark = separator == Separator::Spaces && &record.cells[0] == "#";
            rows.push((record.line, record.cells.iter().skip(lone_mark.into()).map(name).collect()));
            below += usize::from(record.line > header_line);
            Ok(below < PREAMBLE)
        })?;
        Ok(Self { separator, rows })
    }

    /// A row that is taken for one of data.
    fn typical(&self) -> &[String] {
        self.rows.get(self.rows.len() * 3 / 4).map_or(&[], |(_, cells)| cells)
    }

    /// The header is the row with the most known names; then one as wide as the data; then the one with the
    /// most words. Titles lose on the first two, and rows of data on the last.
    fn written(
        &self,
        recogniser: &Recogniser,
        given: Option<usize>,
    ) -> Option<((usize, bool, usize), Header)> {
        let typical = self.typical();
        let assess = |(line, cells): &(usize, Vec<String>)| {
            let is_known = |cell: &&String| !numerals::is_number(cell) && recogniser.recognises(cell);
            let known = cells.iter().filter(is_known).count();
            let words = cells.iter().filter(|cell| is_word(cell) || is_known(cell)).count();
            let stands_over_numbers = cells.len() + 1 >= typical.len()
                && cells.iter().zip(typical).any(|(own, below)| is_word(own) && !is_word(below));
            let could_be = match given {
                Some(given) => given == *line && cells.len() >= 2,
                None => {
                    words >= 2 && (stands_over_numbers || known >= 2 || (known == 1 && self.rows.len() < 4))
                }
            };
            could_be.then_some((known, cells.len() == typical.len(), words))
        };
        let merits = self.rows.iter().filter_map(|row| Some((assess(row)?, row)));
        let (merit, (line, names)) = merits.rev().max_by_key(|(merit, _)| *merit)?;
        let header = Header {
            separator: self.separator,
            line: *line,
            is_written: true,
            names: names.clone(),
            known: merit.0,
        };
        Some((merit, header))
    }

    /// A table of numbers alone. pandas heads one with the numbers of its columns.
    fn unwritten(&self, given: Option<usize>) -> Option<Header> {
        let width = self.typical().len();
        let is_data =
            |cells: &[String]| cells.len() >= width && cells.iter().any(|cell| numerals::is_number(cell));
        let (line, first) =
            self.rows.iter().find(|(_, cells)| is_data(cells)).filter(|_| given.unwrap_or(0) == 0)?;
        let numbered = first.iter().skip_while(|cell| cell.is_empty());
        let is_written = given.is_none() && numbered.enumerate().all(|(i, cell)| *cell == i.to_string());
        let names = (1..=width).map(|number| format!("column_{number}")).collect();
        Some(Header { separator: self.separator, line: *line, is_written, names, known: 0 })
    }
}
