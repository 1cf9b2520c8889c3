//! The networks that every algorithm is built from.

use crate::kernels::{self, Activation, Layer};
use crate::{Precision, on_host, tensor};
use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::Matrix;
use gelato_base::sampling::{Seed, Stream};

/// Draws initial weights from a stage's own stream, since burn's seed is shared by the process.
pub struct Init {
    stream: Stream,
    device: Device,
    precision: Precision,
}

impl Init {
    pub fn new(seed: Seed, device: &Device) -> Self {
        Self { stream: seed.stream("weights", 0), device: device.clone(), precision: Precision::Full }
    }

    /// The precision of training between two hidden layers. A network's inputs and outputs are never rounded.
    pub fn at(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    pub fn param(&self, values: &Matrix) -> Param<Tensor<2>> {
        Param::from_tensor(tensor(values, &self.device))
    }

    pub fn constant(&self, cols: usize, value: f32) -> Param<Tensor<2>> {
        self.param(&Matrix::new(vec![value; cols], cols))
    }

    fn uniform(&mut self, rows: usize, cols: usize, bound: f32) -> Param<Tensor<2>> {
        let values: Vec<f32> = (0..rows * cols).map(|_| self.stream.uniform(bound)).collect();
        self.param(&Matrix::new(values, cols))
    }
}

/// The weights and biases of an MLP with these layer widths.
pub fn weight_count(inputs: usize, hidden: &[usize], outputs: usize) -> usize {
    let widths = [&[inputs], hidden, &[outputs]].concat();
    widths.windows(2).map(|pair| (pair[0] + 1) * pair[1]).sum()
}

/// On the default backend, a layer's weights stay [outside the autodiff graph](kernels::network).
fn of_a_layer(param: Param<Tensor<2>>) -> Param<Tensor<2>> {
    param.map(|weights| if on_host(&weights.device()) { weights.set_require_grad(false) } else { weights })
}

/// An affine map, `x · weight + bias`.
#[derive(Module, Debug)]
pub struct Dense {
    /// `[inputs, outputs]`
    pub weight: Param<Tensor<2>>,
    /// `[1, outputs]`
    pub bias: Param<Tensor<2>>,
    #[module(skip)]
    precision: Precision,
}

impl Dense {
    pub fn of(weight: Param<Tensor<2>>, bias: Param<Tensor<2>>) -> Self {
        Self { weight: of_a_layer(weight), bias: of_a_layer(bias), precision: Precision::Full }
    }

    /// Weights are uniform within `gain / √inputs`.
    pub fn new(inputs: usize, outputs: usize, gain: f32, init: &mut Init) -> Self {
        let bound = gain / (inputs as f32).sqrt();
        Self::of(init.uniform(inputs, outputs, bound), init.uniform(1, outputs, bound))
    }

    /// One layer for each of `widths`, each feeding the next.
    pub fn stack(inputs: usize, widths: &[usize], init: &mut Init) -> Vec<Self> {
        let fan_in = std::iter::once(&inputs).chain(widths);
        let mut layers: Vec<Self> =
            fan_in.zip(widths).map(|(&inputs, &outputs)| Self::new(inputs, outputs, 1.0, init)).collect();
        layers.iter_mut().skip(1).for_each(|layer| layer.precision = init.precision);
        layers
    }

    pub fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        Self::through(std::slice::from_ref(self), Activation::None, x)
    }

    /// The output of a stack, with this `activation` after every layer.
    pub fn through(stack: &[Self], activation: Activation, x: Tensor<2>) -> Tensor<2> {
        kernels::network(x, stack.iter().map(|layer| layer.kernel(activation)).collect(), None)
    }

    fn kernel(&self, activation: Activation) -> Layer {
        Layer::Dense([self.weight.val(), self.bias.val()], activation, self.precision)
    }
}

#[derive(Module, Debug)]
pub struct LayerNorm {
    pub gain: Param<Tensor<2>>,
    pub bias: Param<Tensor<2>>,
}

impl LayerNorm {
    /// What is added to a row's variance.
    pub const EPSILON: f32 = 1e-5;
}

/// ReLU layers, each with LayerNorm or none, and then an affine one.
#[derive(Module, Debug)]
pub struct Mlp {
    pub layers: Vec<Dense>,
    pub norms: Vec<LayerNorm>,
    pub output: Dense,
}

impl Mlp {
    pub fn new(inputs: usize, hidden: &[usize], outputs: usize, init: &mut Init) -> Self {
        Self::with_gain(inputs, hidden, outputs, 1.0, init)
    }

    fn with_gain(inputs: usize, hidden: &[usize], outputs: usize, gain: f32, init: &mut Init) -> Self {
        let layers = Dense::stack(inputs, hidden, init);
        let output = Dense::new(*hidden.last().unwrap_or(&inputs), outputs, gain, init);
        Self { layers, norms: Vec::new(), output }
    }

    pub fn normalised(inputs: usize, hidden: &[usize], outputs: usize, init: &mut Init) -> Self {
        Self::new(inputs, hidden, outputs, init).with_layer_norm(init)
    }

    pub fn with_layer_norm(self, init: &Init) -> Self {
        let norm = |layer: &Dense| {
            let [gain, bias] = [1.0, 0.0].map(|value| of_a_layer(init.constant(layer.bias.dims()[1], value)));
            LayerNorm { gain, bias }
        };
        Self { norms: self.layers.iter().map(norm).collect(), ..self }
    }

    pub fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        kernels::network(x, self.kernels(), None)
    }

    fn kernels(&self) -> Vec<Layer> {
        let hidden = self.layers.iter().enumerate().map(|(i, layer)| match self.norms.get(i) {
            Some(norm) => {
                let weights = [&layer.weight, &layer.bias, &norm.gain, &norm.bias].map(Param::val);
                Layer::Normalised(weights, layer.precision)
            }
            None => layer.kernel(Activation::Relu),
        });
        hidden.chain([self.output.kernel(Activation::None)]).collect()
    }
}

/// A linear map plus an MLP whose last layer starts small: smooth dynamics are mostly linear.
#[derive(Module, Debug)]
pub struct SkipMlp {
    pub linear: Option<Dense>,
    pub mlp: Mlp,
}

impl SkipMlp {
    const SMALL: f32 = 0.1;

    pub fn new(inputs: usize, hidden: &[usize], outputs: usize, init: &mut Init) -> Self {
        Self {
            linear: Some(Dense::new(inputs, outputs, 1.0, init)),
            mlp: Mlp::with_gain(inputs, hidden, outputs, Self::SMALL, init),
        }
    }

    /// An ordinary MLP, with no linear map.
    pub fn plain(inputs: usize, hidden: &[usize], outputs: usize, init: &mut Init) -> Self {
        Self { linear: None, mlp: Mlp::new(inputs, hidden, outputs, init) }
    }

    /// Starts as the zero function.
    pub fn zero(inputs: usize, hidden: &[usize], outputs: usize, init: &mut Init) -> Self {
        Self {
            linear: Some(Dense::new(inputs, outputs, 0.0, init)),
            mlp: Mlp::with_gain(inputs, hidden, outputs, 0.0, init),
        }
    }

    /// Its linear map starts by copying the first `copied` inputs to the first outputs.
    pub fn identity(inputs: usize, hidden: &[usize], outputs: usize, copied: usize, init: &mut Init) -> Self {
        let mut weight = Matrix::new(vec![0.0; inputs * outputs], outputs);
        (0..copied).for_each(|i| weight.row_mut(i)[i] = 1.0);
        Self {
            linear: Some(Dense::of(init.param(&weight), init.constant(outputs, 0.0))),
            mlp: Mlp::with_gain(inputs, hidden, outputs, Self::SMALL, init),
        }
    }

    pub fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        kernels::network(
            x,
            self.mlp.kernels(),
            self.linear.as_ref().map(|linear| linear.kernel(Activation::None)),
        )
    }
}
