//! Measuring how far the table's chords fall short of solved geodesics.

use super::metric::{decoder_metric, speeds};
use super::{Curves, Embedding, Solver, TablePenalty};
use anyhow::Result;
use gelato_base::arrays::stats;
use gelato_base::monitor::Monitor;
use gelato_nn as nn;
use rayon::prelude::*;

/// Pairs that are solved together. It is fixed, so that results do not depend on the threads.
const SHARD: usize = 16;
/// φ is scaled so that neighbours lie about 1 apart. Far below that, lengths are rounding error.
const APART: f32 = 1e-2;

/// A gap is a geodesic's length over its chord, less 1.
pub struct Audit {
    pub median_gap: f32,
    pub p95_gap: f32,
    pub rank_correlation: f64,
    /// The share of the geodesics that converged.
    pub converged: f64,
    /// How much longer the metric of Theorem 2 makes a step than φ does, at the median.
    pub metric_gap: f32,
}

struct Pair {
    chord: f32,
    length: f32,
    converged: bool,
    metric_gap: f32,
}

/// Solves geodesics from `pairs` held-out steps, each to one of its neighbours. `None` if no pair
/// lies apart.
pub fn audit(
    penalty: &TablePenalty,
    embedding: &Embedding,
    pairs: usize,
    monitor: &dyn Monitor,
) -> Result<Option<Audit>> {
    let TablePenalty { table, index, immersion, .. } = penalty;
    let (from, k, balance) = (embedding.held_out_sample(pairs), table.scales.config.k, table.scales.balance);
    let ends: Vec<usize> =
        index.search(&from, k).iter().enumerate().map(|(i, found)| found[i % k].row as usize).collect();
    let (phi, solver) = (|codes| immersion.phi(codes, balance), Solver::default());
    monitor.begin("audit", 0, ends.len());
    let solve = |(shard, ends): (usize, &[usize])| {
        let from = nn::tensor(&from.select(shard * SHARD..shard * SHARD + ends.len()), &immersion.device);
        let to = nn::tensor(&embedding.codes.select(ends.iter().copied()), &immersion.device);
        let lines = Curves::straight(from.clone(), to.clone());
        let solved = solver.solve(&phi, &lines);
        // Lengths are measured on a finer grid than the curve was fitted to, which it cannot exploit.
        let [chords, lengths] =
            [lines.lengths(&phi, 1), solved.curves.lengths(&phi, 4 * solver.segments)].map(nn::values);
        let [full, plain] =
            [immersion.metric(from.clone(), balance, &table.noise), decoder_metric(&phi, from.clone())]
                .map(|metric| speeds(metric, to.clone() - from.clone()));
        monitor.tick(ends.len())?;
        let pair = |i: usize| Pair {
            chord: chords[i],
            length: lengths[i],
            converged: solved.converged[i],
            metric_gap: full[i] / plain[i] - 1.0,
        };
        Ok((0..ends.len()).map(pair).collect::<Vec<_>>())
    };
    let solved = ends.par_chunks(SHARD).enumerate().map(solve).collect::<Result<Vec<_>>>()?;
    let pairs: Vec<Pair> = solved.into_iter().flatten().filter(|pair| pair.chord > APART).collect();
    let (chords, lengths): (Vec<f32>, Vec<f32>) = pairs.iter().map(|pair| (pair.chord, pair.length)).unzip();
    let gap = |q| stats::quantile(pairs.iter().map(|pair| pair.length / pair.chord - 1.0), q);
    let metric_gap = stats::quantile(pairs.iter().map(|pair| pair.metric_gap), 0.5);
    Ok(gap(0.5).zip(gap(0.95)).zip(metric_gap).map(|((median_gap, p95_gap), metric_gap)| Audit {
        median_gap,
        p95_gap,
        rank_correlation: stats::rank_correlation(&chords, &lengths),
        converged: stats::mean(pairs.iter().map(|pair| pair.converged)),
        metric_gap,
    }))
}
