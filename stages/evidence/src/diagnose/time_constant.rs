//! Roughly how slowly an observation settles, which says how long a test step should be held.

use gelato_control::ridge::{self, Dense, ones, side_by_side, standardised};
use gelato_control::series::{FEWEST_ROWS, Series};

/// The time constant, in steps, of a first-order lag that is fitted to one observation. The lag is driven by the
/// actions and by the `disturbances`. `None` where the fit does not settle, or the logs are too short.
///
/// Sensor noise is in the present reading, and through feedback in the present action. It would bias least squares,
/// so the step before is the instrument for both.
pub(super) fn time_constant(series: &Series, col: usize, disturbances: &[usize]) -> Option<f64> {
    let rows = series.rows(1, 1);
    if rows.len() < FEWEST_ROWS {
        return None;
    }
    let given = standardised(series.observations_at(&rows, 0, disturbances));
    let given = side_by_side([&ones(rows.len()), &given]);
    let instruments = side_by_side([&given, &series.step_at(&rows, 1)]);
    let foreseen = |x: &Dense| &instruments * ridge::fit(&instruments, x);

    let inputs = side_by_side([&given, &foreseen(&standardised(series.actions_at(&rows, 0)))]);
    let mut level = series.observations_at(&rows, 0, &[col]);
    level.add_scalar_mut(-level.mean());
    let level = ridge::residuals(&inputs, &foreseen(&level));
    // The share of the way to its resting value that the observation goes in one step.
    let rate = -level.dot(&series.changes(&rows, 1, &[col])) / level.norm_squared();
    (rate > 0.0).then(|| if rate < 1.0 { -1.0 / (1.0 - rate).ln() } else { 0.0 })
}
