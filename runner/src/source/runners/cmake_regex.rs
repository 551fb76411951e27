//! CMake's regular expressions, which have no classes, counts or escapes but `\` for a literal.

use std::fmt::Write;

use regex::bytes::Regex;

/// `None` for one that CMake cannot compile, and that therefore matches nothing there.
pub(super) fn compile(pattern: &str) -> Option<Regex> {
    let mut text = String::from("(?s-u)");
    let mut bytes = pattern.bytes().peekable();
    let mut may_repeat = false;
    while let Some(byte) = bytes.next() {
        match byte {
            b'*' | b'+' | b'?' if !may_repeat => return None,
            b'*' | b'+' | b'?' | b'^' | b'$' | b'.' | b'|' | b'(' | b')' => text.push(byte.into()),
            b'\\' => literal(&mut text, bytes.next()?),
            b'[' => {
                text += if bytes.next_if_eq(&b'^').is_some() {
                    "[^"
                } else {
                    "["
                };
                // The first member stands for itself, even if it is `]` or `-`.
                literal(&mut text, bytes.next()?);
                loop {
                    match bytes.next()? {
                        b']' => break,
                        b'-' if bytes.peek() != Some(&b']') => text.push('-'),
                        member => literal(&mut text, member),
                    }
                }
                text.push(']');
            }
            _ => literal(&mut text, byte),
        }
        may_repeat = !b"*+?|(".contains(&byte);
    }
    Regex::new(&text).ok()
}

fn literal(text: &mut String, byte: u8) {
    _ = write!(text, r"\x{byte:02x}");
}
