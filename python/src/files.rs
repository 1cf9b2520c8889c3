//! The files that the package writes: pipelines, policies and the data of `fit`.

use crate::convert::{invalid, raise};
use gelato::cli::Draft;
use gelato_base::arrays::ArraysWriter;
use gelato_logs::formula::Expression;
use gelato_logs::source::Source;
use gelato_logs::table::{TableOptions, lone_number};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use serde_json::{Value, json};
use std::path::PathBuf;

/// Where one call of `fit` keeps its files. Garbage collection leaves them alone until it is closed.
#[pyclass]
pub struct FitFiles(Option<gelato::FitFiles>);

#[pymethods]
impl FitFiles {
    #[new]
    fn new(py: Python, cache: PathBuf) -> PyResult<Self> {
        Ok(Self(Some(py.detach(|| gelato::FitFiles::new(&cache)).map_err(raise)?)))
    }

    fn store(&self, py: Python, name: &str, contents: &[u8]) -> PyResult<PathBuf> {
        let files = self.0.as_ref().ok_or_else(|| invalid(anyhow::anyhow!("it is closed")))?;
        py.detach(|| files.store(name, contents)).map_err(raise)
    }

    fn close(&mut self) {
        self.0 = None;
    }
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

/// The number in a cell of text, as a table's reader takes it. A blank is NaN, and a word has none.
#[pyfunction]
pub fn number(text: &str) -> Option<f64> {
    lone_number(text)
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
