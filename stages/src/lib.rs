//! The stage kinds of gelato, and the method under them.
//!
//! Imports point one way: `kinds` → `agent` → `geometry` and `envs` → `model` → `data` → `nn` and
//! `sampling` → `arrays` and `settings`.

pub mod agent;
pub mod arrays;
pub mod data;
pub mod envs;
pub mod geometry;
pub mod model;
pub mod nn;
pub mod sampling;
pub mod settings;

#[cfg(test)]
mod testing;
