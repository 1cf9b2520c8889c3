//! Gram–Schmidt.

/// In eight running sums, which the compiler can keep in vectors.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest), mut lanes) = (a.as_chunks::<8>(), b.as_chunks::<8>(), [0.0; 8]);
    for (a, b) in a.iter().zip(b) {
        lanes = std::array::from_fn(|i| lanes[i] + a[i] * b[i]);
    }
    lanes.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

/// Makes the rows of `values`, each of `cols` numbers, orthonormal in turn. Returns how far each lay
/// from the span of those before it; one that lay within that span becomes zero.
pub fn orthogonalise(values: &mut [f32], cols: usize) -> Vec<f32> {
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
