//! Parquet files as tables.

use super::moments;
use super::typed::{Cell, Column, EMPTY, Sheet, Table, Wanted};
use crate::arrow::{self, Leaf};
use anyhow::{Context, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_cast::display::ArrayFormatter;
use arrow_schema::DataType;
use std::path::Path;

/// From here on, a float does not hold every whole number.
const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

pub fn open(path: &Path) -> Result<Sheet> {
    // The length of a column of vectors shows only in its rows.
    let first = arrow::open(path)?.next().context("the table has no rows")??;
    let names = arrow::leaves(&first)?.into_iter().map(|leaf| leaf.name).collect();
    let path = path.to_owned();
    Ok(Sheet::new(names, "Parquet table", Box::new(move |table, wanted| fill(&path, table, wanted))))
}

fn fill(path: &Path, table: &mut Table, wanted: Wanted) -> Result<()> {
    table.unit = "row";
    for batch in arrow::open(path)? {
        let (batch, start) = (batch?, table.rows());
        let leaves = arrow::leaves(&batch)?;
        ensure!(
            leaves.iter().map(|leaf| &leaf.name).eq(&table.names),
            "a column's vectors change in length after row {start}"
        );
        for &col in wanted.columns {
            let leaf = &leaves[col];
            extend(&mut table.columns[col], leaf).with_context(|| format!("column `{}`", leaf.name))?;
        }
        (start..start + batch.num_rows()).try_for_each(|row| table.end_row(row, 1))?;
        if table.rows() >= wanted.rows {
            break;
        }
    }
    table.ledger.total = table.rows();
    Ok(())
}

/// Adds a leaf's cells, each with the value that a text file of it would hold.
fn extend(column: &mut Column, leaf: &Leaf) -> Result<()> {
    let values = match leaf.values.data_type() {
        DataType::Dictionary(_, plain) => cast(&leaf.values, plain)?,
        _ => leaf.values.clone(),
    };
    let stored = values.data_type();
    if !stored.is_numeric() || leaf.period.is_some() {
        let text = texts(&values, leaf.period.as_deref())?;
        for at in leaf.places() {
            column.push(Cell::Text(&if values.is_null(at) { String::new() } else { text(at)? }));
        }
        return Ok(());
    }
    // Through its shortest decimal form, so that 21.3 stays 21.3.
    let widened = if *stored == DataType::Float32 { cast(&values, &DataType::Utf8)? } else { values.clone() };
    let (numbers, exact) = (cast(&widened, &DataType::Float64)?, texts(&values, None)?);
    let numbers = numbers.as_primitive::<Float64Type>();
    for at in leaf.places() {
        match numbers.value(at) {
            number if numbers.is_null(at) || number.is_nan() => column.push(EMPTY),
            number if number.abs() >= EXACT && !stored.is_floating() => column.push(Cell::Text(&exact(at)?)),
            number => column.push(Cell::Number(number)),
        }
    }
    Ok(())
}

type Texts<'a> = Box<dyn Fn(usize) -> Result<String> + 'a>;

/// The text at each place that is not null. `period` is the frequency of a column of pandas' periods.
fn texts<'a>(values: &'a ArrayRef, period: Option<&'a str>) -> Result<Texts<'a>> {
    let of_ticks = |write: Box<dyn Fn(i64) -> Option<String> + 'a>| -> Result<Texts<'a>> {
        let ticks = cast(values, &DataType::Int64)?.as_primitive::<Int64Type>().clone();
        Ok(Box::new(move |at| write(ticks.value(at)).context("a time in it is out of range")))
    };
    let nanoseconds =
        |ticks: i64, unit| i128::from(ticks) * [1_000_000_000, 1_000_000, 1_000, 1][unit as usize];
    match (values.data_type(), period) {
        (_, Some(frequency)) => {
            of_ticks(Box::new(move |ordinal| moments::written_period(ordinal, frequency)))
        }
        (&DataType::Duration(unit), _) => {
            of_ticks(Box::new(move |ticks| Some(moments::written_duration(nanoseconds(ticks, unit)))))
        }
        // An instant is stored in UTC, so it needs no database of zones.
        (DataType::Timestamp(unit, zone), _) => of_ticks(Box::new(move |ticks| {
            Some(moments::written_moment(nanoseconds(ticks, *unit))? + if zone.is_some() { "Z" } else { "" })
        })),
        (
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView | DataType::FixedSizeBinary(_),
            _,
        ) => {
            let bytes = cast(values, &DataType::LargeBinary)?.as_binary::<i64>().clone();
            // Bytes that are no text, such as an id or a picture, need only stay distinct.
            Ok(Box::new(move |at| match str::from_utf8(bytes.value(at)) {
                Ok(text) => Ok(text.to_owned()),
                Err(_) => Ok(format!("bytes {:.16}", blake3::hash(bytes.value(at)).to_hex())),
            }))
        }
        _ => {
            let formatter = ArrayFormatter::try_new(values, &Default::default())?;
            Ok(Box::new(move |at| Ok(formatter.value(at).try_to_string()?)))
        }
    }
}
