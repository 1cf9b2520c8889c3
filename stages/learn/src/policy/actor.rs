//! A Gaussian policy squashed by tanh, on standardised states and actions in `[-1, 1]`.

use super::steering::{Decided, Forced, Steering};
use burn::module::Module;
use burn::tensor::Tensor;
use gelato_base::arrays::Matrix;
use gelato_control::Dataset;
use gelato_nn::{self as nn, Dense, Init, SkipMlp, params};
use std::f32::consts::LN_2;
use std::sync::Arc;

const LN_TAU: f32 = 1.837_877;
const LOG_STD: [f32; 2] = [-20.0, 2.0];

#[derive(Module, Debug)]
pub struct Actor {
    pub layers: Vec<Dense>,
    pub mean: Dense,
    pub log_std: Dense,
    /// `None` where every output is a free amount.
    #[module(skip)]
    pub steering: Option<Arc<Steering>>,
}

/// The actor's distribution before squashing. Both are `[rows, actions]`.
pub struct Squashed {
    mean: Tensor<2>,
    log_std: Tensor<2>,
    /// With the observations, in the data's units.
    steering: Option<(Arc<Steering>, Matrix)>,
}

/// One choice among levels.
pub struct Choice {
    /// `[rows, levels]`
    pub log_probabilities: Tensor<2>,
    /// The whole action with each level.
    pub actions: Vec<Tensor<2>>,
}

impl Actor {
    pub fn new(obs_dim: usize, hidden: &[usize], action_dim: usize, init: &mut Init) -> Self {
        let width = *hidden.last().unwrap_or(&obs_dim);
        Self {
            layers: Dense::stack(obs_dim, hidden, init),
            mean: Dense::new(width, action_dim, 0.1, init),
            log_std: Dense::new(width, action_dim, 0.1, init),
            steering: None,
        }
    }

    /// This actor, with the choices and the built-in limits of some data.
    pub fn steered_for(self, data: &Dataset) -> Self {
        let steering =
            data.controls().map(|controls| Steering::new(controls, data.about.standardiser.clone()));
        Self { steering: steering.map(Arc::new), ..self }
    }

    /// How many of its outputs are amounts.
    pub fn amounts(&self) -> usize {
        self.steering.as_ref().map_or(self.action_dim(), |own| own.actuators.len() - own.choices().count())
    }

    /// The number of levels of each of its choices.
    pub fn levels(&self) -> Vec<usize> {
        self.steering
            .iter()
            .flat_map(|own| own.choices().map(|col| own.actuators[col].levels.len()))
            .collect()
    }

    /// This actor, fed by the first outputs of `encoder`, as one ordinary actor.
    pub fn after(mut self, encoder: &SkipMlp) -> Self {
        let (layers, last) = encoder.unrolled();
        match self.layers.first_mut() {
            Some(first) => *first = first.after(&last),
            None => (self.mean, self.log_std) = (self.mean.after(&last), self.log_std.after(&last)),
        }
        Self { layers: [layers, self.layers].concat(), ..self }
    }

    pub fn action_dim(&self) -> usize {
        self.mean.bias.dims()[1]
    }

    /// This actor with the least deviation, so that a sampled action is the mean one.
    pub fn without_noise(mut self) -> Self {
        let (weight, bias) = (self.log_std.weight.val(), self.log_std.bias.val());
        params::replace(&mut self.log_std, vec![weight.zeros_like(), bias.zeros_like() + LOG_STD[0]]);
        self
    }

    pub fn forward(&self, states: Tensor<2>) -> Squashed {
        self.heads(self.features(states.clone()), states)
    }

    /// The same distribution twice. A loss on the second moves only the `log_std` head.
    pub fn forward_with_spread_apart(&self, states: Tensor<2>) -> [Squashed; 2] {
        let features = self.features(states.clone());
        let whole = self.heads(features.clone(), states);
        let spread = Squashed {
            mean: whole.mean.clone().detach(),
            log_std: self.log_std_of(features.detach()),
            steering: whole.steering.clone(),
        };
        [whole, spread]
    }

    fn features(&self, states: Tensor<2>) -> Tensor<2> {
        Dense::through(&self.layers, nn::Activation::Relu, states)
    }

    fn heads(&self, features: Tensor<2>, states: Tensor<2>) -> Squashed {
        let steering =
            self.steering.as_ref().map(|steering| (steering.clone(), steering.observations(states)));
        Squashed { mean: self.mean.forward(features.clone()), log_std: self.log_std_of(features), steering }
    }

    fn log_std_of(&self, features: Tensor<2>) -> Tensor<2> {
        self.log_std.forward(features).clamp(LOG_STD[0], LOG_STD[1])
    }
}

gelato_nn::formula! {
    fn draw(mean, log_std, noise) { mean + log_std.exp() * noise }
}

gelato_nn::formula! {
    /// That of `tanh u`, where `u` was drawn for this `noise`.
    fn log_density(u, log_std, noise) {
        // ln(1 − tanh² u) = 2 (ln 2 − u − softplus(−2u)), which stays finite where tanh saturates.
        let squash = (u.clone() + (u * -2.0).softplus()) * 2.0;
        squash - log_std + (noise.square() * -0.5 - (0.5 * LN_TAU + 2.0 * LN_2))
    }
}

impl Squashed {
    /// The action with no noise, which is the one that gets deployed.
    pub fn mean_action(&self) -> Tensor<2> {
        self.steered(nn::tanh(self.mean.clone()), None, None)
    }

    /// The same, with the probabilities of a choice's levels in the place of the level, so that it has a gradient.
    pub fn expected_action(&self) -> Tensor<2> {
        let squashed = nn::tanh(self.mean.clone());
        let Some((steering, decided)) = self.decide(None, None) else { return squashed };
        let actions = steering.coded(&decided, squashed);
        let part = |(col, actuator): (usize, &gelato_logs::Actuator)| match actuator.is_discrete() {
            true => nn::exp(steering.log_probabilities(&decided, &self.mean, col)),
            false => actions.clone().narrow(1, actuator.coded.start, 1),
        };
        Tensor::cat(steering.actuators.iter().enumerate().map(part).collect(), 1)
    }

    /// The action for standard normal `noise`.
    pub fn sample(&self, noise: Tensor<2>) -> Tensor<2> {
        self.steered(nn::tanh(self.unsquashed(noise.clone())), Some(&noise), None)
    }

    /// The same action, and the log-density `[rows, 1]` of its amounts' places in their windows.
    pub fn sample_with_density(&self, noise: Tensor<2>) -> (Tensor<2>, Tensor<2>) {
        let u = self.unsquashed(noise.clone());
        let mut terms = log_density(u.clone(), self.log_std.clone(), noise.clone());
        let action = self.steered(nn::tanh(u), Some(&noise), None);
        if let Some((steering, _)) = &self.steering {
            terms = terms * nn::tensor(&steering.amount_mask(), &noise.device());
        }
        (action, terms.sum_dim(1))
    }

    /// Each choice, with the rest of the action as it is sampled for `noise`. The actions have no gradient.
    pub fn choices(&self, noise: &Tensor<2>) -> Vec<Choice> {
        let Some((steering, _)) = &self.steering else { return Vec::new() };
        let choice = |col: usize| {
            let (_, decided) = self.decide(Some(noise), None).expect("it is steered");
            let squashed = nn::tanh(self.unsquashed(noise.clone()).inner());
            let with = |level| self.steered(squashed.clone(), Some(noise), Some((col, level)));
            Choice {
                log_probabilities: steering.log_probabilities(&decided, &self.mean, col),
                actions: (0..steering.actuators[col].levels.len()).map(with).collect(),
            }
        };
        steering.choices().map(choice).collect()
    }

    /// The squashed outputs, for `noise` if there is any, and the outputs themselves.
    pub(super) fn outputs(&self, noise: Option<Tensor<2>>) -> [Matrix; 2] {
        let u = noise.map_or_else(|| self.mean.clone(), |noise| self.unsquashed(noise));
        [nn::tanh(u), self.mean.clone()].map(nn::matrix)
    }

    fn decide(&self, noise: Option<&Tensor<2>>, forced: Forced) -> Option<(&Steering, Decided)> {
        let (steering, observations) = self.steering.as_ref()?;
        let noise = noise.cloned().map(nn::matrix);
        Some((
            steering,
            steering.decide(observations, &nn::matrix(self.mean.clone()), noise.as_ref(), forced),
        ))
    }

    fn steered(&self, squashed: Tensor<2>, noise: Option<&Tensor<2>>, forced: Forced) -> Tensor<2> {
        match self.decide(noise, forced) {
            Some((steering, decided)) => steering.coded(&decided, squashed),
            None => squashed,
        }
    }

    fn unsquashed(&self, noise: Tensor<2>) -> Tensor<2> {
        draw(self.mean.clone(), self.log_std.clone(), noise)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_base::sampling::Seed;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(gelato_base::cases!(32))]

        #[test]
        fn an_actor_with_its_encoder_folded_in_acts_alike(depths in [0..3usize, 0..3], plain: bool, seed: u64) {
            let (device, seed) = (gelato_nn::test_device(), Seed::new(seed));
            let init = &mut Init::new(seed, &device);
            let encoder = (if plain { SkipMlp::plain } else { SkipMlp::new })(3, &vec![7; depths[0]], 8, init);
            let actor = Actor::new(4, &vec![5; depths[1]], 2, init);
            let states = nn::tensor(&seed.stream("states", 0).normals(6, 3), &device);
            let apart = actor.forward(encoder.forward(states.clone()).narrow(1, 0, 4));
            let folded = actor.after(&encoder).forward(states);
            for gaps in [apart.mean - folded.mean, apart.log_std - folded.log_std] {
                prop_assert!(nn::scalar(gaps.abs().max()) < 1e-5);
            }
        }
    }

    #[test]
    fn the_density_integrates_to_one_over_actions() {
        let column =
            |f: &dyn Fn(f32) -> f32| nn::column((0..2000).map(|i| f(i as f32)), &gelato_nn::test_device());
        let policy = Squashed { mean: column(&|_| 0.4), log_std: column(&|_| -0.6), steering: None };
        let (actions, log_density) = policy.sample_with_density(column(&|i| i / 200.0 - 5.0));
        let (actions, density) = (nn::values(actions), nn::values(log_density.exp()));
        let trapezoids =
            actions.windows(2).zip(density.windows(2)).map(|(a, p)| (a[1] - a[0]) * (p[0] + p[1]) / 2.0);
        assert!((trapezoids.sum::<f32>() - 1.0).abs() < 1e-3);
    }
}
