//! Errors and arrays, between Rust and Python.

use gelato::{Error, ErrorKind, Matrix, Scores};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use serde_json::{Value, json};

pyo3::import_exception!(gelato.errors, InvalidError);
pyo3::import_exception!(gelato.errors, FailedError);

pub fn raise(error: impl Into<Error>) -> PyErr {
    let error: Error = error.into();
    let place = error.place.as_ref().filter(|place| place.position.is_some()).map(ToString::to_string);
    let parts = (error.message, error.hint, place);
    match error.kind {
        ErrorKind::Invalid => InvalidError::new_err(parts),
        ErrorKind::Interrupted => PyKeyboardInterrupt::new_err(()),
        _ => FailedError::new_err(parts),
    }
}

pub fn invalid(error: impl Into<anyhow::Error>) -> PyErr {
    raise(Error::invalid(error.into()))
}

pub fn json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(invalid)
}

/// A copy of a two-dimensional array of `float32`.
pub fn matrix(py: Python, array: &PyBuffer<f32>) -> PyResult<Matrix> {
    match array.shape() {
        &[_, cols] if cols > 0 => Ok(Matrix::new(array.to_vec(py)?, cols)),
        _ => Err(PyValueError::new_err("the array must have rows and at least one column")),
    }
}

/// A writable NumPy array of this shape.
pub fn array<'py>(py: Python<'py>, values: &[f32], shape: &[usize]) -> PyResult<Bound<'py, PyAny>> {
    let bytes = PyByteArray::new_with(py, size_of_val(values), |bytes| {
        bytes.as_chunks_mut().0.iter_mut().zip(values).for_each(|(place, x)| *place = x.to_ne_bytes());
        Ok(())
    })?;
    py.import("numpy")?
        .call_method1("frombuffer", (bytes, "float32"))?
        .call_method1("reshape", (shape.to_vec(),))
}

pub fn table<'py>(py: Python<'py>, matrix: &Matrix) -> PyResult<Bound<'py, PyAny>> {
    array(py, matrix.values(), &[matrix.rows(), matrix.cols()])
}

/// Each column by its name. A row that has no score has nulls.
pub fn score_columns(scores: &Scores, errors: bool) -> Value {
    // JSON has no infinity, and no threshold should pass a row on which the model overflows.
    let number = |x: f32| json!(if x.is_finite() { x } else { f32::MAX });
    let column = |of: &dyn Fn(&gelato::Scored) -> Value| -> Value {
        scores.rows.iter().map(|row| row.as_ref().map(of)).collect()
    };
    let mut columns = json!({
        "penalty": column(&|row| number(row.score.penalty)),
        "proximity": column(&|row| number(row.score.proximity)),
        "uncertainty": column(&|row| number(row.score.uncertainty)),
        "nearest": column(&|row| json!(row.score.nearest)),
    });
    if errors {
        columns["error"] = column(&|row| row.error.map(number).into());
    }
    if let Some(shadow) = &scores.shadow {
        shadow.times.iter().for_each(|times| columns["time"] = json!(times));
        columns["drift"] = json!(shadow.drift);
        for (col, name) in shadow.action_columns.iter().enumerate() {
            let cell = |(row, action): (usize, &Option<Vec<f32>>)| match shadow.word(row, col) {
                Some(word) => json!(word),
                None => json!(action.as_ref().map(|own| own[col])),
            };
            columns[format!("policy_{name}")] = shadow.actions.iter().enumerate().map(cell).collect();
        }
    }
    columns
}
