//! Changes to weights, outside the autodiff graph.

use super::fuse::{flex, on_cpu, unwrap, wrap};
use super::simd::{dot, vectorised, with_simd};
use crate as nn;
use crate::stack;
use burn::tensor::Tensor;

const BETA: [f32; 2] = [0.9, 0.999];
const EPSILON: f32 = 1e-8;

/// The rate of Adam's step number `count`, from 1, and the factor of its second moment. Both correct for bias.
pub fn adam_pace(rate: f64, count: u32) -> [f32; 2] {
    let [first, second] = BETA.map(|beta| 1.0 - f64::from(beta).powf(count.into()));
    [(rate / first) as f32, second.recip() as f32]
}

/// One step of Adam, for each member of a [stack].
pub struct AdamStep {
    /// The two columns of the members' [paces](adam_pace).
    columns: [Tensor<2>; 2],
    /// The pace of a single network in host memory.
    on_host: Option<[f32; 2]>,
}

type Updated = (Tensor<2>, [Tensor<2>; 2]);

impl AdamStep {
    pub fn new(paces: Tensor<2>) -> Self {
        Self {
            on_host: on_cpu(&paces).then(|| nn::values(paces.clone()).try_into().ok()).flatten(),
            columns: [0, 1].map(|col| paces.clone().narrow(1, col, 1)),
        }
    }

    /// The new weight and moments.
    pub fn apply(&self, weight: Tensor<2>, grad: Tensor<2>, moments: [Tensor<2>; 2]) -> Updated {
        let Some([rate, correction]) = self.on_host else { return self.plain(weight, grad, moments) };
        // The module still holds the old weights, so the new ones take the gradient's place.
        let (weight, mut grad, [mut m, mut v]) = (unwrap(weight), unwrap(grad), moments.map(unwrap));
        let state = m.storage_mut::<f32>().iter_mut().zip(v.storage_mut::<f32>());
        let all = weight.storage::<f32>().iter().zip(grad.storage_mut::<f32>()).zip(state);
        vectorised(
            #[inline(always)]
            || {
                for ((w, place), (m, v)) in all {
                    let g = *place;
                    *m = BETA[0] * *m + (1.0 - BETA[0]) * g;
                    *v = BETA[1] * *v + (1.0 - BETA[1]) * g * g;
                    *place = w - rate * *m / ((*v * correction).sqrt() + EPSILON);
                }
            },
        );
        (wrap(grad), [wrap(m), wrap(v)])
    }

    pub(super) fn plain(&self, weight: Tensor<2>, grad: Tensor<2>, [m, v]: [Tensor<2>; 2]) -> Updated {
        let ([rates, corrections], shape) = (self.columns.clone(), weight.dims());
        let [weight, grad, m, v] = [weight, grad, m, v].map(|all| stack::by_member(all, rates.dims()[0]));
        let m = m * BETA[0] + grad.clone() * (1.0 - BETA[0]);
        let v = v * BETA[1] + grad.square() * (1.0 - BETA[1]);
        let weight = weight - m.clone() * rates / ((v.clone() * corrections).sqrt() + EPSILON);
        (weight.reshape(shape), [m.reshape(shape), v.reshape(shape)])
    }
}

/// `(1 − τ) old + τ new`
pub fn blend(old: Tensor<2>, new: Tensor<2>, tau: f32) -> Tensor<2> {
    if !on_cpu(&old) {
        return old * (1.0 - tau) + new * tau;
    }
    let ([rows, cols], old, new) = (old.dims(), unwrap(old), unwrap(new));
    let mut blended = old.storage::<f32>().to_vec();
    let pairs = blended.iter_mut().zip(new.storage::<f32>());
    vectorised(
        #[inline(always)]
        || pairs.for_each(|(old, new)| *old += tau * (new - *old)),
    );
    wrap(flex(blended, rows, cols))
}

/// Scales gradients down, all alike, so that their joint norm is at most `max_norm`.
pub fn clip_norm(grads: Vec<Tensor<2>>, max_norm: f32) -> Vec<Tensor<2>> {
    if !grads.iter().all(on_cpu) {
        return plain_clip_norm(grads, max_norm);
    }
    let norm = grads.iter().map(|grad| squares(unwrap(grad.clone()).storage())).sum::<f32>().sqrt();
    if norm <= max_norm { grads } else { grads.into_iter().map(|grad| grad * (max_norm / norm)).collect() }
}

with_simd! {
    fn squares<'a>(simd, values: &'a [f32]) -> f32 {
        dot(simd, values, values)
    }
}

pub(super) fn plain_clip_norm(grads: Vec<Tensor<2>>, max_norm: f32) -> Vec<Tensor<2>> {
    let squares = grads.iter().map(|grad| grad.clone().square().sum()).collect();
    let excess = (Tensor::cat(squares, 0).sum().sqrt() / max_norm).clamp_min(1.0).reshape([1, 1]);
    grads.into_iter().map(|grad| grad / excess.clone()).collect()
}
