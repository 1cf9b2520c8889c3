//! One step of a simulator, and what a built-in task must provide.

use gelato_logs::Ending;

/// What follows one action.
#[derive(Debug)]
pub struct Step {
    pub observation: Vec<f32>,
    pub reward: f32,
    pub ending: Ending,
}

/// What lies at a point of a task's square.
#[derive(Clone, Copy)]
pub(super) enum Ground {
    Floor,
    Obstacle,
    Goal,
    Outside,
}

impl Ground {
    pub fn colour(self) -> [f32; 3] {
        match self {
            Self::Floor => [0.85, 0.8, 0.7],
            Self::Obstacle => [0.15, 0.15, 0.2],
            Self::Goal => [0.3, 0.7, 0.3],
            Self::Outside => [0.35, 0.5, 0.75],
        }
    }
}

/// One episode of a task whose observation is a position.
pub(super) trait Episode: Clone + Send {
    fn new(seed: u32) -> Self;

    fn observation(&self) -> Vec<f32>;

    fn step(&mut self, action: &[f32]) -> Step;

    fn ground(at: [f32; 2]) -> Ground;
}
