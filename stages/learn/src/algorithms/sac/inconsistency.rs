//! MOBILE's penalty (Sun et al., 2023): how far an ensemble's members disagree on what a step leads to being worth.

use super::{Sac, least_target};
use burn::module::Module;
use burn::tensor::Tensor;
use gelato_base::sampling::Stream;
use gelato_nn as nn;
use rayon::prelude::*;

impl Sac {
    /// For each of `rows` steps, the standard deviation over the members of the mean value of their next states.
    /// `next_states` has an element for each member, in which each draw's rows follow those of the one before.
    pub fn inconsistency(&self, next_states: Vec<Tensor<2>>, rows: usize, stream: &mut Stream) -> Tensor<2> {
        let (actor, members) = (self.actor.valid(), next_states.len());
        let with_noise = |states: Tensor<2>| (stream.normals(states.dims()[0], actor.action_dim()), states);
        let drawn: Vec<_> = next_states.into_iter().map(with_noise).collect();
        let means = drawn.into_par_iter().map(|(noise, states)| {
            let actions = actor.forward(states.clone()).sample(nn::tensor(&noise, &states.device()));
            least_target(&self.critics, states, actions).reshape([noise.rows() / rows, rows]).mean_dim(0)
        });
        let means = Tensor::cat(means.collect(), 0);
        let squares = (means.clone() - means.mean_dim(0)).square().sum_dim(0);
        (squares / (members - 1).max(1) as f32).sqrt().reshape([rows, 1])
    }
}
