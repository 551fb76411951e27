//! The `mutate` command: plants faults, and says which of them the recorded tests miss.

use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, bail};
use pathlode_mutation::{Event, Request, merge, write_table};
use pathlode_runner::rerun::Isolation;
use pathlode_tracer::sandbox::View;

use crate::console::{self, Console, Shard, interrupt};
use crate::own_code::OwnCode;

const EXAMPLES: &str = "\
Examples:
  trace --tests -- ctest --test-dir build && pathlode mutate
  git diff main | pathlode mutate --diff - --fail-under 80
  pathlode mutate --file src/parse.c --list

Verdicts: killed (a test fails), timeout (a test no longer ends), survived (tests reach it, and
none notices), uncovered (no test reaches it), equivalent (proved to change nothing).";

/// Plants small faults in a -O0 build, with no rebuild, and lists those that the tests miss
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Trace files, or folders of them
    #[arg(default_value = "traces")]
    traces: Vec<PathBuf>,
    /// The folder for the results
    #[arg(short, long, value_name = "DIR", default_value = "mutants")]
    output: PathBuf,
    /// Print the mutants, and run none
    #[arg(long, conflicts_with_all = ["fail_under", "resume"])]
    list: bool,
    /// Exit with 1 if the tests catch less than this percentage of the mutants
    #[arg(long, value_name = "PERCENT", value_parser = console::percentage)]
    fail_under: Option<f64>,
    /// Take one Nth of the mutants, K from 0
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Keep the verdicts that the output folder holds for the same builds and traces
    #[arg(long)]
    resume: bool,
    /// Join the results of all shards, and run nothing
    #[arg(long, value_name = "DIR", num_args = 1..)]
    #[arg(conflicts_with_all = ["traces", "list", "shard", "resume", "OwnCode"])]
    merge: Vec<PathBuf>,
    /// How many mutants run at once [default: all cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run the mutants unconfined, for tests that need a socket. They may then change any file
    #[arg(long)]
    no_sandbox: bool,
    /// Print only warnings and errors to stderr
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    own_code: OwnCode,
}

/// Runs the command. The process must have no other thread yet.
pub fn run(arguments: &Arguments) -> ExitCode {
    console::finish(
        mutate(arguments, View::allow()).map(|()| ExitCode::SUCCESS),
        1,
    )
}

fn mutate(arguments: &Arguments, views: io::Result<()>) -> anyhow::Result<()> {
    let (console, bar) = (Console::new(arguments.quiet), Mutex::new(None));
    let observer = |event: Event| {
        let mut bar = bar.lock().unwrap_or_else(PoisonError::into_inner);
        match event {
            Event::Note(text) => console.note(text),
            Event::Warning(text) => console.warn(text),
            Event::Interruptible => interrupt::catch().unwrap_or_else(|error| console.warn(error)),
            Event::Stage(name, steps) => *bar = Some(console.progress(name, steps as u64)),
            Event::Step => bar.iter().for_each(|bar| bar.inc(1)),
        }
    };
    let workers = arguments.jobs.or(std::thread::available_parallelism().ok());
    let request = Request {
        traces: arguments.traces.clone(),
        scope: arguments.own_code.scope()?,
        output: arguments.output.clone(),
        shard: arguments.shard,
        resume: arguments.resume,
        workers: workers.map_or(1, NonZeroUsize::get),
        isolation: Isolation {
            is_sandboxed: !arguments.no_sandbox,
            has_views: views.is_ok(),
        },
        interrupt: interrupt::flag(),
    };
    if arguments.list {
        let mutants = request.list(&observer)?;
        return write_table(io::stdout().lock(), mutants.iter().map(|it| (it, None)))
            .context("cannot print to stdout");
    }
    let results = match &arguments.merge[..] {
        [] => request.run(&observer),
        folders => merge(folders, &arguments.output),
    };
    drop(bar);
    if let (Err(cause), false) = (
        &views,
        results.as_ref().is_ok_and(|it| it.left_out.is_empty()),
    ) {
        console.warn(format_args!(
            "tests can write only to $TMPDIR, since user namespaces are not allowed here: {cause}"
        ));
    }
    let results = results?;
    let printed = write_table(
        io::stdout().lock(),
        results.rows.iter().map(|it| (&it.0, Some(&it.1))),
    );
    results
        .warnings()
        .iter()
        .for_each(|line| console.warn(line));
    results
        .summary(&arguments.output)
        .iter()
        .for_each(|line| console.note(line));
    if let Some(least) = arguments
        .fail_under
        .filter(|&least| results.score().is_under(least))
    {
        bail!(
            "the tests catch {} of the mutants, and --fail-under asks for {least}%",
            results.score().percentage()
        );
    }
    printed.context("cannot print to stdout")
}
