//! Writing a computation as an ONNX graph.

use super::proto::{
    self, Attribute, Constant, Dimension, Model, Node, OperatorSet, Shape, TensorType, Type, ValueInfo,
};
use crate::arrays::Matrix;
use crate::data::Standardiser;
use crate::nn::{self, Dense, LayerNorm, Mlp, SkipMlp};
use prost::Message;
use std::cell::RefCell;

/// Old enough for any runtime in use, and every operator here is unchanged since.
const OPSET: i64 = 13;
const IR_VERSION: i64 = 7;

#[derive(Default)]
pub struct Graph {
    graph: RefCell<proto::Graph>,
    names: RefCell<Vec<String>>,
}

/// An input, a constant or a result.
#[derive(Clone, Copy)]
pub struct Value<'g> {
    pub graph: &'g Graph,
    id: usize,
}

/// A table of any number of rows.
fn batch(name: &str, cols: usize) -> ValueInfo {
    let dims = vec![
        Dimension { size: None, name: Some("batch".into()) },
        Dimension { size: Some(cols as i64), name: None },
    ];
    ValueInfo {
        name: name.into(),
        kind: Type { tensor_type: TensorType { elem_type: proto::FLOAT, shape: Shape { dims } } },
    }
}

impl Graph {
    fn named(&self, name: Option<&str>) -> Value<'_> {
        let mut names = self.names.borrow_mut();
        let id = names.len();
        names.push(name.map_or_else(|| format!("v{id}"), str::to_owned));
        Value { graph: self, id }
    }

    pub fn input(&self, name: &str, cols: usize) -> Value<'_> {
        self.graph.borrow_mut().inputs.push(batch(name, cols));
        self.named(Some(name))
    }

    fn constant(&self, constant: Constant) -> Value<'_> {
        let value = self.named(None);
        self.graph.borrow_mut().initializers.push(Constant { name: value.name(), ..constant });
        value
    }

    pub fn matrix(&self, matrix: &Matrix) -> Value<'_> {
        let dims = vec![matrix.rows() as i64, matrix.cols() as i64];
        self.constant(Constant {
            dims,
            data_type: proto::FLOAT,
            float_data: matrix.values().to_vec(),
            ..Constant::default()
        })
    }

    pub fn row(&self, values: &[f32]) -> Value<'_> {
        self.matrix(&Matrix::new(values.to_vec(), values.len()))
    }

    pub fn integers(&self, values: impl IntoIterator<Item = usize>) -> Value<'_> {
        let int64_data: Vec<i64> = values.into_iter().map(|value| value as i64).collect();
        self.constant(Constant {
            dims: vec![int64_data.len() as i64],
            data_type: proto::INT64,
            int64_data,
            ..Constant::default()
        })
    }

    /// Applies an operator with whole-number attributes, and returns its `N` results.
    pub fn apply<const N: usize>(
        &self,
        op_type: &str,
        inputs: &[Value],
        attributes: &[(&str, i64)],
    ) -> [Value<'_>; N] {
        let outputs = [(); N].map(|()| self.named(None));
        let attribute =
            |&(name, value): &(&str, i64)| Attribute { name: name.into(), value, kind: proto::INT_ATTRIBUTE };
        self.graph.borrow_mut().nodes.push(Node {
            inputs: inputs.iter().map(|input| input.name()).collect(),
            outputs: outputs.iter().map(|output| output.name()).collect(),
            op_type: op_type.into(),
            attributes: attributes.iter().map(attribute).collect(),
        });
        outputs
    }

    /// The values side by side.
    pub fn join(&self, values: &[Value]) -> Value<'_> {
        self.apply::<1>("Concat", values, &[("axis", 1)])[0]
    }

    /// The file of a graph with these outputs: each one's value, name and number of columns.
    pub fn finish(&self, title: &str, outputs: &[(Value, &str, usize)]) -> Vec<u8> {
        let mut graph = proto::Graph { name: title.into(), ..self.graph.take() };
        for &(result, name, cols) in outputs {
            graph.outputs.push(batch(name, cols));
            graph.nodes.push(Node {
                inputs: vec![result.name()],
                outputs: vec![name.into()],
                op_type: "Identity".into(),
                attributes: Vec::new(),
            });
        }
        let opset_import = OperatorSet { version: OPSET };
        Model { ir_version: IR_VERSION, producer_name: "gelato".into(), graph, opset_import }.encode_to_vec()
    }
}

impl Value<'_> {
    fn name(self) -> String {
        self.graph.names.borrow()[self.id].clone()
    }

    /// Applies an operator to this value, followed by `others`.
    pub fn then(self, op_type: &str, others: &[Self]) -> Self {
        self.graph.apply::<1>(op_type, &[&[self], others].concat(), &[])[0]
    }

    pub fn columns(self, columns: impl IntoIterator<Item = usize>) -> Self {
        self.graph.apply::<1>("Gather", &[self, self.graph.integers(columns)], &[("axis", 1)])[0]
    }

    pub fn column(self, col: usize) -> Self {
        self.columns(col..col + 1)
    }

    pub fn at_least(self, other: Self) -> Self {
        self.then("Max", &[other])
    }

    pub fn at_most(self, other: Self) -> Self {
        self.then("Min", &[other])
    }

    /// One value where this condition holds, and another where it does not.
    pub fn choose(self, if_true: Self, if_false: Self) -> Self {
        self.then("Where", &[if_true, if_false])
    }

    /// This condition as 1 or 0.
    pub fn as_number(self) -> Self {
        self.graph.apply::<1>("Cast", &[self], &[("to", proto::FLOAT.into())])[0]
    }

    /// The sum along an axis, which stays with a length of 1.
    pub fn sum(self, axis: usize) -> Self {
        self.then("ReduceSum", &[self.graph.integers([axis])])
    }

    pub fn standardised(self, standardiser: &Standardiser) -> Self {
        (self - self.graph.row(&standardiser.mean)) / self.graph.row(&standardiser.std)
    }

    pub fn dense(self, layer: &Dense) -> Self {
        self.then(
            "Gemm",
            &[&layer.weight, &layer.bias].map(|param| self.graph.matrix(&nn::matrix(param.val()))),
        )
    }

    pub fn relu_layers(self, layers: &[Dense]) -> Self {
        layers.iter().fold(self, |x, layer| x.dense(layer).then("Relu", &[]))
    }

    fn layer_norm(self, norm: &LayerNorm) -> Self {
        let [gain, bias] = [&norm.gain, &norm.bias].map(|param| nn::matrix(param.val()));
        let width = gain.cols() as f32;
        let centred = self - self.sum(1) / width;
        let deviation = ((centred * centred).sum(1) / width + LayerNorm::EPSILON).then("Sqrt", &[]);
        centred / deviation * self.graph.matrix(&gain) + self.graph.matrix(&bias)
    }

    pub fn mlp(self, mlp: &Mlp) -> Self {
        let layer = |x: Self, (i, layer): (usize, &Dense)| {
            mlp.norms.get(i).into_iter().fold(x.dense(layer), Self::layer_norm).then("Relu", &[])
        };
        mlp.layers.iter().enumerate().fold(self, layer).dense(&mlp.output)
    }

    pub fn skip_mlp(self, network: &SkipMlp) -> Self {
        network.linear.iter().fold(self.mlp(&network.mlp), |sum, linear| self.dense(linear) + sum)
    }
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident),*) => {$(
        impl std::ops::$operator for Value<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.then(stringify!($operator), &[other])
            }
        }

        impl std::ops::$operator<f32> for Value<'_> {
            type Output = Self;

            fn $method(self, number: f32) -> Self {
                self.then(stringify!($operator), &[self.graph.row(&[number])])
            }
        }
    )*};
}

arithmetic!(Add add, Sub sub, Mul mul, Div div);
