//! The `generate` command: searches a program or a function, and writes tests and verdicts.

mod arguments;
mod flow;
mod function;
mod library;
mod mined;
mod progress;
mod request;
mod summary;

use std::io;
use std::process::ExitCode;

use anyhow::{Result, bail};
use pathlode_generator::Verdict;
use pathlode_generator::driver::{self, Generated, write_targets};

use crate::console::{Console, finish};
pub use arguments::Arguments;

/// Runs the command.
pub fn run(arguments: Arguments) -> ExitCode {
    finish(generate(&arguments, &Console::new(arguments.quiet)), 1)
}

fn generate(arguments: &Arguments, console: &Console) -> Result<ExitCode> {
    let observer = progress::observer(console);
    let generated = if !arguments.merge.is_empty() {
        driver::merge(&arguments.merge, &arguments.output)?
    } else if arguments.list {
        let rows = driver::list(&arguments.request(console)?, &observer)?;
        write_targets(io::stdout().lock(), &rows)?;
        return Ok(ExitCode::SUCCESS);
    } else {
        driver::generate(&arguments.request(console)?, &observer)?
    };
    let printed = write_targets(io::stdout().lock(), &generated.rows);
    summary::tell(&generated, console, &arguments.output);
    check(arguments, &generated)?;
    printed?;
    Ok(ExitCode::SUCCESS)
}

/// Fails if the results fall short of what the user asked for.
fn check(arguments: &Arguments, generated: &Generated) -> Result<()> {
    let decided = generated.count(Verdict::Covered) + generated.count(Verdict::Infeasible);
    let percent = match generated.rows.len() {
        0 => 100.0,
        all => 100.0 * decided as f64 / all as f64,
    };
    if let Some(least) = arguments.fail_under.filter(|&least| percent < least) {
        bail!(
            "{percent:.1}% of the targets are covered or proved infeasible, and --fail-under asks for {least}%"
        );
    }
    if arguments.fail_on_difference && !generated.differences().is_empty() {
        let differences = arguments.output.join("differences");
        bail!("the builds differ: see {}", differences.display());
    }
    if arguments.fail_on_crash && !generated.summary.failures.is_empty() {
        let crashes = arguments.output.join("crashes");
        bail!("the subject crashes or hangs: see {}", crashes.display());
    }
    Ok(())
}
