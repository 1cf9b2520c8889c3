//! Minimising a cost over a few numbers, with no gradient.

use anyhow::Result;

const SWEEPS: usize = 14;
/// A step must gain this share of the first cost's size, so that a number which does nothing stays as it was.
const WORTHWHILE: f64 = 5e-4;
/// A number is left alone once its step has shrunk to this share of the first.
const SETTLED: f64 = 0.06;

/// Steps along each number in turn, by `steps` at first. A step that gains grows, and one that does not shrinks.
pub fn minimise(
    mut point: Vec<f64>,
    steps: &[f64],
    cost: &mut dyn FnMut(&[f64]) -> Result<f64>,
) -> Result<(Vec<f64>, f64)> {
    let (mut least, mut sizes) = (cost(&point)?, vec![1.0; point.len()]);
    for at in (0..SWEEPS).flat_map(|_| 0..steps.len()) {
        if f64::abs(sizes[at]) < SETTLED {
            continue;
        }
        let mut factor = 0.5;
        for side in [1.0, -1.0] {
            let mut tried = point.clone();
            tried[at] += side * sizes[at] * steps[at];
            let own = cost(&tried)?;
            if own < least - WORTHWHILE * least.abs().min(1.0) {
                (point, least, factor) = (tried, own, 1.4 * side);
                break;
            }
        }
        sizes[at] *= factor;
    }
    Ok((point, least))
}

/// The one of some points that costs the least.
pub fn best_of(
    points: impl IntoIterator<Item = Vec<f64>>,
    cost: &mut dyn FnMut(&[f64]) -> Result<f64>,
) -> Result<(Vec<f64>, f64)> {
    let costs = points.into_iter().map(|point| Ok((cost(&point)?, point))).collect::<Result<Vec<_>>>()?;
    let (least, point) = costs.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a point");
    Ok((point, least))
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_finds_a_minimum_and_leaves_an_idle_number_alone() {
        let mut cost = |x: &[f64]| Ok(1.0 + (x[0] - 3.0).abs() + (x[1] + 0.5 * x[0]).powi(2));
        let (point, _) = super::minimise(vec![0.0, 0.0, 7.0], &[1.0; 3], &mut cost).unwrap();
        assert!(
            (point[0] - 3.0).abs() < 0.15 && (point[1] + 1.5).abs() < 0.15 && point[2] == 7.0,
            "{point:?}"
        );
    }
}
