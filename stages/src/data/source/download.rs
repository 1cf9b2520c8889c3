//! Downloads that resume after a break, and that appear under their name only once whole.

use crate::error::hinted;
use crate::nn::{Interrupted, Monitor};
use anyhow::{Result, anyhow, bail, ensure};
use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(30);

/// The user's settings for downloads.
#[derive(Clone, Debug, Default)]
pub struct Remote {
    /// Stands in for the publisher's server.
    pub mirror: Option<String>,
    /// Stands in for the checksum that gelato knows.
    pub sha256: Option<String>,
}

impl Remote {
    pub(super) fn address(&self, server: &str, path: &str) -> String {
        let mirror = self
            .mirror
            .clone()
            .or_else(|| std::env::var("GELATO_MIRROR").ok())
            .filter(|mirror| !mirror.is_empty());
        format!("{}/{path}", mirror.as_deref().unwrap_or(server).trim_end_matches('/'))
    }

    pub(super) fn download(
        &self,
        url: &str,
        file: &Path,
        known: Option<&str>,
        monitor: &dyn Monitor,
    ) -> Result<()> {
        self.download_as(url, file, file, known, monitor)
    }

    /// `by_hand` is where a user who fetches the file some other way should put it.
    pub(super) fn download_as(
        &self,
        url: &str,
        file: &Path,
        by_hand: &Path,
        known: Option<&str>,
        monitor: &dyn Monitor,
    ) -> Result<()> {
        fetch(url, file, self.sha256.as_deref().or(known), monitor).map_err(|error| {
            match error.is::<Interrupted>() {
                true => error,
                false => anyhow!(hinted(
                    format!("cannot download {url}: {error:#}"),
                    format!(
                        "run again to resume, set `mirror`, or put the file at `{}` yourself",
                        by_hand.display()
                    )
                )),
            }
        })
    }
}

fn fetch(url: &str, file: &Path, sha256: Option<&str>, monitor: &dyn Monitor) -> Result<()> {
    if file.exists() {
        return Ok(());
    }
    fs::create_dir_all(file.with_file_name(""))?;
    let partial = file.with_added_extension("part");
    let mut part = File::options().create(true).append(true).open(&partial)?;
    while let Err(fs::TryLockError::WouldBlock) = part.try_lock() {
        monitor.tick(0)?;
        std::thread::sleep(Duration::from_millis(100));
    }
    if file.exists() {
        return Ok(());
    }
    // A break is tried again for as long as each attempt gets further than any before it.
    let mut furthest = part.metadata()?.len();
    while let Err(error) = append_rest(url, &mut part, monitor) {
        let length = part.metadata()?.len();
        if error.is::<Interrupted>() || length <= furthest {
            if length == 0 {
                fs::remove_file(&partial)?;
            }
            return Err(error);
        }
        furthest = length;
        monitor.info(&format!("the download broke off ({error}); resuming from byte {length}"));
    }
    if let Some(expected) = sha256 {
        let found = digest(&partial)?;
        if !found.eq_ignore_ascii_case(expected) {
            fs::remove_file(&partial)?;
            bail!("its SHA-256 is {found}, not {expected}, so it was discarded");
        }
    }
    part.sync_all()?;
    Ok(fs::rename(partial, file)?)
}

fn append_rest(url: &str, part: &mut File, monitor: &dyn Monitor) -> Result<()> {
    // `ring` builds in a fraction of the default provider's time, and public data needs no
    // post-quantum secrecy. Installing fails only if it was done already.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .timeout_connect(Some(PATIENCE))
        .timeout_per_read(Some(PATIENCE));
    let mut have = part.metadata()?.len();
    let request = config.build().new_agent().get(url);
    let response =
        if have > 0 { request.header("Range", format!("bytes={have}-")) } else { request }.call()?;
    let range =
        response.headers().get("Content-Range").and_then(|range| range.to_str().ok()).unwrap_or_default();
    match response.status().as_u16() {
        206 => ensure!(
            range.starts_with(&format!("bytes {have}-")),
            "the server sent another range than was asked for"
        ),
        416 if range == format!("bytes */{have}") => return Ok(()),
        416 if have > 0 => {
            return part.set_len(0).map_err(Into::into).and_then(|()| append_rest(url, part, monitor));
        }
        200 => {
            part.set_len(0)?;
            have = 0;
        }
        _ => bail!("the server answered {}", response.status()),
    }
    let total = have + response.body().content_length().unwrap_or(0);
    monitor.begin(
        &format!("{} (bytes)", url.rsplit('/').next().unwrap_or(url)),
        have as usize,
        total as usize,
    );
    each_block(response.into_body().into_reader(), |block| {
        part.write_all(block)?;
        monitor.tick(block.len())
    })
}

fn digest(path: &Path) -> Result<String> {
    let mut hasher = Sha256::new();
    each_block(File::open(path)?, |block| {
        hasher.update(block);
        Ok(())
    })?;
    Ok(hex::encode(hasher.finalize()))
}

fn each_block(mut reader: impl Read, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        match reader.read(&mut buffer)? {
            0 => return Ok(()),
            length => take(&buffer[..length])?,
        }
    }
}
