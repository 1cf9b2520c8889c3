//! The value of a formula.
//!
//! Numbers mean what was typed or logged, though binary floats hold 21.3 only roughly. So a running error analysis
//! bounds what rounding has done to each side of a comparison, and sides that are no further apart are equal.
//! `temp - setpoint >= 0.3` then holds at 21.3 and 21, in 32 bits as in 64, however a runtime orders its sums.

use super::Operator::{self, *};
use super::{Expression, Number};

/// A computed value, and how far rounding may have taken it from the exact one.
#[derive(Clone, Copy)]
pub struct Rounded<N> {
    pub value: N,
    pub error: N,
}

impl<C> Expression<C> {
    /// Its value, given that of each mention of a column. What is true is 1, and what is false is 0. It is NaN
    /// wherever any part of it is. `like` is any number of the kind to compute with.
    pub fn compute<N: Number>(&self, like: N, of_mention: &impl Fn(&Self) -> N) -> N {
        match self {
            Self::Number(value) => like.constant(*value),
            Self::Word(_) => like.constant(f64::NAN),
            Self::Call(operator, sides) if operator.compares() && !sides.iter().all(Self::is_plain) => {
                let [a, b] = [0, 1].map(|side| sides[side].rounded(like, of_mention));
                apply(*operator, a.value, b.value, Some(a.error + b.error))
            }
            Self::Call(operator, arguments) => {
                let a = arguments[0].compute(like, of_mention);
                apply(*operator, a, arguments.get(1).map_or(a, |b| b.compute(like, of_mention)), None)
            }
            mention => of_mention(mention),
        }
    }

    /// The same, with its error.
    pub fn rounded<N: Number>(&self, like: N, of_mention: &impl Fn(&Self) -> N) -> Rounded<N> {
        let zero = like.constant(0.0);
        let (value, error) = match self {
            Self::Number(value) => {
                let is_exact = value.fract() == 0.0 && value.abs() * N::ROUNDING <= 1.0;
                let error = if is_exact { zero } else { like.constant(value.abs() * N::ROUNDING) };
                (like.constant(*value), error)
            }
            Self::Call(operator, _) if operator.is_logical() => (self.compute(like, of_mention), zero),
            Self::Call(operator, arguments) => {
                let a = arguments[0].rounded(like, of_mention);
                let b = arguments.get(1).map_or(a, |b| b.rounded(like, of_mention));
                let value = apply(*operator, a.value, b.value, None);
                (value, error_of(*operator, a, b, value))
            }
            // A whole number is stored exactly.
            _ => {
                let value = self.compute(like, of_mention);
                (value, (value.abs() * like.constant(N::ROUNDING)).at_most(value - value.floor()))
            }
        };
        Rounded { value, error: N::select(value.is_finite() & error.is_finite(), error, zero) }
    }

    /// Whether it is a number or a column. Two such are rounded alike, and so are compared as they are.
    fn is_plain(&self) -> bool {
        match self {
            Self::Call(operator, arguments) => matches!(operator, Negate | Abs) && arguments[0].is_plain(),
            _ => true,
        }
    }
}

/// Sides that are within `tolerance` of each other are equal.
fn apply<N: Number>(operator: Operator, a: N, b: N, tolerance: Option<N>) -> N {
    let number = |flag| N::select(flag, a.constant(1.0), a.constant(0.0));
    let is_zero = |x: N| x.is_within(0.0);
    let at_most = |x: N, y: N| x.is_at_most(tolerance.map_or(y, |tolerance| y + tolerance));
    let result = match operator {
        Add => return a + b,
        Subtract => return a - b,
        Negate | Abs => return a.function(operator, b),
        Multiply => a * b,
        Divide => a / b,
        Or => number(!(is_zero(a) & is_zero(b))),
        And => number(!(is_zero(a) | is_zero(b))),
        Not => number(is_zero(a)),
        LessOrEqual => number(at_most(a, b)),
        GreaterOrEqual => number(at_most(b, a)),
        Less => number(!at_most(b, a)),
        Greater => number(!at_most(a, b)),
        Equal => number(at_most(a, b) & at_most(b, a)),
        Unequal => number(!(at_most(a, b) & at_most(b, a))),
        _ => a.function(operator, b),
    };
    // A comparison would hide a NaN, and so would `min`, `tanh` or a product with 0 in some runtimes.
    N::select(a.is_nan() | b.is_nan(), a.constant(f64::NAN), result)
}

/// The error of `result` to first order: what it inherits from its arguments, and its own roundings.
fn error_of<N: Number>(operator: Operator, a: Rounded<N>, b: Rounded<N>, result: N) -> N {
    let (size, of) = (result.abs(), |function, x: N| x.function(function, x));
    let (inherited, roundings) = match operator {
        Negate | Abs => return a.error,
        Min | Max => {
            let reach = |x: Rounded<N>| x.error - (x.value - result).abs();
            return reach(a).at_least(reach(b));
        }
        Add | Subtract => (a.error + b.error, 1.0),
        Multiply => (a.error * b.value.abs() + b.error * a.value.abs(), 1.0),
        // Runtimes multiply by the reciprocal, and approximate the functions.
        Divide => ((a.error + b.error * size) / b.value.abs(), 2.0),
        Power => {
            let base = a.value.abs();
            (size * (a.error * b.value.abs() / base + b.error * of(Log, base).abs()), 4.0)
        }
        Sqrt => (a.error / of(Sqrt, a.value + a.error), 2.0),
        Exp => (a.error * size, 4.0),
        Log => (a.error / a.value, 4.0),
        _ => (a.error, 16.0),
    };
    inherited + size * size.constant(roundings * N::ROUNDING)
}
