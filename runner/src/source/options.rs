//! Reads the options in the command line of a runner or a framework.

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;

/// The value of the last of the options `names`, as in `-j4`, `-j 4`, `--jobs=4` or `--jobs 4`. It
/// is empty if nothing follows.
pub(super) fn value<'a>(words: &'a [OsString], names: &[&str]) -> Option<&'a str> {
    (0..words.len()).rev().find_map(|at| {
        let word = words[at].to_str()?;
        names
            .iter()
            .find_map(|name| match word.strip_prefix(name)? {
                "" => words.get(at + 1).map_or(Some(""), |next| next.to_str()),
                rest if name.len() == 2 => Some(rest.strip_prefix('=').unwrap_or(rest)),
                rest => rest.strip_prefix('='),
            })
    })
}

/// The first of the long options `names` that is given, or of the short ones that stands alone.
pub(super) fn given<'a>(words: &[OsString], names: &[&'a str]) -> Option<&'a str> {
    let mut names = names.iter().copied();
    names.find(|name| words.iter().any(|word| name_of(word) == *name))
}

/// How many workers an option asks for. `None` is one a core, as for the option without a number.
pub(super) fn workers(value: Option<&str>) -> Option<NonZeroUsize> {
    value.map_or(Some(NonZeroUsize::MIN), |value| value.parse().ok())
}

/// Each option with its value, and each other word alone. `valued` are those that take one.
pub(super) fn groups<'a>(
    mut words: &'a [OsString],
    valued: &'a [&str],
) -> impl Iterator<Item = &'a [OsString]> {
    std::iter::from_fn(move || {
        let has_value = words
            .first()?
            .to_str()
            .is_some_and(|word| valued.contains(&word));
        words.split_off(..words.len().min(1 + usize::from(has_value)))
    })
}

pub(super) fn is_option(word: &OsStr) -> bool {
    word.as_encoded_bytes().starts_with(b"-")
}

/// A word up to any `=`.
pub(super) fn name_of(word: &OsStr) -> &str {
    word.to_str()
        .and_then(|word| word.split('=').next())
        .unwrap_or_default()
}

/// `words` with `more` behind them.
pub(super) fn with<T: Into<OsString>>(
    words: &[OsString],
    more: impl IntoIterator<Item = T>,
) -> Vec<OsString> {
    words
        .iter()
        .cloned()
        .chain(more.into_iter().map(Into::into))
        .collect()
}
