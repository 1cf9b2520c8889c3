//! Small convolutional networks between frames and vectors. A frame is a row, channel by channel.

use crate::{Dense, Init, params};
use burn::module::Module;
use burn::tensor::module::{conv_transpose2d, conv2d};
use burn::tensor::ops::{ConvOptions, ConvTransposeOptions};
use burn::tensor::{Tensor, activation};

/// The channels after each layer. A layer halves both sides.
const CHANNELS: [usize; 3] = [16, 32, 32];
const KERNEL: usize = 4;
const SHRINK: usize = 1 << CHANNELS.len();

/// Channels, height and width.
pub type FrameShape = [usize; 3];

fn deepest() -> usize {
    CHANNELS[CHANNELS.len() - 1]
}

fn bias(layer: &Dense) -> Option<Tensor<1>> {
    Some(layer.bias.val().squeeze_dim(0))
}

/// A layer's weights as `[outputs, inputs, KERNEL, KERNEL]`.
fn kernels(layer: &Dense) -> Tensor<4> {
    let [taps, outputs] = layer.weight.dims();
    layer.weight.val().transpose().reshape([outputs, taps / (KERNEL * KERNEL), KERNEL, KERNEL])
}

fn layers(channels: &[usize], init: &mut Init) -> Vec<Dense> {
    channels
        .windows(2)
        .map(|pair| params::in_graph(&Dense::new(pair[0] * KERNEL * KERNEL, pair[1], 2.0, init)))
        .collect()
}

/// Frames in, features out.
#[derive(Module, Debug)]
pub struct Convolutions {
    layers: Vec<Dense>,
    #[module(skip)]
    shape: FrameShape,
}

impl Convolutions {
    pub fn new(shape: FrameShape, init: &mut Init) -> Self {
        Self { layers: layers(&[&shape[..1], &CHANNELS].concat(), init), shape }
    }

    pub fn features(&self) -> usize {
        deepest() * (self.shape[1] / SHRINK) * (self.shape[2] / SHRINK)
    }

    pub fn forward(&self, frames: Tensor<2>) -> Tensor<2> {
        let ([rows, _], [channels, height, width]) = (frames.dims(), self.shape);
        let halve = |x, layer| {
            activation::relu(conv2d(
                x,
                kernels(layer),
                bias(layer),
                ConvOptions::new([2; 2], [1; 2], [1; 2], 1),
            ))
        };
        self.layers
            .iter()
            .fold(frames.reshape([rows, channels, height, width]), halve)
            .reshape([rows, self.features()])
    }
}

/// Features in, frames out.
#[derive(Module, Debug)]
pub struct Deconvolutions {
    layers: Vec<Dense>,
    #[module(skip)]
    shape: FrameShape,
}

impl Deconvolutions {
    pub fn new(shape: FrameShape, init: &mut Init) -> Self {
        let channels: Vec<usize> = CHANNELS.into_iter().rev().chain([shape[0]]).collect();
        Self { layers: layers(&channels, init), shape }
    }

    fn coarse(&self) -> [usize; 2] {
        [self.shape[1], self.shape[2]].map(|side| side.div_ceil(SHRINK))
    }

    pub fn features(&self) -> usize {
        deepest() * self.coarse().iter().product::<usize>()
    }

    pub fn forward(&self, features: Tensor<2>) -> Tensor<2> {
        let ([rows, _], [channels, height, width], coarse) = (features.dims(), self.shape, self.coarse());
        let double = |x, layer| {
            let options = ConvTransposeOptions::new([2; 2], [1; 2], [0; 2], [1; 2], 1);
            conv_transpose2d(activation::relu(x), kernels(layer).swap_dims(0, 1), bias(layer), options)
        };
        let frames =
            self.layers.iter().fold(features.reshape([rows, deepest(), coarse[0], coarse[1]]), double);
        frames.narrow(2, 0, height).narrow(3, 0, width).reshape([rows, channels * height * width])
    }
}
