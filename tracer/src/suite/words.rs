//! Splits and joins arguments by the quoting rules of the POSIX shell.
//!
//! That includes `$'...'` (POSIX.1-2024), by which any bytes can stand in a text file.

use std::ffi::{OsStr, OsString};
use std::iter::{Copied, Peekable};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

type Bytes<'a> = Peekable<Copied<std::slice::Iter<'a, u8>>>;

/// The words of `text`, with nothing expanded. None if a quote is left open or it holds a NUL.
pub fn split_words(text: &str) -> Option<Vec<OsString>> {
    let mut rest = text.as_bytes().iter().copied().peekable();
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    while let Some(byte) = rest.next() {
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' => words.extend(word.take()),
            b'\\' if rest.next_if_eq(&b'\n').is_some() => {}
            b'\\' => word
                .get_or_insert_default()
                .push(rest.next().unwrap_or(b'\\')),
            b'\'' => single_quoted(&mut rest, word.get_or_insert_default())?,
            b'"' => double_quoted(&mut rest, word.get_or_insert_default())?,
            b'$' if rest.next_if_eq(&b'\'').is_some() => {
                dollar_quoted(&mut rest, word.get_or_insert_default())?;
            }
            _ => word.get_or_insert_default().push(byte),
        }
    }
    let checked = |word: Vec<u8>| (!word.contains(&0)).then(|| OsString::from_vec(word));
    words.into_iter().chain(word).map(checked).collect()
}

fn single_quoted(rest: &mut Bytes, word: &mut Vec<u8>) -> Option<()> {
    loop {
        match rest.next()? {
            b'\'' => return Some(()),
            byte => word.push(byte),
        }
    }
}

fn double_quoted(rest: &mut Bytes, word: &mut Vec<u8>) -> Option<()> {
    loop {
        match rest.next()? {
            b'"' => return Some(()),
            b'\\' if rest.next_if_eq(&b'\n').is_some() => {}
            b'\\' => word.push(
                rest.next_if(|next| b"$`\"\\".contains(next))
                    .unwrap_or(b'\\'),
            ),
            byte => word.push(byte),
        }
    }
}

fn dollar_quoted(rest: &mut Bytes, word: &mut Vec<u8>) -> Option<()> {
    loop {
        match rest.next()? {
            b'\'' => return Some(()),
            b'\\' => word.push(escape_sequence(rest).unwrap_or(b'\\')),
            byte => word.push(byte),
        }
    }
}

fn escape_sequence(rest: &mut Bytes) -> Option<u8> {
    const LETTERS: &[u8] = b"abefnrtv\\'\"";
    const MEANINGS: &[u8] = b"\x07\x08\x1b\x0c\n\r\t\x0b\\'\"";
    if let Some(place) = LETTERS
        .iter()
        .position(|letter| rest.peek() == Some(letter))
    {
        rest.next();
        Some(MEANINGS[place])
    } else if rest.next_if_eq(&b'c').is_some() {
        rest.next().map(|letter| letter.to_ascii_uppercase() ^ 0x40)
    } else if rest.next_if_eq(&b'x').is_some() {
        number(rest, 16, 2)
    } else {
        number(rest, 8, 3)
    }
}

fn number(rest: &mut Bytes, radix: u32, max_digits: usize) -> Option<u8> {
    let digit = || {
        let value = char::from(*rest.peek()?).to_digit(radix)?;
        rest.next().map(|_| value)
    };
    let digits = std::iter::from_fn(digit).take(max_digits);
    digits
        .reduce(|high, low| high * radix + low)
        .map(|value| value as u8)
}

/// One line that a shell, or [`split_words`], turns back into `words`.
pub fn join_words(words: &[impl AsRef<OsStr>]) -> String {
    let quoted: Vec<_> = words.iter().map(|word| quote(word.as_ref())).collect();
    quoted.join(" ")
}

/// As [`join_words`], but never starting as a spreadsheet's formula does.
pub(super) fn join_for_cell(words: &[OsString]) -> String {
    let line = join_words(words);
    if !line.starts_with(['=', '+', '-', '@']) && !crate::table::is_error_value(&line) {
        return line;
    }
    let (first, others) = line.split_at(words[0].len());
    format!("'{first}'{others}")
}

fn quote(word: &OsStr) -> String {
    let plain = |c: char| c.is_alphanumeric() || "%+,-./:=@_".contains(c);
    match word.to_str() {
        Some(text) if !text.is_empty() && text.chars().all(plain) => text.to_owned(),
        Some(text) if !text.contains(char::is_control) => {
            format!("'{}'", text.replace('\'', r"'\''"))
        }
        _ => {
            // Octal, since POSIX leaves open what a third hexadecimal digit means.
            let escape = |&byte: &u8| match byte {
                b'\t' | b'\n' | b'\r' | b' '..=b'~' => byte.escape_ascii().to_string(),
                _ => format!("\\{byte:03o}"),
            };
            format!(
                "$'{}'",
                word.as_bytes().iter().map(escape).collect::<String>()
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    fn as_bash_splits(line: &str) -> Vec<OsString> {
        let script = format!("printf '%s\\0' {line}");
        let output = Command::new("bash").args(["-c", &script]).output().unwrap();
        let words = output.stdout.split_inclusive(|&byte| byte == 0);
        words
            .map(|word| OsStr::from_bytes(&word[..word.len() - 1]).into())
            .collect()
    }

    #[test]
    fn splits_as_bash_does() {
        let line = r#"a\ b '' 'c\d'"e\"\$\f" $'\x41\101\n\'\cA\q' -x=é a#b "#;
        assert_eq!(split_words(line).unwrap(), as_bash_splits(line));
    }

    #[test]
    fn any_bytes_come_back_through_bash_and_through_us() {
        let mut random = StdRng::seed_from_u64(1);
        let alphabet = b"a7-= '\"\\$`*#~;\n\r\x01\xc3\xa9\xff";
        let mut words = vec![OsString::from("-dc")];
        for length in (0..6).cycle().take(600) {
            let word = (0..length).map(|_| alphabet[random.random_range(0..alphabet.len())]);
            words.push(OsString::from_vec(word.collect()));
        }
        let line = join_for_cell(&words);
        assert!(line.starts_with("'-dc' ") && !line.contains('\n'));
        assert_eq!(as_bash_splits(&line), words);
        assert_eq!(split_words(&line).unwrap(), words);
    }

    #[test]
    fn open_quotes_and_nul_are_refused() {
        for line in ["'a", "a\"b\\\"", "$'a\\'", r"$'\0'"] {
            assert_eq!(split_words(line), None, "{line}");
        }
    }
}
