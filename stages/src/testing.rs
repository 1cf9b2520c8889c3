//! What unit tests share.

use proptest::test_runner::{Config, RngSeed};

/// A property test that draws the same `cases` on every run.
pub fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}
