//! faiss's inverted file, which the paper uses.

use anyhow::{Context, Result};
use faiss::index::ivf_flat::IVFFlatIndexImpl;
use faiss::{FlatIndex, Index};
use gelato_base::arrays::Matrix;
use gelato_nn::clusters::Neighbour;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Behind a lock, since a search may change how many lists it probes. faiss has its own threads.
pub struct Faiss(Mutex<IVFFlatIndexImpl>);

fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("faiss cannot open `{}`, which is not UTF-8", path.display()))
}

impl Faiss {
    pub fn build(points: &Matrix, lists: usize, probes: usize) -> Result<Self> {
        let dim = points.cols() as u32;
        let mut index = IVFFlatIndexImpl::new_l2(FlatIndex::new_l2(dim)?, dim, lists as u32)?;
        index.train(points.values())?;
        index.add(points.values())?;
        index.set_nprobe(probes.min(lists) as u32);
        Ok(Self(index.into()))
    }

    fn index(&self) -> MutexGuard<'_, IVFFlatIndexImpl> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn count(&self) -> usize {
        self.index().ntotal() as usize
    }

    pub fn search(&self, queries: &Matrix, k: usize) -> Vec<Vec<Neighbour>> {
        let mut index = self.index();
        let (probes, lists) = (index.nprobe(), index.nlist());
        let mut search = |queries: &[f32], probes: u32| {
            index.set_nprobe(probes);
            let found = index.search(queries, k).expect("the queries have the index's dimension");
            let neighbours = |(squares, labels): (&[f32], &[faiss::Idx])| {
                squares
                    .iter()
                    .zip(labels)
                    .filter_map(|(&distance, label)| Some(Neighbour { distance, row: label.get()? as u32 }))
                    .collect()
            };
            found.distances.chunks(k).zip(found.labels.chunks(k)).map(neighbours).collect::<Vec<Vec<_>>>()
        };
        let mut all = search(queries.values(), probes);
        // The probed lists may hold fewer than `k` between them.
        for (found, query) in all.iter_mut().zip(queries.iter()).filter(|(found, _)| found.len() < k) {
            *found = search(query, lists).remove(0);
        }
        index.set_nprobe(probes);
        all
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        Ok(faiss::write_index(&*self.index(), text(path)?)?)
    }

    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self(faiss::read_index(text(path)?)?.into_ivf_flat()?.into()))
    }
}
