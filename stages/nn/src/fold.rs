//! Rewriting networks that feed one another as one stack of ReLU layers, with the same outputs.

use crate::{Dense, SkipMlp};
use burn::module::Param;
use burn::tensor::Tensor;

fn dense(weight: Tensor<2>, bias: Tensor<2>) -> Dense {
    Dense::of(Param::from_tensor(weight), Param::from_tensor(bias))
}

impl Dense {
    /// This map, applied to the first outputs of `first`.
    pub fn after(&self, first: &Self) -> Self {
        let [weight, bias] = [&first.weight, &first.bias]
            .map(|x| x.val().narrow(1, 0, self.weight.dims()[0]).matmul(self.weight.val()));
        dense(weight, bias + self.bias.val())
    }
}

impl SkipMlp {
    /// Its ReLU layers and a last affine one. The linear map's input passes through them as
    /// `relu(x) − relu(−x)`, in units of its own.
    pub fn unrolled(&self) -> (Vec<Dense>, Dense) {
        let (layers, output) = (&self.mlp.layers, &self.mlp.output);
        let Some(linear) = &self.linear else { return (layers.clone(), output.clone()) };
        let (device, inputs, bias) =
            (&linear.bias.device(), linear.weight.dims()[0], linear.bias.val() + output.bias.val());
        if layers.is_empty() {
            return (Vec::new(), dense(linear.weight.val() + output.weight.val(), bias));
        }
        let (eye, zeros) =
            (|size| Tensor::eye(size, device), |shape: [usize; 2]| Tensor::zeros(shape, device));
        let widen = |(i, layer): (usize, &Dense)| {
            let ([rows, cols], weight) = (layer.weight.dims(), layer.weight.val());
            let weight = if i == 0 {
                Tensor::cat(vec![weight, eye(inputs), -eye(inputs)], 1)
            } else {
                let blocks =
                    [[weight, zeros([rows, 2 * inputs])], [zeros([2 * inputs, cols]), eye(2 * inputs)]];
                Tensor::cat(blocks.map(|row| Tensor::cat(row.into(), 1)).into(), 0)
            };
            dense(weight, Tensor::cat(vec![layer.bias.val(), zeros([1, 2 * inputs])], 1))
        };
        let last = Tensor::cat(vec![output.weight.val(), linear.weight.val(), -linear.weight.val()], 0);
        (layers.iter().enumerate().map(widen).collect(), dense(last, bias))
    }
}
