//! Ridge regression with random features, cross-validated over blocks of time.

use gelato_base::arrays::stats;
use gelato_base::sampling::Seed;
use nalgebra::{DMatrix, DVector};

/// `[rows, columns]`.
pub type Dense = DMatrix<f64>;

/// The penalty on a standardised column, for each row. It is tiny, since a controller acts on small
/// differences between readings.
pub const RIDGE: f64 = 1e-8;
/// Those that cross-validation chooses among.
const PENALTIES: [f64; 4] = [1e-3 * RIDGE, RIDGE, 1e-5, 1e-2];
/// A random feature is scaled by this, which penalises it more than a column of the logs.
const FEATURE_SCALE: f64 = 0.01;
const MOST_FEATURES: usize = 128;
const ROWS_PER_FEATURE: usize = 25;
/// Rows are cut into this many blocks, and the even ones and the odd ones predict each other.
pub const BLOCKS: usize = 20;

/// `aᵀ × b`.
pub fn moments(a: &Dense, b: &Dense) -> Dense {
    a.transpose() * b
}

pub fn side_by_side<'a>(parts: impl IntoIterator<Item = &'a Dense>) -> Dense {
    let (mut values, mut rows, mut cols) = (Vec::new(), 0, 0);
    for part in parts {
        values.extend_from_slice(part.as_slice());
        (rows, cols) = (part.nrows(), cols + part.ncols());
    }
    Dense::from_vec(rows, cols, values)
}

/// Gives each column a mean of 0 and a deviation of 1. A constant one becomes 0.
pub fn standardised(mut x: Dense) -> Dense {
    for mut column in x.column_iter_mut() {
        let is_constant = column.iter().all(|value| *value == column[0]);
        column.add_scalar_mut(-column.mean());
        let deviation = (column.norm_squared() / column.len() as f64).sqrt();
        column *= if is_constant { 0.0 } else { 1.0 / deviation };
    }
    x
}

pub fn ones(rows: usize) -> Dense {
    Dense::from_element(rows, 1, 1.0)
}

/// Smooth functions of standardised columns, each of a few of them, by which a regression can bend.
pub fn random_features(x: &Dense) -> Dense {
    let count = if x.is_empty() { 0 } else { MOST_FEATURES.min(x.nrows() / ROWS_PER_FEATURE) };
    let mut features = Dense::zeros(x.nrows(), count);
    for (i, mut feature) in features.column_iter_mut().enumerate() {
        let mut stream = Seed::new(0).stream("feature", i);
        let inputs = stream.subset(x.ncols(), 1 + i % 4);
        let mut sum = DVector::from_element(x.nrows(), f64::from(stream.uniform(2.0)));
        for &col in &inputs {
            sum += x.column(col) * (f64::from(stream.normal()) / (inputs.len() as f64).sqrt());
        }
        feature.copy_from(&sum.map(f64::tanh));
    }
    standardised(features) * FEATURE_SCALE
}

/// The lower triangle `L` of `gram + penalty × I = L Lᵀ`. Where rounding defeats the penalty, it is raised.
pub fn factor(gram: &Dense, penalty: f64) -> nalgebra::Cholesky<f64, nalgebra::Dyn> {
    let attempt = |penalty: f64| (gram + Dense::identity(gram.nrows(), gram.nrows()) * penalty).cholesky();
    let mut penalties =
        std::iter::successors(Some(penalty), |own| Some(10.0 * own).filter(|own| own.is_normal()));
    penalties.find_map(attempt).expect("a large enough penalty makes any finite matrix positive")
}

/// The weights by which `x` best predicts `y`.
pub fn fit(x: &Dense, y: &Dense) -> Dense {
    factor(&moments(x, x), RIDGE * x.nrows().max(1) as f64).solve(&moments(x, y))
}

/// What `x` cannot predict of `y`.
pub fn residuals(x: &Dense, y: &Dense) -> Dense {
    y - x * fit(x, y)
}

/// The rows of the even blocks, and those of the odd ones.
pub fn halves(rows: usize) -> [Vec<usize>; 2] {
    [0, 1].map(|parity| (0..rows).filter(|row| row * BLOCKS / rows % 2 == parity).collect())
}

/// A regression that can be cross-validated on any choice of its columns.
pub struct Regression {
    halves: [Half; 2],
}

struct Half {
    rows: Vec<usize>,
    x: Dense,
    y: Dense,
    gram: Dense,
    moments: Dense,
}

/// `[BLOCKS, outcomes]`: each block's mean squared error, under the fit that left it out.
pub struct Errors(Dense);

impl Regression {
    pub fn new(x: &Dense, y: &Dense) -> Self {
        let half = |rows: Vec<usize>| {
            let (x, y) = (x.select_rows(&rows), y.select_rows(&rows));
            Half { gram: moments(&x, &x), moments: moments(&x, &y), rows, x, y }
        };
        Self { halves: halves(x.nrows()).map(half) }
    }

    /// Each outcome's errors, under the penalty that suits it best.
    pub fn errors(&self, columns: &[usize]) -> Errors {
        let [mut best, others @ ..] = PENALTIES.map(|penalty| self.errors_under(penalty, columns));
        for other in others {
            for (mut own, other) in best.column_iter_mut().zip(other.column_iter()) {
                if other.sum() < own.sum() {
                    own.copy_from(&other);
                }
            }
        }
        Errors(best)
    }

    fn errors_under(&self, penalty: f64, columns: &[usize]) -> Dense {
        let total = self.halves[0].rows.len() + self.halves[1].rows.len();
        let mut errors = Dense::zeros(BLOCKS, self.halves[0].y.ncols());
        for (fitted, tested) in self.halves.iter().zip(self.halves.iter().rev()) {
            let gram = fitted.gram.select_rows(columns).select_columns(columns);
            let weights =
                factor(&gram, penalty * fitted.rows.len() as f64).solve(&fitted.moments.select_rows(columns));
            let residuals = &tested.y - tested.x.select_columns(columns) * weights;
            for (outcome, residuals) in residuals.column_iter().enumerate() {
                for (residual, row) in residuals.iter().zip(&tested.rows) {
                    errors[(row * BLOCKS / total, outcome)] += residual * residual;
                }
            }
        }
        errors * (BLOCKS as f64 / total as f64)
    }
}

impl Errors {
    pub fn mean(&self, outcome: usize) -> f64 {
        self.0.column(outcome).mean()
    }

    /// How far they lie below `others`, in standard errors of the blocks' mean.
    pub fn significance(&self, others: &Self, outcome: usize) -> f64 {
        // As shares of each block's error, so that one wild block does not drown the rest.
        let gain = |(own, other): (&f64, &f64)| (other - own) / (other + own).max(f64::MIN_POSITIVE);
        let gains: Vec<f64> =
            self.0.column(outcome).iter().zip(&others.0.column(outcome)).map(gain).collect();
        stats::mean(gains.iter().copied()) / stats::deviation(&gains) * (BLOCKS as f64 - 1.0).sqrt()
    }
}

/// The weights by which `x`, clipped to `[-1, 1]`, best predicts `y`, which lies in that range.
///
/// A row at a bound counts only while its prediction falls short of the bound. That is least squares for a
/// controller that saturates, and for a switch it is a support vector machine with a squared hinge.
pub fn fit_clipped(x: &Dense, y: &Dense) -> Dense {
    const NEWTON_STEPS: usize = 25;
    const SETTLED: f64 = 0.995;
    let penalty = RIDGE * x.nrows() as f64;
    let assess = |weights: &Dense| {
        let predicted = x * weights;
        let counts = |&row: &usize| y[row].abs() < 1.0 || y[row] * predicted[row] < 1.0;
        let rows: Vec<usize> = (0..x.nrows()).filter(counts).collect();
        let loss: f64 = rows.iter().map(|&row| (y[row] - predicted[row]).powi(2)).sum();
        (loss + penalty * weights.norm_squared(), rows)
    };
    let mut weights = fit(x, y);
    let (mut loss, mut rows) = assess(&weights);
    for _ in 0..NEWTON_STEPS {
        if rows.len() == x.nrows() {
            break;
        }
        let counted = x.select_rows(&rows);
        let step = factor(&moments(&counted, &counted), penalty)
            .solve(&moments(&counted, &y.select_rows(&rows)))
            - &weights;
        let mut trials = (0..12).map(|halvings| &weights + &step / f64::from(1 << halvings));
        let lowers = |trial: Dense| Some((assess(&trial), trial)).filter(|((own, _), _)| *own < loss);
        let Some(((lower, counting), better)) = trials.find_map(lowers) else { break };
        let has_settled = lower > SETTLED * loss;
        (weights, loss, rows) = (better, lower, counting);
        if has_settled {
            break;
        }
    }
    weights
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_penalty_rises_as_far_as_an_unstable_model_needs() {
        let lower =
            factor(&Dense::from_row_slice(2, 2, &[1e300, 1.001e300, 1.001e300, 1e300]), 1e-30).unpack();
        assert!((lower[(0, 0)] / 1e150 - 1.0).abs() < 0.01, "{lower}");
    }
}
