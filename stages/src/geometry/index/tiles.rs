//! Searching the inverted file in tensor operations, so that it can stay on a device.
//!
//! Lists differ in length, and a tensor's rows cannot. So each list is cut into tiles of one size,
//! and a query scans a fixed number of tiles, those of its nearest lists first.

use super::Lists;
use crate::arrays::Matrix;
use crate::data::clusters::{Neighbour, PADDING};
use crate::nn;
use burn::tensor::{Device, Int, Tensor};

const TILE: usize = 32;
/// Where the places that fill up a tile lie. Its square is still finite.
const FAR: f32 = 1e15;
/// The most numbers that are gathered at once.
const BUDGET: usize = 1 << 25;

pub struct Tiles {
    /// The centre of each tile's list, `[dim, tiles]`.
    centres: Tensor<2>,
    /// `[tiles, dim, TILE]`
    points: Tensor<3>,
    /// The row of each place, `[tiles, TILE]`.
    rows: Tensor<2, Int>,
    /// The tiles in as many lists as are probed, of the lengths that queries meet.
    probed: usize,
    /// For each count of tiles, the fewest points that so many hold.
    least: Vec<usize>,
}

/// The `k` greatest numbers of each row, in order, and their places.
fn greatest(numbers: Tensor<2>, k: usize) -> (Tensor<2>, Tensor<2, Int>) {
    if 4 * k < numbers.dims()[1] {
        return numbers.topk_with_indices(k, 1);
    }
    // wgpu's selection takes `k` steps for each number, so for much of a row it is far slower than sorting.
    let (sorted, places) = numbers.sort_descending_with_indices(1);
    (sorted.narrow(1, 0, k), places.narrow(1, 0, k))
}

impl Tiles {
    pub fn new(lists: &Lists, device: &Device) -> Self {
        const { assert!(TILE == crate::data::clusters::BLOCK) };
        let (dim, count) = (lists.centres.cols(), lists.rows.len() / TILE);
        let lengths: Vec<usize> =
            lists.starts.windows(2).map(|ends| (ends[1] - ends[0]) as usize / TILE).collect();
        let owners = lengths.iter().enumerate().flat_map(|(list, &length)| std::iter::repeat_n(list, length));
        let is_padding = |i: usize| lists.rows[i / (dim * TILE) * TILE + i % TILE] == PADDING;
        let points: Vec<f32> =
            lists.blocks.iter().enumerate().map(|(i, &x)| if is_padding(i) { FAR } else { x }).collect();
        let mut held: Vec<usize> =
            lists.rows.chunks(TILE).map(|tile| tile.iter().filter(|&&row| row != PADDING).count()).collect();
        held.sort_unstable();
        Self {
            centres: nn::tensor(&lists.centres.select(owners).transposed(), device),
            points: nn::tensor(&Matrix::new(points, TILE), device).reshape([count, dim, TILE]),
            rows: nn::indices(
                lists.rows.iter().map(|&row| if row == PADDING { 0 } else { row as usize }),
                device,
            )
            .reshape([count, TILE]),
            probed: (lists.probes * lengths.iter().map(|length| length * length).sum::<usize>())
                .div_ceil(count),
            least: held
                .into_iter()
                .scan(0, |total, held| Some(std::mem::replace(total, *total + held) + held))
                .collect(),
        }
    }

    /// The squared distances and the rows of each query's `k` neighbours, as `[queries, k]`.
    pub fn search(&self, queries: Tensor<2>, k: usize) -> (Tensor<2>, Tensor<2, Int>) {
        let [tiles, dim, _] = self.points.dims();
        let scanned = self.probed.max(self.least.partition_point(|&points| points < k) + 1).min(tiles);
        let (norms, k) = (self.centres.clone().square().sum_dim(0), k.min(self.least[tiles - 1]));
        let search = |queries: Tensor<2>| {
            let count = queries.dims()[0];
            let nearness = queries.clone().matmul(self.centres.clone()) * 2.0 - norms.clone();
            let chosen = greatest(nearness, scanned).1.reshape([count * scanned]);
            let gaps = self.points.clone().select(0, chosen.clone()).reshape([count, scanned, dim, TILE])
                - queries.reshape([count, 1, dim, 1]);
            let (negated, places) = greatest(-gaps.square().sum_dim(2).reshape([count, scanned * TILE]), k);
            (-negated, self.rows.clone().select(0, chosen).reshape([count, scanned * TILE]).gather(1, places))
        };
        let (squares, rows) = queries
            .split((BUDGET / (scanned * dim * TILE).max(tiles)).max(1), 0)
            .into_iter()
            .map(search)
            .unzip();
        (Tensor::cat(squares, 0), Tensor::cat(rows, 0))
    }

    pub fn search_from_host(&self, queries: &Matrix, k: usize) -> Vec<Vec<Neighbour>> {
        if queries.rows() == 0 {
            return Vec::new();
        }
        let (squares, rows) = self.search(nn::tensor(queries, &self.points.device()), k);
        let (squares, rows) = (nn::matrix(squares), rows.into_data().iter::<u32>().collect::<Vec<_>>());
        let found = |(squares, rows): (&[f32], &[u32])| {
            squares
                .iter()
                .zip(rows)
                .filter(|(square, _)| !square.is_nan())
                .map(|(&distance, &row)| Neighbour { distance, row })
                .collect()
        };
        squares.iter().zip(rows.chunks(squares.cols())).map(found).collect()
    }
}
