//! The one policy artifact: raw observations in, actions in the data's units out.

use super::{Actor, Steering};
use anyhow::{Result, ensure};
use burn::module::Module;
use burn::tensor::Device;
use gelato_base::arrays::{Arrays, ArraysWriter, Matrix};
use gelato_base::sampling::Seed;
use gelato_base::sampling::Stream;
use gelato_control::goal::{Controls, Derived};
use gelato_control::{Controller, Moment};
use gelato_control::{Dataset, Layout};
use gelato_logs::{ActionCoding, Bounds, Spec, Standardiser};
use gelato_nn::{self as nn, Dense, Init};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Policy {
    pub actor: Actor,
    pub standardiser: Standardiser,
    pub bounds: Bounds,
    /// The past steps that it expects stacked onto each observation.
    pub history: usize,
    /// The computed observations that it expects after those.
    pub derived: Derived,
    /// Whether it is a [regulator](Self::regulator).
    pub regulates: bool,
}

/// What a policy file holds beside its arrays, if it has any of them.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Description {
    derived: Derived,
    controls: Option<Controls>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    regulates: bool,
}

impl Policy {
    pub fn new(actor: &Actor, standardiser: Standardiser, bounds: Bounds) -> Self {
        Self {
            actor: actor.valid(),
            standardiser,
            bounds,
            history: 0,
            derived: Derived::default(),
            regulates: false,
        }
    }

    /// That of an actor which was trained on `data`.
    pub fn trained_on(actor: &Actor, data: &Dataset) -> Self {
        let policy = Self::new(actor, data.about.standardiser.clone(), data.about.actions.bounds(&data.logs));
        Self { history: data.about.history, derived: data.goal.derived.clone(), ..policy }
    }

    fn try_layout(&self) -> Option<Layout> {
        let (width, derived) = (self.standardiser.mean.len(), self.derived.clone());
        Some(Layout {
            starts_steady: self.regulates,
            ..Layout::of_width(width, self.history, self.bounds.clone(), derived)?
        })
    }

    pub fn layout(&self) -> Layout {
        self.try_layout().expect("its inputs fit its history")
    }

    /// The shapes of the environment that it acts in.
    pub fn spec(&self) -> Spec {
        let reading = self.layout().reading;
        match self.controls().map(|controls| &controls.coding) {
            Some(ActionCoding::OneHot(count)) => Spec::discrete(reading, Some(*count)),
            _ => Spec::continuous(reading, self.bounds.cols(), Some(self.bounds.clone())),
        }
    }

    /// One action for each observation: sampled with standard normal `noise`, or else the mean.
    pub fn actions(&self, observations: &Matrix, noise: Option<&Matrix>) -> Matrix {
        let device = self.actor.mean.bias.device();
        let policy = self.actor.forward(nn::tensor(&self.standardiser.apply(observations.clone()), &device));
        let [squashed, outputs] = policy.outputs(noise.map(|noise| nn::tensor(noise, &device)));
        match &self.actor.steering {
            _ if self.regulates => self.nearest(observations, &outputs),
            Some(steering) => steering.raw(&steering.decide(observations, &outputs, noise, None), &squashed),
            None => self.bounds.to_raw(squashed),
        }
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
        let description = Description {
            derived: self.derived.clone(),
            controls: self.controls().cloned(),
            regulates: self.regulates,
        };
        if description != Description::default() {
            out.describe(&description);
        }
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
            Ok(Dense::of(init.param(&weight.transposed()), init.param(&bias)))
        };
        let obs_dim = arrays.matrix("layers.0.weight")?.cols();
        let (mut layers, mut widths) = (Vec::new(), vec![obs_dim]);
        while arrays.contains(&format!("layers.{}.weight", layers.len())) {
            let layer = dense(&format!("layers.{}", layers.len()), widths[layers.len()])?;
            widths.push(layer.bias.dims()[1]);
            layers.push(layer);
        }
        let mean = layers.pop().expect("layer 0 was read");
        let is_stochastic = arrays.contains("log_std.weight");
        let log_std = dense(
            &if is_stochastic { "log_std".to_owned() } else { format!("layers.{}", layers.len()) },
            widths[layers.len()],
        )?;
        let mut actor = Actor { log_std, layers, mean, steering: None };
        if !is_stochastic {
            actor = actor.without_noise();
        }
        ensure!(
            actor.log_std.bias.dims() == actor.mean.bias.dims(),
            "`log_std` and the last layer differ in size"
        );

        let Description { derived, controls, regulates } =
            if arrays.is_described() { arrays.description()? } else { Description::default() };
        let mut bounds = controls.as_ref().map_or(Bounds::unit(actor.action_dim()), |own| own.coding.range());
        ensure!(
            controls.as_ref().is_none_or(|controls| controls.coding.width() == actor.action_dim()),
            "its actions do not fit the last layer"
        );
        let mut standardiser = Standardiser::identity(obs_dim);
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
        actor.steering = controls.map(|controls| Arc::new(Steering::new(controls, standardiser.clone())));
        let policy = Self {
            history: history.unwrap_or(0) as usize,
            derived,
            regulates,
            ..Self::new(&actor, standardiser, bounds)
        };
        ensure!(policy.try_layout().is_some(), "`history` does not fit the first layer");
        Ok(policy)
    }
}

impl Controller for Policy {
    fn act(&self, now: &mut Moment) -> Matrix {
        self.actions(&now.observations, None)
    }

    fn sample(&self, now: &mut Moment) -> Matrix {
        let noise = now.draw(self.actor.action_dim(), Stream::normal);
        self.actions(&now.observations, Some(&noise))
    }

    fn own_history(&self) -> Option<usize> {
        self.regulates.then_some(self.history)
    }

    fn controls(&self) -> Option<&Controls> {
        self.actor.steering.as_ref().map(|steering| &steering.controls)
    }
}
