//! What is known of D4RL's three locomotion tasks. `gelato_physics.py` restores their simulators.

use gelato_logs::Healthy;

gelato_base::choice! {
    pub enum Locomotion { Hopper = "hopper", Walker2d = "walker2d", HalfCheetah = "halfcheetah" }
}

impl Locomotion {
    pub const STEP_LIMIT: usize = 1000;

    /// The sizes of an observation and of an action.
    pub fn dims(self) -> (usize, usize) {
        match self {
            Self::Hopper => (11, 3),
            Self::Walker2d | Self::HalfCheetah => (17, 6),
        }
    }

    /// D4RL's returns of a random and of an expert policy.
    pub fn reference(self) -> [f64; 2] {
        match self {
            Self::Hopper => [-20.272305, 3234.3],
            Self::Walker2d => [1.629008, 4592.3],
            Self::HalfCheetah => [-280.178953, 12135.0],
        }
    }

    /// Column 0 is the torso's height, and column 1 its angle.
    pub fn rule(self) -> Healthy {
        Healthy(match self {
            Self::Hopper => {
                let others = (2..11).map(|col| (col, -100.0, 100.0));
                [(0, 0.7, f32::MAX), (1, -0.2, 0.2)].into_iter().chain(others).collect()
            }
            Self::Walker2d => vec![(0, 0.8, 2.0), (1, -1.0, 1.0)],
            Self::HalfCheetah => Vec::new(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::envs::{Env, EnvId};

    #[test]
    fn the_reference_returns_score_0_and_100() {
        let hopper = Env::new(EnvId::Locomotion(Locomotion::Hopper));
        assert_eq!(hopper.normalised_score(-20.272305), Some(0.0));
        assert_eq!(hopper.normalised_score(3234.3), Some(100.0));
    }
}
