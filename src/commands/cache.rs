//! `gelato cache gc` and `gelato cache verify`

use crate::cli::{CacheDir, Overrides};
use crate::execute::forget_events;
use crate::outcome::age;
use crate::plan::Planner;
use crate::slurm;
use anyhow::{Result, ensure};
use bytesize::ByteSize;
use gelato_cache::{Holding, Limits, Lookup, Store};
use rayon::prelude::*;
use serde_json::json;
use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Subcommand)]
pub enum Cache {
    /// Free space by age or by size. Settings, metrics and curves stay, so reports still work
    Gc(Gc),
    /// Check every stored file against its hash
    Verify(CacheDir),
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

/// Opens the cache for writing only if it is one, so that no other folder is ever touched.
fn open(cache: &CacheDir, writable: bool) -> Result<Store> {
    let path = cache.path()?;
    ensure!(
        Store::is_at(&path),
        "there is no cache at `{}`\nhint: name one with `--cache-dir`",
        path.display()
    );
    if writable { Store::create(&path) } else { Store::read_only(&path) }
}

impl Cache {
    pub fn execute(self) -> Result<()> {
        match self {
            Self::Gc(gc) => gc.execute(),
            Self::Verify(cache) => verify(&open(&cache, true)?),
        }
    }
}

impl Gc {
    fn execute(self) -> Result<()> {
        let (reader, mut keep) = (open(&self.overrides.cache, false)?, HashSet::new());
        for file in &self.keep {
            let pipeline = self.overrides.load(file)?;
            let planner = Planner { recalls: true, ..Planner::new(&pipeline.jobs, &reader, file) };
            keep.extend(planner.plan(&pipeline.select(&[])?)?.values().filter_map(|planned| planned.key()));
        }
        let limits = Limits {
            age: self.older_than.or(self.max_size.is_none().then_some(Duration::ZERO)),
            bytes: self.max_size.map(|size| size.as_u64()),
        };
        let store = open(&self.overrides.cache, !self.dry_run)?;
        let collected = store.collect(limits, || Ok(&keep | &slurm::needed_keys(&store)?))?;
        if !self.dry_run {
            forget_events(&store, collected.removed.iter().map(|holding| holding.key))?;
            limits.age.iter().try_for_each(|&age| slurm::forget_jobs(&store, age))?;
        }

        let kind = |holding: &Holding| {
            reader
                .recall(holding.key)
                .filter(|_| holding.finished)
                .map_or("unfinished".to_owned(), |entry| entry.recipe.kind)
        };
        let (mut out, verb) =
            (std::io::stdout().lock(), if self.dry_run { "would remove" } else { "removed" });
        if self.json {
            let removed: Vec<_> = collected
                .removed
                .iter()
                .map(|holding| json!({"key": holding.key, "kind": kind(holding)}))
                .collect();
            let totals = json!({"dry_run": self.dry_run, "removed": removed, "freed_bytes": collected.freed_bytes, "kept_bytes": collected.kept_bytes});
            return Ok(writeln!(out, "{totals:#}")?);
        }
        for holding in &collected.removed {
            writeln!(
                out,
                "{verb} {:.12} {}, {}, used {}",
                holding.key.to_string(),
                kind(holding),
                ByteSize(Holding::bytes([holding])),
                age(holding.used)
            )?;
        }
        let (freed, kept) = (ByteSize(collected.freed_bytes), ByteSize(collected.kept_bytes));
        writeln!(out, "{verb} {} entries, {freed}; {kept} stay", collected.removed.len())?;
        if limits.bytes.is_some_and(|bytes| collected.kept_bytes > bytes) {
            eprintln!("note: what stays is over the limit, but is kept or in use");
        }
        Ok(())
    }
}

fn verify(store: &Store) -> Result<()> {
    let keys: Vec<_> =
        store.holdings()?.into_iter().filter(|holding| holding.finished).map(|holding| holding.key).collect();
    let (mut out, mut damaged) = (std::io::stdout(), 0);
    for found in keys.par_iter().map(|&key| store.verify(key)).collect::<Result<Vec<_>>>()? {
        if let Lookup::Damaged(fault) = found {
            damaged += 1;
            writeln!(out, "{fault}")?;
        }
    }
    ensure!(
        damaged == 0,
        "{damaged} of {} entries are damaged\nhint: the next run that needs one rebuilds it",
        keys.len()
    );
    Ok(writeln!(out, "all {} entries are sound", keys.len())?)
}
