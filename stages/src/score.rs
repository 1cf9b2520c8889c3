//! Scoring the rows of other data against a penalty table.

use crate::arrays::Matrix;
use crate::data::read::{self, Options};
use crate::data::{ActionCoding, Dataset, History, Loaded, Logs, Schema};
use crate::geometry::{Embedding, Score, TablePenalty};
use crate::kinds::{Context, scoring_options};
use crate::nn;
use crate::settings::Values;
use anyhow::{Context as _, Result, ensure};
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

pub struct Scorer {
    data: Dataset,
    embedding: Embedding,
    penalty: TablePenalty,
    logs: Logs,
    /// The step of `logs` that each row of the file is.
    steps: Vec<Option<usize>>,
    errors: bool,
}

impl Scorer {
    /// Reads `path` as the dataset with these `settings` was read. With `errors`, the model's are measured.
    pub fn new(context: &Context, settings: &Values, path: &Path, errors: bool) -> Result<Self> {
        let data: Dataset = context.input()?;
        let options: Options = scoring_options(settings, errors || data.about.history > 0)?;
        let mut loaded = read::read(path, &options)?;
        let steps = loaded.step_of_row.take().unwrap_or_else(|| (0..loaded.logs.steps()).map(Some).collect());
        let logs = fit(&data, &context.schema(&data)?, loaded)
            .with_context(|| format!("cannot score `{}`", path.display()))?;
        Ok(Self { embedding: context.input()?, penalty: context.penalty()?, data, logs, steps, errors })
    }

    /// One item for each row of the file. A row with a blank observation or action has no score.
    pub fn rows(&self) -> impl Iterator<Item = Option<Scored>> {
        let steps = self.logs.steps();
        let chunks = (0..steps).step_by(CHUNK).map(|start| self.score(start..steps.min(start + CHUNK)));
        let mut scores: Vec<_> = chunks.flatten().map(Some).collect();
        self.steps.iter().map(move |&step| scores[step?].take())
    }

    fn score(&self, rows: Range<usize>) -> Vec<Scored> {
        let (about, immersion) = (&self.data.about, &self.penalty.immersion);
        let (model, tensor) = (&immersion.model, |x: &Matrix| nn::tensor(x, &immersion.device));
        let states = about.standardiser.apply(self.logs.observations.select(rows.clone()));
        let actions = about.actions.unclipped(self.logs.actions.select(rows.clone()));
        let codes = model.codes(&states, &actions, &immersion.device);
        let predicted = self.errors.then(|| nn::matrix(model.decode(model.predict_mean(tensor(&codes)))));
        let error = |i: usize| {
            let next = about
                .standardiser
                .apply(Matrix::from_rows(states.cols(), [self.logs.successor(rows.start + i)?]));
            let squares =
                predicted.as_ref()?.row(i).iter().zip(next.values()).map(|(a, b)| (a - b) * (a - b));
            Some(crate::arrays::stats::mean(squares).sqrt() as f32)
        };
        let scored = |(i, score): (usize, Score)| Scored {
            score: Score { nearest: score.nearest.map(|row| self.embedding.rows[row] as usize), ..score },
            error: error(i),
        };
        self.penalty.scores(&codes).into_iter().enumerate().map(scored).collect()
    }
}

/// Matches a file's columns with the dataset's, and stacks their past as the dataset's was.
fn fit(data: &Dataset, schema: &Schema, mut loaded: Loaded) -> Result<Logs> {
    loaded.align(&schema.names(), "the pipeline's data")?;
    let logs = loaded.logs;
    let bounds = data.about.actions.bounds(&data.logs);
    let history = History { steps: data.about.history, bounds: &bounds };
    let own = [history.reading(data.obs_dim()).expect("the dataset fits its history"), bounds.cols()];
    let found = [logs.observations.cols(), logs.actions.cols()];
    ensure!(
        own == found,
        "it has observations of size {} and actions of size {}, but the pipeline's data has {} and {}",
        found[0],
        found[1],
        own[0],
        own[1]
    );
    if let ActionCoding::OneHot(count) = data.about.actions {
        ActionCoding::check_choices(&logs.actions, count)?;
    }
    Ok(history.apply(logs))
}
