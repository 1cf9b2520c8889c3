//! The messages of `onnx.proto`, with only the fields that are used.

pub const FLOAT: i32 = 1;
pub const INT64: i32 = 7;
pub const INT_ATTRIBUTE: i32 = 2;

macro_rules! messages {
    ($($name:ident { $($field:ident: $type:ty = [$($encoding:tt)*]),* $(,)? })*) => {$(
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name { $(#[prost($($encoding)*)] pub $field: $type,)* }
    )*};
}

messages! {
    Model {
        ir_version: i64 = [int64, tag = "1"],
        producer_name: String = [string, tag = "2"],
        graph: Graph = [message, required, tag = "7"],
        opset_import: OperatorSet = [message, required, tag = "8"],
    }
    Header { producer_name: String = [string, tag = "2"] }
    OperatorSet { version: i64 = [int64, tag = "2"] }
    Graph {
        nodes: Vec<Node> = [message, repeated, tag = "1"],
        name: String = [string, tag = "2"],
        initializers: Vec<Constant> = [message, repeated, tag = "5"],
        inputs: Vec<ValueInfo> = [message, repeated, tag = "11"],
        outputs: Vec<ValueInfo> = [message, repeated, tag = "12"],
    }
    Node {
        inputs: Vec<String> = [string, repeated, tag = "1"],
        outputs: Vec<String> = [string, repeated, tag = "2"],
        op_type: String = [string, tag = "4"],
        attributes: Vec<Attribute> = [message, repeated, tag = "5"],
    }
    Attribute { name: String = [string, tag = "1"], value: i64 = [int64, required, tag = "3"], kind: i32 = [int32, tag = "20"] }
    Constant {
        dims: Vec<i64> = [int64, repeated, tag = "1"],
        data_type: i32 = [int32, tag = "2"],
        float_data: Vec<f32> = [float, repeated, tag = "4"],
        int64_data: Vec<i64> = [int64, repeated, tag = "7"],
        name: String = [string, tag = "8"],
    }
    ValueInfo { name: String = [string, tag = "1"], kind: Type = [message, required, tag = "2"] }
    Type { tensor_type: TensorType = [message, required, tag = "1"] }
    TensorType { elem_type: i32 = [int32, tag = "1"], shape: Shape = [message, required, tag = "2"] }
    Shape { dims: Vec<Dimension> = [message, repeated, tag = "1"] }
    Dimension { size: Option<i64> = [int64, optional, tag = "1"], name: Option<String> = [string, optional, tag = "2"] }
}
