//! The plain files behind a path: a gzip's content, a zip's members, or what comes through a pipe.

use crate::format::{Format, guarded};
use crate::limits;
use anyhow::{Context, Result, ensure};
use gelato_base::error::hinted;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// Beside a member with one of these endings, the others are remarks, such as a licence.
const DATA: [&str; 10] = ["csv", "tsv", "xlsx", "xls", "ods", "parquet", "npz", "h5", "hdf5", "dat"];

pub struct Member {
    pub path: PathBuf,
    /// Its name in a zip.
    pub name: Option<String>,
}

/// The files last as long as this does.
pub struct Unpacked {
    pub members: Vec<Member>,
    /// The members of a zip that are not read.
    pub ignored: Vec<String>,
    _folder: Option<TempDir>,
}

/// Whether a file is one that macOS or Office leaves beside the user's own.
pub(super) fn is_hidden(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') || name.starts_with("~$")
}

/// With `most` bytes, only so many of the first member are unpacked.
pub fn unpack(path: &Path, most: Option<u64>) -> Result<Unpacked> {
    guarded(path, || {
        let is_pipe = !path.is_dir() && !path.metadata()?.is_file();
        if !is_pipe && !matches!(Format::of(path)?, Format::Gzip | Format::Zip) {
            let members = vec![Member { path: path.to_owned(), name: None }];
            return Ok(Unpacked { members, ignored: Vec::new(), _folder: None });
        }
        let folder = tempfile::tempdir()?;
        let mut copier = Copier { folder: folder.path(), most, room: limits::MAX_TEXT_BYTES, files: 0 };
        let packed = if is_pipe { copier.copy(&mut File::open(path)?, path)? } else { path.to_owned() };
        let (members, ignored) = match Format::of(&packed)? {
            Format::Zip => copier.members(&packed)?,
            Format::Gzip => {
                let mut content = flate2::read::MultiGzDecoder::new(File::open(&packed)?);
                (
                    vec![Member { path: copier.copy(&mut content, &path.with_extension(""))?, name: None }],
                    Vec::new(),
                )
            }
            _ => (vec![Member { path: packed, name: None }], Vec::new()),
        };
        Ok(Unpacked { members, ignored, _folder: Some(folder) })
    })
}

struct Copier<'a> {
    folder: &'a Path,
    most: Option<u64>,
    /// The bytes that may still be written.
    room: u64,
    files: usize,
}

impl Copier<'_> {
    /// The copy has the ending of `like`.
    fn copy(&mut self, content: &mut dyn Read, like: &Path) -> Result<PathBuf> {
        self.files += 1;
        let path =
            self.folder.join(self.files.to_string()).with_extension(like.extension().unwrap_or_default());
        let written =
            std::io::copy(&mut content.take(self.most.unwrap_or(self.room + 1)), &mut File::create(&path)?)
                .context(hinted(
                "it cannot be unpacked",
                "copy it again if it is damaged, or set `TMPDIR` to a folder with room",
            ))?;
        self.room = self.room.checked_sub(written).with_context(too_large)?;
        Ok(path)
    }

    fn members(&mut self, path: &Path) -> Result<(Vec<Member>, Vec<String>)> {
        let mut zip = zip::ZipArchive::new(File::open(path)?)
            .context(hinted("it is not a whole zip file", "copy or download it again"))?;
        ensure!(zip.decompressed_size().unwrap_or(0) <= self.room.into(), too_large());
        let mut names: Vec<String> =
            zip.file_names().map(|name| Ok(name?.into_owned())).collect::<Result<_>>()?;
        names.retain(|name| !name.ends_with('/') && !is_hidden(name.as_ref()));
        alphanumeric_sort::sort_str_slice(&mut names);
        let is_data = |name: &String| {
            name.rsplit_once('.').is_some_and(|(_, ending)| DATA.contains(&&ending.to_lowercase()[..]))
        };
        let has_data = names.iter().any(is_data);
        let (mut names, ignored): (Vec<_>, Vec<_>) =
            names.into_iter().partition(|name| !has_data || is_data(name));
        ensure!(!names.is_empty(), "the zip holds no files");
        names.truncate(if self.most.is_some() { 1 } else { usize::MAX });
        let mut member = |name: String| {
            let path = self.copy(
                &mut zip.by_name(&name).with_context(|| format!("cannot open `{name}`"))?,
                name.as_ref(),
            )?;
            Ok(Member { path, name: Some(name) })
        };
        Ok((names.into_iter().map(&mut member).collect::<Result<_>>()?, ignored))
    }
}

fn too_large() -> gelato_base::error::Hinted {
    hinted(
        format!("it unpacks to more than {} bytes, which is the limit", limits::MAX_TEXT_BYTES),
        "save it as Parquet",
    )
}

impl Member {
    /// Does something with its file, and names in any error the `packed` one that the user knows.
    pub fn with<T>(&self, packed: &Path, work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let known = self.name.iter().fold(packed.to_owned(), |path, name| path.join(name));
        guarded(&known, || work(&self.path))
    }
}
