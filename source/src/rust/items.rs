//! Compares the functions of a binary with those that a Rust file has.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::model::{Function, Parsed, Span};
use crate::map::{SourceFunction, SourceLine};
use crate::name::last_name;
use crate::text::Text;

const CLOSURE: &str = "{closure}";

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

/// One file as one binary has it.
pub(super) struct Items<'a> {
    pub parsed: &'a Parsed,
    pub text: &'a Text,
    pub file: u32,
    /// The lines that have code or declare a compiled function.
    pub code: &'a BTreeSet<u32>,
}

impl Items<'_> {
    fn lines_of(&self, span: &Span) -> std::ops::RangeInclusive<u32> {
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

    /// The predicates of `cfg` that hold, since code under them was compiled.
    pub(super) fn proven(&self) -> impl Iterator<Item = &str> {
        let gates = self
            .parsed
            .gates
            .iter()
            .filter(|it| self.has_code(&it.span));
        gates.filter_map(|it| it.predicate.as_deref())
    }

    /// Code on a line that it shares with something else is no evidence.
    fn has_code(&self, span: &Span) -> bool {
        let (first, last) = self.lines_of(span).into_inner();
        let is_alone = |line: u32| {
            let whole = self.text.line_range(line);
            let before = &self.text.bytes()[whole.start..span.start.max(whole.start)];
            let after = &self.text.bytes()[span.end.min(whole.end)..whole.end];
            let (before, after) = (before.trim_ascii(), after.trim_ascii());
            (before.is_empty() || before.starts_with(b"#"))
                && (after.is_empty() || after.starts_with(b"//"))
        };
        // The test harness puts its `main` on the first line.
        (self.code.range(first..=last)).any(|&line| line != 1 && is_alone(line))
    }

    /// What the compiler may never have seen.
    pub(super) fn doubtful(&self, proven: &FxHashSet<&str>) -> Vec<Span> {
        let gates = self
            .parsed
            .gates
            .iter()
            .filter(|gate| match &gate.predicate {
                Some(predicate) => !proven.contains(&**predicate),
                None => true,
            });
        let gates = gates.map(|it| it.span.clone());
        gates.chain(self.parsed.errors.iter().cloned()).collect()
    }

    /// The functions that the compiler saw and the binary lacks, each with its lines.
    pub(super) fn absent(
        &self,
        compiled: &FxHashSet<(u32, &str)>,
        doubtful: &[Span],
    ) -> Vec<(SourceFunction, Vec<SourceLine>)> {
        let is_seen = |at: usize| !doubtful.iter().any(|it| it.contains(&at));
        let mut found = Vec::new();
        for (index, function) in self.parsed.functions.iter().enumerate() {
            let (declared, last) = self.lines_of(&function.span).into_inner();
            let name = function.name.as_deref().unwrap_or(CLOSURE);
            if function.is_in_macro
                || compiled.contains(&(declared, name))
                || !is_seen(function.span.start)
            {
                continue;
            }
            let inner = self.parsed.functions[index + 1..].iter();
            let inner = Vec::from_iter(inner.take_while(|it| it.span.start < function.span.end));
            let steps = &self.parsed.steps;
            let steps = steps[steps.partition_point(|&at| at < function.body)..]
                .iter()
                .copied();
            let steps = steps.take_while(|&at| at < function.span.end);
            let steps =
                steps.filter(|at| is_seen(*at) && !inner.iter().any(|it| it.span.contains(at)));
            let mut lines = BTreeSet::from_iter(steps.map(|at| self.text.position(at).0));
            // A closure shares its first and last line with the function around it.
            if function.name.is_some() {
                lines.extend([declared, last]);
            } else {
                lines.retain(|&line| declared < line && line < last);
            }
            if declared != last
                && lines
                    .iter()
                    .any(|it| *it != declared && self.code.contains(it))
            {
                continue;
            }
            let line = |line| SourceLine {
                file: self.file,
                line,
                counters: Vec::new(),
                absent_function: Some(declared),
            };
            let function = SourceFunction {
                name: function.path.clone(),
                last_name: name.to_owned(),
                file: self.file,
                line: declared,
                declared,
                calls: None,
                is_inlined: false,
            };
            found.push((function, lines.into_iter().map(line).collect()));
        }
        found
    }
}
