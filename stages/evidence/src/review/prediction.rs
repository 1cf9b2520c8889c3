//! How well the models predict stretches that they were not trained on, beside no change and an ARX model.

use super::arx::{Arx, starts_within};
use super::columns::Columns;
use super::free_run::{Inputs, Models, Run, Runner, free_run};
use crate::judge::{split, spread};
use gelato_base::arrays::stats;
use gelato_logs::Logs;
use rayon::prelude::*;
use serde::Serialize;
use std::ops::Range;

const HOUR: f64 = 3600.0;
/// The most steps that an hour may have.
const LONGEST: usize = 720;
/// Where an hour is unknown or does not fit, the horizon is the first of these that does.
const HORIZONS: [usize; 5] = [20, 10, 5, 2, 1];
/// A horizon fits if a run can start from this share of the held-out steps.
const FITS: f64 = 0.25;
/// The most starts that an error is measured from, and about the most steps from all of them.
const MEASURED: [usize; 2] = [2000, 30_000];
/// The same for the band's coverage. With fewer than `FEWEST_COVERED` starts it is not given.
const COVERED: [usize; 2] = [150, 1200];
const FEWEST_COVERED: usize = 20;
/// The band lies between these quantiles of about `PATHS` noisy runs.
const BAND: [f64; 2] = [0.05, 0.95];
const PATHS: usize = 100;
/// The stretches that are drawn, and their length unless the horizon is longer.
const SHOWN: [usize; 2] = [3, 48];

#[derive(Clone, Debug, Serialize)]
pub struct Prediction {
    /// The horizon.
    pub steps: usize,
    /// Whether that is the number of steps nearest to an hour.
    pub is_an_hour: bool,
    pub judge: Accuracy,
    /// That of the model that the candidates were trained in. It holds out other steps than the judge does.
    pub model: Option<Accuracy>,
    /// For each predicted column, the judge's runs over a few held-out stretches.
    pub forecasts: Vec<Vec<Forecast>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Accuracy {
    /// The held-out steps that runs started from, and the stretches that they lie in.
    pub starts: usize,
    pub stretches: usize,
    pub arx_order: usize,
    pub columns: Vec<ColumnError>,
}

gelato_base::choice! {
    pub enum Predictor { NoChange = "no_change", Arx = "arx", Learned = "learned" }
}

/// Root mean square errors at the horizon. That of a model which diverges is infinite.
#[derive(Clone, Debug, Serialize)]
pub struct ColumnError {
    pub column: String,
    pub learned: f64,
    pub no_change: f64,
    pub arx: f64,
    /// A tie goes to the simpler.
    pub best: Predictor,
    /// The share of the logged values that lie inside the judge's 90% band.
    pub coverage: Option<f64>,
}

/// One column over one stretch. Each list begins with the logged value that the run starts from.
#[derive(Clone, Debug, Serialize)]
pub struct Forecast {
    pub first_step: usize,
    pub logged: Vec<f32>,
    pub judge: Vec<f32>,
    pub band: Vec<[f32; 2]>,
    pub arx: Vec<f32>,
}

/// The unbroken runs among some steps, without those that have no successor.
pub(super) fn stretches(logs: &Logs, rows: &[u32]) -> Vec<Range<usize>> {
    let rows: Vec<usize> =
        rows.iter().map(|&row| row as usize).filter(|&row| logs.successor(row).is_some()).collect();
    let runs = rows.chunk_by(|&row, &next| next == row + 1 && logs.continues(row));
    runs.map(|run| run[0]..run[0] + run.len()).collect()
}

/// The steps of the horizon, and whether they are an hour.
pub(super) fn horizon(held_out: &[Range<usize>], step_seconds: Option<f64>) -> Option<(usize, bool)> {
    let least = (FITS * starts_within(held_out, 1).len() as f64).max(1.0);
    let fits = |&(steps, _): &(usize, bool)| starts_within(held_out, steps).len() as f64 >= least;
    let hour = step_seconds.filter(|&step| step <= HOUR).map(|step| (HOUR / step).round() as usize);
    let hour = hour.filter(|&steps| steps <= LONGEST).map(|steps| (steps, true));
    hour.into_iter().chain(HORIZONS.map(|steps| (steps, false))).find(fits)
}

impl Prediction {
    pub(super) fn new(columns: &Columns, models: &Models) -> Option<Self> {
        let data = columns.data.modelled();
        let (training, held_out) = split(data);
        // Logs that are too short to spare any steps are checked on those that were trained on.
        if columns.predicted.is_empty() || training.binary_search(held_out.first()?).is_ok() {
            return None;
        }
        let held_out = stretches(&data.logs, &held_out);
        let (steps, is_an_hour) = horizon(&held_out, columns.step_seconds)?;
        let arx = Arx::fit(columns, &stretches(&data.logs, &training), steps)?;

        let mut judge = Accuracy::new(columns, &models.members, &arx, &held_out, steps)?;
        let starts = spread(&starts_within(&held_out, steps), COVERED[0].min(COVERED[1] / steps));
        if starts.len() >= FEWEST_COVERED {
            let paths = noisy_runs(columns, models, &starts, steps);
            for (error, &col) in judge.columns.iter_mut().zip(&columns.predicted) {
                let is_inside = |(i, start): (usize, &usize)| {
                    let [low, high] = band(&paths, starts.len(), (steps - 1, i, col));
                    (low..=high).contains(&data.logs.step(start + steps - 1).next[col])
                };
                error.coverage = Some(stats::mean(starts.iter().enumerate().map(is_inside)));
            }
        }

        let model = models.trained_in.as_ref().and_then(|model| {
            let [training, held_out] = [false, true]
                .map(|side| stretches(&data.logs, &data.rows(|row| data.is_held_out(row) == side)));
            Accuracy::new(
                columns,
                std::slice::from_ref(model),
                &Arx::fit(columns, &training, steps)?,
                &held_out,
                steps,
            )
        });
        Some(Self {
            steps,
            is_an_hour,
            judge,
            model,
            forecasts: forecasts(columns, models, &arx, &held_out, steps),
        })
    }
}

impl Accuracy {
    /// That of the mean of the members' runs. All three predictors start from the same steps.
    pub(super) fn new(
        columns: &Columns,
        members: &[Runner],
        arx: &Arx,
        held_out: &[Range<usize>],
        steps: usize,
    ) -> Option<Self> {
        let logs = &columns.data.modelled().logs;
        let starts = spread(&starts_within(held_out, steps), MEASURED[0].min(MEASURED[1] / steps));
        if starts.is_empty() {
            return None;
        }
        let runs = mean_runs(columns, members, &starts, steps);
        let linear: Vec<_> = starts.iter().map(|&start| arx.run(start, steps)).collect();
        let of_column = |&col: &usize| {
            let error = |predicted: &dyn Fn(usize) -> f32| {
                let gap = |i: usize| f64::from(predicted(i) - logs.step(starts[i] + steps - 1).next[col]);
                let error = stats::mean((0..starts.len()).map(|i| gap(i).powi(2))).sqrt();
                if error.is_nan() { f64::INFINITY } else { error }
            };
            let learned = error(&|i| mean(&runs, (steps - 1, i, col)));
            let no_change = error(&|i| logs.observations.row(starts[i])[col]);
            let arx = error(&|i| linear[i].row(steps - 1)[col]);
            let best = if learned < no_change.min(arx) {
                Predictor::Learned
            } else if arx < no_change {
                Predictor::Arx
            } else {
                Predictor::NoChange
            };
            ColumnError {
                column: columns.observations[col].clone(),
                learned,
                no_change,
                arx,
                best,
                coverage: None,
            }
        };
        Some(Self {
            starts: starts.len(),
            stretches: held_out.iter().filter(|rows| starts.iter().any(|start| rows.contains(start))).count(),
            arx_order: arx.order,
            columns: columns.predicted.iter().map(of_column).collect(),
        })
    }
}

/// Stretches that are spread evenly over the longer of the held-out ones, whatever the errors on them.
fn forecasts(
    columns: &Columns,
    models: &Models,
    arx: &Arx,
    held_out: &[Range<usize>],
    horizon: usize,
) -> Vec<Vec<Forecast>> {
    let logs = &columns.data.modelled().logs;
    let mut lengths: Vec<usize> = held_out.iter().map(Range::len).collect();
    lengths.sort_unstable();
    let steps = lengths[lengths.len() / 2].min(SHOWN[1]).max(horizon);
    let firsts = held_out
        .iter()
        .flat_map(|rows| starts_within(std::slice::from_ref(rows), steps).into_iter().step_by(steps));
    let starts = spread(&firsts.collect::<Vec<_>>(), SHOWN[0]);

    let runs = mean_runs(columns, &models.members, &starts, steps);
    let paths = noisy_runs(columns, models, &starts, steps);
    let linear: Vec<_> = starts.iter().map(|&start| arx.run(start, steps)).collect();
    let forecast = |i: usize, col: usize| {
        let first = logs.observations.row(starts[i])[col];
        let series = |at: &dyn Fn(usize) -> f32| std::iter::once(first).chain((0..steps).map(at)).collect();
        let band = (0..steps).map(|t| band(&paths, starts.len(), (t, i, col)));
        Forecast {
            first_step: starts[i],
            logged: series(&|t| logs.step(starts[i] + t).next[col]),
            judge: series(&|t| mean(&runs, (t, i, col))),
            band: std::iter::once([first; 2]).chain(band).collect(),
            arx: series(&|t| linear[i].row(t)[col]),
        }
    };
    columns.predicted.iter().map(|&col| (0..starts.len()).map(|i| forecast(i, col)).collect()).collect()
}

fn mean_runs(columns: &Columns, members: &[Runner], starts: &[usize], steps: usize) -> Vec<Run> {
    members.par_iter().map(|member| free_run(columns, member, starts, steps, Inputs::Logged)).collect()
}

/// Each member goes through all the starts several times.
fn noisy_runs(columns: &Columns, models: &Models, starts: &[usize], steps: usize) -> Vec<Run> {
    let starts = starts.repeat(PATHS.div_ceil(models.noisy_members.len()));
    mean_runs(columns, &models.noisy_members, &starts, steps)
}

fn mean(runs: &[Run], (t, start, col): (usize, usize, usize)) -> f32 {
    stats::mean(runs.iter().map(|run| run[t].row(start)[col])) as f32
}

fn band(paths: &[Run], starts: usize, (t, start, col): (usize, usize, usize)) -> [f32; 2] {
    let values =
        || paths.iter().flat_map(|run| run[t].iter().skip(start).step_by(starts)).map(|row| row[col]);
    BAND.map(|share| stats::quantile(values(), share).unwrap_or(f32::NAN))
}
