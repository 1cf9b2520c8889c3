//! The cache's folder `fits`: the data that Python's `fit` was given in memory, and the pipelines that it wrote.

use crate::{Error, Pipeline, Removed};
use anyhow::Result;
use gelato_cache::{Collection, Hash, Recipe, Store};
use gelato_engine::execute::slurm;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

const PIPELINE: &str = "gelato.toml";

/// The files of one call of `fit`. Garbage collection leaves them alone while it lives.
#[doc(hidden)]
pub struct FitFiles(Store);

impl FitFiles {
    /// Makes the cache if there is none.
    pub fn new(cache: &Path) -> Result<Self, Error> {
        Ok(Self(Store::for_run(cache)?))
    }

    /// Keeps a file under the hash of its contents, so that a second call finds the same one.
    pub fn store(&self, name: &str, contents: &[u8]) -> Result<PathBuf, Error> {
        let hash = Hash::of_bytes(contents);
        // To look a key up is to pin it.
        self.0.lookup(hash)?;
        let path = root(&self.0).join(format!("{:.32}", hash.to_string())).join(name);
        if !std::fs::read(&path).is_ok_and(|stored| stored == contents) {
            gelato_cache::replace(&path, &[contents])?;
        }
        Ok(path)
    }
}

fn root(store: &Store) -> PathBuf {
    store.root().join("fits")
}

/// A copy of a user's data.
pub struct DataCopy {
    folder: PathBuf,
    hash: Hash,
    pub about: Removed,
}

impl DataCopy {
    fn all(store: &Store) -> Result<Vec<Self>> {
        let read = |folder: PathBuf| {
            let file = ["data.parquet", "data.npz"]
                .map(|name| folder.join(name))
                .into_iter()
                .find(|file| file.exists())?;
            let (hash, about) = (store.hash(&file).ok()?, file.metadata().ok()?);
            let (key, kind) = (hash.to_string(), "logs".to_owned());
            let about = Removed { key, kind, bytes: about.len(), last_used: about.modified().ok()? };
            Some(Self { folder, hash, about })
        };
        Ok(gelato_cache::list(&root(store))?.into_iter().filter_map(read).collect())
    }

    fn is_read_by(&self, recipe: &Recipe) -> bool {
        recipe.settings.values().any(|value| value.to_string().contains(&self.about.key))
    }

    fn is_named_in(&self, text: &str) -> bool {
        self.folder.file_name().is_some_and(|name| text.contains(&*name.to_string_lossy()))
    }

    /// Those on which no result rests after a collection, and which no live `fit` and no pipeline of `keep` reads.
    pub fn unused(store: &Store, collection: &Collection, keep: &[Pipeline]) -> Result<Vec<Self>> {
        let mut copies = Self::all(store)?;
        copies.retain(|copy| !collection.needed.contains(&copy.hash));
        if copies.is_empty() {
            return Ok(copies);
        }
        let removed: HashSet<Hash> = collection.removed.iter().map(|holding| holding.key).collect();
        let held: HashSet<Hash> = store.holdings()?.iter().map(|holding| holding.key).collect();
        let held = &held - &removed;
        // A run's later results cannot be found without the data, even where its dataset has gone.
        let mut runs: Vec<Vec<Recipe>> =
            store.pipelines()?.into_iter().map(|(_, history)| history.into_values().collect()).collect();
        runs.extend(held.iter().filter_map(|&key| Some(vec![store.recall(key)?.recipe])));
        let kept_settings = keep.iter().flat_map(|pipeline| &pipeline.jobs).map(|job| &job.settings);
        let kept_settings = serde_json::to_string(&kept_settings.collect::<Vec<_>>())?;
        let is_busy = slurm::is_busy(store)?;
        copies.retain(|copy| {
            let own = runs.iter().filter(|run| run.iter().any(|recipe| copy.is_read_by(recipe)));
            let results: HashSet<Hash> = own.flatten().map(Recipe::key).collect();
            // One that had no result may be that of a run that is about to make its first.
            let may_be_awaited = is_busy && results.is_disjoint(&removed);
            results.is_disjoint(&held) && !may_be_awaited && !copy.is_named_in(&kept_settings)
        });
        Ok(copies)
    }

    /// Removes these, with the pipelines that `fit` wrote to read them.
    pub fn remove(copies: &[Self], store: &Store) -> Result<()> {
        for folder in gelato_cache::list(&root(store))? {
            let pipeline = std::fs::read_to_string(folder.join(PIPELINE)).unwrap_or_default();
            if copies.iter().any(|copy| copy.folder == folder || copy.is_named_in(&pipeline)) {
                gelato_cache::clear(&folder)?;
            }
        }
        Ok(())
    }
}
