//! Lists of names in a sentence.

/// So many names or lines are given in one sentence.
const NAMED: usize = 10;

pub(crate) fn some_of(names: &[impl AsRef<str>]) -> String {
    let shown = Vec::from_iter(names.iter().take(NAMED).map(AsRef::as_ref)).join(", ");
    match names.len().saturating_sub(NAMED) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
