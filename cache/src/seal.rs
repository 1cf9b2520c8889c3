//! The hashes of an entry's record and attachments, which the hash of its output does not cover.

use crate::Hash;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

pub const NAME: &str = "seal.json";
pub const RECORD: &str = "entry.json";

type Seal = BTreeMap<String, Hash>;

/// The seal of all the files that lie directly in a folder.
pub fn of_folder(folder: &Path) -> io::Result<Vec<u8>> {
    let mut seal = Seal::new();
    for file in crate::disk::list(folder)?.into_iter().filter(|file| file.is_file()) {
        seal.insert(
            file.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            Hash::of_file(&file)?,
        );
    }
    Ok(serde_json::to_vec(&seal)?)
}

/// The first file of an entry's folder that is not what was sealed. `record` has been read already, and `hash`
/// hashes the others. An entry of the first release has no seal.
pub fn broken(folder: &Path, record: &[u8], hash: &dyn Fn(&Path) -> io::Result<Hash>) -> Option<PathBuf> {
    let Ok(seal) = serde_json::from_slice::<Seal>(&std::fs::read(folder.join(NAME)).ok()?) else {
        return Some(folder.join(NAME));
    };
    let found = |name: &str| {
        if name == RECORD { Some(Hash::of_bytes(record)) } else { hash(&folder.join(name)).ok() }
    };
    seal.into_iter().find(|(name, sealed)| found(name) != Some(*sealed)).map(|(name, _)| folder.join(name))
}
