//! The episodes that every policy is judged on. Each starts where a logged stretch did and lasts as long,
//! so that a policy's return can be set beside the logs'.

use super::Logged;
use gelato_base::arrays::stats;
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_control::{Controller, Episode, Plant, Rules, Steps, run};
use gelato_logs::Logs;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};
use std::ops::Range;

/// The longest episode that is played, and the length of one where the logs show no limit.
const LONGEST: usize = 1000;
/// One long series is cut into about this many stretches, each of at least `SHORTEST` steps.
const STRETCHES: usize = 30;
const SHORTEST: usize = 100;

/// The number of trials, given their full length.
type Counting<'a> = &'a dyn Fn(usize) -> usize;

/// A multiple of 128 with about 32,000 steps in all.
fn enough(steps: usize) -> usize {
    128 * (256 / steps).clamp(1, 16)
}

#[derive(Clone)]
pub struct Trial {
    /// The logged stretch.
    pub rows: Range<usize>,
    /// A stretch that ended in a terminal step could have gone on to the full length.
    pub steps: usize,
    /// The most steps that it is charged for once it has been stopped: those of its stretch, or of a mean one.
    pub charged_steps: usize,
    pub logged_return: f64,
}

impl Trial {
    pub(super) fn episodes(trials: &[Self], data: &Dataset) -> Vec<Episode> {
        let episode = |(number, trial): (usize, &Self)| Episode {
            steps_left: trial.steps,
            ..Episode::logged(number, &data.logs, trial.rows.start)
        };
        trials.iter().enumerate().map(episode).collect()
    }
}

pub struct Trials {
    pub each: Vec<Trial>,
    pub logged: Logged,
    /// The return of every logged stretch, whether or not a trial starts there.
    logged_returns: Vec<f64>,
}

/// A mean return, and half the width of the 95% interval of its gain over the logs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub mean: f64,
    pub margin: f64,
}

impl Comparison {
    /// The mean, less about one standard error.
    pub fn pessimistic(self) -> f64 {
        self.mean - self.margin / 3.0
    }
}

impl Trials {
    /// Fewer stretches than this are too few to compare anything with.
    pub const FEWEST: usize = 10;

    /// Those of some data's baseline. None starts where an operator left the plant, since that controller's
    /// score leaves such steps out.
    pub fn of(data: &Dataset, count: usize, steps: Option<usize>) -> Self {
        Self::of_the_baseline(data, &|_| count, steps)
    }

    /// At least 128, and more where they are short: random endings make a short episode's return vary widely.
    pub fn enough(data: &Dataset, steps: Option<usize>) -> Self {
        Self::of_the_baseline(data, &enough, steps)
    }

    fn of_the_baseline(data: &Dataset, count: Counting, steps: Option<usize>) -> Self {
        let mut trials = Self::starting(&data.baseline_logs(), count, steps, &|row| data.is_settled(row));
        trials.logged.limits = data.logged_limits();
        trials
    }

    /// By default the full length, `steps`, is found from the logs.
    pub fn new(logs: &Logs, count: usize, steps: Option<usize>) -> Self {
        Self::starting(logs, &|_| count, steps, &|_| true)
    }

    fn starting(
        logs: &Logs,
        count: Counting,
        steps: Option<usize>,
        can_start: &dyn Fn(usize) -> bool,
    ) -> Self {
        let steps = steps.unwrap_or_else(|| full_length(logs));
        let mut stretches = Vec::new();
        for episode in logs.episodes() {
            let mut end = episode.start;
            while let Some(start) = (end..episode.end).find(|&row| can_start(row)) {
                end = episode.end.min(start + steps);
                stretches.push(start..end);
            }
        }
        let mean_steps = stats::mean(stretches.iter().map(|rows| rows.len() as f64));
        let count = count(steps);
        let trial = |i: usize| {
            let rows: Range<usize> = stretches[(2 * i + 1) * stretches.len() / (2 * count)].clone();
            Trial {
                steps: if logs.is_terminal(rows.end - 1) { steps } else { rows.len() },
                charged_steps: rows.len().max(mean_steps as usize),
                logged_return: logs.total_reward(rows.clone()),
                rows,
            }
        };
        let absolute: f64 = logs.rewards.iter().map(|reward| f64::from(reward.abs())).sum();
        let logged_returns: Vec<f64> = stretches.iter().map(|rows| logs.total_reward(rows.clone())).collect();
        let logged = Logged {
            mean_return: stats::mean(logged_returns.iter().copied()),
            stretches: stretches.len(),
            scale: absolute / stretches.len() as f64,
            limits: Vec::new(),
            mean_steps,
            steps,
        };
        Self { each: (0..count).map(trial).collect(), logged, logged_returns }
    }

    /// The steps of each, in a plant that is a model.
    pub fn play(
        &self,
        plant: &mut dyn Plant,
        controller: &dyn Controller,
        data: &Dataset,
        seed: Seed,
    ) -> Vec<Steps> {
        run(plant, controller, &Rules::of(data), Trial::episodes(&self.each, data), seed)
            .expect("a model always answers")
    }

    /// Sums up a return for each trial, where trial `i` was played in member `i % members`. The logged
    /// return is a control variate: it takes out the luck of having drawn easy or short stretches.
    pub fn compare(&self, returns: &[f64], members: usize) -> Comparison {
        let (own, of_the_logs) = self.compare_given_the_logs(returns, members);
        Comparison { margin: own.margin.hypot(of_the_logs), ..own }
    }

    /// The same where the logs' mean return is taken as it was, and the margin that its own uncertainty would add.
    pub(super) fn compare_given_the_logs(&self, returns: &[f64], members: usize) -> (Comparison, f64) {
        let logged: Vec<f64> = self.each.iter().map(|trial| trial.logged_return).collect();
        let slope = slope(&logged, returns).clamp(0.0, 1.0);
        let overall = self.logged.mean_return;
        let adjusted: Vec<f64> =
            returns.iter().zip(&logged).map(|(own, logged)| own - slope * (logged - overall)).collect();

        let members = members.min(adjusted.len());
        let of_member = |member| stats::mean(adjusted.iter().copied().skip(member).step_by(members));
        let by_member: Vec<f64> = (0..members).map(of_member).collect();
        // Trials that share a stretch are not independent.
        let of_the_judge =
            margin(&by_member, members).max(margin(&adjusted, adjusted.len().min(self.logged.stretches)));
        let of_the_logs = (1.0 - slope) * margin(&self.logged_returns, self.logged.stretches);
        // The adjustment must not credit a policy with more than its best episode earned.
        let [least, most] = [f64::min, f64::max].map(|pick| returns.iter().copied().fold(f64::NAN, pick));
        (Comparison { mean: stats::mean(adjusted).max(least).min(most), margin: of_the_judge }, of_the_logs)
    }
}

fn full_length(logs: &Logs) -> usize {
    let episodes = logs.episodes();
    let longest = episodes.iter().map(Range::len).max().expect("the logs have steps");
    if longest > LONGEST || episodes.len() < Trials::FEWEST {
        return (logs.steps() / STRETCHES).clamp(SHORTEST, LONGEST).min(longest);
    }
    let was_cut = episodes.iter().any(|rows| rows.len() == longest && !logs.is_terminal(rows.end - 1));
    if was_cut { longest } else { LONGEST }
}

/// The least-squares slope of `y` on `x`, or 0 where `x` is constant.
pub fn slope(x: &[f64], y: &[f64]) -> f64 {
    let centre = stats::mean(x.iter().copied());
    let variance = stats::deviation(x).powi(2);
    let covariance = stats::mean(x.iter().zip(y).map(|(x, y)| (x - centre) * y));
    if variance > 1e-12 * centre * centre { covariance / variance } else { 0.0 }
}

/// Half the width of Student's 95% interval for the mean of values, of which `count` are independent.
pub fn margin(values: &[f64], count: usize) -> f64 {
    let freedom = (count as f64 - 1.0).max(1.0);
    let student = StudentsT::new(0.0, 1.0, freedom).expect("there is a degree of freedom");
    student.inverse_cdf(0.975) * stats::deviation(values) / freedom.sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_base::arrays::Matrix;

    /// Episodes that are each given by their steps, the reward of each step, and whether they end in a terminal one.
    fn logs(episodes: impl IntoIterator<Item = (usize, f32, bool)>) -> Logs {
        let column = |rows| Matrix::new(vec![0.0; rows], 1);
        let episode = |(steps, reward, terminal)| {
            Logs::episode(&column(steps + 1), column(steps), vec![reward; steps], terminal)
        };
        Logs::join(episodes.into_iter().map(episode).collect())
    }

    #[test]
    fn an_episode_is_as_long_as_the_logs_show_that_it_can_be() {
        assert_eq!(full_length(&logs([(200, 1.0, false); 12])), 200);
        assert_eq!(full_length(&logs([(20, 1.0, true); 12])), 1000);
        assert_eq!(full_length(&logs([[(20, 1.0, true), (300, 1.0, false)]; 6].concat())), 300);
        assert_eq!(full_length(&logs([(6000, 1.0, false)])), 200);
    }

    #[test]
    fn a_stretch_waits_for_a_step_that_it_can_start_at() {
        let trials =
            Trials::starting(&logs([(30, 1.0, false)]), &|_| 3, Some(10), &|row| !(9..14).contains(&row));
        assert_eq!(
            trials.each.iter().map(|trial| trial.rows.clone()).collect::<Vec<_>>(),
            [0..10, 14..24, 24..30]
        );
    }

    #[test]
    fn short_episodes_are_played_more_often() {
        assert_eq!([1, 30, 100, 200, 1000].map(enough), [2048, 1024, 256, 128, 128]);
    }

    #[test]
    fn a_stopped_episode_is_charged_for_as_long_as_logged_ones_last() {
        let charged = |episodes: [(usize, f32, bool); 2]| {
            Vec::from_iter(
                Trials::new(&logs(episodes), 2, Some(100)).each.iter().map(|own| own.charged_steps),
            )
        };
        assert_eq!(charged([(10, -1.0, true), (30, -1.0, true)]), [20, 30]);
        assert_eq!(charged([(100, -1.0, false); 2]), [100, 100]);
    }

    #[test]
    fn the_margin_is_students() {
        // The sample deviation is 1.291, and t at 97.5% with three degrees of freedom is 3.182.
        assert!((margin(&[1.0, 2.0, 3.0, 4.0], 4) - 3.182 * 1.291 / 2.0).abs() < 1e-3);
    }

    #[test]
    fn a_steady_gain_is_found_exactly_however_much_the_logged_stretches_differ() {
        let trials = Trials::new(&logs((0..50).map(|i| (10, (i * i) as f32, false))), 8, None);
        let returns: Vec<f64> = trials.each.iter().map(|trial| trial.logged_return + 7.0).collect();
        let Comparison { mean, margin } = trials.compare(&returns, 4);
        assert!((mean - trials.logged.mean_return - 7.0).abs() < 1e-6 && margin < 1e-6);
    }
}
