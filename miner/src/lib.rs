//! Folds, compares and reduces recorded runs.

#[allow(dead_code)]
mod bits;
pub mod cover;
#[allow(dead_code, unused_imports)]
pub mod fold;
#[cfg(test)]
mod naive;
