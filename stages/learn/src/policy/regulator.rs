//! A regulator as a policy. Its network gives the actions that it wants in the data's units, and it takes the nearest
//! that its limits allow. It keeps a history of its own, which starts steady.

use super::{Actor, Policy, Steering};
use gelato_base::arrays::Matrix;
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_control::goal::Controls;
use gelato_logs::{Bounds, Standardiser};
use gelato_nn::{Dense, Init};
use std::sync::Arc;

impl Policy {
    /// Each layer is `[outputs, inputs]` with its biases. They read the stacked steps of `data`, as `scale` standardises them.
    pub fn regulator(layers: &[(Matrix, Vec<f32>)], mut scale: Standardiser, data: &Dataset) -> Self {
        let (init, stacked) = (Init::new(Seed::new(0), &gelato_nn::host()), scale.mean.len());
        scale.mean.extend(&data.about.standardiser.mean[stacked..]);
        scale.std.extend(&data.about.standardiser.std[stacked..]);
        let dense = |(at, (weights, biases)): (usize, &(Matrix, Vec<f32>))| {
            let mut weights = weights.transposed();
            if at == 0 {
                weights.push(&vec![0.0; data.goal.derived.count() * biases.len()]);
            }
            Dense::of(init.param(&weights), init.param(&Matrix::new(biases.clone(), biases.len())))
        };
        let mut layers: Vec<Dense> = layers.iter().enumerate().map(dense).collect();
        let mean = layers.pop().expect("there is a layer");
        let controls = data.controls().unwrap_or_else(|| Controls::free(&data.about.actions));
        let steering = Some(Arc::new(Steering::new(controls, scale.clone())));
        let actor = Actor { layers, log_std: mean.clone(), mean, steering }.without_noise();
        Self { standardiser: scale, regulates: true, ..Self::trained_on(&actor, data) }
    }

    pub(super) fn nearest(&self, observations: &Matrix, wanted: &Matrix) -> Matrix {
        let limits = self.limits();
        let actuators = limits.coding.actuators();
        let action = |(observation, wanted): (&[f32], &[f32])| {
            limits.nearest(&actuators, &limits.windows(&actuators, 0.0, &|col| observation[col]).0, wanted)
        };
        Matrix::from_rows(actuators.len(), observations.iter().zip(wanted.iter()).map(action))
    }

    /// This regulator, free to go a `share` of the range further wherever its bound is a `logged` extreme other than 0.
    /// It is `None` if there is no such bound.
    pub fn widened(&self, logged: &Bounds, share: f32) -> Option<Self> {
        let mut controls = self.limits().into_owned();
        for col in 0..logged.cols() {
            let further = 2.0 * share * logged.radius(col);
            let Bounds { low, high } = &mut controls.bounds;
            for (bound, extreme, side) in
                [(&mut low[col], logged.low[col], -1.0), (&mut high[col], logged.high[col], 1.0)]
            {
                *bound += if *bound == extreme && extreme != 0.0 { side * further } else { 0.0 };
            }
        }
        (self.regulates && controls != *self.limits()).then(|| {
            let steering = Some(Arc::new(Steering::new(controls, self.standardiser.clone())));
            Self { actor: Actor { steering, ..self.actor.clone() }, ..self.clone() }
        })
    }
}
