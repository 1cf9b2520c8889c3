//! The best of the logged episodes.

use super::Dataset;

/// Marks the best episodes by return, or blocks by mean reward, until they hold `share` of the rows.
/// Counting episodes instead would let many short, poor ones in.
pub fn best_rows(data: &Dataset, share: f64) -> Vec<bool> {
    let parts = data.parts();
    let whole_episodes = data.parts_are_episodes();
    let merit = |rows: &std::ops::Range<usize>| {
        data.logs.total_reward(rows.clone()) / if whole_episodes { 1.0 } else { rows.len() as f64 }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arrays::Matrix;
    use crate::data::{ActionCoding, Bounds, Ending, Logs};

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
    fn many_short_episodes_do_not_dilute_the_best_share() {
        let data = data([vec![(10, 1.0); 30], vec![(100, 1.0); 3]].concat());
        assert_eq!(best_rows(&data, 0.5), (0..600).map(|row| row >= 300).collect::<Vec<_>>());
    }
}
