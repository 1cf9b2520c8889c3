//! The numbers that a verdict rests on, and the intervals that follow from them.

use crate::judge::{Assessment, JudgedEpisode, margin, slope};
use gelato_base::arrays::stats;
use statrs::distribution::{ContinuousCDF, Normal};
use std::collections::BTreeMap;

/// The share of the truths that lie above the low end of an assessment's own interval.
const ASSESSED: f64 = 0.975;

gelato_base::settings! {
    pub struct Rule {
        /// The share of `better` verdicts that should be true. Every interval widens with it.
        confidence: f64 = 0.98 => between(0.5, 1).added_later();
        /// The error that a judge's networks share, as a share of the logs' absolute return. It grows as they disagree more than on the logs.
        network_error: f64 = 0.05 => within(0, 1).added_later();
        /// That of an identified plant.
        replay_error: f64 = 0.01 => within(0, 1).added_later();
        /// Its further error, as a share of the gain.
        gain_error: f64 = 0.1 => within(0, 1).added_later();
        /// There is little to gain if no interval reaches this share of that return above the logs.
        little_gain: f64 = 0.15 => within(0, 1).added_later();
        /// A judge of networks fails its check if it puts the clone this share of that return above the logs.
        agreement: f64 = 0.2 => at_least(0).added_later();
        /// The share of steps that may pass the envelope, or break a limit only under a stress.
        rare_steps: f64 = 0.002 => within(0, 1).added_later();
        /// The share that may open an unseen pair of actions. Candidates that break no limit more often come first.
        few_steps: f64 = 0.01 => within(0, 1).added_later();
        /// The share of its episodes that the judge may stop, beyond the clone's.
        stopped_episodes: f64 = 0.25 => within(0, 1).added_later();
        /// A candidate imitates the logs if it departs from their best episodes at most this many times as far as the clone.
        imitation_gap: f64 = 1.1 => at_least(0).added_later();
        /// The candidate that is [deployed now](operating.md#the-next-round). A `better` one must beat it too.
        incumbent: Option<String> = None;
    }
}

impl Rule {
    /// Whether a controller acts as the best logged episodes did. Only networks ask, and they have a `clone`.
    pub(super) fn imitates(&self, own: &Assessment, clone: Option<&Assessment>) -> bool {
        clone.is_some_and(|clone| own.departure <= self.imitation_gap * clone.departure)
    }

    /// The error that all of a judge's members may share, in a `gain` over returns of this absolute `scale`.
    pub(super) fn shared_error(&self, own: &Assessment, gain: f64, scale: f64) -> f64 {
        match own.is_replayed {
            true => self.replay_error * scale + self.gain_error * gain.abs(),
            false => self.network_error * own.disagreement.max(1.0) * scale,
        }
    }

    /// Half the width of an interval, from its `sampled` margin and the `shared` error.
    pub(super) fn margin(&self, sampled: f64, shared: f64) -> f64 {
        let quantile = |share| Normal::standard().inverse_cdf(share);
        (sampled + shared) * quantile(self.confidence) / quantile(ASSESSED)
    }

    /// The low end of the interval of one controller's gain over another, which played the same episodes.
    pub(super) fn least_gain_over(&self, own: &Assessment, other: &Assessment) -> f64 {
        let pairs = || own.episodes.iter().zip(&other.episodes);
        let means = |group: fn(&JudgedEpisode) -> usize| {
            means_by(pairs().map(|(own, other)| (group(own), own.judged_return - other.judged_return)))
        };
        let (by_stretch, by_member) = (means(|own| own.first_step), means(|own| own.member));
        let [of_stretches, of_members] = [&by_stretch, &by_member].map(|own| margin(own, own.len()));
        let sampled = match own.is_replayed {
            // The plant is one more draw like the members.
            true => of_stretches.hypot(of_members * (by_member.len() as f64).sqrt()),
            false => of_stretches.max(of_members),
        };
        let gain = stats::mean(by_member);
        let scale = stats::mean(other.episodes.iter().map(|own| own.judged_return.abs()));
        gain - self.margin(sampled, self.shared_error(own, gain, scale))
    }
}

fn means_by(values: impl Iterator<Item = (usize, f64)>) -> Vec<f64> {
    let mut groups = BTreeMap::<usize, Vec<f64>>::new();
    values.for_each(|(group, value)| groups.entry(group).or_default().push(value));
    groups.into_values().map(stats::mean).collect()
}

/// How much more a controller gained on every other stretch than on all: on those that choose, and on those that
/// confirm the choice.
pub(super) fn luck_of_halves(own: &Assessment) -> [f64; 2] {
    let by_stretch = |of: fn(&JudgedEpisode) -> f64| {
        means_by(own.episodes.iter().map(|episode| (episode.first_step, of(episode))))
    };
    let (logged, judged) = (by_stretch(|own| own.logged_return), by_stretch(|own| own.judged_return));
    if logged.len() < 2 {
        return [0.0; 2];
    }
    let slope = slope(&logged, &judged).clamp(0.0, 1.0);
    let gains = || judged.iter().zip(&logged).map(|(own, logged)| own - slope * logged);
    [0, 1].map(|half| stats::mean(gains().skip(half).step_by(2)) - stats::mean(gains()))
}
