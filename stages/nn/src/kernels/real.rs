//! The numbers that a [`Formula`](super::Formula) is computed in: tensors, floats, and floats with derivatives.

use super::simd;
use burn::tensor::{Tensor, activation};
use std::ops::{Add, Div, Mul, Neg, Sub};

pub trait Real:
    Clone
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f32, Output = Self>
    + Sub<f32, Output = Self>
    + Mul<f32, Output = Self>
{
    fn exp(self) -> Self;
    fn ln(self) -> Self;
    fn tanh(self) -> Self;
    /// `1 / (1 + e⁻ˣ)`
    fn sigmoid(self) -> Self;
    /// `ln(1 + eˣ)`
    fn softplus(self) -> Self;
    /// The same number, through which no gradient passes.
    fn fixed(self) -> Self;

    #[inline(always)]
    fn square(self) -> Self {
        self.clone() * self
    }
}

impl Real for Tensor<2> {
    fn exp(self) -> Self {
        Tensor::exp(self)
    }

    fn ln(self) -> Self {
        self.log()
    }

    fn tanh(self) -> Self {
        Tensor::tanh(self)
    }

    fn sigmoid(self) -> Self {
        activation::sigmoid(self)
    }

    fn softplus(self) -> Self {
        -activation::log_sigmoid(-self)
    }

    fn fixed(self) -> Self {
        self.detach()
    }
}

/// A value, and its derivatives by `N` inputs. With none, it is a plain float.
#[derive(Clone, Copy)]
pub(super) struct Dual<const N: usize> {
    pub value: f32,
    pub slopes: [f32; N],
}

impl<const N: usize> Dual<N> {
    /// The chain rule, for a function of this number that has this `value` and `slope`.
    #[inline(always)]
    fn through(mut self, value: f32, slope: f32) -> Self {
        for own in &mut self.slopes {
            *own *= slope;
        }
        Self { value, ..self }
    }

    /// The same, for a function of this number and another.
    #[inline(always)]
    fn with(mut self, other: Self, value: f32, slopes: [f32; 2]) -> Self {
        for i in 0..N {
            self.slopes[i] = self.slopes[i] * slopes[0] + other.slopes[i] * slopes[1];
        }
        Self { value, ..self }
    }
}

macro_rules! operator {
    ($name:ident<$other:ty>::$method:ident = |$a:ident, $b:ident| $result:expr) => {
        impl<const N: usize> $name<$other> for Dual<N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, $b: $other) -> Self {
                let $a = self;
                $result
            }
        }
    };
}

operator!(Add<Self>::add = |a, b| a.with(b, a.value + b.value, [1.0, 1.0]));
operator!(Sub<Self>::sub = |a, b| a.with(b, a.value - b.value, [1.0, -1.0]));
operator!(Mul<Self>::mul = |a, b| a.with(b, a.value * b.value, [b.value, a.value]));
operator!(Div<Self>::div = |a, b| a.with(b, a.value / b.value, [1.0 / b.value, -a.value / b.value / b.value]));
operator!(Add<f32>::add = |a, b| a.through(a.value + b, 1.0));
operator!(Sub<f32>::sub = |a, b| a.through(a.value - b, 1.0));
operator!(Mul<f32>::mul = |a, b| a.through(a.value * b, b));

impl<const N: usize> Neg for Dual<N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.through(-self.value, -1.0)
    }
}

impl<const N: usize> Real for Dual<N> {
    #[inline(always)]
    fn exp(self) -> Self {
        let value = simd::exp(self.value);
        self.through(value, value)
    }

    #[inline(always)]
    fn ln(self) -> Self {
        self.through(simd::ln(self.value), 1.0 / self.value)
    }

    #[inline(always)]
    fn tanh(self) -> Self {
        let value = 1.0 - 2.0 / (simd::exp(2.0 * self.value) + 1.0);
        self.through(value, 1.0 - value * value)
    }

    #[inline(always)]
    fn sigmoid(self) -> Self {
        let value = simd::sigmoid(self.value);
        self.through(value, value * (1.0 - value))
    }

    #[inline(always)]
    fn softplus(self) -> Self {
        let (x, small) = (self.value, simd::exp(-self.value.abs()));
        self.through(simd::relu(x) + simd::ln_1p(small), (if x < 0.0 { small } else { 1.0 }) / (1.0 + small))
    }

    #[inline(always)]
    fn fixed(self) -> Self {
        Self { slopes: [0.0; N], ..self }
    }
}
