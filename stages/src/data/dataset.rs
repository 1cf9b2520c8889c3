//! Logs, with everything that learning from them needs: scalers, a held-out part, and the rule
//! that ends an episode.

use super::{Bounds, Frame, Healthy, Logs, Observations, Standardiser, reward_scale};
use crate::arrays::{Arrays, ArraysWriter, Buffer, Matrix};
use crate::error::hinted;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// One part in this many is held out.
const HOLD_OUT: usize = 20;

/// How a dataset's actions are fed to networks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionCoding {
    /// Scaled from these bounds to `[-1, 1]`.
    Box(Bounds),
    /// One column for each of this many choices.
    OneHot(usize),
}

impl ActionCoding {
    /// Logged actions as networks see them. One that lies past the bounds stays past `[-1, 1]`.
    pub fn unclipped(&self, raw: Matrix) -> Matrix {
        match self {
            Self::Box(bounds) => bounds.standardiser().apply(raw),
            Self::OneHot(count) => {
                let hot = |choice: f32| (0..*count).map(move |i| f32::from(i as f32 == choice));
                Matrix::new(raw.values().iter().copied().flat_map(hot).collect::<Vec<_>>(), *count)
            }
        }
    }

    /// The bounds of the actions in `logs`, as they are written there.
    pub fn bounds(&self, logs: &Logs) -> Bounds {
        if let Self::Box(bounds) = self { bounds.clone() } else { Bounds::of(&logs.actions) }
    }

    /// Fails unless every action is one of `count` choices.
    pub fn check_choices(actions: &Matrix, count: usize) -> Result<()> {
        let odd = |(_, a): &(usize, &f32)| a.fract() != 0.0 || !(0.0..count as f32).contains(*a);
        match actions.values().iter().enumerate().find(odd) {
            Some((row, action)) => anyhow::bail!(hinted(
                format!("the action of step {row} is {action}, and not a choice from 0 to {}", count - 1),
                "if it is an amount, set `discrete = false`"
            )),
            None => Ok(()),
        }
    }
}

/// The MuJoCo states of some steps, by which a simulator can be checked against the data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SimulatorStates {
    pub rows: Vec<usize>,
    pub qpos: Vec<Vec<f64>>,
    pub qvel: Vec<Vec<f64>>,
}

impl SimulatorStates {
    /// The rows to keep: about two hundred, evenly spread, each with a successor.
    pub fn sample(logs: &Logs) -> Vec<usize> {
        (0..logs.steps())
            .step_by(logs.steps().div_ceil(200))
            .filter(|&row| logs.successor(row).is_some())
            .collect()
    }
}

/// What a dataset holds beside its arrays.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub standardiser: Standardiser,
    pub actions: ActionCoding,
    pub reward_scale: f32,
    /// The termination rule, where the environment's is known.
    pub rule: Option<Healthy>,
    /// The past steps that are stacked onto each observation.
    pub history: usize,
    pub simulator_states: Option<SimulatorStates>,
    /// The shape of an observation that is an image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frame: Option<Frame>,
}

pub struct Dataset {
    pub logs: Logs,
    pub about: Description,
    held_out: Buffer<u8>,
}

impl Dataset {
    pub fn new(logs: Logs, actions: ActionCoding, rule: Option<Healthy>) -> Result<Self> {
        let mut held_out = vec![0; logs.steps()];
        for part in parts(&logs).into_iter().skip(HOLD_OUT / 2).step_by(HOLD_OUT) {
            held_out[part].fill(1);
        }
        let about = Description {
            standardiser: Standardiser::fit(&logs.observations),
            reward_scale: reward_scale(&logs.rewards),
            actions,
            rule,
            history: 0,
            simulator_states: None,
            frame: None,
        };
        let dataset = Self { logs, about, held_out: held_out.into() };
        let learnable = |row| !dataset.is_held_out(row) && dataset.logs.successor(row).is_some();
        ensure!(
            (0..dataset.logs.steps()).any(learnable),
            "no step of the data has a successor, so there are no dynamics to learn"
        );
        Ok(dataset)
    }

    /// Takes its observations for images of this shape, if one is given.
    pub fn seeing(mut self, frame: Option<Frame>) -> Self {
        if frame.is_some() {
            (self.about.frame, self.about.standardiser) =
                (frame, Standardiser::fit_jointly(&self.logs.observations));
        }
        self
    }

    pub fn observations(&self) -> Observations {
        self.about.frame.map_or(Observations::Vector(self.obs_dim()), Observations::Image)
    }

    pub fn obs_dim(&self) -> usize {
        self.logs.observations.cols()
    }

    /// The columns of an observation that are the present reading. Any history follows them.
    pub fn reading_dim(&self) -> usize {
        let history = self.about.history;
        (self.obs_dim() - history * self.logs.actions.cols()) / (history + 1)
    }

    /// The columns of an action as networks see it.
    pub fn action_dim(&self) -> usize {
        match &self.about.actions {
            ActionCoding::Box(bounds) => bounds.cols(),
            ActionCoding::OneHot(count) => *count,
        }
    }

    pub fn is_discrete(&self) -> bool {
        matches!(self.about.actions, ActionCoding::OneHot(_))
    }

    pub fn is_held_out(&self, row: usize) -> bool {
        self.held_out[row] != 0
    }

    /// The numbers of the rows that pass a test.
    pub fn rows(&self, keep: impl Fn(usize) -> bool) -> Vec<u32> {
        (0..self.logs.steps()).filter(|&row| keep(row)).map(|row| row as u32).collect()
    }

    /// The episodes, or equal blocks of rows where there are too few episodes to choose among.
    pub fn parts(&self) -> Vec<Range<usize>> {
        parts(&self.logs)
    }

    /// Whether [`Self::parts`] are the episodes.
    pub fn parts_are_episodes(&self) -> bool {
        self.logs.episodes().len() >= HOLD_OUT
    }

    /// Standardised observations.
    pub fn states(&self, rows: &[usize]) -> Matrix {
        self.about.standardiser.apply(self.logs.observations.select(rows.iter().copied()))
    }

    /// Standardised successors. A step that has none gets its own state, and must be masked.
    pub fn next_states(&self, rows: &[usize]) -> Matrix {
        let next = |&row: &usize| self.logs.successor(row).unwrap_or_else(|| self.logs.observations.row(row));
        self.about.standardiser.apply(Matrix::from_rows(self.obs_dim(), rows.iter().map(next)))
    }

    pub fn actions(&self, rows: &[usize]) -> Matrix {
        self.about
            .actions
            .unclipped(self.logs.actions.select(rows.iter().copied()))
            .map(|_, x| x.clamp(-1.0, 1.0))
    }

    /// The scaled reward.
    pub fn reward(&self, row: usize) -> f32 {
        self.logs.rewards[row] / self.about.reward_scale
    }

    pub fn arrays(&self) -> ArraysWriter<'_> {
        let mut out = ArraysWriter::default();
        self.logs.save(out.describe(&self.about).slice("held_out", &self.held_out));
        out
    }

    pub fn read(arrays: &Arrays) -> Result<Self> {
        Ok(Self {
            logs: Logs::load(arrays)?,
            about: arrays.description()?,
            held_out: arrays.buffer("held_out")?,
        })
    }
}

fn parts(logs: &Logs) -> Vec<Range<usize>> {
    let (episodes, steps) = (logs.episodes(), logs.steps());
    if episodes.len() >= HOLD_OUT {
        return episodes;
    }
    // Blocks of about a hundred rows, but never fewer than twenty nor more than two hundred.
    let count = (steps / 100 / HOLD_OUT).clamp(1, 10) * HOLD_OUT;
    (0..count).map(|i| i * steps / count..(i + 1) * steps / count).filter(|block| !block.is_empty()).collect()
}
