//! Picking one of several versions of a policy. Versions that are a few updates apart can differ more than
//! algorithms do, so all play a few episodes, the best few play more, and the best of those meets the final one.

use super::{Assessment, Evaluator, Judge, Trials};
use gelato_base::sampling::Seed;
use gelato_control::{Controller, Dataset};

/// For each heat, the versions that go on, and the part of an assessment's episodes that it plays.
const HEATS: [(usize, usize); 2] = [(3, 8), (1, 4)];
const FINAL: usize = 2;
/// A clear lead, as a share of the logs' absolute return. It grows with the members' disagreement.
const LEAD: f64 = 0.05;
/// The share of a safe version's steps that may pass an edge.
const RARE: f64 = 0.002;

impl Judge {
    /// The place of the winner. The first version is the one that training ended with, and gives way only to one that is
    /// safer or clearly better: among versions that the judge cannot tell apart, it is the most precise. With
    /// `keeps_inside`, a safe one keeps to the envelope.
    ///
    /// No assessment plays these episodes, so the winner's is not flattered by its luck here.
    pub fn race(
        &self,
        versions: &[impl Controller],
        keeps_inside: bool,
        data: &Dataset,
        seed: Seed,
    ) -> usize {
        let mut evaluator = Evaluator::new(self, data, Trials::enough(data, None), seed);
        let episodes = evaluator.trials.each.len();
        let mut play = |places: &[usize], part: usize| {
            (evaluator.trials, evaluator.seed) =
                (Trials::of(data, episodes / part, None), seed.child("race", part));
            Vec::from_iter(places.iter().map(|&place| (place, evaluator.assess(&versions[place], false))))
        };
        let order = |a: (bool, f64), b: (bool, f64)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1));

        let mut left = Vec::from_iter(0..versions.len());
        for (going_on, part) in HEATS {
            let mut played = play(&left, part);
            played.sort_by(|(_, a), (_, b)| order(standing(b, keeps_inside), standing(a, keeps_inside)));
            left = played.into_iter().take(going_on).map(|(place, _)| place).collect();
        }
        if left[0] == 0 {
            return 0;
        }
        let played = play(&[0, left[0]], FINAL);
        let (holder, (place, challenger)) = (standing(&played[0].1, keeps_inside), &played[1]);
        let (is_safe, estimate) = standing(challenger, keeps_inside);
        let lead = LEAD * challenger.disagreement.max(1.0) * challenger.logged.scale;
        if order((is_safe, estimate - lead), holder).is_gt() { *place } else { 0 }
    }
}

/// Breaking a limit or passing an edge often pays, so a version that beats the logs without that comes first.
fn standing(own: &Assessment, keeps_inside: bool) -> (bool, f64) {
    let outside = match keeps_inside {
        true => own.excursion.as_ref().map_or(0.0, |excursion| excursion.share),
        false => own.past_a_sharp_edge,
    };
    let mut limits = own.logged.limits.iter().zip(&own.violation_rates);
    let is_safe =
        outside <= RARE && limits.all(|(limit, &rate)| limit.built_in || rate <= limit.logged_violation_rate);
    let estimate = own.returns.pessimistic().max(f64::MIN);
    (is_safe && estimate > own.logged.mean_return, estimate)
}
