//! What the cache holds, how large it is and when it was last used.

use crate::{Entry, Hash, History, Store, disk, seal};
use anyhow::Result;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// An entry, or the checkpoints of a stage that has not finished.
pub struct Holding {
    pub key: Hash,
    pub finished: bool,
    pub used: SystemTime,
    pub(crate) folder: PathBuf,
    /// The size of each file, by its inode, since equal files are stored once.
    pub(crate) sizes: Vec<(u64, u64)>,
}

impl Holding {
    /// `None` if it is no key's folder, or has just gone.
    fn read(folder: PathBuf, finished: bool) -> Option<Self> {
        let size = |(_, path): (String, PathBuf)| {
            let file = path.metadata().ok()?;
            // Where files have no inodes, none is shared.
            let own = || RandomState::new().hash_one(&path);
            Some((gelato_platform::inode(&file).map_or_else(own, |inode| inode.number), file.len()))
        };
        Some(Self {
            key: Hash::parse(folder.file_name()?.to_str()?)?,
            used: folder.metadata().ok().filter(|own| own.is_dir())?.modified().ok()?,
            sizes: disk::files_in(&folder).unwrap_or_default().into_iter().filter_map(size).collect(),
            finished,
            folder,
        })
    }

    /// The bytes that some holdings take together.
    pub fn bytes<'a>(holdings: impl IntoIterator<Item = &'a Self>) -> u64 {
        let files: HashMap<u64, u64> =
            holdings.into_iter().flat_map(|holding| holding.sizes.iter().copied()).collect();
        files.values().sum()
    }
}

impl Store {
    /// Everything that is held, the least recently used first.
    pub fn holdings(&self) -> Result<Vec<Holding>> {
        let mut all = Vec::new();
        for (folder, finished) in [("entries", true), ("work", false)] {
            all.extend(
                disk::list(&self.root.join(folder))?
                    .into_iter()
                    .filter_map(|folder| Holding::read(folder, finished)),
            );
        }
        all.sort_by_key(|holding| holding.used);
        Ok(all)
    }

    /// The record of every entry, whether or not its files are still there. Nothing in them has been checked.
    pub fn records(&self) -> impl Iterator<Item = Entry> {
        let folders =
            ["entries", "records"].map(|name| disk::list(&self.root.join(name)).unwrap_or_default());
        let read =
            |folder: PathBuf| serde_json::from_slice(&std::fs::read(folder.join(seal::RECORD)).ok()?).ok();
        folders.into_iter().flatten().filter_map(read)
    }

    /// The absolute path of each pipeline that has been run, with its history.
    pub fn pipelines(&self) -> Result<Vec<(String, History)>> {
        let read = |path: &PathBuf| {
            let (pipeline, history) = read_history(path)?;
            let pipeline = disk::follow(&self.root.canonicalize().ok()?, pipeline.as_ref());
            Some((pipeline.to_string_lossy().into_owned(), history))
        };
        let mut all: Vec<_> = disk::list(&self.root.join("pipelines"))?.iter().filter_map(read).collect();
        all.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(all)
    }
}

/// Only reasons and listings depend on it, so a record that cannot be read counts as none.
pub(crate) fn read_history(path: &Path) -> Option<(String, History)> {
    #[derive(serde::Deserialize)]
    struct Record {
        pipeline: String,
        stages: History,
    }
    let Record { pipeline, stages } = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
    Some((pipeline, stages))
}
