//! The twin action-value networks that SAC, IQL and TD3+BC have in common.

use crate::imagine::Batch;
use anyhow::Result;
use burn::module::Module;
use burn::tensor::Tensor;
use gelato_base::arrays::{Arrays, ArraysWriter};
use gelato_nn::{self as nn, Adam, Mlp, params};

/// One of the twins, and the slow copy that gives its targets.
#[derive(Clone)]
pub struct Critic {
    pub network: Mlp,
    pub target: Mlp,
    pub adam: Adam,
}

impl Critic {
    pub fn new(network: Mlp) -> Self {
        Self { target: network.valid(), adam: Adam::new(&network), network }
    }

    /// Moves the target a share `tau` of the way to the network.
    pub fn track(&mut self, tau: f32) {
        params::track(&mut self.target, &self.network, tau);
    }
}

/// The lesser of two networks' values.
pub fn least([a, b]: [&Mlp; 2], states: Tensor<2>, actions: Tensor<2>) -> Tensor<2> {
    let pairs = Tensor::cat(vec![states, actions], 1);
    a.forward(pairs.clone()).min_pair(b.forward(pairs))
}

/// The same for the twins' targets.
pub fn least_target(twins: &[Critic; 2], states: Tensor<2>, actions: Tensor<2>) -> Tensor<2> {
    least(twins.each_ref().map(|critic| &critic.target), states, actions)
}

/// Updates the twins side by side, and adds up their losses.
pub fn update_both([a, b]: &mut [Critic; 2], update: impl Fn(&mut Critic) -> Tensor<1> + Sync) -> Tensor<1> {
    let losses = rayon::join(|| update(a), || update(b));
    losses.0 + losses.1
}

/// One step of each twin down its mean squared gap to `targets`.
pub fn regress(twins: &mut [Critic; 2], batch: &Batch, targets: Tensor<2>, rate: f64) -> Tensor<1> {
    let pairs = Tensor::cat(vec![batch.states(), batch.actions()], 1);
    update_both(twins, |critic| {
        let loss = nn::squared_gap(critic.network.forward(pairs.clone()), targets.clone()).mean();
        critic.adam.descend(&mut critic.network, &loss, rate);
        loss.inner()
    })
}

pub fn save(twins: &[Critic; 2], out: &mut ArraysWriter) {
    for (i, critic) in twins.iter().enumerate() {
        params::save(&critic.network, &format!("critic.{i}"), out);
        params::save(&critic.target, &format!("target.{i}"), out);
        critic.adam.save(&format!("adam.critic.{i}"), out);
    }
}

pub fn load(twins: &mut [Critic; 2], arrays: &Arrays) -> Result<()> {
    for (i, critic) in twins.iter_mut().enumerate() {
        params::load(&mut critic.network, &format!("critic.{i}"), arrays)?;
        params::load(&mut critic.target, &format!("target.{i}"), arrays)?;
        critic.adam.load(&format!("adam.critic.{i}"), arrays)?;
    }
    Ok(())
}
