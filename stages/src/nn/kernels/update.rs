//! Changes to weights, outside the autodiff graph.

use super::fuse::{flex, on_cpu, unwrap, wrap};
use super::simd::{dot, vectorised, with_simd};
use crate::nn::{self, stack};
use burn::tensor::{Device, Tensor};

const BETA: [f32; 2] = [0.9, 0.999];
const EPSILON: f32 = 1e-8;

/// One step of Adam, with the corrections for its moments' bias worked out.
#[derive(Clone, Copy)]
pub struct AdamStep {
    rate: f32,
    second_correction: f32,
}

type Updated = (Tensor<2>, [Tensor<2>; 2]);

impl AdamStep {
    /// `count` is 1 on the first step.
    pub fn new(rate: f64, count: u32) -> Self {
        let [first, second] = BETA.map(|beta| 1.0 - f64::from(beta).powf(count.into()));
        Self { rate: (rate / first) as f32, second_correction: second.recip() as f32 }
    }

    /// The new weight and moments.
    pub fn apply(self, weight: Tensor<2>, grad: Tensor<2>, moments: [Tensor<2>; 2]) -> Updated {
        if !on_cpu(&weight) {
            return self.plain(weight, grad, moments);
        }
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
                    *place = w - self.rate * *m / ((*v * self.second_correction).sqrt() + EPSILON);
                }
            },
        );
        (wrap(grad), [wrap(m), wrap(v)])
    }

    pub(super) fn plain(self, weight: Tensor<2>, grad: Tensor<2>, moments: [Tensor<2>; 2]) -> Updated {
        let [m, v] = advance(moments, grad);
        (weight - m.clone() * self.rate / ((v.clone() * self.second_correction).sqrt() + EPSILON), [m, v])
    }

    /// Applies one of `steps` to each member of a [stack].
    pub fn for_stack(
        steps: &[Self],
        device: &Device,
    ) -> impl Fn(Tensor<2>, Tensor<2>, [Tensor<2>; 2]) -> Updated + use<> {
        let rates = nn::column(steps.iter().map(|step| step.rate), device);
        let (corrections, count) =
            (nn::column(steps.iter().map(|step| step.second_correction), device), steps.len());
        move |weight, grad, moments| {
            let moments = advance(moments, grad);
            let [m, v] = moments.clone().map(|moment| stack::by_member(moment, count));
            let change = m * rates.clone() / ((v * corrections.clone()).sqrt() + EPSILON);
            (weight.clone() - change.reshape(weight.dims()), moments)
        }
    }
}

fn advance([m, v]: [Tensor<2>; 2], grad: Tensor<2>) -> [Tensor<2>; 2] {
    [m * BETA[0] + grad.clone() * (1.0 - BETA[0]), v * BETA[1] + grad.square() * (1.0 - BETA[1])]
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
