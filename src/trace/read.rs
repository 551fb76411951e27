//! `trace -r`: prints recorded runs as a tree, as tables, or for other tools.

use std::io::{self, BufWriter};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use pathlode_coverage::{Export, Filter, Format, Pattern, Remark, find_runs};

use crate::console::{Console, Usage, one_of, survive_file_limit};
use pathlode_tracer::limits::start_workers;

#[rustfmt::skip]
const FORMATS: &[(&str, Format, &str)] = &[
    ("tree", Format::Tree, "The call tree, with loops folded"),
    ("events", Format::Events, "CSV of every entry and exit"),
    ("calls", Format::Calls, "CSV of each function's calls and times"),
    ("lcov", Format::Lcov, "Function, line and branch coverage for genhtml"),
    ("chrome", Format::Chrome, "JSON for Perfetto"),
    ("folded", Format::Folded, "Stacks for flame graph tools"),
];

/// The options of `trace` that read what was recorded.
#[derive(Debug, clap::Args)]
#[group(id = "reading")]
#[command(next_help_heading = "Reading")]
pub(super) struct Arguments {
    /// Read these traces, or folders of them, and run nothing
    #[arg(short, long, value_name = "TRACE|DIR", num_args = 1..)]
    pub read: Vec<PathBuf>,

    /// What to print [default: tree]
    #[arg(long, value_parser = one_of(FORMATS), ignore_case = true, requires = "read")]
    format: Option<Format>,

    /// Show only calls of this function, and what they call (repeatable; * and ? match)
    #[arg(long, value_name = "NAME", requires = "read")]
    function: Vec<Pattern>,

    /// Hide calls of this function, and what they call (repeatable)
    #[arg(long, value_name = "NAME", requires = "read")]
    exclude: Vec<Pattern>,

    /// Show only the functions of this source file or folder (repeatable)
    #[arg(long, value_name = "PATH", value_parser = Pattern::for_files, requires = "read")]
    file: Vec<Pattern>,

    /// Hide the functions of this source file or folder (repeatable)
    #[arg(long, value_name = "PATH", value_parser = Pattern::for_files, requires = "read")]
    exclude_file: Vec<Pattern>,

    /// Show only this many levels of calls
    #[arg(long, value_name = "N", requires = "read")]
    depth: Option<NonZeroUsize>,

    /// With --format lcov, also list source files that are not on this machine
    #[arg(long, requires = "read")]
    keep_missing: bool,
}

pub(super) fn print(arguments: Arguments, console: &Console) -> anyhow::Result<ExitCode> {
    let export = Export {
        format: arguments.format.unwrap_or(Format::Tree),
        filter: Filter {
            function: arguments.function,
            exclude: arguments.exclude,
            file: arguments.file,
            exclude_file: arguments.exclude_file,
            depth: arguments.depth,
        },
        keep_missing: arguments.keep_missing,
    };
    if export.format == Format::Lcov && export.filter.follows_calls() {
        bail!(Usage(
            "line counts are kept for a whole run, so --function, --exclude and --depth cannot \
             narrow --format lcov; use --file or --exclude-file"
                .into()
        ));
    }
    if export.format != Format::Lcov && export.keep_missing {
        bail!(Usage("--keep-missing needs --format lcov".into()));
    }
    let tell = |remark| match remark {
        Remark::Note(text) => console.note(text),
        Remark::Warning(text) => console.warn(text),
    };
    survive_file_limit()?;
    start_workers().context("cannot start the workers")?;
    let runs = find_runs(&arguments.read, &tell)?;
    let out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let written = export.write(&runs, out, &tell);
    written.context("cannot write to stdout")?;
    Ok(ExitCode::SUCCESS)
}
