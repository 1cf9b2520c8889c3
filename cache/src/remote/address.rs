//! Where a remote is, and the credentials for it, which are read when it is opened and never kept.

use anyhow::{Result, bail, ensure};
use ini::Ini;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::local::LocalFileSystem;
use object_store::path::Path as Location;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};
use std::path::PathBuf;

/// The least that is worth trying again before a run goes on by itself.
const RETRIES: usize = 2;
/// `object_store` limits a whole request, however large its file. Silence is limited instead.
const LONGEST_REQUEST: &str = "7 days";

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

    pub(super) fn open(&self) -> Result<Box<dyn ObjectStore>> {
        match self {
            Self::Folder(folder) => {
                let prefix = Location::from_absolute_path(folder.canonicalize()?)?;
                Ok(Box::new(PrefixStore::new(LocalFileSystem::new().with_fsync(true), prefix)))
            }
            Self::S3 { bucket, prefix } => {
                // `ring` builds in a fraction of the default provider's time. Installing fails only if it was done already.
                #[allow(deprecated)]
                let _ = rustls::crypto::ring::default_provider().install_default();
                let mut builder = with_profile(AmazonS3Builder::from_env().with_bucket_name(bucket))
                    .with_retry(RetryConfig { max_retries: RETRIES, ..RetryConfig::default() })
                    .with_config(Key::Client(ClientConfigKey::Timeout), LONGEST_REQUEST);
                let mut endpoints = [Key::S3Endpoint, Key::Endpoint]
                    .into_iter()
                    .filter_map(|key| builder.get_config_value(&key));
                if endpoints.next().is_some_and(|endpoint| endpoint.starts_with("http://")) {
                    builder = builder.with_allow_http(true);
                }
                Ok(Box::new(PrefixStore::new(builder.build()?, Location::parse(prefix)?)))
            }
        }
    }
}

/// Adds what the environment leaves open from the profile in `~/.aws`, which `object_store` does not read.
fn with_profile(mut builder: AmazonS3Builder) -> AmazonS3Builder {
    let profile = std::env::var("AWS_PROFILE").unwrap_or_else(|_| "default".to_owned());
    let read = |variable: &str, name: &str| {
        let usual = || Some(std::env::home_dir()?.join(".aws").join(name));
        Ini::load_from_file(std::env::var_os(variable).map(PathBuf::from).or_else(usual)?).ok()
    };
    let files = [read("AWS_SHARED_CREDENTIALS_FILE", "credentials"), read("AWS_CONFIG_FILE", "config")];
    let sections = [profile.clone(), format!("profile {profile}")];
    let value = |name: &str| {
        files
            .iter()
            .flatten()
            .find_map(|file| sections.iter().find_map(|section| file.get_from(Some(section), name)))
    };
    let mut wanted = vec![(Key::DefaultRegion, "region"), (Key::Endpoint, "endpoint_url")];
    if builder.get_config_value(&Key::AccessKeyId).is_none() {
        wanted.extend([
            (Key::AccessKeyId, "aws_access_key_id"),
            (Key::SecretAccessKey, "aws_secret_access_key"),
            (Key::Token, "aws_session_token"),
        ]);
    }
    for (key, name) in wanted {
        if let (None, Some(value)) = (builder.get_config_value(&key), value(name)) {
            builder = builder.with_config(key, value);
        }
    }
    builder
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
