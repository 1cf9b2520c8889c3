//! Fused operations. Each is written twice: in plain burn operations, which any device runs and
//! which the tests take as the truth, and as a loop over memory for the default CPU backend.

mod columns;
mod dense;
mod formula;
mod fuse;
mod network;
mod norm;
mod product;
mod real;
mod simd;
#[cfg(test)]
mod tests;
mod update;

pub use columns::columns;
pub use dense::{Activation, weighted_sum};
pub use formula::{Formula, elementwise, exp, softplus, squared_gap, tanh};
pub use network::{Layer, gradients, network};
pub use product::Precision;
pub use real::Real;
pub use simd::vectorised;
pub use update::{AdamStep, adam_pace, blend, clip_norm};
