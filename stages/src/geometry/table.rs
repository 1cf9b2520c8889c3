//! The penalty table: φ's parts for every logged step, and the scales that turn a mean chord to the
//! nearest of them into a penalty.

use super::{Balance, Embedding, Index, Penalty};
use crate::arrays::{Arrays, ArraysWriter, Buffer, Matrix, stats};
use crate::data::clusters::Neighbour;
use crate::model::{Imagined, Variance};
use crate::nn::{self, Monitor};
use anyhow::Result;
use burn::tensor::Tensor;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// The held-out steps that the scales are measured on.
const CALIBRATION: usize = 10_000;
/// Distances below this are rounding error between copies of one step.
const NEGLIGIBLE: f32 = 1e-6;

crate::choice! {
    /// What a mean chord U is compared with.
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
    pub alpha_prox: f32,
    pub k: usize,
    pub scaling: Scaling,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scales {
    pub config: TableConfig,
    pub balance: Balance,
    /// The median ρ or U of held-out steps, or their greatest U, as `scaling` says.
    pub scale: f32,
}

pub struct PenaltyTable {
    /// `[μ_D, σ_D]` for each indexed step. It is unscaled, so all values of α and K share its file.
    parts: Matrix,
    /// Each indexed step's own U. Empty unless the scaling is local.
    own: Buffer<f32>,
    pub scales: Scales,
}

/// The distances between two rows of the table in μ_D and in σ_D.
fn gaps(a: &[f32], b: &[f32]) -> [f32; 2] {
    let half = a.len() / 2;
    [0, half]
        .map(|at| a[at..at + half].iter().zip(&b[at..]).map(|(a, b)| (a - b) * (a - b)).sum::<f32>().sqrt())
}

fn positive_median(values: impl IntoIterator<Item = f32>) -> Option<f32> {
    stats::quantile(values.into_iter().filter(|&x| x > NEGLIGIBLE), 0.5)
}

impl PenaltyTable {
    /// Builds the table from φ's unscaled parts. There must be more than `k` indexed steps.
    pub fn build(
        unscaled: &(dyn Fn(&Matrix) -> Matrix + Sync),
        embedding: &Embedding,
        index: &Index,
        config: TableConfig,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let parts = unscaled(&embedding.codes);
        let held_out = embedding.held_out_sample(CALIBRATION);
        let (probes, neighbours) = (unscaled(&held_out), index.search(&held_out, config.k));
        let probes = || probes.iter().zip(&neighbours);

        let spread = |part: usize| {
            let mean_gap = |(probe, found): (_, &Vec<Neighbour>)| {
                stats::mean(found.iter().map(|n| gaps(probe, parts.row(n.row as usize))[part]))
            };
            positive_median(probes().map(|probe| mean_gap(probe) as f32))
        };
        let balance = balance(config.alpha_prox, [spread(0), spread(1)], monitor);
        let mut table =
            Self { parts, own: Vec::new().into(), scales: Scales { config, balance, scale: 1.0 } };

        if config.scaling == Scaling::Local {
            let typical =
                positive_median(probes().map(|(probe, found)| table.mean_chord(probe, found))).unwrap_or(1.0);
            // A step with K copies of itself says nothing of how dense its region is.
            let own = table
                .own_chords(embedding, index, monitor)?
                .into_iter()
                .map(|own| if own > 1e-3 * typical { own } else { typical });
            table.own = own.collect::<Vec<_>>().into();
        }
        let measures = probes().map(|(probe, found)| table.measure(probe, found));
        let scale = match config.scaling {
            Scaling::Local | Scaling::Global => positive_median(measures),
            Scaling::Max => measures.reduce(f32::max).filter(|&max| max > NEGLIGIBLE),
        };
        table.scales.scale = scale.unwrap_or(1.0);
        Ok(table)
    }

    /// U: the mean chord from a point to its neighbours (Equation 5).
    fn mean_chord(&self, point: &[f32], neighbours: &[Neighbour]) -> f32 {
        stats::mean(
            neighbours.iter().map(|n| self.scales.balance.chord(gaps(point, self.parts.row(n.row as usize)))),
        ) as f32
    }

    /// Each indexed step's U among the others.
    fn own_chords(&self, embedding: &Embedding, index: &Index, monitor: &dyn Monitor) -> Result<Vec<f32>> {
        let (k, order) = (self.scales.config.k, index.rows_by_list().collect::<Vec<_>>());
        let mut own = vec![0.0; order.len()];
        monitor.begin("table", 0, order.len());
        for rows in order.chunks(8192) {
            let found = index.search(&embedding.codes.select(rows.iter().copied()), k + 1);
            let chord = |(&row, mut found): (&usize, Vec<Neighbour>)| {
                found.retain(|neighbour| neighbour.row as usize != row);
                self.mean_chord(self.parts.row(row), &found[..k.min(found.len())])
            };
            let chords: Vec<f32> = rows.par_iter().zip(found).map(chord).collect();
            rows.iter().zip(chords).for_each(|(&row, chord)| own[row] = chord);
            monitor.tick(rows.len())?;
        }
        Ok(own)
    }

    /// U, or under local scaling ρ: U over the mean own U of the neighbours.
    fn measure(&self, point: &[f32], neighbours: &[Neighbour]) -> f32 {
        let chord = self.mean_chord(point, neighbours);
        match self.scales.config.scaling {
            Scaling::Local => chord / stats::mean(neighbours.iter().map(|n| self.own[n.row as usize])) as f32,
            Scaling::Global | Scaling::Max => chord,
        }
    }

    /// The penalty of each code, given φ's unscaled parts there.
    pub fn penalties(&self, index: &Index, codes: &Matrix, parts: &Matrix) -> Vec<f32> {
        let Scales { config, scale, .. } = self.scales;
        let free = if config.scaling == Scaling::Max { 0.0 } else { scale };
        let penalty = |(i, found): (usize, Vec<Neighbour>)| {
            let excess = self.measure(parts.row(i), &found) - free;
            if excess < 0.0 { 0.0 } else { excess / scale }
        };
        index.search(codes, config.k).into_par_iter().enumerate().map(penalty).collect()
    }

    /// The file that all values of α and K share, and the file of this one's scales.
    pub fn arrays(&self) -> [ArraysWriter<'_>; 2] {
        let [mut table, mut scales] = [(); 2].map(|()| ArraysWriter::default());
        table.matrix("parts", &self.parts);
        scales.describe(&self.scales).slice("own", &self.own);
        [table, scales]
    }

    pub fn read(table: &Arrays, scales: &Arrays) -> Result<Self> {
        Ok(Self { parts: table.matrix("parts")?, own: scales.buffer("own")?, scales: scales.description()? })
    }
}

/// Divides each part by its typical distance between neighbours, so that α weighs like with like.
fn balance(alpha: f32, spreads: [Option<f32>; 2], monitor: &dyn Monitor) -> Balance {
    let [proximity, uncertainty] = match spreads {
        [Some(mean), Some(std)] => [alpha.sqrt() / mean, (1.0 - alpha).sqrt() / std],
        [Some(mean), None] => {
            monitor.note("the decoder's variance does not differ between neighbours, so the penalty is proximity alone");
            [1.0 / mean, 0.0]
        }
        [None, Some(std)] => {
            monitor.note(
                "predicted states do not differ between neighbours, so the penalty is uncertainty alone",
            );
            [0.0, 1.0 / std]
        }
        [None, None] => {
            monitor.note("no held-out step differs from its neighbours, so the penalty is in standard deviations of the state");
            [1.0, 0.0]
        }
    };
    Balance { proximity, uncertainty }
}

/// A table, with what it takes to look an imagined step up in it.
pub struct TablePenalty {
    pub table: PenaltyTable,
    pub index: Index,
    pub variance: Variance,
}

impl Penalty for TablePenalty {
    fn penalty(&self, step: &Imagined) -> Vec<f32> {
        let parts = Tensor::cat(vec![step.state.clone(), self.variance.std(step.latent.clone())], 1);
        self.table.penalties(&self.index, &nn::matrix(step.code.clone()), &nn::matrix(parts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::Silent;

    /// Logged points 1 apart below 100 and 10 apart above it, and held-out ones midway between
    /// dense neighbours. μ_D is the point itself, and σ_D is `slope` times it.
    fn penalties(scaling: Scaling, alpha_prox: f32, slope: f32, queries: &[f32]) -> (Balance, Vec<f32>) {
        let column = |values: Vec<f32>| Matrix::new(values, 1);
        let codes = column((0..100).chain((100..=1000).step_by(10)).map(|x| x as f32).collect());
        let embedding = Embedding {
            rows: Vec::new().into(),
            held_out: column((10..50).map(|x| x as f32 + 0.5).collect()),
            codes,
        };
        let unscaled = |codes: &Matrix| Matrix::from_rows(2, codes.iter().map(|e| [e[0], slope * e[0]]));
        let (index, queries) = (Index::exact(&embedding.codes), column(queries.to_vec()));
        let table = PenaltyTable::build(
            &unscaled,
            &embedding,
            &index,
            TableConfig { alpha_prox, k: 2, scaling },
            &Silent,
        )
        .unwrap();
        (table.scales.balance, table.penalties(&index, &queries, &unscaled(&queries)))
    }

    #[track_caller]
    fn assert_close(found: &[f32], expected: &[f32]) {
        assert!(
            found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3),
            "{found:?} is not {expected:?}"
        );
    }

    #[test]
    fn each_scaling_matches_its_closed_form() {
        // U is 0.5 among the dense points, 5 among the sparse ones, and 45 at 40 past the last,
        // whose two neighbours have their own U of 15 and 10. Held-out points have U = ρ = 0.5.
        let queries = [30.5, 505.0, 1040.0];
        assert_close(
            &penalties(Scaling::Local, 0.5, 0.01, &queries).1,
            &[0.0, 0.0, (45.0 / 12.5 - 0.5) / 0.5],
        );
        assert_close(&penalties(Scaling::Global, 0.5, 0.01, &queries).1, &[0.0, 9.0, 89.0]);
        assert_close(&penalties(Scaling::Max, 0.5, 0.01, &queries).1, &[1.0, 10.0, 90.0]);
    }

    #[test]
    fn the_parts_are_balanced_and_a_constant_one_is_dropped() {
        let (balance, _) = penalties(Scaling::Global, 0.64, 0.25, &[0.0]);
        assert_close(&[balance.proximity, balance.uncertainty], &[0.8 / 0.5, 0.6 / 0.125]);
        let (balance, paid) = penalties(Scaling::Global, 0.0, 0.0, &[505.0, f32::NAN]);
        assert_close(&[balance.uncertainty, paid[0]], &[0.0, 9.0]);
        assert!(paid[1].is_nan());
    }
}
