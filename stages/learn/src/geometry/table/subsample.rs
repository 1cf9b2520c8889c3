//! Geodesic distances for many steps, from a few solved curves.
//!
//! A chord is known for every pair, and is a lower bound that ranks pairs almost as geodesics do. So the steps are
//! sorted by their chords and cut into strata, some pairs of each stratum are solved, and its chords are stretched by
//! the ratio that those show. This is survey sampling's ratio estimator.

use super::{PenaltyTable, Queries, gaps};
use crate::geometry::Surface;
use burn::tensor::Tensor;
use gelato_nn as nn;
use rayon::prelude::*;

/// The curves that are solved for each stratum.
pub const STRATUM: usize = 16;

impl PenaltyTable {
    /// An estimate of each query's mean geodesic to its neighbours, from at most this many `curves`.
    pub(super) fn estimated_geodesics(
        &self,
        surface: &dyn Surface,
        queries: &Queries,
        curves: usize,
    ) -> Vec<f32> {
        let (Queries { parts, found, .. }, scales) = (queries, self.scales);
        let mut distances: Vec<f32> =
            found.par_iter().enumerate().map(|(i, found)| self.looked_up(parts.row(i), found)).collect();
        let mut order = Vec::from_iter((0..distances.len()).filter(|&i| distances[i].is_finite()));
        order.sort_by(|&a, &b| distances[a].total_cmp(&distances[b]));

        let pairs = |stratum: &[usize]| {
            let pair = |n: usize| {
                let i = stratum[(2 * n + 1) * stratum.len() / (2 * STRATUM)];
                (i, found[i][(2 * n + 1) * found[i].len() / (2 * STRATUM)].row as usize)
            };
            (0..STRATUM).map(pair).collect()
        };
        let size = order.len().div_ceil(curves / STRATUM).max(1);
        let strata: Vec<Vec<(usize, usize)>> = order.chunks(size).map(pairs).collect();
        let stretch = |(pairs, lengths): (&Vec<(usize, usize)>, Tensor<2>)| {
            let chord =
                |&(i, row): &(usize, usize)| scales.balance.chord(gaps(parts.row(i), self.parts.row(row)));
            let ratio = nn::scalar(lengths.sum()) / pairs.iter().map(chord).sum::<f32>();
            // A curve that could not be solved must not break every step of its stratum.
            if ratio.is_finite() { ratio } else { 1.0 }
        };
        let stretches =
            Vec::from_iter(strata.iter().zip(self.geodesics(surface, queries, &strata)).map(stretch));
        order.iter().enumerate().for_each(|(rank, &i)| distances[i] *= stretches[rank / size]);
        distances
    }
}
