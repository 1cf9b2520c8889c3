//! The method: learned dynamics, their geometry, imagined experience, and the algorithms that train a policy.
//!
//! Imports point one way: `algorithms` → `imagine` → `policy` and `geometry` → `model`.

pub mod algorithms;
pub mod geometry;
pub mod imagine;
pub mod model;
pub mod policy;

#[cfg(test)]
mod testing;
