//! The judge as the plant of a closed loop. Each episode is played in one member, and is broken off where the judge is
//! out of its depth.

use super::envelope::{Envelope, Tally};
use super::{Judge, Prediction, mean_outcome, outcomes, split, spread};
use anyhow::Result;
use gelato_base::arrays::{Matrix, stats};
use gelato_base::sampling::Seed;
use gelato_control::goal::Step;
use gelato_control::{Dataset, End, Episode, Moment, Outcome, Plant, RewardRanges};
use gelato_logs::column_means;
use gelato_nn::Lists;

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
/// Replayed errors are cut to this many of their predicted deviations.
const LARGEST_NOISE: f32 = 4.0;

/// A judge, with all that it needs to know of its logs to play episodes.
pub struct Calibrated<'a> {
    pub judge: &'a Judge,
    /// That which models are given.
    data: &'a Dataset,
    pub envelope: Envelope,
    /// Whether any replayed column changes within an episode.
    pub is_disturbed: bool,
    /// That of imagined steps, in units of their predicted deviations.
    noise: Matrix,
    /// How much the members disagree on a mean held-out step, and the most that they may on an imagined one.
    usual_disagreement: f64,
    most_disagreement: f32,
    logged_readings: Lists,
    /// The furthest that a reading may lie from those.
    furthest: f32,
    reward_ranges: RewardRanges,
}

impl<'a> Calibrated<'a> {
    pub fn new(judge: &'a Judge, data: &'a Dataset, seed: Seed) -> Self {
        let (data, replayed) = (data.modelled(), data.replayed());
        let (training, held_out) = split(data);
        let held_out = spread(&held_out, HELD_OUT);
        let predictions = judge.predict_logged(data, &held_out);
        let truth = judge.about.outcomes.apply(outcomes(data, &held_out));
        let logged = |rows: &[usize]| readings(data, &data.logs.observations.select(rows.iter().copied()));
        let known = logged(&spread(&training, NEIGHBOURS));
        let logged_readings = Lists::inverted(&known, known.rows().isqrt(), 3, seed);
        let disagreements = disagreements(&predictions, replayed);
        let distance = distances(&logged_readings, &logged(&held_out)).into_iter().fold(0.0, f32::max);
        let changes = |Step { now, next, .. }: Step| replayed.iter().any(|&col| now[col] != next[col]);
        Self {
            is_disturbed: !replayed.is_empty()
                && (0..data.logs.steps()).any(|row| changes(data.logs.step(row))),
            envelope: Envelope::new(data, &judge.about.errors),
            noise: noise(&predictions, &truth),
            usual_disagreement: stats::mean(disagreements.iter().copied()),
            most_disagreement: DISAGREEMENT_ALLOWED * disagreements.into_iter().fold(0.0, f32::max),
            furthest: NEAR.max(DISTANCE_ALLOWED * distance),
            reward_ranges: RewardRanges::of(&data.logs, |row| data.logs.rewards[row]),
            logged_readings,
            judge,
            data,
        }
    }

    /// The plant of these episodes, which are numbered from 0.
    pub fn plant(&self, episodes: &[Episode]) -> JudgePlant<'_> {
        JudgePlant {
            calibrated: self,
            first: episodes.iter().map(|episode| episode.observation.clone()).collect(),
            away: vec![0; episodes.len()],
            believed: (0, 0.0),
            tallies: vec![self.envelope.tally(); episodes.len()],
        }
    }
}

/// Each list has an item for each episode.
pub struct JudgePlant<'a> {
    calibrated: &'a Calibrated<'a>,
    first: Vec<Vec<f32>>,
    /// The steps in a row for which the members have disagreed on it, or it has lain too far from the logs.
    away: Vec<usize>,
    /// The steps that were believed, in all episodes, and the sum of the members' disagreement on them.
    believed: (usize, f64),
    /// Its steps past the envelope, by the members' mean prediction, which has no noise.
    pub tallies: Vec<Tally>,
}

impl JudgePlant<'_> {
    pub fn members(&self) -> usize {
        self.calibrated.judge.about.members
    }

    /// How much the members have disagreed, as a multiple of how much they do on held-out steps.
    pub fn disagreement(&self) -> f64 {
        let (steps, sum) = self.believed;
        sum / (steps as f64 * self.calibrated.usual_disagreement).max(f64::MIN_POSITIVE)
    }

    /// Counts what the envelope bounds, of a step with this outcome. Logs need not show where an episode's last step
    /// leads, so its first state stands in for that.
    fn count(&mut self, episode: &Episode, is_last: bool, outcome: &[f32], action: &[f32]) {
        let (Calibrated { envelope, data, .. }, mut outcome) = (self.calibrated, outcome.to_vec());
        data.replayed().iter().for_each(|&col| outcome[col] = 0.0);
        let next = (0..outcome.len() - 1).map(|col| match is_last {
            true => self.first[episode.number][col],
            false => envelope.saturate(col, episode.observation[col] + outcome[col]),
        });
        let quantities: Vec<f32> =
            next.chain(outcome.iter().copied()).chain(action.iter().copied()).collect();
        envelope.count(&quantities, &mut self.tallies[episode.number]);
    }

    /// Whether an episode is still to be believed, on a step with this disagreement and this distance from the logs.
    fn trusts(&mut self, number: usize, disagreement: f32, distance: f32) -> bool {
        let Calibrated { most_disagreement, furthest, is_disturbed, .. } = *self.calibrated;
        let is_within =
            |times: f32| disagreement <= times * most_disagreement && distance <= times * furthest;
        self.away[number] = if is_within(1.0) { 0 } else { self.away[number] + 1 };
        self.away[number] <= if is_disturbed { PASSING_STEPS } else { 0 } && is_within(PASSING)
    }
}

impl Plant for JudgePlant<'_> {
    fn step(&mut self, now: &mut Moment, actions: &Matrix) -> Result<Outcome> {
        let Calibrated { judge, data, envelope, noise, logged_readings, reward_ranges, .. } = self.calibrated;
        let (scale, reading) = (&judge.about.outcomes, data.reading_dim());
        let predictions = judge.predict(data, &now.observations, actions);
        let expected = scale.undo(mean_outcome(&predictions));
        let disagreements = disagreements(&predictions, data.replayed());
        let distances = distances(logged_readings, &readings(data, &now.observations));

        let mut all = Outcome::of_readings(Matrix::empty(reading));
        for (i, episode) in now.episodes.iter().enumerate() {
            let Prediction { mean, std, ending } = &predictions[episode.number % predictions.len()];
            let (mean, std, ends) = (mean.row(i), std.row(i), now.ends(i, ending[i]));
            let is_last = ends || episode.steps_left == 1;
            self.count(episode, is_last || ending[i] > 0.5, expected.row(i), actions.row(i));
            let trusted = self.trusts(episode.number, disagreements[i], distances[i]);
            if trusted {
                self.believed = (self.believed.0 + 1, self.believed.1 + f64::from(disagreements[i]));
            }

            let noise = (trusted && !is_last).then(|| noise.row(now.stream.below(noise.rows())));
            let change = |col: usize| mean[col] + noise.map_or(0.0, |x| std[col] * x[col]);
            let moved =
                |col: usize| episode.observation[col] + scale.mean[col] + scale.std[col] * change(col);
            all.readings.push(&Vec::from_iter((0..reading).map(|col| envelope.saturate(col, moved(col)))));
            let reward = reward_ranges.given(
                ends,
                scale.mean[reading] + scale.std[reading] * mean[reading],
                ending[i],
            );
            all.rewards.push(reward);
            all.ends.push(match (trusted && reward.is_finite(), ends) {
                (false, _) => End::Broken,
                (true, true) => End::Terminal,
                (true, false) => End::GoesOn,
            });
        }
        Ok(all)
    }
}

/// Held-out errors in units of their predicted deviations, shrunk to the part that is the plant's own noise.
///
/// The rest is the judge's misfit, which its mean already has, and which would trip a steady controller if it were
/// added again. A member's own misfit shows in how the members differ, and they are taken to share as much again.
fn noise(predictions: &[Prediction], truth: &Matrix) -> Matrix {
    let gaps_to = |other: &Matrix| {
        let of_step = |i: usize| {
            let Prediction { mean, std, .. } = &predictions[i % predictions.len()];
            let gap = |col: usize| (other.row(i)[col] - mean.row(i)[col]) / std.row(i)[col];
            Vec::from_iter((0..other.cols()).map(|col| gap(col).clamp(-LARGEST_NOISE, LARGEST_NOISE)))
        };
        Matrix::from_rows(other.cols(), (0..other.rows()).map(of_step))
    };
    let (errors, members) = (gaps_to(truth), predictions.len() as f64);
    let [whole, own] = [errors.clone(), gaps_to(&mean_outcome(predictions))]
        .map(|gaps| column_means(&gaps.map(|_, x| x * x)));
    let misfit = |col: usize| 2.0 * own[col] * members / (members - 1.0);
    errors.map(|col, error| error * (1.0 - misfit(col) / whole[col]).max(0.0).sqrt() as f32)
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
    let (states, reading) =
        (data.about.standardiser.apply(observations.columns(0..data.obs_dim())), data.reading_dim());
    Matrix::from_rows(reading, states.iter().map(|state| &state[..reading]))
}

/// How far each query lies from the nearest of `known`. One that is not a number is infinitely far.
fn distances(known: &Lists, queries: &Matrix) -> Vec<f32> {
    let found = known.search(queries, 1);
    found.iter().map(|found| found.first().map_or(f32::INFINITY, |nearest| nearest.distance.sqrt())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_noise_is_the_plants_own_and_none_of_the_judges_misfit() {
        // The columns' true noise. Each member errs by 0.5 alone, and by 0.5 with all the others.
        const NOISE: [f32; 3] = [0.0, 0.5, 1.0];
        let mut stream = Seed::new(0).stream("errors", 0);
        let shared = stream.normals(40_000, 3).map(|_, x| 0.5 * x);
        let member = |_| {
            let own = stream.normals(shared.rows(), 3);
            let mean =
                Vec::from_iter(shared.values().iter().zip(own.values()).map(|(all, own)| all + 0.5 * own));
            Prediction { mean: Matrix::new(mean, 3), std: own.map(|_, _| 2.0), ending: Vec::new() }
        };
        let predictions = Vec::from_iter((0..4).map(member));
        let truth = stream.normals(shared.rows(), 3).map(|col, x| NOISE[col] * x);
        let variances = column_means(&noise(&predictions, &truth).map(|_, x| (2.0 * x).powi(2)));
        for (found, noise) in variances.into_iter().zip(NOISE) {
            assert!((found as f32 - noise * noise).abs() < 0.03, "{found} is not the square of {noise}");
        }
    }
}
