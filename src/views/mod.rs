//! `trace -r`: prints recorded runs as a tree, as tables, or for other tools.

mod calls;
mod chrome;
mod coverage;
mod events;
mod filter;
mod folded;
mod functions;
mod lcov;
mod pattern;
mod playback;
mod runs;
mod tree;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use pathlode_tracer::format::ListedRun;

use crate::console::{Console, Usage, counted};
use filter::Filter;
use playback::Playback;

/// The options of `trace` that read what was recorded.
#[derive(Debug, clap::Args)]
#[group(id = "reading")]
#[command(next_help_heading = "Reading")]
pub struct Arguments {
    /// Read these traces, or folders of them, and run nothing
    #[arg(short, long, value_name = "TRACE|DIR", num_args = 1..)]
    pub read: Vec<PathBuf>,

    /// What to print [default: tree]
    #[arg(long, value_enum, ignore_case = true, requires = "read")]
    format: Option<Format>,

    #[command(flatten)]
    filter: Filter,

    /// With --format lcov, also list source files that are not on this machine
    #[arg(long, requires = "read")]
    keep_missing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// The call tree, with loops folded
    Tree,
    /// CSV of every entry and exit
    Events,
    /// CSV of each function's calls and times
    Calls,
    /// Function, line and branch coverage for genhtml
    Lcov,
    /// JSON for Perfetto
    Chrome,
    /// Stacks for flame graph tools
    Folded,
}

/// Prints the runs that `arguments` name to stdout.
pub fn run(arguments: &Arguments, console: &Console) -> anyhow::Result<ExitCode> {
    let format = arguments.format.unwrap_or(Format::Tree);
    check_usage(arguments, format)?;
    let runs = runs::find(&arguments.read, console)?;
    print(&runs, format, arguments, console).context("cannot write to stdout")?;
    Ok(ExitCode::SUCCESS)
}

fn print(
    runs: &[ListedRun],
    format: Format,
    arguments: &Arguments,
    console: &Console,
) -> io::Result<()> {
    let playback = Playback::new(runs, &arguments.filter, console);
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match format {
        Format::Tree => playback.play(tree::Tree::new(&mut out)),
        Format::Events => playback.play(events::Events::new(&mut out)?),
        Format::Calls => playback.play(calls::Calls::new(&mut out, all_timed(runs, console))),
        Format::Lcov => playback.play(lcov::Lcov::new(&mut out, arguments, console)),
        Format::Chrome => {
            let timed = all_timed(runs, console);
            if !timed {
                console.note("Each event is drawn as 1 µs; record with --time for real durations.");
            }
            playback.play(chrome::Chrome::new(&mut out, timed)?)
        }
        Format::Folded => {
            let (timed, depth) = (all_timed(runs, console), arguments.filter.depth);
            playback.play(folded::Folded::new(&mut out, timed, depth, console))
        }
    }?;
    out.flush()
}

fn check_usage(arguments: &Arguments, format: Format) -> anyhow::Result<()> {
    if format == Format::Lcov && arguments.filter.follows_calls() {
        bail!(Usage(
            "line counts are kept for a whole run, so --function, --exclude and --depth cannot \
             narrow --format lcov; use --file or --exclude-file"
                .into()
        ));
    }
    if format != Format::Lcov && arguments.keep_missing {
        bail!(Usage("--keep-missing needs --format lcov".into()));
    }
    Ok(())
}

/// Views that join runs use times only if every run has them.
fn all_timed(runs: &[ListedRun], console: &Console) -> bool {
    let untimed: Vec<_> = runs.iter().filter(|listed| !listed.run.has_times).collect();
    if !untimed.is_empty() && untimed.len() < runs.len() {
        console.warn(format_args!(
            "times are left out, since {} of {}, such as {}, had no --time; name only the traces \
             that had it",
            untimed.len(),
            counted(runs.len(), "run"),
            untimed[0].name
        ));
    }
    untimed.is_empty()
}
