//! A point that must cross a square, with a pit in the way that its logs never come near.

use super::{EnvId, Simulator, Step};
use crate::arrays::Matrix;
use crate::data::{Ending, Spec};
use crate::sampling::{Seed, Stream};
use anyhow::Result;

pub const STEP_LIMIT: usize = 100;
/// The start and the goal lie this far to the left and right of the pit.
const RING: f32 = 0.8;
const PIT_RADIUS: f32 = 0.3;
const SPEED: f32 = 0.05;
const NOISE: f32 = 0.005;

/// The logged behaviour: a slow, noisy walk along the circle over the top.
pub fn walker(position: &[f32], noise: &[f32]) -> [f32; 2] {
    let radius = position[0].hypot(position[1]).max(1e-6);
    let outward = [position[0] / radius, position[1] / radius];
    let along = [outward[1], -outward[0]];
    [0, 1].map(|i| (0.5 * along[i] + 2.0 * (RING - radius) * outward[i] + 0.5 * noise[i]).clamp(-1.0, 1.0))
}

#[derive(Clone)]
struct Lane {
    position: [f32; 2],
    steps: usize,
    noise: Stream,
}

impl Lane {
    fn new(seed: u32) -> Self {
        let mut noise = Seed::new(seed.into()).stream("detour", 0);
        Self { position: [-RING + noise.uniform(0.05), noise.uniform(0.05)], steps: 0, noise }
    }

    fn step(&mut self, action: &[f32]) -> Step {
        for (x, a) in self.position.iter_mut().zip(action) {
            *x = (*x + SPEED * a.clamp(-1.0, 1.0) + NOISE * self.noise.normal()).clamp(-1.0, 1.0);
        }
        self.steps += 1;
        let [x, y] = self.position;
        let fell = x.hypot(y) < PIT_RADIUS;
        let reward = if fell { 0.0 } else { (1.0 - (x - RING).hypot(y) / 2.0).max(0.0) };
        Step { observation: vec![x, y], reward, ending: Ending::new(fell, self.steps >= STEP_LIMIT) }
    }
}

pub(super) struct Detour {
    spec: Spec,
    lanes: Vec<Lane>,
}

impl Detour {
    pub fn new() -> Self {
        let (spec, _) = EnvId::Detour.known().expect("a built-in task");
        Self { spec, lanes: Vec::new() }
    }
}

impl Simulator for Detour {
    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn step_limit(&self) -> Option<usize> {
        Some(STEP_LIMIT)
    }

    fn reset(&mut self, lane: usize, seed: u32) -> Result<Vec<f32>> {
        self.lanes.resize(self.lanes.len().max(lane + 1), Lane::new(seed));
        self.lanes[lane] = Lane::new(seed);
        Ok(self.lanes[lane].position.to_vec())
    }

    fn step(&mut self, lanes: &[usize], actions: &Matrix) -> Result<Vec<Step>> {
        Ok(lanes.iter().zip(actions.iter()).map(|(&lane, action)| self.lanes[lane].step(action)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_straight_way_ends_in_the_pit_with_no_reward() {
        let mut lane = Lane::new(3);
        let last = std::iter::repeat_with(|| lane.step(&[1.0, 0.0]))
            .find(|step| step.ending != Ending::Continues)
            .unwrap();
        assert_eq!((last.ending, last.reward), (Ending::Terminal, 0.0));
        assert!((9..=12).contains(&lane.steps));
    }
}
