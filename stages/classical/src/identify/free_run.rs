//! Refining a nonlinear equation on free runs, by Levenberg and Marquardt's method.
//!
//! It is for logs in which nothing answered the readings. In closed loop, later actions would give a free run's errors away.

use crate::system::Terms;
use crate::{Equation, Record};
use gelato_control::ridge::{self, Dense};
use std::ops::Range;

/// The steps of a run, and the most runs.
const RUN: usize = 1000;
const MOST_RUNS: usize = 6;
/// To test it, runs are cut into this many pieces. One in as many is held out, and its error must fall by this share.
const HELD_OUT: usize = 4;
const WORTHWHILE: f64 = 0.1;
const ITERATIONS: usize = 25;
/// The loop is open if this many readings explain under this share of what earlier actions leave of an action.
const FEEDBACK: (usize, f64) = (8, 0.05);

pub struct FreeRuns<'a> {
    record: &'a Record<'a>,
    terms: &'a Terms,
    saturation: [f32; 2],
    runs: Vec<Range<usize>>,
}

fn weights(equation: &mut Equation) -> impl Iterator<Item = &mut f64> {
    let taps = equation.taps.iter_mut().flat_map(|(_, taps)| taps);
    std::iter::once(&mut equation.constant).chain(taps).chain(&mut equation.bend)
}

/// `equation`, moved as far as `to` lies from `from`. All have one shape.
pub fn shifted(mut equation: Equation, mut from: Equation, mut to: Equation) -> Equation {
    weights(&mut equation)
        .zip(weights(&mut from))
        .zip(weights(&mut to))
        .for_each(|((own, from), to)| *own += *to - *from);
    equation
}

impl<'a> FreeRuns<'a> {
    /// The `rows` are in order, and each has as long a past as any equation reads.
    pub fn new(record: &'a Record, terms: &'a Terms, saturation: [f32; 2], rows: &[usize]) -> Self {
        let runs = rows.chunk_by(|a, b| a + 1 == *b).flat_map(|rows| rows.chunks(RUN));
        let runs = Vec::from_iter(runs.map(|rows| rows[0]..rows[0] + rows.len()));
        let runs = runs.iter().step_by(runs.len().div_ceil(MOST_RUNS).max(1)).cloned().collect();
        Self { record, terms, saturation, runs }
    }

    /// Granger's test of whether the actions ignored a column.
    pub fn is_open_loop(&self, column: usize) -> bool {
        let (record, rows) = (self.record, Vec::from_iter(self.runs.iter().cloned().flatten()));
        let past = |signal: usize, first: usize, count: usize| {
            ridge::standardised(Dense::from_fn(rows.len(), count, |i, lag| {
                record.at(rows[i], signal, first + lag).into()
            }))
        };
        record.actions().all(|action| {
            let (taken, earlier) = (past(action, 0, 1), past(action, 1, 4 * FEEDBACK.0));
            let left = |inputs: &Dense| ridge::residuals(inputs, &taken).norm_squared();
            left(&ridge::side_by_side([&earlier, &past(column, 0, FEEDBACK.0)]))
                >= (1.0 - FEEDBACK.1) * left(&earlier)
        })
    }

    /// The error after each step of a run. With `slopes`, also its derivative by each weight, as a row.
    fn play(
        &self,
        equation: &Equation,
        run: &Range<usize>,
        mut slopes: Option<&mut Vec<Vec<f64>>>,
    ) -> Vec<f64> {
        let Self { record, terms, .. } = *self;
        let (column, count) = (equation.column, equation.bend.len());
        let (mut levels, mut errors) = (vec![f64::from(record.at(run.start, column, 0))], Vec::new());
        let own = terms.variables.iter().position(|own| own.signal == column);
        // For each step from before the run: the terms, and the polynomial's derivative by the column.
        let bend_at = |row: usize, level: Option<f64>| {
            let of_level = |change: f64| {
                let mut variables = terms.scaled(record, row);
                if let Some((at, level)) = own.zip(level) {
                    let variable = &terms.variables[at];
                    variables[at] = ((level + change - f64::from(variable.centre))
                        / f64::from(variable.radius))
                    .clamp(-1.0, 1.0);
                }
                terms.of(variables, count)
            };
            let (values, change) = (of_level(0.0), 1e-6 * record.deviation(column));
            let slope = of_level(change)
                .iter()
                .zip(&values)
                .zip(&equation.bend)
                .map(|((a, b), weight)| weight * (a - b) / change)
                .sum::<f64>();
            (values, slope)
        };
        let mut bends =
            Vec::from_iter((1..equation.bend_taps.len()).rev().map(|lag| bend_at(run.start - lag, None)));
        let all = Vec::from_iter(weights(&mut equation.clone()).map(|weight| *weight));
        for (t, row) in run.clone().enumerate() {
            bends.push(bend_at(row, Some(levels[t])));
            let signal = |signal: usize, lag: usize| match t.checked_sub(lag).filter(|_| signal == column) {
                Some(earlier) => levels[earlier],
                None => record.at(row, signal, lag).into(),
            };
            let linear =
                equation.taps.iter().flat_map(|(own, taps)| (0..taps.len()).map(|lag| signal(*own, lag)));
            let filter = || equation.bend_taps.iter().zip(bends.iter().rev());
            let bent = (0..count).map(|term| filter().map(|(tap, (values, _))| tap * values[term]).sum());
            let mut inputs = Vec::from_iter([1.0].into_iter().chain(linear).chain(bent));
            let free = levels[t] + inputs.iter().zip(&all).map(|(input, weight)| input * weight).sum::<f64>();
            let next = free.clamp(self.saturation[0].into(), self.saturation[1].into());
            if let Some(slopes) = &mut slopes {
                let (taps, by_bend) =
                    (equation.taps_of(column), Vec::from_iter(filter().map(|(tap, (_, slope))| tap * slope)));
                for (lag, earlier) in
                    slopes.iter().rev().take(t.min(taps.len().max(by_bend.len()))).enumerate()
                {
                    let carried = f64::from(lag == 0)
                        + taps.get(lag).unwrap_or(&0.0)
                        + by_bend.get(lag).unwrap_or(&0.0);
                    inputs.iter_mut().zip(earlier).for_each(|(own, earlier)| *own += carried * earlier);
                }
                slopes.push(if next == free { inputs } else { vec![0.0; all.len()] });
            }
            levels.push(next);
            errors.push(next - f64::from(record.logs.step(row).next[column]));
        }
        errors
    }

    fn squares(&self, equation: &Equation, runs: &[Range<usize>]) -> f64 {
        runs.iter().flat_map(|run| self.play(equation, run, None)).map(|error| error * error).sum()
    }

    fn fit(&self, mut equation: Equation, runs: &[Range<usize>]) -> Equation {
        let mut damping = 1e-3;
        for _ in 0..ITERATIONS {
            let mut slopes = Vec::new();
            let errors =
                Vec::from_iter(runs.iter().flat_map(|run| self.play(&equation, run, Some(&mut slopes))));
            let jacobian = Dense::from_fn(errors.len(), slopes[0].len(), |i, j| slopes[i][j]);
            let errors = Dense::from_vec(errors.len(), 1, errors);
            let (gram, gradient, before) = (
                ridge::moments(&jacobian, &jacobian),
                ridge::moments(&jacobian, &errors),
                errors.norm_squared(),
            );
            if !gram.iter().all(|own| own.is_finite()) {
                break;
            }
            let tried = |damping: f64| {
                let (damped, mut moved) =
                    (&gram + Dense::from_diagonal(&gram.diagonal()) * damping, equation.clone());
                weights(&mut moved)
                    .zip(&ridge::factor(&damped, 1e-30).solve(&gradient))
                    .for_each(|(weight, step)| *weight -= step);
                (self.squares(&moved, runs) < before).then_some((moved, damping / 10.0))
            };
            let Some(better) = (0..8).find_map(|power| tried(damping * 10f64.powi(power))) else { break };
            (equation, damping) = better;
        }
        equation
    }

    /// It is `None` unless the loop was open, and runs that were held out gain by it.
    pub fn refine(&self, equation: &Equation) -> Option<Equation> {
        let cut = |run: Range<usize>| {
            run.clone().step_by(RUN / HELD_OUT).map(move |start| start..run.end.min(start + RUN / HELD_OUT))
        };
        let pieces = Vec::from_iter(self.runs.iter().cloned().flat_map(cut));
        if equation.bend.is_empty()
            || equation.in_differences
            || pieces.len() < HELD_OUT
            || !self.is_open_loop(equation.column)
        {
            return None;
        }
        let part = |is_held: bool| {
            let runs = pieces.iter().enumerate().filter(|(at, _)| (at % HELD_OUT == HELD_OUT / 2) == is_held);
            Vec::from_iter(runs.map(|(_, run)| run.clone()))
        };
        let (tried, held) = (self.fit(equation.clone(), &part(false)), part(true));
        (self.squares(&tried, &held) < (1.0 - WORTHWHILE) * self.squares(equation, &held))
            .then(|| self.fit(tried, &self.runs))
    }
}
