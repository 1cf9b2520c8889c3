//! A session and one pipeline file, whose events another thread can collect while it works.

use crate::convert::{json, raise, score_columns};
use crate::events::Events;
use crate::trained::{Model, Policy};
use gelato::{
    Error, Event, Executor, ExportOptions, Override, Pipeline, ReportFormat, ReportOptions, ReviewOptions,
    RunOptions, ScoreOptions, Selection, Session, Status, Transfer,
};
use pyo3::prelude::*;
use serde_json::{Value, json};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

#[pyclass(frozen)]
pub struct Engine {
    session: Session,
    pipeline: Mutex<Pipeline>,
    events: Events,
    /// Whether a user's callback follows the run.
    steered: bool,
}

fn held<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The document of `--json`, with each stage's label and summary.
fn with_summaries(status: &Status) -> Value {
    let mut document = json!(status);
    for (i, stage) in status.stages.iter().enumerate() {
        document["stages"][i]["label"] = json!(stage.label);
        document["stages"][i]["summary"] = json!(stage.summary());
    }
    document
}

impl Engine {
    /// Does some work on the pipeline, without the interpreter's lock.
    fn work<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Session, &mut Pipeline) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        py.detach(|| work(&self.session, &mut held(&self.pipeline))).map_err(raise)
    }

    fn observe(&self, event: Event) {
        self.events.add(event, self.steered);
    }

    fn tell(&self, notes: &[String]) {
        self.events.add_notes(notes);
    }
}

#[pymethods]
impl Engine {
    #[new]
    fn new(
        py: Python,
        file: PathBuf,
        overrides: Vec<String>,
        cache: PathBuf,
        threads: Option<NonZeroUsize>,
        steered: bool,
    ) -> PyResult<Self> {
        let overrides: Vec<_> =
            overrides.into_iter().map(|text| Override::set(text).from_origin("settings")).collect();
        let open = || {
            let session = Session::new(cache, threads)?;
            let pipeline = session.resolve(file, &overrides)?;
            let events = Events::default();
            pipeline.warnings().iter().for_each(|warning| events.add(Event::Warning(warning.clone()), false));
            Ok::<_, Error>(Self { events, steered, pipeline: Mutex::new(pipeline), session })
        };
        py.detach(open).map_err(raise)
    }

    /// Those since the last call, after a wait of at most these `seconds`.
    fn events(&self, py: Python, seconds: f64) -> PyResult<String> {
        json(&py.detach(|| self.events.take(Duration::from_secs_f64(seconds))))
    }

    /// Stops any work, and ends all waits for events.
    fn stop(&self) {
        self.session.stop_flag().store(true, Ordering::Relaxed);
        self.events.close();
    }

    fn stop_stage(&self, label: &str) {
        self.session.stop_stage(label);
    }

    fn plan(&self, py: Python, until: Vec<String>) -> PyResult<String> {
        let status = self.work(py, |session, pipeline| {
            let mut status = session.plan(pipeline, &Selection { until, force: Vec::new() })?;
            status.add_settings(pipeline);
            Ok(status)
        })?;
        json(&with_summaries(&status))
    }

    /// With `slurm`, which is this module's file, stages run as Slurm jobs.
    fn run(
        &self,
        py: Python,
        until: Vec<String>,
        force: Vec<String>,
        jobs: Option<NonZeroUsize>,
        keep_going: bool,
        slurm: Option<PathBuf>,
    ) -> PyResult<String> {
        let executor =
            slurm.map_or(Executor::Local { jobs }, |program| Executor::Slurm { program, detach: false });
        let options =
            RunOptions { selection: Selection { until, force }, executor, keep_going, dry_run: false };
        let status =
            self.work(py, |session, pipeline| session.run(pipeline, &options, &|event| self.observe(event)))?;
        self.tell(&status.notes);
        json(&with_summaries(&status))
    }

    fn check(&self, py: Python) -> PyResult<String> {
        Ok(self
            .work(py, |session, pipeline| session.check(pipeline, &|event| self.observe(event)))?
            .to_string())
    }

    fn share(&self, py: Python, push: bool, remote: Option<String>) -> PyResult<String> {
        json(&self.work(py, |session, pipeline| {
            let transfer = Transfer { pipeline: Some(pipeline), remote, ..Transfer::default() };
            (if push { gelato::Engine::push } else { gelato::Engine::pull })(session, transfer, &|event| {
                self.observe(event)
            })
        })?)
    }

    fn report(&self, py: Python, candidate: Option<String>) -> PyResult<String> {
        let options = ReportOptions { format: ReportFormat::Html, ..ReportOptions::default() };
        let review = ReviewOptions { candidate, stage: None };
        let report = self.work(py, |session, pipeline| {
            session.report_with(std::slice::from_ref(pipeline), &options, &review)
        })?;
        self.tell(&report.notes);
        Ok(report.contents)
    }

    fn export(
        &self,
        py: Python,
        folder: PathBuf,
        stage: Option<String>,
        candidate: Option<String>,
        model: bool,
    ) -> PyResult<Vec<PathBuf>> {
        let options = ExportOptions { stage, candidate, ..ExportOptions::default() };
        self.work(py, |session, pipeline| {
            let export =
                (if model { Session::export_model } else { Session::export })(session, pipeline, &options)?;
            self.tell(&export.notes);
            export.write(&folder)
        })
    }

    fn save(
        &self,
        py: Python,
        file: PathBuf,
        stage: Option<String>,
        candidate: Option<String>,
    ) -> PyResult<()> {
        let options = ExportOptions { stage, candidate, ..ExportOptions::default() };
        self.tell(&self.work(py, |session, pipeline| session.save(pipeline, &options, &file))?);
        Ok(())
    }

    fn score(
        &self,
        py: Python,
        data: PathBuf,
        errors: bool,
        stage: Option<String>,
        policy: Option<String>,
    ) -> PyResult<String> {
        let options = ScoreOptions { stage, errors, shadow: None, policy };
        let scores = self.work(py, |session, pipeline| session.score(pipeline, &data, &options))?;
        self.tell(&scores.notes);
        json(&score_columns(&scores, errors))
    }

    fn model(&self, py: Python, stage: Option<String>) -> PyResult<Model> {
        self.work(py, |session, pipeline| session.model(pipeline, stage.as_deref())).map(Model)
    }

    fn policy(&self, py: Python, stage: Option<String>) -> PyResult<Policy> {
        self.work(py, |session, pipeline| session.policy(pipeline, stage.as_deref())).map(Policy)
    }
}
