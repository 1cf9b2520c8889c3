//! How far logged actions follow from their states, which is how far they are worth imitating.

use super::cloning::Cloning;
use anyhow::Result;
use burn::tensor::Device;
use gelato_base::monitor::Monitor;
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_logs::column_means;
use gelato_nn::{self as nn, Schedule};

/// The share of the variance of the `best` rows' actions that their states explain, on held-out
/// rows. It is near 0 for random actions, which are harmful to imitate.
pub fn explained_share(
    data: &Dataset,
    best: &[bool],
    seed: Seed,
    device: &Device,
    monitor: &dyn Monitor,
) -> Result<f32> {
    // Every tenth stretch of the best rows is kept back, since the dataset's own held-out episodes
    // need not be among them.
    let chosen = data.rows(|row| best[row]);
    let stretch = (chosen.len() / 100).max(1);
    let split = |kept_back: bool| {
        chosen
            .chunks(stretch)
            .enumerate()
            .filter(move |(i, _)| (i % 10 == 9) == kept_back)
            .flat_map(|(_, rows)| rows)
    };
    let test: Vec<usize> =
        split(true).step_by(chosen.len().div_ceil(100_000)).map(|&row| row as usize).collect();
    if test.len() < 2 {
        return Ok(0.0);
    }
    let schedule = Schedule::new((chosen.len() / 4).clamp(200, 3000), 256, 3e-3);
    let mut cloning = Cloning::new(data, split(false).copied().collect(), &[64, 64], schedule, seed, device);
    nn::fit("imitation", &mut cloning, schedule.steps, monitor)?;

    let (actions, error) = (data.actions(&test), nn::scalar(cloning.error(&test)));
    let means = column_means(&actions);
    let variance = gelato_base::arrays::stats::mean(
        actions.map(|col, x| (x - means[col] as f32).powi(2)).values().iter().copied(),
    ) as f32;
    Ok(if variance > 1e-12 { (1.0 - error / variance).clamp(0.0, 1.0) } else { 1.0 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_base::arrays::Matrix;
    use gelato_logs::{ActionCoding, Bounds, Ending, Logs};

    /// Forty episodes whose actions are `0.3 (signal × s + noise × ε)`.
    fn data(signal: f32, noise: f32) -> Dataset {
        let mut stream = Seed::new(0).stream("data", 0);
        let states: Vec<f32> = (0..8000).map(|_| stream.uniform(1.0)).collect();
        let actions: Vec<f32> =
            states.iter().map(|s| 0.3 * (signal * s + noise * stream.uniform(1.0))).collect();
        let (rewards, endings) =
            (0..8000).map(|row| ((row / 200) as f32, Ending::new(false, row % 200 == 199))).unzip();
        let logs = Logs::new(Matrix::new(states, 1), Matrix::new(actions, 1), rewards, endings);
        Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), None).unwrap()
    }

    #[test]
    fn the_explained_share_is_the_signals_share_of_the_variance() {
        for (signal, noise, share) in [(1.0, 0.0, 1.0), (1.0, 1.0, 0.5), (0.0, 1.0, 0.0)] {
            let found = explained_share(
                &data(signal, noise),
                &[true; 8000],
                Seed::new(0),
                &gelato_nn::test_device(),
                &gelato_base::monitor::Silent,
            )
            .unwrap();
            assert!((found - share).abs() < 0.06, "{found} is not {share}");
        }
    }
}
