//! Telling a file's format, and naming the file in whatever goes wrong with it.

use anyhow::{Context, Result, anyhow, bail, ensure};
use gelato_base::error::hinted;
use std::io::Read;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Minari,
    Hdf5,
    Npz,
    /// gelato's own `dataset.safetensors`.
    Stored,
    Parquet,
    Workbook,
    Text,
    Gzip,
    Zip,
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
            (_, "pkl" | "pickle") => bail!(hinted(
                "pickles are not read, since they can run code",
                "save the arrays with `numpy.savez`"
            )),
            (_, "safetensors") => Self::Stored,
            ([0x1f, 0x8b, ..], _) => Self::Gzip,
            (
                [b'B', b'Z', b'h', b'1'..=b'9']
                | [0xfd, b'7', b'z', b'X']
                | [0x28, 0xb5, 0x2f, 0xfd]
                | [b'7', b'z', 0xbc, 0xaf],
                _,
            ) => {
                bail!(hinted("it is compressed, and not with gzip or zip", "unpack it first"))
            }
            (b"\xd0\xcf\x11\xe0", _) => Self::Workbook,
            (b"\x89HDF", _) => Self::Hdf5,
            (b"PK\x03\x04", _) => Self::of_zip(path, &extension),
            (b"PAR1", _) | (_, "parquet" | "pq") => Self::Parquet,
            (_, "h5" | "hdf5" | "hdf") => Self::Hdf5,
            (_, "npz") => Self::Npz,
            _ => Self::Text,
        })
    }

    /// NumPy's files and workbooks are zips too.
    fn of_zip(path: &Path, extension: &str) -> Self {
        let zip = std::fs::File::open(path).ok().and_then(|file| zip::ZipArchive::new(file).ok());
        let has = |test: fn(&str) -> bool| {
            zip.iter().flat_map(|zip| zip.file_names()).flatten().any(|name| test(&name))
        };
        if extension == "npz" || has(|name| name.ends_with(".npy")) {
            Self::Npz
        } else if extension.starts_with("xls")
            || has(|name| name.starts_with("xl/workbook") || name == "content.xml")
        {
            Self::Workbook
        } else {
            Self::Zip
        }
    }

    pub fn is_table(self) -> bool {
        matches!(self, Self::Parquet | Self::Workbook | Self::Text)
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
