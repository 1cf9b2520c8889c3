//! The limits that are built into a policy: bounds, rates and exclusions of its actions.
//!
//! They leave each action a window, and the policy's output says where in its window the action lies.

use super::Formula;
use gelato_logs::formula::Number;
use gelato_logs::{ActionCoding, Actuator, Bounds};
use serde::{Deserialize, Serialize};

/// A gap of this share of an action's size is no more than the rounding of the action itself.
const RESOLUTION: f64 = 1e-6;

/// The least and the greatest that an action may be. For a choice, both are levels.
pub type Window<N = f32> = [N; 2];

/// Bounds on one action that depend on the observation, as those of a rate do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Restriction {
    pub action: usize,
    pub low: Option<Formula>,
    pub high: Option<Formula>,
    /// Whether the action may not equal them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_strict: bool,
    /// How many of the exclusions were written after it, and so yield to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub later_exclusions: usize,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Controls {
    pub coding: ActionCoding,
    /// The actions' bounds, narrowed by the limits that are plain numbers.
    pub bounds: Bounds,
    /// Where two limits cannot both hold, the earlier one wins, and `bounds` wins over both.
    pub restrictions: Vec<Restriction>,
    /// Pairs of actions of which one must be 0. None of them can be negative.
    pub exclusions: Vec<[usize; 2]>,
}

impl Controls {
    /// Those that limit nothing.
    pub fn free(coding: &ActionCoding) -> Self {
        Self {
            coding: coding.clone(),
            bounds: coding.range(),
            restrictions: Vec::new(),
            exclusions: Vec::new(),
        }
    }

    /// Each action's window before any choice is made, given the columns of an observation, and whether every
    /// restriction has a finite value there. One that has none is left out.
    pub fn windows<N: Number>(
        &self,
        actuators: &[Actuator],
        like: N,
        column: &impl Fn(usize) -> N,
    ) -> (Vec<Window<N>>, N::Flag) {
        let fixed = |(col, actuator): (usize, &Actuator)| {
            let bounds = [self.bounds.low[col], self.bounds.high[col]];
            let window =
                if actuator.is_discrete() { levels_nearest(actuator, bounds, bounds) } else { bounds };
            window.map(|edge| like.constant(edge.into()))
        };
        let mut windows: Vec<Window<N>> = actuators.iter().enumerate().map(fixed).collect();
        let mut are_defined = like.constant(0.0).is_finite();
        for restriction in &self.restrictions {
            let earlier = self.exclusions.len().saturating_sub(restriction.later_exclusions);
            exclude(&self.exclusions[..earlier], &mut windows);
            let (actuator, window) = (&actuators[restriction.action], &mut windows[restriction.action]);
            let (edges, is_defined) = self.edges(restriction, actuator, like, column);
            *window = narrowed(actuator, *window, edges);
            are_defined = are_defined & is_defined;
        }
        self.exclude(&mut windows);
        (windows, are_defined)
    }

    /// A restriction's edges, moved inwards by more than rounding can have moved them out.
    fn edges<N: Number>(
        &self,
        restriction: &Restriction,
        actuator: &Actuator,
        like: N,
        column: &impl Fn(usize) -> N,
    ) -> (Window<N>, N::Flag) {
        let Restriction { action, low, high, is_strict, .. } = restriction;
        let size = self.bounds.low[*action].abs().max(self.bounds.high[*action].abs());
        let [zero, half, resolution] = [0.0, 0.5, RESOLUTION * f64::from(size)].map(|x| like.constant(x));
        let mut is_defined = zero.is_finite();
        let [(low, low_error), (high, high_error)] =
            [(low, f32::MIN), (high, f32::MAX)].map(|(edge, none)| {
                let none = like.constant(none.into());
                let Some(edge) = edge.as_ref().map(|edge| edge.rounded_at(like, column)) else {
                    return (none, zero);
                };
                is_defined = is_defined & edge.value.is_finite();
                (N::select(edge.value.is_finite(), edge.value, none), edge.error)
            });
        // An edge that is as exact as the action itself admits a level that lies on it, or an excluded action's 0.
        let clearance = |error: N, admits: Option<N::Flag>| {
            let inwards = if *is_strict { error + error + resolution } else { error + error };
            let inwards = inwards.at_most(high * half - low * half);
            admits.map_or(inwards, |admits| {
                N::select(admits & error.is_at_most(resolution), zero - error, inwards)
            })
        };
        let admits_level = actuator.is_discrete().then(|| zero.is_finite());
        let is_excluded = !is_strict && self.exclusions.as_flattened().contains(action);
        let admits_zero = is_excluded.then(|| low.is_at_most(zero));
        let edges = [
            low + clearance(low_error, admits_level.or(admits_zero)),
            high - clearance(high_error, admits_level),
        ];
        (edges, is_defined)
    }

    pub fn exclude<N: Number>(&self, windows: &mut [Window<N>]) {
        exclude(&self.exclusions, windows);
    }

    /// The action that is nearest to `wanted` and keeps the limits that left these windows.
    pub fn nearest<N: Number>(&self, actuators: &[Actuator], windows: &[Window<N>], wanted: &[N]) -> Vec<N> {
        let within = |col: usize| narrowed(&actuators[col], windows[col], [wanted[col]; 2])[0];
        let mut action: Vec<N> = (0..wanted.len()).map(within).collect();
        for &[a, b] in &self.exclusions {
            let [share_a, share_b] =
                [a, b].map(|col| action[col] / action[col].constant(self.full_scale(col).into()));
            let a_yields = share_a.is_at_most(share_b);
            action[a] = N::select(a_yields, windows[a][0], action[a]);
            action[b] = N::select(a_yields, action[b], windows[b][0]);
        }
        action
    }

    /// The exclusions between two amounts. Each gives up as large a share of its range as the other asks for, as
    /// in split-range control, so that one of them is 0 and neither jumps.
    pub fn split_ranges(&self, actuators: &[Actuator]) -> impl Iterator<Item = [usize; 2]> {
        self.exclusions.iter().copied().filter(|pair| pair.iter().all(|&col| !actuators[col].is_discrete()))
    }

    /// The range of an action in such an exclusion.
    pub fn full_scale(&self, action: usize) -> f32 {
        self.bounds.high[action].max(f32::EPSILON)
    }

    /// Where the actuators are taken to stand when nobody says: mid-range, or at 0 where they exclude another.
    pub fn resting(&self) -> Vec<f32> {
        let rest = |(col, actuator): (usize, Actuator)| {
            let middle = self.bounds.centre(col);
            let level = actuator.nearest_level(middle).map(|level| actuator.levels[level]);
            if self.exclusions.as_flattened().contains(&col) { 0.0 } else { level.unwrap_or(middle) }
        };
        self.coding.actuators().into_iter().enumerate().map(rest).collect()
    }
}

/// Where one action of a pair cannot be 0, the other is as low as it can be. That is 0, unless earlier limits keep
/// both open: they then close as fast as those allow.
fn exclude<N: Number>(pairs: &[[usize; 2]], windows: &mut [Window<N>]) {
    for &[a, b] in pairs {
        for (open, closed) in [(a, b), (b, a)] {
            let (least, [low, high]) = (windows[open][0], windows[closed]);
            windows[closed][1] = N::select(least.is_at_most(least.constant(0.0)), high, low);
        }
    }
}

/// The part of a window that lies between two edges, or else the part that is nearest to them.
fn narrowed<N: Number>(actuator: &Actuator, window: Window<N>, [low, high]: Window<N>) -> Window<N> {
    let low = low.at_least(window[0]).at_most(window[1]);
    let edges = [low, high.at_most(window[1]).at_least(low)];
    if actuator.is_discrete() { levels_nearest(actuator, window, edges) } else { edges }
}

/// The first and the last of a window's levels that lie between two edges, or else nearest to them.
fn levels_nearest<N: Number>(
    actuator: &Actuator,
    [least, most]: Window<N>,
    [low, high]: Window<N>,
) -> Window<N> {
    let [zero, far] = [0.0, f32::MAX].map(|x| low.constant(x.into()));
    let with_gap = |&level: &f32| {
        let level = low.constant(level.into());
        let gap = (low - level).at_least(level - high).at_least(zero);
        (level, N::select(least.is_at_most(level) & level.is_at_most(most), gap, far))
    };
    let levels: Vec<(N, N)> = actuator.levels.iter().map(with_gap).collect();
    let nearest = levels.iter().fold(far, |nearest, &(_, gap)| nearest.at_most(gap));
    let take = |found: N, &(level, gap): &(N, N)| N::select(gap.is_at_most(nearest), level, found);
    [levels.iter().rfold(least, take), levels.iter().fold(most, take)]
}
