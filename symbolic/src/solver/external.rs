//! A `z3` or `bitwuzla` on PATH, as the last resort.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::trial::Trial;
use super::{Finding, smtlib};
use crate::Deadline;

const TIME: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(2);
const MEGABYTES: u32 = 2048;

/// An SMT solver that the user has installed.
#[derive(Clone, Debug)]
pub struct ExternalSolver {
    program: PathBuf,
    is_z3: bool,
}

impl ExternalSolver {
    /// `bitwuzla` if it is on PATH, else `z3`.
    pub fn find() -> Option<ExternalSolver> {
        let path = std::env::var_os("PATH")?;
        ["bitwuzla", "z3"].into_iter().find_map(|name| {
            let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
            let program = folders
                .map(|folder| folder.join(name))
                .find(|file| file.is_file())?;
            Some(ExternalSolver {
                program,
                is_z3: name == "z3",
            })
        })
    }

    pub(super) fn solve(&self, trial: &mut Trial, deadline: &Deadline) -> Finding {
        trial.work += TIME.as_nanos() as u64 / 40;
        let answer = self
            .ask(&smtlib::script(&trial.tape), TIME, deadline)
            .unwrap_or_default();
        // An error in the script is printed before the answer, and makes it worthless.
        match answer.lines().next() {
            Some("unsat") => Finding::Refuted,
            Some("sat") => {
                for (&slot, value) in trial.tape.variables.iter().zip(values(&answer)) {
                    trial.values[slot] = value;
                }
                trial.verdict()
            }
            _ => Finding::Open,
        }
    }

    pub(super) fn ask(
        &self,
        script: &str,
        time: Duration,
        deadline: &Deadline,
    ) -> std::io::Result<String> {
        let mut input = tempfile::tempfile()?;
        input.write_all(script.as_bytes())?;
        input.rewind()?;
        let milliseconds = time.as_millis().max(1);
        let arguments = if self.is_z3 {
            let hard_limit = format!("-T:{}", time.as_secs() + 1);
            vec![
                "-in".to_owned(),
                format!("-t:{milliseconds}"),
                hard_limit,
                format!("-memory:{MEGABYTES}"),
            ]
        } else {
            vec![
                format!("--time-limit={milliseconds}"),
                format!("--memory-limit={MEGABYTES}"),
            ]
        };
        let mut output = tempfile::tempfile()?;
        let mut solver = Command::new(&self.program)
            .args(arguments)
            .stdin(input)
            .stdout(output.try_clone()?)
            .stderr(Stdio::null())
            .spawn()?;
        // It may overrun its own limit.
        let end = Instant::now() + 2 * time;
        while solver.try_wait()?.is_none() {
            if deadline.has_passed() || Instant::now() > end {
                solver.kill()?;
                solver.wait()?;
                return Err(std::io::ErrorKind::TimedOut.into());
            }
            std::thread::sleep(POLL);
        }
        output.rewind()?;
        std::io::read_to_string(output)
    }
}

/// The `#x` and `#b` numbers in an answer.
fn values(answer: &str) -> impl Iterator<Item = u64> {
    answer.split('#').skip(1).filter_map(|text| {
        let digits = text.get(1..)?.split(')').next()?.trim();
        u64::from_str_radix(digits, if text.starts_with('x') { 16 } else { 2 }).ok()
    })
}
