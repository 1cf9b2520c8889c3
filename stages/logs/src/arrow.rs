//! Parquet and Arrow files, as flat columns.

use crate::limits;
use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchReader};
use arrow_schema::{DataType, Field};
use gelato_base::error::hinted;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use std::fs::File;
use std::path::Path;

pub fn open(path: &Path) -> Result<Box<dyn RecordBatchReader>> {
    let broken = |error: &dyn std::fmt::Display| {
        anyhow!(hinted(format!("{error}"), "it is not a whole Parquet or Arrow file; copy or save it again"))
    };
    let file = File::open(path)?;
    if path.extension().is_some_and(|extension| extension == "arrow") {
        return Ok(Box::new(
            arrow_ipc::reader::FileReader::try_new_buffered(file, None).map_err(|error| broken(&error))?,
        ));
    }
    let builder = ParquetRecordBatchReaderBuilder::try_new(file).map_err(|error| broken(&error))?;
    let metadata = builder.metadata();
    let claimed = metadata.file_metadata().num_rows();
    limits::check_size(claimed as usize, metadata.file_metadata().schema_descr().num_columns())?;
    let held: i64 = metadata.row_groups().iter().map(|group| group.num_rows()).sum();
    ensure!(held == claimed, "its header claims {claimed} rows, but it holds {held}");
    Ok(Box::new(builder.with_batch_size(8192).build()?))
}

/// A column of single values. It may be one place of a column of vectors.
pub struct Leaf {
    pub name: String,
    /// The name of the column or the field that it is, or that it is a place of, as in `observations/pos`.
    pub field: String,
    pub values: ArrayRef,
    /// The frequency of a column of pandas' periods, whose values are their numbers.
    pub period: Option<String>,
    /// Row `r` is `values[r × stride + offset]`.
    stride: usize,
    offset: usize,
}

impl Leaf {
    pub fn is_numeric(&self) -> bool {
        is_numeric(self.values.data_type())
    }

    /// One number for each row, NaN where it is null.
    pub fn numbers(&self) -> Result<Vec<f64>> {
        let strict = arrow_cast::CastOptions { safe: false, ..Default::default() };
        let cast = arrow_cast::cast_with_options(&self.values, &DataType::Float64, &strict)
            .with_context(|| format!("column `{}` does not hold numbers", self.name))?;
        let numbers = cast.as_primitive::<Float64Type>();
        Ok(self.places().map(|at| if numbers.is_null(at) { f64::NAN } else { numbers.value(at) }).collect())
    }

    /// Where each row stands in `values`.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        (self.offset..self.values.len()).step_by(self.stride)
    }
}

fn is_numeric(stored: &DataType) -> bool {
    stored.is_numeric() || *stored == DataType::Boolean
}

fn period(field: &Field) -> Option<String> {
    let about =
        field.extension_type_metadata().filter(|_| field.extension_type_name() == Some("pandas.period"))?;
    Some(serde_json::from_str::<serde_json::Value>(about).ok()?["freq"].as_str()?.to_owned())
}

/// A batch's columns, with vectors spread into `name_0`, `name_1`… and structs into their fields.
pub fn leaves(batch: &RecordBatch) -> Result<Vec<Leaf>> {
    let mut leaves = Vec::new();
    for (field, values) in batch.schema().fields().iter().zip(batch.columns()) {
        spread(
            Leaf {
                name: field.name().clone(),
                field: field.name().clone(),
                values: values.clone(),
                period: period(field),
                stride: 1,
                offset: 0,
            },
            &mut leaves,
        )?;
    }
    Ok(leaves)
}

fn spread(leaf: Leaf, leaves: &mut Vec<Leaf>) -> Result<()> {
    let Leaf { name, field: parent, values, stride, offset, .. } = &leaf;
    match values.data_type() {
        DataType::Struct(fields) => {
            for (field, values) in fields.iter().zip(values.as_struct().columns()) {
                spread(
                    Leaf {
                        name: format!("{name}_{}", field.name()),
                        field: format!("{parent}/{}", field.name()),
                        values: values.clone(),
                        period: period(field),
                        ..leaf
                    },
                    leaves,
                )?;
            }
        }
        &DataType::FixedSizeList(_, size) => {
            let (size, mut values) = (size as usize, values.as_fixed_size_list().values().clone());
            // Once for all its places, which would otherwise each convert the whole.
            if is_numeric(values.data_type()) {
                values = arrow_cast::cast(&values, &DataType::Float64)?;
            }
            for i in 0..size {
                spread(
                    Leaf {
                        name: format!("{name}_{i}"),
                        field: parent.clone(),
                        values: values.clone(),
                        period: None,
                        stride: stride * size,
                        offset: offset * size + i,
                    },
                    leaves,
                )?;
            }
        }
        DataType::List(item) | DataType::LargeList(item) => {
            let lists = arrow_cast::cast(values, &DataType::LargeList(item.clone()))?;
            let mut sizes = lists.as_list::<i64>().iter().flatten().map(|list| list.len());
            let size = sizes.next().unwrap_or(0);
            // Lists of uneven length stay one column, which fails only if it is used.
            if size == 0 || sizes.any(|other| other != size) {
                leaves.push(leaf);
            } else {
                let values = arrow_cast::cast(&lists, &DataType::FixedSizeList(item.clone(), size as i32))?;
                spread(Leaf { values, ..leaf }, leaves)?;
            }
        }
        _ if leaves.len() >= limits::MAX_COLUMNS => {
            bail!("it has more than {} columns, which is the limit", limits::MAX_COLUMNS)
        }
        _ => leaves.push(leaf),
    }
    Ok(())
}
