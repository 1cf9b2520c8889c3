//! Where a remote is. The credentials for it are read when it is opened, and never kept.

use super::s3::{self, Learned};
use anyhow::{Result, bail, ensure};
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Location;
use object_store::prefix::PrefixStore;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Debug)]
pub enum Address {
    Folder(PathBuf),
    S3 { bucket: String, prefix: String },
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        match text.split_once("://") {
            None => Ok(Self::Folder(std::path::absolute(text)?)),
            Some((scheme, path)) if scheme.eq_ignore_ascii_case("file") => Self::parse(path),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("s3") => {
                ensure!(!rest.contains(['@', '?']), "a remote's address holds no credentials or options");
                let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                ensure!(!bucket.is_empty(), "the remote's address names no bucket");
                Ok(Self::S3 { bucket: bucket.to_owned(), prefix: prefix.trim_matches('/').to_owned() })
            }
            Some((scheme, _)) => bail!("a remote cannot be reached through `{scheme}://`"),
        }
    }

    pub(super) fn open(&self, patience: Duration, learned: &Arc<Learned>) -> Result<Box<dyn ObjectStore>> {
        Ok(match self {
            Self::Folder(folder) => {
                let prefix = Location::from_absolute_path(folder.canonicalize()?)?;
                Box::new(PrefixStore::new(LocalFileSystem::new().with_fsync(true), prefix))
            }
            Self::S3 { bucket, prefix } => {
                Box::new(PrefixStore::new(s3::open(bucket, patience, learned)?, Location::parse(prefix)?))
            }
        })
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::S3 { bucket, prefix } => {
                f.write_str(format!("s3://{bucket}/{prefix}").trim_end_matches('/'))
            }
        }
    }
}
