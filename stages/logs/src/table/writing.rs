//! Writing a caller's columns as a Parquet table, whose bytes depend on the names and the values alone.

use anyhow::Result;
use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use std::sync::Arc;

/// One column of a table that is held in memory.
pub enum Column {
    /// NaN is a blank.
    Numbers(Vec<f64>),
    /// Words, or times.
    Texts(Vec<Option<String>>),
}

/// The contents of a Parquet file that holds these columns, which are of one length.
pub fn parquet_bytes(columns: Vec<(String, Column)>) -> Result<Vec<u8>> {
    let array = |(name, column): (String, Column)| {
        let array: ArrayRef = match column {
            Column::Numbers(numbers) => {
                Arc::new(Float64Array::from_iter(numbers.into_iter().map(|x| (!x.is_nan()).then_some(x))))
            }
            Column::Texts(texts) => Arc::new(StringArray::from(texts)),
        };
        (name, array)
    };
    let table = RecordBatch::try_from_iter(columns.into_iter().map(array))?;
    let mut writer = ArrowWriter::try_new(Vec::new(), table.schema(), None)?;
    writer.write(&table)?;
    Ok(writer.into_inner()?)
}
