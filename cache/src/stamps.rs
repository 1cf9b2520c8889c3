//! Remembers each file's hash by its inode, size, mtime and ctime, so that planning reads no data.
//! Programs can set a file's mtime back, but not its ctime.

use crate::Hash;
use serde::{Deserialize, Serialize};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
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

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Self {
            size: file.size(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

pub struct Stamps {
    pub folder: PathBuf,
    pub writable: bool,
}

impl Stamps {
    fn place(&self, file: &Metadata) -> PathBuf {
        self.folder.join(format!("{}-{}", file.dev(), file.ino()))
    }

    fn recall(&self, file: &Metadata) -> Option<Hash> {
        let (stamp, hash): (Stamp, Hash) = serde_json::from_slice(&fs::read(self.place(file)).ok()?).ok()?;
        (stamp == Stamp::of(file)).then_some(hash)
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
        if self.recall(&file).map_or(now - file.ctime() > SETTLING_SECONDS, |remembered| remembered != hash) {
            self.remember(&file, hash);
        }
        Ok(hash)
    }

    pub fn forget(&self, file: &Metadata) {
        let _ = fs::remove_file(self.place(file));
    }

    pub fn remember(&self, file: &Metadata, hash: Hash) {
        if self.writable {
            // A stamp that is lost or torn costs one more reading of the file, and nothing else.
            let record = serde_json::to_vec(&(Stamp::of(file), hash)).expect("a stamp is plain data");
            let _ = fs::create_dir_all(&self.folder).and_then(|()| fs::write(self.place(file), record));
        }
    }
}
