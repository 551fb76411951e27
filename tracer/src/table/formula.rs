//! Keeps a spreadsheet from taking a cell for a formula, by a leading apostrophe.

use std::borrow::Cow;

/// Apostrophes are looked past, so that escaping can be undone without doubt.
pub fn needs_escape(text: &str) -> bool {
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

/// `#NAME?`, `#DIV/0!`, `#N/A` and their like in any language, and LibreOffice's `Err:510`.
pub(crate) fn is_error_value(cell: &str) -> bool {
    let is_shouted = |name: &str| {
        let word = name.trim_end_matches(['?', '!', ' ']);
        let is_part = |c: char| c.is_uppercase() || "/0_¿¡".contains(c);
        word.contains(char::is_uppercase)
            && word.chars().all(is_part)
            && (name.ends_with(['?', '!']) || word == "N/A")
    };
    let is_code = |code: &str| code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_digit());
    cell.strip_prefix('#').is_some_and(is_shouted) || cell.strip_prefix("Err:").is_some_and(is_code)
}
