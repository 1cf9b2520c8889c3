//! A content-addressed store for the outputs of stages. It knows nothing of what they compute.
//!
//! A [`Recipe`] says how an output is made, and its hash is the output's key. A [`Store`] maps keys
//! to [`Entry`]s. Only the holder of a key's [`Claim`] may build and publish it.

mod claim;
mod collect;
mod disk;
mod entry;
mod hash;
mod inventory;
mod pins;
mod recipe;
mod remote;
mod runs;
mod seal;
mod stamps;
mod store;

pub use claim::Claim;
pub use collect::{Collection, Limits};
pub use disk::{clear, list, replace};
pub use entry::{Entry, FORMAT, Report};
pub use hash::Hash;
pub use inventory::Holding;
pub use recipe::Recipe;
pub use remote::{Address, AwsConfiguration, Damaged, Haste, Pushed, Remote, Stopped, Unwritable};
pub use runs::RunRecord;
pub use store::{History, Lookup, NewerFormat, Store};
