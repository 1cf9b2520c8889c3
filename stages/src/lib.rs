//! The stage kinds of gelato, and the method under them.
//!
//! Imports point one way: `export`, `review` and `score` → `kinds` → `learn` and `figures` → `evaluate` and `program` →
//! `imagine` → `policy`, `geometry`, `diagnose` and `envs` → `model` → `data` → `nn` and `sampling` →
//! `arrays`, `settings` and `memory` → `error`.

pub mod arrays;
pub mod data;
pub mod diagnose;
pub mod envs;
pub mod error;
pub mod evaluate;
pub mod export;
pub mod figures;
pub mod geometry;
pub mod imagine;
pub mod kinds;
pub mod learn;
pub mod memory;
pub mod model;
pub mod nn;
pub mod policy;
pub mod program;
pub mod review;
pub mod sampling;
pub mod score;
pub mod settings;

/// A hash of this crate's source.
pub const SOURCE: &str = env!("GELATO_SOURCE");

#[cfg(test)]
mod testing;
