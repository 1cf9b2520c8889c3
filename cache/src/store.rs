//! The cache folder, and everything that reads it.

use crate::inventory::read_history;
use crate::pins::{Pins, lock_file};
use crate::stamps::Stamps;
use crate::{Claim, Entry, FORMAT, Hash, Recipe, disk, seal};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n# A cache of gelato. Backups may skip it.\n";

/// The recipe that each stage of a pipeline had when it was last run.
pub type History = BTreeMap<String, Recipe>;

/// What the store holds under a key.
#[derive(Debug)]
pub enum Lookup {
    Missing,
    /// Says which file is at fault, and how.
    Damaged(String),
    Sound(Box<Entry>),
}

/// The error of a record that this version cannot read.
#[derive(Debug, thiserror::Error)]
#[error("`{}` was written by a newer gelato", .0.display())]
pub struct NewerFormat(pub PathBuf);

pub struct Store {
    pub(crate) root: PathBuf,
    pub(crate) stamps: Stamps,
    pins: Option<Pins>,
}

impl Store {
    /// A store that writes nothing. The folder need not exist.
    pub fn read_only(root: &Path) -> Result<Self> {
        let root = std::path::absolute(root)?;
        Ok(Self { stamps: Stamps { folder: root.join("stamps"), writable: false }, root, pins: None })
    }

    pub fn create(root: &Path) -> Result<Self> {
        let mut store = Self::read_only(root)?;
        store.stamps.writable = true;
        for folder in ["entries", "objects", "locks", "pins", "records"] {
            fs::create_dir_all(root.join(folder))
                .with_context(|| format!("cannot make a cache in `{}`", root.display()))?;
        }
        if !root.join("CACHEDIR.TAG").exists() {
            disk::replace(&root.join("CACHEDIR.TAG"), &[TAG.as_bytes()])?;
        }
        Ok(store)
    }

    /// The same, with every key that is looked up safe from garbage collection while it lives.
    pub fn for_run(root: &Path) -> Result<Self> {
        let store = Self::create(root)?;
        let pins = Pins::new(root).with_context(|| format!("cannot write in `{}`", root.display()))?;
        Ok(Self { pins: Some(pins), ..store })
    }

    pub fn is_at(root: &Path) -> bool {
        fs::read(root.join("CACHEDIR.TAG")).is_ok_and(|tag| tag == TAG.as_bytes())
    }

    pub fn has_live_runs(&self) -> Result<bool> {
        Ok(!Pins::live(&self.root, false)?.is_empty())
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn entry_folder(&self, key: Hash) -> PathBuf {
        self.root.join("entries").join(key.to_string())
    }

    /// What is left of an entry after garbage collection.
    pub(crate) fn record_folder(&self, key: Hash) -> PathBuf {
        self.root.join("records").join(key.to_string())
    }

    /// A file that lies beside an entry's output, and so outlives garbage collection.
    pub fn attachment(&self, key: Hash, name: &str) -> Option<Vec<u8>> {
        [self.entry_folder(key), self.record_folder(key)]
            .iter()
            .find_map(|folder| fs::read(folder.join(name)).ok())
    }

    /// The record of an entry, whether or not its files are still there.
    pub fn recall(&self, key: Hash) -> Option<Entry> {
        let read = |folder: PathBuf| Some((fs::read(folder.join(seal::RECORD)).ok()?, folder));
        let (record, folder) = read(self.entry_folder(key)).or_else(|| read(self.record_folder(key)))?;
        let is_sound = seal::broken(&folder, &record, &|path| self.hash(path)).is_none();
        serde_json::from_slice(&record).ok().filter(|entry: &Entry| is_sound && entry.recipe.key() == key)
    }

    /// Makes an entry young again, as garbage collection counts age. Another user's may refuse.
    pub fn mark_used(&self, key: Hash) {
        let _ = gelato_platform::open_folder(&self.entry_folder(key))
            .and_then(|folder| folder.set_modified(std::time::SystemTime::now()));
    }

    /// The folder that holds an entry's files.
    pub fn files(&self, key: Hash) -> PathBuf {
        self.entry_folder(key).join("files")
    }

    /// Any file's hash, remembered for as long as the file is unchanged.
    pub fn hash(&self, path: &Path) -> io::Result<Hash> {
        self.stamps.hash(path)
    }

    /// Any file's hash, from its bytes.
    pub fn hash_afresh(&self, path: &Path) -> io::Result<Hash> {
        self.stamps.hash_afresh(path)
    }

    /// Finds an entry, and checks its files as far as the file system's records tell.
    pub fn lookup(&self, key: Hash) -> Result<Lookup> {
        self.check(key, Self::hash)
    }

    /// Finds an entry, and checks every byte of it.
    pub fn verify(&self, key: Hash) -> Result<Lookup> {
        self.check(key, Self::hash_afresh)
    }

    fn check(&self, key: Hash, hash: fn(&Self, &Path) -> io::Result<Hash>) -> Result<Lookup> {
        self.pins.iter().try_for_each(|pins| pins.add(key)).context("cannot pin what this run needs")?;
        if !self.entry_folder(key).exists() {
            return Ok(Lookup::Missing);
        }
        let fault = |path: &Path| {
            let how = if path.exists() { "damaged" } else { "missing" };
            Ok(Lookup::Damaged(format!("`{}` is {how}", path.display())))
        };
        let record = self.entry_folder(key).join(seal::RECORD);
        let bytes = fs::read(&record).unwrap_or_default();
        let json: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
        ensure!(json["format"].as_u64().is_none_or(|format| format <= FORMAT.into()), NewerFormat(record));
        let entry = serde_json::from_value::<Entry>(json).ok();
        let Some(entry) =
            entry.filter(|entry| entry.recipe.key() == key && Hash::of_data(&entry.files) == entry.output)
        else {
            return fault(&record);
        };
        if let Some(path) = seal::broken(&self.entry_folder(key), &bytes, &|path| hash(self, path)) {
            return fault(&path);
        }
        for (name, expected) in &entry.files {
            let path = self.files(key).join(name);
            if hash(self, &path).ok() != Some(*expected) {
                return fault(&path);
            }
        }
        Ok(Lookup::Sound(Box::new(entry)))
    }

    pub(crate) fn work_folder(&self, key: Hash) -> PathBuf {
        self.root.join("work").join(key.to_string())
    }

    /// The name and the file of the checkpoint that an unfinished key saved last.
    pub fn latest_checkpoint(&self, key: Hash) -> Option<(String, PathBuf)> {
        let files = disk::list(&self.work_folder(key)).ok()?.into_iter();
        let checkpoints =
            files.filter(|file| file.extension().is_some_and(|extension| extension == "checkpoint"));
        let latest = checkpoints.max_by_key(|file| file.metadata().and_then(|file| file.modified()).ok())?;
        Some((latest.file_stem()?.to_string_lossy().into_owned(), latest))
    }

    fn lock_path(&self, key: Hash) -> PathBuf {
        self.root.join("locks").join(key.to_string())
    }

    /// Takes the right to build `key`, unless another holds it. The operating system gives it up
    /// when the process dies.
    pub fn try_claim(&self, key: Hash) -> Result<Option<Claim<'_>>> {
        let path = self.lock_path(key);
        let cannot = || format!("cannot lock `{}`", path.display());
        let lock = lock_file(&path).with_context(cannot)?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Claim::new(self, key, lock))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot),
        }
    }

    /// Waits for the lock of this name, which is held until the file is dropped.
    pub fn take_turn(&self, name: &str) -> Result<File> {
        let lock = lock_file(&self.root.join("locks").join(name))?;
        lock.lock()?;
        Ok(lock)
    }

    /// Whether some process is building `key` now.
    pub fn is_claimed(&self, key: Hash) -> bool {
        File::open(self.lock_path(key))
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Named by the pipeline's path from the cache, which holds when both move together.
    fn history_path(&self, pipeline: &Path) -> PathBuf {
        let [root, pipeline] =
            [&self.root, pipeline].map(|path| path.canonicalize().unwrap_or_else(|_| path.to_owned()));
        let name = root.parent().and_then(|project| pipeline.strip_prefix(project).ok()).unwrap_or(&pipeline);
        self.root
            .join("pipelines")
            .join(format!("{}.json", Hash::of_bytes(name.as_os_str().as_encoded_bytes())))
    }

    pub fn history(&self, pipeline: &Path) -> History {
        read_history(&self.history_path(pipeline)).map(|(_, history)| history).unwrap_or_default()
    }

    pub fn record(&self, pipeline: &Path, stages: &History) -> Result<()> {
        let from_here = disk::path_from(&self.root.canonicalize()?, &disk::in_real_folder(pipeline)?);
        let record =
            serde_json::json!({"format": FORMAT, "pipeline": from_here.to_string_lossy(), "stages": stages});
        disk::replace(&self.history_path(pipeline), &[&serde_json::to_vec_pretty(&record)?])
    }
}
