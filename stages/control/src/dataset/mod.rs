//! Logs, with everything that learning from them needs: scalers, a held-out part, and the rule
//! that ends an episode.

mod deadline;
mod held_out;

pub use deadline::Deadline;

use crate::Layout;
use crate::goal::{Baseline, Controls, Goal};
use anyhow::{Context, Result, ensure};
use gelato_base::arrays::{Arrays, ArraysWriter, Buffer, Matrix, stats};
use gelato_base::memory;
use gelato_base::sampling::Stream;
use gelato_logs::{ActionCoding, Ending, Frame, Healthy, Logs, Observations, Standardiser, reward_scale};
use gelato_logs::{SimulatorStates, limits};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::OnceLock;

/// One part in this many is held out.
const HOLD_OUT: usize = 20;
/// That of a reward which one step in twelve earns. A Gaussian has 3.
const RARE_KURTOSIS: f64 = 10.0;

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
    /// The columns of a reading that no action moves. They are replayed from the logs, and never predicted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exogenous: Vec<usize>,
    /// Whether the goal computes the rewards, so that models are given none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub computes_rewards: bool,
    /// Whether a few steps hold most of the rewards' variance, so that many a batch has none of them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rare_rewards: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Deadline>,
    /// The columns of a reading that take two values and no more, as a switch or a category's word does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<usize>,
    /// The exogenous columns that are later values of others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ahead: Vec<usize>,
    /// The first step of each round of logs that was appended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rounds: Vec<usize>,
    /// That of its [`Layout`]. No stored dataset has it.
    #[serde(skip)]
    pub starts_steady: bool,
}

#[derive(Clone)]
pub struct Dataset {
    pub logs: Logs,
    pub about: Description,
    pub(super) held_out: Buffer<u8>,
    /// Empty in the data that models are given.
    pub goal: Goal,
    /// `None` if every step is of the controller to beat.
    pub(super) baseline: Option<Baseline>,
    /// The data before the goal was applied to it.
    pub(super) modelled: Option<Box<Self>>,
    pub(super) replayed: OnceLock<Vec<usize>>,
}

impl Dataset {
    pub fn new(mut logs: Logs, actions: ActionCoding, rule: Option<Healthy>) -> Result<Self> {
        if logs.steps() > 1
            && logs.episodes().len() == logs.steps()
            && (0..logs.steps()).all(|row| logs.successor(row).is_none())
        {
            // Each row is one decision with its reward, and nothing follows from it.
            let rows = Vec::from_iter(0..logs.steps());
            logs = logs.rebuilt(&rows, |_| Ending::Terminal, |row| Some(logs.observations.row(row)));
        }
        let standardiser = Standardiser::fit(&logs.observations);
        let held_out = held_out::choose(&logs, &standardiser, HOLD_OUT / 2, HOLD_OUT);
        let held_out = Vec::from_iter(held_out.into_iter().map(u8::from));
        let about = Description {
            standardiser,
            reward_scale: reward_scale(&logs.rewards),
            actions,
            rule,
            history: 0,
            simulator_states: None,
            frame: None,
            exogenous: Vec::new(),
            computes_rewards: false,
            rare_rewards: stats::kurtosis(&logs.rewards) > RARE_KURTOSIS,
            deadline: None,
            flags: Vec::new(),
            ahead: Vec::new(),
            rounds: Vec::new(),
            starts_steady: false,
        };
        let dataset = Self::without_goal(logs, about, held_out.into());
        let learnable = |row| !dataset.is_held_out(row) && dataset.logs.successor(row).is_some();
        ensure!(
            (0..dataset.logs.steps()).any(learnable),
            "no step of the data has a successor, so there are no dynamics to learn"
        );
        Ok(dataset)
    }

    fn without_goal(logs: Logs, about: Description, held_out: Buffer<u8>) -> Self {
        Self {
            logs,
            about,
            held_out,
            goal: Goal::default(),
            baseline: None,
            modelled: None,
            replayed: OnceLock::new(),
        }
    }

    /// The data that models are given. It has no derived observations, and may have more rows.
    pub fn modelled(&self) -> &Self {
        self.modelled.as_deref().unwrap_or(self)
    }

    /// The same readings with another length of history, and no goal.
    pub fn with_history(&self, history: usize) -> Result<Self> {
        let data = self.modelled();
        let layout = Layout { history, ..data.layout() };
        limits::check_size(data.logs.steps(), layout.width())
            .context("`history` makes the data too large")?;
        let numbers = data.logs.steps() * layout.width();
        memory::check(memory::NUMBER * numbers as f64, "the data with its `history`", "lower `history`")?;
        let stacked = Self::new(layout.apply(&data.logs), data.about.actions.clone(), None)?;
        let about = Description { history, standardiser: stacked.about.standardiser, ..data.about.clone() };
        Ok(Self::without_goal(stacked.logs, about, stacked.held_out).in_rounds(data.about.rounds.clone()))
    }

    /// The same, where later `rounds` begin at these steps. Each holds out what it would alone, so what was held out
    /// stays so.
    pub fn in_rounds(mut self, rounds: Vec<usize>) -> Self {
        if !rounds.is_empty() {
            self.about.rounds = rounds;
            let marks = self.other_held_out(HOLD_OUT / 2, HOLD_OUT);
            self.held_out = Vec::from_iter(marks.into_iter().map(u8::from)).into();
        }
        self
    }

    pub fn layout(&self) -> Layout {
        let layout =
            Layout::new(self.reading_dim(), self.about.history, self.about.actions.bounds(&self.logs));
        Layout { derived: self.goal.derived.clone(), starts_steady: self.about.starts_steady, ..layout }
    }

    /// The columns of a reading that come from the logs in a closed loop: those that are declared exogenous, and
    /// those that [hold their values](crate::exogenous::held).
    pub fn replayed(&self) -> &[usize] {
        self.modelled().replayed.get_or_init(|| {
            let (declared, data) = (&self.about.exogenous, self.modelled());
            let held = crate::exogenous::held(&data.logs, data.reading_dim(), declared);
            (0..data.reading_dim()).filter(|col| declared.contains(col) || held.contains(col)).collect()
        })
    }

    /// Whether a column of the observation is an amount that actions may move: no history, declared disturbance, flag
    /// or count of steps.
    pub fn is_moved(&self, col: usize) -> bool {
        col < self.reading_dim()
            && !self.about.exogenous.contains(&col)
            && !self.about.flags.contains(&col)
            && self.about.deadline.is_none_or(|deadline| deadline.column != col)
    }

    /// Whether it has a goal or disturbances.
    pub fn declares_a_plant(&self) -> bool {
        self.goal != Goal::default() || !self.about.exogenous.is_empty()
    }

    /// Whether a controller with these limits has the goal's built in.
    pub fn is_limited_by(&self, controls: Option<&Controls>) -> bool {
        self.goal.controls.is_none() || controls == self.goal.controls.as_ref()
    }

    /// What a policy's outputs pass through, unless they are free amounts.
    pub fn controls(&self) -> Option<Controls> {
        let coding = &self.about.actions;
        self.goal.controls.clone().or_else(|| coding.has_choices().then(|| Controls::free(coding)))
    }

    /// Takes its observations for images of this shape, if one is given.
    pub fn seeing(mut self, frame: Option<Frame>) -> Self {
        if frame.is_some() {
            (self.about.frame, self.about.standardiser) =
                (frame, Standardiser::fit_jointly(&self.logs.observations));
        }
        self
    }

    /// Whether a column of the observations takes exactly two values.
    pub fn is_a_flag(&self, col: usize) -> bool {
        let mut values = self.logs.observations.iter().map(|row| row[col]);
        let first = values.next();
        let second = values.find(|&value| Some(value) != first);
        second.is_some() && values.all(|value| [first, second].contains(&Some(value)))
    }

    pub fn observations(&self) -> Observations {
        self.about.frame.map_or(Observations::Vector(self.obs_dim()), Observations::Image)
    }

    pub fn obs_dim(&self) -> usize {
        self.logs.observations.cols()
    }

    /// The columns of an observation that are the present reading. Any history follows them, and then
    /// the derived columns.
    pub fn reading_dim(&self) -> usize {
        let history = self.modelled().about.history;
        (self.modelled().obs_dim() - history * self.logs.actions.cols()) / (history + 1)
    }

    /// The columns of an action as networks see it.
    pub fn action_dim(&self) -> usize {
        self.about.actions.width()
    }

    /// Whether nothing more is earned after this step: it is terminal, or the last before the deadline.
    pub fn ends_the_task(&self, row: usize) -> bool {
        let is_due = |deadline: Deadline| deadline.is_due(self.logs.observations.row(row));
        self.logs.is_terminal(row) || self.about.deadline.is_some_and(is_due)
    }

    pub fn is_held_out(&self, row: usize) -> bool {
        self.held_out[row] != 0
    }

    /// The numbers of the rows that pass a test.
    pub fn rows(&self, keep: impl Fn(usize) -> bool) -> Vec<u32> {
        (0..self.logs.steps()).filter(|&row| keep(row)).map(|row| row as u32).collect()
    }

    /// `count` of `rows`, with replacement, ready to be read.
    pub fn batch(&self, rows: &[u32], count: usize, stream: &mut Stream) -> Vec<usize> {
        let batch = stream.choose(rows, count);
        self.logs.prefetch(&batch);
        batch
    }

    /// The episodes, or equal blocks of rows where there are too few episodes to choose among.
    pub fn parts(&self) -> Vec<Range<usize>> {
        held_out::parts(&self.logs)
    }

    /// The stretches of held-out rows.
    pub fn held_out_parts(&self) -> Vec<Range<usize>> {
        let rows = self.rows(|row| self.is_held_out(row));
        rows.chunk_by(|a, b| a + 1 == *b).map(|run| run[0] as usize..run[0] as usize + run.len()).collect()
    }

    /// Marks other rows to hold out: one part in `every`, beginning with the `first`.
    pub fn other_held_out(&self, first: usize, every: usize) -> Vec<bool> {
        if self.about.rounds.is_empty() {
            return held_out::choose(&self.logs, &self.about.standardiser, first, every);
        }
        let steps = self.logs.steps();
        let edges = [&[0], &self.about.rounds[..], &[steps]].concat();
        let of_round = |rows: Range<usize>| {
            let logs = self.logs.slice(rows);
            held_out::choose(&logs, &Standardiser::fit(&logs.observations), first, every)
        };
        let rounds = edges.windows(2).map(|ends| ends[0]..ends[1].min(steps));
        rounds.filter(|rows| !rows.is_empty()).flat_map(of_round).collect()
    }

    /// Whether [`Self::parts`] are the episodes.
    pub fn parts_are_episodes(&self) -> bool {
        self.logs.episodes().len() >= held_out::FEWEST_PARTS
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

    /// What a model should predict: the standardised successors, with each exogenous column left as it was.
    pub fn targets(&self, rows: &[usize]) -> Matrix {
        let (mut targets, scale) = (self.next_states(rows), &self.about.standardiser);
        for &col in &self.about.exogenous {
            for (i, &row) in rows.iter().enumerate() {
                targets.row_mut(i)[col] =
                    (self.logs.observations.row(row)[col] - scale.mean[col]) / scale.std[col];
            }
        }
        targets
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
        Ok(Self::without_goal(Logs::load(arrays)?, arrays.description()?, arrays.buffer("held_out")?))
    }
}
