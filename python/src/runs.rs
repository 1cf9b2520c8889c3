//! The finished runs in a cache.

use crate::convert::{json, raise};
use gelato::{Error, Override, ReportFormat, ReportOptions, Session};
use pyo3::prelude::*;
use std::path::PathBuf;

/// Each method gives its result and its notes.
#[pyclass(frozen)]
pub struct Runs(PathBuf);

type Noted = (String, Vec<String>);

impl Runs {
    fn work<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Session) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        py.detach(|| work(&Session::new(&self.0, None)?)).map_err(raise)
    }
}

#[pymethods]
impl Runs {
    #[new]
    fn new(cache: PathBuf) -> Self {
        Self(cache)
    }

    fn listing(&self, py: Python, file: Option<PathBuf>, metrics: Vec<String>) -> PyResult<Noted> {
        let listing = self.work(py, |session| session.runs(file.as_deref(), &metrics))?;
        Ok((json(&listing)?, listing.notes))
    }

    fn compare(&self, py: Python, first: &str, second: &str) -> PyResult<Noted> {
        Ok((json(&self.work(py, |session| session.compare_runs([first, second]))?)?, Vec::new()))
    }

    fn name(&self, py: Python, run: &str, name: Option<&str>) -> PyResult<Noted> {
        Ok((String::new(), self.work(py, |session| session.name_run(run, name))?))
    }

    fn toml(&self, py: Python, run: &str, overrides: Vec<String>) -> PyResult<Noted> {
        let overrides =
            Vec::from_iter(overrides.into_iter().map(|text| Override::set(text).from_origin("settings")));
        self.work(py, |session| session.run_as_toml(run, &overrides)).map(|toml| (toml.contents, toml.notes))
    }

    fn report(&self, py: Python, runs: Vec<String>) -> PyResult<Noted> {
        let report = self.work(py, |session| {
            let pipelines =
                runs.iter().map(|run| session.run_as_pipeline(run)).collect::<Result<Vec<_>, _>>()?;
            session
                .report(&pipelines, &ReportOptions { format: ReportFormat::Html, ..ReportOptions::default() })
        })?;
        Ok((report.contents, report.notes))
    }
}
