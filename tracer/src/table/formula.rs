//! Keeps a spreadsheet from taking a cell for a formula, by a leading apostrophe.

use std::borrow::Cow;

/// Apostrophes are looked past, so that escaping can be undone without doubt.
fn needs_escape(text: &str) -> bool {
    let risky = |first: char| "=+-@".contains(first) || first.is_whitespace();
    text.trim_start_matches('\'').starts_with(risky) && !is_number(text)
}

fn is_number(text: &str) -> bool {
    text.ends_with(|last: char| last.is_ascii_digit()) && text.parse::<f64>().is_ok()
}

pub(super) fn escape(text: &str) -> Cow<'_, str> {
    if needs_escape(text) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

pub(super) fn unescape(cell: &str) -> &str {
    let escaped = cell.strip_prefix('\'').filter(|text| needs_escape(text));
    escaped.unwrap_or(cell)
}
