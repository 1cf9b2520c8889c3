//! MOPO's model (Yu et al., 2020): an ensemble of Gaussians over the change of state and the reward.

use super::{Dynamics, Imagined};
use anyhow::Result;
use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::{Arrays, ArraysWriter, Matrix};
use gelato_base::sampling::{Seed, Stream};
use gelato_nn::{self as nn, Dense, Init, params};
use serde::{Deserialize, Serialize};

/// Where the learned bounds on the log-variance start.
const LOG_VARIANCE: [f32; 2] = [-10.0, 0.5];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EnsembleShape {
    pub action_dim: usize,
    pub hidden: Vec<usize>,
    pub members: usize,
    /// Rollouts follow the first this many.
    pub elites: usize,
    /// Whether the members' termination output was trained.
    pub learns_endings: bool,
    /// One unit of each state column and then of the reward, in the data's own.
    pub units: Vec<f32>,
}

#[derive(Module, Debug)]
pub struct Member {
    layers: Vec<Dense>,
    output: Dense,
    pub least: Param<Tensor<2>>,
    pub most: Param<Tensor<2>>,
}

/// A member's prediction. The columns of the first two are the change of state, and then the reward.
pub struct Outcome {
    pub mean: Tensor<2>,
    pub log_variance: Tensor<2>,
    /// The log-odds that the step ends its episode.
    pub ending: Tensor<2>,
}

impl Member {
    pub fn new(shape: &EnsembleShape, init: &mut Init) -> Self {
        let (cols, inputs) = (shape.units.len(), shape.units.len() - 1 + shape.action_dim);
        Self {
            layers: Dense::stack(inputs, &shape.hidden, init),
            output: Dense::new(*shape.hidden.last().unwrap_or(&inputs), 2 * cols + 1, 1.0, init),
            least: init.constant(cols, LOG_VARIANCE[0]),
            most: init.constant(cols, LOG_VARIANCE[1]),
        }
    }

    /// `pairs` are states and actions, side by side.
    pub fn forward(&self, pairs: Tensor<2>) -> Outcome {
        let output = self.output.forward(Dense::through(&self.layers, nn::Activation::Silu, pairs));
        let (cols, least, most) = (output.dims()[1] / 2, self.least.val(), self.most.val());
        let capped = -nn::softplus(-output.clone().narrow(1, cols, cols) + most.clone()) + most;
        Outcome {
            mean: output.clone().narrow(1, 0, cols),
            log_variance: nn::softplus(capped - least.clone()) + least,
            ending: output.narrow(1, 2 * cols, 1),
        }
    }
}

#[derive(Clone)]
pub struct Ensemble {
    /// The most accurate first.
    pub members: Vec<Member>,
    pub shape: EnsembleShape,
}

impl Ensemble {
    /// Mixes the elites' predictions by `weights`, `[rows, elites]`, and adds `noise` in units of their σ.
    fn mix(&self, states: Tensor<2>, actions: Tensor<2>, weights: Matrix, noise: Option<Matrix>) -> Imagined {
        let ([_, width], device) = (states.dims(), &states.device());
        let (code, weights) = (Tensor::cat(vec![states.clone(), actions], 1), nn::tensor(&weights, device));
        let outcomes: Vec<Outcome> = self.members.iter().map(|member| member.forward(code.clone())).collect();
        let mixed = |part: fn(&Outcome) -> &Tensor<2>| {
            let each =
                (0..self.shape.elites).map(|i| part(&outcomes[i]).clone() * weights.clone().narrow(1, i, 1));
            each.reduce(|a, b| a + b).expect("there are elites")
        };
        let change = noise.iter().fold(mixed(|own| &own.mean), |mean, noise| {
            mean + nn::exp(mixed(|own| &own.log_variance) * 0.5) * nn::tensor(noise, device)
        });
        // MOPO's λ is stated for the data's own units, so the norm is taken there.
        let squares = self.shape.units.iter().map(|unit| (unit / self.shape.units[width]).powi(2));
        let squares = nn::column(squares, device);
        let variances = outcomes.iter().map(|own| nn::exp(own.log_variance.clone()).matmul(squares.clone()));
        let state = states + change.clone().narrow(1, 0, width);
        Imagined {
            latent: state.clone(),
            reward: change.narrow(1, width, 1),
            ending: self.shape.learns_endings.then(|| mixed(|own| &own.ending)),
            spread: variances.reduce(Tensor::max_pair).map(Tensor::sqrt),
            drawn: noise.is_some(),
            state,
            code,
        }
    }

    /// Sampled next states from each elite. Each draw's rows follow those of the one before.
    pub fn next_states(
        &self,
        states: Tensor<2>,
        actions: Tensor<2>,
        draws: usize,
        stream: &mut Stream,
    ) -> Vec<Tensor<2>> {
        let [rows, width] = states.dims();
        let pairs = Tensor::cat(vec![states.clone(), actions], 1);
        let of_member = |member: &Member| {
            let Outcome { mean, log_variance, .. } = member.forward(pairs.clone());
            let mean = states.clone() + mean.narrow(1, 0, width);
            let deviation = nn::exp(log_variance.narrow(1, 0, width) * 0.5);
            let noise = nn::tensor(&stream.normals(draws * rows, width), &pairs.device());
            Tensor::cat(vec![mean; draws], 0) + Tensor::cat(vec![deviation; draws], 0) * noise
        };
        self.members[..self.shape.elites].iter().map(of_member).collect()
    }

    pub fn arrays(&self) -> ArraysWriter<'_> {
        let mut out = ArraysWriter::default();
        params::save(&self.members, "members", out.describe(&self.shape));
        out
    }

    pub fn read(arrays: &Arrays, device: &Device) -> Result<Self> {
        let (shape, init): (EnsembleShape, _) = (arrays.description()?, &mut Init::new(Seed::new(0), device));
        let mut members: Vec<Member> = (0..shape.members).map(|_| Member::new(&shape, init)).collect();
        params::load(&mut members, "members", arrays)?;
        Ok(Self { members, shape })
    }
}

impl Dynamics for Ensemble {
    fn start(&self, states: Tensor<2>) -> Tensor<2> {
        states
    }

    fn ensemble(&self) -> Option<&Ensemble> {
        Some(self)
    }

    /// The elites' mean.
    fn step(&self, states: Tensor<2>, actions: Tensor<2>) -> Imagined {
        let (rows, elites) = (states.dims()[0], self.shape.elites);
        self.mix(states, actions, Matrix::new(vec![1.0 / elites as f32; rows * elites], elites), None)
    }

    /// A sample from one elite, chosen anew for each row.
    fn draw(&self, states: Tensor<2>, actions: Tensor<2>, stream: &mut Stream) -> Imagined {
        let (rows, elites) = (states.dims()[0], self.shape.elites);
        let mut chosen = Matrix::new(vec![0.0; rows * elites], elites);
        (0..rows).for_each(|row| chosen.row_mut(row)[stream.below(elites)] = 1.0);
        self.mix(states, actions, chosen, Some(stream.normals(rows, self.shape.units.len())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_base::arrays::stats;

    /// Three members that each predict one change of state, with σ of 0.1, 0.1 and 0.3 for it and for
    /// the reward. The last is no elite.
    #[test]
    fn draws_come_from_the_elites_and_the_spread_from_the_least_sure_member() {
        let device = gelato_nn::test_device();
        let shape = EnsembleShape {
            action_dim: 1,
            hidden: Vec::new(),
            members: 3,
            elites: 2,
            learns_endings: false,
            units: vec![8.0, 6.0],
        };
        let init = &mut Init::new(Seed::new(0), &device);
        let member = |(change, std): (f32, f32)| {
            let bias = [change, 0.0, 2.0 * std.ln(), 2.0 * std.ln(), 0.0];
            Member {
                output: Dense::of(
                    Dense::new(2, 5, 0.0, init).weight,
                    init.param(&Matrix::new(bias.to_vec(), 5)),
                ),
                layers: Vec::new(),
                least: init.constant(2, -30.0),
                most: init.constant(2, 30.0),
            }
        };
        let ensemble = Ensemble { members: [(1.0, 0.1), (3.0, 0.1), (50.0, 0.3)].map(member).into(), shape };
        let tens = || nn::column([10.0; 4000], &device);

        let mean = ensemble.step(tens(), tens());
        assert!(nn::values(mean.state).iter().all(|state| (state - 12.0).abs() < 1e-4));
        // ‖(0.3 × 8, 0.3 × 6)‖ = 3 in the data's units, where a scaled reward of 1 is 6.
        assert!(nn::values(mean.spread.unwrap()).iter().all(|spread| (spread - 0.5).abs() < 1e-4));

        let drawn = nn::values(ensemble.draw(tens(), tens(), &mut Seed::new(0).stream("draws", 0)).state);
        let (low, high): (Vec<f64>, Vec<f64>) = drawn.into_iter().map(f64::from).partition(|&x| x < 12.0);
        for (own, centre) in [(low, 11.0), (high, 13.0)] {
            assert!(own.len().abs_diff(2000) < 120);
            assert!((stats::mean(own.iter().copied()) - centre).abs() < 0.01);
            assert!((stats::deviation(&own) - 0.1).abs() < 0.01);
        }

        let each = ensemble.next_states(tens(), tens(), 2, &mut Seed::new(0).stream("draws", 1));
        assert_eq!(each.len(), 2);
        for (own, centre) in each.into_iter().zip([11.0, 13.0]) {
            let own: Vec<f64> = nn::values(own).into_iter().map(f64::from).collect();
            assert!(own.len() == 8000 && (stats::mean(own.iter().copied()) - centre).abs() < 0.01);
            assert!((stats::deviation(&own) - 0.1).abs() < 0.01);
        }
    }
}
