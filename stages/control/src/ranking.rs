//! The best of the logged episodes.

use crate::Dataset;

/// Marks the best episodes by return, or blocks by mean reward, until they hold `share` of the rows.
/// Counting episodes instead would let many short, poor ones in.
fn best_rows(data: &Dataset, share: f64) -> Vec<bool> {
    let (parts, logs) = (data.parts(), &data.logs);
    let whole_episodes = data.parts_are_episodes();
    // Where steps cost, an episode that was cut short has paid less, and is no better for that. So it is
    // taken to go on at its mean reward, for as long as the episode of a typical row.
    let steps_cost = logs.mean_return() < 0.0;
    let typical = parts.iter().map(|rows| (rows.len() as f64).powi(2)).sum::<f64>() / logs.steps() as f64;
    let merit = |rows: &std::ops::Range<usize>| {
        let (total, steps) = (logs.total_reward(rows.clone()), rows.len() as f64);
        if !whole_episodes {
            total / steps
        } else if steps_cost && !logs.is_terminal(rows.end - 1) {
            total / steps * typical
        } else {
            total
        }
    };
    let mut ranked: Vec<_> = parts.into_iter().map(|rows| (merit(&rows), rows)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut best, mut wanted) = (vec![false; data.logs.steps()], share * data.logs.steps() as f64);
    for (_, rows) in ranked {
        if wanted > 0.0 {
            wanted -= rows.len() as f64;
            best[rows].fill(true);
        }
    }
    best
}

/// Those of [`best_rows`] that are of the baseline, whose actions are the ones to imitate.
pub fn imitated_rows(data: &Dataset, share: f64) -> Vec<bool> {
    let rows = || 0..data.logs.steps();
    let best: Vec<bool> =
        rows().zip(best_rows(data, share)).map(|(row, best)| best && data.is_baseline(row)).collect();
    if best.contains(&true) { best } else { rows().map(|row| data.is_baseline(row)).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_base::arrays::Matrix;
    use gelato_logs::{ActionCoding, Bounds, Ending, Logs};

    /// Episodes that are each cut after some steps of one reward.
    fn data(episodes: impl IntoIterator<Item = (usize, f32)>) -> Dataset {
        let episode = |(steps, reward)| {
            let column = || Matrix::new(vec![0.0; steps], 1);
            Logs::new(column(), column(), vec![reward; steps], vec![Ending::Continues; steps])
        };
        let logs = Logs::join(episodes.into_iter().map(episode).collect());
        Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), None).unwrap()
    }

    #[test]
    fn the_best_episodes_are_those_of_highest_return() {
        let data = data((0..40).map(|episode| (200, episode as f32)));
        assert_eq!(best_rows(&data, 0.4), (0..8000).map(|row| row >= 4800).collect::<Vec<_>>());
    }

    #[test]
    fn with_negative_rewards_a_short_fragment_is_not_a_good_episode() {
        let data = data([vec![(10, -5.0); 30], vec![(100, -1.0); 3]].concat());
        assert_eq!(best_rows(&data, 0.5), (0..600).map(|row| row >= 300).collect::<Vec<_>>());
    }

    #[test]
    fn many_short_episodes_do_not_dilute_the_best_share() {
        let data = data([vec![(10, 1.0); 30], vec![(100, 1.0); 3]].concat());
        assert_eq!(best_rows(&data, 0.5), (0..600).map(|row| row >= 300).collect::<Vec<_>>());
    }
}
