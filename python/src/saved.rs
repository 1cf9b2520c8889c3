//! A result that was saved as a file.

use crate::convert::{json, matrix, raise, score_columns, table};
use gelato::SavedResult;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use std::path::PathBuf;

#[pyclass(frozen)]
pub struct Saved(SavedResult);

#[pymethods]
impl Saved {
    #[new]
    fn new(py: Python, file: PathBuf) -> PyResult<Self> {
        py.detach(|| SavedResult::open(&file)).map(Self).map_err(raise)
    }

    fn summary(&self) -> PyResult<String> {
        json(self.0.summary())
    }

    fn description(&self) -> PyResult<String> {
        json(self.0.policy().description())
    }

    fn act<'py>(&self, py: Python<'py>, observations: PyBuffer<f32>) -> PyResult<Bound<'py, PyAny>> {
        let observations = matrix(py, &observations)?;
        table(py, &py.detach(|| self.0.policy().act(&observations)).map_err(raise)?)
    }

    /// The columns, and any notes.
    fn score(&self, py: Python, data: PathBuf, errors: bool) -> PyResult<(String, Vec<String>)> {
        let scores = py.detach(|| self.0.score(&data, errors)).map_err(raise)?;
        Ok((json(&score_columns(&scores, errors))?, scores.notes))
    }

    fn export(&self, py: Python, folder: PathBuf, candidate: Option<String>) -> PyResult<Vec<PathBuf>> {
        py.detach(|| self.0.export(candidate.as_deref())?.write(&folder)).map_err(raise)
    }
}
