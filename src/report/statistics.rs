//! Summaries of one result for each seed, as rliable (Agarwal et al., 2021) defines them.

use gelato_base::arrays::stats::{deviation, mean};
use gelato_base::sampling::Seed;

const RESAMPLES: usize = 10_000;

#[derive(Clone, Copy, Default)]
pub struct Summary {
    pub mean: Option<f64>,
    /// The sample's standard deviation. This and the intervals need two seeds.
    pub std: Option<f64>,
    pub iqm: Option<f64>,
    /// 95% percentile bootstrap intervals.
    pub mean_interval: Option<[f64; 2]>,
    pub iqm_interval: Option<[f64; 2]>,
}

/// The mean, and the mean without the lowest and the highest quarter.
fn centres(values: &mut [f64]) -> [f64; 2] {
    values.sort_unstable_by(f64::total_cmp);
    let cut = values.len() / 4;
    [mean(values.iter().copied()), mean(values[cut..values.len() - cut].iter().copied())]
}

impl Summary {
    pub fn of(mut values: Vec<f64>) -> Self {
        let ([mean, iqm], count) = (centres(&mut values), values.len());
        let summary =
            Self { mean: (count > 0).then_some(mean), iqm: (count > 0).then_some(iqm), ..Self::default() };
        if count < 2 {
            return summary;
        }
        let (mut stream, mut drawn) = (Seed::new(0).stream("bootstrap", 0), values.clone());
        let resample = |_| {
            drawn.iter_mut().for_each(|x| *x = values[stream.below(count)]);
            centres(&mut drawn)
        };
        let resampled: Vec<[f64; 2]> = (0..RESAMPLES).map(resample).collect();
        let [mean_interval, iqm_interval] = [0, 1].map(|which| {
            let mut all: Vec<f64> = resampled.iter().map(|both| both[which]).collect();
            Some(
                [RESAMPLES / 40, RESAMPLES - 1 - RESAMPLES / 40]
                    .map(|rank| *all.select_nth_unstable_by(rank, f64::total_cmp).1),
            )
        });
        let std = deviation(&values) * (count as f64 / (count - 1) as f64).sqrt();
        Self { std: Some(std), mean_interval, iqm_interval, ..summary }
    }
}
