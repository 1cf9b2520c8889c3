//! The one policy artifact: raw observations in, actions in the data's units out.

use super::Actor;
use crate::arrays::{Arrays, ArraysWriter, Matrix};
use crate::data::{Bounds, History, Spec, Standardiser};
use crate::nn::{self, Dense, Init};
use crate::sampling::Seed;
use anyhow::{Result, ensure};
use burn::module::Module;
use burn::tensor::Device;

#[derive(Clone, Debug)]
pub struct Policy {
    pub actor: Actor,
    pub standardiser: Standardiser,
    pub bounds: Bounds,
    /// The past steps that it expects stacked onto each observation.
    pub history: usize,
}

impl Policy {
    pub fn new(actor: &Actor, standardiser: Standardiser, bounds: Bounds) -> Self {
        Self { actor: actor.valid(), standardiser, bounds, history: 0 }
    }

    pub fn stacking(&self) -> History<'_> {
        History { steps: self.history, bounds: &self.bounds }
    }

    /// The shapes of the environment that it acts in.
    pub fn spec(&self) -> Spec {
        let reading =
            self.stacking().reading(self.standardiser.mean.len()).expect("its inputs fit its history");
        Spec::continuous(reading, self.bounds.cols(), Some(self.bounds.clone()))
    }

    /// One action for each observation: sampled with standard normal `noise`, or else the mean.
    pub fn act(&self, observations: &Matrix, noise: Option<&Matrix>) -> Matrix {
        let device = self.actor.mean.bias.device();
        let policy = self.actor.forward(nn::tensor(&self.standardiser.apply(observations.clone()), &device));
        self.bounds.to_raw(nn::matrix(match noise {
            Some(noise) => policy.sample(nn::tensor(noise, &device)),
            None => policy.mean_action(),
        }))
    }

    /// Weights are written `[outputs, inputs]`, as PyTorch keeps them.
    pub fn arrays(&self) -> ArraysWriter<'_> {
        let mut out = ArraysWriter::default();
        let layers = self.actor.layers.iter().chain([&self.actor.mean]).enumerate();
        let named = layers.map(|(i, layer)| (format!("layers.{i}"), layer));
        for (name, layer) in named.chain([("log_std".to_owned(), &self.actor.log_std)]) {
            let weight = nn::matrix(layer.weight.val()).transposed();
            out.copy(&format!("{name}.weight"), &[weight.rows(), weight.cols()], weight.values());
            out.copy(&format!("{name}.bias"), &[weight.rows()], &nn::values(layer.bias.val()));
        }
        out.slice("obs_mean", &self.standardiser.mean).slice("obs_std", &self.standardiser.std);
        out.slice("action_low", &self.bounds.low).slice("action_high", &self.bounds.high);
        out.copy("history", &[1], &[self.history as u32]);
        out
    }

    /// Reads a policy file. Without scalers it takes raw observations, and acts in `[-1, 1]`.
    pub fn read(arrays: &Arrays, device: &Device) -> Result<Self> {
        let init = Init::new(Seed::new(0), device);
        let dense = |name: &str, inputs: usize| {
            let (weight, bias) =
                (arrays.matrix(&format!("{name}.weight"))?, arrays.matrix(&format!("{name}.bias"))?);
            let fits = weight.cols() == inputs && [bias.rows(), bias.cols()] == [1, weight.rows()];
            ensure!(fits, "the shape of `{name}` does not fit the layer before it");
            ensure!(
                weight.values().iter().chain(bias.values()).all(|x| x.is_finite()),
                "`{name}` is not finite"
            );
            Ok(Dense { weight: init.param(&weight.transposed()), bias: init.param(&bias) })
        };
        let obs_dim = arrays.matrix("layers.0.weight")?.cols();
        let (mut layers, mut widths) = (Vec::new(), vec![obs_dim]);
        while arrays.contains(&format!("layers.{}.weight", layers.len())) {
            let layer = dense(&format!("layers.{}", layers.len()), widths[layers.len()])?;
            widths.push(layer.bias.dims()[1]);
            layers.push(layer);
        }
        let mean = layers.pop().expect("layer 0 was read");
        let actor = Actor { log_std: dense("log_std", widths[layers.len()])?, layers, mean };
        ensure!(
            actor.log_std.bias.dims() == actor.mean.bias.dims(),
            "`log_std` and the last layer differ in size"
        );

        let (mut standardiser, mut bounds) =
            (Standardiser::identity(obs_dim), Bounds::unit(actor.action_dim()));
        let scalers = [&mut standardiser.mean, &mut standardiser.std, &mut bounds.low, &mut bounds.high];
        for (name, scaler) in ["obs_mean", "obs_std", "action_low", "action_high"].into_iter().zip(scalers) {
            if arrays.contains(name) {
                let stored = arrays.buffer::<f32>(name)?;
                ensure!(
                    stored.len() == scaler.len(),
                    "`{name}` has {} values, not {}",
                    stored.len(),
                    scaler.len()
                );
                scaler.copy_from_slice(&stored);
            }
        }
        ensure!(bounds.contains(&bounds.low), "`action_low` lies above `action_high`");
        let history =
            if arrays.contains("history") { arrays.buffer::<u32>("history")?.first().copied() } else { None };
        let policy =
            Self { history: history.unwrap_or(0) as usize, ..Self::new(&actor, standardiser, bounds) };
        ensure!(policy.stacking().reading(obs_dim).is_some(), "`history` does not fit the first layer");
        Ok(policy)
    }
}
