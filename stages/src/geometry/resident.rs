//! The penalty in tensor operations, for a table and an index that stay on a device.

use super::index::Tiles;
use super::{Distance, Immersion, PenaltyTable, Surface};
use crate::arrays::Matrix;
use crate::nn;
use burn::tensor::{Device, Tensor};

/// The most curves that are solved at once.
const CURVES: usize = 4096;

pub struct Resident {
    /// φ at each indexed step.
    images: Tensor<2>,
    factors: Tensor<2>,
    own: Tensor<2>,
    codes: Tensor<2>,
}

impl Resident {
    pub fn new(table: &PenaltyTable, device: &Device) -> Self {
        let cols = table.parts.cols();
        let factors = nn::column(table.scales.balance.columns(cols), device).reshape([1, cols]);
        let [parts, own, codes] =
            [&table.parts, &Matrix::new(table.own.clone(), 1), &table.codes].map(|x| nn::tensor(x, device));
        Self { images: parts * factors.clone(), factors, own, codes }
    }

    /// What [`PenaltyTable::penalties`] gives, as `[rows, 1]`.
    pub fn penalties(
        &self,
        (table, tiles, immersion): (&PenaltyTable, &Tiles, &Immersion),
        codes: Tensor<2>,
        parts: Tensor<2>,
    ) -> Tensor<2> {
        let ([count, cols], scales) = (parts.dims(), table.scales);
        let pay = |measure: Tensor<2>| (measure - scales.free()).clamp_min(0.0) / scales.scale;
        if scales.config.distance == Distance::Variance {
            return pay(parts.narrow(1, cols / 2, cols / 2).square().sum_dim(1).sqrt());
        }
        let (k, (squares, rows)) = (scales.config.k, tiles.search(codes.clone(), scales.config.k));
        let at_neighbours = |table: &Tensor<2>| table.clone().select(0, rows.clone().reshape([count * k]));
        let for_each_neighbour = |x: Tensor<2>| x.repeat_dim(1, k).reshape([(count * k) as i64, -1]);
        let distances = match scales.config.distance {
            Distance::Euclidean => squares.sqrt(),
            Distance::Geodesic => {
                let ends = for_each_neighbour(codes)
                    .split(CURVES, 0)
                    .into_iter()
                    .zip(at_neighbours(&self.codes).split(CURVES, 0));
                Tensor::cat(
                    ends.map(|ends| {
                        immersion.geodesics(ends.into(), scales.balance, scales.config.solver, &table.noise)
                    })
                    .collect(),
                    1,
                )
            }
            _ => (at_neighbours(&self.images) - for_each_neighbour(parts * self.factors.clone()))
                .square()
                .sum_dim(1)
                .sqrt(),
        };
        let mean = |each: Tensor<2>| each.reshape([count, k]).mean_dim(1);
        pay(if scales.config.is_local() {
            mean(distances) / mean(at_neighbours(&self.own))
        } else {
            mean(distances)
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::geometry::index::{Lists, Tiles};
    use crate::geometry::{
        Distance, Embedding, Index, Penalty, PenaltyTable, Scaling, Solver, TableConfig, TablePenalty,
    };
    use crate::model::Dynamics;
    use crate::nn::{self, Silent};
    use crate::sampling::Seed;

    #[test]
    fn it_agrees_with_the_table_in_host_memory() {
        let (immersion, mut stream) = (crate::testing::immersion(), Seed::new(0).stream("codes", 0));
        let embedding = Embedding {
            codes: stream.normals(300, 6),
            rows: Vec::new().into(),
            held_out: stream.normals(10, 6),
        };
        let [latents, actions] =
            [4, 2].map(|dim| nn::tensor(&stream.normals(12, dim), &immersion.device) * 2.0);
        let step = immersion.model.step(latents, actions);
        for (distance, scaling) in [
            (Distance::Chord, Scaling::Local),
            (Distance::Geodesic, Scaling::Global),
            (Distance::Euclidean, Scaling::Max),
            (Distance::Variance, Scaling::Local),
        ] {
            let config = TableConfig {
                distance,
                scaling,
                alpha_prox: 0.7,
                reward_weight: 0.2,
                balanced: true,
                locality: 0.7,
                k: 5,
                solver: Solver::coarse(6, 4),
                rollout_curves: None,
            };
            let paid = |index| {
                let noise = stream.clone().normals(2, 4);
                let table =
                    PenaltyTable::build(&immersion, (&embedding, &index), config, noise, &Silent).unwrap();
                nn::values(TablePenalty::new(table, index, immersion.clone()).penalty(&step))
            };
            let tiles = Tiles::new(&Lists::exact(&embedding.codes), &immersion.device).into();
            let (host, device) = (
                paid(Index::exact(&embedding.codes)),
                paid(Index::Resident(Lists::exact(&embedding.codes), tiles)),
            );
            assert!(
                host.iter().zip(&device).all(|(a, b)| (a - b).abs() < 5e-3 * (1.0 + a)),
                "{distance}: {host:?} and {device:?}"
            );
            assert!(host.iter().any(|&paid| paid > 0.0));
        }
    }
}
