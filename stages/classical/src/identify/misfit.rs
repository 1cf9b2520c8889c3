//! A test of whether the equations have missed something: do steps that are alike have alike errors?

use crate::{Record, Residuals, System};
use gelato_base::arrays::{Matrix, stats};
use gelato_base::sampling::Seed;
use gelato_logs::Standardiser;
use gelato_nn::Lists;

const QUERIES: usize = 2000;
const NEIGHBOURS: usize = 5;
/// The standard errors that are taken off, so that chance alone gives 0.
const SURE: f64 = 2.0;

/// The greatest over the equations. Steps of the first fold are compared with those of the others.
pub fn misfit(system: &System, record: &Record, folds: &[Vec<usize>]) -> f64 {
    let dead_time =
        |signal: usize| signal.checked_sub(record.reading).map_or(0, |own| system.dead_times[own]);
    let signals: Vec<usize> = system.fitted.0[0].taps.iter().map(|(signal, _)| *signal).collect();
    let points = |rows: &[usize]| {
        let point =
            |&row: &usize| Vec::from_iter(signals.iter().map(|&own| record.at(row, own, dead_time(own))));
        Matrix::from_rows(signals.len(), rows.iter().map(point))
    };
    let asked: Vec<usize> = folds[0].iter().copied().step_by(folds[0].len().div_ceil(QUERIES)).collect();
    let known = folds[1..].concat();
    let scale = Standardiser::fit(&points(&known));
    let lists = Lists::inverted(&scale.apply(points(&known)), known.len().isqrt(), 3, Seed::new(0));
    let found = lists.search(&scale.apply(points(&asked)), NEIGHBOURS);
    let residuals = Residuals::new(system, record);
    let of_equation = |(equation, col): (usize, usize)| {
        let error = |row: usize| f64::from(residuals.at(row, equation));
        let products = asked.iter().zip(&found).filter(|(_, near)| !near.is_empty());
        let products = products.map(|(&row, near)| {
            error(row) * stats::mean(near.iter().map(|own| error(known[own.row as usize])))
        });
        let products: Vec<f64> = products.collect();
        let missed = stats::mean(products.iter().copied())
            - SURE * stats::deviation(&products) / (products.len() as f64).sqrt();
        missed.max(0.0) / stats::mean(asked.iter().map(|&row| (record.change(row, col) - error(row)).powi(2)))
    };
    system.predicted().enumerate().map(of_equation).fold(0.0, f64::max)
}
