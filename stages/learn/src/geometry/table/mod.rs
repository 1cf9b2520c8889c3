//! The penalty table: φ's parts for every logged step, and the scales that turn a mean distance to the
//! nearest of them into a penalty.

mod subsample;

pub use subsample::STRATUM;

use super::balance::{gaps, split};
use super::{Balance, Embedding, Index, Solver, Surface};
use anyhow::Result;
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::{Arrays, ArraysWriter, Buffer, Matrix, stats};
use gelato_base::monitor::Monitor;
use gelato_nn as nn;
use gelato_nn::clusters::Neighbour;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// The held-out steps that the scales are measured on, and how many of them where geodesics are solved.
const CALIBRATION: [usize; 2] = [10_000, 256];
const GROUPS_ON_A_GPU: usize = 128;
/// Distances below this are rounding error between copies of one step.
const NEGLIGIBLE: f32 = 1e-6;

gelato_base::choice! {
    /// What U is.
    pub enum Distance {
        /// The mean chord under φ to the neighbours.
        Chord = "chord",
        /// The mean length of solved geodesics to them (Equation 5).
        Geodesic = "geodesic",
        /// The mean distance to them in e.
        Euclidean = "euclidean",
        /// The norm of σ_D, which needs no neighbours.
        Variance = "variance",
    }
}

impl Distance {
    /// Whether it is measured by the model's metric, and so depends on how that is weighted.
    pub fn is_on_the_metric(self) -> bool {
        matches!(self, Self::Chord | Self::Geodesic)
    }
}

gelato_base::choice! {
    /// What U is compared with.
    pub enum Scaling {
        /// The neighbours' own U, so that sparse but logged regions are not punished.
        Local = "local",
        /// The median U of held-out steps.
        Global = "global",
        /// The greatest U of held-out steps, as in the paper.
        Max = "max",
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TableConfig {
    pub distance: Distance,
    pub alpha_prox: f32,
    pub reward_weight: f32,
    /// Whether each part of φ is divided by its spread.
    pub balanced: bool,
    pub k: usize,
    pub scaling: Scaling,
    /// The power that each step's own U is raised to, under local scaling.
    pub locality: f32,
    pub solver: Solver,
    /// The most curves that are solved for a round of rollouts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout_curves: Option<usize>,
}

impl TableConfig {
    pub fn is_local(&self) -> bool {
        self.scaling == Scaling::Local && self.distance != Distance::Variance
    }

    /// How many held-out steps it is worth measuring.
    pub fn sample(&self) -> usize {
        CALIBRATION[usize::from(self.distance == Distance::Geodesic)]
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scales {
    pub config: TableConfig,
    pub balance: Balance,
    /// The median ρ or U of held-out steps, or their greatest U, as `scaling` says.
    pub scale: f32,
}

impl Scales {
    /// The ρ or U that has no penalty.
    pub fn free(&self) -> f32 {
        if self.config.scaling == Scaling::Max { 0.0 } else { self.scale }
    }
}

pub struct PenaltyTable {
    /// φ's parts for each indexed step. They are unscaled, so all settings share their file.
    pub parts: Matrix,
    /// Each indexed step's own U, to the power of `locality`. Empty unless the scaling is local.
    pub own: Buffer<f32>,
    /// The indexed steps' codes. Empty unless geodesics are solved.
    pub codes: Matrix,
    /// The draws behind the expectation in Theorem 2.
    pub noise: Matrix,
    pub scales: Scales,
}

/// Points to be priced.
pub struct Queries<'a> {
    pub codes: &'a Matrix,
    pub parts: &'a Matrix,
    /// Each one's neighbours in the index.
    pub found: &'a [Vec<Neighbour>],
}

fn positive_median(values: impl IntoIterator<Item = f32>) -> Option<f32> {
    stats::quantile(values.into_iter().filter(|&x| x > NEGLIGIBLE), 0.5)
}

fn mean_over(found: &[Neighbour], f: impl Fn(&Neighbour) -> f32) -> f32 {
    stats::mean(found.iter().map(f)) as f32
}

impl PenaltyTable {
    /// There must be more than `k` indexed steps.
    pub fn build(
        surface: &dyn Surface,
        (embedding, index): (&Embedding, &Index),
        config: TableConfig,
        noise: Matrix,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let solves = config.distance == Distance::Geodesic;
        let mut table = Self {
            parts: surface.parts(&embedding.codes),
            own: Vec::new().into(),
            codes: if solves { embedding.codes.clone() } else { Matrix::empty(embedding.codes.cols()) },
            scales: Scales { config, balance: Balance::skewed(config.alpha_prox), scale: 1.0 },
            noise,
        };
        let codes = &embedding.held_out_sample(config.sample());
        let held_out = Queries { codes, parts: &surface.parts(codes), found: &index.search(codes, config.k) };
        let probes = || held_out.parts.iter().zip(held_out.found);
        let mean_gaps: Vec<_> = probes().map(|(probe, found)| table.mean_gaps(probe, found)).collect();
        let spreads = std::array::from_fn(|part| positive_median(mean_gaps.iter().map(|gaps| gaps[part])));
        table.scales.balance = Balance::new(config.alpha_prox, config.reward_weight, spreads, monitor);
        if !config.balanced {
            table.scales.balance = table.scales.balance.undivided();
        }
        if config.is_local() {
            let typical =
                positive_median(probes().map(|(probe, found)| table.looked_up(probe, found))).unwrap_or(1.0);
            let mut own = table.own_distances(embedding, index, monitor)?;
            // A step with K copies of itself says nothing of how dense its region is.
            own.iter_mut().filter(|own| **own <= 1e-3 * typical).for_each(|own| *own = typical);
            own.iter_mut().for_each(|own| *own = own.powf(config.locality));
            table.own = own.into();
        }
        let measures = table.measures(table.distances(surface, &held_out), held_out.found).into_iter();
        let scale = match config.scaling {
            Scaling::Local | Scaling::Global => positive_median(measures),
            Scaling::Max => measures.reduce(f32::max).filter(|&max| max > NEGLIGIBLE),
        };
        table.scales.scale = scale.unwrap_or(1.0);
        Ok(table)
    }

    /// The mean distance from a point to its neighbours, in each unscaled part.
    pub fn mean_gaps(&self, point: &[f32], found: &[Neighbour]) -> [f32; 3] {
        std::array::from_fn(|part| mean_over(found, |n| gaps(point, self.parts.row(n.row as usize))[part]))
    }

    /// U, as far as the table alone gives it. The chord stands in for a geodesic.
    fn looked_up(&self, point: &[f32], found: &[Neighbour]) -> f32 {
        match self.scales.config.distance {
            Distance::Chord | Distance::Geodesic => {
                self.parts.prefetch(found.iter().map(|n| n.row as usize));
                mean_over(found, |n| self.scales.balance.chord(gaps(point, self.parts.row(n.row as usize))))
            }
            Distance::Euclidean => mean_over(found, |n| n.distance.sqrt()),
            Distance::Variance => split(point)[1].iter().map(|std| std * std).sum::<f32>().sqrt(),
        }
    }

    /// Each indexed step's U among the others.
    fn own_distances(&self, embedding: &Embedding, index: &Index, monitor: &dyn Monitor) -> Result<Vec<f32>> {
        let (k, order) = (self.scales.config.k, index.rows());
        let mut own = vec![0.0; order.len()];
        monitor.begin("table", 0, order.len());
        for rows in order.chunks(8192) {
            let found = index.search(&embedding.codes.select(rows.iter().copied()), k + 1);
            let distance = |(&row, mut found): (&usize, Vec<Neighbour>)| {
                found.retain(|neighbour| neighbour.row as usize != row);
                self.looked_up(self.parts.row(row), &found[..k.min(found.len())])
            };
            let distances: Vec<f32> = rows.par_iter().zip(found).map(distance).collect();
            rows.iter().zip(distances).for_each(|(&row, distance)| own[row] = distance);
            monitor.tick(rows.len())?;
        }
        Ok(own)
    }

    /// Each query's U.
    fn distances(&self, surface: &dyn Surface, queries: &Queries) -> Vec<f32> {
        let pairs = queries.found.par_iter().enumerate();
        let mut distances: Vec<f32> =
            pairs.map(|(i, found)| self.looked_up(queries.parts.row(i), found)).collect();
        if self.scales.config.distance == Distance::Geodesic {
            let solved = Vec::from_iter((0..distances.len()).filter(|&i| !queries.found[i].is_empty()));
            let to_neighbours = |&i: &usize| queries.found[i].iter().map(|n| (i, n.row as usize)).collect();
            let lengths =
                self.geodesics(surface, queries, &solved.iter().map(to_neighbours).collect::<Vec<_>>());
            solved
                .into_iter()
                .zip(lengths)
                .for_each(|(i, lengths)| distances[i] = nn::scalar(lengths.mean()));
        }
        distances
    }

    /// The lengths of each group's curves, which run from a query to an indexed step. Threads take a group each, and
    /// a GPU takes many at once.
    fn geodesics(
        &self,
        surface: &dyn Surface,
        queries: &Queries,
        groups: &[Vec<(usize, usize)>],
    ) -> Vec<Tensor<2>> {
        let (Scales { config, balance, .. }, device) = (self.scales, &surface.device());
        let solve = |groups: &[Vec<(usize, usize)>]| {
            let (from, to): (Vec<usize>, Vec<usize>) = groups.iter().flatten().copied().unzip();
            let ends =
                [queries.codes.select(from), self.codes.select(to)].map(|ends| nn::tensor(&ends, device));
            let mut lengths =
                nn::values(surface.geodesics(ends, balance, config.solver, &self.noise)).into_iter();
            Vec::from_iter(
                groups.iter().map(|own| nn::column(lengths.by_ref().take(own.len()), &Device::flex())),
            )
        };
        let together = if nn::on_host(device) { 1 } else { GROUPS_ON_A_GPU };
        groups.par_chunks(together).flat_map_iter(solve).collect()
    }

    /// U, or under local scaling ρ: U over the mean own U of the neighbours.
    fn measures(&self, mut distances: Vec<f32>, found: &[Vec<Neighbour>]) -> Vec<f32> {
        if self.scales.config.is_local() {
            let pairs = distances.par_iter_mut().zip(found);
            pairs.for_each(|(distance, found)| *distance /= mean_over(found, |n| self.own[n.row as usize]));
        }
        distances
    }

    /// With a limit on the `curves` that are solved, geodesics may be estimates.
    pub fn penalties(&self, surface: &dyn Surface, queries: &Queries, curves: Option<usize>) -> Vec<f32> {
        let distances = match curves.filter(|&curves| curves < queries.found.len() * self.scales.config.k) {
            Some(curves) => self.estimated_geodesics(surface, queries, curves),
            None => self.distances(surface, queries),
        };
        // Unlike `max`, `clamp` lets NaN through, which marks a broken step.
        let penalty =
            |measure: f32| (measure - self.scales.free()).clamp(0.0, f32::INFINITY) / self.scales.scale;
        self.measures(distances, queries.found).into_iter().map(penalty).collect()
    }

    /// The file that all settings share, and the file of this one's scales.
    pub fn arrays(&self) -> [ArraysWriter<'_>; 2] {
        let [mut table, mut scales] = [(); 2].map(|()| ArraysWriter::default());
        table.matrix("parts", &self.parts);
        scales
            .describe(&self.scales)
            .slice("own", &self.own)
            .matrix("codes", &self.codes)
            .matrix("noise", &self.noise);
        [table, scales]
    }

    pub fn read(table: &Arrays, scales: &Arrays) -> Result<Self> {
        Ok(Self {
            parts: table.matrix("parts")?,
            own: scales.buffer("own")?,
            codes: scales.matrix("codes")?,
            noise: scales.matrix("noise")?,
            scales: scales.description()?,
        })
    }
}

#[cfg(test)]
mod tests;
