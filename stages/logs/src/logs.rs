//! Logged steps in the data's own units, episodes back to back.

use crate::Bounds;
use anyhow::{Result, ensure};
use gelato_base::arrays::{Arrays, ArraysWriter, Buffer, Matrix, stats};
use std::ops::Range;

const NO_SUCCESSOR: u32 = u32::MAX;

/// What happened to the episode at a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Continues = 0,
    /// The task ended, so nothing more can be earned.
    Terminal = 1,
    /// Only the log ended, so the value goes on.
    Timeout = 2,
}

impl Ending {
    pub fn new(terminal: bool, timeout: bool) -> Self {
        match (terminal, timeout) {
            (true, _) => Self::Terminal,
            (false, true) => Self::Timeout,
            (false, false) => Self::Continues,
        }
    }
}

/// One row for each step. A step's successor is nearly always the next row's observation, so it is
/// stored as a row number; the successors that are no row's observation follow in `finals`.
#[derive(Clone, Debug, PartialEq)]
pub struct Logs {
    pub observations: Matrix,
    pub actions: Matrix,
    pub rewards: Buffer<f32>,
    endings: Buffer<u8>,
    successors: Buffer<u32>,
    finals: Matrix,
}

/// One step in the data's units.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub now: &'a [f32],
    pub action: &'a [f32],
    pub next: &'a [f32],
}

impl Logs {
    /// A step that has no successor gets its own observation.
    pub fn step(&self, row: usize) -> Step<'_> {
        let now = self.observations.row(row);
        Step { now, action: self.actions.row(row), next: self.successor(row).unwrap_or(now) }
    }

    /// Steps whose successors are the following rows, within an episode. The last row ends one.
    pub fn new(observations: Matrix, actions: Matrix, rewards: Vec<f32>, mut endings: Vec<Ending>) -> Self {
        assert!([observations.rows(), actions.rows(), endings.len()] == [rewards.len(); 3]);
        if let Some(last @ Ending::Continues) = endings.last_mut() {
            *last = Ending::Timeout;
        }
        let successor = |(row, &ending)| if ending == Ending::Continues { row + 1 } else { NO_SUCCESSOR };
        Self {
            successors: (0u32..).zip(&endings).map(successor).collect::<Vec<_>>().into(),
            endings: endings.into_iter().map(|ending| ending as u8).collect::<Vec<_>>().into(),
            finals: Matrix::empty(observations.cols()),
            observations,
            actions,
            rewards: rewards.into(),
        }
    }

    pub fn empty(obs_dim: usize, action_dim: usize) -> Self {
        Self::new(Matrix::empty(obs_dim), Matrix::empty(action_dim), Vec::new(), Vec::new())
    }

    /// One episode of `T` actions and `T + 1` observations.
    pub fn episode(observations: &Matrix, actions: Matrix, rewards: Vec<f32>, terminal: bool) -> Self {
        let steps = rewards.len();
        let endings = (1..=steps).map(|t| Ending::new(terminal && t == steps, false)).collect();
        let mut logs = Self::new(observations.select(0..steps), actions, rewards, endings);
        logs.set_successor(steps - 1, observations.row(steps));
        logs
    }

    /// Brings some steps into the cache.
    pub fn prefetch(&self, rows: &[usize]) {
        let last = self.steps() - 1;
        self.observations.prefetch(rows.iter().flat_map(|&row| [row, last.min(row + 1)]));
        self.actions.prefetch(rows.iter().copied());
        let (rewards, endings, successors) = (&*self.rewards, &*self.endings, &*self.successors);
        let words =
            rows.iter().map(|&row| rewards[row].to_bits() ^ u32::from(endings[row]) ^ successors[row]);
        std::hint::black_box(words.fold(0, |all, one| all ^ one));
    }

    /// Records the observation that followed `row`.
    pub fn set_successor(&mut self, row: usize, next: &[f32]) {
        if self.successor(row) != Some(next) {
            self.successors.to_mut()[row] = (self.steps() + self.finals.rows()) as u32;
            self.finals.push(next);
        }
    }

    /// Ends the episode at a step whose successor is not the next row.
    pub fn cut_after(&mut self, row: usize) {
        self.endings.to_mut()[row] = Ending::Timeout as u8;
    }

    /// The given rows, each with another `ending`, and with a `successor` where that is not simply the next row.
    pub fn rebuilt<'a>(
        &'a self,
        rows: &[usize],
        ending: impl Fn(usize) -> Ending,
        successor: impl Fn(usize) -> Option<&'a [f32]>,
    ) -> Self {
        let [observations, actions] =
            [&self.observations, &self.actions].map(|all| all.select(rows.iter().copied()));
        let rewards = rows.iter().map(|&row| self.rewards[row]).collect();
        let mut logs =
            Self::new(observations, actions, rewards, rows.iter().map(|&row| ending(row)).collect());
        for (step, &row) in rows.iter().enumerate() {
            successor(row).into_iter().for_each(|next| logs.set_successor(step, next));
        }
        logs
    }

    /// Logs one after another. No transition joins two of them.
    pub fn join(mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let total: usize = parts.iter().map(Self::steps).sum();
        let mut all = Self::empty(parts[0].observations.cols(), parts[0].actions.cols());
        for part in parts {
            let (rows, finals, steps) =
                (all.steps() as u32, (total + all.finals.rows()) as u32, part.steps() as u32);
            all.successors.to_mut().extend(part.successors.iter().map(|&next| match next {
                NO_SUCCESSOR => next,
                _ if next < steps => rows + next,
                _ => finals + next - steps,
            }));
            all.observations.push(part.observations.values());
            all.actions.push(part.actions.values());
            all.finals.push(part.finals.values());
            all.rewards.to_mut().extend_from_slice(&part.rewards);
            all.endings.to_mut().extend_from_slice(&part.endings);
        }
        all
    }

    /// Like [`Self::join`], for parts of a file, each called a `what`, which may not fit together.
    pub fn join_checked(parts: Vec<Self>, what: &str) -> Result<Self> {
        let sizes = |part: &Self| (part.observations.cols(), part.actions.cols());
        ensure!(parts.iter().any(|part| part.steps() > 0), "it holds no steps");
        let odd = parts.iter().position(|part| sizes(part) != sizes(&parts[0]));
        ensure!(
            odd.is_none(),
            "{what} {} has other sizes of observation or action than the first",
            odd.unwrap_or(0)
        );
        Ok(Self::join(parts))
    }

    /// The same steps, with each observation replaced by `f` of it.
    pub fn map_observations(self, cols: usize, f: impl Fn(&[f32]) -> Vec<f32>) -> Self {
        let [observations, finals] =
            [&self.observations, &self.finals].map(|rows| Matrix::from_rows(cols, rows.iter().map(&f)));
        Self { observations, finals, ..self }
    }

    /// Rearranges the columns. Each list gives the place that each new column had.
    pub fn reorder(&mut self, observations: &[usize], actions: &[usize]) {
        let parts = [
            (&mut self.observations, observations),
            (&mut self.finals, observations),
            (&mut self.actions, actions),
        ];
        for (matrix, places) in parts.into_iter().filter(|(_, places)| !places.is_sorted()) {
            let values: Vec<f32> = matrix.iter().flat_map(|row| places.iter().map(|&col| row[col])).collect();
            *matrix = Matrix::new(values, places.len());
        }
    }

    /// The given rows alone, the last of them ending an episode.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        self.rebuilt(&rows.collect::<Vec<_>>(), |row| self.ending(row), |row| self.successor(row))
    }

    #[inline]
    pub fn steps(&self) -> usize {
        self.rewards.len()
    }

    #[inline]
    pub fn ending(&self, row: usize) -> Ending {
        [Ending::Continues, Ending::Terminal, Ending::Timeout][self.endings[row] as usize]
    }

    #[inline]
    pub fn is_terminal(&self, row: usize) -> bool {
        self.ending(row) == Ending::Terminal
    }

    pub fn terminals(&self) -> usize {
        (0..self.steps()).filter(|&row| self.is_terminal(row)).count()
    }

    #[inline]
    pub fn successor(&self, row: usize) -> Option<&[f32]> {
        match self.successors[row] {
            NO_SUCCESSOR => None,
            next if (next as usize) < self.steps() => Some(self.observations.row(next as usize)),
            next => Some(self.finals.row(next as usize - self.steps())),
        }
    }

    /// Whether the next row takes up where this one leaves off.
    #[inline]
    pub fn continues(&self, row: usize) -> bool {
        self.ending(row) == Ending::Continues && self.successors[row] as usize == row + 1
    }

    /// Whether the step has a target to learn from: a successor, or a terminal flag.
    #[inline]
    pub fn usable(&self, row: usize) -> bool {
        self.successors[row] != NO_SUCCESSOR || self.is_terminal(row)
    }

    pub fn episodes(&self) -> Vec<Range<usize>> {
        let mut start = 0;
        let ends = (0..self.steps()).filter(|&row| self.ending(row) != Ending::Continues);
        ends.map(|last| std::mem::replace(&mut start, last + 1)..last + 1).collect()
    }

    pub fn total_reward(&self, rows: Range<usize>) -> f64 {
        self.rewards[rows].iter().map(|&reward| f64::from(reward)).sum()
    }

    pub fn reward_bounds(&self) -> Bounds {
        Bounds::of(&Matrix::new(self.rewards.clone(), 1))
    }

    pub fn mean_return(&self) -> f64 {
        stats::mean(self.episodes().into_iter().map(|rows| self.total_reward(rows)))
    }

    /// Whether its arrays fit together, and hold only what they may.
    pub fn is_sound(&self) -> bool {
        let (steps, numbers) = (
            self.steps(),
            [self.observations.values(), self.actions.values(), self.finals.values(), &self.rewards],
        );
        [self.actions.rows(), self.endings.len(), self.successors.len()] == [steps; 3]
            && self.finals.cols() == self.observations.cols()
            && self.endings.iter().all(|&ending| ending <= Ending::Timeout as u8)
            && self.endings.last().is_some_and(|&ending| ending != Ending::Continues as u8)
            && self
                .successors
                .iter()
                .all(|&next| next == NO_SUCCESSOR || (next as usize) < steps + self.finals.rows())
            && numbers.into_iter().flatten().all(|x| x.is_finite())
    }

    pub fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        out.matrix("observations", &self.observations)
            .matrix("actions", &self.actions)
            .slice("rewards", &self.rewards);
        out.slice("endings", &self.endings)
            .slice("successors", &self.successors)
            .matrix("finals", &self.finals);
    }

    pub fn load(arrays: &Arrays) -> Result<Self> {
        let logs = Self {
            observations: arrays.matrix("observations")?,
            actions: arrays.matrix("actions")?,
            rewards: arrays.buffer("rewards")?,
            endings: arrays.buffer("endings")?,
            successors: arrays.buffer("successors")?,
            finals: arrays.matrix("finals")?,
        };
        ensure!(logs.observations.rows() == logs.steps(), "the arrays differ in length");
        Ok(logs)
    }
}
