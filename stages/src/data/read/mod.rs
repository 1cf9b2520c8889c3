//! Readers of users' files.

mod archive;
pub(super) mod arrow;
mod d3rlpy;
mod flat;
mod hdf5;
pub mod minari;
mod npz;
mod number;

use super::table::{self, TableOptions};
use super::{Logs, SimulatorStates, Spec};
use anyhow::{Context, Result, anyhow, bail, ensure};
use archive::Archive;
use std::io::Read;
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

/// What a file held.
pub struct Loaded {
    pub logs: Logs,
    pub spec: Spec,
    /// The file's layout, in words.
    pub layout: &'static str,
    /// What the user should know of how it was read.
    pub notes: Vec<String>,
    /// The names of the observations' and the actions' columns, in a table.
    pub names: Option<[Vec<String>; 2]>,
    pub unused_columns: Vec<String>,
    pub missing_cells: usize,
    /// Whether each row of a table became a step.
    pub is_step: Option<Vec<bool>>,
    pub simulator_states: Option<SimulatorStates>,
}

impl Loaded {
    pub fn new(logs: Logs, spec: Spec, layout: &'static str) -> Self {
        Self {
            logs,
            spec,
            layout,
            notes: Vec::new(),
            names: None,
            unused_columns: Vec::new(),
            missing_cells: 0,
            is_step: None,
            simulator_states: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Minari,
    Hdf5,
    Npz,
    Parquet,
    Text,
}

impl Format {
    /// By the file's first bytes, and else by its extension, so that a damaged file is reported as
    /// what it was meant to be.
    pub fn of(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Ok(Self::Minari);
        }
        let mut start = Vec::new();
        std::fs::File::open(path)?.take(4).read_to_end(&mut start)?;
        ensure!(!start.is_empty(), "the file is empty\nhint: copy, download or export it again");
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        Ok(match (&start[..], &extension[..]) {
            (_, "xlsx" | "xls" | "ods") => bail!("it is a spreadsheet\nhint: save it as CSV"),
            (_, "pkl" | "pickle") => bail!(
                "pickles are not read, since they can run code\nhint: save the arrays with `numpy.savez`"
            ),
            ([0x1f, 0x8b, ..], _) => bail!("it is compressed with gzip\nhint: decompress it first"),
            (b"\x89HDF", _) => Self::Hdf5,
            (b"PK\x03\x04", _) => Self::Npz,
            (b"PAR1", _) | (_, "parquet" | "pq") => Self::Parquet,
            (_, "h5" | "hdf5" | "hdf") => Self::Hdf5,
            (_, "npz") => Self::Npz,
            _ => Self::Text,
        })
    }

    pub fn is_table(self) -> bool {
        matches!(self, Self::Parquet | Self::Text)
    }
}

fn archive(path: &Path, format: Format) -> Result<Box<dyn Archive>> {
    Ok(if format == Format::Npz {
        Box::new(npz::Npz::open(path)?)
    } else {
        Box::new(hdf5::Hdf5::open(path)?)
    })
}

/// The shapes in a file, from its header or its first rows.
pub fn peek(path: &Path, options: &Options) -> Result<Spec> {
    guarded(path, || match Format::of(path)? {
        Format::Minari => minari::Metadata::read(path)?.spec(),
        format if format.is_table() => Ok(table::read(path, format, options, table::SAMPLE_ROWS)?.spec),
        format => match archive(path, format)? {
            file if d3rlpy::recognises(&*file) => d3rlpy::spec(&*file),
            file => flat::spec(&*file),
        },
    })
}

pub fn read(path: &Path, options: &Options) -> Result<Loaded> {
    guarded(path, || match Format::of(path)? {
        Format::Minari => minari::read(path),
        format if format.is_table() => table::read(path, format, options, usize::MAX),
        format => match archive(path, format)? {
            file if d3rlpy::recognises(&*file) => d3rlpy::read(&*file),
            file if file.find(&["episode_0"]).is_some() => {
                bail!("it is part of a Minari dataset\nhint: name the folder that holds `data`")
            }
            file => flat::read(&*file, options),
        },
    })
}

thread_local! {
    static READING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Names the file in any error. The Arrow and Parquet libraries panic on some damaged files, which
/// to a user is one more way for a file to be bad.
pub(super) fn guarded<T>(path: &Path, read: impl FnOnce() -> Result<T>) -> Result<T> {
    static QUIET: std::sync::Once = std::sync::Once::new();
    QUIET.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            let ours = panic.location().is_some_and(|place| Path::new(place.file()).starts_with("stages"));
            if ours || !READING.get() {
                report(panic);
            }
        }));
    });
    READING.set(true);
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(read));
    READING.set(false);
    result
        .unwrap_or_else(|_| Err(anyhow!("the file is damaged\nhint: copy, download or export it again")))
        .with_context(|| format!("cannot read `{}`", path.display()))
}
