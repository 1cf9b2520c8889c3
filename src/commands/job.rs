//! `gelato job`, which Slurm's scripts call.

use crate::cli::CacheDir;
use crate::execute::{Signals, start_threads};
use anyhow::Result;
use gelato_cache::Store;

#[derive(clap::Args)]
pub struct Job {
    ticket: String,
    #[command(flatten)]
    cache: CacheDir,
    #[arg(long)]
    threads: u16,
}

impl Job {
    pub fn execute(self) -> Result<()> {
        start_threads(Some(self.threads))?;
        crate::slurm::work(&Store::for_run(&self.cache.path()?)?, &self.ticket, &Signals::catch()?)
    }
}
