//! A point that must cross a square, with a pit in the way that its logs never come near.

use super::episode::{Episode, Ground, Step};
use gelato_base::sampling::{Seed, Stream};
use gelato_logs::Ending;

pub const STEP_LIMIT: usize = 100;
/// The start and the goal lie this far to the left and right of the pit.
const RING: f32 = 0.8;
const PIT_RADIUS: f32 = 0.3;
/// The size of the goal in a frame.
const GOAL_RADIUS: f32 = 0.15;
const SPEED: f32 = 0.05;
const NOISE: f32 = 0.005;
/// Where there is wind, it adds this much noise on the line x = 0, and dies away to either side.
const GUST: f32 = 0.03;
const GUST_WIDTH: f32 = 0.3;

/// The logged behaviour: a slow, noisy walk along the circle over the top.
pub fn walker(position: &[f32], noise: &[f32]) -> [f32; 2] {
    let radius = position[0].hypot(position[1]).max(1e-6);
    let outward = [position[0] / radius, position[1] / radius];
    let along = [outward[1], -outward[0]];
    [0, 1].map(|i| (0.5 * along[i] + 2.0 * (RING - radius) * outward[i] + 0.5 * noise[i]).clamp(-1.0, 1.0))
}

#[derive(Clone)]
pub(super) struct Crossing<const WINDY: bool = false> {
    position: [f32; 2],
    steps: usize,
    noise: Stream,
}

impl<const WINDY: bool> Episode for Crossing<WINDY> {
    fn new(seed: u32) -> Self {
        let mut noise = Seed::new(seed.into()).stream("detour", 0);
        Self { position: [-RING + noise.uniform(0.05), noise.uniform(0.05)], steps: 0, noise }
    }

    fn observation(&self) -> Vec<f32> {
        self.position.to_vec()
    }

    fn ground([x, y]: [f32; 2]) -> Ground {
        match x.abs().max(y.abs()) {
            1.0.. => Ground::Outside,
            _ if x.hypot(y) < PIT_RADIUS => Ground::Obstacle,
            _ if (x - RING).hypot(y) < GOAL_RADIUS => Ground::Goal,
            _ => Ground::Floor,
        }
    }

    fn step(&mut self, action: &[f32]) -> Step {
        let gust = if WINDY { GUST * (-(self.position[0] / GUST_WIDTH).powi(2)).exp() } else { 0.0 };
        for (x, a) in self.position.iter_mut().zip(action) {
            *x = (*x + SPEED * a.clamp(-1.0, 1.0) + (NOISE + gust) * self.noise.normal()).clamp(-1.0, 1.0);
        }
        self.steps += 1;
        let [x, y] = self.position;
        let fell = x.hypot(y) < PIT_RADIUS;
        let reward = if fell { 0.0 } else { (1.0 - (x - RING).hypot(y) / 2.0).max(0.0) };
        Step { observation: vec![x, y], reward, ending: Ending::new(fell, self.steps >= STEP_LIMIT) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_straight_way_ends_in_the_pit_with_no_reward() {
        let mut lane = Crossing::<false>::new(3);
        let last = std::iter::repeat_with(|| lane.step(&[1.0, 0.0]))
            .find(|step| step.ending != Ending::Continues)
            .unwrap();
        assert_eq!((last.ending, last.reward), (Ending::Terminal, 0.0));
        assert!((9..=12).contains(&lane.steps));
    }
}
