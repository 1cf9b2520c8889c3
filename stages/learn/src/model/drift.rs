//! An alarm for a plant that has changed: running means of the model's error, as in an EWMA control chart.
//!
//! A step's state and action can look as usual while its outcome does not, as after fouling or a new feed.

use super::Dynamics;
use burn::tensor::Device;
use gelato_base::arrays::{Matrix, stats};
use gelato_control::Dataset;
use gelato_logs::Standardiser;
use gelato_nn as nn;

/// The most steps in each run that the alarm is set on.
const SAMPLE: usize = 50_000;
/// The alarm lies this many times above the level that the logs pass on one step in a thousand.
const HEADROOM: f32 = 1.2;
const QUIET: f64 = 0.999;

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Drift {
    /// The columns of a reading that the model predicts.
    pub columns: Vec<usize>,
    /// The mean and the spread of their errors on held-out steps.
    pub errors: Standardiser,
    /// What a level is divided by, so that the alarm is at 1.
    pub threshold: f32,
    /// The share of the held-out steps that the alarm was not set on, and that raise it.
    pub false_alarm_rate: Option<f64>,
}

impl Drift {
    /// The weight of each new step in the running means, which so remember about fifty.
    pub const RATE: f32 = 0.02;
    /// Errors are cut to this many deviations, so that one bad reading raises no alarm.
    pub const LARGEST: f32 = 4.0;

    /// `data` is what the model was given.
    pub fn new(model: &dyn Dynamics, data: &Dataset, device: &Device) -> Self {
        let columns: Vec<usize> =
            (0..data.reading_dim()).filter(|col| !data.about.exogenous.contains(col)).collect();
        let errors_of = |held_out: bool| {
            let rows =
                data.rows(|row| data.is_held_out(row) == held_out && data.logs.successor(row).is_some());
            let rows: Vec<usize> = rows.into_iter().take(SAMPLE).map(|row| row as usize).collect();
            let errors = nn::map_rows(rows.len(), data.obs_dim(), |shard| {
                let rows = &rows[shard];
                let [states, actions, next] = [data.states(rows), data.actions(rows), data.next_states(rows)]
                    .map(|x| nn::tensor(&x, device));
                next - model.step(model.start(states), actions).state
            });
            errors.columns(columns.iter().copied())
        };
        let (held_out, trained) = (errors_of(true), errors_of(false));
        let errors = Standardiser::fit(if held_out.rows() > 1 { &held_out } else { &trained });
        let mut drift = Self { columns, errors, threshold: 1.0, false_alarm_rate: None };

        let levels = |errors: &Matrix| {
            let mut state = drift.start();
            errors.iter().map(|error| drift.update(&mut state, error)).collect::<Vec<_>>()
        };
        let (held_out, trained) = (levels(&held_out), levels(&trained));
        let (setting, testing) = held_out.split_at(held_out.len() / 2);
        let quiet = |levels: &[f32]| stats::quantile(levels.iter().copied(), QUIET).unwrap_or(0.0);
        // A running mean of independent errors has this deviation.
        let least = 3.0 * (Self::RATE / (2.0 - Self::RATE)).sqrt();
        drift.threshold = HEADROOM * quiet(setting).max(quiet(&trained)).max(least);
        let alarms = testing.iter().map(|&level| level > drift.threshold);
        drift.false_alarm_rate = (!testing.is_empty()).then(|| stats::mean(alarms));
        drift
    }

    /// Each column's running mean error, and then how far the running mean of its square lies above 1.
    pub fn start(&self) -> Vec<f32> {
        vec![0.0; 2 * self.columns.len()]
    }

    /// Takes in one step's errors, in deviations of the state, and gives the level, which alarms above 1.
    pub fn update(&self, state: &mut [f32], errors: &[f32]) -> f32 {
        let (means, squares) = state.split_at_mut(errors.len());
        let mut level = 0.0f32;
        for (col, error) in errors.iter().enumerate() {
            let error = (error - self.errors.mean[col]) / self.errors.std[col];
            let error =
                if error.is_nan() { Self::LARGEST } else { error.clamp(-Self::LARGEST, Self::LARGEST) };
            means[col] += Self::RATE * (error - means[col]);
            squares[col] += Self::RATE * (error * error - 1.0 - squares[col]);
            level = level.max(means[col].abs()).max((squares[col] + 1.0).max(0.0).sqrt() - 1.0);
        }
        level / self.threshold
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::NoChange;
    use gelato_base::sampling::Seed;
    use gelato_logs::{ActionCoding, Bounds, Logs};

    #[test]
    fn a_bias_or_more_noise_raises_the_alarm_and_one_bad_reading_does_not() {
        // A random walk, for which no change is the true model, with errors of 1.
        let (mut stream, mut position) = (Seed::new(0).stream("walk", 0), 0.0);
        let walk: Vec<f32> = (0..=20_000)
            .map(|_| {
                position += stream.normal();
                position
            })
            .collect();
        let logs =
            Logs::episode(&Matrix::new(walk, 1), Matrix::new(vec![0.0; 20_000], 1), vec![0.0; 20_000], false);
        let data = Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), None).unwrap();
        let drift = Drift::new(&NoChange, &data, &gelato_nn::test_device());
        let mut alarms = |error: &dyn Fn(usize, f32) -> f32| {
            let mut state = drift.start();
            let errors = (0..2000).map(|t| error(t, stream.normal()) / data.about.standardiser.std[0]);
            stats::mean(errors.map(|error| drift.update(&mut state, &[error]) > 1.0))
        };
        assert_eq!(drift.false_alarm_rate, Some(0.0));
        assert!(alarms(&|t, noise| if t == 500 { 1e6 } else { noise }) < 0.005);
        assert!(alarms(&|_, noise| noise + 1.0) > 0.95 && alarms(&|_, noise| 2.5 * noise) > 0.95);
    }
}
