//! A whole network as one node of burn's autodiff graph, with a backward pass of its own.
//!
//! On the default backend, burn's bookkeeping for each layer and each weight costs as much as a small layer does,
//! and takes a lock that all threads share. So a network's weights stay outside the graph. Its node has the
//! input as its one parent, and files each weight's gradient under that weight's own id.

use super::dense::{Activation, Dense};
use super::fuse::{Forward, Kernel, Tape, View, flex, on_cpu, packed, unwrap, wrap};
use super::norm::DenseNormRelu;
use super::product::Precision;
use super::simd::vectorised;
use burn::backend::autodiff::NodeId;
use burn::backend::autodiff::checkpoint::{base::Checkpointer, strategy::NoCheckpointing};
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::flex::FlexTensor;
use burn::backend::{Autodiff, AutodiffBackend, Flex};
use burn::tensor::Tensor;
use rayon::prelude::*;
use std::sync::Arc;

/// A long batch that needs no gradient is cut into pieces of this many rows, for threads to share.
const SHARD: usize = 320;

pub enum Layer<Weights = Tensor<2>> {
    /// The weight and the bias.
    Dense([Weights; 2], Activation, Precision),
    /// Those, and LayerNorm's gain and shift. Its activation is ReLU.
    Normalised([Weights; 4], Precision),
}

/// Some `layers`, each feeding the next, plus any `skip` layer on the same input.
pub fn network(x: Tensor<2>, layers: Vec<Layer>, skip: Option<Layer>) -> Tensor<2> {
    if !on_cpu(&x) || layers.first().is_none_or(Layer::is_stack) {
        return plain(x, layers, skip);
    }
    let network =
        Network { layers: layers.into_iter().map(Layer::on_host).collect(), skip: skip.map(Layer::on_host) };
    let wants_input = x.is_tracked();
    if !wants_input && !network.learns() {
        return wrap(network.infer(View::of(&unwrap(x.inner()))));
    }
    // burn keeps only the nodes that lead to a leaf.
    let x = primitive(if wants_input { x } else { x.autodiff().require_grad() });
    let input = packed(x.primitive().clone());
    let view = View::of(&input);
    let (hidden, last) = network.forward(view, true);
    let output = flex(last.output, view.rows, last.cols);
    let OpsKind::Tracked(node) = Node.prepare::<NoCheckpointing>([x.node()]).compute_bound().stateful()
    else {
        unreachable!("its parent is tracked")
    };
    let pass = Pass { network, input, wants_input, hidden, output: output.clone(), saved: last.saved };
    Tensor::from_primitive::<Autodiff<Flex>>(node.finish(Arc::new(pass), output))
}

pub(super) fn plain(x: Tensor<2>, layers: Vec<Layer>, skip: Option<Layer>) -> Tensor<2> {
    let apply = |x, layer| match layer {
        Layer::Dense([weight, bias], activation, precision) => {
            Dense { activation, precision }.plain([x, weight, bias])
        }
        Layer::Normalised([weight, bias, gain, shift], precision) => {
            DenseNormRelu(precision).plain([x, weight, bias, gain, shift])
        }
    };
    let skipped = skip.map(|skip| apply(x.clone(), skip));
    skipped.into_iter().fold(layers.into_iter().fold(x, apply), Tensor::add)
}

/// The gradient of `loss` by each of `weights`, whether or not that is in the graph.
pub fn gradients(loss: Tensor<1>, weights: Vec<Tensor<2>>) -> Vec<Tensor<2>> {
    let or_zeros =
        |found: Option<Tensor<2>>, weight: Tensor<2>| found.unwrap_or_else(|| weight.inner().zeros_like());
    if !crate::on_host(&loss.device()) {
        let mut all = loss.backward();
        return weights.into_iter().map(|weight| or_zeros(weight.grad_remove(&mut all), weight)).collect();
    }
    let mut all = Autodiff::<Flex>::backward(primitive(loss));
    let take =
        |weight: Tensor<2>| or_zeros(primitive(weight.clone()).grad_remove(&mut all).map(wrap), weight);
    weights.into_iter().map(take).collect()
}

fn primitive<const D: usize>(x: Tensor<D>) -> burn::backend::tensor::FloatTensor<Autodiff<Flex>> {
    x.try_into_primitive::<Autodiff<Flex>>().expect("a CPU tensor in training")
}

struct Weights {
    values: FlexTensor,
    /// Where their gradient goes, if they are being learned.
    id: Option<NodeId>,
}

impl Layer {
    fn is_stack(&self) -> bool {
        let (Self::Dense([_, bias], ..) | Self::Normalised([_, bias, ..], _)) = self;
        bias.dims()[0] > 1
    }

    fn on_host(self) -> Layer<Weights> {
        let weights = |tensor: Tensor<2>| {
            if !tensor.is_autodiff() {
                return Weights { values: unwrap(tensor), id: None };
            }
            let tensor = primitive(tensor);
            Weights { id: Some(tensor.id()), values: packed(tensor.into_primitive()) }
        };
        match self {
            Self::Dense(all, activation, precision) => Layer::Dense(all.map(weights), activation, precision),
            Self::Normalised(all, precision) => Layer::Normalised(all.map(weights), precision),
        }
    }
}

/// A kernel's inputs: `x`, and then the layer's weights.
fn inputs<'a, const N: usize>(x: View<'a>, weights: &'a [Weights]) -> [View<'a>; N] {
    std::array::from_fn(|i| if i == 0 { x } else { View::of(&weights[i - 1].values) })
}

impl Layer<Weights> {
    fn weights(&self) -> &[Weights] {
        match self {
            Self::Dense(all, ..) => all,
            Self::Normalised(all, _) => all,
        }
    }

    fn forward(&self, x: View, taped: bool) -> Forward {
        match *self {
            Self::Dense(ref all, activation, precision) => {
                Dense { activation, precision }.forward(inputs(x, all), taped)
            }
            Self::Normalised(ref all, precision) => DenseNormRelu(precision).forward(inputs(x, all), taped),
        }
    }

    /// Files its weights' gradients, and returns that of its input if that is wanted.
    fn backward(&self, tape: Tape<1>, grad: &mut [f32], all: &mut Gradients) -> Option<Vec<f32>> {
        let weights = self.weights();
        let mut results = match *self {
            Self::Dense(_, activation, precision) => {
                Vec::from(Dense { activation, precision }.backward(with(tape, weights), grad))
            }
            Self::Normalised(_, precision) => {
                Vec::from(DenseNormRelu(precision).backward(with(tape, weights), grad))
            }
        };
        for (own, result) in weights.iter().zip(results.drain(1..)) {
            if let Some((id, result)) = own.id.zip(result) {
                let View { rows, cols, .. } = View::of(&own.values);
                all.register::<Flex>(id, flex(result, rows, cols));
            }
        }
        results.pop().flatten()
    }
}

/// The tape of a layer's input, with the layer's weights.
fn with<'a, const N: usize>(tape: Tape<'a, 1>, weights: &'a [Weights]) -> Tape<'a, N> {
    let wanted = std::array::from_fn(|i| if i == 0 { tape.wanted[0] } else { weights[i - 1].id.is_some() });
    Tape { inputs: inputs(tape.inputs[0], weights), output: tape.output, saved: tape.saved, wanted }
}

fn add(sums: &mut [f32], more: &[f32]) {
    vectorised(
        #[inline(always)]
        || sums.iter_mut().zip(more).for_each(|(sum, x)| *sum += x),
    );
}

struct Network {
    layers: Vec<Layer<Weights>>,
    /// It is affine, and so is the last layer beside it. Neither's backward pass reads its output.
    skip: Option<Layer<Weights>>,
}

impl Network {
    fn learns(&self) -> bool {
        self.layers.iter().chain(&self.skip).flat_map(Layer::weights).any(|weights| weights.id.is_some())
    }

    /// What each layer before the last made, and then the whole network's output.
    fn forward(&self, x: View, taped: bool) -> (Vec<Forward>, Forward) {
        let mut made: Vec<Forward> = Vec::with_capacity(self.layers.len());
        for layer in &self.layers {
            made.push(layer.forward(made.last().map_or(x, |before| before.view(x.rows)), taped));
        }
        let mut last = made.pop().expect("there are layers");
        if let Some(skip) = &self.skip {
            add(&mut last.output, &skip.forward(x, taped).output);
        }
        (made, last)
    }

    fn infer(&self, x: View) -> FlexTensor {
        let output =
            |values: &[f32]| self.forward(View { values, rows: values.len() / x.cols, ..x }, false).1.output;
        let cols = View::of(&self.layers[self.layers.len() - 1].weights()[0].values).cols;
        if x.rows <= 2 * SHARD {
            return flex(output(x.values), x.rows, cols);
        }
        flex(x.values.par_chunks(SHARD * x.cols).map(output).collect::<Vec<_>>().concat(), x.rows, cols)
    }
}

/// A forward pass, kept for the backward one.
struct Pass {
    network: Network,
    input: FlexTensor,
    wants_input: bool,
    hidden: Vec<Forward>,
    output: FlexTensor,
    saved: Vec<f32>,
}

impl std::fmt::Debug for Pass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pass").finish_non_exhaustive()
    }
}

#[derive(Debug)]
struct Node;

impl Backward<Flex, 1> for Node {
    type State = Arc<Pass>;

    fn backward(self, ops: Ops<Self::State, 1>, all: &mut Gradients, _: &mut Checkpointer) {
        let Pass { network, input, wants_input, hidden, output, saved } = &*ops.state;
        let (x, last) = (View::of(input), (View::of(output).values, &saved[..]));
        let mut grad = View::of(&packed(all.consume::<Flex>(&ops.node))).values.to_vec();
        let skipped = network.skip.as_ref().and_then(|skip| {
            skip.backward(
                Tape { inputs: [x], output: &[], saved: &[], wanted: [*wants_input] },
                &mut grad,
                all,
            )
        });
        for (i, layer) in network.layers.iter().enumerate().rev() {
            let input = if i == 0 { x } else { hidden[i - 1].view(x.rows) };
            let (output, saved) = hidden.get(i).map_or(last, |own| (&own.output, &own.saved));
            let tape = Tape { inputs: [input], output, saved, wanted: [i > 0 || *wants_input] };
            let Some(before) = layer.backward(tape, &mut grad, all) else { return };
            grad = before;
        }
        skipped.iter().for_each(|skipped| add(&mut grad, skipped));
        let [parent] = ops.parents;
        all.register::<Flex>(parent.expect("the input is tracked").id, flex(grad, x.rows, x.cols));
    }
}
