//! The columns of what a controller sees: a reading, the recent past, and then the derived observations.
//!
//! The past is `o[t-1], a[t-1], …, o[t-n], a[t-n]`. Before an episode's start, its first reading stands in for
//! earlier ones, and the middle of the bounds for earlier actions.

use crate::goal::{Before, Derived, Place, Rule};
use gelato_base::arrays::Matrix;
use gelato_logs::{Bounds, Logs};
use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// The columns of one reading.
    pub reading: usize,
    /// The past steps.
    pub history: usize,
    /// Those of the actions.
    pub bounds: Bounds,
    pub derived: Derived,
    /// Whether the actions before an episode are taken to be its first position, so that a regulator starts with no bump.
    pub starts_steady: bool,
}

impl Layout {
    /// A reading, and this much of its past.
    pub fn new(reading: usize, history: usize, bounds: Bounds) -> Self {
        Self { reading, history, bounds, derived: Derived::default(), starts_steady: false }
    }

    /// The one that has `width` columns in all, if there is one.
    pub fn of_width(width: usize, history: usize, bounds: Bounds, derived: Derived) -> Option<Self> {
        let readings = width.checked_sub(derived.count())?.checked_sub(history * bounds.cols())?;
        let layout = Self { derived, ..Self::new(readings / (history + 1), history, bounds) };
        (layout.reading > 0 && layout.width() == width).then_some(layout)
    }

    /// The columns before the derived ones.
    pub fn stacked(&self) -> usize {
        self.reading + self.history * (self.reading + self.bounds.cols())
    }

    pub fn width(&self) -> usize {
        self.stacked() + self.derived.count()
    }

    /// The reading and the action of `lag` steps ago, from 1.
    pub fn past(&self, lag: usize) -> Range<usize> {
        let step = self.reading + self.bounds.cols();
        let start = self.reading + (lag - 1) * step;
        start..start + step
    }

    /// The column that holds an action's last value, if one does.
    pub fn last_action(&self, action: usize) -> Option<usize> {
        let derived = self.derived.0.iter().position(|own| own.rule == Rule::Previous(Place::Action(action)));
        let stacked = (self.history > 0).then(|| self.past(1).start + self.reading + action);
        derived.map(|at| self.stacked() + at).or(stacked)
    }

    /// The observation at an episode's start, where the actuators stand at `action`.
    pub fn first(&self, reading: &[f32], action: &[f32]) -> Vec<f32> {
        let earlier = |col: usize| if self.starts_steady { action[col] } else { self.bounds.centre(col) };
        let step = reading.iter().copied().chain((0..self.bounds.cols()).map(earlier));
        let stacked = reading.iter().copied().chain(step.cycle()).take(self.stacked());
        self.derived.appended(stacked.collect(), Before { observation: None, action })
    }

    /// The observation that follows `now` and an action, given its `reading`.
    pub fn next(&self, now: &[f32], action: &[f32], reading: &[f32]) -> Vec<f32> {
        let (present, past) = now[..self.stacked()].split_at(self.reading);
        let stacked = reading.iter().chain(present).chain(action).chain(past).take(self.stacked());
        self.derived.appended(stacked.copied().collect(), Before { observation: Some(now), action })
    }

    /// The same steps as they are seen, from observations that begin with a reading. Before an episode, the actuators
    /// are taken to stand where its first action puts them.
    pub fn apply(&self, logs: &Logs) -> Logs {
        let mut observations = Matrix::empty(self.width());
        for row in 0..logs.steps() {
            let reading = &logs.observations.row(row)[..self.reading];
            let seen = match row.checked_sub(1).filter(|&earlier| logs.continues(earlier)) {
                Some(earlier) => self.next(observations.row(earlier), logs.actions.row(earlier), reading),
                None => self.first(reading, logs.actions.row(row)),
            };
            observations.push(&seen);
        }
        let endings = (0..logs.steps()).map(|row| logs.ending(row)).collect();
        let mut seen = Logs::new(observations, logs.actions.clone(), logs.rewards.to_vec(), endings);
        for row in (0..logs.steps()).filter(|&row| !logs.continues(row)) {
            if let Some(next) = logs.successor(row) {
                let next =
                    self.next(seen.observations.row(row), logs.actions.row(row), &next[..self.reading]);
                seen.set_successor(row, &next);
            }
        }
        seen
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
        let layout = Layout::new(1, 2, Bounds { low: vec![0.0], high: vec![100.0] });
        let stacked = layout.apply(&logs);
        let expected =
            [[1.0, 1.0, 50.0, 1.0, 50.0], [2.0, 1.0, 10.0, 1.0, 50.0], [7.0, 7.0, 50.0, 7.0, 50.0]];
        assert_eq!(stacked.observations, Matrix::from_rows(5, expected));
        assert_eq!(stacked.successor(1).unwrap(), [3.0, 2.0, 20.0, 1.0, 10.0]);
        assert_eq!((layout.past(2), layout.last_action(0)), (3..5, Some(2)));
        let of_width = |width| Layout::of_width(width, 2, layout.bounds.clone(), Derived::default());
        assert_eq!((of_width(5), of_width(6)), (Some(layout.clone()), None));
    }
}
