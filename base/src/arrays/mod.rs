//! Arrays in host memory, and the safetensors files that hold them.

mod file;
mod matrix;
mod orthogonal;
pub mod stats;

pub use file::{Arrays, ArraysWriter, Buffer, read_description};
pub use matrix::Matrix;
pub use orthogonal::orthogonalise;
