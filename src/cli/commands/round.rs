//! `gelato round`

use crate::RoundOptions;
use crate::cli::arguments::{CacheDir, DEFAULT_FILE};
use anyhow::Result;
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Round {
    /// The pipeline of the last round
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    /// New logs: the runner's, or any that are laid out as the pipeline's are
    #[arg(long, value_name = "FILE", required = true)]
    log: Vec<PathBuf>,
    /// The export that runs the plant now, which a new controller must beat [default: none does]
    #[arg(long, value_name = "DIR")]
    deployed: Option<PathBuf>,
    #[command(flatten)]
    cache: CacheDir,
}

impl Round {
    pub fn execute(self) -> Result<()> {
        let session = self.cache.session(None)?;
        let pipeline = session.resolve(&self.file, &[])?;
        let path =
            session.next_round(&pipeline, &RoundOptions { logs: self.log, deployed: self.deployed })?;
        Ok(writeln!(std::io::stdout(), "wrote {0}\n`gelato run {0}` trains the next round", path.display())?)
    }
}
