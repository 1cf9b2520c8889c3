//! The networks of the latent model: `s → z`, `(z, a) → e`, `e → x`, `x → s′` and `e → r`.

use super::gaussian::{Gaussian, average, halves, variance};
use super::{Dynamics, Imagined};
use anyhow::Result;
use burn::module::Module;
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::{Arrays, ArraysWriter, Matrix};
use gelato_base::sampling::{Seed, Stream};
use gelato_logs::Frame;
use gelato_nn::{self as nn, Convolutions, Deconvolutions, Init, Mlp, SkipMlp, params};
use serde::{Deserialize, Serialize};

/// The sizes that fix a model's parameters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Architecture {
    pub obs_dim: usize,
    /// The shape of an observation that is an image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frame: Option<Frame>,
    pub action_dim: usize,
    pub latent_dim: usize,
    pub hidden: Vec<usize>,
    pub forward_hidden: Vec<usize>,
    /// Whether there is a termination head.
    pub learns_endings: bool,
    /// Whether the networks are MLPs alone, with no linear map beside them.
    #[serde(default)]
    pub plain: bool,
    /// The least σ of the encoder and of the forward model.
    #[serde(default = "least_std")]
    pub floor: f32,
    /// The networks of the forward model, beyond the first.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub more_members: usize,
    /// Whether the forward model has LayerNorm.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub layer_norm: bool,
    /// Whether a rollout goes on from the encoding of each predicted state.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reencodes: bool,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

fn least_std() -> f32 {
    0.01
}

impl Architecture {
    fn network(&self, inputs: usize, outputs: usize, init: &mut Init) -> SkipMlp {
        (if self.plain { SkipMlp::plain } else { SkipMlp::new })(inputs, &self.hidden, outputs, init)
    }

    fn member(&self, init: &mut Init) -> SkipMlp {
        let (inputs, hidden, width) =
            (self.latent_dim + self.action_dim, &self.forward_hidden, self.latent_dim);
        let SkipMlp { linear, mlp } = match self.plain {
            true => SkipMlp::plain(inputs, hidden, 2 * width, init),
            false => SkipMlp::identity(inputs, hidden, 2 * width, width, init),
        };
        SkipMlp { linear, mlp: if self.layer_norm { mlp.with_layer_norm(init) } else { mlp } }
    }
}

#[derive(Module, Debug)]
pub struct Encoder {
    frames: Option<Convolutions>,
    pub network: SkipMlp,
}

impl Encoder {
    fn new(architecture: &Architecture, init: &mut Init) -> Self {
        let frames = architecture.frame.map(|frame| Convolutions::new(frame.shape(), init));
        let inputs = frames.as_ref().map_or(architecture.obs_dim, Convolutions::features);
        Self { frames, network: architecture.network(inputs, 2 * architecture.latent_dim, init) }
    }

    fn output(&self, states: Tensor<2>) -> Tensor<2> {
        self.network.forward(self.frames.iter().fold(states, |states, frames| frames.forward(states)))
    }

    pub fn forward(&self, states: Tensor<2>, floor: f32) -> Gaussian {
        Gaussian::from_output(self.output(states), floor)
    }
}

/// An affine coupling layer: it scales and shifts one part by functions of the other, so it can be
/// inverted, and no two pairs `(z, a)` share a code.
#[derive(Module, Debug)]
pub struct Coupling {
    pub network: SkipMlp,
}

impl Coupling {
    fn new(moved: usize, fixed: usize, architecture: &Architecture, init: &mut Init) -> Self {
        let SkipMlp { linear, mlp } = SkipMlp::zero(fixed, &architecture.hidden, 2 * moved, init);
        Self { network: SkipMlp { linear: linear.filter(|_| !architecture.plain), mlp } }
    }

    fn forward(&self, moved: Tensor<2>, fixed: Tensor<2>) -> Tensor<2> {
        let [log_scale, shift] = halves(self.network.forward(fixed));
        gelato_nn::formula! {
            fn affine(x, log_scale, shift) { x * log_scale.tanh().exp() + shift }
        }
        affine(moved, log_scale, shift)
    }
}

#[derive(Module, Debug)]
pub struct LatentModel {
    pub encoder: Encoder,
    pub state_coupling: Coupling,
    pub action_coupling: Coupling,
    /// The first member of the forward model, and the others.
    forward: SkipMlp,
    more_members: Vec<SkipMlp>,
    pub decoder: SkipMlp,
    /// Follows the decoder, where observations are images.
    frames: Option<Deconvolutions>,
    pub reward: SkipMlp,
    pub ending: Option<Mlp>,
    #[module(skip)]
    pub architecture: Architecture,
}

impl LatentModel {
    pub fn new(architecture: Architecture, init: &mut Init) -> Self {
        let Architecture { obs_dim, action_dim, latent_dim, ref hidden, .. } = architecture;
        let code_dim = latent_dim + action_dim;
        let frames = architecture.frame.map(|frame| Deconvolutions::new(frame.shape(), init));
        Self {
            encoder: Encoder::new(&architecture, init),
            state_coupling: Coupling::new(latent_dim, action_dim, &architecture, init),
            action_coupling: Coupling::new(action_dim, latent_dim, &architecture, init),
            forward: architecture.member(init),
            more_members: (0..architecture.more_members).map(|_| architecture.member(init)).collect(),
            decoder: architecture.network(
                latent_dim,
                frames.as_ref().map_or(obs_dim, Deconvolutions::features),
                init,
            ),
            frames,
            reward: architecture.network(code_dim, 1, init),
            ending: architecture.learns_endings.then(|| Mlp::new(code_dim, hidden, 1, init)),
            architecture,
        }
    }

    pub fn code_dim(&self) -> usize {
        self.architecture.latent_dim + self.architecture.action_dim
    }

    /// `e = E(z, a)`
    pub fn embed(&self, latent: Tensor<2>, actions: Tensor<2>) -> Tensor<2> {
        let latent = self.state_coupling.forward(latent, actions.clone());
        let actions = self.action_coupling.forward(actions, latent.clone());
        Tensor::cat(vec![latent, actions], 1)
    }

    /// The networks of the forward model.
    pub fn members(&self) -> impl Iterator<Item = &SkipMlp> {
        std::iter::once(&self.forward).chain(&self.more_members)
    }

    pub(super) fn predict_each(&self, codes: Tensor<2>) -> Vec<Gaussian> {
        let predict =
            |member: &SkipMlp| Gaussian::from_output(member.forward(codes.clone()), self.architecture.floor);
        self.members().map(predict).collect()
    }

    fn means(&self, codes: Tensor<2>) -> Vec<Tensor<2>> {
        self.members()
            .map(|member| member.forward(codes.clone()).narrow(1, 0, self.architecture.latent_dim))
            .collect()
    }

    /// `N(μ_F(e), σ_F(e))`
    pub fn predict(&self, codes: Tensor<2>) -> Gaussian {
        Gaussian::of_mixture(self.predict_each(codes))
    }

    /// `μ_F(e)`
    pub fn predict_mean(&self, codes: Tensor<2>) -> Tensor<2> {
        average(self.means(codes))
    }

    /// The same, and where there are several members, the variance of each state column among their decoded means.
    pub fn predict_with_disagreement(&self, codes: Tensor<2>) -> (Tensor<2>, Option<Tensor<2>>) {
        let means = self.means(codes);
        let states = || means.iter().map(|mean| self.decode(mean.clone())).collect();
        let disagreement = (means.len() > 1).then(|| variance(states()));
        (average(means), disagreement)
    }

    /// `μ_D(x)`
    pub fn decode(&self, latent: Tensor<2>) -> Tensor<2> {
        self.frames.iter().fold(self.decoder.forward(latent), |features, frames| frames.forward(features))
    }

    pub fn reward(&self, codes: Tensor<2>) -> Tensor<2> {
        self.reward.forward(codes)
    }

    pub fn ending(&self, codes: Tensor<2>) -> Option<Tensor<2>> {
        self.ending.as_ref().map(|head| head.forward(codes))
    }

    /// The codes of standardised states and their actions, computed in parallel.
    pub fn codes(&self, states: &Matrix, actions: &Matrix, device: &Device) -> Matrix {
        nn::map_rows(states.rows(), self.code_dim(), |shard| {
            let [states, actions] = [states, actions].map(|x| nn::tensor(&x.select(shard.clone()), device));
            self.embed(self.start(states), actions)
        })
    }

    /// What a rollout goes on from, given a predicted latent state and the state that it decodes to.
    pub(super) fn continued(&self, latent: Tensor<2>, state: Tensor<2>) -> Tensor<2> {
        if self.architecture.reencodes { self.start(state) } else { latent }
    }

    /// The mean outcome of each code.
    pub fn expect(&self, code: Tensor<2>) -> Imagined {
        let (latent, disagreement) = self.predict_with_disagreement(code.clone());
        Imagined { spread: disagreement, ..self.arrive(code, latent) }
    }

    fn arrive(&self, code: Tensor<2>, latent: Tensor<2>) -> Imagined {
        Imagined {
            state: self.decode(latent.clone()),
            reward: self.reward(code.clone()),
            ending: self.ending(code.clone()),
            spread: None,
            drawn: false,
            latent,
            code,
        }
    }

    pub fn arrays(&self) -> ArraysWriter<'_> {
        let mut out = ArraysWriter::default();
        params::save(self, "model", out.describe(&self.architecture));
        out
    }

    pub fn read(arrays: &Arrays, device: &Device) -> Result<Self> {
        let mut model = Self::new(arrays.description()?, &mut Init::new(Seed::new(0), device));
        params::load(&mut model, "model", arrays)?;
        Ok(model)
    }
}

impl Dynamics for LatentModel {
    fn start(&self, states: Tensor<2>) -> Tensor<2> {
        self.encoder.output(states).narrow(1, 0, self.architecture.latent_dim)
    }

    fn step(&self, latent: Tensor<2>, actions: Tensor<2>) -> Imagined {
        self.expect(self.embed(latent, actions))
    }

    fn draw(&self, latent: Tensor<2>, actions: Tensor<2>, stream: &mut Stream) -> Imagined {
        let ([rows, dim], code) = (latent.dims(), self.embed(latent, actions));
        let Gaussian { mean, std } = self.predict(code.clone());
        let noise = nn::tensor(&stream.normals(rows, dim), &code.device());
        Imagined { drawn: true, ..self.arrive(code, mean + std * noise) }
    }

    fn resume(&self, step: &Imagined) -> Tensor<2> {
        self.continued(step.latent.clone(), step.state.clone())
    }

    fn encoder(&self) -> Option<&SkipMlp> {
        Some(&self.encoder.network)
    }
}
