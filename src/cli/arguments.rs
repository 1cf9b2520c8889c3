//! The arguments that commands share.

use crate::{Override, Pipeline, Session};
use anyhow::Result;
use clap::Args;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

/// What `init --data` writes, and what other commands read when given no file.
pub const DEFAULT_FILE: &str = "gelato.toml";

/// A pipeline file, with its overrides and its cache.
#[derive(Args)]
pub struct Target {
    /// The pipeline file
    #[arg(default_value = DEFAULT_FILE)]
    pub file: PathBuf,
    #[command(flatten)]
    pub overrides: Overrides,
}

impl Target {
    pub fn open(&self, threads: Option<u16>) -> Result<(Session, Pipeline)> {
        let session = self.overrides.cache.session(threads)?;
        let pipeline = self.overrides.resolve(&session, &self.file)?;
        Ok((session, pipeline))
    }
}

#[derive(Args)]
pub struct Overrides {
    /// Override a setting, as in `penalty.k=10` or `seed=1`. It pins one that is swept
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Where tensors live: cpu, libtorch, cuda or wgpu
    #[arg(long)]
    device: Option<String>,
    #[command(flatten)]
    pub cache: CacheDir,
}

impl Overrides {
    /// Reads a pipeline, and prints its warnings.
    pub fn resolve(&self, session: &Session, file: &Path) -> Result<Pipeline> {
        let device = self
            .device
            .iter()
            .map(|device| Override::set(format!("device={device}")).from_origin("--device"));
        let overrides: Vec<Override> = self.set.iter().map(Override::set).chain(device).collect();
        let pipeline = session.resolve(file, &overrides)?;
        pipeline
            .warnings()
            .iter()
            .for_each(|warning| crate::cli::console::line(&warning.render_as_warning()));
        Ok(pipeline)
    }
}

#[derive(Args)]
pub struct CacheDir {
    /// The cache [default: the nearest `.gelato` from here upwards, else a new one]
    #[arg(long, env = "GELATO_CACHE", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

impl CacheDir {
    pub fn session(&self, threads: Option<u16>) -> Result<Session> {
        let cache = self.cache_dir.clone().map_or_else(Session::default_cache, Ok)?;
        Ok(Session::new(cache, threads.and_then(|count| NonZeroUsize::new(count.into())))?)
    }
}
