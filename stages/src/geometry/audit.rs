//! Measuring how far the table's chords fall short of solved geodesics.

use super::{Balance, Embedding, Immersion, Index, Solver};
use crate::arrays::stats;
use crate::nn::{self, Monitor};
use anyhow::Result;
use burn::tensor::Device;
use rayon::prelude::*;

/// Pairs that are solved together. It is fixed, so that results do not depend on the threads.
const SHARD: usize = 32;

/// A gap is a geodesic's length over its chord, less 1.
pub struct Audit {
    pub median_gap: f32,
    pub p95_gap: f32,
    pub rank_correlation: f64,
    /// The share of the geodesics that converged.
    pub converged: f64,
}

/// Solves geodesics from `pairs` held-out steps, each to one of its `k` neighbours. `None` if no
/// pair lies apart.
pub fn audit(
    (immersion, balance): (Immersion, Balance),
    (embedding, index): (&Embedding, &Index),
    k: usize,
    pairs: usize,
    device: &Device,
    monitor: &dyn Monitor,
) -> Result<Option<Audit>> {
    let from = embedding.held_out_sample(pairs);
    let ends: Vec<usize> =
        index.search(&from, k).iter().enumerate().map(|(i, found)| found[i % k].row as usize).collect();
    let phi = |codes| immersion.phi(codes, balance);
    monitor.begin("audit", 0, ends.len());
    let solve = |(shard, ends): (usize, &[usize])| {
        let from = nn::tensor(&from.select(shard * SHARD..shard * SHARD + ends.len()), device);
        let to = nn::tensor(&embedding.codes.select(ends.iter().copied()), device);
        let chords = nn::values((phi(from.clone()) - phi(to.clone())).square().sum_dim(1).sqrt());
        let solved = Solver::default().solve(&phi, from, to);
        monitor.tick(ends.len())?;
        Ok(chords.into_iter().zip(solved.lengths).zip(solved.converged).collect::<Vec<_>>())
    };
    let solved = ends.par_chunks(SHARD).enumerate().map(solve).collect::<Result<Vec<_>>>()?;
    // φ is scaled so that neighbours lie about 1 apart. Far below that, lengths are rounding error.
    let ((chords, lengths), converged): ((Vec<f32>, Vec<f32>), Vec<bool>) =
        solved.into_iter().flatten().filter(|((chord, _), _)| *chord > 1e-2).unzip();
    let gap = |q| stats::quantile(lengths.iter().zip(&chords).map(|(length, chord)| length / chord - 1.0), q);
    Ok(gap(0.5).zip(gap(0.95)).map(|(median_gap, p95_gap)| Audit {
        median_gap,
        p95_gap,
        rank_correlation: stats::rank_correlation(&chords, &lengths),
        converged: stats::mean(converged),
    }))
}
