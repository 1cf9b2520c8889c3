//! Gram–Schmidt.

/// Makes the rows of `values`, each of `cols` numbers, orthonormal in turn. Returns how far each lay
/// from the span of those before it; one that lay within that span becomes zero.
pub fn orthogonalise(values: &mut [f32], cols: usize) -> Vec<f32> {
    let dot = |a: &[f32], b: &[f32]| {
        a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>() as f32
    };
    let rows = values.len() / cols;
    let normalise = |row: usize| {
        let (earlier, rest) = values.split_at_mut(row * cols);
        let row = &mut rest[..cols];
        for other in earlier.chunks_exact(cols) {
            let shared = dot(row, other);
            row.iter_mut().zip(other).for_each(|(x, other)| *x -= shared * other);
        }
        let length = dot(row, row).sqrt();
        row.iter_mut().for_each(|x| *x /= length.max(f32::MIN_POSITIVE));
        length
    };
    (0..rows).map(normalise).collect()
}
