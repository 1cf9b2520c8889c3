//! SAC in a simulator, which makes the behaviour policies that data is collected from.

use super::{Batch, Behaviour, Budget, Policy, Replay, Sac, SacConfig, Transition, run_episodes};
use crate::arrays::{Arrays, ArraysWriter, Matrix};
use crate::data::{Bounds, Logs, Standardiser};
use crate::envs::Simulator;
use crate::nn::{self, Learner};
use crate::sampling::Seed;
use anyhow::{Context, Result};
use burn::tensor::{Device, Tensor};

#[derive(Clone, Debug)]
pub struct OnlineConfig {
    pub sac: SacConfig,
    pub discount: f32,
    /// The rewards summed in a target before it bootstraps.
    pub n_step: usize,
    pub warmup_steps: usize,
    pub standardises: bool,
    pub steps_per_update: f64,
    /// Training ends at the first trial whose mean return reaches this.
    pub stop_at_return: Option<f64>,
}

const TRIAL_EVERY: usize = 2500;
/// A trial's episodes. The few run first, and the many only if those reach the goal.
const TRIAL_EPISODES: [usize; 2] = [4, 32];

/// Whole episodes alternate with updates, so a checkpoint never needs the simulator's state.
pub struct Online {
    sac: Sac,
    replay: Replay,
    simulator: Box<dyn Simulator>,
    standardiser: Standardiser,
    bounds: Bounds,
    reached: bool,
    config: OnlineConfig,
    seed: Seed,
    device: Device,
}

impl Online {
    /// Takes the warm-up's random steps, which may also fix how observations are standardised.
    pub fn new(
        mut simulator: Box<dyn Simulator>,
        config: OnlineConfig,
        seed: Seed,
        device: &Device,
    ) -> Result<Self> {
        let spec = simulator.spec().clone();
        let bounds = spec.bounds().context("SAC needs continuous actions with bounds")?.clone();
        let budget = Budget::Steps(config.warmup_steps);
        let warmup =
            run_episodes(&mut *simulator, &Behaviour::Random, budget, seed.child("warm-up", 0), &|_| Ok(()))?;
        let mut online = Self {
            sac: Sac::new(spec.obs_dim(), spec.action_dim(), config.sac.clone(), seed, device),
            replay: Replay::new(spec.obs_dim(), spec.action_dim(), u32::MAX as usize, device),
            standardiser: match config.standardises {
                true => Standardiser::fit(&warmup.observations),
                false => Standardiser::identity(spec.obs_dim()),
            },
            reached: false,
            device: device.clone(),
            simulator,
            bounds,
            config,
            seed,
        };
        online.remember(&warmup);
        Ok(online)
    }

    pub fn policy(&self) -> Policy {
        Policy::new(&self.sac.actor, self.standardiser.clone(), self.bounds.clone())
    }

    pub fn simulated_steps(&self) -> usize {
        self.replay.count()
    }

    fn play(&mut self, episodes: usize, seed: Seed) -> Result<Logs> {
        let behaviour = Behaviour::Sampled(self.policy());
        run_episodes(&mut *self.simulator, &behaviour, Budget::Episodes(episodes), seed, &|_| Ok(()))
    }

    fn remember(&mut self, logs: &Logs) {
        let successors =
            (0..logs.steps()).map(|row| logs.successor(row).expect("a simulator gives every successor"));
        let next_states = self.standardiser.apply(Matrix::from_rows(logs.observations.cols(), successors));
        let (states, actions) =
            (self.standardiser.apply(logs.observations.clone()), self.bounds.to_unit(logs.actions.clone()));
        let gamma = self.config.discount;
        let spans = logs
            .episodes()
            .into_iter()
            .flat_map(|episode| episode.clone().map(move |row| (row, episode.end)));
        let step = |(row, end): (usize, usize)| {
            let last = (row + self.config.n_step).min(end) - 1;
            Transition {
                state: states.row(row),
                action: actions.row(row),
                reward: logs.rewards[row..=last].iter().rfold(0.0, |later, reward| reward + gamma * later),
                next_state: next_states.row(last),
                discount: if logs.is_terminal(last) { 0.0 } else { gamma.powi((last + 1 - row) as i32) },
            }
        };
        self.replay.push(&Batch::new(spans.map(step), &self.device));
    }

    fn passes_trial(&mut self, goal: f64, step: usize) -> Result<bool> {
        for episodes in TRIAL_EPISODES {
            if self.play(episodes, self.seed.child("trial", step).child("episodes", episodes))?.mean_return()
                < goal
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Learner for Online {
    fn step(&mut self, step: usize) -> Result<Vec<(&'static str, Tensor<1>)>> {
        let mut logged = Vec::new();
        let due = self.config.warmup_steps + (step as f64 * self.config.steps_per_update) as usize;
        while self.replay.count() < due {
            let episode = self.play(1, self.seed.child("explore", self.replay.count()))?;
            logged.push(("return", nn::number(episode.mean_return() as f32, &self.device)));
            self.remember(&episode);
        }
        let batch =
            self.replay.sample(self.config.sac.schedule.batch_size, &mut self.seed.stream("batch", step));
        logged.extend(self.sac.update(step, &batch, None));
        if let Some(goal) = self.config.stop_at_return
            && (step + 1).is_multiple_of(TRIAL_EVERY)
        {
            self.reached = self.passes_trial(goal, step)?;
        }
        Ok(logged)
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        self.sac.save(out);
        self.replay.save(out);
        out.copy("reached", &[1], &[u8::from(self.reached)]);
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        self.reached = arrays.buffer::<u8>("reached")?[0] != 0;
        self.sac.load(arrays)?;
        self.replay.load(arrays)
    }

    fn finished(&self) -> bool {
        self.reached
    }
}
