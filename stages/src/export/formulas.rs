//! Formulas over a policy's inputs, as parts of an ONNX graph.

use super::onnx::Value;
use crate::data::formula::Operator;
use crate::data::goal::{Formula, Place};

/// The value of a formula that reads only the observation, as `[batch, 1]`, or `[1, 1]` if it is constant.
pub fn formula<'g>(formula: &Formula, observation: Value<'g>) -> Value<'g> {
    step_formula(formula, [observation; 3])
}

/// The same for any formula, given an observation, the action and the next observation.
pub fn step_formula<'g>(formula: &Formula, step: [Value<'g>; 3]) -> Value<'g> {
    let [observation, action, next] = step;
    let (operator, arguments) = match formula {
        Formula::Number(number) => return observation.graph.row(&[*number as f32]),
        Formula::Column(Place::Observation(col)) => return observation.column(*col),
        Formula::Column(Place::Action(col)) => return action.column(*col),
        Formula::Next(Place::Observation(col)) => return next.column(*col),
        Formula::Call(operator, arguments) => (*operator, arguments),
        _ => unreachable!("a bound formula mentions nothing else"),
    };
    let arguments: Vec<Value> = arguments.iter().map(|one| step_formula(one, step)).collect();
    let apply = |name: &str| arguments[0].then(name, &arguments[1..]);
    let is_zero = |value: Value<'g>| value.then("Equal", &[value.graph.row(&[0.0])]);
    let not = |flag: Value<'g>| flag.then("Not", &[]);
    match operator {
        Operator::Or => not(is_zero(arguments[0]).then("And", &[is_zero(arguments[1])])).as_number(),
        Operator::And => not(is_zero(arguments[0]).then("Or", &[is_zero(arguments[1])])).as_number(),
        Operator::Not => is_zero(arguments[0]).as_number(),
        Operator::LessOrEqual => apply("LessOrEqual").as_number(),
        Operator::GreaterOrEqual => apply("GreaterOrEqual").as_number(),
        Operator::Equal => apply("Equal").as_number(),
        Operator::Unequal => not(apply("Equal")).as_number(),
        Operator::Less => apply("Less").as_number(),
        Operator::Greater => apply("Greater").as_number(),
        Operator::Add => apply("Add"),
        Operator::Subtract => apply("Sub"),
        Operator::Multiply => apply("Mul"),
        Operator::Divide => apply("Div"),
        Operator::Power => apply("Pow"),
        Operator::Negate => apply("Neg"),
        Operator::Abs => apply("Abs"),
        Operator::Sqrt => apply("Sqrt"),
        Operator::Exp => apply("Exp"),
        Operator::Log => apply("Log"),
        Operator::Sin => apply("Sin"),
        Operator::Cos => apply("Cos"),
        Operator::Tanh => apply("Tanh"),
        Operator::Min => apply("Min"),
        Operator::Max => apply("Max"),
        Operator::Sum => unreachable!("a sum is a rule of its own"),
    }
}
