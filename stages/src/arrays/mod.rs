//! Arrays in host memory, and the safetensors files that hold them.

mod file;
mod matrix;
mod orthogonal;
pub mod stats;

pub use file::{Arrays, ArraysWriter, Buffer};
pub use matrix::Matrix;
pub use orthogonal::orthogonalise;
