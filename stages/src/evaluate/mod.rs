//! Measuring a policy: episodes in a simulator, and estimates from the logs.

mod episodes;
mod excursions;
mod fqe;
mod physics;

pub use episodes::{Behaviour, Budget, DEFAULT_STEP_LIMIT, LANES, run_episodes};
pub use excursions::Excursions;
pub use fqe::{Estimate, Fqe};
pub use physics::physics_mismatch;
