//! What the tests of the commands stand on: a folder to work in, programs, and gcov.

mod browser;
mod gcov;
mod output;
mod programs;
mod waiting;
mod workspace;

pub use browser::Browser;
pub use gcov::{Coverage, Gcov};
pub use output::{Finished, Row, Run, rows};
pub use programs::{fixture, real_program, repository};
pub use waiting::wait_until;
pub use workspace::Workspace;
