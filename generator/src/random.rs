//! Random streams that depend only on the seed and a label, on every machine.

use rand::SeedableRng;

/// The one generator that all strategies draw from.
pub(crate) type Random = rand_xoshiro::Xoshiro256PlusPlus;

/// The stream called `label`, such as a strategy's name or a target's id.
pub(crate) fn stream(seed: u64, label: &str) -> Random {
    Random::seed_from_u64(xxhash_rust::xxh3::xxh3_64_with_seed(label.as_bytes(), seed))
}

/// The settings of a property test, which draws the same cases each time.
#[cfg(test)]
pub(crate) fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
