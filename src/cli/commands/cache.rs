//! `gelato cache`, with its commands `gc` and `verify`

use super::share::{Push, Share};
use crate::cli::arguments::{CacheDir, Overrides};
use crate::time::age;
use crate::{Collected, GcOptions, Removed, Session, Verified};
use anyhow::{Result, ensure};
use bytesize::ByteSize;
use gelato_base::error::hinted;
use itertools::Itertools;
use serde_json::json;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Subcommand)]
pub enum Cache {
    /// Free space by age or by size. Settings, metrics and curves stay, so reports still work
    Gc(Gc),
    /// Check every stored file against its hash
    Verify(CacheDir),
    /// Copy a pipeline's results to a shared cache. Those that hold your logged rows stay, unless it has `share_logs = true`
    Push(Push),
    /// Copy them from one. Only the stages that a push keeps back are run
    Pull(Share),
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("limit").required(true).multiple(true))]
pub struct Gc {
    #[command(flatten)]
    overrides: Overrides,
    /// Remove what has not been used for this long, as in `30d` or `12h`
    #[arg(long, value_name = "AGE", group = "limit", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// Remove the least recently used, until the rest fit in this, as in `20GB`
    #[arg(long, value_name = "SIZE", group = "limit")]
    max_size: Option<ByteSize>,
    /// Keep all that this pipeline needs. With no limit, everything else is removed
    #[arg(long, value_name = "FILE", group = "limit")]
    keep: Vec<PathBuf>,
    /// Say what would be removed, and remove nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Cache {
    pub fn execute(self) -> Result<()> {
        match self {
            Self::Gc(gc) => gc.execute(),
            Self::Push(push) => push.execute(),
            Self::Pull(share) => share.pull(),
            Self::Verify(cache) => verify(&cache.session(None)?),
        }
    }
}

impl Gc {
    fn execute(self) -> Result<()> {
        let session = self.overrides.cache.session(None)?;
        let keep: Vec<_> =
            self.keep.iter().map(|file| self.overrides.resolve(&session, file)).try_collect()?;
        let max_bytes = self.max_size.map(|size| size.as_u64());
        let options =
            GcOptions { older_than: self.older_than, max_bytes, keep: &keep, dry_run: self.dry_run };
        let Collected { removed, freed_bytes, kept_bytes, .. } = session.collect_garbage(options)?;

        let mut out = std::io::stdout().lock();
        if self.json {
            let removed =
                removed.iter().map(|entry| json!({"key": entry.key, "kind": entry.kind})).collect_vec();
            let totals = json!({"dry_run": self.dry_run, "removed": removed, "freed_bytes": freed_bytes, "kept_bytes": kept_bytes});
            return Ok(writeln!(out, "{totals:#}")?);
        }
        let verb = if self.dry_run { "would remove" } else { "removed" };
        for Removed { key, kind, bytes, last_used, .. } in &removed {
            writeln!(out, "{verb} {key:.12} {kind}, {}, used {}", ByteSize(*bytes), age(*last_used))?;
        }
        writeln!(
            out,
            "{verb} {} entries, {}; {} stay",
            removed.len(),
            ByteSize(freed_bytes),
            ByteSize(kept_bytes)
        )?;
        if max_bytes.is_some_and(|bytes| kept_bytes > bytes) {
            eprintln!("note: what stays is over the limit, but is kept or in use");
        }
        Ok(())
    }
}

fn verify(session: &Session) -> Result<()> {
    let Verified { entries, faults, .. } = session.verify_cache()?;
    let mut out = std::io::stdout();
    faults.iter().try_for_each(|fault| writeln!(out, "{fault}"))?;
    ensure!(
        faults.is_empty(),
        hinted(
            format!("{} of {entries} entries are damaged", faults.len()),
            "the next run that needs one rebuilds it"
        )
    );
    Ok(writeln!(out, "all {entries} entries are sound")?)
}
