//! A learned model, as the plant of a closed loop.

use super::termination::{Region, Termination};
use crate::model::{Dynamics, Imagined};
use anyhow::Result;
use burn::tensor::{Bool, Device, Tensor};
use gelato_base::arrays::Matrix;
use gelato_base::sampling::Seed;
use gelato_control::{Dataset, End, Moment, Outcome, Plant};
use gelato_nn as nn;

/// What a model's steps are checked against. It is worked out once for some data.
pub struct Checks {
    termination: Termination,
    plausible: Region,
    device: Device,
}

impl Checks {
    pub fn new(data: &Dataset, device: &Device) -> Self {
        let data = data.modelled();
        Self {
            termination: Termination::new(data, device),
            plausible: Region::plausible(data, device),
            device: device.clone(),
        }
    }
}

/// A rollout that the loop adds nothing to stays in the networks' units, and goes on from its latent state.
pub(super) struct Carried {
    pub latent: Tensor<2>,
    /// Whether that is also its reading. Otherwise the standardised state is.
    pub is_shown: bool,
}

/// The step that a model has just taken.
pub(super) struct Taken {
    pub step: Imagined,
    /// As the networks see them.
    pub actions: Tensor<2>,
    /// The chance that each ends its episode.
    pub chances: Vec<f32>,
}

pub struct ModelPlant<'a> {
    /// That which models are given.
    data: &'a Dataset,
    dynamics: &'a dyn Dynamics,
    checks: &'a Checks,
    /// With a seed, each step is drawn. Otherwise it is the model's mean.
    pub(super) draws: Option<Seed>,
    pub(super) carried: Option<Carried>,
    pub(super) taken: Option<Taken>,
}

impl<'a> ModelPlant<'a> {
    /// One in the data's units, which follows the model's mean.
    pub fn new(data: &'a Dataset, dynamics: &'a dyn Dynamics, checks: &'a Checks) -> Self {
        Self { data: data.modelled(), dynamics, checks, draws: None, carried: None, taken: None }
    }

    /// The latent state of observations, whose derived columns the model does not see, and the coded actions.
    pub(super) fn encode(&self, observations: &Matrix, actions: &Matrix) -> [Tensor<2>; 2] {
        let (about, device) = (&self.data.about, &self.checks.device);
        let states = about.standardiser.apply(observations.columns(0..self.data.obs_dim()));
        let actions = nn::tensor(&about.actions.unclipped(actions.clone()), device);
        [self.dynamics.start(nn::tensor(&states, device)), actions]
    }

    /// The next readings, for a caller that has no use for rewards and endings. Actions are held to their bounds, as
    /// the logged ones were in training.
    pub fn readings(&self, observations: &Matrix, actions: &Matrix) -> Matrix {
        let [latent, actions] = self.encode(observations, actions);
        self.in_units(&self.dynamics.step(latent, actions.clamp(-1.0, 1.0)))
    }

    fn in_units(&self, step: &Imagined) -> Matrix {
        self.data.about.standardiser.undo(nn::matrix(step.state.clone())).columns(0..self.data.reading_dim())
    }
}

pub(super) fn is_finite(x: Tensor<2>) -> Tensor<2, Bool> {
    x.abs().lower_elem(f32::INFINITY)
}

impl Plant for ModelPlant<'_> {
    fn step(&mut self, now: &mut Moment, actions: &Matrix) -> Result<Outcome> {
        let [latent, actions] = match &self.carried {
            Some(own) => [own.latent.clone(), nn::tensor(actions, &self.checks.device)],
            None => self.encode(&now.observations, actions),
        };
        let step = match self.draws {
            Some(seed) => self.dynamics.draw(latent, actions.clone(), &mut seed.stream("steps", now.t)),
            None => self.dynamics.step(latent, actions.clone()),
        };
        let sound =
            self.checks.plausible.contains(step.state.clone()).bool_and(is_finite(step.reward.clone()));
        let facts = vec![sound.float(), self.checks.termination.probability(&step), step.reward.clone()];
        let facts = nn::matrix(Tensor::cat(facts, 1)).transposed();
        let (sound, chances, rewards) = (facts.row(0), facts.row(1), facts.row(2));
        let end = |i: usize| {
            if sound[i] == 0.0 || chances[i].is_nan() {
                End::Broken
            } else if now.ends(i, chances[i]) {
                End::Terminal
            } else {
                End::GoesOn
            }
        };
        let readings = match &mut self.carried {
            Some(own) => {
                own.latent = self.dynamics.resume(&step);
                nn::matrix(if own.is_shown { &own.latent } else { &step.state }.clone())
            }
            None => self.in_units(&step),
        };
        self.taken = Some(Taken { step, actions, chances: chances.to_vec() });
        let rewards = rewards.iter().map(|reward| reward * self.data.about.reward_scale).collect();
        Ok(Outcome { readings, rewards, ends: (0..chances.len()).map(end).collect() })
    }
}
