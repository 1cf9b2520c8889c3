//! What every other crate of gelato uses: errors, settings, arrays, seeds, and reporting progress.

pub mod arrays;
pub mod error;
pub mod machine;
pub mod memory;
pub mod monitor;
pub mod sampling;
pub mod settings;

/// The configuration of a property test that draws the same cases, this many, on every run.
#[macro_export]
macro_rules! cases {
    ($count:expr) => {
        proptest::test_runner::Config {
            cases: $count,
            rng_seed: proptest::test_runner::RngSeed::Fixed(0),
            failure_persistence: None,
            ..Default::default()
        }
    };
}
