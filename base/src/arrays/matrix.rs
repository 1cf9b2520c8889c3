//! A row-major table of `f32`.

use super::Buffer;

/// Rows of equal length, owned or mapped from a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    values: Buffer<f32>,
    cols: usize,
}

impl Matrix {
    #[inline]
    pub fn new(values: impl Into<Buffer<f32>>, cols: usize) -> Self {
        let values = values.into();
        assert!(cols > 0 && values.len() % cols == 0, "{} values do not fill rows of {cols}", values.len());
        Self { values, cols }
    }

    pub fn empty(cols: usize) -> Self {
        Self::new(Vec::new(), cols)
    }

    pub fn from_rows(cols: usize, rows: impl IntoIterator<Item = impl AsRef<[f32]>>) -> Self {
        let rows = rows.into_iter();
        let mut matrix = Self::new(Vec::with_capacity(rows.size_hint().0 * cols), cols);
        rows.for_each(|row| matrix.push(row.as_ref()));
        matrix
    }

    /// The columns of each part in turn. `None` unless there are parts, and all have as many rows.
    pub fn side_by_side(parts: &[Self]) -> Option<Self> {
        let rows =
            parts.first().map(Self::rows).filter(|&rows| parts.iter().all(|part| part.rows() == rows))?;
        let cols = parts.iter().map(Self::cols).sum();
        let mut values = Vec::with_capacity(rows * cols);
        for row in 0..rows {
            parts.iter().for_each(|part| values.extend_from_slice(part.row(row)));
        }
        Some(Self::new(values, cols))
    }

    #[inline]
    pub fn rows(&self) -> usize {
        self.values.len() / self.cols
    }

    #[inline]
    pub fn cols(&self) -> usize {
        self.cols
    }

    #[inline]
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    #[inline]
    pub fn values_mut(&mut self) -> &mut [f32] {
        self.values.to_mut()
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.cols..][..self.cols]
    }

    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.values.to_mut()[row * self.cols..][..self.cols]
    }

    #[inline]
    pub fn iter(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(self.cols)
    }

    /// Appends one or more whole rows.
    #[inline]
    pub fn push(&mut self, rows: &[f32]) {
        assert_eq!(rows.len() % self.cols, 0);
        self.values.to_mut().extend_from_slice(rows);
    }

    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let (rows, all) = (rows.into_iter(), self.values());
        let mut values = Vec::with_capacity(rows.size_hint().0 * self.cols);
        rows.for_each(|row| values.extend_from_slice(&all[row * self.cols..][..self.cols]));
        Self::new(values, self.cols)
    }

    /// Brings some rows into the cache. A loop that does nothing else waits for many of them at once.
    pub fn prefetch(&self, rows: impl IntoIterator<Item = usize>) {
        let all = self.values();
        let ends = rows
            .into_iter()
            .map(|row| all[row * self.cols].to_bits() ^ all[(row + 1) * self.cols - 1].to_bits());
        std::hint::black_box(ends.fold(0, |all, one| all ^ one));
    }

    /// The given columns of every row.
    pub fn columns(&self, cols: impl IntoIterator<Item = usize>) -> Self {
        let cols: Vec<usize> = cols.into_iter().collect();
        let mut values = Vec::with_capacity(self.rows() * cols.len());
        self.iter().for_each(|row| values.extend(cols.iter().map(|&col| row[col])));
        Self::new(values, cols.len())
    }

    /// Replaces each value by `f(column, value)`.
    pub fn map(mut self, f: impl Fn(usize, f32) -> f32) -> Self {
        for row in self.values.to_mut().chunks_exact_mut(self.cols) {
            for (col, value) in row.iter_mut().enumerate() {
                *value = f(col, *value);
            }
        }
        self
    }

    pub fn transposed(&self) -> Self {
        let values: Vec<f32> = (0..self.cols).flat_map(|col| self.iter().map(move |row| row[col])).collect();
        Self::new(values, self.rows())
    }
}
