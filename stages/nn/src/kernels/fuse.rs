//! Makes a [`Kernel`] one node of burn's autodiff graph.

use burn::backend::autodiff::checkpoint::{base::Checkpointer, strategy::NoCheckpointing};
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::flex::FlexTensor;
use burn::backend::{Autodiff, Flex};
use burn::tensor::{Tensor, TensorData};
use std::sync::Arc;

/// A row-major matrix that a kernel reads.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub values: &'a [f32],
    pub rows: usize,
    pub cols: usize,
}

impl<'a> View<'a> {
    pub fn of(tensor: &'a FlexTensor) -> Self {
        let shape = tensor.layout().shape();
        Self { values: tensor.as_slice().expect("a contiguous f32 tensor"), rows: shape[0], cols: shape[1] }
    }
}

/// What a forward pass makes. `output` has as many rows as the first input.
pub struct Forward {
    pub output: Vec<f32>,
    pub cols: usize,
    /// Anything else that the backward pass needs.
    pub saved: Vec<f32>,
}

impl Forward {
    pub fn view(&self, rows: usize) -> View<'_> {
        View { values: &self.output, rows, cols: self.cols }
    }
}

/// What a backward pass is given.
pub struct Tape<'a, const N: usize> {
    pub inputs: [View<'a>; N],
    pub output: &'a [f32],
    pub saved: &'a [f32],
    /// Which inputs take a gradient.
    pub wanted: [bool; N],
}

/// A differentiable operation on `N` matrices.
pub trait Kernel<const N: usize>: Copy + std::fmt::Debug + Send + 'static {
    fn plain(self, inputs: [Tensor<2>; N]) -> Tensor<2>;
    /// It need save nothing unless it is `taped` for a backward pass.
    fn forward(self, inputs: [View; N], taped: bool) -> Forward;
    /// The gradient of each wanted input, given that of the output, which it may overwrite.
    fn backward(self, tape: Tape<N>, grad: &mut [f32]) -> [Option<Vec<f32>>; N];
}

pub fn on_cpu(tensor: &Tensor<2>) -> bool {
    crate::on_host(&tensor.device())
}

pub fn unwrap(tensor: Tensor<2>) -> FlexTensor {
    packed(tensor.try_into_primitive::<Flex>().expect("a CPU tensor outside the graph"))
}

pub fn wrap(tensor: FlexTensor) -> Tensor<2> {
    Tensor::from_primitive::<Flex>(tensor)
}

/// The same matrix, in row-major order and filling its storage.
pub fn packed(tensor: FlexTensor) -> FlexTensor {
    if tensor.layout().contiguous_offsets() == Some((0, tensor.storage::<f32>().len())) {
        tensor
    } else {
        FlexTensor::from_data(tensor.into_data())
    }
}

pub fn flex(values: Vec<f32>, rows: usize, cols: usize) -> FlexTensor {
    FlexTensor::from_data(TensorData::new(values, [rows, cols]))
}

pub fn apply<K: Kernel<N>, const N: usize>(kernel: K, inputs: [Tensor<2>; N]) -> Tensor<2> {
    if !on_cpu(&inputs[0]) {
        return kernel.plain(inputs);
    }
    let taped = inputs.iter().any(Tensor::is_autodiff);
    let forward = |inputs: &[FlexTensor; N]| {
        let views = inputs.each_ref().map(View::of);
        let Forward { output, cols, saved } = kernel.forward(views, taped);
        (flex(output, views[0].rows, cols), saved)
    };
    if !taped {
        return wrap(forward(&inputs.map(unwrap)).0);
    }
    let tracked = inputs.map(|x| x.autodiff().try_into_primitive::<Autodiff<Flex>>().expect("a CPU tensor"));
    let inputs = tracked.each_ref().map(|x| packed(x.primitive().clone()));
    let (output, saved) = forward(&inputs);
    let node = Node(kernel).prepare::<NoCheckpointing>(tracked.each_ref().map(|x| x.node()));
    Tensor::from_primitive::<Autodiff<Flex>>(match node.compute_bound().stateful() {
        OpsKind::Tracked(node) => node.finish((inputs, output.clone(), Arc::new(saved)), output),
        OpsKind::UnTracked(node) => node.finish(output),
    })
}

#[derive(Debug)]
struct Node<K>(K);

impl<K: Kernel<N>, const N: usize> Backward<Flex, N> for Node<K> {
    type State = ([FlexTensor; N], FlexTensor, Arc<Vec<f32>>);

    fn backward(self, ops: Ops<Self::State, N>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (inputs, output, saved) = &ops.state;
        let inputs = inputs.each_ref().map(View::of);
        let wanted = ops.parents.each_ref().map(Option::is_some);
        let tape = Tape { inputs, output: View::of(output).values, saved, wanted };
        let mut grad = packed(grads.consume::<Flex>(&ops.node));
        let results = self.0.backward(tape, grad.storage_mut());
        for ((parent, result), input) in ops.parents.into_iter().zip(results).zip(inputs) {
            if let (Some(parent), Some(result)) = (parent, result) {
                grads.register::<Flex>(parent.id, flex(result, input.rows, input.cols));
            }
        }
    }
}
