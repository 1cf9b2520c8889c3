//! The operators and functions of a formula.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operator {
    Or,
    And,
    Not,
    LessOrEqual,
    GreaterOrEqual,
    Equal,
    Unequal,
    Less,
    Greater,
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Negate,
    Abs,
    Sqrt,
    Exp,
    Log,
    Sin,
    Cos,
    Tanh,
    Min,
    Max,
    /// A running sum over time. It can only be the whole of a derived observation, which keeps its state.
    Sum,
}

impl Operator {
    /// How many arguments it takes, once a formula is bound.
    pub fn arguments(self) -> usize {
        use Operator::{Abs, Cos, Exp, Log, Negate, Not, Sin, Sqrt, Sum, Tanh};
        if matches!(self, Not | Negate | Abs | Sqrt | Exp | Log | Sin | Cos | Tanh | Sum) { 1 } else { 2 }
    }

    /// Whether it gives true or false.
    pub fn is_logical(self) -> bool {
        self.compares() || matches!(self, Self::Or | Self::And | Self::Not)
    }

    pub fn compares(self) -> bool {
        use Operator::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, Unequal};
        matches!(self, LessOrEqual | GreaterOrEqual | Equal | Unequal | Less | Greater)
    }
}
