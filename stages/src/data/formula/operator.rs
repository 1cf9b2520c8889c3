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
    /// One that takes a single argument ignores `b`. What is true is 1, and what is false is 0.
    pub fn apply(self, a: f64, b: f64) -> f64 {
        // `min` and the comparisons would hide a NaN.
        if a.is_nan() || b.is_nan() {
            return f64::NAN;
        }
        match self {
            Self::Or => f64::from(a != 0.0 || b != 0.0),
            Self::And => f64::from(a != 0.0 && b != 0.0),
            Self::Not => f64::from(a == 0.0),
            Self::LessOrEqual => f64::from(a <= b),
            Self::GreaterOrEqual => f64::from(a >= b),
            Self::Equal => f64::from(a == b),
            Self::Unequal => f64::from(a != b),
            Self::Less => f64::from(a < b),
            Self::Greater => f64::from(a > b),
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Power => a.powf(b),
            Self::Negate => -a,
            Self::Abs => a.abs(),
            Self::Sqrt => a.sqrt(),
            Self::Exp => a.exp(),
            Self::Log => a.ln(),
            Self::Sin => a.sin(),
            Self::Cos => a.cos(),
            Self::Tanh => a.tanh(),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Sum => f64::NAN,
        }
    }

    pub fn compares(self) -> bool {
        use Operator::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, Unequal};
        matches!(self, LessOrEqual | GreaterOrEqual | Equal | Unequal | Less | Greater)
    }
}
