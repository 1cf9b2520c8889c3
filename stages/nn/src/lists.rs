//! An inverted-file index: points are grouped into lists by their nearest centre, and a query
//! scans the lists of its nearest few centres. With one list, the search is exact.

use crate::clusters::{self, BLOCK, Nearest, Neighbour, Points};
use anyhow::Result;
use gelato_base::arrays::{Arrays, ArraysWriter, Buffer, Matrix};
use gelato_base::sampling::Seed;
use rayon::prelude::*;
use std::ops::Range;

pub struct Lists {
    centres: Matrix,
    searchable_centres: Points,
    /// List `i` takes the places `starts[i]..starts[i + 1]` of `rows`.
    starts: Buffer<u32>,
    rows: Buffer<u32>,
    blocks: Buffer<f32>,
    probes: usize,
}

impl Lists {
    pub fn exact(points: &Matrix) -> Self {
        Self::with_centres(points, points.select([0]), 1)
    }

    pub fn inverted(points: &Matrix, lists: usize, probes: usize, seed: Seed) -> Self {
        Self::with_centres(points, clusters::k_means(points, lists.min(points.rows()), seed), probes)
    }

    fn with_centres(points: &Matrix, centres: Matrix, probes: usize) -> Self {
        let searchable_centres = Points::new(&centres);
        let mut lists = vec![Vec::new(); centres.rows()];
        for (row, nearest) in (0..).zip(searchable_centres.nearest_to_each(points)) {
            lists[nearest.row as usize].push(row);
        }
        let (mut all, mut starts) = (Points::default(), vec![0]);
        all.blocks.reserve((points.rows() + lists.len() * BLOCK) * points.cols());
        for list in lists {
            all.append(points, &list);
            starts.push(all.rows.len() as u32);
        }
        Self {
            centres,
            searchable_centres,
            starts: starts.into(),
            rows: all.rows.into(),
            blocks: all.blocks.into(),
            probes,
        }
    }

    /// Every indexed row, list by list. Queries made in this order share the most work.
    pub fn rows_by_list(&self) -> impl Iterator<Item = usize> {
        self.rows.iter().filter(|&&row| row != clusters::PADDING).map(|&row| row as usize)
    }

    fn scan(&self, places: Range<usize>, query: &[f32], nearest: &mut Nearest) {
        let dim = self.centres.cols();
        nearest.scan(query, &self.blocks[places.start * dim..places.end * dim], &self.rows[places]);
    }

    /// The true `k` nearest points.
    fn search_exactly(&self, query: &[f32], k: usize) -> Vec<Neighbour> {
        let mut nearest = Nearest::new(k);
        self.scan(0..self.rows.len(), query, &mut nearest);
        nearest.found()
    }

    /// Each query's `k` neighbours, nearest first. A query that is not a number has none.
    pub fn search(&self, queries: &Matrix, k: usize) -> Vec<Vec<Neighbour>> {
        let probes = self.probes.min(self.centres.rows());
        let probe = |i| (i, self.searchable_centres.nearest(queries.row(i), probes));
        let mut probed: Vec<_> = (0..queries.rows()).into_par_iter().map(probe).collect();
        probed.sort_by_key(|(_, lists)| lists.first().map(|list| list.row));
        // Each thread takes its queries together, so that it fetches a list from memory once for all.
        let share = probed.len().div_ceil(rayon::current_num_threads()).max(1);
        let mut found: Vec<_> =
            probed.par_chunks(share).flat_map_iter(|group| self.search_group(queries, group, k)).collect();
        found.sort_unstable_by_key(|(query, _)| *query);
        found.into_iter().map(|(_, neighbours)| neighbours).collect()
    }

    fn search_group(
        &self,
        queries: &Matrix,
        group: &[(usize, Vec<Neighbour>)],
        k: usize,
    ) -> Vec<(usize, Vec<Neighbour>)> {
        // Each query's nearest list goes first: it sets a tight limit, which makes the rest cheap.
        let mut visits = Vec::new();
        for (member, (_, lists)) in group.iter().enumerate() {
            visits.extend(lists.iter().enumerate().map(|(rank, list)| (rank > 0, list.row as usize, member)));
        }
        visits.sort_unstable();
        let mut nearest: Vec<_> = group.iter().map(|_| Nearest::new(k)).collect();
        for (_, list, member) in visits {
            self.scan(
                self.starts[list] as usize..self.starts[list + 1] as usize,
                queries.row(group[member].0),
                &mut nearest[member],
            );
        }
        let complete = |(&(query, _), nearest): (&(usize, _), Nearest)| {
            let found = nearest.found();
            (query, if found.len() < k { self.search_exactly(queries.row(query), k) } else { found })
        };
        group.iter().zip(nearest).map(complete).collect()
    }

    pub fn arrays(&self) -> ArraysWriter<'_> {
        let mut out = ArraysWriter::default();
        out.matrix("centres", &self.centres).slice("starts", &self.starts).slice("rows", &self.rows);
        out.slice("blocks", &self.blocks).copy("probes", &[1], &[self.probes as u32]);
        out
    }

    pub fn read(arrays: &Arrays) -> Result<Self> {
        let centres = arrays.matrix("centres")?;
        Ok(Self {
            searchable_centres: Points::new(&centres),
            centres,
            starts: arrays.buffer("starts")?,
            rows: arrays.buffer("rows")?,
            blocks: arrays.buffer("blocks")?,
            probes: arrays.buffer::<u32>("probes")?[0] as usize,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn by_sorting(points: &Matrix, query: &[f32], k: usize) -> Vec<u32> {
        let distance = |row: &u32| {
            points.row(*row as usize).iter().zip(query).map(|(a, b)| (a - b) * (a - b)).sum::<f32>()
        };
        let mut rows: Vec<u32> = (0..points.rows() as u32).collect();
        rows.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        rows.into_iter().take(k).collect()
    }

    proptest! {
        #![proptest_config(gelato_base::cases!(48))]

        #[test]
        fn searching_every_list_is_sorting(rows in 1..200usize, dim in 1..12usize, k in 1..30usize, lists in 1..9usize, seed: u64) {
            let mut stream = Seed::new(seed).stream("points", 0);
            // Rounding makes ties and repeated points.
            let (points, queries) = (stream.normals(rows, dim).map(|_, x| x.round()), stream.normals(5, dim));
            for index in [Lists::exact(&points), Lists::inverted(&points, lists, lists, Seed::new(seed))] {
                for (query, found) in queries.iter().zip(index.search(&queries, k)) {
                    prop_assert_eq!(found.iter().map(|n| n.row).collect::<Vec<_>>(), by_sorting(&points, query, k));
                }
            }
            let narrow = Lists::inverted(&points, lists, 1, Seed::new(seed));
            prop_assert!(narrow.search(&queries, k).iter().all(|found| found.len() == k.min(rows)));
        }
    }
}
