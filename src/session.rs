//! A session, and the first two things that it does: resolving a pipeline, and planning it.

use crate::execute::slurm;
use crate::plan::{Planner, Purpose};
use crate::{Error, Override, Pipeline, Selection, Status};
use gelato_cache::Store;
use gelato_stages::nn::thread_pool;
use rayon::ThreadPool;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// A cache, the threads that compute, and a flag that stops a run. Sessions share nothing, and several
/// may use one cache at once, in one process or in many.
pub struct Session {
    pub(crate) cache: PathBuf,
    pub(crate) threads: ThreadPool,
    pub(crate) stop: Arc<AtomicBool>,
}

impl Session {
    /// The folder `cache` is made by the first run. By default there is a thread for each core, and
    /// results never depend on their number.
    pub fn new(cache: impl Into<PathBuf>, threads: Option<NonZeroUsize>) -> Result<Self, Error> {
        let threads = thread_pool(threads.map_or(0, usize::from))?;
        Ok(Self { cache: cache.into(), threads, stop: Arc::default() })
    }

    /// The cache that the command uses: that of `GELATO_CACHE`, else the nearest `.gelato` from the working
    /// directory upwards, else a new one there.
    pub fn default_cache() -> Result<PathBuf, Error> {
        let here = std::env::current_dir().map_err(anyhow::Error::from)?;
        let given =
            std::env::var_os("GELATO_CACHE").filter(|path| !path.is_empty()).map(|path| here.join(path));
        let nearest = || here.ancestors().map(|folder| folder.join(".gelato")).find(|cache| cache.is_dir());
        Ok(given.or_else(nearest).unwrap_or_else(|| here.join(".gelato")))
    }

    /// Any thread, or a signal handler, may set it. Training then saves a checkpoint, and the run returns
    /// with what was left skipped. Clear it before the next run.
    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        self.stop.clone()
    }

    /// Reads a pipeline file and all that it extends, applies `overrides` in order, and connects the stages.
    pub fn resolve(&self, file: impl AsRef<Path>, overrides: &[Override]) -> Result<Pipeline, Error> {
        let file = file.as_ref();
        self.threads.install(|| Pipeline::load(file, overrides))
    }

    /// Says of each selected stage whether it would run, why, and for roughly how long. It writes nothing.
    pub fn plan(&self, pipeline: &Pipeline, selection: &Selection) -> Result<Status, Error> {
        let store = self.read_only()?;
        let selected = pipeline.select(&selection.until)?;
        pipeline.check(&selected)?;
        let mut planner = Planner::new(pipeline, &store, Purpose::Run);
        planner.forced = pipeline.find(&selection.force)?;
        let mut plan = planner.plan(&selected, &self.threads)?;
        let notes = Vec::from_iter(slurm::show_jobs(&pipeline.jobs, &mut plan, &store)?);
        Ok(Status { notes, ..Status::new(&pipeline.jobs, plan, &store) })
    }

    pub(crate) fn read_only(&self) -> Result<Store, Error> {
        Ok(Store::read_only(&self.cache)?)
    }
}
