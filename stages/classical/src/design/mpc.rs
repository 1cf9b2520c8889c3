//! Generalised predictive control (Clarke et al., 1987), with its horizon and its weights tuned on the declared cost.
//!
//! It plans the moves that minimise the squares of the predicted errors and of the moves, and takes the first. That is a
//! linear law, so it needs no solver. The model is in differences, so the law leaves no offset.

use super::affine::Affine;
use super::search::{best_of, minimise};
use super::{Designer, Linear};
use crate::Tape;
use anyhow::Result;
use gelato_control::ridge::{Dense, factor, moments};
use itertools::Itertools;

/// The steps on which a plan may move.
const MOVES: [usize; 12] = [0, 1, 2, 3, 4, 5, 6, 8, 11, 15, 22, 32];
/// The logarithms of the weights on moves that are tried first. Errors and moves are in standard deviations.
const MOVE_WEIGHTS: [f64; 6] = [-4.0, -2.0, 0.0, 2.0, 4.0, 6.0];

/// The predicted errors, with a row for each step and target.
struct Forecast {
    /// Where nothing moves, as a function of what is seen.
    free: Dense,
    /// What a unit move takes off them. There is a column for each of [`MOVES`] and each action.
    forced: Dense,
}

impl Designer<'_> {
    fn forecast(&self, steps: usize) -> Forecast {
        let (window, model, record) = (self.window(), &self.system.linear, &self.record);
        let place = |col: usize| self.system.predicted().position(|own| own == col);
        let mut future: Vec<Vec<Affine>> = model.0.iter().map(|own| vec![window.at(own.column, 0)]).collect();
        for t in 0..steps {
            let next = |(own, equation): (usize, &crate::Equation)| {
                let mut next = future[own][t].clone();
                for (signal, taps) in &equation.taps {
                    // Disturbances and actions stay at their latest values.
                    let latest = usize::from(*signal >= record.reading);
                    for (lag, &tap) in taps.iter().enumerate() {
                        match place(*signal).filter(|_| lag <= t) {
                            Some(other) => next.add_scaled(&future[other][t - lag], tap),
                            None => next.0[window.column(*signal, lag.saturating_sub(t).max(latest))] += tap,
                        }
                    }
                }
                next
            };
            let next: Vec<Affine> = model.0.iter().enumerate().map(next).collect();
            future.iter_mut().zip(next).for_each(|(own, next)| own.push(next));
        }
        let responses: Vec<_> = record.actions().map(|signal| model.step_responses(signal, steps)).collect();
        let (mut free, mut forced) = (Vec::new(), Vec::new());
        for (t, target) in (1..=steps).cartesian_product(&self.targets) {
            let own = place(target.column).expect("it is predicted");
            free.extend((window.error(target, 0) + window.at(target.column, 0) - future[own][t].clone()).0);
            forced.extend(
                MOVES
                    .iter()
                    .cartesian_product(&responses)
                    .map(|(&at, response)| response[own][t.saturating_sub(at)]),
            );
        }
        let [free, forced] = [free, forced].map(|values| {
            let rows = steps * self.targets.len();
            Dense::from_row_slice(rows, values.len() / rows, &values)
        });
        Forecast { free, forced }
    }

    /// The numbers are the logarithms of the horizon and of each action's weight, and then each target's offset and
    /// the logarithm of its weight.
    fn predictive_law(&self, forecast: &Forecast, numbers: &[f64]) -> Vec<Affine> {
        let (actions, targets, record) = (self.record.actions().len(), self.targets.len(), &self.record);
        let rows = ((numbers[0].exp().ceil() as usize).max(1) * targets).min(forecast.free.nrows());
        let of_target = |row: usize| {
            (
                &numbers[1 + actions + 2 * (row % targets)..],
                record.deviation(self.targets[row % targets].column),
            )
        };
        let forced = forecast.forced.rows(0, rows).into_owned();
        let weighted = Dense::from_fn(rows, forced.ncols(), |row, col| {
            let (own, deviation) = of_target(row);
            forced[(row, col)] * own[1].exp() / deviation.powi(2)
        });
        let mut curvature = moments(&weighted, &forced);
        for col in 0..forced.ncols() {
            curvature[(col, col)] +=
                numbers[1 + col % actions].exp() / record.deviation(record.reading + col % actions).powi(2);
        }
        if !curvature.iter().all(|value| value.is_finite()) {
            return vec![self.window().constant(0.0); actions];
        }
        let first = &weighted * factor(&curvature, 1e-30).solve(&Dense::identity(forced.ncols(), actions));
        let law = first.transpose() * forecast.free.rows(0, rows);
        let of_action = |action: usize| {
            let offset =
                (0..rows).map(|row| first[(row, action)] * of_target(row).0[0] * of_target(row).1).sum();
            Affine(law.row(action).iter().copied().collect()) + self.window().constant(offset)
        };
        (0..actions).map(of_action).collect()
    }

    /// With its horizon. It is `None` where the goal sets no target.
    pub(super) fn tuned_mpc(&self) -> Result<Option<(Linear, usize)>> {
        let (actions, targets, tape) =
            (self.record.actions().len(), self.targets.len(), &mut Tape::default());
        if targets == 0 {
            return Ok(None);
        }
        let forecast = self.forecast(self.horizon);
        let mut cost = |numbers: &[f64]| self.score_linear(tape, &self.predictive_law(&forecast, numbers));
        let first = [1, 2, 4, 8, 16].into_iter().cartesian_product(MOVE_WEIGHTS).map(|(share, weight)| {
            [
                vec![(self.horizon as f64 / f64::from(share)).ln()],
                vec![weight; actions],
                vec![0.0; 2 * targets],
            ]
            .concat()
        });
        let (numbers, _) = best_of(first, &mut cost)?;
        let steps = [vec![0.35], vec![1.0; actions], [0.1, 0.7].repeat(targets)].concat();
        let (numbers, cost) = minimise(numbers, &steps, &mut cost)?;
        let horizon = (numbers[0].exp().ceil() as usize).min(self.horizon);
        Ok(Some((Linear { law: self.predictive_law(&forecast, &numbers), cost }, horizon)))
    }
}
