//! Scoring the rows of other data against a penalty table, and saying what a policy would have done on them.

mod reference;

pub use reference::{Files, Reference};

use crate::kinds::{known_ahead, scoring_options};
use anyhow::{Context as _, Result, ensure};
use gelato_base::arrays::{Matrix, stats};
use gelato_control::{Role, add_known_futures};
use gelato_learn::geometry::{Score, TablePenalty};
use gelato_learn::model::Drift;
use gelato_learn::policy::Policy;
use gelato_logs::read::{self, Options};
use gelato_logs::{ActionCoding, Loaded, Logs};
use gelato_nn as nn;
use reference::Reading;
use std::ops::Range;
use std::path::Path;

/// Steps that are scored together.
const CHUNK: usize = 4096;

/// How far one row lies from the data.
pub struct Scored {
    /// Its `nearest` is a step of the dataset.
    pub score: Score,
    /// The model's root mean square error on the successor, in standard deviations of the state.
    pub error: Option<f32>,
}

/// What an engineer compares before switching to a policy: one item for each row of the file.
#[non_exhaustive]
pub struct Shadow {
    /// `None` where the file has no times.
    pub times: Option<Vec<String>>,
    pub action_columns: Vec<String>,
    /// What the policy would have done, given the logged past.
    pub actions: Vec<Option<Vec<f32>>>,
    /// For each action that was logged as text, the word of each of its levels.
    pub action_labels: Vec<Vec<String>>,
    /// On how many rows a formula has no value, so that the controller would have held its last action.
    pub held: usize,
    /// The level of the alarm on the model's error, which sounds above 1.
    pub drift: Vec<Option<f32>>,
}

impl Shadow {
    /// The word of the policy's action on a row, if that action was logged as text.
    pub fn word(&self, row: usize, col: usize) -> Option<&str> {
        self.action_labels[col].get(self.actions[row].as_ref()?[col] as usize).map(String::as_str)
    }
}

pub struct Scorer<'a> {
    reading: &'a Reading,
    penalty: &'a TablePenalty,
    /// The dataset's row of each point that is searched, if it has one.
    rows: Option<&'a [u32]>,
    logs: Logs,
    /// The step of `logs` that each row of the file is.
    steps: Vec<Option<usize>>,
    times: Option<Vec<String>>,
    errors: bool,
}

impl<'a> Scorer<'a> {
    /// Reads `path` as the reference's dataset was read. With `errors`, the model's are measured. The rows
    /// are read `in_order` even if their scores do not need it, as [`Self::shadow`] does.
    pub fn read(reference: &'a Reference, path: &Path, errors: bool, in_order: bool) -> Result<Self> {
        let Reference { reading, penalty, rows } = reference;
        let ahead = known_ahead(&reading.settings);
        let in_order = in_order || errors || reading.layout().history > 0 || !ahead.is_empty();
        let mut options: Options = scoring_options(&reading.settings, in_order)?;
        options.table.words = reading.schema.words();
        let mut loaded = read::read(path, &options)?;
        add_known_futures(&mut loaded, &ahead)?;
        let steps = loaded.step_of_row.take().unwrap_or_else(|| (0..loaded.logs.steps()).map(Some).collect());
        let times = loaded.row_times.take();
        let logs = fit(reading, loaded).with_context(|| format!("cannot score `{}`", path.display()))?;
        Ok(Self { reading, penalty, rows: rows.as_deref(), logs, steps, times, errors })
    }

    /// One item for each row of the file. A row with a blank observation or action has no score.
    pub fn rows(&self) -> impl Iterator<Item = Option<Scored>> {
        let steps = self.logs.steps();
        let chunks = (0..steps).step_by(CHUNK).map(|start| self.score(start..steps.min(start + CHUNK)));
        let mut scores: Vec<_> = chunks.flatten().map(Some).collect();
        self.steps.iter().map(move |&step| scores[step?].take())
    }

    pub fn shadow(&self, policy: &Policy) -> Shadow {
        let (actions, acted) = policy.follow(&self.logs);
        let action_columns = self.reading.schema.columns.iter().filter(|column| column.role == Role::Action);
        let drift = self.reading.drift.as_ref().map(|alarm| self.drift(alarm));
        Shadow {
            times: self.times.clone(),
            action_columns: self.reading.schema.names_of(Role::Action),
            actions: self.steps.iter().map(|&step| Some(actions.row(step?).to_vec())).collect(),
            action_labels: action_columns.map(|column| column.labels.clone()).collect(),
            held: acted.iter().filter(|&&acted| !acted).count(),
            drift: self.steps.iter().map(|&step| drift.as_ref()?[step?]).collect(),
        }
    }

    /// The alarm's level on each step that has a successor.
    fn drift(&self, alarm: &Drift) -> Vec<Option<f32>> {
        let (steps, mut state) = (self.logs.steps(), alarm.start());
        let chunks = (0..steps).step_by(CHUNK).map(|start| start..steps.min(start + CHUNK));
        let errors = chunks.flat_map(|rows| self.model_errors(&self.codes(rows.clone()), rows));
        let watched = |errors: Vec<f32>| alarm.columns.iter().map(|&col| errors[col]).collect::<Vec<_>>();
        errors.map(|errors| Some(alarm.update(&mut state, &watched(errors?)))).collect()
    }

    fn codes(&self, rows: Range<usize>) -> Matrix {
        let (about, immersion) = (self.reading, &self.penalty.immersion);
        let states = about.standardiser.apply(self.logs.observations.select(rows.clone()));
        let actions = about.actions.unclipped(self.logs.actions.select(rows));
        immersion.model.codes(&states, &actions, &immersion.device)
    }

    /// For each row that has a successor, what the model gets wrong of each of its standardised columns.
    fn model_errors(&self, codes: &Matrix, rows: Range<usize>) -> Vec<Option<Vec<f32>>> {
        let (model, device) = (&self.penalty.immersion.model, &self.penalty.immersion.device);
        let predicted = nn::matrix(model.decode(model.predict_mean(nn::tensor(codes, device))));
        let errors = |(row, predicted): (usize, &[f32])| {
            let next = Matrix::from_rows(predicted.len(), [self.logs.successor(row)?]);
            let next = self.reading.standardiser.apply(next);
            Some(next.values().iter().zip(predicted).map(|(truth, predicted)| truth - predicted).collect())
        };
        rows.zip(predicted.iter()).map(errors).collect()
    }

    fn score(&self, rows: Range<usize>) -> Vec<Scored> {
        let codes = self.codes(rows.clone());
        let errors = self.errors.then(|| self.model_errors(&codes, rows));
        let error = |i: usize| {
            let errors = errors.as_ref()?[i].as_ref()?.iter().enumerate();
            let predicted = errors.filter(|(col, _)| !self.reading.exogenous.contains(col));
            Some(stats::mean(predicted.map(|(_, error)| error * error)).sqrt() as f32)
        };
        let scored = |(i, score): (usize, Score)| Scored {
            score: Score {
                nearest: score.nearest.zip(self.rows).map(|(row, rows)| rows[row] as usize),
                ..score
            },
            error: error(i),
        };
        self.penalty.scores(&codes).into_iter().enumerate().map(scored).collect()
    }
}

/// Matches a file's columns with the dataset's, and stacks their past as the dataset's was.
fn fit(reading: &Reading, mut loaded: Loaded) -> Result<Logs> {
    loaded.align(&reading.schema.names(), "the pipeline's data")?;
    let logs = loaded.logs;
    let layout = reading.layout();
    let own = [layout.reading, layout.bounds.cols()];
    let found = [logs.observations.cols(), logs.actions.cols()];
    ensure!(
        own == found,
        "it has observations of size {} and actions of size {}, but the pipeline's data has {} and {}",
        found[0],
        found[1],
        own[0],
        own[1]
    );
    if let ActionCoding::OneHot(count) = reading.actions {
        ActionCoding::check_choices(&logs.actions, count)?;
    }
    Ok(if layout.history > 0 { layout.apply(&logs) } else { logs })
}
