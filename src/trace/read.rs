//! `trace -r`: prints recorded runs as a tree, as tables, or for other tools.

use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use pathlode_coverage::{Export, Filter, Format, Remark, find_runs, reaching};
use pathlode_source::Pattern;
use pathlode_tracer::limits::start_workers;
use pathlode_tracer::wording::one_line;

use crate::console::{Console, Usage, one_of, survive_file_limit};
use crate::own_code::OwnCode;

#[rustfmt::skip]
const FORMATS: &[(&str, Format, &str)] = &[
    ("tree", Format::Tree, "The call tree, with loops folded"),
    ("events", Format::Events, "CSV of every entry and exit"),
    ("calls", Format::Calls, "CSV of each function's calls and times"),
    ("summary", Format::Summary, "A table of the lines, functions and branches that ran, by file"),
    ("lcov", Format::Lcov, "Function, line and branch coverage for genhtml"),
    ("cobertura", Format::Cobertura, "Coverage as XML, for a CI service"),
    ("markdown", Format::Markdown, "The summary, for a merge request"),
    ("html", Format::Html, "One page with the source, and the runs that reach each line"),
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

    /// What to print [default: tree, or summary with an option of coverage]
    #[arg(long, value_parser = one_of(FORMATS), ignore_case = true, requires = "read")]
    format: Option<Format>,

    /// Show only calls of this function, and what they call (repeatable; * and ? match)
    #[arg(long, value_name = "NAME", requires = "read")]
    function: Vec<Pattern>,

    /// Hide calls of this function, and what they call (repeatable)
    #[arg(long, value_name = "NAME", requires = "read")]
    exclude: Vec<Pattern>,

    /// Show only this many levels of calls
    #[arg(long, value_name = "N", requires = "read")]
    depth: Option<NonZeroUsize>,

    /// Exit with 1 if fewer of the lines ran
    #[arg(long, value_name = "PERCENT", value_parser = crate::console::percentage, requires = "read")]
    fail_under: Option<f64>,

    /// Print the names of the runs that reach this line or function
    #[arg(long, value_name = "FILE:LINE|FUNCTION", requires = "read")]
    #[arg(conflicts_with_all = ["format", "function", "exclude", "depth", "fail_under", "diff"])]
    reaching: Option<String>,

    /// In coverage, also list source files that are not on this machine
    #[arg(long, requires = "read")]
    keep_missing: bool,

    #[command(flatten)]
    code: OwnCode,
}

impl Arguments {
    /// Whether an option was given that only `-r` takes, and that the parser lets through.
    pub(super) fn chooses_code(&self) -> bool {
        self.code.is_given()
    }
}

pub(super) fn print(arguments: Arguments, console: &Console) -> anyhow::Result<ExitCode> {
    let wants_coverage =
        arguments.fail_under.is_some() || arguments.keep_missing || arguments.code.needs_sources();
    let format = arguments.format.unwrap_or(if wants_coverage {
        Format::Summary
    } else {
        Format::Tree
    });
    let mut filter = Filter {
        function: arguments.function,
        exclude: arguments.exclude,
        scope: arguments.code.scope()?,
        depth: arguments.depth,
    };
    filter.scope.keep_missing = arguments.keep_missing;
    if format.is_coverage() && filter.follows_calls() {
        bail!(Usage(
            "line counts are kept for a whole run, so --function, --exclude and --depth cannot \
             narrow coverage; use --file or --exclude-file"
                .into()
        ));
    }
    if !format.is_coverage() && wants_coverage {
        bail!(Usage(
            "--diff, --all-code, --path-map, --fail-under and --keep-missing need --format lcov, \
             summary, cobertura, markdown or html"
                .into()
        ));
    }
    let tell = |remark| match remark {
        Remark::Note(text) => console.note(text),
        Remark::Warning(text) => console.warn(text),
    };
    survive_file_limit()?;
    start_workers().context("cannot start the workers")?;
    let runs = find_runs(&arguments.read, &tell)?;
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    if let Some(place) = &arguments.reaching {
        for run in reaching(&runs, place, filter.scope, &tell)? {
            writeln!(out, "{}", one_line(&run.name))?;
        }
        out.flush()?;
        return Ok(ExitCode::SUCCESS);
    }
    let (is_patch, export) = (filter.scope.diff.is_some(), Export { format, filter });
    let Some(least) = arguments.fail_under else {
        export
            .write(&runs, out, &tell)
            .context("cannot write to stdout")?;
        return Ok(ExitCode::SUCCESS);
    };
    // A reader that closes the pipe early must not turn the verdict into a success.
    let mut text = Vec::new();
    let lines = export.write(&runs, &mut text, &tell)?.unwrap_or_default();
    let written = out.write_all(&text).and_then(|()| out.flush());
    if lines.all == 0 && !is_patch {
        console.warn("no line counts, so --fail-under fails");
    } else if lines.is_under(least) {
        console.warn(format!(
            "{lines} lines ran: {}, under {least}%",
            lines.percentage()
        ));
    } else {
        written.context("cannot write to stdout")?;
        return Ok(ExitCode::SUCCESS);
    }
    Ok(ExitCode::FAILURE)
}
