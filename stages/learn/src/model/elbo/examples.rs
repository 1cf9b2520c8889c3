//! The logged numbers that one shard of a batch is trained on. They are gathered on the host, so that a GPU can replay
//! the rest of an update.

use super::ModelConfig;
use crate::model::accuracy::replay_terms;
use burn::tensor::Tensor;
use gelato_base::arrays::Matrix;
use gelato_control::Dataset;
use std::ops::Range;

pub(super) struct Examples {
    pub states: Tensor<2>,
    pub actions: Tensor<2>,
    pub next_states: Tensor<2>,
    /// From here on there is a row for each draw of each logged row.
    pub noise: Tensor<2>,
    pub rewards: Tensor<2>,
    /// −1 for a terminal step, and else 1.
    pub goes_on: Tensor<2>,
    /// Weights that sum to 1 over the whole batch, `[1, rows]`: of all rows, and of those that have a successor.
    pub all: Tensor<2>,
    pub with_successor: Tensor<2>,
    pub later: Vec<Later>,
}

/// One of the steps after the first.
pub(super) struct Later {
    pub actions: Tensor<2>,
    pub next_states: Tensor<2>,
    pub weights: Tensor<2>,
    /// A predicted state times the first plus the second has the logged disturbances.
    pub replay: [Tensor<2>; 2],
}

impl Examples {
    /// How many matrices there are.
    pub fn count(config: &ModelConfig) -> usize {
        8 + 5 * (config.unroll - 1)
    }

    /// Those of the `own` rows of a `batch`. `noise` has each row's draws.
    pub fn gather(
        data: &Dataset,
        config: &ModelConfig,
        (batch, noise): (&[usize], &[Matrix]),
        own: Range<usize>,
    ) -> Vec<Matrix> {
        let (samples, rows, noise) = (config.samples, &batch[own.clone()], &noise[own]);
        let draws = (0..samples).flat_map(|sample| noise.iter().map(move |draws| draws.row(sample)));
        let mut all = vec![data.states(rows), data.actions(rows), data.targets(rows)];
        all.push(Matrix::from_rows(noise[0].cols(), draws));

        let rows = rows.repeat(samples);
        let per_row = |f: &dyn Fn(usize) -> f32| rows.iter().map(|&row| f(row)).collect::<Vec<_>>();
        let weights = |f: &dyn Fn(usize) -> f32| Matrix::new(per_row(f), rows.len());
        // A terminal step with no logged successor teaches the reward, and nothing of the dynamics.
        let followed = |row| f32::from(data.logs.successor(row).is_some());
        let count = (batch.iter().map(|&row| followed(row)).sum::<f32>() * samples as f32).max(1.0);
        all.extend([
            Matrix::new(per_row(&|row| data.reward(row)), 1),
            Matrix::new(per_row(&|row| if data.logs.is_terminal(row) { -1.0 } else { 1.0 }), 1),
            weights(&|_| 1.0 / (batch.len() * samples) as f32),
            weights(&|row| followed(row) / count),
        ]);

        let times = 1..config.unroll;
        let reaches = |row: usize, t: usize| {
            (row..row + t).all(|row| data.logs.continues(row) && !data.is_held_out(row + 1))
                && data.logs.successor(row + t).is_some()
        };
        let reached: usize =
            times.clone().map(|t| batch.iter().filter(|&&row| reaches(row, t)).count()).sum();
        let share = times.len() as f32 / (reached * samples).max(1) as f32;
        for t in times {
            let later: Vec<usize> =
                rows.iter().map(|&row| if reaches(row, t) { row + t } else { row }).collect();
            let weights = weights(&|row| share * f32::from(reaches(row, t)));
            all.extend([data.actions(&later), data.targets(&later), weights]);
            all.extend(replay_terms(data, &later));
        }
        all
    }

    /// From what [`Self::gather`] gave.
    pub fn new(all: &[Tensor<2>]) -> Self {
        let (first, later) = all.split_first_chunk().expect("the first step's numbers");
        let [states, actions, next_states, noise, rewards, goes_on, all, with_successor] = first.clone();
        let later =
            later.as_chunks().0.iter().cloned().map(|[actions, next_states, weights, kept, given]| Later {
                actions,
                next_states,
                weights,
                replay: [kept, given],
            });
        Self {
            states,
            actions,
            next_states,
            noise,
            rewards,
            goes_on,
            all,
            with_successor,
            later: later.collect(),
        }
    }
}
