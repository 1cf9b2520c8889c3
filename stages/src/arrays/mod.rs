//! Arrays in host memory, and the safetensors files that hold them.

mod file;
mod matrix;
pub mod stats;

pub use file::{Arrays, ArraysWriter, Buffer};
pub use matrix::Matrix;
