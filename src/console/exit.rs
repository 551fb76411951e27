//! Turns a command's outcome into its last message and its exit status.

use std::fmt;
use std::io;
use std::process::ExitCode;

use super::interrupt;
use super::message::{self, Level};

/// An error in how the command was called that the argument parser cannot see. Exits with 2.
#[derive(Debug)]
pub struct Usage(pub String);

impl fmt::Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

/// Prints the error, if any, and gives the status to exit with: `failure` for an error, and
/// 128 + n after a caught signal n. A closed pipe is not an error.
pub fn finish(outcome: anyhow::Result<ExitCode>, failure: u8) -> ExitCode {
    let status = match outcome {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            message::print(Level::Error, describe(&error));
            ExitCode::from(if error.is::<Usage>() { 2 } else { failure })
        }
    };
    interrupt::signal().map_or(status, |signal| ExitCode::from(128 + signal))
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// The chain of causes, without those that an outer message already quotes.
fn describe(error: &anyhow::Error) -> String {
    let mut text = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closed_pipe_is_no_failure() {
        let error = anyhow::Error::from(io::Error::from(io::ErrorKind::BrokenPipe));
        assert_eq!(finish(Err(error.context("printing")), 1), ExitCode::SUCCESS);
    }

    #[test]
    fn each_cause_is_told_once() {
        let error = anyhow::anyhow!("full").context("x: full").context("saving");
        assert_eq!(describe(&error), "saving: x: full");
    }
}
