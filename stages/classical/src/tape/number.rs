//! Arithmetic on a tape, so that the goal's formulas and limits are computed there by their own code.

use super::{Lanes, Node, Var};
use gelato_logs::formula::{Number, Operator};
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Not, Sub};

impl<'t> Var<'t> {
    /// A function of it that has these values and slopes. A slope that is not finite counts as 0.
    fn mapped(self, value: impl Fn(f32) -> f32, slope: impl Fn(f32, f32) -> f32) -> Self {
        let own = self.value();
        let value = Lanes::of(|lane| value(own.0[lane]));
        let slope = Lanes::of(|lane| slope(own.0[lane], value.0[lane]));
        let slope =
            self.tape.given(Lanes::of(|lane| if slope.0[lane].is_finite() { slope.0[lane] } else { 0.0 }));
        self.tape.push(value, Node::Function(self.place, slope.place))
    }

    fn compared(self, other: Self, holds: impl Fn(f32, f32) -> bool) -> Flag {
        let [a, b] = [self.value(), other.value()];
        Flag(Lanes::of(|lane| if holds(a.0[lane], b.0[lane]) { 1.0 } else { 0.0 }))
    }

    fn power(self, exponent: Self) -> Self {
        let all = exponent.value().0;
        match all[0] {
            first if all.iter().any(|&own| own != first) => {
                (self.function(Operator::Log, self) * exponent).function(Operator::Exp, self)
            }
            2.0 => self * self,
            power => self.mapped(|x| x.powf(power), |x, value| power * value / x),
        }
    }

    pub fn clamped(self, low: f32, high: f32) -> Self {
        self.mapped(|x| x.clamp(low, high), |x, value| if x == value { 1.0 } else { 0.0 })
    }
}

impl Add for Var<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.tape.sum(0.0, [(self, 1.0), (other, 1.0)])
    }
}

impl Sub for Var<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.tape.sum(0.0, [(self, 1.0), (other, -1.0)])
    }
}

impl Mul for Var<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let [a, b] = [self.value(), other.value()];
        self.tape.push(Lanes::of(|lane| a.0[lane] * b.0[lane]), Node::Product(self.place, other.place))
    }
}

impl Div for Var<'_> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        self.mul(other.mapped(f32::recip, |_, value| -value * value))
    }
}

/// 1 in each episode where it holds, and else 0.
#[derive(Clone, Copy)]
pub struct Flag(Lanes);

impl BitAnd for Flag {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(Lanes::of(|lane| self.0.0[lane].min(other.0.0[lane])))
    }
}

impl BitOr for Flag {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(Lanes::of(|lane| self.0.0[lane].max(other.0.0[lane])))
    }
}

impl Not for Flag {
    type Output = Self;

    fn not(self) -> Self {
        Self(Lanes::of(|lane| 1.0 - self.0.0[lane]))
    }
}

impl Number for Var<'_> {
    type Flag = Flag;

    const ROUNDING: f64 = f32::ROUNDING;

    fn constant(self, value: f64) -> Self {
        self.tape.number(value as f32)
    }

    fn function(self, function: Operator, other: Self) -> Self {
        match function {
            Operator::Power => self.power(other),
            Operator::Negate => self.tape.sum(0.0, [(self, -1.0)]),
            Operator::Abs => self.mapped(f32::abs, |x, _| if x == 0.0 { 0.0 } else { 1f32.copysign(x) }),
            Operator::Sqrt => self.mapped(f32::sqrt, |_, value| 0.5 / value),
            Operator::Exp => self.mapped(f32::exp, |_, value| value),
            Operator::Log => self.mapped(f32::ln, |x, _| x.recip()),
            Operator::Sin => self.mapped(f32::sin, |x, _| x.cos()),
            Operator::Cos => self.mapped(f32::cos, |x, _| -x.sin()),
            Operator::Tanh => self.mapped(f32::tanh, |_, value| 1.0 - value * value),
            Operator::Min => Self::select(self.is_at_most(other), self, other),
            Operator::Max => Self::select(other.is_at_most(self), self, other),
            _ => self.constant(f64::NAN),
        }
    }

    /// It serves only to bound a rounding error, as in `x - floor(x)`, and that must have no slope.
    fn floor(self) -> Self {
        self.mapped(f32::floor, |_, _| 1.0)
    }

    fn is_at_most(self, other: Self) -> Flag {
        self.compared(other, |a, b| a <= b)
    }

    fn is_nan(self) -> Flag {
        self.compared(self, |a, _| a.is_nan())
    }

    fn is_within(self, bound: f64) -> Flag {
        self.compared(self, |a, _| a.abs() <= bound as f32)
    }

    fn select(Flag(flag): Flag, if_true: Self, if_false: Self) -> Self {
        match flag.0.iter().filter(|&&own| own != 0.0).count() {
            0 => if_false,
            super::LANES => if_true,
            _ => {
                let ([a, b], tape) = ([if_true.value(), if_false.value()], if_true.tape);
                let value = Lanes::of(|lane| if flag.0[lane] != 0.0 { a.0[lane] } else { b.0[lane] });
                tape.push(value, Node::Select(tape.given(flag).place, if_true.place, if_false.place))
            }
        }
    }
}
