//! Readers of users' files.

mod archive;
mod flat;
mod hdf5;

use super::{Logs, Spec};
use anyhow::{Context, Result};
use std::path::Path;

/// What a reader is told beside the file.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where episodes are cut in a file that marks no timeouts.
    pub step_limit: Option<usize>,
}

/// What a file held.
pub struct Loaded {
    pub logs: Logs,
    pub spec: Spec,
    /// The file's layout, in words.
    pub layout: &'static str,
    /// What the user should know of how it was read.
    pub notes: Vec<String>,
}

/// The shapes in a file, from its header.
pub fn peek(path: &Path) -> Result<Spec> {
    flat::spec(&hdf5::Hdf5::open(path)?)
}

pub fn read(path: &Path, options: &Options) -> Result<Loaded> {
    hdf5::Hdf5::open(path)
        .and_then(|file| flat::read(&file, options))
        .with_context(|| format!("cannot read `{}`", path.display()))
}
