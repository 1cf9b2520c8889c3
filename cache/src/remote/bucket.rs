//! Reading and writing a remote's files, with a limit on every wait. A write takes effect whole or not at all.

use super::Address;
use super::s3::Learned;
use anyhow::{Result, bail, ensure};
use futures_util::TryStreamExt;
use object_store::path::Path as Location;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode};
use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use tokio::runtime::{Builder, Runtime};

/// A larger file is sent in parts of this size.
const PART: u64 = 16 << 20;
/// Nothing shows how far an upload has come, so it is given the time that it would take at this many bytes a second.
const SLOWEST_UPLOAD: f64 = 1e5;
const POLL: Duration = Duration::from_millis(50);

/// The error of a transfer that stopped because it was asked to.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Stopped;

pub struct Bucket<'a> {
    address: Address,
    store: Box<dyn ObjectStore>,
    learned: Arc<Learned>,
    /// It takes the place of `store` once the server has named the bucket's region.
    in_its_region: OnceLock<Box<dyn ObjectStore>>,
    was_denied: AtomicBool,
    waiter: Waiter<'a>,
}

struct Waiter<'a> {
    runtime: Background,
    patience: Duration,
    stop: &'a AtomicBool,
}

impl Waiter<'_> {
    fn open(&self, address: &Address, learned: &Arc<Learned>) -> Result<Box<dyn ObjectStore>> {
        let (address, patience, learned) = (address.clone(), self.patience, learned.clone());
        self.wait(0, async { tokio::task::spawn_blocking(move || address.open(patience, &learned)).await })??
    }

    /// Waits for an answer to a request that sends this many bytes.
    fn wait<T>(&self, bytes: usize, answer: impl Future<Output = T>) -> Result<T> {
        let (start, patience) =
            (Instant::now(), self.patience + Duration::from_secs_f64(bytes as f64 / SLOWEST_UPLOAD));
        self.runtime.0.as_ref().expect("it has not been dropped").block_on(async {
            let mut answer = std::pin::pin!(answer);
            loop {
                ensure!(!self.stop.load(Ordering::Relaxed), Stopped);
                if let Ok(answer) = tokio::time::timeout(POLL, &mut answer).await {
                    return Ok(answer);
                }
                ensure!(
                    start.elapsed() < patience,
                    "it gave no answer in {:.0} s",
                    patience.as_secs_f64().ceil()
                );
            }
        })
    }
}

/// A runtime that is dropped without waiting, so that a folder which hangs cannot hold up the end of a run.
struct Background(Option<Runtime>);

impl Drop for Background {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// To one who may not list the bucket, S3 answers 403 for a missing file. Wrong credentials have other codes than
/// `AccessDenied`, and the answer to a `HEAD` has no code.
fn may_mean_missing(refusal: &str) -> bool {
    (refusal.contains("<Code>AccessDenied<") || !refusal.contains("<Code>"))
        && !refusal.contains("s3:GetObject")
}

/// These errors repeat each of their causes in their own text.
fn plain<T>(answer: object_store::Result<T>) -> Result<T> {
    answer.map_err(|error| anyhow::anyhow!("{error}"))
}

impl<'a> Bucket<'a> {
    pub fn open(address: &Address, patience: Duration, stop: &'a AtomicBool) -> Result<Self> {
        let waiter = Waiter {
            runtime: Background(Some(Builder::new_current_thread().enable_all().build()?)),
            patience,
            stop,
        };
        let learned = Arc::default();
        Ok(Self {
            store: waiter.open(address, &learned)?,
            address: address.clone(),
            in_its_region: OnceLock::new(),
            was_denied: AtomicBool::new(false),
            learned,
            waiter,
        })
    }

    /// Makes a request that sends this many bytes, and makes it again if the answer names another region.
    fn ask<T>(
        &self,
        bytes: usize,
        request: impl AsyncFn(&dyn ObjectStore) -> object_store::Result<T>,
    ) -> Result<object_store::Result<T>> {
        let store = match self.in_its_region.get() {
            Some(store) => store,
            None => {
                let answer = self.waiter.wait(bytes, request(&*self.store))?;
                if answer.is_ok() || self.learned.region.get().is_none() {
                    return Ok(answer);
                }
                let store = self.waiter.open(&self.address, &self.learned)?;
                self.in_its_region.get_or_init(|| store)
            }
        };
        self.waiter.wait(bytes, request(&**store))
    }

    /// `None` for a file that is not there. S3 answers the same for a bucket that is not, which is worth an error.
    fn if_present<T>(&self, answer: object_store::Result<T>) -> Result<Option<T>> {
        match answer {
            Err(Error::NotFound { source, .. }) if source.to_string().contains("NoSuchBucket") => {
                bail!("there is no such bucket")
            }
            Err(Error::NotFound { .. }) => Ok(None),
            Err(Error::PermissionDenied { source, .. }) if may_mean_missing(&source.to_string()) => {
                self.was_denied.store(true, Ordering::Relaxed);
                Ok(None)
            }
            answer => plain(answer).map(Some),
        }
    }

    pub fn was_denied(&self) -> bool {
        self.was_denied.load(Ordering::Relaxed)
    }

    pub fn patience(&self) -> Duration {
        self.waiter.patience
    }

    pub fn size(&self, name: &str) -> Result<Option<u64>> {
        Ok(self.if_present(self.ask(0, async |store| store.head(&name.into()).await)?)?.map(|file| file.size))
    }

    /// Copies a file to `out`. It is false, and copies nothing, if the file is missing or has more than `most` bytes.
    pub fn read(
        &self,
        name: &str,
        most: u64,
        out: &mut dyn Write,
        deadline: Option<Instant>,
    ) -> Result<bool> {
        let file = self.if_present(self.ask(0, async |store| store.get(&name.into()).await)?)?;
        let Some(file) = file.filter(|file| file.meta.size <= most) else { return Ok(false) };
        let mut chunks = file.into_stream();
        while let Some(chunk) = plain(self.waiter.wait(0, chunks.try_next())?)? {
            out.write_all(&chunk)?;
            ensure!(deadline.is_none_or(|deadline| Instant::now() < deadline), "it answers too slowly");
        }
        Ok(true)
    }

    pub fn write(&self, name: &str, mut contents: impl Read) -> Result<()> {
        let mut next_part = || {
            let mut part = Vec::new();
            contents.by_ref().take(PART).read_to_end(&mut part).map(|_| part)
        };
        let (location, mut part) = (Location::from(name), next_part()?);
        if (part.len() as u64) < PART {
            return plain(
                self.ask(part.len(), async |store| store.put(&location, part.clone().into()).await)?,
            )
            .map(drop);
        }
        let mut upload = plain(self.ask(0, async |store| store.put_multipart(&location).await)?)?;
        let mut send = || {
            while !part.is_empty() {
                let own = std::mem::replace(&mut part, next_part()?);
                plain(self.waiter.wait(own.len(), async { upload.put_part(own.into()).await })?)?;
            }
            plain(self.waiter.wait(PART as usize, upload.complete())?).map(drop)
        };
        send().inspect_err(|_| drop(self.waiter.wait(0, upload.abort())))
    }

    /// Writes a small file, unless there is one of that name. It says whether it did.
    pub fn create(&self, name: &str, contents: &[u8]) -> Result<bool> {
        let put = async |store: &dyn ObjectStore| {
            store.put_opts(&name.into(), contents.to_vec().into(), PutMode::Create.into()).await
        };
        let answer = self.ask(contents.len(), put)?;
        // A folder does this with a hard link, which some file systems lack.
        let may_be_unable = matches!(self.address, Address::Folder(_))
            || self.learned.lacks_conditions.load(Ordering::Relaxed);
        match answer {
            Err(Error::AlreadyExists { .. }) => Ok(false),
            Err(_) if may_be_unable => self.write(name, contents).map(|()| true),
            answer => plain(answer).map(|_| true),
        }
    }

    /// The names of the files in a folder.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        let begin = async |store: &dyn ObjectStore| {
            let mut files = store.list(Some(&folder.into()));
            Ok((files.try_next().await?, files))
        };
        let ((mut next, mut files), mut names) = (plain(self.ask(0, begin)?)?, Vec::new());
        while let Some(file) = next {
            names.extend(file.location.filename().map(str::to_owned));
            next = plain(self.waiter.wait(0, files.try_next())?)?;
        }
        Ok(names)
    }
}
