//! A controller's graph as straight-line arithmetic on one row. gelato can run that, or write it as C.

use super::proto::{self, Model};
use prost::Message;
use std::collections::HashMap;

/// An operation on each element. Conditions are 1 or 0.
pub struct Function {
    operator: &'static str,
    /// In C, with its arguments as `$0`, `$1` and `$2`.
    pub source: &'static str,
    apply: fn([f32; 3]) -> f32,
}

macro_rules! functions {
    (|$a:ident, $b:ident, $c:ident| $($operator:literal $source:literal $value:expr,)*) => {
        #[allow(unused_variables)]
        const FUNCTIONS: &[Function] =
            &[$(Function { operator: $operator, source: $source, apply: |[$a, $b, $c]| f32::from($value) }),*];
    };
}

functions! { |a, b, c|
    "Identity" "$0" a,
    "Cast" "$0" a,
    "Add" "$0 + $1" a + b,
    "Sub" "$0 - $1" a - b,
    "Mul" "$0 * $1" a * b,
    "Div" "$0 / $1" a / b,
    "Pow" "powf($0, $1)" a.powf(b),
    "Neg" "-$0" -a,
    "Abs" "fabsf($0)" a.abs(),
    "Sqrt" "sqrtf($0)" a.sqrt(),
    "Exp" "expf($0)" a.exp(),
    "Log" "logf($0)" a.ln(),
    "Sin" "sinf($0)" a.sin(),
    "Cos" "cosf($0)" a.cos(),
    "Tanh" "tanhf($0)" a.tanh(),
    "Floor" "floorf($0)" a.floor(),
    "Min" "fminf($0, $1)" a.min(b),
    "Max" "fmaxf($0, $1)" a.max(b),
    "Relu" "fmaxf($0, 0.0f)" a.max(0.0),
    "IsNaN" "isnan($0) ? 1.0f : 0.0f" a.is_nan(),
    "Less" "$0 < $1 ? 1.0f : 0.0f" a < b,
    "LessOrEqual" "$0 <= $1 ? 1.0f : 0.0f" a <= b,
    "And" "$0 * $1" a * b,
    "Or" "fmaxf($0, $1)" a.max(b),
    "Not" "1.0f - $0" 1.0 - a,
    "Where" "$0 > 0.5f ? $1 : $2" if a > 0.5 { b } else { c },
}

pub enum Operation {
    Input(String),
    Constant(Vec<f32>),
    /// An argument of one column stands for as many as the others have.
    Map(&'static Function),
    Pick(Vec<usize>),
    Join,
    /// Its arguments are a row, weights as `[inputs, outputs]`, and biases.
    Affine,
    Sum,
    /// The place of the first greatest column.
    Greatest,
    /// Its arguments are a list, and a place in it.
    LookUp,
}

pub struct Instruction {
    pub operation: Operation,
    /// The places of earlier instructions.
    pub arguments: Vec<usize>,
    pub width: usize,
}

pub struct Program {
    /// The inputs come first, in the graph's order.
    pub instructions: Vec<Instruction>,
    /// The name and the instruction of each.
    pub outputs: Vec<(String, usize)>,
}

impl Program {
    /// That of a controller's graph which gelato has just written.
    pub fn of(file: &[u8]) -> Self {
        let graph = Model::decode(file).expect("gelato wrote it").graph;
        let (mut instructions, mut places, mut integers) =
            (Vec::<Instruction>::new(), HashMap::new(), HashMap::new());
        let leaf = |operation, width| Instruction { operation, arguments: Vec::new(), width };
        for input in &graph.inputs {
            let width = input.kind.tensor_type.shape.dims[1].size.expect("it has columns") as usize;
            places.insert(&input.name, instructions.len());
            instructions.push(leaf(Operation::Input(input.name.clone()), width));
        }
        for constant in &graph.initializers {
            if constant.data_type == proto::INT64 {
                integers.insert(
                    &constant.name,
                    Vec::from_iter(constant.int64_data.iter().map(|&at| at as usize)),
                );
            } else {
                places.insert(&constant.name, instructions.len());
                instructions
                    .push(leaf(Operation::Constant(constant.float_data.clone()), constant.float_data.len()));
            }
        }
        for node in &graph.nodes {
            let arguments: Vec<usize> =
                node.inputs.iter().filter_map(|name| places.get(name).copied()).collect();
            let widths = Vec::from_iter(arguments.iter().map(|&own| instructions[own].width));
            let (operation, width) =
                match (&node.op_type[..], node.inputs.last().and_then(|name| integers.get(name))) {
                    ("Gather", Some(columns)) => (Operation::Pick(columns.clone()), columns.len()),
                    ("Gather", None) => (Operation::LookUp, 1),
                    ("Concat", _) => (Operation::Join, widths.iter().sum()),
                    ("Gemm", _) => (Operation::Affine, widths[2]),
                    ("ReduceSum", _) => (Operation::Sum, 1),
                    ("ArgMax", _) => (Operation::Greatest, 1),
                    (operator, _) => {
                        let function = FUNCTIONS.iter().find(|own| own.operator == operator);
                        let function = function.unwrap_or_else(|| panic!("a controller has no `{operator}`"));
                        (Operation::Map(function), widths.into_iter().max().unwrap_or(1))
                    }
                };
            places.insert(&node.outputs[0], instructions.len());
            instructions.push(Instruction { operation, arguments, width });
        }
        let outputs =
            graph.outputs.iter().map(|output| (output.name.clone(), places[&output.name])).collect();
        Self { instructions, outputs }
    }

    /// Its outputs, for inputs in the graph's order.
    pub fn run(&self, inputs: &[&[f32]]) -> Vec<Vec<f32>> {
        let mut values: Vec<Vec<f32>> = Vec::with_capacity(self.instructions.len());
        for (place, Instruction { operation, arguments, width }) in self.instructions.iter().enumerate() {
            let argument = |at: usize| match &self.instructions[arguments[at]].operation {
                Operation::Constant(constant) => &constant[..],
                _ => &values[arguments[at]][..],
            };
            let value = match operation {
                Operation::Input(_) => inputs[place].to_vec(),
                Operation::Constant(_) => Vec::new(),
                Operation::Map(function) => {
                    let rows: [&[f32]; 3] = std::array::from_fn(|at| argument(at.min(arguments.len() - 1)));
                    (0..*width)
                        .map(|col| (function.apply)(rows.map(|row| row[col.min(row.len() - 1)])))
                        .collect()
                }
                Operation::Pick(columns) => columns.iter().map(|&col| argument(0)[col]).collect(),
                Operation::Join => (0..arguments.len()).flat_map(argument).copied().collect(),
                Operation::Affine => {
                    let mut sums = argument(2).to_vec();
                    for (input, weights) in argument(0).iter().zip(argument(1).chunks(*width)) {
                        sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += input * weight);
                    }
                    sums
                }
                Operation::Sum => vec![argument(0).iter().sum()],
                Operation::Greatest => {
                    let row = argument(0);
                    vec![(0..row.len()).fold(0, |best, col| if row[col] > row[best] { col } else { best })
                        as f32]
                }
                Operation::LookUp => vec![argument(0)[argument(1)[0] as usize]],
            };
            values.push(value);
        }
        self.outputs.iter().map(|(_, place)| values[*place].clone()).collect()
    }
}
