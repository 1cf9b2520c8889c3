//! A policy as an ONNX graph. The messages declare only the fields of `onnx.proto` that are used.

use crate::agent::Policy;
use crate::nn::{self, Dense};
use prost::Message;

pub const INPUT: &str = "observation";
pub const OUTPUT: &str = "action";

/// Old enough for any runtime in use, and every operator here is unchanged since.
const OPSET: i64 = 13;
const IR_VERSION: i64 = 7;
const FLOAT: i32 = 1;

macro_rules! messages {
    ($($name:ident { $($field:ident: $type:ty = [$($encoding:tt)*]),* $(,)? })*) => {$(
        #[derive(Clone, PartialEq, Message)]
        struct $name { $(#[prost($($encoding)*)] $field: $type,)* }
    )*};
}

messages! {
    Model {
        ir_version: i64 = [int64, tag = "1"],
        producer_name: String = [string, tag = "2"],
        graph: Graph = [message, required, tag = "7"],
        opset_import: OperatorSet = [message, required, tag = "8"],
    }
    OperatorSet { version: i64 = [int64, tag = "2"] }
    Graph {
        nodes: Vec<Node> = [message, repeated, tag = "1"],
        name: String = [string, tag = "2"],
        initializers: Vec<Constant> = [message, repeated, tag = "5"],
        input: ValueInfo = [message, required, tag = "11"],
        output: ValueInfo = [message, required, tag = "12"],
    }
    Node {
        inputs: Vec<String> = [string, repeated, tag = "1"],
        output: String = [string, tag = "2"],
        op_type: String = [string, tag = "4"],
    }
    Constant {
        dims: Vec<i64> = [int64, repeated, tag = "1"],
        data_type: i32 = [int32, tag = "2"],
        float_data: Vec<f32> = [float, repeated, tag = "4"],
        name: String = [string, tag = "8"],
    }
    ValueInfo { name: String = [string, tag = "1"], kind: Type = [message, required, tag = "2"] }
    Type { tensor_type: TensorType = [message, required, tag = "1"] }
    TensorType { elem_type: i32 = [int32, tag = "1"], shape: Shape = [message, required, tag = "2"] }
    Shape { dims: Vec<Dimension> = [message, repeated, tag = "1"] }
    Dimension { size: Option<i64> = [int64, optional, tag = "1"], name: Option<String> = [string, optional, tag = "2"] }
}

/// A table of any number of rows.
fn batch(name: &str, cols: usize) -> ValueInfo {
    let dims = vec![
        Dimension { size: None, name: Some("batch".into()) },
        Dimension { size: Some(cols as i64), name: None },
    ];
    ValueInfo {
        name: name.into(),
        kind: Type { tensor_type: TensorType { elem_type: FLOAT, shape: Shape { dims } } },
    }
}

impl Graph {
    /// Applies an operator to the last result, and to constants that each have `cols` columns.
    fn then(&mut self, op_type: &str, cols: usize, constants: &[&[f32]]) -> &mut Self {
        let output = format!("{}_{}", op_type.to_lowercase(), self.nodes.len());
        let mut inputs = vec![self.nodes.last().map_or(INPUT.to_owned(), |node| node.output.clone())];
        for values in constants {
            let name = format!("{output}.{}", inputs.len());
            let dims = vec![(values.len() / cols) as i64, cols as i64];
            self.initializers.push(Constant {
                dims,
                data_type: FLOAT,
                float_data: values.to_vec(),
                name: name.clone(),
            });
            inputs.push(name);
        }
        self.nodes.push(Node { inputs, output, op_type: op_type.into() });
        self
    }

    fn dense(&mut self, layer: &Dense, activation: &str) {
        let (weight, bias) = (nn::values(layer.weight.val()), nn::values(layer.bias.val()));
        self.then("Gemm", bias.len(), &[&weight, &bias]).then(activation, 1, &[]);
    }
}

/// The policy's mean action, from raw observations, in the data's units and within its bounds.
pub fn model(Policy { actor, standardiser, bounds, .. }: &Policy) -> Vec<u8> {
    let (inputs, outputs) = (standardiser.mean.len(), bounds.cols());
    let mut graph = Graph {
        name: "policy".into(),
        input: batch(INPUT, inputs),
        output: batch(OUTPUT, outputs),
        ..Graph::default()
    };
    graph.then("Sub", inputs, &[&standardiser.mean]).then("Div", inputs, &[&standardiser.std]);
    actor.layers.iter().for_each(|layer| graph.dense(layer, "Relu"));
    graph.dense(&actor.mean, "Tanh");
    let (radii, centres): (Vec<f32>, Vec<f32>) =
        (0..outputs).map(|col| (bounds.radius(col), bounds.centre(col))).unzip();
    for (op_type, constant) in
        [("Mul", &radii), ("Add", &centres), ("Max", &bounds.low), ("Min", &bounds.high)]
    {
        graph.then(op_type, outputs, &[constant]);
    }
    graph.nodes.last_mut().expect("there are nodes").output = OUTPUT.into();
    Model {
        ir_version: IR_VERSION,
        producer_name: "gelato".into(),
        graph,
        opset_import: OperatorSet { version: OPSET },
    }
    .encode_to_vec()
}
