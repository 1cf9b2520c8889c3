//! What the disturbances predict of a reward. It is fitted before a trial, so taking it off biases nothing.

use gelato_control::Dataset;
use gelato_control::ridge::{self, Dense};
use gelato_logs::Logs;
use serde::{Deserialize, Serialize};

/// A disturbance's jumps are remembered for these shares of the settling time.
const MEMORIES: [f64; 2] = [0.1, 0.4];
const MOST_ROWS: usize = 50_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Adjustment {
    /// Each disturbance's column, mean and deviation.
    disturbances: Vec<(usize, f32, f32)>,
    settling_steps: usize,
    /// On each one's level and on its remembered jumps.
    weights: Vec<f64>,
}

impl Adjustment {
    pub fn fit(data: &Dataset, settling_steps: usize) -> Self {
        let scale = &data.about.standardiser;
        let columns = data.replayed().iter().filter(|col| !data.about.ahead.contains(col));
        let disturbances = columns.map(|&col| (col, scale.mean[col], scale.std[col])).collect();
        let mut own = Self { disturbances, settling_steps, weights: Vec::new() };
        let features = own.features(&data.logs);
        let rows = data.rows(|row| data.is_settled(row));
        let rows = Vec::from_iter(
            rows.iter().step_by(rows.len().div_ceil(MOST_ROWS).max(1)).map(|&row| row as usize),
        );
        let inputs = Dense::from_fn(rows.len(), features.len() + 1, |i, j| {
            features.get(j).map_or(1.0, |own| own[rows[i]])
        });
        let rewards = Dense::from_fn(rows.len(), 1, |i, _| data.logs.rewards[rows[i]].into());
        own.weights = ridge::fit(&inputs, &rewards).as_slice()[..features.len()].to_vec();
        own
    }

    /// `[features][rows]`
    fn features(&self, logs: &Logs) -> Vec<Vec<f64>> {
        let mut features = Vec::new();
        for &(col, mean, deviation) in &self.disturbances {
            let levels =
                Vec::from_iter(logs.observations.iter().map(|row| f64::from((row[col] - mean) / deviation)));
            for share in MEMORIES {
                let (kept, mut sum) = ((-1.0 / (share * self.settling_steps as f64)).exp(), 0.0);
                let remembered = |row: usize| {
                    let follows = row > 0 && logs.continues(row - 1);
                    sum = if follows { kept * sum + (levels[row] - levels[row - 1]).abs() } else { 0.0 };
                    sum
                };
                features.push((0..logs.steps()).map(remembered).collect());
            }
            features.push(levels);
        }
        features
    }

    /// Whether it was fitted to observations like these.
    pub fn suits(&self, logs: &Logs) -> bool {
        self.disturbances.iter().all(|own| own.0 < logs.observations.cols())
    }

    /// Each step's reward, less what the disturbances add to it.
    pub fn rewards(&self, logs: &Logs) -> Vec<f64> {
        let features = self.features(logs);
        let predicted = |row: usize| {
            features.iter().zip(&self.weights).map(|(own, weight)| weight * own[row]).sum::<f64>()
        };
        (0..logs.steps()).map(|row| f64::from(logs.rewards[row]) - predicted(row)).collect()
    }
}
