//! Classes and cases of characters in the C locale.

use super::{Call, Library};
use crate::Term;

type Class = (&'static str, fn(&u8) -> bool);

/// In the order of their bits in glibc's `<ctype.h>`.
const CLASSES: [Class; 12] = [
    ("isupper", u8::is_ascii_uppercase),
    ("islower", u8::is_ascii_lowercase),
    ("isalpha", u8::is_ascii_alphabetic),
    ("isdigit", u8::is_ascii_digit),
    ("isxdigit", u8::is_ascii_hexdigit),
    ("isspace", |byte| matches!(byte, b' ' | b'\t'..=b'\r')),
    ("isprint", |byte| matches!(byte, b' '..=b'~')),
    ("isgraph", u8::is_ascii_graphic),
    ("isblank", |byte| matches!(byte, b' ' | b'\t')),
    ("iscntrl", u8::is_ascii_control),
    ("ispunct", u8::is_ascii_punctuation),
    ("isalnum", u8::is_ascii_alphanumeric),
];

/// The entries for -128 to 255 of the table that this function of glibc leads to, and their width.
pub(crate) fn table(name: &str) -> Option<(Vec<u64>, u8)> {
    let cased = |convert: fn(&u8) -> u8| {
        let entry = |code: i32| {
            if code == -1 {
                u64::from(u32::MAX)
            } else {
                convert(&(code as u8)).into()
            }
        };
        ((-128..256).map(entry).collect(), 32)
    };
    let classes = |code: i32| {
        let bits = CLASSES
            .iter()
            .enumerate()
            .map(|(bit, class)| u16::from(class.1(&(code as u8))) << bit);
        u64::from(bits.sum::<u16>().swap_bytes())
    };
    match name {
        "__ctype_b_loc" => Some(((-128..256).map(classes).collect(), 16)),
        "__ctype_tolower_loc" => Some(cased(u8::to_ascii_lowercase)),
        "__ctype_toupper_loc" => Some(cased(u8::to_ascii_uppercase)),
        _ => None,
    }
}

impl<L: Library> Call<'_, L> {
    pub(super) fn lower(&mut self, byte: Term) -> Term {
        self.terms.ite(
            self.terms.between(byte, b'A'.into(), b'Z'.into()),
            self.terms.offset(byte, 32),
            byte,
        )
    }

    /// `isalpha`, `tolower` and their kin, as functions.
    pub(super) fn classify(&mut self, name: &str, code: Term) -> Option<Term> {
        let (terms, byte) = (self.terms, self.terms.extract(code, 0, 8));
        let is_byte = terms.ule(code, code.like(255));
        let result = match name {
            "tolower" => terms.zext(self.lower(byte), 32),
            "toupper" => terms.ite(
                terms.between(code, b'a'.into(), b'z'.into()),
                terms.sub(code, code.like(32)),
                code,
            ),
            _ => {
                let bit = CLASSES.iter().position(|class| class.0 == name)?;
                let members: Vec<u64> =
                    (0..=255).map(|byte| CLASSES[bit].1(&byte).into()).collect();
                let usual = code.like((1u16 << bit).swap_bytes().into());
                let any = self.library.unspecified(usual);
                terms.ite(
                    terms.lookup(&members, byte, 1),
                    terms.ite(terms.is_zero(any), usual, any),
                    code.like(0),
                )
            }
        };
        self.library.use_locale()?;
        let other = if is_byte == Term::TRUE {
            result
        } else {
            self.library.unspecified(result)
        };
        Some(terms.ite(is_byte, result, other))
    }
}
