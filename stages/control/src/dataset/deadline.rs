//! A time limit that the observations show.
//!
//! A timeout ends only the log, so values are carried past it. But where an observation counts the steps, and every
//! episode that lasts stops at one count, the limit is part of the task (Pardo et al., 2018). Nothing is earned
//! after it, and the best action changes as it nears.

use gelato_logs::Logs;
use serde::{Deserialize, Serialize};

/// Fewer episodes than this could stop at one count by chance.
const FEWEST_EPISODES: usize = 10;
/// This share of the episodes must start at one count, and of those that are cut, stop at one.
const MOST: f64 = 0.9;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deadline {
    /// The observation that counts, by `tick` a step.
    pub column: usize,
    pub tick: f32,
    /// Its value on an episode's last step.
    pub last: f32,
}

impl Deadline {
    /// The first of these columns that shows one.
    pub fn find(logs: &Logs, columns: impl Iterator<Item = usize>) -> Option<Self> {
        let episodes = logs.episodes();
        let cut =
            Vec::from_iter(episodes.iter().map(|rows| rows.end - 1).filter(|&row| !logs.is_terminal(row)));
        let longest = episodes.iter().max_by_key(|rows| rows.len()).filter(|rows| rows.len() > 2)?;
        let shows_one = |column: usize| {
            let count = |row: usize| logs.observations.row(row)[column];
            let (first, last) = (count(longest.start), count(longest.end - 1));
            let tick = count(longest.start + 1) - first;
            let is_near = |a: f32, b: f32| (a - b).abs() < 0.25 * tick.abs();
            let mostly = |rows: &[usize], value: f32| {
                rows.iter().filter(|&&row| is_near(count(row), value)).count() as f64
                    >= MOST * rows.len() as f64
            };
            let is_a_deadline = cut.len() >= FEWEST_EPISODES
                && (0..logs.steps())
                    .all(|row| !logs.continues(row) || is_near(count(row + 1) - count(row), tick))
                && (0..logs.steps()).all(|row| (count(row) - last) / tick < 0.5)
                && mostly(&cut, last)
                && mostly(&Vec::from_iter(episodes.iter().map(|rows| rows.start)), first);
            is_a_deadline.then_some(Self { column, tick, last })
        };
        columns.into_iter().find_map(shows_one)
    }

    /// Whether a step from this observation is its episode's last.
    pub fn is_due(&self, observation: &[f32]) -> bool {
        (observation[self.column] - self.last) / self.tick > -0.5
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_base::arrays::Matrix;

    /// Twenty episodes, each with its first count, its steps and whether it ends by itself. The count falls by 2.
    fn deadline(episode: impl Fn(usize) -> (f32, usize, bool)) -> Option<Deadline> {
        let logs = (0..20).map(episode).map(|(first, steps, terminal)| {
            let states = Matrix::from_rows(2, (0..=steps).map(|t| [(t * t) as f32, first - 2.0 * t as f32]));
            Logs::episode(&states, Matrix::new(vec![0.0; steps], 1), vec![0.0; steps], terminal)
        });
        Deadline::find(&Logs::join(logs.collect()), 0..2)
    }

    #[test]
    fn episodes_that_stop_at_one_count_have_a_deadline_and_those_that_the_log_cuts_have_none() {
        let found =
            deadline(|i| if i % 3 == 0 { (30.0, 1 + i % 5, true) } else { (30.0, 6, false) }).unwrap();
        assert_eq!(found, Deadline { column: 1, tick: -2.0, last: 20.0 });
        assert_eq!([22.0, 20.0].map(|count| found.is_due(&[0.0, count])), [false, true]);
        // Members who joined at different times, by their age and by the calendar.
        assert_eq!(deadline(|i| (30.0, 6 - i % 2, false)), None);
        assert_eq!(deadline(|i| (30.0 - 2.0 * (i % 2) as f32, 6 - i % 2, false)), None);
    }
}
