//! The kinds of stage, and what is made of their outputs: exports, scores and pictures.

pub mod export;
pub mod kinds;
pub mod pictures;
pub mod score;

/// A hash of the source of this crate and of those that compute for it.
pub const SOURCE: &str = env!("GELATO_SOURCE");
