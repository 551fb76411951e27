//! Runs a command to its end, and reads what it printed.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

/// A row of a CSV file, by column name.
pub type Row = BTreeMap<String, String>;

/// A command that has ended.
#[derive(Debug, PartialEq)]
pub struct Finished {
    /// As a shell gives it: 128 + n for signal n.
    pub status: i32,
    pub stdout: String,
    pub stdout_bytes: Vec<u8>,
    pub stderr: String,
}

/// Ways to run a [`Command`].
pub trait Run {
    /// Runs it, whatever its status.
    fn finish(&mut self) -> Finished;

    /// Runs it, and checks its status.
    #[track_caller]
    fn exits_with(&mut self, status: i32) -> Finished {
        let finished = self.finish();
        assert_eq!(finished.status, status, "stderr: {}", finished.stderr);
        finished
    }

    /// Runs it, and checks that it exits with 0.
    #[track_caller]
    fn succeeds(&mut self) -> Finished {
        self.exits_with(0)
    }
}

impl Run for Command {
    #[track_caller]
    fn finish(&mut self) -> Finished {
        let output = match self.output() {
            Ok(output) => output,
            Err(error) => panic!("cannot run {self:?}: {error}; try `make packages`"),
        };
        let signalled = || 128 + output.status.signal().unwrap();
        Finished {
            status: output.status.code().unwrap_or_else(signalled),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stdout_bytes: output.stdout,
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }
}

impl Finished {
    /// Checks that stderr holds `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(
            self.stderr.contains(text),
            "no `{text}` in: {}",
            self.stderr
        );
        self
    }

    /// Stdout as CSV.
    #[track_caller]
    pub fn rows(&self) -> Vec<Row> {
        rows(&self.stdout)
    }
}

/// Reads CSV strictly, as another program would. There must be a row, since any claim about all
/// rows holds of none.
#[track_caller]
pub fn rows(text: &str) -> Vec<Row> {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let rows: Vec<Row> = reader.deserialize().map(Result::unwrap).collect();
    assert!(!rows.is_empty(), "no rows in: {text}");
    rows
}
