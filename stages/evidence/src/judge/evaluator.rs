//! Playing a controller's whole episodes in the judge, and summing them up.

use super::envelope::Tally;
use super::exclusions::Exclusions;
use super::plant::Calibrated;
use super::{Assessment, Judge, JudgedEpisode, Trial, Trials, spread};
use gelato_base::arrays::stats;
use gelato_base::sampling::Seed;
use gelato_control::{Controller, Dataset, End, Sampled, Steps, ask, imitated_rows};

/// Where disturbances change, a column may change faster than it did in the logs on this share of the steps.
const QUICK_CHANGES: f64 = 0.01;
/// An episode that is stopped earns this quantile of the logged rewards from then on, or 0 if that is less.
const POOR_REWARD: f64 = 0.05;
/// A controller's actions are compared with those of the best episodes, which hold this share of the steps, on at
/// most this many of them.
const BEST: (f64, usize) = (0.4, 10_000);

pub struct Evaluator<'a> {
    judge: Calibrated<'a>,
    data: &'a Dataset,
    pub trials: Trials,
    poor_reward: f64,
    seed: Seed,
}

/// The steps of an episode that were believed, and whether it was then stopped.
fn believed(steps: &Steps) -> (usize, bool) {
    let stopped = steps.ends.last() == Some(&End::Broken);
    (steps.count() - usize::from(stopped), stopped)
}

impl<'a> Evaluator<'a> {
    pub fn new(judge: &'a Judge, data: &'a Dataset, trials: Trials, seed: Seed) -> Self {
        let poor_reward = stats::quantile(data.logs.rewards.iter().copied(), POOR_REWARD).unwrap_or(0.0);
        Self {
            judge: Calibrated::new(judge, data, seed),
            poor_reward: poor_reward.min(0.0).into(),
            data,
            trials,
            seed,
        }
    }

    /// The return of a controller whose every episode is stopped at once.
    pub fn least_return(&self) -> f64 {
        self.poor_reward * stats::mean(self.trials.each.iter().map(|trial| trial.steps as f64))
    }

    fn play(&self, controller: &dyn Controller) -> (Vec<Steps>, Vec<Tally>) {
        let mut plant = self.judge.plant(&self.trials.episodes(self.data));
        (self.trials.play(&mut plant, controller, self.data, self.seed), plant.tallies)
    }

    /// The steps of each trial, without one on which it was stopped.
    pub fn episodes(&self, controller: &dyn Controller) -> Vec<Steps> {
        let kept = |all: Steps| {
            let mut steps = Steps::none(all.now.cols(), all.actions.cols());
            (0..believed(&all).0).for_each(|i| steps.push(&all, i));
            steps
        };
        self.play(controller).0.into_iter().map(kept).collect()
    }

    /// With `sampled`, the controller acts with its own noise.
    pub fn assess(&self, controller: &dyn Controller, sampled: bool) -> Assessment {
        let (data, envelope, members) = (self.data, &self.judge.envelope, self.judge.judge.about.members);
        let (played, tallies) = if sampled { self.play(&Sampled(controller)) } else { self.play(controller) };
        let exclusions = Exclusions::of(&data.logs.actions);
        let mut pairs = exclusions.tally();
        let sum_up = |(number, (trial, all)): (usize, (&Trial, &Steps))| {
            let (steps, stopped) = believed(all);
            let unplayed = if stopped { self.poor_reward * (trial.steps - steps) as f64 } else { 0.0 };
            all.actions.iter().take(steps).for_each(|action| exclusions.count(action, &mut pairs));
            let limits = data.goal.limits.iter();
            JudgedEpisode {
                first_step: trial.rows.start,
                logged_return: trial.logged_return,
                member: number % members,
                judged_return: all.rewards[..steps].iter().sum::<f64>() + unplayed,
                violations: limits
                    .map(|own| all.iter().take(steps).filter(|&step| own.is_broken(step)).count())
                    .collect(),
                steps,
                stopped,
            }
        };
        let episodes: Vec<JudgedEpisode> =
            self.trials.each.iter().zip(&played).enumerate().map(sum_up).collect();

        let taken: usize = episodes.iter().map(|own| own.steps).sum();
        let worst = |counts: &dyn Fn(&JudgedEpisode) -> bool| {
            let counted =
                episodes.iter().zip(&tallies).filter(|(own, _)| counts(own)).map(|(_, tally)| tally);
            let spared = if self.judge.is_disturbed { QUICK_CHANGES } else { 0.0 };
            envelope.worst(
                &counted.fold(envelope.tally(), Tally::plus),
                played.iter().map(Steps::count).sum(),
                spared,
            )
        };
        let rate = |limit: usize| {
            episodes.iter().map(|own| own.violations[limit]).sum::<usize>() as f64 / taken.max(1) as f64
        };
        Assessment {
            logged: self.trials.logged.clone(),
            returns: self
                .trials
                .compare(&Vec::from_iter(episodes.iter().map(|own| own.judged_return)), members),
            stopped: stats::mean(episodes.iter().map(|own| own.stopped)),
            excursion: worst(&|_| true),
            unseen_pair: exclusions.worst(&pairs, taken as u32),
            unpunished_share: worst(&|own| !own.stopped).map_or(0.0, |excursion| excursion.share),
            departure: self.departure(controller),
            violation_rates: (0..data.goal.limits.len()).map(rate).collect(),
            has_built_in_limits: data.is_limited_by(controller.controls()),
            episodes,
        }
    }

    fn departure(&self, controller: &dyn Controller) -> f64 {
        let (data, is_best) = (self.data, imitated_rows(self.data, BEST.0));
        let best = spread(&data.rows(|row| is_best[row]), BEST.1);
        let (own, logged) =
            (data.about.actions.unclipped(ask(controller, &data.logs, &best)), data.actions(&best));
        stats::mean(own.values().iter().zip(logged.values()).map(|(own, logged)| (own - logged).powi(2)))
    }
}
