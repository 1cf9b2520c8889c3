//! Inputs for test vectors. They are made up, so that an export holds no logged row.

use gelato_base::arrays::Matrix;
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_logs::Bounds;

pub const TEST_VECTORS: usize = 5;

/// Rows that are drawn evenly from the logged range of each column.
pub fn observations(data: &Dataset) -> Matrix {
    Bounds::of(&data.logs.observations).to_raw(uniform(TEST_VECTORS, data.obs_dim(), "observations"))
}

/// Random actions within the bounds, in the data's units.
pub fn actions(data: &Dataset, rows: usize) -> Matrix {
    data.about.actions.to_raw(uniform(rows, data.about.actions.width(), "actions"))
}

fn uniform(rows: usize, cols: usize, purpose: &str) -> Matrix {
    let mut stream = Seed::new(0).stream(purpose, 0);
    Matrix::new((0..rows * cols).map(|_| stream.uniform(1.0)).collect::<Vec<_>>(), cols)
}
