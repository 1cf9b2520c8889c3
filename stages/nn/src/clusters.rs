//! Exhaustive search for near points, and k-means on top of it.

use gelato_base::arrays::Matrix;

use gelato_base::sampling::Seed;
use rayon::prelude::*;

/// The points that are measured at once. A block holds their first coordinates, then their second,
/// and so on, so that one pass of vector instructions gives all its distances.
pub const BLOCK: usize = 32;

/// The row number of the places that fill up a last block.
pub const PADDING: u32 = u32::MAX;

const ITERATIONS: usize = 10;
const SAMPLE_PER_CENTRE: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbour {
    /// The squared Euclidean distance.
    pub distance: f32,
    pub row: u32,
}

/// The `k` nearest points seen so far, nearest first. Ties go to the lower row, so the result does
/// not depend on the order of the search.
pub struct Nearest {
    /// Each distance's bits and then its row. The bits of a float that is not negative are in its own order,
    /// so these sort as the neighbours do. Places that are still free hold `u64::MAX`.
    ranks: Vec<u64>,
    limit: f32,
}

impl Nearest {
    pub fn new(k: usize) -> Self {
        Self { ranks: vec![u64::MAX; k], limit: f32::INFINITY }
    }

    pub fn found(&self) -> Vec<Neighbour> {
        let taken = self.ranks.iter().take_while(|&&rank| rank != u64::MAX);
        taken
            .map(|&rank| Neighbour { distance: f32::from_bits((rank >> 32) as u32), row: rank as u32 })
            .collect()
    }

    /// Considers every point of some whole blocks.
    pub fn scan(&mut self, query: &[f32], blocks: &[f32], rows: &[u32]) {
        struct Scan<'a>(&'a mut Nearest, &'a [f32], &'a [f32], &'a [u32]);
        impl pulp::WithSimd for Scan<'_> {
            type Output = ();

            #[inline(always)]
            fn with_simd<S: pulp::Simd>(self, simd: S) {
                let Self(nearest, query, blocks, rows) = self;
                for (block, rows) in blocks.chunks_exact(query.len() * BLOCK).zip(rows.as_chunks::<BLOCK>().0)
                {
                    let distances = distances(simd, query, block);
                    let is_near = |place: usize| u32::from(distances[place] <= nearest.limit) << place;
                    let near = (0..BLOCK).map(is_near).fold(0, |all, one| all | one);
                    if near != 0 {
                        nearest.offer(near, &distances, rows);
                    }
                }
            }
        }
        pulp::Arch::new().dispatch(Scan(self, query, blocks, rows));
    }

    /// Considers the places of a block whose bits are set in `near`.
    #[inline(never)]
    fn offer(&mut self, mut near: u32, distances: &[f32], rows: &[u32]) {
        while near != 0 {
            let at = near.trailing_zeros() as usize;
            near &= near - 1;
            let (distance, row) = (distances[at], rows[at]);
            if distance <= self.limit && row != PADDING {
                // An insertion with no branch: the greater of each two moves on, and the last one drops out.
                let mut moving = u64::from(distance.to_bits()) << 32 | u64::from(row);
                let (new, mut last) = (moving, u64::MAX);
                for rank in &mut self.ranks {
                    last = moving.min(*rank);
                    (moving, *rank) = (new.max(*rank), last);
                }
                if last != u64::MAX {
                    self.limit = f32::from_bits((last >> 32) as u32);
                }
            }
        }
    }
}

#[inline(always)]
fn add_squares<S: pulp::Simd>(simd: S, sums: &mut [f32; BLOCK], coordinates: &[f32; BLOCK], q: f32) {
    for (sum, &x) in S::as_mut_simd_f32s(sums).0.iter_mut().zip(S::as_simd_f32s(coordinates).0) {
        let gap = simd.sub_f32s(x, simd.splat_f32s(q));
        *sum = simd.mul_add_e_f32s(gap, gap, *sum);
    }
}

/// The squared distance from a query to each point of a block.
#[inline(always)]
fn distances<S: pulp::Simd>(simd: S, query: &[f32], block: &[f32]) -> [f32; BLOCK] {
    // Even and odd coordinates have sums of their own, so that more additions are under way at once.
    let (mut even, mut odd) = ([0.0; BLOCK], [0.0; BLOCK]);
    let ((pairs, last), (query_pairs, query_last)) =
        (block.as_chunks::<BLOCK>().0.as_chunks::<2>(), query.as_chunks::<2>());
    for (pair, q) in pairs.iter().zip(query_pairs) {
        add_squares(simd, &mut even, &pair[0], q[0]);
        add_squares(simd, &mut odd, &pair[1], q[1]);
    }
    if let ([last], [q]) = (last, query_last) {
        add_squares(simd, &mut even, last, *q);
    }
    std::array::from_fn(|i| even[i] + odd[i])
}

/// Points laid out in blocks.
#[derive(Default)]
pub struct Points {
    pub blocks: Vec<f32>,
    pub rows: Vec<u32>,
}

impl Points {
    pub fn new(points: &Matrix) -> Self {
        let mut all = Self::default();
        all.append(points, &(0..points.rows() as u32).collect::<Vec<_>>());
        all
    }

    /// Adds some rows of `points`, in blocks of their own.
    pub fn append(&mut self, points: &Matrix, rows: &[u32]) {
        for rows in rows.chunks(BLOCK) {
            let start = self.blocks.len();
            self.blocks.resize(start + points.cols() * BLOCK, 0.0);
            for (place, &row) in rows.iter().enumerate() {
                for (col, &x) in points.row(row as usize).iter().enumerate() {
                    self.blocks[start + col * BLOCK + place] = x;
                }
            }
            self.rows.extend(rows.iter().chain([&PADDING; BLOCK]).take(BLOCK));
        }
    }

    /// The `k` nearest points. A query that is not a number has none.
    pub fn nearest(&self, query: &[f32], k: usize) -> Vec<Neighbour> {
        let mut nearest = Nearest::new(k);
        nearest.scan(query, &self.blocks, &self.rows);
        nearest.found()
    }

    pub fn nearest_to_each(&self, queries: &Matrix) -> Vec<Neighbour> {
        let nowhere = Neighbour { distance: f32::INFINITY, row: 0 };
        (0..queries.rows())
            .into_par_iter()
            .map(|i| self.nearest(queries.row(i), 1).pop().unwrap_or(nowhere))
            .collect()
    }
}

/// `count` centres by Lloyd's algorithm on a sample. There must be at least that many points.
pub fn k_means(points: &Matrix, count: usize, seed: Seed) -> Matrix {
    let mut stream = seed.stream("k-means", 0);
    let sample = points.select(stream.subset(points.rows(), count * SAMPLE_PER_CENTRE));
    let mut centres = sample.select(stream.subset(sample.rows(), count));
    for _ in 0..ITERATIONS {
        let mut sums = vec![(0usize, vec![0.0; points.cols()]); count];
        for (point, nearest) in sample.iter().zip(Points::new(&centres).nearest_to_each(&sample)) {
            let (members, sum) = &mut sums[nearest.row as usize];
            *members += 1;
            sum.iter_mut().zip(point).for_each(|(sum, &x)| *sum += f64::from(x));
        }
        for (i, (members, sum)) in sums.iter().enumerate() {
            if *members == 0 {
                centres.row_mut(i).copy_from_slice(sample.row(stream.below(sample.rows())));
            } else {
                centres
                    .row_mut(i)
                    .iter_mut()
                    .zip(sum)
                    .for_each(|(x, sum)| *x = (sum / *members as f64) as f32);
            }
        }
    }
    centres
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn k_means_finds_two_distant_clouds() {
        let mut stream = Seed::new(0).stream("clouds", 0);
        let points = Matrix::from_rows(
            2,
            (0..400).map(|i| [if i % 2 == 0 { -5.0 } else { 5.0 } + stream.uniform(0.5), 1.0]),
        );
        let centres = k_means(&points, 2, Seed::new(1));
        assert!(centres.row(0)[0] * centres.row(1)[0] < 0.0);
        assert!(centres.iter().all(|centre| (centre[0].abs() - 5.0).abs() < 0.15 && centre[1] == 1.0));
    }
}
