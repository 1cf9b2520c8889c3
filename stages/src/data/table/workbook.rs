//! Excel and OpenDocument workbooks. A sheet is written out as text, and then read as any text table is.

use super::text::Text;
use super::{ALL_ROWS, TableOptions};
use crate::data::limits;
use crate::error::hinted;
use anyhow::{Context, Result, anyhow, bail};
use calamine::{Data, Reader, Sheets};
use std::io::Cursor;
use std::path::Path;

type Workbook<'a> = Sheets<Cursor<&'a [u8]>>;

/// The sheet that `options` name, or else the one that has the most of their columns.
pub fn open(path: &Path, options: &TableOptions, rows: usize) -> Result<Text> {
    let mut tables = tables(path, options, rows)?;
    let most = tables.iter().map(|table| table.header.known).max();
    tables.retain(|table| Some(table.header.known) == most);
    if tables.len() > 1 {
        let names: Vec<&str> = tables.iter().filter_map(|table| table.sheet.as_deref()).collect();
        bail!(hinted(format!("the sheets `{}` could each be the table", names.join("`, `")), "set `sheet`"));
    }
    tables.pop().context("no sheet holds a table")
}

/// Each sheet that holds a table.
pub fn tables(path: &Path, options: &TableOptions, rows: usize) -> Result<Vec<Text>> {
    let bytes = std::fs::read(path)?;
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(&bytes[..])).map_err(|_| {
        anyhow!(hinted("the workbook is damaged, or has a password", "save it again without one, or as CSV"))
    })?;
    let mut names = workbook.sheet_names();
    if let Some(wanted) = &options.sheet {
        let found = names.iter().find(|name| name.trim().to_lowercase() == wanted.trim().to_lowercase());
        let hint = format!("the workbook has `{}`", names.join("`, `"));
        names = vec![found.context(hinted(format!("there is no sheet `{wanted}`"), hint))?.clone()];
    }
    let (options, mut tables) = (TableOptions { separator: Some(b'\t'), ..options.clone() }, Vec::new());
    for name in &names {
        let table = as_text(&mut workbook, name, rows).and_then(|text| Text::new(text, &options, rows));
        match table {
            Ok(mut table) => {
                table.sheet = Some(name.clone());
                tables.push(table);
            }
            Err(error) if names.len() == 1 => return Err(error.context(format!("sheet `{name}`"))),
            // Such as a chart, or a page of remarks.
            Err(_) => {}
        }
    }
    Ok(tables)
}

/// A line for each row, so that lines have the rows' numbers.
fn as_text(workbook: &mut Workbook, name: &str, rows: usize) -> Result<String> {
    let mut cells: Vec<((u32, u32), String)> = Vec::new();
    if let Sheets::Xlsx(workbook) = workbook {
        // Cell by cell, since one stray cell far from the rest makes a sheet's whole range vast.
        let mut reader = workbook.worksheet_cells_reader(name)?;
        while let Some(cell) = reader.next_cell()? {
            if rows != ALL_ROWS && cell.get_position().0 as usize > rows {
                break;
            }
            cells.push((cell.get_position(), written(&cell.get_value().clone().into())));
        }
    } else {
        let range = workbook.worksheet_range(name)?;
        let (top, left) = range.start().unwrap_or_default();
        cells.extend(
            range
                .used_cells()
                .map(|(row, col, value)| ((top + row as u32, left + col as u32), written(value))),
        );
    }
    cells.retain(|(_, text)| !text.is_empty());
    cells.sort_by_key(|(place, _)| *place);
    let width = cells.iter().map(|((_, col), _)| *col as usize + 1).max().unwrap_or(0);
    limits::check_size(cells.last().map_or(0, |((row, _), _)| *row as usize), width)?;

    let (mut text, mut lines) = (String::new(), 0);
    for row in cells.chunk_by(|(a, _), (b, _)| a.0 == b.0) {
        let ((number, _), _) = row[0];
        let mut line = vec![""; width];
        row.iter().for_each(|((_, col), cell)| line[*col as usize] = cell);
        text += &"\n".repeat((number - lines) as usize);
        text += &line.join("\t");
        lines = number;
    }
    Ok(text)
}

fn written(value: &Data) -> String {
    const MILLISECONDS_A_DAY: f64 = 86_400_000.0;
    match value {
        // A clock with no date is a fraction of a day.
        Data::DateTime(time) if time.is_duration() || time.as_f64() < 2.0 => {
            let all = (time.as_f64() * MILLISECONDS_A_DAY).round() as u64;
            format!("{}:{:02}:{:02}.{:03}", all / 3_600_000, all / 60_000 % 60, all / 1000 % 60, all % 1000)
        }
        Data::DateTime(time) => time.as_datetime().map(|moment| moment.to_string()).unwrap_or_default(),
        Data::Error(_) => "#VALUE!".to_owned(),
        other => other.to_string().replace(['\t', '\r', '\n'], " ").trim().trim_start_matches('"').to_owned(),
    }
}
