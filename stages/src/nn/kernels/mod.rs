//! Fused operations. Each is written twice: in plain burn operations, which any device runs and
//! which the tests take as the truth, and as a loop over memory for the default CPU backend.

mod dense;
mod fuse;
mod norm;
mod pointwise;
mod product;
mod simd;
#[cfg(test)]
mod tests;
mod update;

pub use dense::dense;
pub use norm::dense_norm_relu;
pub use pointwise::{exp, silu, softplus, tanh};
pub use simd::vectorised;
pub use update::{AdamStep, blend, clip_norm};
