//! Keeps the names that a test file brings apart from those of the subject.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use rustc_hash::FxHashSet;

use super::recipe::{absolute, flags};
use crate::subjects::function::Source;

/// Stands before each name of ours at file scope, until [`Identifiers::resolve`] has made it free.
/// No literal or comment holds a control character.
pub(super) const OWN: char = '\u{1}';
/// The macros that tests take from the standard headers.
const STANDARD: [&str; 8] = [
    "NULL",
    "INT_MIN",
    "INT_MAX",
    "UINT_MAX",
    "LONG_MIN",
    "LONG_MAX",
    "ULONG_MAX",
    "SUBJECT",
];

/// What the subject has named.
#[derive(Clone, Default)]
pub(crate) struct Identifiers {
    /// What it defines for the linker, statics and stubs included.
    pub symbols: FxHashSet<String>,
    words: FxHashSet<String>,
    macros: FxHashSet<String>,
}

impl Identifiers {
    pub(super) fn of(source: &Source) -> Self {
        let symbols = source.binary.symbols().into_iter();
        Self {
            symbols: symbols.map(|symbol| symbol.name.to_owned()).collect(),
            ..Self::default()
        }
    }

    /// Adds what the preprocessor makes of a source file, if it can.
    pub(super) fn read(&mut self, source: &Source, file: &Path) {
        let ours = ["-E", "-dD", "-P", "-w"].map(OsString::from).into_iter();
        let theirs = flags(source, &absolute).into_iter().map(|(word, _)| word);
        let said = (source.compiler).run(ours.chain([absolute(file).into()]).chain(theirs));
        for line in said.iter().flat_map(|said| said.text.lines()) {
            match line.strip_prefix("#define ") {
                Some(rest) => self.macros.extend(words(rest).next().map(str::to_owned)),
                None => self.words.extend(words(line).map(str::to_owned)),
            }
        }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.symbols.contains(name) || self.words.contains(name) || self.macros.contains(name)
    }

    /// `text` with underscores after each of our names that the subject has too.
    pub(super) fn resolve(&self, text: &str) -> String {
        let mut pieces = text.split(OWN);
        let mut resolved = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) =
                piece.split_at(piece.find(|c| !is_in_word(c)).unwrap_or(piece.len()));
            let mut name = name.to_owned();
            while self.has(&name) {
                name.push('_');
            }
            resolved.extend([&name, rest]);
        }
        resolved
    }

    /// Directives that keep the subject's macros from changing `text`.
    pub(super) fn undefine(&self, text: &str) -> String {
        let is_ours = |word: &&str| STANDARD.contains(word) || word.starts_with("__");
        let clashing: BTreeSet<&str> = words(text)
            .filter(|word| self.macros.contains(*word) && !is_ours(word))
            .collect();
        (clashing.iter().map(|name| format!("#undef {name}\n"))).collect()
    }
}

/// Marks the names that one of our own C files defines at file scope.
pub(super) fn mark(template: &str) -> String {
    const OTHERS: [&str; 5] = [
        "ON_HEAP",
        "SET_CONST",
        "STUB_RETURNS",
        "NOT_A_NUMBER",
        "INFINITE",
    ];
    let is_own = |word: &str| {
        OTHERS.contains(&word)
            || ["test_", "TEST_", "EXPECT"]
                .iter()
                .any(|start| word.starts_with(start))
    };
    let mark = |piece: &str| match is_own(piece.trim_end_matches(|c| !is_in_word(c))) {
        true => format!("{OWN}{piece}"),
        false => piece.to_owned(),
    };
    template
        .split_inclusive(|c| !is_in_word(c))
        .map(mark)
        .collect()
}

fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_word(c))
        .filter(|word| !word.is_empty())
}
