//! Words a message and writes it to stderr.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;

use clap::builder::styling::AnsiColor;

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
    let line = format!("{prefix}{}\n", printable(&text.to_string()));
    // With stderr closed there is nobody left to tell.
    let _ = anstream::stderr().write_all(line.as_bytes());
}

/// Names come from files and binaries, and must not be able to command the terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && !"\n\t".contains(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Text for one line of output, with every control character spelled out.
pub(crate) fn one_line(text: &str) -> Cow<'_, str> {
    if text.contains(char::is_control) {
        printable(&text.replace('\n', "\\n")).into()
    } else {
        text.into()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn escape_sequences_are_shown_and_not_sent() {
        assert_eq!(super::printable("é\x1b[2J\r\n"), "é\\u{1b}[2J\\r\n");
    }
}
