//! The contents of the files that the package writes: tables, pipelines and policies.

use crate::convert::{invalid, raise};
use gelato::cli::Draft;
use gelato_stages::arrays::ArraysWriter;
use gelato_stages::data::source::Source;
use gelato_stages::data::table::{Column, Expression, TableOptions, parquet_bytes};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use serde_json::{Value, json};

/// A Parquet table. Each column is an array of `float64`, or a list of texts.
#[pyfunction]
pub fn parquet(py: Python, columns: Vec<(String, Bound<PyAny>)>) -> PyResult<Vec<u8>> {
    let column = |(name, values): (String, Bound<PyAny>)| match PyBuffer::<f64>::get(&values) {
        Ok(numbers) => Ok((name, Column::Numbers(numbers.to_vec(py)?))),
        Err(_) => Ok((name, Column::Texts(values.extract()?))),
    };
    let columns = columns.into_iter().map(column).collect::<PyResult<_>>()?;
    py.detach(|| parquet_bytes(columns)).map_err(invalid)
}

/// What `gelato init --data` makes of some data, as JSON. `columns` is JSON too.
#[pyfunction]
pub fn draft(py: Python, source: String, columns: &str, reward: Option<String>) -> PyResult<String> {
    reward.as_deref().map(Expression::parse).transpose().map_err(invalid)?;
    let given = TableOptions {
        columns: serde_json::from_str(columns).map_err(invalid)?,
        reward,
        ..TableOptions::default()
    };
    let first = Source::from(source.clone()).paths().map_err(invalid)?.into_iter().next();
    let draft = py.detach(|| Draft::new(&source, first.as_deref(), &given, None)).map_err(raise)?;
    Ok(json!({"text": draft.text(), "guesses": draft.guesses, "to_fill_in": draft.to_fill_in}).to_string())
}

/// A JSON value in TOML: as a whole file, or else as what follows an equals sign.
#[pyfunction]
pub fn toml_text(value: &str, whole_file: bool) -> PyResult<String> {
    let value: Value = serde_json::from_str(value).map_err(invalid)?;
    let value =
        toml::Value::try_from(value).map_err(|_| invalid(anyhow::anyhow!("a setting cannot be `None`")))?;
    if whole_file { toml::to_string(&value).map_err(invalid) } else { Ok(value.to_string()) }
}

/// A safetensors file of `float32` arrays.
#[pyfunction]
pub fn policy_file(py: Python, arrays: Vec<(String, PyBuffer<f32>)>) -> PyResult<Vec<u8>> {
    let mut out = ArraysWriter::default();
    for (name, array) in &arrays {
        out.copy(name, array.shape(), &array.to_vec(py)?);
    }
    out.into_bytes().map_err(raise)
}
