//! Measuring a policy: episodes in a simulator, and estimates and verdicts from the logs.

mod episodes;
mod excursions;
mod explanation;
mod fqe;
mod hidden_state;
pub mod judge;
mod physics;
mod verdict;

pub use episodes::{Behaviour, Budget, DEFAULT_STEP_LIMIT, LANES, run_episodes};
pub use excursions::Excursions;
pub use fqe::{Estimate, Fqe};
pub use hidden_state::{HiddenState, HiddenStateTest, choose_history, test_hidden_state};
pub use physics::physics_mismatch;
pub use verdict::{Candidate, Doubt, Entrant, JudgedLimit, Ladder, Verdict};
