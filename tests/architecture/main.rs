//! What the structure of the code promises.

mod circles;
mod crates;
mod modules;
mod released;
