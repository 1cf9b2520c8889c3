//! What live runs need, which garbage collection leaves alone.
//!
//! A run lists its keys in a file that it keeps locked, so its pins die with it. It adds a key before
//! it looks that key up, and never while a collection is under way.

use crate::Hash;
use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use tempfile::NamedTempFile;

/// Opens a file that exists only to be locked.
pub fn lock_file(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).read(true).open(path)
}

/// The lock that a collection holds alone.
pub fn gate(root: &Path) -> io::Result<File> {
    lock_file(&root.join("locks").join("gc"))
}

pub struct Pins(Mutex<(File, NamedTempFile, HashSet<Hash>)>);

impl Pins {
    pub fn new(root: &Path) -> io::Result<Self> {
        let gate = gate(root)?;
        gate.lock_shared()?;
        let list = tempfile::Builder::new().make_in(root.join("pins"), |path| File::create_new(path))?;
        list.as_file().lock()?;
        gate.unlock()?;
        Ok(Self(Mutex::new((gate, list, HashSet::new()))))
    }

    pub fn add(&self, key: Hash) -> io::Result<()> {
        let (gate, list, known) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.insert(key) {
            return Ok(());
        }
        gate.lock_shared()?;
        list.write_all(format!("{key}\n").as_bytes()).and(gate.unlock())
    }

    /// The keys of every live run. With `tidy`, the lists of dead ones are removed.
    pub fn live(root: &Path, tidy: bool) -> io::Result<HashSet<Hash>> {
        let mut keys = HashSet::new();
        for path in crate::disk::list(&root.join("pins"))? {
            // A run that has just ended has taken its list with it.
            let Ok(list) = File::open(&path) else { continue };
            match list.try_lock_shared() {
                Ok(()) if tidy => drop(fs::remove_file(path)),
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => {
                    keys.extend(io::read_to_string(list)?.lines().filter_map(Hash::parse))
                }
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Ok(keys)
    }
}
