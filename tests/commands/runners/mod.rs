//! `trace --tests`, beside what each runner says of the same tests.

mod automake;
mod cargo;
mod changed;
mod ctest;
mod frameworks;
mod meson;
mod project;
mod released;
