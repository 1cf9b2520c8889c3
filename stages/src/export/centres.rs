//! The points that a guard holds in place of logged steps: the centres of clusters that each hide several.

use gelato_base::arrays::Matrix;
use gelato_logs::column_means;

/// The fewest points in a cluster.
pub const SMALLEST_CLUSTER: usize = 5;
const POWER_ITERATIONS: usize = 4;

/// The means of at most `most` clusters. Each cluster is cut in two across its principal direction, for as long as
/// both parts stay large enough. Unlike k-means, that leaves no outlier as a centre of its own.
pub fn centres(points: &Matrix, most: usize) -> Matrix {
    let smallest = SMALLEST_CLUSTER.max(points.rows().div_ceil(most));
    let (mut centres, mut clusters) = (Matrix::empty(points.cols()), vec![points.clone()]);
    while let Some(cluster) = clusters.pop().filter(|cluster| cluster.rows() >= smallest) {
        let mean: Vec<f32> = column_means(&cluster).into_iter().map(|mean| mean as f32).collect();
        if cluster.rows() < 2 * smallest {
            centres.push(&mean);
            continue;
        }
        let places = principal_places(&cluster.clone().map(|col, x| x - mean[col]));
        let mut order: Vec<usize> = (0..places.len()).collect();
        order.sort_by(|&a, &b| places[a].total_cmp(&places[b]));
        let (first, second) = order.split_at(best_cut(order.iter().map(|&row| places[row]), smallest));
        clusters.extend([first, second].map(|rows| cluster.select(rows.iter().copied())));
    }
    centres
}

/// Where each of some centred points lies along the direction in which they spread most.
fn principal_places(points: &Matrix) -> Vec<f32> {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let along = |direction: &[f32]| {
        let length = dot(direction, direction).sqrt().max(f32::MIN_POSITIVE);
        points.iter().map(|point| dot(point, direction) / length).collect::<Vec<_>>()
    };
    let farthest =
        points.iter().max_by(|a, b| dot(a, a).total_cmp(&dot(b, b))).expect("a cluster has points");
    let mut places = along(farthest);
    for _ in 0..POWER_ITERATIONS {
        let mut direction = vec![0.0; points.cols()];
        for (point, place) in points.iter().zip(&places) {
            direction.iter_mut().zip(point).for_each(|(sum, x)| *sum += place * x);
        }
        places = along(&direction);
    }
    places
}

/// How many of some rising, centred values go into the first part, so that the parts' means explain most of
/// their variance.
fn best_cut(values: impl ExactSizeIterator<Item = f32>, smallest: usize) -> usize {
    let (total, mut sum, mut best) = (values.len(), 0.0, (smallest, 0.0));
    for (count, value) in (1..=total - smallest).zip(values) {
        sum += f64::from(value);
        let explained = sum * sum / (count as f64 * (total - count) as f64);
        if count >= smallest && explained > best.1 {
            best = (count, explained);
        }
    }
    best.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_base::sampling::Seed;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(gelato_base::cases!(50))]

        #[test]
        fn no_centre_is_a_point_or_lies_between_two_clouds(rows in 20..400usize, most in 8..200usize, seed: u64) {
            let mut points = Seed::new(seed).stream("points", 0).normals(rows, 3);
            (0..rows / 2).for_each(|row| points.row_mut(row)[0] += 100.0);
            let centres = centres(&points, most);
            prop_assert!((2..=most.min(rows / SMALLEST_CLUSTER)).contains(&centres.rows()));
            for centre in centres.iter() {
                prop_assert!(points.iter().all(|point| point != centre) && (centre[0] - 50.0).abs() > 40.0);
            }
        }
    }
}
