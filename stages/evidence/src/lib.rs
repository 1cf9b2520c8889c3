//! What the logs can tell: a check before any training, the judge and its verdict, and the numbers of a review.
//!
//! It knows controllers and plants only by their traits, so it does not depend on how a policy is trained.

pub mod diagnose;
mod hidden_state;
pub mod judge;
pub mod review;
pub mod trial;
mod verdict;

pub use hidden_state::{HiddenState, HiddenStateTest};
pub use verdict::{
    Assessed, Candidate, Doubt, Evidence, JudgedLimit, Ladder, Outcome, Rule, Verdict, Wording,
};
