//! A simulator that keeps its finished episodes in a checkpoint, and plays them back after a stop.
//!
//! A simulator's own state cannot be saved. But an episode depends on its seed and its actions alone, so
//! the same calls get the same answers, and only the episodes that were under way are simulated again.

use super::{Simulator, Step};
use anyhow::{Context, Result};
use gelato_base::arrays::{Arrays, ArraysWriter, Matrix};
use gelato_base::monitor::{Monitor, Training};
use gelato_logs::{Ending, Spec};
use std::collections::BTreeMap;

const CHECKPOINT: &str = "collect";
/// A recorded row is a reward, whether the step was terminal, whether it timed out, and then the observation.
/// An episode's first row has only the observation.
const BEFORE_OBSERVATION: usize = 3;

enum Lane {
    /// The number of an episode that is being simulated, and its rows so far.
    Live(u32, Vec<f32>),
    /// The number of a finished episode, and the last of its rows that was played back.
    Played(u32, usize),
}

pub struct Recording<'a> {
    simulator: &'a mut dyn Simulator,
    monitor: &'a dyn Monitor,
    /// Episodes are numbered as they begin.
    finished: BTreeMap<u32, Vec<f32>>,
    /// How many of them the checkpoint has.
    saved: usize,
    begun: u32,
    lanes: BTreeMap<usize, Lane>,
}

impl<'a> Recording<'a> {
    pub fn resume(simulator: &'a mut dyn Simulator, monitor: &'a dyn Monitor) -> Result<Self> {
        let mut recording = Self {
            simulator,
            monitor,
            finished: BTreeMap::new(),
            saved: 0,
            begun: 0,
            lanes: BTreeMap::new(),
        };
        if let Some(bytes) = monitor.load_checkpoint(CHECKPOINT) {
            let arrays = Arrays::from_bytes(bytes)?;
            let rows = arrays.buffer::<f32>("rows")?;
            let mut rest = &rows[..];
            for (&number, &size) in arrays.buffer("numbers")?.iter().zip(&*arrays.buffer::<u32>("sizes")?) {
                let episode = rest.split_off(..size as usize).context("the checkpoint is cut short")?;
                recording.finished.insert(number, episode.to_vec());
            }
            recording.saved = recording.finished.len();
            monitor.info(&format!("resuming from step {}", recording.steps()));
        }
        Ok(recording)
    }

    fn width(&self) -> usize {
        BEFORE_OBSERVATION + self.spec().obs_dim()
    }

    fn steps(&self) -> usize {
        self.finished.values().map(|rows| rows.len() / self.width() - 1).sum()
    }

    pub fn save(&mut self) -> Result<()> {
        if self.saved == self.finished.len() {
            return Ok(());
        }
        self.saved = self.finished.len();
        let numbers: Vec<u32> = self.finished.keys().copied().collect();
        let sizes: Vec<u32> = self.finished.values().map(|rows| rows.len() as u32).collect();
        let rows: Vec<f32> = self.finished.values().flatten().copied().collect();
        let mut out = ArraysWriter::default();
        out.describe(&Training::after(self.steps()));
        out.slice("numbers", &numbers).slice("sizes", &sizes).slice("rows", &rows);
        self.monitor.save_checkpoint(CHECKPOINT, &out.into_bytes()?)
    }
}

impl Simulator for Recording<'_> {
    fn spec(&self) -> &Spec {
        self.simulator.spec()
    }

    fn step_limit(&self) -> Option<usize> {
        self.simulator.step_limit()
    }

    fn reset(&mut self, lane: usize, seed: u32) -> Result<Vec<f32>> {
        if let Some(Lane::Live(number, rows)) = self.lanes.remove(&lane) {
            self.finished.insert(number, rows);
        }
        let number = self.begun;
        self.begun += 1;
        if let Some(rows) = self.finished.get(&number) {
            self.lanes.insert(lane, Lane::Played(number, 0));
            return Ok(rows[BEFORE_OBSERVATION..self.width()].to_vec());
        }
        let observation = self.simulator.reset(lane, seed)?;
        self.lanes.insert(lane, Lane::Live(number, [&[0.0; BEFORE_OBSERVATION], &observation[..]].concat()));
        Ok(observation)
    }

    fn step(&mut self, lanes: &[usize], actions: &Matrix) -> Result<Vec<Step>> {
        if self.monitor.checkpoint_due() {
            self.save()?;
        }
        let (places, live): (Vec<usize>, Vec<usize>) =
            lanes.iter().enumerate().filter(|(_, lane)| matches!(self.lanes[lane], Lane::Live(..))).unzip();
        let simulated =
            if live.is_empty() { Vec::new() } else { self.simulator.step(&live, &actions.select(places))? };
        let (mut simulated, width) = (simulated.into_iter(), self.width());
        let step = |lane| match self.lanes.get_mut(lane).expect("the lane was reset") {
            Lane::Live(_, rows) => {
                let step = simulated.next().context("a step is missing")?;
                let ended =
                    [Ending::Terminal, Ending::Timeout].map(|ending| f32::from(step.ending == ending));
                rows.extend([step.reward].iter().chain(&ended).chain(&step.observation));
                Ok(step)
            }
            Lane::Played(number, at) => {
                *at += 1;
                let row = self.finished[number]
                    .chunks_exact(width)
                    .nth(*at)
                    .context("the checkpoint is cut short")?;
                let ending = Ending::new(row[1] > 0.0, row[2] > 0.0);
                Ok(Step { reward: row[0], ending, observation: row[BEFORE_OBSERVATION..].to_vec() })
            }
        };
        lanes.iter().map(step).collect()
    }
}
