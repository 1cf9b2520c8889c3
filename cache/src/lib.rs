//! A content-addressed store for the outputs of stages. It knows nothing of what they compute.
//!
//! A [`Recipe`] says how an output is made, and its hash is the output's key. A [`Store`] maps keys
//! to [`Entry`]s. Only the holder of a key's [`Claim`] may build and publish it.

mod claim;
mod disk;
mod entry;
mod hash;
mod recipe;
mod stamps;
mod store;

pub use claim::Claim;
pub use disk::replace;
pub use entry::{Entry, FORMAT, Report};
pub use hash::Hash;
pub use recipe::Recipe;
pub use store::{History, Lookup, Store};
