//! The engine, and the first two things that it does: resolving a pipeline, and planning it.

use crate::execute::{StoppedStages, slurm};
use crate::kind::Catalogue;
use crate::plan::{Planner, Purpose};
use crate::{Error, Override, Pipeline, Selection, Status};
use gelato_base::machine::thread_pool;
use gelato_cache::Store;
use rayon::ThreadPool;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// A cache, the threads that compute, and a flag that stops a run.
pub struct Engine {
    pub(crate) catalogue: &'static Catalogue,
    #[doc(hidden)]
    pub cache: PathBuf,
    #[doc(hidden)]
    pub threads: ThreadPool,
    #[doc(hidden)]
    pub stop: Arc<AtomicBool>,
    pub(crate) stopped_stages: StoppedStages,
}

impl Engine {
    #[doc(hidden)]
    pub fn new(
        catalogue: &'static Catalogue,
        cache: PathBuf,
        threads: Option<NonZeroUsize>,
    ) -> Result<Self, Error> {
        Ok(Self {
            catalogue,
            cache,
            threads: thread_pool(threads.map_or(0, usize::from))?,
            stop: Arc::default(),
            stopped_stages: StoppedStages::default(),
        })
    }

    /// Any thread, or a signal handler, may set it. Training then saves a checkpoint, and the run returns
    /// with what was left skipped. Clear it before the next run.
    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        self.stop.clone()
    }

    /// Stops the stage with this label in the run that is under way on this machine, as an observer may. It saves a
    /// checkpoint and is skipped, with all that reads it. The other stages go on.
    pub fn stop_stage(&self, label: &str) {
        self.stopped_stages.add(label);
    }

    /// Reads a pipeline file and all that it extends, applies `overrides` in order, and connects the stages.
    pub fn resolve(&self, file: impl AsRef<Path>, overrides: &[Override]) -> Result<Pipeline, Error> {
        let file = file.as_ref();
        self.threads.install(|| Pipeline::load(file, overrides, self.catalogue))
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

    #[doc(hidden)]
    pub fn read_only(&self) -> Result<Store, Error> {
        Ok(Store::read_only(&self.cache)?)
    }
}
