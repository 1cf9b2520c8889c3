//! Copying logged actions: alone, as behaviour cloning, or as a term of SAC's actor loss.

use super::{Actor, Trainer};
use crate::arrays::{Arrays, ArraysWriter};
use crate::data::{Dataset, column_means};
use crate::nn::{self, Adam, Init, Learner, Monitor, Schedule, params};
use crate::sampling::Seed;
use anyhow::Result;
use burn::module::Module;
use burn::tensor::{Device, Tensor};

/// Marks the best episodes by return, or blocks by mean reward, until they hold `share` of the rows.
/// Counting episodes instead would let many short, poor ones in.
pub fn best_rows(data: &Dataset, share: f64) -> Vec<bool> {
    let parts = data.parts();
    let whole_episodes = data.parts_are_episodes();
    let merit = |rows: &std::ops::Range<usize>| {
        data.logs.total_reward(rows.clone()) / if whole_episodes { 1.0 } else { rows.len() as f64 }
    };
    let mut ranked: Vec<_> = parts.into_iter().map(|rows| (merit(&rows), rows)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut best, mut wanted) = (vec![false; data.logs.steps()], share * data.logs.steps() as f64);
    for (_, rows) in ranked {
        if wanted > 0.0 {
            wanted -= rows.len() as f64;
            best[rows].fill(true);
        }
    }
    best
}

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
    let variance = crate::arrays::stats::mean(
        actions.map(|col, x| (x - means[col] as f32).powi(2)).values().iter().copied(),
    ) as f32;
    Ok(if variance > 1e-12 { (1.0 - error / variance).clamp(0.0, 1.0) } else { 1.0 })
}

/// Behaviour cloning: regresses the actor's mean action on the logged one.
pub struct Cloning<'a> {
    actor: Actor,
    adam: Adam,
    data: &'a Dataset,
    rows: Vec<u32>,
    schedule: Schedule,
    seed: Seed,
    device: Device,
}

impl<'a> Cloning<'a> {
    pub fn new(
        data: &'a Dataset,
        rows: Vec<u32>,
        hidden: &[usize],
        schedule: Schedule,
        seed: Seed,
        device: &Device,
    ) -> Self {
        let actor = Actor::new(
            data.obs_dim(),
            hidden,
            data.action_dim(),
            &mut Init::new(seed, &device.clone().autodiff()),
        );
        Self { adam: Adam::new(&actor), device: device.clone(), actor, data, rows, schedule, seed }
    }

    fn error(&self, rows: &[usize]) -> Tensor<1> {
        let policy = self.actor.forward(nn::tensor(&self.data.states(rows), &self.device));
        (policy.mean_action() - nn::tensor(&self.data.actions(rows), &self.device)).square().mean()
    }
}

impl Trainer for Cloning<'_> {
    fn actor(&self) -> Actor {
        self.actor.valid()
    }
}

impl Learner for Cloning<'_> {
    fn step(&mut self, step: usize) -> Result<Vec<(&'static str, Tensor<1>)>> {
        let loss = self.error(&self.seed.stream("batch", step).choose(&self.rows, self.schedule.batch_size));
        self.adam.descend(&mut self.actor, &loss, self.schedule.rate(step));
        Ok(vec![("cloning_loss", loss)])
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        params::save(&self.actor, "actor", out);
        self.adam.save("adam", out);
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        params::load(&mut self.actor, "actor", arrays)?;
        self.adam.load("adam", arrays)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arrays::Matrix;
    use crate::data::{ActionCoding, Bounds, Ending, Logs};

    /// Forty episodes, the later ones paid more, whose actions are `0.3 (signal × s + noise × ε)`.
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
    fn the_best_episodes_are_those_of_highest_return() {
        assert_eq!(best_rows(&data(1.0, 0.0), 0.4), (0..8000).map(|row| row >= 4800).collect::<Vec<_>>());
    }

    #[test]
    fn many_short_episodes_do_not_dilute_the_best_share() {
        // Thirty episodes of 10 steps, and then three of 100 that are half of the rows.
        let endings =
            (0..600).map(|row| Ending::new(false, (row + 1) % if row < 300 { 10 } else { 100 } == 0));
        let column = || Matrix::new(vec![0.0; 600], 1);
        let logs = Logs::new(column(), column(), vec![1.0; 600], endings.collect());
        let data = Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), None).unwrap();
        assert_eq!(best_rows(&data, 0.5), (0..600).map(|row| row >= 300).collect::<Vec<_>>());
    }

    #[test]
    fn the_explained_share_is_the_signals_share_of_the_variance() {
        for (signal, noise, share) in [(1.0, 0.0, 1.0), (1.0, 1.0, 0.5), (0.0, 1.0, 0.0)] {
            let found = explained_share(
                &data(signal, noise),
                &[true; 8000],
                Seed::new(0),
                &crate::testing::device(),
                &nn::Silent,
            )
            .unwrap();
            assert!((found - share).abs() < 0.06, "{found} is not {share}");
        }
    }
}
