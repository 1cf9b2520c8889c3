//! An interval for a mean that holds however often it is read: the normal mixture of Howard et al. (2021).
//!
//! Each value is a difference within a pair whose order was drawn at random. If the two are alike, its sign is a fair coin's.
//! The sum of squares may then stand for the variance, whatever the values' distribution (de la Peña, 1999).

use gelato_base::arrays::stats;

/// The chance that an interval ever misses, on either side.
const MISSES: f64 = 0.05;
/// The bound is tightest where the sum of squares is this many times its `tuning`.
const TIGHTEST: f64 = 8.0;
/// The normal quantile of the chance that a planned trial confirms its gain in time.
const POWER: f64 = 0.84;
const GRID: usize = 2000;

/// What a sum passes only by bad luck, given the sum of its squares.
fn bound(squares: f64, tuning: f64) -> f64 {
    ((squares + tuning) * ((squares / tuning).ln_1p() - 2.0 * MISSES.ln())).sqrt()
}

/// The values that it takes to show a `mean` above 0, where each has this `deviation`, and the `tuning` for that.
pub fn planned(mean: f64, deviation: f64) -> (usize, f64) {
    let size = mean.hypot(deviation);
    let count = ((bound(1.0, TIGHTEST.recip()) * size + POWER * deviation) / mean).powi(2).ceil();
    (count as usize, count * size * size / TIGHTEST)
}

/// The least and the greatest mean that the values leave possible. A side is `None` while it is open.
pub fn interval(values: &[f64], tuning: f64) -> [Option<f64>; 2] {
    let (count, mean, variance) =
        (values.len() as f64, stats::mean(values.iter().copied()), stats::deviation(values).powi(2));
    let is_possible = |gap: f64| count * gap.abs() <= bound(count * (variance + gap * gap), tuning);
    // No mean is sought further out than twice the furthest value.
    let furthest = 2.0 * values.iter().map(|own| (own - mean).abs()).fold(mean.abs() / 2.0, f64::max);
    let gaps = (0..=GRID).map(|at| furthest * at as f64 / GRID as f64);
    let reach = gaps.rev().take_while(|&gap| !is_possible(gap)).last().filter(|_| !values.is_empty());
    [-1.0, 1.0].map(|side| Some(mean + side * reach?))
}
