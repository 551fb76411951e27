//! Compares the functions of a binary with those that a Rust file has.

use super::model::{Function, Parsed, Span};
use crate::map::SourceFunction;
use crate::name::last_name;
use crate::text::Text;

pub(super) const CLOSURE: &str = "{closure}";

fn starting_on<'a>(parsed: &'a Parsed, text: &Text, line: u32) -> &'a [Function] {
    let (all, line) = (&parsed.functions, text.line_range(line));
    let before = |end: usize| all.partition_point(|it| it.span.start < end);
    &all[before(line.start)..before(line.end)]
}

fn is_closure(name: &str) -> bool {
    last_name(name) == CLOSURE || name.ends_with('}')
}

/// The function of the source that the compiler calls `name`, and declares on `line`.
pub(super) fn written<'a>(
    parsed: &'a Parsed,
    text: &Text,
    line: u32,
    name: &str,
) -> Option<&'a Function> {
    let mut here = starting_on(parsed, text, line).iter();
    if is_closure(name) {
        let opens = |it: &&Function| it.is_async && text.line_range(line).contains(&it.body);
        return here
            .find(|it| it.name.is_none())
            .or_else(|| parsed.functions.iter().find(opens));
    }
    let is_named =
        |own: &str| own.starts_with('$') || last_name(name).rsplit(':').next() == Some(own);
    here.find(|it| it.name.as_deref().is_some_and(is_named))
}

/// One of a binary's files.
pub(super) struct Items<'a> {
    pub parsed: &'a Parsed,
    pub text: &'a Text,
    pub file: u32,
}

impl Items<'_> {
    pub(super) fn lines_of(&self, span: &Span) -> std::ops::RangeInclusive<u32> {
        let line = |at: usize| self.text.position(at).0;
        line(span.start)..=line(span.end.saturating_sub(1).max(span.start))
    }

    /// By line, whether it can have code that somebody wrote, as a `#[derive]` cannot.
    pub(super) fn written_lines(&self) -> Vec<bool> {
        let parsed = self.parsed;
        let mut is_written =
            vec![false; self.text.position(self.text.bytes().len()).0 as usize + 1];
        let spans = (parsed.functions.iter().map(|it| &it.span))
            .chain(parsed.macros.iter().map(|it| &it.span))
            .chain(parsed.calls.iter().map(|it| &it.span))
            .chain(&parsed.errors);
        spans
            .flat_map(|it| self.lines_of(it))
            .for_each(|line| is_written[line as usize] = true);
        is_written
    }

    /// Gives a compiled function the name that its copies share. Says whether anybody wrote it:
    /// the test harness adds a `main`, and a closure for each test.
    pub(super) fn identify(&self, function: &mut SourceFunction, is_written: bool) -> bool {
        let (line, name) = (function.declared, &function.name);
        if let Some(found) = written(self.parsed, self.text, line, name) {
            let own = found.name.as_deref().filter(|_| !is_closure(name));
            function.last_name = own.unwrap_or(CLOSURE).to_owned();
            return true;
        }
        let (words, span) = (self.text.line(line), self.text.line_range(line));
        let is_unread = self
            .parsed
            .errors
            .iter()
            .any(|it| it.start < span.end && span.start < it.end);
        let is_call = self
            .parsed
            .calls_at(self.text.offset(line, 0))
            .next()
            .is_some();
        match is_closure(name) {
            true => is_written && (words.contains('|') || words.contains("async") || is_unread),
            false if words.contains("#[derive") => false,
            false => is_written && (is_call || is_unread || words.contains("fn")),
        }
    }
}
