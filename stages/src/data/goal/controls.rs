//! The limits that are built into a policy: bounds, rates and exclusions of its actions.
//!
//! They leave each action a window, and the policy's output says where in its window the action lies.

use super::Formula;
use crate::data::{ActionCoding, Actuator, Bounds};
use serde::{Deserialize, Serialize};

/// A window that depends on the observation is narrowed by this share of the action's size, so that
/// floating-point rounding cannot take an action past it.
const ROUNDING: f32 = 1e-6;
/// What a level's score loses for lying outside its window by the whole range of its action.
const OUTSIDE: f32 = 1e9;

/// The least and the greatest that an action may be.
pub type Window = [f32; 2];

/// Bounds on one action that depend on the observation, as those of a rate do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Restriction {
    pub action: usize,
    pub low: Option<Formula>,
    pub high: Option<Formula>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Controls {
    pub coding: ActionCoding,
    /// The actions' bounds, narrowed by the limits that are plain numbers.
    pub bounds: Bounds,
    /// Where two cannot both hold, the earlier one wins, and `bounds` wins over both.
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

    /// How far a restriction keeps an amount from its edges.
    pub fn clearance(&self, action: usize) -> f32 {
        ROUNDING * self.bounds.low[action].abs().max(self.bounds.high[action].abs())
    }

    /// What a level's score loses for each unit that it lies outside its window.
    pub fn outside_cost(actuator: &Actuator) -> f32 {
        OUTSIDE / (actuator.levels[actuator.levels.len() - 1] - actuator.levels[0]).max(f32::EPSILON)
    }

    /// The same for one level. Where no level lies inside, the nearest is taken.
    pub fn level_cost(actuator: &Actuator, level: usize, [low, high]: Window) -> f32 {
        let value = actuator.levels[level];
        (value - value.max(low).min(high)).abs() * Self::outside_cost(actuator)
    }

    /// Each action's window, before any choice is made.
    pub fn windows(&self, actuators: &[Actuator], observation: &[f32]) -> Vec<Window> {
        let mut windows: Vec<Window> =
            self.bounds.low.iter().zip(&self.bounds.high).map(|(&low, &high)| [low, high]).collect();
        for Restriction { action, low, high } in &self.restrictions {
            let edge = |formula: &Option<Formula>| {
                formula.as_ref().map(|edge| edge.at(observation) as f32).filter(|edge| !edge.is_nan())
            };
            let (low, high) = (edge(low).unwrap_or(f32::MIN), edge(high).unwrap_or(f32::MAX));
            let clearance = if actuators[*action].is_discrete() { 0.0 } else { self.clearance(*action) };
            let clearance = clearance.min(0.5 * (high - low));
            let [least, most] = windows[*action];
            let low = (low + clearance).max(least).min(most);
            windows[*action] = [low, (high - clearance).min(most).max(low)];
        }
        self.exclude(&mut windows);
        windows
    }

    /// Closes the window of each action whose partner cannot be 0.
    pub fn exclude(&self, windows: &mut [Window]) {
        for &[a, b] in &self.exclusions {
            for (open, closed) in [(a, b), (b, a)] {
                if windows[open][0] > 0.0 {
                    windows[closed] = [0.0, 0.0];
                }
            }
        }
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
