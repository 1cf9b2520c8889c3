//! SAC in a simulator, which makes the behaviour policies that data is collected from.

use super::{Agent, Sac, SacConfig};
use crate::imagine::{Batch, Replay, Transition};
use crate::policy::{Behaviour, Budget, Policy, run_episodes};
use anyhow::{Context, Result};
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::{Arrays, ArraysWriter, Matrix};
use gelato_base::sampling::Seed;
use gelato_base::settings::{MAX_BATCH, MAX_WIDTH};
use gelato_control::envs::Simulator;
use gelato_logs::{Bounds, Logs, Standardiser};
use gelato_nn::{self as nn, Learner, Schedule};

gelato_base::settings! {
    pub struct Settings {
        /// Updates, unless `stop_at_return` ends training sooner.
        steps: usize = 500_000 => at_least(1);
        /// Training ends at the first trial in which sampled actions reach this mean return.
        stop_at_return: Option<f64> = None;
        /// Simulator steps for each update.
        steps_per_update: f64 = 2.0 => within(0.01, 1000);
        /// Random steps before the first update.
        warmup_steps: usize = 10_000 => within(1, 1e8);
        /// Whether observations are standardised as those steps were. Turn it off where a good policy goes far beyond them.
        standardise: bool = true;
        /// Rewards summed in a target before it bootstraps.
        n_step: usize = 3 => within(1, 1000);
        /// Rows in a batch.
        batch_size: usize = 256 => within(1, MAX_BATCH);
        /// Adam's rate. The actor's decays to zero along a cosine.
        learning_rate: f64 = 7e-4 => positive();
        /// Layer widths of the actor and of each critic.
        hidden: Vec<usize> = vec![128, 128] => within(1, MAX_WIDTH);
        /// The discount per step.
        discount: f64 = 0.99 => between(0, 1);
        /// How fast the target critics follow the critics.
        tau: f64 = 0.01 => within(0, 1);
        /// The actor is updated on one step in this many.
        actor_every: usize = 2 => at_least(1);
        /// Whether the critics' target includes SAC's entropy bonus.
        entropy_in_target: bool = false;
        /// Whether every step that it takes is stored, for a dataset to [collect](data.md#replay-data).
        keep_replay: bool = false => added_later();
        /// Seeds weights, batches and episodes.
        seed: u64 = 0 => inherited();
        /// Seconds between checkpoints.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}

const TRIAL_EVERY: usize = 2500;
/// A trial's episodes. The few run first, and the many only if those reach the goal.
const TRIAL_EPISODES: [usize; 2] = [4, 32];

/// Whole episodes alternate with updates, so a checkpoint never needs the simulator's state.
pub struct Online {
    agent: Agent,
    replay: Replay,
    /// The same steps as the simulator gave them, under `keep_replay`.
    played: Vec<Logs>,
    simulator: Box<dyn Simulator>,
    standardiser: Standardiser,
    bounds: Bounds,
    reached: bool,
    settings: Settings,
    seed: Seed,
}

impl Online {
    /// Takes the warm-up's random steps, which may also fix how observations are standardised.
    pub fn new(mut simulator: Box<dyn Simulator>, settings: Settings, device: &Device) -> Result<Self> {
        let seed = Seed::new(settings.seed);
        let schedule = Schedule::new(settings.steps, settings.batch_size, settings.learning_rate);
        let sac = SacConfig {
            entropy_in_target: settings.entropy_in_target,
            ..SacConfig::new(&settings.hidden, schedule, settings.tau, settings.actor_every)
        };
        let spec = simulator.spec().clone();
        let bounds = spec.bounds().context("SAC needs continuous actions with bounds")?.clone();
        let budget = Budget::Steps(settings.warmup_steps);
        let warmup =
            run_episodes(&mut *simulator, &Behaviour::Random, budget, seed.child("warm-up", 0), &|_| Ok(()))?;
        let mut online = Self {
            agent: Agent::new(Sac::new(spec.obs_dim(), spec.action_dim(), sac, seed, device)),
            replay: Replay::new(spec.obs_dim(), spec.action_dim(), u32::MAX as usize),
            standardiser: match settings.standardise {
                true => Standardiser::fit(&warmup.observations),
                false => Standardiser::identity(spec.obs_dim()),
            },
            played: Vec::new(),
            reached: false,
            simulator,
            bounds,
            settings,
            seed,
        };
        online.remember(&warmup);
        Ok(online)
    }

    pub fn policy(&self) -> Policy {
        Policy::new(&self.agent.current().actor, self.standardiser.clone(), self.bounds.clone())
    }

    pub fn simulated_steps(&self) -> usize {
        self.replay.count()
    }

    /// Every step that it has learned from, under `keep_replay`.
    pub fn played(&self) -> Option<Logs> {
        self.settings.keep_replay.then(|| Logs::join(self.played.clone()))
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
        let gamma = self.settings.discount as f32;
        let spans = logs
            .episodes()
            .into_iter()
            .flat_map(|episode| episode.clone().map(move |row| (row, episode.end)));
        let step = |(row, end): (usize, usize)| {
            let last = (row + self.settings.n_step).min(end) - 1;
            Transition {
                state: states.row(row),
                action: actions.row(row),
                reward: logs.rewards[row..=last].iter().rfold(0.0, |later, reward| reward + gamma * later),
                next_state: next_states.row(last),
                discount: if logs.is_terminal(last) { 0.0 } else { gamma.powi((last + 1 - row) as i32) },
            }
        };
        self.replay.push(Batch::new(spans.map(step), &Device::flex()));
        self.played.extend(self.settings.keep_replay.then(|| logs.clone()));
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
        let due = self.settings.warmup_steps + (step as f64 * self.settings.steps_per_update) as usize;
        while self.replay.count() < due {
            let episode = self.play(1, self.seed.child("explore", self.replay.count()))?;
            logged.push(("return", nn::number(episode.mean_return() as f32)));
            self.remember(&episode);
        }
        let batch = self.replay.sample(self.settings.batch_size, &mut self.seed.stream("batch", step));
        logged.extend(self.agent.update(step, batch, None));
        if let Some(goal) = self.settings.stop_at_return
            && (step + 1).is_multiple_of(TRIAL_EVERY)
        {
            self.reached = self.passes_trial(goal, step)?;
        }
        Ok(logged)
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        self.agent.current().save(out);
        self.replay.save(out);
        if let Some(played) = self.played() {
            let mut own = ArraysWriter::default();
            played.save(&mut own);
            let bytes = own.into_bytes().expect("logs fit their own shapes");
            out.copy("played", &[bytes.len()], &bytes);
        }
        out.copy("reached", &[1], &[u8::from(self.reached)]);
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        self.reached = arrays.buffer::<u8>("reached")?[0] != 0;
        if self.settings.keep_replay {
            self.played = vec![Logs::load(&Arrays::from_bytes(arrays.buffer::<u8>("played")?.to_vec())?)?];
        }
        self.agent.alone().load(arrays)?;
        self.replay.load(arrays)
    }

    fn finished(&self) -> bool {
        self.reached
    }
}
