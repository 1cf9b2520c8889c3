//! A session: the engine, with gelato's kinds of stage and its bundled pipelines.

use crate::bundled::{EARLIER, PIPELINES};
use crate::verdict::complete_metrics;
use gelato_engine::kind::Catalogue;
use gelato_engine::{Engine, Error};
use gelato_stages::kinds::registry;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::LazyLock;

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| Catalogue {
    kinds: registry(),
    bundled: PIPELINES,
    once_bundled: EARLIER,
    source: gelato_stages::SOURCE,
    check_device: |kind| gelato_nn::Lease::new(kind).map(drop),
    work: crate::progress::work_on_data,
    complete: complete_metrics,
});

/// A cache, the threads that compute, and a flag that stops a run. It resolves, plans and runs pipelines as an
/// [`Engine`] does. Sessions share nothing, and several may use one cache at once, in one process or in many.
pub struct Session(Engine);

impl Session {
    /// The folder `cache` is made by the first run. By default there is a thread for each core, and
    /// results never depend on their number.
    pub fn new(cache: impl Into<PathBuf>, threads: Option<NonZeroUsize>) -> Result<Self, Error> {
        Engine::new(&CATALOGUE, cache.into(), threads).map(Self)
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
}

impl std::ops::Deref for Session {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.0
    }
}
