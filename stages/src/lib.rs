//! The stage kinds of gelato, and the method under them.
//!
//! Imports point one way: `export` and `score` → `kinds` → `agent` and `figures` → `geometry` and `envs`
//! → `model` → `data` → `nn` and `sampling` → `arrays` and `settings`.

pub mod agent;
pub mod arrays;
pub mod data;
pub mod envs;
pub mod export;
pub mod figures;
pub mod geometry;
pub mod kinds;
pub mod model;
pub mod nn;
pub mod sampling;
pub mod score;
pub mod settings;

/// A hash of this crate's source.
pub const SOURCE: &str = env!("GELATO_SOURCE");

#[cfg(test)]
mod testing;
