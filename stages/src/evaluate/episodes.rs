//! Running a behaviour in a simulator, many episodes abreast.

use crate::arrays::Matrix;
use crate::data::{Actions, Ending, Logs, Spec};
use crate::envs::{Simulator, detour};
use crate::policy::Policy;
use crate::sampling::{Seed, Stream};
use anyhow::{Result, bail, ensure};

/// Where an episode is cut in an environment that has no limit of its own.
pub const DEFAULT_STEP_LIMIT: usize = 1000;

/// The most episodes that run abreast. It is fixed, so that results do not depend on the threads.
pub const LANES: usize = 32;

/// Something that chooses actions.
#[derive(Clone, Debug)]
pub enum Behaviour {
    /// Uniform over the environment's actions.
    Random,
    DetourWalker,
    /// A policy's sampled actions.
    Sampled(Policy),
    /// A policy's mean action.
    Mean(Policy),
}

impl Behaviour {
    /// Fails unless it can act in an environment of this `spec`.
    pub fn check(&self, spec: &Spec) -> Result<()> {
        let own = match self {
            Self::Random if spec.is_discrete() || spec.bounds().is_some() => return Ok(()),
            Self::Random => bail!("random actions need bounds, and the environment has none"),
            Self::DetourWalker => Spec::continuous(2, 2, None),
            Self::Sampled(policy) | Self::Mean(policy) => policy.spec(),
        };
        ensure!(own.fits(spec), "the policy has {own}, but the environment has {spec}");
        Ok(())
    }

    fn act(&self, spec: &Spec, lanes: &mut [Lane]) -> Matrix {
        let dim =
            if let Self::Sampled(policy) = self { policy.actor.action_dim() } else { spec.action_dim() };
        let seen = |lane: &mut Lane| {
            let (steps, observations) = (lane.rewards.len(), &lane.observations);
            match self {
                Self::Sampled(policy) | Self::Mean(policy) => {
                    let stacked = policy.stacking().stack(
                        observations.row(steps),
                        observations,
                        &lane.actions,
                        0..steps,
                    );
                    let before = steps.checked_sub(1).map(|last| (&lane.input[..], lane.actions.row(last)));
                    lane.input = policy.input(stacked, before);
                    lane.input.clone()
                }
                Self::Random | Self::DetourWalker => observations.row(steps).to_vec(),
            }
        };
        let observations: Vec<Vec<f32>> = lanes.iter_mut().map(seen).collect();
        let observations = Matrix::from_rows(observations[0].len(), observations);
        let mut draw = |f: &dyn Fn(&mut Stream) -> f32| {
            Matrix::from_rows(
                dim,
                lanes.iter_mut().map(|lane| (0..dim).map(|_| f(&mut lane.noise)).collect::<Vec<_>>()),
            )
        };
        match (self, &spec.actions) {
            (Self::Random, Actions::Discrete(Some(count))) => draw(&|noise| noise.below(*count) as f32),
            (Self::Random, _) => {
                let unit = draw(&|noise| noise.uniform(1.0));
                let mut actions = spec.bounds().expect("checked").to_raw(unit.clone());
                for (i, (action, unit)) in actions.values_mut().iter_mut().zip(unit.values()).enumerate() {
                    let levels = spec.levels(i % dim);
                    let level = (0.5 * (unit + 1.0) * levels.len() as f32) as usize;
                    *action = *levels.get(level).or(levels.last()).unwrap_or(action);
                }
                actions
            }
            (Self::DetourWalker, _) => {
                let noise = draw(&Stream::normal);
                Matrix::from_rows(
                    dim,
                    observations.iter().zip(noise.iter()).map(|(at, noise)| detour::walker(at, noise)),
                )
            }
            (Self::Sampled(policy), _) => policy.act(&observations, Some(&draw(&Stream::normal))),
            (Self::Mean(policy), _) => policy.act(&observations, None),
        }
    }
}

/// How much to run.
#[derive(Clone, Copy)]
pub enum Budget {
    Episodes(usize),
    /// Exactly this many steps, the last episode being cut short.
    Steps(usize),
}

/// An episode under way.
struct Lane {
    lane: usize,
    number: usize,
    noise: Stream,
    observations: Matrix,
    actions: Matrix,
    rewards: Vec<f32>,
    /// What a policy was last given.
    input: Vec<f32>,
}

/// Runs episodes and returns them in the order they began. `tick` hears of each step or episode
/// that counts towards the budget, and may stop the run by failing.
pub fn run_episodes(
    simulator: &mut dyn Simulator,
    behaviour: &Behaviour,
    budget: Budget,
    seed: Seed,
    tick: &dyn Fn(usize) -> Result<()>,
) -> Result<Logs> {
    let spec = simulator.spec().clone();
    behaviour.check(&spec)?;
    let limit = simulator.step_limit().unwrap_or(DEFAULT_STEP_LIMIT);
    let (max_episodes, max_steps) = match budget {
        Budget::Episodes(count) => (count, usize::MAX),
        Budget::Steps(count) => (usize::MAX, count),
    };
    let mut idle: Vec<usize> = (0..max_steps.div_ceil(limit).min(LANES)).rev().collect();
    let (mut running, mut finished) = (Vec::<Lane>::new(), Vec::new());
    let (mut begun, mut steps) = (0, 0);
    loop {
        while begun < max_episodes
            && steps < max_steps
            && let Some(lane) = idle.pop()
        {
            let mut noise = seed.stream("episode", begun);
            let first = simulator.reset(lane, noise.below(1 << 31) as u32)?;
            let (observations, actions) =
                (Matrix::new(first, spec.obs_dim()), Matrix::empty(spec.action_dim()));
            running.push(Lane {
                lane,
                number: begun,
                noise,
                observations,
                actions,
                rewards: Vec::new(),
                input: Vec::new(),
            });
            begun += 1;
        }
        if running.is_empty() {
            break;
        }
        let actions = behaviour.act(&spec, &mut running);
        let results = simulator.step(&running.iter().map(|lane| lane.lane).collect::<Vec<_>>(), &actions)?;
        let ended_before = finished.len();
        for ((mut lane, step), action) in
            std::mem::take(&mut running).into_iter().zip(results).zip(actions.iter())
        {
            ensure!(
                step.observation.len() == spec.obs_dim(),
                "the environment's observations changed in size"
            );
            lane.observations.push(&step.observation);
            lane.actions.push(action);
            lane.rewards.push(step.reward);
            if step.ending == Ending::Continues && lane.rewards.len() < limit {
                running.push(lane);
            } else {
                idle.push(lane.lane);
                let terminal = step.ending == Ending::Terminal;
                finished.push((
                    lane.number,
                    Logs::episode(&lane.observations, lane.actions, lane.rewards, terminal),
                ));
            }
        }
        tick(match budget {
            Budget::Episodes(_) => finished.len() - ended_before,
            Budget::Steps(_) => actions.rows().min(max_steps.saturating_sub(steps)),
        })?;
        steps += actions.rows();
    }
    finished.sort_by_key(|(number, _)| *number);
    let logs = Logs::join(finished.into_iter().map(|(_, episode)| episode).collect());
    Ok(if logs.steps() > max_steps { logs.slice(0..max_steps) } else { logs })
}
