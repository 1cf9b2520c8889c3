//! Looking after the cache: listing it, freeing space, and checking it.

use crate::fits::DataCopy;
use crate::{Error, Pipeline, Session};
use anyhow::Result;
use gelato_base::error::hinted;
use gelato_cache::{Hash, Holding, Limits, Lookup, Recipe, Store};
use gelato_engine::execute::{forget_curves, slurm};
use gelato_engine::plan::{Outcome, Planner, Purpose};
use rayon::prelude::*;
use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// What a cache holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CacheListing {
    /// Its folder.
    pub cache: PathBuf,
    /// Its entries, finished or not.
    pub entries: usize,
    /// Their size.
    pub bytes: u64,
    /// What each pipeline's last run used, and then the rest.
    pub pipelines: Vec<CacheUse>,
}

/// The part of a cache that one pipeline uses.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CacheUse {
    /// The pipeline's file. `None` stands for earlier and unfinished runs.
    pub pipeline: Option<String>,
    /// Its entries.
    pub entries: usize,
    /// Their size.
    pub bytes: u64,
    /// When any of them was last used.
    pub last_used: SystemTime,
}

/// What garbage collection removes. With neither limit, it is all that is not kept.
#[derive(Clone, Copy, Default)]
pub struct GcOptions<'a> {
    /// What has not been used for this long goes.
    pub older_than: Option<Duration>,
    /// Then the least recently used go, until the rest fit in this many bytes.
    pub max_bytes: Option<u64>,
    /// All that these pipelines need stays.
    pub keep: &'a [Pipeline],
    /// Whether only to say what would go.
    pub dry_run: bool,
}

/// What garbage collection did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Collected {
    /// The entries whose files went. Their settings, metrics and curves stay.
    pub removed: Vec<Removed>,
    /// The space that this freed.
    pub freed_bytes: u64,
    /// The size of what stays.
    pub kept_bytes: u64,
}

/// An entry that garbage collection removed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Removed {
    /// Its key.
    pub key: String,
    /// Its kind of stage, `unfinished` for checkpoints, or `logs` for the copy of a frame that Python's `fit` made.
    pub kind: String,
    /// Its size.
    pub bytes: u64,
    /// When it was last used.
    pub last_used: SystemTime,
}

/// What a check of every stored file found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verified {
    /// The entries that were checked.
    pub entries: usize,
    /// What is wrong with each that is damaged.
    pub faults: Vec<String>,
}

impl Session {
    /// Lists the cache by pipeline.
    pub fn list_cache(&self) -> Result<CacheListing, Error> {
        let store = self.read_only()?;
        let holdings = store.holdings()?;
        let use_of = |pipeline, is_own: &dyn Fn(&Hash) -> bool| {
            let own: Vec<&Holding> = holdings.iter().filter(|holding| is_own(&holding.key)).collect();
            Some(CacheUse {
                pipeline,
                entries: own.len(),
                last_used: own.last()?.used,
                bytes: Holding::bytes(own),
            })
        };
        let mut pipelines = Vec::new();
        let mut claimed = HashSet::new();
        for (file, history) in store.pipelines()? {
            let keys: HashSet<Hash> = history.values().map(Recipe::key).collect();
            pipelines.extend(use_of(Some(file), &|key| keys.contains(key)));
            claimed.extend(keys);
        }
        pipelines.extend(use_of(None, &|key| !claimed.contains(key)));
        let bytes = Holding::bytes(&holdings);
        Ok(CacheListing { cache: store.root().to_owned(), entries: holdings.len(), bytes, pipelines })
    }

    /// Frees space. Whatever a live run, a queued job or a named run needs stays.
    pub fn collect_garbage(&self, options: GcOptions) -> Result<Collected, Error> {
        let reader = self.existing_cache(false)?;
        let mut keep = HashSet::new();
        for pipeline in options.keep {
            let plans = Planner::new(pipeline, &reader, Purpose::Report)
                .plans(&pipeline.select(&[])?, &self.threads)?;
            keep.extend(plans.iter().flat_map(|plan| plan.values()).filter_map(Outcome::key));
        }
        let age = options.older_than.or(options.max_bytes.is_none().then_some(Duration::ZERO));
        let store = self.existing_cache(!options.dry_run)?;
        let limits = Limits { age, bytes: options.max_bytes };
        let collected = store
            .collect(limits, || Ok(&(&keep | &slurm::needed_keys(&store)?) | &store.keys_of_named_runs()?))?;
        let copies = DataCopy::unused(&store, &collected, options.keep)?;
        if !options.dry_run {
            DataCopy::remove(&copies, &store)?;
            forget_curves(&store, collected.removed.iter().map(|holding| holding.key))
                .map_err(anyhow::Error::from)?;
            age.iter().try_for_each(|&age| slurm::forget_jobs(&store, age))?;
        }
        let removed = |holding: &Holding| {
            let entry = reader.recall(holding.key).filter(|_| holding.finished);
            Removed {
                key: holding.key.to_string(),
                kind: entry.map_or("unfinished".to_owned(), |entry| entry.recipe.kind),
                bytes: Holding::bytes([holding]),
                last_used: holding.used,
            }
        };
        Ok(Collected {
            freed_bytes: collected.freed_bytes + copies.iter().map(|copy| copy.about.bytes).sum::<u64>(),
            removed: collected
                .removed
                .iter()
                .map(removed)
                .chain(copies.into_iter().map(|copy| copy.about))
                .collect(),
            kept_bytes: collected.kept_bytes,
        })
    }

    /// Checks every stored file against its hash.
    pub fn verify_cache(&self) -> Result<Verified, Error> {
        let store = self.existing_cache(true)?;
        let keys: Vec<Hash> = store
            .holdings()?
            .into_iter()
            .filter(|holding| holding.finished)
            .map(|holding| holding.key)
            .collect();
        let found = self
            .threads
            .install(|| keys.par_iter().map(|&key| store.verify(key)).collect::<Result<Vec<_>>>())?;
        let fault = |found| if let Lookup::Damaged(fault) = found { Some(fault) } else { None };
        Ok(Verified { entries: keys.len(), faults: found.into_iter().filter_map(fault).collect() })
    }

    /// Opens the cache only if it is one, so that no other folder is ever touched.
    pub(crate) fn existing_cache(&self, writable: bool) -> Result<Store, Error> {
        if !Store::is_at(&self.cache) {
            let message = format!("there is no cache at `{}`", self.cache.display());
            return Err(hinted(message, "name one with `--cache-dir`").into());
        }
        if writable { Ok(Store::create(&self.cache)?) } else { self.read_only() }
    }
}
