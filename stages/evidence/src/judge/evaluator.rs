//! Playing a controller's whole episodes in the judge, and summing them up.

use super::envelope::Tally;
use super::exclusions::Exclusions;
use super::plant::{Calibrated, JudgePlant};
use super::{Assessment, Judge, JudgedEpisode, Robustness, Trial, Trials, spread};
use gelato_base::arrays::stats;
use gelato_base::sampling::Seed;
use gelato_control::goal::Limit;
use gelato_control::{Controller, Dataset, End, Sampled, Steps, ask, imitated_rows};

/// Where disturbances change, a column may change faster than it did in the logs on this share of the steps.
const QUICK_CHANGES: f64 = 0.01;
/// An episode that is stopped earns this quantile of the logged rewards from then on, or 0 if that is less.
const POOR_REWARD: f64 = 0.05;
/// A controller's actions are compared with those of the best episodes, which hold this share of the steps, on at
/// most this many of them.
const BEST: (f64, usize) = (0.4, 10_000);

pub struct Evaluator<'a> {
    pub(super) judge: Calibrated<'a>,
    pub(super) data: &'a Dataset,
    pub trials: Trials,
    pub(super) poor_reward: f64,
    pub(super) seed: Seed,
}

/// The steps of an episode that were believed, and whether it was then stopped.
pub(super) fn believed(steps: &Steps) -> (usize, bool) {
    let stopped = steps.ends.last() == Some(&End::Broken);
    (steps.count() - usize::from(stopped), stopped)
}

pub(super) fn believed_steps(all: &Steps) -> Steps {
    let mut steps = Steps::none(all.now.cols(), all.actions.cols());
    (0..believed(all).0).for_each(|i| steps.push(all, i));
    steps
}

/// What each step earns after an episode has been stopped.
pub(super) fn poor_reward(data: &Dataset) -> f64 {
    stats::quantile(data.logs.rewards.iter().copied(), POOR_REWARD).unwrap_or(0.0).min(0.0).into()
}

impl JudgedEpisode {
    pub(super) fn new(trial: &Trial, member: usize, all: &Steps, data: &Dataset, poor_reward: f64) -> Self {
        let (steps, stopped) = believed(all);
        let unplayed = if stopped { trial.charged_steps.min(trial.steps - steps) } else { 0 };
        let broken = |limit: &Limit| all.iter().take(steps).filter(|&step| limit.is_broken(step)).count();
        Self {
            first_step: trial.rows.start,
            logged_return: trial.logged_return,
            judged_return: all.rewards[..steps].iter().sum::<f64>() + poor_reward * unplayed as f64,
            violations: data.goal.limits.iter().map(broken).collect(),
            member,
            steps,
            stopped,
        }
    }
}

/// For each limit, the share of some episodes' steps that break it.
pub(super) fn violation_rates(episodes: &[JudgedEpisode]) -> Vec<f64> {
    let taken = episodes.iter().map(|own| own.steps).sum::<usize>().max(1);
    let rate =
        |limit: usize| episodes.iter().map(|own| own.violations[limit]).sum::<usize>() as f64 / taken as f64;
    (0..episodes[0].violations.len()).map(rate).collect()
}

impl<'a> Evaluator<'a> {
    pub fn new(judge: &'a Judge, data: &'a Dataset, trials: Trials, seed: Seed) -> Self {
        Self { judge: Calibrated::new(judge, data, seed), poor_reward: poor_reward(data), data, trials, seed }
    }

    /// The return of a controller whose every episode is stopped at once.
    pub fn least_return(&self) -> f64 {
        self.poor_reward
            * stats::mean(self.trials.each.iter().map(|trial| trial.charged_steps.min(trial.steps) as f64))
    }

    fn play(&self, controller: &dyn Controller) -> (Vec<Steps>, JudgePlant<'_>) {
        let mut plant = self.judge.plant(&Trial::episodes(&self.trials.each, self.data));
        (self.trials.play(&mut plant, controller, self.data, self.seed), plant)
    }

    /// The steps of each trial, without one on which it was stopped.
    pub fn episodes(&self, controller: &dyn Controller) -> Vec<Steps> {
        self.play(controller).0.iter().map(believed_steps).collect()
    }

    /// With `sampled`, the controller acts with its own noise.
    pub fn assess(&self, controller: &dyn Controller, sampled: bool) -> Assessment {
        let (data, envelope, members) = (self.data, &self.judge.envelope, self.judge.judge.about.members);
        let (played, plant) = if sampled { self.play(&Sampled(controller)) } else { self.play(controller) };
        let exclusions = Exclusions::of(&data.logs.actions);
        let mut pairs = exclusions.tally();
        let sum_up = |(number, (trial, all)): (usize, (&Trial, &Steps))| {
            let episode = JudgedEpisode::new(trial, number % members, all, data, self.poor_reward);
            all.actions.iter().take(episode.steps).for_each(|action| exclusions.count(action, &mut pairs));
            episode
        };
        let episodes: Vec<JudgedEpisode> =
            self.trials.each.iter().zip(&played).enumerate().map(sum_up).collect();

        let taken: usize = episodes.iter().map(|own| own.steps).sum();
        let tally = |counts: &dyn Fn(&JudgedEpisode) -> bool| {
            let counted = episodes.iter().zip(&plant.tallies).filter(|(own, _)| counts(own));
            counted.fold(envelope.tally(), |sum, (_, tally)| sum.plus(tally))
        };
        let spared = if self.judge.is_disturbed { QUICK_CHANGES } else { 0.0 };
        let worst = |tally: Tally| envelope.worst(&tally, played.iter().map(Steps::count).sum(), spared);
        let share = |tally: Tally| worst(tally).map_or(0.0, |excursion| excursion.share);
        let of_all = tally(&|_| true);
        Assessment {
            logged: self.trials.logged.clone(),
            returns: self
                .trials
                .compare(&Vec::from_iter(episodes.iter().map(|own| own.judged_return)), members),
            stopped: stats::mean(episodes.iter().map(|own| own.stopped)),
            excursion: worst(of_all.clone()),
            unseen_pair: exclusions.worst(&pairs, taken as u32),
            unpunished_share: share(tally(&|own| !own.stopped)),
            past_a_sharp_edge: share(envelope.at_sharp_edges(of_all)),
            disagreement: plant.disagreement(),
            departure: departure(controller, data),
            violation_rates: violation_rates(&episodes),
            has_built_in_limits: data.is_limited_by(controller.controls()),
            episodes,
            is_replayed: false,
            robustness: Robustness::default(),
            is_a_program: false,
        }
    }
}

pub(super) fn departure(controller: &dyn Controller, data: &Dataset) -> f64 {
    let is_best = imitated_rows(data, BEST.0);
    let best = spread(&data.rows(|row| is_best[row]), BEST.1);
    let (own, logged) =
        (data.about.actions.unclipped(ask(controller, &data.logs, &best)), data.actions(&best));
    stats::mean(own.values().iter().zip(logged.values()).map(|(own, logged)| (own - logged).powi(2)))
}
