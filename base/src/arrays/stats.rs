//! Summaries of samples, summed in `f64` and in order.

/// The mean, or NaN for no values.
pub fn mean<T: Into<f64>>(values: impl IntoIterator<Item = T>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), x| (sum + x.into(), count + 1.0));
    sum / count
}

/// The population standard deviation.
pub fn deviation(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    mean(values.iter().map(|x| (x - centre).powi(2))).sqrt()
}

/// The fourth central moment over the square of the second. NaN for values that are all alike.
pub fn kurtosis(values: &[f32]) -> f64 {
    let centre = mean(values.iter().copied());
    let moment = |power| mean(values.iter().map(|&x| (f64::from(x) - centre).powi(power)));
    moment(4) / moment(2).powi(2)
}

/// The `q`-quantile, interpolated linearly; `None` for no values.
pub fn quantile(values: impl IntoIterator<Item = f32>, q: f64) -> Option<f32> {
    let mut sorted: Vec<f32> = values.into_iter().collect();
    sorted.sort_unstable_by(f32::total_cmp);
    let place = q * sorted.len().checked_sub(1)? as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    Some(below + (above - below) * place.fract() as f32)
}

/// A number for people: to about three significant digits, or all those before the point.
pub fn significant(x: f64) -> String {
    match x.abs() {
        0.0 | 100.0.. => format!("{x:.0}"),
        ..1e-4 => format!("{x:.1e}"),
        size => format!("{x:.*}", (2.0 - size.log10().floor()) as usize),
    }
}

/// Spearman's correlation, with ties given their mean rank. NaN where a side is constant.
pub fn rank_correlation(a: &[f32], b: &[f32]) -> f64 {
    let (a, b) = (centred_ranks(a), centred_ranks(b));
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt()
}

/// The chance that one of `high` exceeds one of `low`, a tie counting half.
pub fn auroc(low: &[f32], high: &[f32]) -> f64 {
    0.5 + mean(centred_ranks(&[low, high].concat()).split_off(low.len())) / low.len() as f64
}

fn centred_ranks(values: &[f32]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let mut ranks = vec![0.0; values.len()];
    let mut below = 0;
    for tie in order.chunk_by(|&a, &b| values[a] == values[b]) {
        let rank = below as f64 + (tie.len() as f64 - values.len() as f64) / 2.0;
        tie.iter().for_each(|&i| ranks[i] = rank);
        below += tie.len();
    }
    ranks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_event_has_bernoullis_kurtosis() {
        let (p, events) = (0.05, Vec::from_iter((0..100).map(|i| f32::from(i < 5))));
        assert!((kurtosis(&events) - (1.0 / (p * (1.0 - p)) - 3.0)).abs() < 1e-9);
    }

    #[test]
    fn quantiles_interpolate() {
        assert_eq!(quantile([4.0, 1.0, 3.0, 2.0], 0.5), Some(2.5));
        assert_eq!(quantile([4.0, 1.0], 1.0), Some(4.0));
        assert_eq!(quantile([], 0.5), None);
    }

    #[test]
    fn auroc_counts_pairs() {
        assert!((auroc(&[1.0, 2.0, 4.0], &[2.0, 5.0]) - 4.5 / 6.0).abs() < 1e-12);
    }

    #[test]
    fn rank_correlation_matches_the_closed_form() {
        // Without ties it is 1 - 6 Σd² / (n³ - n); here Σd² = 4.
        let plain = rank_correlation(&[1.0, 2.0, 3.0, 4.0, 50.0], &[2.0, 1.0, 4.0, 3.0, 5.0]);
        assert!((plain - 0.8).abs() < 1e-12);
        // Ranks (1.5, 1.5, 3) against (1, 2, 3).
        let tied = rank_correlation(&[7.0, 7.0, 9.0], &[1.0, 2.0, 3.0]);
        assert!((tied - 0.75f64.sqrt()).abs() < 1e-12);
    }
}
