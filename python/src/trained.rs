//! A trained model and a trained policy, on NumPy's arrays.

use crate::convert::{array, invalid, json, matrix, raise, table};
use gelato::{TrainedModel, TrainedPolicy};
use gelato_engine::kind::Supplied;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use std::path::PathBuf;

type Array<'py> = Bound<'py, PyAny>;
/// Next observations, rewards, the probabilities of ending, penalties and broken limits.
type Predicted<'py> = (Array<'py>, Array<'py>, Array<'py>, Array<'py>, Vec<Vec<usize>>);

#[pyclass(frozen)]
pub struct Model(pub TrainedModel);

#[pymethods]
impl Model {
    /// From a command's inputs: each one's name, folder and metrics.
    #[new]
    fn new(py: Python, inputs: Vec<(String, PathBuf, String)>) -> PyResult<Self> {
        let supplied = |(name, folder, metrics): (String, PathBuf, String)| {
            Ok((name, Supplied { folder, metrics: serde_json::from_str(&metrics).map_err(invalid)? }))
        };
        let inputs = inputs.into_iter().map(supplied).collect::<PyResult<Vec<_>>>()?;
        py.detach(|| TrainedModel::of_inputs(inputs)).map(Self).map_err(raise)
    }

    fn description(&self) -> PyResult<String> {
        json(self.0.description())
    }

    /// What `new` would make it from.
    fn inputs(&self) -> PyResult<Vec<(String, PathBuf, String)>> {
        let input =
            |(name, own): (&String, &Supplied)| Ok((name.clone(), own.folder.clone(), json(&own.metrics)?));
        self.0.inputs().iter().map(input).collect()
    }

    fn transitions<'py>(&self, py: Python<'py>) -> PyResult<Vec<(&'static str, Array<'py>)>> {
        py.detach(|| self.0.transitions())
            .iter()
            .map(|(name, values)| Ok((*name, table(py, values)?)))
            .collect()
    }

    /// Every logged observation, and the first and the last-plus-one row of each episode.
    fn logged<'py>(&self, py: Python<'py>) -> PyResult<(Array<'py>, Vec<(usize, usize)>)> {
        let (observations, episodes) = self.0.logged();
        Ok((table(py, observations)?, episodes.into_iter().map(|rows| (rows.start, rows.end)).collect()))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        observations: PyBuffer<f32>,
        actions: PyBuffer<f32>,
        replayed: Option<Vec<usize>>,
    ) -> PyResult<Predicted<'py>> {
        let (observations, actions) = (matrix(py, &observations)?, matrix(py, &actions)?);
        let step =
            py.detach(|| self.0.predict(&observations, &actions, replayed.as_deref())).map_err(raise)?;
        let flat = |values: &[f32]| array(py, values, &[values.len()]);
        Ok((
            table(py, &step.next_observations)?,
            flat(&step.rewards)?,
            flat(&step.end_probabilities)?,
            flat(&step.penalties)?,
            step.broken_limits,
        ))
    }

    fn codes<'py>(
        &self,
        py: Python<'py>,
        observations: PyBuffer<f32>,
        actions: PyBuffer<f32>,
    ) -> PyResult<Array<'py>> {
        let (observations, actions) = (matrix(py, &observations)?, matrix(py, &actions)?);
        table(py, &py.detach(|| self.0.codes(&observations, &actions)).map_err(raise)?)
    }

    fn metric<'py>(&self, py: Python<'py>, codes: PyBuffer<f32>) -> PyResult<Array<'py>> {
        let codes = matrix(py, &codes)?;
        let metrics = py.detach(|| self.0.metric(&codes)).map_err(raise)?;
        array(py, metrics.values(), &[codes.rows(), codes.cols(), codes.cols()])
    }

    /// Lengths, points, and whether each converged.
    fn geodesics<'py>(
        &self,
        py: Python<'py>,
        starts: PyBuffer<f32>,
        ends: PyBuffer<f32>,
        segments: usize,
    ) -> PyResult<(Array<'py>, Array<'py>, Vec<bool>)> {
        let (from, to) = (matrix(py, &starts)?, matrix(py, &ends)?);
        let paths = py.detach(|| self.0.geodesics(&from, &to, segments)).map_err(raise)?;
        let points = array(py, paths.points.values(), &[from.rows(), segments + 1, from.cols()])?;
        Ok((array(py, &paths.lengths, &[from.rows()])?, points, paths.converged))
    }
}

#[pyclass(frozen)]
pub struct Policy(pub TrainedPolicy);

#[pymethods]
impl Policy {
    fn description(&self) -> PyResult<String> {
        json(self.0.description())
    }

    fn act<'py>(&self, py: Python<'py>, observations: PyBuffer<f32>) -> PyResult<Array<'py>> {
        let observations = matrix(py, &observations)?;
        table(py, &py.detach(|| self.0.act(&observations)).map_err(raise)?)
    }
}
