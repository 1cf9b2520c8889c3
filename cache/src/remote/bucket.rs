//! Reading and writing a remote's files, with a limit on every wait. A write takes effect whole or not at all.

use super::Address;
use anyhow::{Result, bail, ensure};
use futures_util::TryStreamExt;
use object_store::path::Path as Location;
use object_store::{ObjectStore, ObjectStoreExt};
use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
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
    store: Box<dyn ObjectStore>,
    waiter: Waiter<'a>,
}

struct Waiter<'a> {
    runtime: Background,
    patience: Duration,
    stop: &'a AtomicBool,
}

impl Waiter<'_> {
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

/// `None` for a file that is not there. S3 answers the same for a bucket that is not, which is worth an error.
fn if_present<T>(answer: object_store::Result<T>) -> Result<Option<T>> {
    match answer {
        Err(object_store::Error::NotFound { source, .. }) if source.to_string().contains("NoSuchBucket") => {
            bail!("there is no such bucket")
        }
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        answer => plain(answer).map(Some),
    }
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
        let address = address.clone();
        let store =
            waiter.wait(0, async { tokio::task::spawn_blocking(move || address.open()).await })???;
        Ok(Self { store, waiter })
    }

    pub fn patience(&self) -> Duration {
        self.waiter.patience
    }

    pub fn size(&self, name: &str) -> Result<Option<u64>> {
        Ok(if_present(self.waiter.wait(0, self.store.head(&name.into()))?)?.map(|file| file.size))
    }

    /// Copies a file to `out`. It is false, and copies nothing, if the file is missing or has more than `most` bytes.
    pub fn read(
        &self,
        name: &str,
        most: u64,
        out: &mut dyn Write,
        deadline: Option<Instant>,
    ) -> Result<bool> {
        let file = if_present(self.waiter.wait(0, self.store.get(&name.into()))?)?;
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
            return plain(self.waiter.wait(part.len(), self.store.put(&location, part.into()))?).map(drop);
        }
        let mut upload = plain(self.waiter.wait(0, self.store.put_multipart(&location))?)?;
        let mut send = || {
            while !part.is_empty() {
                let own = std::mem::replace(&mut part, next_part()?);
                plain(self.waiter.wait(own.len(), async { upload.put_part(own.into()).await })?)?;
            }
            plain(self.waiter.wait(PART as usize, upload.complete())?).map(drop)
        };
        send().inspect_err(|_| drop(self.waiter.wait(0, upload.abort())))
    }

    /// The names of the files in a folder.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        let (mut files, mut names) = (self.store.list(Some(&folder.into())), Vec::new());
        while let Some(file) = plain(self.waiter.wait(0, files.try_next())?)? {
            names.extend(file.location.filename().map(str::to_owned));
        }
        Ok(names)
    }
}
