//! Writing a computation as an ONNX graph.

use super::proto::{
    self, Attribute, Constant, Dimension, Model, Node, OperatorSet, Shape, TensorType, Type, ValueInfo,
};
use gelato_base::arrays::Matrix;
use gelato_logs::Standardiser;
use gelato_nn::{self as nn, Dense, LayerNorm, Mlp, SkipMlp};
use prost::Message;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

/// Old enough for any runtime in use, and every operator here is unchanged since.
const OPSET: i64 = 13;
const IR_VERSION: i64 = 7;
const PRODUCER: &str = "gelato";

/// Whether gelato wrote the ONNX file that has these bytes.
pub fn is_own_graph(bytes: &[u8]) -> bool {
    proto::Header::decode(bytes).is_ok_and(|header| header.producer_name == PRODUCER)
}

#[derive(Default)]
pub struct Graph {
    graph: RefCell<proto::Graph>,
    names: RefCell<Vec<String>>,
    /// The value of each constant, by its hash, so that a network that is applied twice is stored once.
    constants: RefCell<HashMap<blake3::Hash, usize>>,
    /// The first result of each operation, by its hash, so that it is computed once. tract fails on some that are repeated.
    results: RefCell<HashMap<blake3::Hash, usize>>,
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
        let mut constants = self.constants.borrow_mut();
        let id = *constants.entry(blake3::hash(&constant.encode_to_vec())).or_insert_with(|| {
            let value = self.named(None);
            self.graph.borrow_mut().initializers.push(Constant { name: value.name(), ..constant });
            value.id
        });
        Value { graph: self, id }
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
        let attribute =
            |&(name, value): &(&str, i64)| Attribute { name: name.into(), value, kind: proto::INT_ATTRIBUTE };
        let node = Node {
            inputs: inputs.iter().map(|input| input.name()).collect(),
            outputs: vec![String::new(); N],
            op_type: op_type.into(),
            attributes: attributes.iter().map(attribute).collect(),
        };
        let first =
            *self.results.borrow_mut().entry(blake3::hash(&node.encode_to_vec())).or_insert_with(|| {
                let outputs = [(); N].map(|()| self.named(None));
                let node = Node { outputs: outputs.iter().map(|output| output.name()).collect(), ..node };
                self.graph.borrow_mut().nodes.push(node);
                outputs[0].id
            });
        std::array::from_fn(|i| Value { graph: self, id: first + i })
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
        // Runtimes warn of constants that nothing reads.
        let mut read: HashSet<String> = graph.outputs.iter().map(|output| output.name.clone()).collect();
        graph.nodes.reverse();
        graph.nodes.retain(|node| {
            let is_read = node.outputs.iter().any(|output| read.contains(output));
            read.extend(node.inputs.iter().filter(|_| is_read).cloned());
            is_read
        });
        graph.nodes.reverse();
        graph.initializers.retain(|constant| read.contains(&constant.name));
        let opset_import = OperatorSet { version: OPSET };
        Model { ir_version: IR_VERSION, producer_name: PRODUCER.into(), graph, opset_import }.encode_to_vec()
    }
}

impl Value<'_> {
    fn name(self) -> String {
        self.graph.names.borrow()[self.id].clone()
    }

    /// Applies an operator to this value, followed by `others`. Adding 0 or multiplying by 1 is left out, so that
    /// what follows is seen to repeat.
    pub fn then(self, op_type: &str, others: &[Self]) -> Self {
        let is = |value: Self, number: f32| value.id == self.graph.row(&[number]).id;
        match (op_type, others) {
            ("Add" | "Sub", &[other]) if is(other, 0.0) => self,
            ("Mul" | "Div", &[other]) if is(other, 1.0) => self,
            ("Add", &[other]) if is(self, 0.0) => other,
            ("Mul", &[other]) if is(self, 1.0) => other,
            ("Add" | "Mul", &[other]) if other.id < self.id => other.then(op_type, &[self]),
            _ => self.graph.apply::<1>(op_type, &[&[self], others].concat(), &[])[0],
        }
    }

    pub fn columns(self, columns: impl IntoIterator<Item = usize>) -> Self {
        self.graph.apply::<1>("Gather", &[self, self.graph.integers(columns)], &[("axis", 1)])[0]
    }

    pub fn column(self, col: usize) -> Self {
        self.columns(col..col + 1)
    }

    /// Each of its `count` columns.
    pub fn split(self, count: usize) -> Vec<Self> {
        (0..count).map(|col| self.column(col)).collect()
    }

    /// These numbers in each of its rows, whatever those hold.
    pub fn each_row(self, values: &[f32]) -> Self {
        let (first, values) = (self.column(0), self.graph.row(values));
        first.then("IsNaN", &[]).as_number() * 0.0 + values
    }

    /// Whether this condition holds in every column of a row.
    pub fn all(self) -> Self {
        (!self).as_number().sum(1).then("Less", &[self.graph.row(&[0.5])])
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

impl std::ops::BitAnd for Value<'_> {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.then("And", &[other])
    }
}

impl std::ops::BitOr for Value<'_> {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.then("Or", &[other])
    }
}

impl std::ops::Not for Value<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.then("Not", &[])
    }
}
