//! The part of an imagined step that needs no model: disturbances come from the logs, and history, derived
//! observations and a formula's reward are computed.

use crate::arrays::Matrix;
use crate::data::Dataset;
use crate::data::goal::{Goal, Step};
use crate::sampling::Stream;

/// Rollouts in the data's units.
pub struct Known<'a> {
    data: &'a Dataset,
    /// The logged step whose disturbances each rollout has now.
    rows: Vec<usize>,
    pub observations: Matrix,
}

/// One step of each rollout, in the data's units.
pub struct Steps {
    pub now: Matrix,
    pub actions: Matrix,
    pub next: Matrix,
}

impl Steps {
    pub fn iter(&self) -> impl Iterator<Item = Step<'_>> {
        (0..self.now.rows()).map(|i| Step {
            now: self.now.row(i),
            action: self.actions.row(i),
            next: self.next.row(i),
        })
    }
}

impl<'a> Known<'a> {
    /// Whether rollouts in this data have such a part.
    pub fn matters(data: &Dataset) -> bool {
        data.goal != Goal::default() || !data.about.exogenous.is_empty()
    }

    /// Rollouts from logged steps.
    pub fn start(data: &'a Dataset, rows: &[usize]) -> Self {
        Self { data, rows: rows.to_vec(), observations: data.logs.observations.select(rows.iter().copied()) }
    }

    /// Draws each running sum anew, more often near 0. The plant does not depend on it, and a better controller
    /// than the logged one would have other sums.
    pub fn scatter_sums(&mut self, stream: &mut Stream) {
        for (col, bound) in self.data.goal.derived.sums(self.data.obs_dim()) {
            for row in 0..self.rows.len() {
                let share = stream.uniform(1.0);
                self.observations.row_mut(row)[col] = bound * share * share.abs();
            }
        }
    }

    pub fn states(&self) -> Matrix {
        self.data.about.standardiser.apply(self.observations.clone())
    }

    /// Takes a step, given the networks' actions and the model's standardised prediction. Past the end of a
    /// logged episode, disturbances keep their last values.
    pub fn advance(&mut self, actions: Matrix, predicted: Matrix) -> Steps {
        let (data, logs) = (self.data, &self.data.logs);
        let (actions, predicted) =
            (data.about.actions.to_raw(actions), data.about.standardiser.undo(predicted));
        let next = self.rows.iter_mut().enumerate().map(|(i, row)| {
            let mut reading = predicted.row(i)[..data.reading_dim()].to_vec();
            data.about.exogenous.iter().for_each(|&col| reading[col] = logs.step(*row).next[col]);
            *row += usize::from(logs.continues(*row));
            data.next_observation(self.observations.row(i), actions.row(i), reading)
        });
        let next = Matrix::from_rows(data.obs_dim(), next);
        Steps { now: std::mem::replace(&mut self.observations, next.clone()), actions, next }
    }

    /// Keeps only these rollouts.
    pub fn keep(&mut self, alive: &[usize]) {
        self.rows = alive.iter().map(|&i| self.rows[i]).collect();
        self.observations = self.observations.select(alive.iter().copied());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{ActionCoding, Bounds, Logs};

    #[test]
    fn a_disturbance_follows_the_logs_whatever_the_model_says_and_holds_past_their_end() {
        let observations = Matrix::from_rows(2, [[0.0, 10.0], [1.0, 20.0], [2.0, 30.0], [3.0, 40.0]]);
        let logs = Logs::episode(&observations, Matrix::new(vec![0.0; 3], 1), vec![0.0; 3], false);
        let mut data = Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), None).unwrap();
        data.about.exogenous = vec![1];
        let mut known = Known::start(&data, &[1]);
        for disturbance in [30.0, 40.0, 40.0] {
            let predicted = data.about.standardiser.apply(Matrix::new(vec![7.0, -99.0], 2));
            let next = known.advance(Matrix::new(vec![0.0], 1), predicted).next;
            assert!((next.row(0)[0] - 7.0).abs() < 1e-5 && next.row(0)[1] == disturbance, "{next:?}");
        }
    }
}
