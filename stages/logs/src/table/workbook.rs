//! Excel and OpenDocument workbooks. A sheet's rows are told from its titles and totals as a text table's are.

use super::header::Header;
use super::records::{Record, Records};
use super::text::Page;
use super::typed::check_text;
use super::{ALL_ROWS, TableOptions, moments};
use crate::limits;
use anyhow::{Context, Result, anyhow, bail};
use calamine::{Data, DataRef, Reader, Sheets};
use gelato_base::error::hinted;
use gelato_base::memory;
use std::io::Cursor;
use std::path::Path;

type Workbook<'a> = Sheets<Cursor<&'a [u8]>>;

/// About what a cell takes in memory beside its text, while a sheet is read.
const BYTES_A_CELL: usize = 64;
/// A date of fewer days than this lies before 1915. It is a clock, or a duration in a clock's format.
const LONGEST_DURATION: f64 = 3650.0;

/// The sheet that `options` name, or else the one that has the most of their columns.
pub fn open(path: &Path, options: &TableOptions, rows: usize) -> Result<Page> {
    let mut pages = pages(path, options, rows)?;
    let most = pages.iter().map(|page| page.header.known).max();
    pages.retain(|page| Some(page.header.known) == most);
    if pages.len() > 1 {
        let names: Vec<&str> = pages.iter().filter_map(|page| page.sheet.as_deref()).collect();
        bail!(hinted(format!("the sheets `{}` could each be the table", names.join("`, `")), "set `sheet`"));
    }
    pages.pop().context("no sheet holds a table")
}

/// Each sheet that holds a table.
pub fn pages(path: &Path, options: &TableOptions, rows: usize) -> Result<Vec<Page>> {
    let bytes = std::fs::read(path)?;
    if let Some(size) = zip::ZipArchive::new(Cursor::new(&bytes)).ok().and_then(|zip| zip.decompressed_size())
    {
        check_text(size.try_into().unwrap_or(usize::MAX))?;
    }
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(&bytes[..])).map_err(|_| {
        anyhow!(hinted("the workbook is damaged, or has a password", "save it again without one, or as CSV"))
    })?;
    let mut names = workbook.sheet_names();
    if let Some(wanted) = &options.sheet {
        let found = names.iter().find(|name| name.trim().to_lowercase() == wanted.trim().to_lowercase());
        let hint = format!("the workbook has `{}`", names.join("`, `"));
        names = vec![found.context(hinted(format!("there is no sheet `{wanted}`"), hint))?.clone()];
    }
    let (mut pages, mut failure) = (Vec::new(), None);
    for name in &names {
        let page = records(&mut workbook, name, rows).and_then(|records| {
            let header = Header::of_sheet(&records, options)?;
            Ok(Page { records, header, sheet: Some(name.clone()) })
        });
        match page.with_context(|| format!("sheet `{name}`")) {
            Ok(page) => pages.push(page),
            Err(error) if error.is::<TooLarge>() => return Err(error),
            // Such as a chart, or a page of remarks.
            Err(error) => failure = Some(error),
        }
    }
    failure.filter(|_| names.len() == 1).map_or(Ok(pages), Err)
}

/// Marks an error that no other sheet makes good.
#[derive(Debug)]
struct TooLarge;

impl std::fmt::Display for TooLarge {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("it is too large")
    }
}

fn check_room(cells: usize, text: usize) -> Result<()> {
    let bytes = (BYTES_A_CELL * cells + 2 * text) as f64;
    let fits = || Ok(memory::check(bytes, "reading it", "save it as Parquet, or in several files")?);
    check_text(text).and_then(|()| fits()).context(TooLarge)
}

fn records(workbook: &mut Workbook, name: &str, rows: usize) -> Result<Records> {
    let mut cells: Vec<((u32, u32), Data)> = Vec::new();
    if let Sheets::Xlsx(workbook) = workbook {
        // Cell by cell, since one stray cell far from the rest makes a sheet's whole range vast. Texts that cells
        // share are measured before they are copied.
        let (mut reader, mut shared, mut text) = (workbook.worksheet_cells_reader(name)?, Vec::new(), 0);
        while let Some(cell) = reader.next_cell()? {
            if rows != ALL_ROWS && cell.get_position().0 as usize > rows {
                break;
            }
            text += match cell.get_value() {
                DataRef::Empty => continue,
                DataRef::SharedString(own) => own.len(),
                DataRef::String(own) => own.len(),
                _ => 0,
            };
            shared.push(cell);
            check_room(shared.len(), text)?;
        }
        cells.extend(shared.into_iter().map(|cell| (cell.get_position(), cell.get_value().clone().into())));
    } else {
        let range = workbook.worksheet_range(name)?;
        let (top, left) = range.start().unwrap_or_default();
        let placed =
            |(row, col, value): (usize, usize, &Data)| ((top + row as u32, left + col as u32), value.clone());
        cells.extend(range.used_cells().map(placed));
    }
    cells.retain(|(_, value)| !matches!(value, Data::String(text) if text.trim().is_empty()));
    cells.sort_by_key(|(place, _)| *place);
    let width = cells.iter().map(|((_, col), _)| *col as usize + 1).max().unwrap_or(0);
    let rows = || cells.chunk_by(|(a, _), (b, _)| a.0 == b.0);
    limits::check_size(rows().count(), width)?;
    check_room(rows().count() * width / 4, 0)?;

    let record = |row: &[((u32, u32), Data)]| {
        let (mut texts, mut is_number) = (vec![String::new(); width], vec![false; width]);
        for ((_, col), value) in row {
            texts[*col as usize] = written(value);
            is_number[*col as usize] = matches!(value, Data::Float(_) | Data::Int(_));
        }
        Record { line: row[0].0.0 as usize + 1, span: 1, cells: texts.into(), is_number }
    };
    Ok(Records::Sheet(rows().map(record).collect()))
}

fn written(value: &Data) -> String {
    const MILLISECONDS_A_DAY: f64 = 86_400_000.0;
    match value {
        Data::DateTime(time) if time.is_duration() || time.as_f64() < LONGEST_DURATION => {
            moments::written_duration(
                1_000_000 * i128::from((time.as_f64() * MILLISECONDS_A_DAY).round() as i64),
            )
        }
        Data::DateTime(time) => time.as_datetime().map(|moment| moment.to_string()).unwrap_or_default(),
        other => other.to_string(),
    }
}
