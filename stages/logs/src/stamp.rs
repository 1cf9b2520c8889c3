//! What tells that two rows were logged at one moment.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// Where and when a table's step was logged.
#[derive(Clone, Copy)]
pub struct Stamp {
    /// A digest of its time, its environment and its episode.
    pub moment: u64,
    /// Its row's line, and how many lines that takes.
    pub lines: (usize, usize),
}

pub(super) fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// Whether two stretches are of one log, if the `same` values stand at that many of their `shared` moments. A few
/// may have been revised. Units that were logged side by side, and runs that each count from 0, share only moments.
pub(super) fn is_one_log(same: usize, shared: usize) -> bool {
    10 * same >= 9 * shared
}
