//! Formulas as parts of an ONNX graph.

use super::onnx::Value;
use gelato_control::goal::{Formula, Place};
use gelato_logs::formula::{Number, Operator};

impl Number for Value<'_> {
    type Flag = Self;

    const ROUNDING: f64 = f32::ROUNDING;

    fn constant(self, value: f64) -> Self {
        self.graph.row(&[value as f32])
    }

    fn function(self, function: Operator, other: Self) -> Self {
        let name = match function {
            Operator::Power => "Pow",
            Operator::Negate => "Neg",
            Operator::Abs => "Abs",
            Operator::Sqrt => "Sqrt",
            Operator::Exp => "Exp",
            Operator::Log => "Log",
            Operator::Sin => "Sin",
            Operator::Cos => "Cos",
            Operator::Tanh => "Tanh",
            Operator::Min => "Min",
            Operator::Max => "Max",
            _ => return self.constant(f64::NAN),
        };
        self.then(name, &[other][..function.arguments() - 1])
    }

    fn floor(self) -> Self {
        self.then("Floor", &[])
    }

    fn is_at_most(self, other: Self) -> Self {
        self.then("LessOrEqual", &[other])
    }

    fn is_nan(self) -> Self {
        self.then("IsNaN", &[])
    }

    fn select(flag: Self, if_true: Self, if_false: Self) -> Self {
        flag.choose(if_true, if_false)
    }
}

/// The value of a formula that reads only the observation, as `[batch, 1]`, or `[1, 1]` if it is constant.
pub fn formula<'g>(formula: &Formula, observation: Value<'g>) -> Value<'g> {
    step_formula(formula, [observation; 3])
}

/// The same for any formula, given an observation, the action and the next observation.
pub fn step_formula<'g>(formula: &Formula, [observation, action, next]: [Value<'g>; 3]) -> Value<'g> {
    formula.compute(observation, &|mention| match mention {
        Formula::Column(Place::Observation(col)) => observation.column(*col),
        Formula::Column(Place::Action(col)) => action.column(*col),
        Formula::Next(Place::Observation(col)) => next.column(*col),
        _ => unreachable!("a bound formula mentions nothing else"),
    })
}
