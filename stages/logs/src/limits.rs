//! The largest inputs that are accepted. They are checked on headers, before anything is read.

use anyhow::{Result, ensure};

pub const MAX_ROWS: usize = 500_000_000;
pub const MAX_COLUMNS: usize = 10_000;
/// The numbers in one array or table, decompressed: 16 GB as 32-bit floats.
pub const MAX_CELLS: usize = 4_000_000_000;
/// A text table is held in memory while it is read.
pub const MAX_TEXT_BYTES: u64 = 16_000_000_000;
/// Deflate, the strongest compression that is read, shrinks nothing more than 1032-fold.
pub const MAX_COMPRESSION: u64 = 1100;
pub const MAX_CHOICES: usize = 1000;
/// Larger values are markers for missing data, or overflow once squared and summed.
pub const MAX_MAGNITUDE: f64 = 1e15;

pub fn check_size(rows: usize, cols: usize) -> Result<()> {
    ensure!(cols <= MAX_COLUMNS, "it has {cols} columns, and the limit is {MAX_COLUMNS}");
    check_cells(rows, cols)
}

/// The same for frames, whose size has limits of its own.
pub fn check_cells(rows: usize, cols: usize) -> Result<()> {
    ensure!(rows <= MAX_ROWS, "it has {rows} rows, and the limit is {MAX_ROWS}");
    ensure!(rows * cols <= MAX_CELLS, "it has {} numbers, and the limit is {MAX_CELLS}", rows * cols);
    Ok(())
}

#[inline]
pub fn check_value(value: f64) -> Result<f32> {
    ensure!(value.is_finite(), "{value} is not a finite number");
    ensure!(value.abs() <= MAX_MAGNITUDE, "{value:.1e} is too large: the limit is {MAX_MAGNITUDE:e}");
    Ok(value as f32)
}
