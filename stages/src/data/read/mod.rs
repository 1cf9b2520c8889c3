//! Readers of users' files.

mod archive;
mod d3rlpy;
mod flat;
mod hdf5;
pub mod minari;
mod npz;
mod number;

use super::format::{Format, guarded};
use super::table::{self, TableOptions};
use super::{Loaded, Spec};
use crate::error::hinted;
use anyhow::{Result, bail};
use archive::Archive;
use std::path::Path;

/// What a reader is told beside the file.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where episodes are cut in a file that marks no timeouts.
    pub step_limit: Option<usize>,
    /// Whether the file may lack rewards.
    pub ignore_rewards: bool,
    pub table: TableOptions,
}

fn archive(path: &Path, format: Format) -> Result<Box<dyn Archive>> {
    Ok(if format == Format::Npz {
        Box::new(npz::Npz::open(path)?)
    } else {
        Box::new(hdf5::Hdf5::open(path)?)
    })
}

/// Whether it is a file of named columns. One that cannot be read is not.
pub fn is_table(path: &Path) -> bool {
    Format::of(path).is_ok_and(Format::is_table)
}

/// The shapes in a file, from its header or its first rows.
pub fn peek(path: &Path, options: &Options) -> Result<Spec> {
    guarded(path, || match Format::of(path)? {
        Format::Minari => minari::Metadata::read(path)?.spec(),
        format if format.is_table() => {
            Ok(table::read(path, format, &options.table, None, table::SAMPLE_ROWS)?.spec)
        }
        format => match archive(path, format)? {
            file if d3rlpy::recognises(&*file) => d3rlpy::spec(&*file),
            file => flat::spec(&*file),
        },
    })
}

pub fn read(path: &Path, options: &Options) -> Result<Loaded> {
    guarded(path, || match Format::of(path)? {
        Format::Minari => minari::read(path),
        format if format.is_table() => {
            table::read(path, format, &options.table, options.step_limit, usize::MAX)
        }
        format => match archive(path, format)? {
            file if d3rlpy::recognises(&*file) => d3rlpy::read(&*file),
            file if file.find(&["episode_0"]).is_some() => {
                bail!(hinted("it is part of a Minari dataset", "name the folder that holds `data`"))
            }
            file => flat::read(&*file, options),
        },
    })
}
