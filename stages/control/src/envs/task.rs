//! The tasks that need no Python: simulating them, and drawing what their agent sees.

use super::episode::Episode;
use super::{Simulator, Step, detour, rooms};
use anyhow::Result;
use gelato_base::arrays::Matrix;
use gelato_logs::{Bounds, Frame, Spec};

/// A frame shows this far to each side of the agent.
const SIGHT: f32 = 0.7;
/// A pixel is the mean of this many samples along each side.
const SAMPLES: usize = 3;

gelato_base::choice! {
    pub enum Task { Detour = "detour", WindyDetour = "windy-detour", FourRooms = "four-rooms" }
}

impl Task {
    /// The shapes and the step limit.
    pub fn known(self) -> (Spec, usize) {
        match self {
            Self::Detour | Self::WindyDetour => {
                (Spec::continuous(2, 2, Some(Bounds::unit(2))), detour::STEP_LIMIT)
            }
            Self::FourRooms => (Spec::discrete(2, Some(rooms::MOVES.len())), rooms::STEP_LIMIT),
        }
    }

    pub(super) fn open(self) -> Box<dyn Simulator> {
        let (spec, step_limit) = self.known();
        match self {
            Self::Detour => Box::new(Lanes::<detour::Crossing> { spec, step_limit, lanes: Vec::new() }),
            Self::WindyDetour => {
                Box::new(Lanes::<detour::Crossing<true>> { spec, step_limit, lanes: Vec::new() })
            }
            Self::FourRooms => Box::new(Lanes::<rooms::Walk> { spec, step_limit, lanes: Vec::new() }),
        }
    }

    /// The shape of what [`Self::render`] draws.
    pub fn frame(side: usize) -> Frame {
        Frame { channels: 3, height: side, width: side }
    }

    /// The view from above a position, in colours from 0 to 1.
    pub fn render(self, position: &[f32], side: usize) -> Vec<f32> {
        let ground = match self {
            Self::Detour | Self::WindyDetour => <detour::Crossing>::ground,
            Self::FourRooms => rooms::Walk::ground,
        };
        let (fine, mut frame) = (side * SAMPLES, vec![0.0; 3 * side * side]);
        let offset = |i: usize| SIGHT * ((2 * i + 1) as f32 / fine as f32 - 1.0);
        for (row, col) in (0..fine * fine).map(|i| (i / fine, i % fine)) {
            let colour = ground([position[0] + offset(col), position[1] - offset(row)]).colour();
            for (plane, value) in frame.chunks_exact_mut(side * side).zip(colour) {
                plane[row / SAMPLES * side + col / SAMPLES] += value / (SAMPLES * SAMPLES) as f32;
            }
        }
        frame
    }
}

struct Lanes<E> {
    spec: Spec,
    step_limit: usize,
    lanes: Vec<E>,
}

impl<E: Episode> Simulator for Lanes<E> {
    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn step_limit(&self) -> Option<usize> {
        Some(self.step_limit)
    }

    fn reset(&mut self, lane: usize, seed: u32) -> Result<Vec<f32>> {
        let episode = E::new(seed);
        self.lanes.resize(self.lanes.len().max(lane + 1), episode.clone());
        self.lanes[lane] = episode;
        Ok(self.lanes[lane].observation())
    }

    fn step(&mut self, lanes: &[usize], actions: &Matrix) -> Result<Vec<Step>> {
        Ok(lanes.iter().zip(actions.iter()).map(|(&lane, action)| self.lanes[lane].step(action)).collect())
    }
}
