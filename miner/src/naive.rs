//! Slow and obvious versions of the method, which the tests compare the real one with.

use proptest::test_runner::{Config, RngSeed};

/// Settings for a property test that tries the same cases every time.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
