//! Remembers each file's hash by its inode, size, mtime and ctime, so that planning reads no data.
//! Programs can set a file's mtime back, but not its ctime.

use crate::Hash;
use gelato_platform::inode;
use serde::{Deserialize, Serialize};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

/// A file changed this recently could change again within one tick of the file system's clock.
const SETTLING_SECONDS: i64 = 2;

#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

pub struct Stamps {
    pub folder: PathBuf,
    pub writable: bool,
}

impl Stamps {
    /// Where a file's stamp is kept, and what it is now. A file with no inode has none.
    fn stamp(&self, file: &Metadata) -> Option<(PathBuf, Stamp)> {
        let inode = inode(file)?;
        let stamp = Stamp { size: file.len(), modified: inode.modified, changed: inode.changed };
        Some((self.folder.join(format!("{}-{}", inode.device, inode.number)), stamp))
    }

    fn recall(&self, file: &Metadata) -> Option<Hash> {
        let (place, present) = self.stamp(file)?;
        let (stamp, hash): (Stamp, Hash) = serde_json::from_slice(&fs::read(place).ok()?).ok()?;
        (stamp == present).then_some(hash)
    }

    /// The file's hash, read from the file only if it has changed.
    pub fn hash(&self, path: &Path) -> io::Result<Hash> {
        self.recall(&fs::metadata(path)?).map_or_else(|| self.hash_afresh(path), Ok)
    }

    /// The file's hash, read from the file. It corrects whatever was remembered.
    pub fn hash_afresh(&self, path: &Path) -> io::Result<Hash> {
        let file = fs::metadata(path)?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |age| age.as_secs() as i64);
        let hash = Hash::of_file(path)?;
        let has_settled = inode(&file).is_some_and(|inode| now - inode.changed.0 > SETTLING_SECONDS);
        if self.recall(&file).map_or(has_settled, |remembered| remembered != hash) {
            self.remember(&file, hash);
        }
        Ok(hash)
    }

    pub fn forget(&self, file: &Metadata) {
        if let Some((place, _)) = self.stamp(file) {
            let _ = fs::remove_file(place);
        }
    }

    pub fn remember(&self, file: &Metadata, hash: Hash) {
        if let Some((place, stamp)) = self.stamp(file).filter(|_| self.writable) {
            // A stamp that is lost or torn costs one more reading of the file, and nothing else.
            let record = serde_json::to_vec(&(stamp, hash)).expect("a stamp is plain data");
            let _ = fs::create_dir_all(&self.folder).and_then(|()| fs::write(place, record));
        }
    }
}
