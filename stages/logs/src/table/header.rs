//! Finding a text table's separator, and the line that names its columns.

use super::columns::Recogniser;
use super::records::{Record, Records, Separator, each_record};
use super::{TableOptions, moments, numerals};
use crate::limits;
use crate::names::plain;
use anyhow::{Context, Result};
use gelato_base::error::hinted;
use std::collections::{BTreeMap, HashSet};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header is looked for among this many rows.
const PREAMBLE: usize = 1000;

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
    /// A row that is taken for one of data.
    typical: Vec<String>,
}

/// Whether a cell holds something other than a number, a time or a blank.
pub fn is_word(cell: &str) -> bool {
    !numerals::is_number_or_blank(cell) && !moments::looks_like_a_time(cell)
}

/// Whether it is a number or a time, in digits.
fn is_value(cell: &str) -> bool {
    cell.contains(char::is_numeric) && !is_word(cell)
}

/// A header cell, on one line, without the marks that a comment or a stray space before a quote leaves on it.
pub fn name(cell: &str) -> String {
    cell.trim().trim_start_matches('#').trim().trim_matches('"').replace(['\t', '\r', '\n'], " ")
}

type Visit<'a> = &'a mut dyn FnMut(&Record) -> Result<bool>;

impl Header {
    pub fn of_text(text: &str, options: &TableOptions) -> Result<Self> {
        let sample =
            |separator| Sample::new(separator, &|visit| each_record(text, separator, visit), options);
        let separators = options.separator.map_or(SEPARATORS.to_vec(), |given| vec![given]);
        let mut samples =
            separators.into_iter().map(Separator::Byte).map(sample).collect::<Result<Vec<_>>>()?;
        if options.separator.is_none() && samples.iter().all(|sample| sample.typical.len() < 2) {
            samples.push(sample(Separator::Spaces)?);
        }
        Self::best(&samples, options)
    }

    pub fn of_sheet(records: &Records, options: &TableOptions) -> Result<Self> {
        let separator = Separator::Byte(b'\t');
        Self::best(&[Sample::new(separator, &|visit| records.each(separator, visit), options)?], options)
    }

    fn best(samples: &[Sample], options: &TableOptions) -> Result<Self> {
        let recogniser = options.columns.recogniser();
        let written = samples.iter().filter_map(|sample| sample.written(&recogniser, options.header_line));
        let unwritten = || {
            let numbers_less_words = |sample: &&Sample| -> isize {
                sample.typical.iter().map(|cell| if is_word(cell) { -1 } else { 1 }).sum()
            };
            let best = samples
                .iter()
                .rev()
                .filter(|sample| sample.typical.len() >= 2)
                .max_by_key(numbers_less_words)?;
            best.unwritten(options.header_line)
        };
        let best = written.rev().max_by_key(|(merit, _)| *merit).map(|(_, header)| header);
        let header = best.or_else(unwritten).context(hinted(
            "no row names the columns, and none holds several numbers",
            "add a header such as `obs_0,action_0,reward`, or set `separator` and `header_line`",
        ))?;
        limits::check_size(0, header.names.len())?;
        Ok(header)
    }
}

/// What makes a row the header, in order: data follows it, it has known names, it is as wide as the data, and it
/// has words. An instrument's settings lose on the first, titles on the next two, and rows of data on the last.
type Merit = (bool, usize, bool, usize);

impl Sample {
    fn new(separator: Separator, each: &dyn Fn(Visit) -> Result<()>, options: &TableOptions) -> Result<Self> {
        let (mut rows, mut below) = (Vec::<(usize, Vec<String>)>::new(), 0);
        each(&mut |record| {
            let lone_mark = separator == Separator::Spaces && &record.cells[0] == "#";
            rows.push((record.line, record.cells.iter().skip(lone_mark.into()).map(name).collect()));
            below += usize::from(record.line > options.header_line.unwrap_or(0));
            Ok(below < PREAMBLE)
        })?;
        // The data has the shape of the later rows that hold the most values.
        let mut shapes = BTreeMap::<_, Vec<_>>::new();
        for (_, cells) in &rows[rows.len() / 2..] {
            let values = cells.iter().filter(|cell| is_value(cell)).count();
            shapes
                .entry((cells.first().is_some_and(|cell| is_value(cell)), cells.len()))
                .or_default()
                .push((values, cells));
        }
        let commonest =
            shapes.values().max_by_key(|rows| rows.iter().map(|(values, _)| 1 + values).sum::<usize>());
        let fullest = commonest.and_then(|rows| rows.iter().max_by_key(|(values, _)| *values));
        Ok(Self { separator, typical: fullest.map_or_else(Vec::new, |(_, cells)| cells.to_vec()), rows })
    }

    fn written(&self, recogniser: &Recogniser, given: Option<usize>) -> Option<(Merit, Header)> {
        let typical = &self.typical;
        let valued: Vec<usize> = (0..typical.len()).filter(|&col| is_value(&typical[col])).collect();
        let (mut best, mut data_follows) = (None::<(Merit, usize, &Vec<String>)>, false);
        for (line, cells) in self.rows.iter().rev() {
            let over_values = || valued.iter().filter_map(|&col| cells.get(col));
            let values = over_values().filter(|cell| is_value(cell)).count();
            let has_a_label = over_values().any(|cell| is_word(cell));
            let heads_data = data_follows && has_a_label && 2 * values < valued.len();
            if values > 0 {
                data_follows = !has_a_label;
            }

            let is_known = |cell: &&String| !numerals::is_number(cell) && recogniser.recognises(cell);
            let known = cells.iter().filter(is_known).map(|cell| plain(cell)).collect::<HashSet<_>>().len();
            let words = cells.iter().filter(|cell| is_word(cell) || is_known(cell)).count();
            let stands_over_numbers = cells.len() + 1 >= typical.len() && has_a_label;
            let could_be = match given {
                Some(given) => given == *line && cells.len() >= 2,
                None => {
                    words >= 2 && (stands_over_numbers || known >= 2 || (known == 1 && self.rows.len() < 4))
                }
            };
            let merit = (heads_data, known, cells.len() == typical.len(), words);
            if could_be && best.is_none_or(|(most, ..)| merit >= most) {
                best = Some((merit, *line, cells));
            }
        }
        let (merit, line, names) = best?;
        let names = names.clone();
        Some((merit, Header { separator: self.separator, line, is_written: true, names, known: merit.1 }))
    }

    /// A table of numbers alone. pandas heads one with the numbers of its columns.
    fn unwritten(&self, given: Option<usize>) -> Option<Header> {
        let width = self.typical.len();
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
