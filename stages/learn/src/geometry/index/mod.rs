//! Finding the logged codes nearest to a query.

#[cfg(feature = "faiss")]
mod faiss;

use gelato_nn::Lists;

use anyhow::Result;
use gelato_base::arrays::{Arrays, Matrix, stats};
use gelato_base::error::{Hinted, hinted};
use gelato_nn::clusters::{Neighbour, Points};
use rayon::prelude::*;
use std::path::Path;

const OWN_FILE: &str = "index.safetensors";
const FAISS_FILE: &str = "index.faiss";

/// The error of a build without the `faiss` feature.
pub fn no_faiss() -> Hinted {
    hinted("this build has no faiss", "install cmake, OpenBLAS and LAPACK, and build with `--features faiss`")
}

pub enum Index {
    Lists(Lists),
    #[cfg(feature = "faiss")]
    Faiss(faiss::Faiss),
}

impl Index {
    pub fn exact(points: &Matrix) -> Self {
        Self::Lists(Lists::exact(points))
    }

    /// faiss's inverted file.
    #[cfg_attr(not(feature = "faiss"), allow(unused_variables))]
    pub fn faiss(points: &Matrix, lists: usize, probes: usize) -> Result<Self> {
        #[cfg(feature = "faiss")]
        return faiss::Faiss::build(points, lists.min(points.rows()), probes).map(Self::Faiss);
        #[cfg(not(feature = "faiss"))]
        anyhow::bail!(no_faiss())
    }

    /// Each query's `k` neighbours, nearest first. A query that is not a number has none.
    pub fn search(&self, queries: &Matrix, k: usize) -> Vec<Vec<Neighbour>> {
        match self {
            Self::Lists(lists) => lists.search(queries, k),
            #[cfg(feature = "faiss")]
            Self::Faiss(index) => index.search(queries, k),
        }
    }

    /// Every indexed row, in the order in which queries at them share the most work.
    pub fn rows(&self) -> Vec<usize> {
        match self {
            Self::Lists(lists) => lists.rows_by_list().collect(),
            #[cfg(feature = "faiss")]
            Self::Faiss(index) => (0..index.count()).collect(),
        }
    }

    /// The share of the neighbours found that are as near as the true `k`th of `points`. NaN for no queries.
    pub fn recall(&self, points: &Matrix, queries: &Matrix, k: usize) -> f64 {
        let all = Points::new(points);
        let share = |(i, found): (usize, Vec<Neighbour>)| {
            let truth = all.nearest(queries.row(i), k);
            // Another library rounds distances in its own way.
            let radius = truth.last().map_or(0.0, |last| last.distance * (1.0 + 1e-5));
            found.iter().filter(|neighbour| neighbour.distance <= radius).count() as f64 / truth.len() as f64
        };
        stats::mean(self.search(queries, k).into_par_iter().enumerate().map(share).collect::<Vec<_>>())
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        match self {
            Self::Lists(lists) => lists.arrays().write(&folder.join(OWN_FILE)),
            #[cfg(feature = "faiss")]
            Self::Faiss(index) => index.write(&folder.join(FAISS_FILE)),
        }
    }

    pub fn load(folder: &Path) -> Result<Self> {
        if folder.join(FAISS_FILE).exists() {
            #[cfg(feature = "faiss")]
            return faiss::Faiss::read(&folder.join(FAISS_FILE)).map(Self::Faiss);
            #[cfg(not(feature = "faiss"))]
            anyhow::bail!(no_faiss());
        }
        Lists::read(&Arrays::open(&folder.join(OWN_FILE))?).map(Self::Lists)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_base::sampling::Seed;

    fn check(build: impl Fn(&Matrix, usize) -> Index) {
        let mut stream = Seed::new(0).stream("points", 0);
        let (points, queries) = (stream.normals(10_000, 6), stream.normals(100, 6));
        let [one, sixteen] = [1, 16].map(|probes| build(&points, probes).recall(&points, &queries, 20));
        assert!(one < 0.8 && sixteen > 0.97, "{one} and {sixteen}");
        let rows = |index: Index| {
            index.search(&queries, 20).concat().into_iter().map(|found| found.row).collect::<Vec<_>>()
        };
        assert_eq!(rows(build(&points, 100)), rows(Index::exact(&points)));
        // More neighbours than the probed list holds, and a query that is not a number.
        let odd = build(&points, 1).search(&Matrix::from_rows(6, [[0.0; 6], [f32::NAN; 6]]), 1500);
        assert_eq!([odd[0].len(), odd[1].len()], [1500, 0]);
    }

    #[test]
    fn recall_rises_with_the_lists_probed_until_the_search_is_exact() {
        check(|points, probes| Index::Lists(Lists::inverted(points, 100, probes, Seed::new(0))));
    }

    #[cfg(feature = "faiss")]
    #[test]
    fn so_it_does_in_faiss() {
        check(|points, probes| Index::faiss(points, 100, probes).unwrap());
    }
}
