//! Words a message and writes it to stderr.

use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;

use clap::builder::styling::AnsiColor;
use pathlode_tracer::limits;
use pathlode_tracer::wording::printable;

#[derive(Clone, Copy)]
pub(super) enum Level {
    Note,
    Warning,
    Error,
}

pub(super) fn print(level: Level, text: impl Display) {
    let labelled = |label, colour: AnsiColor| {
        // The traced program, and the other end of a pipe, write to the same terminal.
        let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
        let command = program.file_name().unwrap_or_default().display();
        let style = colour.on_default().bold();
        format!("{command}: {style}{label}:{style:#} ")
    };
    let prefix = match level {
        Level::Note => String::new(),
        Level::Warning => labelled("warning", AnsiColor::Yellow),
        Level::Error => labelled("error", AnsiColor::Red),
    };
    let text = text.to_string();
    let advice = limit_behind(&text).map_or(String::new(), |advice| format!("; {advice}"));
    let line = format!("{prefix}{}{advice}\n", printable(&text));
    // With stderr closed there is nobody left to tell.
    let _ = anstream::stderr().write_all(line.as_bytes());
}

/// Errors of any library pass here, some of them as text from another process.
fn limit_behind(text: &str) -> Option<String> {
    let (errno, _) = text.rsplit_once("(os error ")?.1.split_once(')')?;
    limits::behind(errno.parse().ok()?).filter(|_| !text.contains("ulimit"))
}
