//! The term that makes SAC into conservative Q-learning (Kumar et al., 2020): `ln ∫ exp Q(s, a) da − Q(s, logged action)`.
//! The integral is estimated by importance sampling, as in the paper's Appendix F.

use crate::imagine::Batch;
use crate::policy::Actor;
use burn::tensor::Tensor;
use gelato_base::arrays::Matrix;
use gelato_base::sampling::Stream;
use gelato_nn::{self as nn, Mlp};
use std::f32::consts::LN_2;

#[derive(Clone, Copy, Debug)]
pub struct Conservatism {
    pub weight: f32,
    /// Actions for each row, from each of three distributions.
    pub draws: usize,
    /// A value of 1, in the reward's own units. Published weights are stated for those.
    pub unit: f32,
}

/// Actions that were not logged, for the states of a batch.
pub(super) struct Unseen {
    /// States and actions side by side. Each draw's rows follow those of the one before.
    pairs: Tensor<2>,
    /// The log-density with which each was drawn.
    log_densities: Tensor<2>,
    settings: Conservatism,
}

impl Conservatism {
    /// Draws uniform actions, and the policy's at the state and at the next one.
    pub(super) fn sample(self, actor: &Actor, batch: &Batch, stream: &mut Stream) -> Unseen {
        let (rows, cols, device) = (batch.count(), actor.action_dim(), &batch.device());
        let uniform: Vec<f32> = (0..self.draws * rows * cols).map(|_| stream.uniform(1.0)).collect();
        let mut actions = vec![nn::tensor(&Matrix::new(uniform, cols), device)];
        let mut log_densities = vec![nn::column(vec![-LN_2 * cols as f32; self.draws * rows], device)];
        for states in [batch.states(), batch.next_states()] {
            let policy = actor.forward(states);
            for _ in 0..self.draws {
                let (action, log_density) =
                    policy.sample_with_density(nn::tensor(&stream.normals(rows, cols), device));
                actions.push(action);
                log_densities.push(log_density);
            }
        }
        let states = Tensor::cat(vec![batch.states(); 3 * self.draws], 0);
        Unseen {
            pairs: Tensor::cat(vec![states, Tensor::cat(actions, 0)], 1),
            log_densities: Tensor::cat(log_densities, 0),
            settings: self,
        }
    }
}

impl Unseen {
    /// A critic's values of the `logged` pairs, and the term of its loss.
    pub fn values_and_excess(&self, critic: &Mlp, logged: Tensor<2>) -> (Tensor<2>, Tensor<1>) {
        let (Conservatism { weight, draws, unit }, rows) = (self.settings, logged.dims()[0]);
        let all = critic.forward(Tensor::cat(vec![logged, self.pairs.clone()], 0));
        let values = all.clone().narrow(0, 0, rows);
        let terms = all.narrow(0, rows, 3 * draws * rows) * unit - self.log_densities.clone();
        let terms = terms.reshape([3 * draws, rows]);
        let greatest = terms.clone().inner().max_dim(0);
        let log_integral = (terms - greatest.clone()).exp().mean_dim(0).log() + greatest;
        // The squared error beside it is in scaled units, and so `unit²` times too small.
        let excess = (log_integral.mean() - values.clone().mean() * unit) * (weight / (unit * unit));
        (values, excess)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::imagine::Transition;
    use burn::module::Module;
    use gelato_base::sampling::Seed;
    use gelato_nn::{Dense, Init, params};

    /// In the reward's units `Q = 2a`, whose exponential has the integral `sinh 2` over `[−1, 1]`.
    #[test]
    fn the_term_of_a_linear_critic_matches_its_closed_form() {
        let (device, seed) = (gelato_nn::test_device(), Seed::new(0));
        let init = &mut Init::new(seed, &device);
        let mut actor = Actor::new(1, &[], 1, init);
        actor.log_std = Dense::new(1, 1, 0.0, init);
        let mut critic = Mlp::new(2, &[], 1, init).valid();
        params::replace(&mut critic, vec![nn::column([0.0, 0.5], &device), nn::column([0.0], &device)]);

        let step =
            Transition { state: &[1.0], action: &[0.25], reward: 0.0, next_state: &[-1.0], discount: 0.0 };
        let batch = Batch::new([step; 40], &device);
        let settings = Conservatism { weight: 8.0, draws: 100, unit: 4.0 };
        let unseen = settings.sample(&actor.valid(), &batch, &mut seed.stream("unseen", 0));
        let (values, excess) =
            unseen.values_and_excess(&critic, Tensor::cat(vec![batch.states(), batch.actions()], 1));
        assert_eq!(nn::values(values), [0.125; 40]);
        let (found, expected) = (nn::scalar(excess), (2f32.sinh().ln() - 0.5) * 8.0 / 16.0);
        assert!((found - expected).abs() < 0.03, "{found} is not {expected}");
    }
}
