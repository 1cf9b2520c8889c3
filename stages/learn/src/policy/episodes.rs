//! Running a behaviour in a simulator, many episodes abreast.

use super::Policy;
use anyhow::{Result, bail, ensure};
use gelato_base::arrays::Matrix;
use gelato_base::sampling::{Seed, Stream};
use gelato_control::envs::{Simulator, detour};
use gelato_control::{ClosedLoop, Controller, End, Episode, Layout, Moment, Outcome, Plant, Rules};
use gelato_logs::{Actions, Bounds, Ending, Logs, Spec};
use std::collections::BTreeMap;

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

    /// What it sees, and where it takes the actuators to stand at first.
    fn start(&self, spec: &Spec) -> (Layout, Vec<f32>) {
        match self {
            Self::Sampled(policy) | Self::Mean(policy) => (policy.layout(), policy.limits().resting()),
            Self::Random | Self::DetourWalker => (
                Layout::new(spec.obs_dim(), 0, Bounds::unit(spec.action_dim())),
                vec![0.0; spec.action_dim()],
            ),
        }
    }

    fn act(&self, spec: &Spec, now: &mut Moment) -> Matrix {
        let dim = spec.action_dim();
        match (self, &spec.actions) {
            (Self::Random, Actions::Discrete(Some(count))) => {
                now.draw(dim, |noise| noise.below(*count) as f32)
            }
            (Self::Random, _) => {
                let unit = now.draw(dim, |noise| noise.uniform(1.0));
                let mut actions = spec.bounds().expect("checked").to_raw(unit.clone());
                for (i, (action, unit)) in actions.values_mut().iter_mut().zip(unit.values()).enumerate() {
                    let levels = spec.levels(i % dim);
                    let level = (0.5 * (unit + 1.0) * levels.len() as f32) as usize;
                    *action = *levels.get(level).or(levels.last()).unwrap_or(action);
                }
                actions
            }
            (Self::DetourWalker, _) => {
                let noise = now.draw(dim, Stream::normal);
                Matrix::from_rows(
                    dim,
                    now.observations.iter().zip(noise.iter()).map(|(at, noise)| detour::walker(at, noise)),
                )
            }
            (Self::Sampled(policy), _) => policy.sample(now),
            (Self::Mean(policy), _) => policy.act(now),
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

/// A simulator, with the lane that each episode which is going has in it.
struct Simulated<'a> {
    simulator: &'a mut dyn Simulator,
    lanes: BTreeMap<usize, usize>,
}

impl Plant for Simulated<'_> {
    fn step(&mut self, now: &mut Moment, actions: &Matrix) -> Result<Outcome> {
        let lanes: Vec<usize> = now.episodes.iter().map(|episode| self.lanes[&episode.number]).collect();
        let (steps, width) = (self.simulator.step(&lanes, actions)?, self.simulator.spec().obs_dim());
        ensure!(
            steps.iter().all(|step| step.observation.len() == width),
            "the environment's observations changed in size"
        );
        let end = |ending| match ending {
            Ending::Continues => End::GoesOn,
            Ending::Terminal => End::Terminal,
            _ => End::Cut,
        };
        Ok(Outcome {
            readings: Matrix::from_rows(width, steps.iter().map(|step| &step.observation)),
            rewards: steps.iter().map(|step| step.reward).collect(),
            ends: steps.iter().map(|step| end(step.ending)).collect(),
        })
    }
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
    let ((layout, resting), width) = (behaviour.start(&spec), spec.obs_dim());
    let (rules, controller) = (Rules::new(layout), |now: &mut Moment| behaviour.act(&spec, now));
    let mut closed = ClosedLoop::new(&rules, [], seed);
    let mut plant = Simulated { simulator, lanes: BTreeMap::new() };
    // The readings, the actions and the rewards of each episode that has begun, and whether its last step was terminal.
    let mut begun = Vec::<(Matrix, Matrix, Vec<f32>, bool)>::new();
    let mut taken = 0;
    loop {
        while begun.len() < max_episodes
            && taken < max_steps
            && let Some(lane) = idle.pop()
        {
            let mut noise = seed.stream("episode", begun.len());
            let first = plant.simulator.reset(lane, noise.below(1 << 31) as u32)?;
            let episode = Episode::new(begun.len(), rules.layout.first(&first, &resting), resting.clone());
            closed.going.push(Episode { steps_left: limit, noise: Some(noise), ..episode });
            plant.lanes.insert(begun.len(), lane);
            begun.push((Matrix::new(first, width), Matrix::empty(spec.action_dim()), Vec::new(), false));
        }
        if closed.going.is_empty() {
            break;
        }
        let steps = closed.step(&mut plant, &controller)?;
        for (i, number) in steps.episodes.iter().enumerate() {
            ensure!(
                steps.ends[i] != End::Broken,
                "a derived observation of the policy has no value in the simulator"
            );
            let (readings, actions, rewards, terminal) = &mut begun[*number];
            readings.push(&steps.next.row(i)[..width]);
            actions.push(steps.actions.row(i));
            rewards.push(steps.rewards[i] as f32);
            *terminal = steps.ends[i] == End::Terminal;
            if steps.ends[i] != End::GoesOn {
                idle.extend(plant.lanes.remove(number));
            }
        }
        tick(match budget {
            Budget::Episodes(_) => steps.count() - closed.going.len(),
            Budget::Steps(_) => steps.count().min(max_steps.saturating_sub(taken)),
        })?;
        taken += steps.count();
    }
    let episode =
        |(readings, actions, rewards, terminal)| Logs::episode(&readings, actions, rewards, terminal);
    let logs = Logs::join(begun.into_iter().map(episode).collect());
    Ok(if logs.steps() > max_steps { logs.slice(0..max_steps) } else { logs })
}
