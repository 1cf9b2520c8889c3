//! Adam (Kingma and Ba, 2015), with optional clipping of the gradient's norm.

use crate::kernels::{self, AdamStep};
use crate::{Precision, params, stack, tensor};
use anyhow::Result;
use burn::module::Module;
use burn::tensor::Tensor;
use gelato_base::arrays::{Arrays, ArraysWriter, Matrix};

/// How long to train, on what batches, from what learning rate, and how exactly.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub steps: usize,
    pub batch_size: usize,
    pub learning_rate: f64,
    /// Whether the rate falls to zero along half a cosine.
    pub decays: bool,
    pub precision: Precision,
}

impl Schedule {
    /// One that decays, at full precision.
    pub fn new(steps: usize, batch_size: usize, learning_rate: f64) -> Self {
        Self { steps, batch_size, learning_rate, decays: true, precision: Precision::Full }
    }

    pub fn rate(&self, step: usize) -> f64 {
        let angle = if self.decays { std::f64::consts::PI * step as f64 / self.steps as f64 } else { 0.0 };
        self.learning_rate * 0.5 * (1.0 + angle.cos())
    }
}

/// The optimiser's state for one module.
#[derive(Clone)]
pub struct Adam {
    moments: Vec<[Tensor<2>; 2]>,
    /// For each member of a [stack].
    steps: Vec<u32>,
    max_norm: Option<f32>,
}

impl Adam {
    pub fn new(module: &impl Module) -> Self {
        let zeros = |param: Tensor<2>| [(); 2].map(|()| param.clone().inner().zeros_like());
        Self {
            moments: params::list(module).into_iter().map(zeros).collect(),
            steps: vec![0],
            max_norm: None,
        }
    }

    pub fn clipped(self, max_norm: f32) -> Self {
        Self { max_norm: Some(max_norm), ..self }
    }

    /// The optimiser of a stack, from those of its members. None of them may clip.
    pub fn join(members: &[&Self]) -> Self {
        let moments = stack::join_each(members.iter().map(|own| own.moments.as_flattened().to_vec()));
        let steps = members.iter().map(|own| own.steps[0]).collect();
        Self { moments: moments.as_chunks().0.to_vec(), steps, max_norm: None }
    }

    pub fn member(&self, place: usize) -> Self {
        let parts =
            |both: &[Tensor<2>; 2]| both.each_ref().map(|all| stack::part(all, place, self.steps.len()));
        Self {
            moments: self.moments.iter().map(parts).collect(),
            steps: vec![self.steps[place]],
            max_norm: None,
        }
    }

    /// Moves `module` one step down the gradient of `loss`.
    pub fn descend(&mut self, module: &mut impl Module, loss: &Tensor<1>, rate: f64) {
        let gradient = params::gradients(module, loss.clone());
        self.follow(module, gradient, rate);
    }

    /// Moves `module` one step down a gradient that is given, in the order of [`params::list`].
    pub fn follow(&mut self, module: &mut impl Module, grads: Vec<Tensor<2>>, rate: f64) {
        let pace = tensor(&self.pace([rate]), &grads[0].device());
        self.follow_at(module, grads, pace);
    }

    /// Counts a step, and gives the numbers that it takes: a row for each member of a stack, from its rate.
    pub fn pace(&mut self, rates: impl IntoIterator<Item = f64>) -> Matrix {
        self.steps.iter_mut().for_each(|count| *count += 1);
        let rows = rates.into_iter().zip(&self.steps).map(|(rate, &count)| kernels::adam_pace(rate, count));
        Matrix::from_rows(2, rows)
    }

    /// Takes the step that was counted by [`Self::pace`].
    pub fn follow_at(&mut self, module: &mut impl Module, mut grads: Vec<Tensor<2>>, pace: Tensor<2>) {
        if let Some(max_norm) = self.max_norm {
            grads = kernels::clip_norm(grads, max_norm);
        }
        let step = AdamStep::new(pace);
        let state = params::list(module).into_iter().zip(grads).zip(std::mem::take(&mut self.moments));
        let (weights, moments) =
            state.map(|((weight, grad), moments)| step.apply(weight.inner(), grad, moments)).unzip();
        self.moments = moments;
        params::replace(module, weights);
    }

    /// Replaces each moment by what `change` makes of it.
    pub fn map(&mut self, change: &mut dyn FnMut(Tensor<2>) -> Tensor<2>) {
        self.moments.as_flattened_mut().iter_mut().for_each(|moment| *moment = change(moment.clone()));
    }

    pub fn save(&self, prefix: &str, out: &mut ArraysWriter) {
        out.copy(&format!("{prefix}.steps"), &[self.steps.len()], &self.steps);
        for (i, moment) in self.moments.as_flattened().iter().enumerate() {
            params::save_tensor(&format!("{prefix}.{i}"), moment, out);
        }
    }

    pub fn load(&mut self, prefix: &str, arrays: &Arrays) -> Result<()> {
        self.steps = arrays.buffer(&format!("{prefix}.steps"))?.to_vec();
        for (i, moment) in self.moments.as_flattened_mut().iter_mut().enumerate() {
            *moment = params::load_tensor(&format!("{prefix}.{i}"), moment, arrays)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Dense, Init, Mlp, values};
    use burn::optim::{AdamConfig, GradientsParams};
    use gelato_base::sampling::Seed;

    #[test]
    fn agrees_with_burns_adam() {
        let device = crate::test_device().autodiff();
        let network = || Mlp::new(3, &[9], 2, &mut Init::new(Seed::new(0), &device));
        let x = tensor(&Seed::new(1).stream("x", 0).normals(16, 3), &device);
        let (mut ours, mut theirs) = (network(), params::in_graph(&network()));
        let affine = |layer: &Dense, x: Tensor<2>| x.matmul(layer.weight.val()) + layer.bias.val();
        let (mut adam, mut peer) = (Adam::new(&ours), AdamConfig::new().with_epsilon(1e-8).init());
        for _ in 0..20 {
            let loss = ours.forward(x.clone()).square().mean();
            adam.descend(&mut ours, &loss, 0.01);
            let output =
                affine(&theirs.output, burn::tensor::activation::relu(affine(&theirs.layers[0], x.clone())));
            let grads = GradientsParams::from_grads(output.square().mean().backward(), &theirs);
            theirs = peer.step(0.01, theirs, grads);
        }
        for (a, b) in params::list(&ours).into_iter().zip(params::list(&theirs)) {
            assert!(values(a - b).iter().all(|gap| gap.abs() < 1e-4));
        }
    }
}
