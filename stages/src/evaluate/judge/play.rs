//! Playing a policy's whole episodes in the judge.

use super::envelope::{Envelope, Excursion, Tally};
use super::exclusions::{Exclusions, UnseenPair};
use super::trials::{Comparison, Trial, Trials};
use super::{Judge, Prediction, mean_outcome, outcomes, split, spread};
use crate::arrays::{Matrix, stats};
use crate::data::goal::Step;
use crate::data::{Dataset, imitated_rows};
use crate::geometry::Lists;
use crate::imagine::RewardRanges;
use crate::policy::Policy;
use crate::sampling::Seed;

/// The most held-out steps that noise and limits are taken from.
const HELD_OUT: usize = 10_000;
/// The most logged readings that an imagined one is compared with.
const NEIGHBOURS: usize = 20_000;
/// An episode is stopped once the members disagree this many times as much as on any held-out step, or once it
/// lies this many times as far from the logs. At 1, long episodes of the logged behaviour itself are often stopped.
const DISAGREEMENT_ALLOWED: f32 = 3.0;
const DISTANCE_ALLOWED: f32 = 1.5;
/// Within this many standard deviations of a logged reading, an episode has never left the logs.
const NEAR: f32 = 0.5;
/// Where disturbances change, an episode may go this many times further still on both counts, for this many steps in a
/// row. A quicker controller than the logged one passes through such states after each change of setpoint.
const PASSING: f32 = 3.0;
const PASSING_STEPS: usize = 10;
/// On this share of its steps, a column may then also change faster than it did in the logs.
const QUICK_CHANGES: f64 = 0.01;
/// A column is a setting from outside, such as a setpoint, if it keeps its value on this share of the steps
/// and the judge cannot foresee its changes.
const MOSTLY_HELD: f64 = 0.8;
/// An episode that is stopped earns this quantile of the logged rewards from then on, or 0 if that is less.
const POOR_REWARD: f64 = 0.05;
/// Replayed errors are cut to this many of their predicted deviations.
const LARGEST_NOISE: f32 = 4.0;
/// A policy's actions are compared with those of the best episodes, which hold this share of the steps.
const BEST: f64 = 0.4;

/// A judge, with all that it needs to know of its logs to play episodes.
pub struct Court<'a> {
    judge: &'a Judge,
    data: &'a Dataset,
    pub trials: Trials,
    envelope: Envelope,
    exclusions: Exclusions,
    /// The columns that are replayed from the logs, and not predicted.
    pub replayed: Vec<usize>,
    /// Whether any of those changes within an episode.
    is_disturbed: bool,
    /// Held-out errors, in units of their predicted deviations. They are the noise of imagined steps.
    noise: Matrix,
    /// The most that the members may disagree on a step.
    most_disagreement: f32,
    logged_readings: Lists,
    /// The furthest that a reading may lie from those.
    furthest: f32,
    reward_ranges: RewardRanges,
    poor_reward: f64,
    /// Steps of the best episodes.
    best: Vec<usize>,
    seed: Seed,
}

/// How a policy did.
#[derive(Clone, Debug)]
pub struct Played {
    pub returns: Comparison,
    /// The share of its episodes that were stopped, as the members disagreed or it left the logs.
    pub stopped: f64,
    pub excursion: Option<Excursion>,
    pub unseen_pair: Option<UnseenPair>,
    /// The largest share of its steps that lie past one edge in episodes that were not stopped.
    pub unpunished_share: f64,
    /// The mean square gap between its actions and those of the best logged episodes.
    pub departure: f64,
    /// For each limit, the share of its steps that break it.
    pub violation_rates: Vec<f64>,
    /// It is false for a policy from elsewhere, which can break any limit.
    pub has_built_in_limits: bool,
}

/// An episode that is still going.
struct Lane<'a> {
    number: usize,
    trial: &'a Trial,
    observation: Vec<f32>,
    /// The steps in a row for which the members have disagreed on it, or it has lain too far from the logs.
    away: usize,
}

impl<'a> Lane<'a> {
    fn start(number: usize, trial: &'a Trial, data: &Dataset) -> Self {
        Self { number, trial, observation: data.logs.observations.row(trial.rows.start).to_vec(), away: 0 }
    }
}

impl<'a> Court<'a> {
    pub fn new(judge: &'a Judge, data: &'a Dataset, trials: Trials, seed: Seed) -> Self {
        let modelled = data.modelled();
        let (training, held_out) = split(modelled);
        let held_out = spread(&held_out, HELD_OUT);
        let predictions = judge.predict_logged(modelled, &held_out);
        let truth = judge.about.outcomes.apply(outcomes(modelled, &held_out));
        let replayed = held_columns(judge, modelled, &held_out);

        let noise = (0..held_out.len()).map(|i| {
            let Prediction { mean, std, .. } = &predictions[i % predictions.len()];
            let error = |col: usize| (truth.row(i)[col] - mean.row(i)[col]) / std.row(i)[col];
            (0..truth.cols()).map(|col| error(col).clamp(-LARGEST_NOISE, LARGEST_NOISE)).collect::<Vec<_>>()
        });
        let logged =
            |rows: &[usize]| readings(data, &modelled.logs.observations.select(rows.iter().copied()));
        let known = logged(&spread(&training, NEIGHBOURS));
        let logged_readings = Lists::inverted(&known, known.rows().isqrt(), 3, seed);
        let disagreement = disagreements(&predictions, &replayed).into_iter().fold(0.0, f32::max);
        let distance = distances(&logged_readings, &logged(&held_out)).into_iter().fold(0.0, f32::max);
        let poor_reward = stats::quantile(data.logs.rewards.iter().copied(), POOR_REWARD).unwrap_or(0.0);
        let is_best = imitated_rows(data, BEST);
        let changes = |row: usize| {
            let Step { now, next, .. } = modelled.logs.step(row);
            replayed.iter().any(|&col| now[col] != next[col])
        };
        Self {
            is_disturbed: (0..modelled.logs.steps()).any(changes),
            envelope: Envelope::new(modelled, judge),
            exclusions: Exclusions::of(&data.logs.actions),
            noise: Matrix::from_rows(truth.cols(), noise),
            most_disagreement: DISAGREEMENT_ALLOWED * disagreement,
            furthest: NEAR.max(DISTANCE_ALLOWED * distance),
            reward_ranges: RewardRanges::of(&modelled.logs, |row| modelled.logs.rewards[row]),
            poor_reward: poor_reward.min(0.0).into(),
            best: spread(&data.rows(|row| is_best[row]), HELD_OUT),
            logged_readings,
            replayed,
            trials,
            judge,
            data,
            seed,
        }
    }

    /// The return of a policy whose every episode is stopped at once.
    pub fn least_return(&self) -> f64 {
        self.poor_reward * stats::mean(self.trials.each.iter().map(|trial| trial.steps as f64))
    }

    /// Plays each trial inside one member, with the policy's mean actions or with `sampled` ones. The envelope
    /// is measured on the members' mean prediction, which has no noise.
    pub fn play(&self, policy: &Policy, sampled: bool) -> Played {
        self.watch(policy, sampled, &mut |_, _| {})
    }

    /// The same, showing each step to `watcher` with the number of its trial.
    pub fn watch(&self, policy: &Policy, sampled: bool, watcher: &mut dyn FnMut(usize, Step)) -> Played {
        let (data, members) = (self.data, self.judge.members.len());
        let start = |(number, trial)| Lane::start(number, trial, data);
        let mut lanes: Vec<Lane> = self.trials.each.iter().enumerate().map(start).collect();
        let mut returns = vec![0.0; lanes.len()];
        let mut tallies = vec![self.envelope.tally(); lanes.len()];
        let (mut steps, mut stopped) = (0, vec![false; lanes.len()]);
        let (mut taken, mut violations) = (0u32, vec![0; data.goal.limits.len()]);
        let mut pairs = self.exclusions.tally();
        let (passing_steps, spared) =
            if self.is_disturbed { (PASSING_STEPS, QUICK_CHANGES) } else { (0, 0.0) };

        for t in 0..self.trials.steps {
            if lanes.is_empty() {
                break;
            }
            let (mut stream, luck) = (self.seed.stream("step", t), self.seed.child("endings", t));
            let observations = Matrix::from_rows(data.obs_dim(), lanes.iter().map(|lane| &lane.observation));
            let noise = sampled.then(|| stream.normals(lanes.len(), data.action_dim()));
            let actions = policy.act(&observations, noise.as_ref());
            let predictions = self.judge.predict(data.modelled(), &observations, &actions);
            let expected = self.judge.about.outcomes.undo(mean_outcome(&predictions));
            let disagreements = disagreements(&predictions, &self.replayed);
            let distances = distances(&self.logged_readings, &readings(data, &observations));

            let mut going_on = Vec::new();
            for (i, mut lane) in lanes.into_iter().enumerate() {
                let own = &predictions[lane.number % members];
                // Every policy has the same luck in a trial.
                let ends = luck.stream("trial", lane.number).happens(own.ending[i]);
                let is_last = ends || own.ending[i] > 0.5 || t + 1 == lane.trial.steps;
                self.envelope.count(
                    &self.quantities(&lane, is_last, expected.row(i), actions.row(i)),
                    &mut tallies[lane.number],
                );
                steps += 1;
                let is_within = |times: f32| {
                    disagreements[i] <= times * self.most_disagreement
                        && distances[i] <= times * self.furthest
                };
                lane.away = if is_within(1.0) { 0 } else { lane.away + 1 };
                let trusted = lane.away <= passing_steps && is_within(PASSING);
                let goes_on = trusted && !ends && t + 1 < lane.trial.steps;
                let noise = goes_on.then(|| self.noise.row(stream.below(self.noise.rows())));
                let change =
                    |col: usize| own.mean.row(i)[col] + noise.map_or(0.0, |x| own.std.row(i)[col] * x[col]);
                let next = self.arrival(&lane, t, &change, actions.row(i));
                let step = Step { now: &lane.observation, action: actions.row(i), next: &next };
                let reward = self.reward(step, own.mean.row(i), ends, own.ending[i]);
                if !trusted || !reward.is_finite() {
                    returns[lane.number] += self.poor_reward * (lane.trial.steps - t) as f64;
                    stopped[lane.number] = true;
                    continue;
                }
                returns[lane.number] += reward;
                taken += 1;
                self.exclusions.count(step.action, &mut pairs);
                for (count, limit) in violations.iter_mut().zip(&data.goal.limits) {
                    *count += u32::from(limit.is_broken(step));
                }
                watcher(lane.number, step);
                if goes_on {
                    lane.observation = next;
                    going_on.push(lane);
                }
            }
            lanes = going_on;
        }
        let worst = |counts: &dyn Fn(usize) -> bool| {
            let counted = (0..tallies.len()).filter(|&lane| counts(lane)).map(|lane| &tallies[lane]);
            self.envelope.worst(&counted.fold(self.envelope.tally(), Tally::plus), steps, spared)
        };
        Played {
            returns: self.trials.compare(&returns, members),
            excursion: worst(&|_| true),
            unseen_pair: self.exclusions.worst(&pairs, taken),
            unpunished_share: worst(&|lane| !stopped[lane]).map_or(0.0, |excursion| excursion.share),
            departure: self.departure(policy),
            has_built_in_limits: policy.has_built_in_limits(data),
            violation_rates: violations
                .into_iter()
                .map(|count| f64::from(count) / f64::from(taken.max(1)))
                .collect(),
            stopped: stats::mean(stopped),
        }
    }

    /// That of the goal's formula, or else that in a member's standardised outcome, given whether the step `ended`.
    fn reward(&self, step: Step, outcome: &[f32], ended: bool, probability: f32) -> f64 {
        let (last, scale) = (self.data.reading_dim(), &self.judge.about.outcomes);
        match &self.data.goal.reward {
            Some(formula) => formula.on(step),
            None => {
                let expected = scale.mean[last] + scale.std[last] * outcome[last];
                self.reward_ranges.given(ended, expected, probability).into()
            }
        }
    }

    fn departure(&self, policy: &Policy) -> f64 {
        let observations = self.data.logs.observations.select(self.best.iter().copied());
        let own = self.data.about.actions.unclipped(policy.act(&observations, None));
        stats::mean(
            own.values()
                .iter()
                .zip(self.data.actions(&self.best).values())
                .map(|(own, logged)| (own - logged).powi(2)),
        )
    }

    /// What the envelope bounds, of a step with this outcome. Logs need not show where an episode's last step leads,
    /// so its first state stands in for that.
    fn quantities(&self, lane: &Lane, is_last: bool, outcome: &[f32], action: &[f32]) -> Vec<f32> {
        let mut outcome = outcome.to_vec();
        self.replayed.iter().for_each(|&col| outcome[col] = 0.0);
        let first = self.data.logs.observations.row(lane.trial.rows.start);
        let next = (0..outcome.len() - 1).map(|col| match is_last {
            true => first[col],
            false => self.envelope.saturate(col, lane.observation[col] + outcome[col]),
        });
        next.chain(outcome.iter().copied()).chain(action.iter().copied()).collect()
    }

    /// The observation after step `t`, given each column's standardised change.
    fn arrival(&self, lane: &Lane, t: usize, change: &dyn Fn(usize) -> f32, action: &[f32]) -> Vec<f32> {
        let (reading, scale) = (self.data.reading_dim(), &self.judge.about.outcomes);
        let now = &lane.observation;
        let moved = |col: usize| now[col] + scale.mean[col] + scale.std[col] * change(col);
        let mut next: Vec<f32> = (0..reading).map(|col| self.envelope.saturate(col, moved(col))).collect();
        let rows = &lane.trial.rows;
        let logged = self.data.logs.observations.row((rows.start + t + 1).min(rows.end - 1));
        self.replayed.iter().for_each(|&col| next[col] = logged[col]);
        self.data.next_observation(now, action, next)
    }
}

/// The columns that mostly keep their value, and whose changes the judge does not foresee. To the judge, an
/// exogenous one always keeps it.
fn held_columns(judge: &Judge, data: &Dataset, held_out: &[usize]) -> Vec<usize> {
    let (changes, residuals) = (outcomes(data, held_out), judge.residuals(data, held_out));
    let is_held = |&col: &usize| {
        let changed: Vec<usize> = (0..held_out.len()).filter(|&i| changes.row(i)[col] != 0.0).collect();
        let size =
            |of: &Matrix, unit: f32| changed.iter().map(|&i| (of.row(i)[col] * unit).powi(2)).sum::<f32>();
        let foreseen = size(&residuals, judge.about.outcomes.std[col]) < 0.5 * size(&changes, 1.0);
        !foreseen && changed.len() as f64 <= (1.0 - MOSTLY_HELD) * held_out.len() as f64
    };
    (0..data.reading_dim()).filter(is_held).collect()
}

/// For each step, the root mean square over the predicted outcomes of the members' standard deviation.
fn disagreements(predictions: &[Prediction], replayed: &[usize]) -> Vec<f32> {
    let centre = mean_outcome(predictions);
    let columns: Vec<usize> = (0..centre.cols()).filter(|col| !replayed.contains(col)).collect();
    let of_step = |i: usize| {
        let (centre, columns) = (centre.row(i), &columns);
        let squares = predictions
            .iter()
            .flat_map(|own| columns.iter().map(move |&col| (own.mean.row(i)[col] - centre[col]).powi(2)));
        stats::mean(squares).sqrt() as f32
    };
    (0..centre.rows()).map(of_step).collect()
}

/// The standardised readings of observations, without their history.
fn readings(data: &Dataset, observations: &Matrix) -> Matrix {
    let (states, reading) = (data.about.standardiser.apply(observations.clone()), data.reading_dim());
    Matrix::from_rows(reading, states.iter().map(|state| &state[..reading]))
}

/// How far each query lies from the nearest of `known`. One that is not a number is infinitely far.
fn distances(known: &Lists, queries: &Matrix) -> Vec<f32> {
    let found = known.search(queries, 1);
    found.iter().map(|found| found.first().map_or(f32::INFINITY, |nearest| nearest.distance.sqrt())).collect()
}
