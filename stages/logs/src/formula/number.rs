//! What formulas and limits are computed with. They are written once over this trait, so a table's 64-bit
//! cells, a dataset's 32-bit columns and the values of an exported graph all follow the same rules.

use super::Operator;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Not, Sub};

pub trait Number:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    type Flag: Copy + BitAnd<Output = Self::Flag> + BitOr<Output = Self::Flag> + Not<Output = Self::Flag>;

    /// The largest share of a number that one rounding changes it by.
    const ROUNDING: f64;

    /// A number of the same kind as this one.
    fn constant(self, value: f64) -> Self;

    /// `Power`, `Negate` or a named function. One that takes a single argument ignores `other`.
    /// What it makes of NaN depends on the runtime.
    fn function(self, function: Operator, other: Self) -> Self;

    fn floor(self) -> Self;

    /// It is false where either is NaN.
    fn is_at_most(self, other: Self) -> Self::Flag;

    fn is_nan(self) -> Self::Flag;

    fn select(flag: Self::Flag, if_true: Self, if_false: Self) -> Self;

    fn abs(self) -> Self {
        self.function(Operator::Abs, self)
    }

    fn at_least(self, other: Self) -> Self {
        self.function(Operator::Max, other)
    }

    fn at_most(self, other: Self) -> Self {
        self.function(Operator::Min, other)
    }

    /// Whether it lies within `±bound`, which NaN does not.
    fn is_within(self, bound: f64) -> Self::Flag {
        self.abs().is_at_most(self.constant(bound))
    }

    /// Whether it is finite in 32 bits.
    fn is_finite(self) -> Self::Flag {
        self.is_within(f32::MAX.into())
    }
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Number for $float {
            type Flag = bool;

            const ROUNDING: f64 = <$float>::EPSILON as f64 / 2.0;

            fn constant(self, value: f64) -> Self {
                value as Self
            }

            fn function(self, function: Operator, other: Self) -> Self {
                match function {
                    Operator::Power => self.powf(other),
                    Operator::Negate => -self,
                    Operator::Abs => self.abs(),
                    Operator::Sqrt => self.sqrt(),
                    Operator::Exp => self.exp(),
                    Operator::Log => self.ln(),
                    Operator::Sin => self.sin(),
                    Operator::Cos => self.cos(),
                    Operator::Tanh => self.tanh(),
                    Operator::Min => self.min(other),
                    Operator::Max => self.max(other),
                    _ => Self::NAN,
                }
            }

            fn floor(self) -> Self {
                self.floor()
            }

            fn is_at_most(self, other: Self) -> bool {
                self <= other
            }

            fn is_nan(self) -> bool {
                self.is_nan()
            }

            fn select(flag: bool, if_true: Self, if_false: Self) -> Self {
                if flag { if_true } else { if_false }
            }
        }
    )*};
}

floats!(f32, f64);
