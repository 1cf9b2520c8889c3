//! Building one entry: its checkpoints, its draft, and the rename that publishes it.

use crate::{Entry, FORMAT, Hash, Recipe, Report, Store, disk, seal};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

/// The sole right to build one key, held until it is dropped.
pub struct Claim<'a> {
    pub store: &'a Store,
    pub key: Hash,
    work: PathBuf,
    _lock: File,
}

impl<'a> Claim<'a> {
    pub(crate) fn new(store: &'a Store, key: Hash, lock: File) -> Self {
        Self { work: store.work_folder(key), store, key, _lock: lock }
    }

    /// A folder that outlasts an attempt that is stopped, and is removed once the entry is published. It may not exist.
    pub fn work_folder(&self) -> &Path {
        &self.work
    }

    fn checkpoint(&self, name: &str) -> PathBuf {
        self.work.join(format!("{name}.checkpoint"))
    }

    /// Stores `bytes`, followed by their hash.
    pub fn save_checkpoint(&self, name: &str, bytes: &[u8]) -> Result<()> {
        disk::replace(&self.checkpoint(name), &[bytes, blake3::hash(bytes).as_bytes()])
    }

    /// The last checkpoint of this name, if there is one. A damaged one is an error.
    pub fn load_checkpoint(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.checkpoint(name);
        if !path.exists() {
            return Ok(None);
        }
        let mut bytes = fs::read(&path).with_context(|| format!("cannot read `{}`", path.display()))?;
        let hash = bytes.split_off(bytes.len().saturating_sub(blake3::OUT_LEN));
        ensure!(blake3::hash(&bytes) == *hash.as_slice(), "`{}` is damaged", path.display());
        Ok(Some(bytes))
    }

    /// Unless it has checkpoints of its own, takes over those of the first of these keys that has any and that no
    /// run is building. It says whether it did.
    pub fn inherit_checkpoints(&self, keys: impl Iterator<Item = Hash>) -> Result<bool> {
        let has_any = |&key: &Hash| self.store.latest_checkpoint(key).is_some();
        let Some(key) = keys.filter(|_| !has_any(&self.key)).find(has_any) else { return Ok(false) };
        let Some(_theirs) = self.store.try_claim(key)? else { return Ok(false) };
        fs::create_dir_all(&self.work)?;
        while let Some((name, file)) = self.store.latest_checkpoint(key) {
            fs::rename(file, self.checkpoint(&name))?;
        }
        Ok(true)
    }

    fn draft(&self) -> PathBuf {
        self.work.join("draft")
    }

    /// An empty folder for the stage's files.
    pub fn begin(&self) -> Result<PathBuf> {
        let files = self.draft().join("files");
        disk::clear(&self.draft())
            .and_then(|()| fs::create_dir_all(&files))
            .with_context(|| format!("cannot make `{}`", files.display()))?;
        Ok(files)
    }

    /// Adds a file that is kept with the entry, outside its hash but under its seal.
    pub fn attach(&self, name: &str, bytes: &[u8]) -> Result<()> {
        disk::replace(&self.draft().join(name), &[bytes])
    }

    /// Makes the draft the entry for its key. An entry that is there gives way, so the caller must
    /// have found it damaged or been told to rebuild it.
    pub fn publish(self, recipe: Recipe, report: Report) -> Result<Entry> {
        assert_eq!(recipe.key(), self.key);
        let place = self.store.entry_folder(self.key);
        let publish = || -> Result<Entry> {
            let mut files = BTreeMap::new();
            for (name, file) in disk::files_in(&self.draft().join("files"))? {
                files.insert(name, self.intern(&file)?);
            }
            let entry = Entry { format: FORMAT, output: Hash::of_data(&files), recipe, files, report };
            let record = serde_json::to_vec_pretty(&entry)?;
            serde_json::from_slice::<serde_json::Value>(&record)
                .context("its record could not be read again")?;
            self.attach(seal::RECORD, &record)?;
            self.attach(seal::NAME, &seal::of_folder(&self.draft())?)?;
            gelato_platform::sync(&self.draft().join("files"))?;
            gelato_platform::sync(&self.draft())?;
            if place.exists() {
                disk::clear(&self.work.join("replaced"))?;
                fs::rename(&place, self.work.join("replaced"))?;
            }
            fs::rename(self.draft(), &place)?;
            gelato_platform::sync(&self.store.root.join("entries"))?;
            disk::clear(&self.work)?;
            // Last, because making or removing a link to a file changes its ctime.
            for (name, &hash) in &entry.files {
                self.store.stamps.remember(&fs::metadata(place.join("files").join(name))?, hash);
            }
            Ok(entry)
        };
        publish().with_context(|| format!("cannot publish `{}`", place.display()))
    }

    /// Makes `file` a hard link to the one stored copy of its contents.
    fn intern(&self, file: &Path) -> io::Result<Hash> {
        gelato_platform::sync(file)?;
        let hash = Hash::of_file(file)?;
        let (object, link) =
            (self.store.root.join("objects").join(hash.to_string()), self.draft().join("link"));
        let is_stored = Hash::of_file(&object).ok() == Some(hash);
        // Links share their permissions, so a program is never linked to a plain file of the same bytes.
        let is_executable = |path: &Path| path.metadata().map(|file| gelato_platform::is_executable(&file));
        if is_stored && is_executable(&object).ok() != Some(is_executable(file)?) {
            return Ok(hash);
        }
        let (from, to) = if is_stored { (&*object, file) } else { (file, &*object) };
        // Where the file system has no hard links, the entry keeps a copy of its own.
        if gelato_platform::inode(&file.metadata()?).is_some() && fs::hard_link(from, &link).is_ok() {
            fs::rename(link, to)?;
        }
        Ok(hash)
    }
}

impl Drop for Claim<'_> {
    /// A failed stage leaves its checkpoints, and nothing else.
    fn drop(&mut self) {
        let _ = disk::clear(&self.draft());
        let _ = fs::remove_dir(&self.work);
    }
}
