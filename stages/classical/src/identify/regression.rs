//! Least squares from sums of products, cross-validated over blocks of time.

use gelato_base::sampling::Stream;
use gelato_control::ridge::{Dense, factor, moments, side_by_side};

const FOLDS: usize = 5;
const BLOCKS: usize = 20;

/// Deals rows, which are in order, into folds.
pub fn folds(rows: &[usize]) -> Vec<Vec<usize>> {
    let of_fold = |fold| (0..rows.len()).filter(move |at| at * BLOCKS / rows.len() % FOLDS == fold);
    (0..FOLDS).map(|fold| of_fold(fold).map(|at| rows[at]).collect()).collect()
}

/// Columns over the rows of each fold. Any can be an input or a target.
#[derive(Clone)]
pub struct Regression {
    columns: Vec<Dense>,
    grams: Vec<Dense>,
    total: Dense,
    rows: f64,
}

/// An input's column, and the penalty on its weight as a share of its own sum of squares.
pub type Input = (usize, f64);

/// The weights of some inputs, and how sure they are.
pub struct Fit {
    pub weights: Vec<f64>,
    /// The upper triangle `U` for which `(Uᵀ U)⁻¹` is their covariance.
    precision: Dense,
}

impl Fit {
    /// How other weights might differ from these, and still explain the rows.
    pub fn error(&self, stream: &mut Stream) -> Vec<f64> {
        let noise = Dense::from_fn(self.weights.len(), 1, |_, _| stream.normal().into());
        self.precision.solve_upper_triangular(&noise).expect("the diagonal is positive").as_slice().to_vec()
    }
}

impl Regression {
    pub fn new(columns: Vec<Dense>) -> Self {
        let grams = columns.iter().map(|own| moments(own, own)).collect();
        Self::of(columns, grams)
    }

    fn of(columns: Vec<Dense>, grams: Vec<Dense>) -> Self {
        let total = grams[1..].iter().fold(grams[0].clone(), |sum, own| sum + own);
        Self { rows: columns.iter().map(Dense::nrows).sum::<usize>() as f64, columns, grams, total }
    }

    pub fn width(&self) -> usize {
        self.total.ncols()
    }

    pub fn select(&self, columns: &[usize]) -> Self {
        let grams = self.grams.iter().map(|gram| gram.select_rows(columns).select_columns(columns));
        Self::of(self.columns.iter().map(|own| own.select_columns(columns)).collect(), grams.collect())
    }

    /// With further columns after its own.
    pub fn beside(&self, further: &[Dense]) -> Self {
        let (old, new) = (self.width(), further[0].ncols());
        let widened = |((own, gram), further): ((&Dense, &Dense), &Dense)| {
            let both = side_by_side([own, further]);
            let (mut gram, across) =
                (gram.clone().resize(old + new, old + new, 0.0), moments(further, &both));
            gram.rows_mut(old, new).copy_from(&across);
            gram.columns_mut(old, new).copy_from(&across.transpose());
            (both, gram)
        };
        let (columns, grams) = self.columns.iter().zip(&self.grams).zip(further).map(widened).unzip();
        Self::of(columns, grams)
    }

    pub fn mean_square(&self, column: usize) -> f64 {
        self.total[(column, column)] / self.rows
    }

    /// The lower triangle of the inputs' penalised sums of products, which are `gram`.
    fn triangle(&self, mut gram: Dense, inputs: &[Input]) -> Dense {
        for (at, &(column, penalty)) in inputs.iter().enumerate() {
            gram[(at, at)] += penalty * self.total[(column, column)];
        }
        factor(&gram, 1e-30).unpack()
    }

    /// `[sizes][targets]`: the held-out mean square error with the first `size` of the inputs.
    pub fn errors(&self, inputs: &[Input], sizes: &[usize], targets: &[usize]) -> Vec<Vec<f64>> {
        let columns: Vec<usize> = inputs.iter().map(|input| input.0).collect();
        let parts = |gram: &Dense| {
            let rows = gram.select_rows(&columns);
            (rows.select_columns(&columns), rows.select_columns(targets))
        };
        let (all, all_across) = parts(&self.total);
        let mut errors = vec![vec![0.0; targets.len()]; sizes.len()];
        for gram in &self.grams {
            let (held, held_across) = parts(gram);
            // The triangle of the first inputs is a corner of that of all, so one serves every size.
            let lower = self.triangle(&all - &held, inputs);
            let halfway = lower
                .solve_lower_triangular(&(&all_across - &held_across))
                .expect("the diagonal is positive");
            for (&size, errors) in sizes.iter().zip(&mut errors) {
                let corner = lower.view((0, 0), (size, size));
                let weights = corner.tr_solve_lower_triangular(&halfway.rows(0, size)).expect("it is still");
                let gaps = held.view((0, 0), (size, size)) * &weights - held_across.rows(0, size) * 2.0;
                for (at, (error, &target)) in errors.iter_mut().zip(targets).enumerate() {
                    *error += (gram[(target, target)] + weights.column(at).dot(&gaps.column(at))).max(0.0)
                        / self.rows;
                }
            }
        }
        errors
    }

    /// The fit on all rows, where the target's error has this `variance`.
    pub fn fit(&self, inputs: &[Input], target: usize, variance: f64) -> Fit {
        let columns: Vec<usize> = inputs.iter().map(|input| input.0).collect();
        let rows = self.total.select_rows(&columns);
        let lower = self.triangle(rows.select_columns(&columns), inputs);
        let halfway = lower.solve_lower_triangular(&rows.column(target)).expect("the diagonal is positive");
        let weights = lower.tr_solve_lower_triangular(&halfway).expect("it is still");
        Fit {
            weights: weights.as_slice().to_vec(),
            precision: lower.transpose() / variance.sqrt().max(1e-30),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_base::arrays::stats;
    use gelato_base::sampling::Seed;

    #[test]
    fn errors_and_uncertainty_are_those_of_theory() {
        let mut stream = Seed::new(0).stream("rows", 0);
        let fold = |_| {
            let mut columns = Dense::from_fn(2000, 3, |_, _| stream.normal().into());
            let target = columns.column(0) * 2.0 + columns.column(1) + columns.column(2) * 0.5;
            columns.set_column(2, &target);
            columns
        };
        let folds: Vec<Dense> = (0..FOLDS).map(fold).collect();
        let part =
            |first, count| Vec::from_iter(folds.iter().map(|own| own.columns(first, count).into_owned()));
        let regression = Regression::new(part(0, 1)).beside(&part(1, 2));
        let inputs = [(0, 0.0), (1, 0.0)];
        let errors = regression.errors(&inputs, &[1, 2], &[2]);
        assert!((errors[0][0] - 1.25).abs() < 0.05 && (errors[1][0] - 0.25).abs() < 0.01, "{errors:?}");
        let fit = regression.fit(&inputs, 2, 0.25);
        let spread = stats::deviation(&Vec::from_iter((0..2000).map(|_| fit.error(&mut stream)[0])));
        assert!((fit.weights[0] - 2.0).abs() < 0.02 && (spread / 0.005 - 1.0).abs() < 0.1, "{spread}");
    }
}
