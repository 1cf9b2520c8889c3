//! `gelato job`, which Slurm's scripts call.

use crate::cli::arguments::CacheDir;
use crate::cli::console::Console;
use crate::cli::signals::Signals;
use anyhow::Result;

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
        let session = self.cache.session(Some(self.threads))?;
        Signals::catch(session.stop_flag())?;
        let console = Console::default();
        Ok(session.work(&self.ticket, &|event| console.show(event))?)
    }
}
