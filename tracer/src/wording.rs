//! Numbers and names as they are shown to people.

use std::borrow::Cow;
use std::fmt::Display;

/// A number with its noun: "1 run", "2 runs", "3 branches".
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    let hissing = ["s", "sh", "ch", "x"].iter().any(|end| noun.ends_with(end));
    let ending = match (count.as_str(), hissing) {
        ("1", _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    format!("{count} {noun}{ending}")
}

/// The first `limit` items, and how many more there are.
pub fn listed(items: impl IntoIterator<Item: Display>, limit: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items
        .by_ref()
        .take(limit)
        .map(|item| item.to_string())
        .collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Names come from files and binaries, and must not be able to command the terminal.
pub fn printable(text: &str) -> String {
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
pub fn one_line(text: &str) -> Cow<'_, str> {
    if text.contains(char::is_control) {
        printable(&text.replace('\n', "\\n")).into()
    } else {
        text.into()
    }
}

/// What XML 1.0 has no way to write (its section 2.2) is spelled out, as are other controls.
pub fn xml_text(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '&' | '\'' | '<' | '>' | '\t' | '\n' => format!("&#{};", u32::from(c)),
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => c.escape_default().collect(),
        _ => c.into(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn escape_sequences_are_shown_and_not_sent() {
        assert_eq!(super::printable("é\x1b[2J\r\n"), "é\\u{1b}[2J\\r\n");
    }
}
