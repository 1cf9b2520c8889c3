//! Telling a file's format, and naming the file in whatever goes wrong with it.

use crate::error::hinted;
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::io::Read;
use std::path::Path;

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
        ensure!(!start.is_empty(), hinted("the file is empty", "copy, download or export it again"));
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        Ok(match (&start[..], &extension[..]) {
            (_, "xlsx" | "xls" | "ods") => bail!(hinted("it is a spreadsheet", "save it as CSV")),
            (_, "pkl" | "pickle") => bail!(hinted(
                "pickles are not read, since they can run code",
                "save the arrays with `numpy.savez`"
            )),
            ([0x1f, 0x8b, ..], _) => bail!(hinted("it is compressed with gzip", "decompress it first")),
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
        .unwrap_or_else(|_| Err(anyhow!(hinted("the file is damaged", "copy, download or export it again"))))
        .with_context(|| format!("cannot read `{}`", path.display()))
}
