//! Splits C and C++ into preprocessing tokens.

use std::ops::Range;
use std::sync::Arc;

const PUNCTUATORS: [&[u8]; 27] = [
    b"<<=", b">>=", b"...", b"->*", b"<=>", b"##", b"->", b"++", b"--", b"<<", b">>", b"<=", b">=",
    b"==", b"!=", b"&&", b"||", b"*=", b"/=", b"%=", b"+=", b"-=", b"&=", b"^=", b"|=", b"::",
    b".*",
];

#[derive(Clone, Debug)]
pub(super) struct Token {
    pub text: Arc<str>,
    /// Where it is spelled. For a token from another file, that means nothing.
    pub range: Range<usize>,
    /// The macro that stands for this token alone, as people know it.
    pub alias: Option<Arc<str>>,
    pub follows_space: bool,
    pub starts_line: bool,
    /// It named a macro during that macro's own expansion, and is never expanded.
    pub is_painted: bool,
}

impl Token {
    pub(super) fn is(&self, text: &str) -> bool {
        &*self.text == text
    }

    pub(super) fn is_name(&self) -> bool {
        let bytes = self.text.as_bytes();
        !bytes[0].is_ascii_digit() && bytes.iter().copied().all(is_word)
    }

    pub(super) fn respelled(&self, text: &str) -> Self {
        Self {
            text: text.into(),
            alias: None,
            is_painted: false,
            ..self.clone()
        }
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

pub(super) fn split(source: &[u8]) -> Vec<Token> {
    let mut tokens = Vec::new();
    let (mut at, mut follows_space, mut starts_line) = (0, false, true);
    while at < source.len() {
        let rest = &source[at..];
        let blank = blank_length(rest);
        if blank > 0 {
            follows_space = true;
            starts_line |= matches!(rest[0], b'\n' | b'\r');
            at += blank;
            continue;
        }
        let length = token_length(rest);
        tokens.push(Token {
            text: String::from_utf8_lossy(&rest[..length]).into(),
            range: at..at + length,
            alias: None,
            follows_space: std::mem::take(&mut follows_space),
            starts_line: std::mem::take(&mut starts_line),
            is_painted: false,
        });
        at += length;
    }
    tokens
}

/// Of the blank, comment or escaped line break that `text` starts with.
fn blank_length(text: &[u8]) -> usize {
    match text {
        [b'\\', b'\r', b'\n', ..] => 3,
        [b'\\', b'\n' | b'\r', ..] => 2,
        [b'/', b'*', rest @ ..] => find(rest, b"*/").map_or(text.len(), |end| end + 4),
        [b'/', b'/', ..] => {
            let mut at = 2;
            while text
                .get(at)
                .is_some_and(|byte| !matches!(byte, b'\n' | b'\r'))
            {
                at += if text[at] == b'\\' {
                    blank_length(&text[at..]).max(1)
                } else {
                    1
                };
            }
            at
        }
        [byte, ..] if *byte <= b' ' => 1,
        _ => 0,
    }
}

fn token_length(text: &[u8]) -> usize {
    if matches!(text, [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]) {
        let goes_on = |&at: &usize| {
            is_word(text[at])
                || text[at] == b'.'
                || matches!(text[at], b'+' | b'-') && b"eEpP".contains(&text[at - 1])
                || text[at] == b'\'' && text.get(at + 1).is_some_and(|&next| is_word(next))
        };
        return 1 + (1..text.len()).take_while(goes_on).count();
    }
    let word = text.iter().take_while(|&&byte| is_word(byte)).count();
    match (&text[..word], text.get(word)) {
        (b"R" | b"LR" | b"uR" | b"UR" | b"u8R", Some(b'"')) => word + raw_length(&text[word..]),
        (b"" | b"L" | b"u" | b"U" | b"u8", Some(b'"' | b'\'')) => {
            word + quoted_length(&text[word..])
        }
        (b"", _) => (PUNCTUATORS.iter().find(|it| text.starts_with(it))).map_or(1, |it| it.len()),
        _ => word,
    }
}

/// A quote that is not closed on its line, as in the text of `#if 0`, stands alone.
fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;
    loop {
        match text.get(at) {
            Some(&quote) if quote == text[0] => return at + 1,
            Some(b'\\') => at += blank_length(&text[at..]).max(2),
            Some(b'\n') | None => return 1,
            Some(_) => at += 1,
        }
    }
}

fn raw_length(text: &[u8]) -> usize {
    let end = text
        .iter()
        .take(18)
        .position(|&byte| byte == b'(')
        .and_then(|open| {
            let closing = [b")", &text[1..open], b"\""].concat();
            Some(find(text, &closing)? + closing.len())
        });
    end.unwrap_or(1)
}

fn find(text: &[u8], wanted: &[u8]) -> Option<usize> {
    text.windows(wanted.len()).position(|it| it == wanted)
}

/// The tokens as they would be written, with the names of constants.
pub(super) fn show<'a>(tokens: impl IntoIterator<Item = &'a Token>) -> String {
    let named = |token: &Token| token.respelled(token.alias.as_ref().unwrap_or(&token.text));
    spell(&Vec::from_iter(tokens.into_iter().map(named)))
}

/// The tokens as they would be written.
pub(super) fn spell<'a>(tokens: impl IntoIterator<Item = &'a Token>) -> String {
    let mut text = String::new();
    for token in tokens {
        text.extend((token.follows_space && !text.is_empty()).then_some(' '));
        text += &token.text;
    }
    text
}
