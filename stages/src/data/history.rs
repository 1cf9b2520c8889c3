//! Observations widened with the recent past, for systems whose state one reading does not show.
//!
//! The layout is `o[t], o[t-1], a[t-1], …, o[t-n], a[t-n]`. Before an episode's start, the first
//! observation stands in for earlier ones, and the middle of the bounds for earlier actions.

use super::{Bounds, Logs};
use crate::arrays::Matrix;

#[derive(Clone, Copy)]
pub struct History<'a> {
    pub steps: usize,
    pub bounds: &'a Bounds,
}

impl History<'_> {
    pub fn width(self, obs_dim: usize) -> usize {
        obs_dim + self.steps * (obs_dim + self.bounds.cols())
    }

    /// The size of one reading, given that of a stacked observation.
    pub fn reading(self, width: usize) -> Option<usize> {
        let readings = width.checked_sub(self.steps * self.bounds.cols())?;
        Some(readings / (self.steps + 1)).filter(|&dim| dim > 0 && self.width(dim) == width)
    }

    /// `now`, and the steps of `past`, an episode's rows so far, latest first.
    pub fn stack(
        self,
        now: &[f32],
        observations: &Matrix,
        actions: &Matrix,
        past: std::ops::Range<usize>,
    ) -> Vec<f32> {
        let first = if past.is_empty() { now } else { observations.row(past.start) };
        let (mut stacked, mut rows) = (now.to_vec(), past.rev());
        for _ in 0..self.steps {
            match rows.next() {
                Some(row) => stacked.extend(observations.row(row).iter().chain(actions.row(row))),
                None => stacked.extend(
                    first.iter().copied().chain((0..self.bounds.cols()).map(|col| self.bounds.centre(col))),
                ),
            }
        }
        stacked
    }

    pub fn apply(self, logs: Logs) -> Logs {
        if self.steps == 0 {
            return logs;
        }
        let starts = logs
            .episodes()
            .into_iter()
            .flat_map(|episode| episode.clone().map(move |row| episode.start..row));
        let stack = |now, past| self.stack(now, &logs.observations, &logs.actions, past);
        let observations = Matrix::from_rows(
            self.width(logs.observations.cols()),
            starts.clone().map(|past| stack(logs.observations.row(past.end), past)),
        );
        let endings = (0..logs.steps()).map(|row| logs.ending(row)).collect();
        let mut stacked = Logs::new(observations, logs.actions.clone(), logs.rewards.to_vec(), endings);
        for past in starts.filter(|past| !logs.continues(past.end)) {
            if let Some(next) = logs.successor(past.end) {
                stacked.set_successor(past.end, &stack(next, past.start..past.end + 1));
            }
        }
        stacked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_past_is_stacked_within_an_episode_and_padded_before_it() {
        let episode = |states: Vec<f32>, actions: Vec<f32>| {
            let rewards = vec![0.0; actions.len()];
            Logs::episode(&Matrix::new(states, 1), Matrix::new(actions, 1), rewards, false)
        };
        let logs = Logs::join(vec![
            episode(vec![1.0, 2.0, 3.0], vec![10.0, 20.0]),
            episode(vec![7.0, 8.0], vec![70.0]),
        ]);
        let history = History { steps: 2, bounds: &Bounds { low: vec![0.0], high: vec![100.0] } };
        let stacked = history.apply(logs);
        let expected =
            [[1.0, 1.0, 50.0, 1.0, 50.0], [2.0, 1.0, 10.0, 1.0, 50.0], [7.0, 7.0, 50.0, 7.0, 50.0]];
        assert_eq!(stacked.observations, Matrix::from_rows(5, expected));
        assert_eq!(stacked.successor(1).unwrap(), [3.0, 2.0, 20.0, 1.0, 10.0]);
        assert_eq!((history.reading(5), history.reading(6)), (Some(1), None));
    }
}
