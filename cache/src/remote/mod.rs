//! A cache that several machines share: a folder, or a bucket of S3.
//!
//! `objects/HASH` holds each file once, and `entries/KEY` is a manifest of an entry's files. The manifest is
//! written last, so a push that is cut off shows nothing. Nothing that is read is believed without its hash.

mod address;
mod aws;
mod bucket;
mod s3;

pub use address::Address;
pub use aws::AwsConfiguration;
pub use bucket::Stopped;

use crate::{Claim, Entry, FORMAT, Hash, Store, disk, seal};
use anyhow::{Context, Result, bail, ensure};
use bucket::Bucket;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

/// The most bytes in a manifest.
const LARGEST_MANIFEST: u64 = 256 << 20;

/// The error of one entry of the remote that cannot be used. Others may be sound.
#[derive(Debug, thiserror::Error)]
#[error("its `{0}` is {1}")]
pub struct Damaged(String, Fault);

/// The error of a pull that failed on this machine's side, as when its disk is full.
#[derive(Debug, thiserror::Error)]
#[error("cannot write in the cache `{}`", .0.display())]
pub struct Unwritable(PathBuf);

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("damaged")]
    Corrupt,
    #[error("missing or damaged")]
    Unread,
    #[error("from a newer gelato")]
    Newer,
}

/// Each file in an entry's folder but its seal, by its path from there.
#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    key: Hash,
    files: BTreeMap<String, Object>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Object {
    hash: Hash,
    bytes: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    executable: bool,
}

impl Object {
    fn name(self) -> String {
        format!("objects/{}", self.hash)
    }
}

/// Whether a download is given up once it has taken longer than its stage did.
#[derive(Clone, Copy, PartialEq)]
pub enum Haste {
    Patient,
    RatherCompute,
}

pub enum Pushed {
    Sent {
        bytes: u64,
    },
    /// The remote had a whole entry under that key. It stays, since others may have built on its bytes.
    Present,
}

pub struct Remote<'a> {
    bucket: Bucket<'a>,
}

fn manifest_name(key: Hash) -> String {
    format!("entries/{key}")
}

/// Whether this system takes each part between slashes for a plain name, so that the path stays inside its folder.
fn is_inside(name: &str) -> bool {
    let parts = name.split('/').map(|part| Component::Normal(part.as_ref()));
    !name.contains([':', '\0']) && Path::new(name).components().eq(parts)
}

impl Store {
    /// A mark that a pull found this object damaged, so that the next push sends it again.
    fn damage_mark(&self, object: Object) -> PathBuf {
        self.root.join("damaged-remotely").join(object.hash.to_string())
    }
}

impl<'a> Remote<'a> {
    /// No wait for it is longer than `patience`, or goes on once `stop` is set.
    pub fn open(address: &Address, patience: Duration, stop: &'a AtomicBool) -> Result<Self> {
        Bucket::open(address, patience, stop).map(|bucket| Self { bucket })
    }

    pub fn keys(&self) -> Result<Vec<Hash>> {
        Ok(self.bucket.list("entries")?.iter().filter_map(|name| Hash::parse(name)).collect())
    }

    /// Whether a refusal was taken to mean that a file is missing.
    pub fn was_denied(&self) -> bool {
        self.bucket.was_denied()
    }

    fn manifest(&self, key: Hash) -> Result<Option<Manifest>> {
        let (name, mut bytes) = (manifest_name(key), Vec::new());
        if !self.bucket.read(
            &name,
            LARGEST_MANIFEST,
            &mut bytes,
            Instant::now().checked_add(self.bucket.patience()),
        )? {
            return Ok(None);
        }
        match serde_json::from_slice::<Manifest>(&bytes) {
            Ok(manifest) if manifest.format > FORMAT => bail!(Damaged(name, Fault::Newer)),
            Ok(manifest) if manifest.key == key && manifest.files.keys().all(|name| is_inside(name)) => {
                Ok(Some(manifest))
            }
            _ => bail!(Damaged(name, Fault::Corrupt)),
        }
    }

    fn download(&self, object: Object, to: &Path, store: &Store, deadline: Option<Instant>) -> Result<()> {
        fs::create_dir_all(to.with_file_name(""))?;
        let is_sound = || Hash::of_file(to).is_ok_and(|hash| hash == object.hash);
        // Only the bytes of an equal file here are taken, and not its permissions.
        let copy = |mut equal: File| io::copy(&mut equal, &mut File::create(to)?);
        if !(File::open(store.root.join("objects").join(object.hash.to_string())).and_then(copy).is_ok()
            && is_sound())
        {
            let found = self.bucket.read(&object.name(), object.bytes, &mut File::create(to)?, deadline)?;
            if !(found && is_sound()) {
                disk::replace(&store.damage_mark(object), &[])?;
                bail!(Damaged(object.name(), if found { Fault::Corrupt } else { Fault::Unread }));
            }
        }
        if object.executable {
            gelato_platform::make_executable(to)?;
        }
        Ok(())
    }

    /// Fills the claim's draft with the remote's entry, if it has one, and gives the record to publish it with.
    pub fn fetch(&self, claim: &Claim, haste: Haste) -> Result<Option<Entry>> {
        // The bucket gives the remote's errors as text, so one of I/O is this machine's.
        self.fill(claim, haste).map_err(|error| match error.is::<io::Error>() {
            true => error.context(Unwritable(claim.store.root.clone())),
            false => error,
        })
    }

    fn fill(&self, claim: &Claim, haste: Haste) -> Result<Option<Entry>> {
        let Some(mut manifest) = self.manifest(claim.key)? else { return Ok(None) };
        let damaged = || Damaged(manifest_name(claim.key), Fault::Corrupt);
        let (start, draft) = (Instant::now(), claim.begin()?.with_file_name(""));
        let within = |seconds: f64| {
            let time = Duration::try_from_secs_f64(seconds + self.bucket.patience().as_secs_f64()).ok()?;
            start.checked_add(time).filter(|_| haste == Haste::RatherCompute)
        };
        let record = manifest.files.remove(seal::RECORD).with_context(damaged)?;
        self.download(record, &draft.join(seal::RECORD), claim.store, within(0.0))?;
        let entry: Entry =
            serde_json::from_slice(&fs::read(draft.join(seal::RECORD))?).ok().with_context(damaged)?;
        let output =
            |(name, object): (&String, &Object)| Some((name.strip_prefix("files/")?.to_owned(), object.hash));
        let outputs: BTreeMap<String, Hash> = manifest.files.iter().filter_map(output).collect();
        let is_whole = outputs == entry.files && Hash::of_data(&outputs) == entry.output;
        if entry.recipe.key() != claim.key || !is_whole {
            disk::replace(&claim.store.damage_mark(record), &[])?;
            bail!(damaged());
        }
        for (name, &object) in &manifest.files {
            self.download(object, &draft.join(name), claim.store, within(entry.report.seconds))?;
        }
        Ok(Some(entry))
    }

    fn has(&self, object: Object, store: &Store) -> Result<bool> {
        Ok(!store.damage_mark(object).exists() && self.bucket.size(&object.name())? == Some(object.bytes))
    }

    /// Whether the remote's entry for a key has all its files. `None` if there is no entry.
    fn is_whole(&self, key: Hash, store: &Store) -> Result<Option<bool>> {
        let manifest = match self.manifest(key) {
            Err(error) if matches!(error.downcast_ref(), Some(Damaged(_, Fault::Corrupt))) => {
                return Ok(Some(false));
            }
            manifest => manifest?,
        };
        let is_whole = |Manifest { files, .. }| {
            let has_record = files.contains_key(seal::RECORD);
            files.values().try_fold(has_record, |all, &object| Ok(all && self.has(object, store)?))
        };
        manifest.map(is_whole).transpose()
    }

    /// Sends `entry` as the record of the store's files under its key, with those that the remote lacks. With `force`,
    /// it sends them all.
    pub fn push(&self, store: &Store, entry: &Entry, force: bool) -> Result<Pushed> {
        let key = entry.recipe.key();
        let is_whole = self.is_whole(key, store);
        let replaces = force || matches!(is_whole, Ok(Some(false)));
        if !force && is_whole? == Some(true) {
            return Ok(Pushed::Present);
        }
        let (mut manifest, mut sent) = (Manifest { format: FORMAT, key, files: BTreeMap::new() }, 0);
        let mut send = |name: String, object: Object, contents: &mut dyn io::Read| {
            if force || !self.has(object, store)? {
                self.bucket.write(&object.name(), contents)?;
                disk::clear(&store.damage_mark(object))?;
                sent += object.bytes;
            }
            manifest.files.insert(name, object);
            anyhow::Ok(())
        };
        for (name, path) in disk::files_in(&store.entry_folder(key))? {
            let recorded = name.strip_prefix("files/").map(|own| entry.files.get(own));
            // Other programs leave files of their own in any folder.
            let is_foreign =
                recorded.map_or(name.starts_with('.') || !is_inside(&name), |hash| hash.is_none());
            if is_foreign || [seal::NAME, seal::RECORD].contains(&&name[..]) {
                continue;
            }
            ensure!(is_inside(&name), "no pull would take the name of `{}`", path.display());
            let (hash, file) = (Hash::of_file(&path)?, path.metadata()?);
            ensure!(recorded.flatten().is_none_or(|own| *own == hash), "`{}` is damaged", path.display());
            let object =
                Object { hash, bytes: file.len(), executable: gelato_platform::is_executable(&file) };
            send(name, object, &mut File::open(&path)?)?;
        }
        let record = serde_json::to_vec_pretty(entry)?;
        let object = Object { hash: Hash::of_bytes(&record), bytes: record.len() as u64, executable: false };
        send(seal::RECORD.to_owned(), object, &mut &record[..])?;

        let (name, manifest) = (manifest_name(key), serde_json::to_vec_pretty(&manifest)?);
        if replaces {
            self.bucket.write(&name, &manifest[..])?;
        } else if !self.bucket.create(&name, &manifest)? {
            return Ok(Pushed::Present);
        }
        Ok(Pushed::Sent { bytes: sent })
    }
}
