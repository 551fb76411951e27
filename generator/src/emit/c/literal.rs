//! Writes numbers and strings as C literals that mean exactly the same bits.

use pathlode_binary::dwarf::{Type, TypeId, Types};

use super::identifiers::OWN;
use crate::subjects::function::input::Scalar;

/// Longer strings and lists go on in another line.
const LINE: usize = 72;

pub(super) fn number(types: &Types, ty: TypeId, scalar: &Scalar, bits: u128) -> String {
    if scalar.float {
        return real(scalar, bits);
    }
    let value = scalar.integer(bits);
    if let Type::Enum(enumeration) = types.bare(ty)
        && let Some((name, _)) = enumeration.members.iter().find(|member| member.1 == value)
    {
        return name.clone();
    }
    let character = u8::try_from(value)
        .ok()
        .filter(|_| types.is_char(ty))
        .and_then(character);
    character.unwrap_or_else(|| integer(value, scalar))
}

pub(super) fn character(byte: u8) -> Option<String> {
    match byte {
        b'\'' | b'\\' => Some(format!("'\\{}'", byte as char)),
        b' '..=b'~' => Some(format!("'{}'", byte as char)),
        _ => None,
    }
}

pub(super) fn integer(value: i128, scalar: &Scalar) -> String {
    let limits = [
        (i32::MIN.into(), "INT_MIN"),
        (i32::MAX.into(), "INT_MAX"),
        (u32::MAX.into(), "UINT_MAX"),
        (i64::MIN.into(), "LONG_MIN"),
        (i64::MAX.into(), "LONG_MAX"),
        (u64::MAX.into(), "ULONG_MAX"),
    ];
    let fits = |name: &str| {
        scalar.width < 128
            && (scalar.width > 32 || !name.contains("LONG"))
            && (!scalar.signed || !name.starts_with('U'))
    };
    if let Some((_, name)) = limits
        .into_iter()
        .find(|&(limit, name): &(i128, &str)| limit == value && fits(name))
    {
        return name.to_owned();
    }
    let is_negative_unsigned = !scalar.signed && value < 0;
    match i64::try_from(value) {
        Ok(small)
            if small != i64::MIN
                && !is_negative_unsigned
                && (scalar.signed || small <= i32::MAX.into()) =>
        {
            small.to_string()
        }
        _ if u64::try_from(value).is_ok() => format!("{value:#x}u"),
        _ => {
            let ty = if scalar.signed {
                "__int128"
            } else {
                "unsigned __int128"
            };
            format!(
                "({ty})((unsigned __int128){:#x}u << 64 | {:#x}u)",
                (value >> 64) as u64,
                value as u64
            )
        }
    }
}

pub(super) fn real(scalar: &Scalar, bits: u128) -> String {
    let value = scalar.real(bits);
    let sign = if value.is_sign_negative() { "-" } else { "" };
    let exponent = (bits >> 64) as i32 & 0x7fff;
    match scalar.width {
        80 if exponent != 0x7fff
            && (value.abs() > 1e15
                || (value * 1024.0).fract() != 0.0
                || Scalar {
                    range: None,
                    ..*scalar
                }
                .of_real(value)
                    != bits) =>
        {
            format!("{sign}{:#x}p{}L", bits as u64, exponent.max(1) - 16383 - 63)
        }
        _ if value.is_nan() => format!("{sign}{OWN}NOT_A_NUMBER"),
        _ if value.is_infinite() => format!("{sign}{OWN}INFINITE"),
        32 => format!("{:?}f", value as f32),
        64 => format!("{value:?}"),
        // A double with so few bits has an exact decimal of at most ten places.
        _ => match format!("{value:.10}").trim_end_matches('0') {
            whole if whole.ends_with('.') => format!("{whole}0L"),
            digits => format!("{digits}L"),
        },
    }
}

/// A string literal, in pieces that fit a line.
pub(super) fn string(bytes: &[u8]) -> String {
    let (mut text, mut line) = (String::from('"'), 0);
    for (index, &byte) in bytes.iter().enumerate() {
        if text.len() - line > LINE {
            text += "\"\n        \"";
            line = text.len();
        }
        match byte {
            b'"' | b'\\' => text.extend(['\\', byte as char]),
            b'\n' => text += "\\n",
            b'\t' => text += "\\t",
            b'\r' => text += "\\r",
            // Two question marks could start a trigraph.
            b'?' if text.ends_with('?') => text += "\\?",
            b' '..=b'~' => text.push(byte as char),
            0 if !bytes.get(index + 1).is_some_and(u8::is_ascii_digit) => text += "\\0",
            _ => text += &format!("\\{byte:03o}"),
        }
    }
    text + "\""
}

/// Items between commas, in lines that fit.
pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    let (mut text, mut line) = (String::new(), 0);
    for item in items {
        if text.is_empty() {
        } else if text.len() - line + item.len() > LINE {
            text += ",\n        ";
            line = text.len();
        } else {
            text += ", ";
        }
        text += &item;
    }
    text
}

/// Text that cannot end the comment that it stands in, or start another.
pub(super) fn comment(text: &str) -> String {
    text.replace("*/", "* /")
        .replace("/*", "/ *")
        .replace("??", "? ?")
        .replace(|letter: char| letter.is_control() || letter == '\\', " ")
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random::stream;
    use crate::subjects::compiler::Compiler;

    #[test]
    fn the_compiler_reads_each_literal_as_the_bits_it_was_made_from() {
        let (mut types, random) = (Types::default(), &mut stream(1, "literals"));
        let (mut body, mut expected) = (String::new(), Vec::new());
        let mut show = |declaration: String, bytes: &[u8]| {
            body += &format!(
                "{{ {declaration}; fwrite(&v, 1, {}, stdout); }}\n",
                bytes.len()
            );
            expected.extend_from_slice(bytes);
        };
        for (name, width, signed, float) in [
            ("char", 8, true, false),
            ("unsigned short", 16, false, false),
            ("int", 32, true, false),
            ("unsigned", 32, false, false),
            ("long", 64, true, false),
            ("unsigned long", 64, false, false),
            ("__int128", 128, true, false),
            ("unsigned __int128", 128, false, false),
            ("float", 32, true, true),
            ("double", 64, true, true),
            ("long double", 80, true, true),
        ] {
            let (ty, range) = (types.add_scalar(name).unwrap_or(Types::VOID), None);
            let scalar = Scalar {
                width,
                signed,
                float,
                range,
            };
            let edges = [0, 7, 31, 32, 63, 64, width - 1].map(|power| 1u128 << power);
            let edges = edges.map(|edge| [edge, edge - 1, edge.wrapping_neg()]);
            let reals = [-0.0, 0.1, 2.5, 1e300, 5e-324, f64::INFINITY, f64::NAN];
            let all = edges.into_iter().flatten();
            let all = all.chain(reals.map(|real| scalar.of_real(real)));
            for bits in all.chain((0..40).map(|_| random.random())) {
                let bits = scalar.conform(bits);
                let declaration = format!("{name} v = {}", number(&types, ty, &scalar, bits));
                show(declaration, &bits.to_le_bytes()[..usize::from(width / 8)]);
            }
        }
        for length in 0..100 {
            let mut letter = || b"??/\"\\\n\0\x0107a\xff"[random.random_range(0..12)];
            let bytes = Vec::from_iter((0..length).map(|_| letter()));
            let remark = comment(&(String::from_utf8_lossy(&bytes) + "*/*/"));
            show(
                format!("/* {remark} */ char v[] = {}", string(&bytes)),
                &bytes,
            );
        }
        let body = body.replace(OWN, "");
        let folder = tempfile::tempdir().unwrap();
        let (path, program) = (folder.path().join("a.c"), folder.path().join("a"));
        let head = "#include <limits.h>\n#include <math.h>\n#include <stdio.h>\n\
                    #define NOT_A_NUMBER NAN\n#define INFINITE INFINITY";
        std::fs::write(&path, format!("{head}\nint main(void) {{\n{body}}}")).unwrap();
        Compiler::new(Default::default())
            .unwrap()
            .compile(&path, &program, &["-trigraphs"])
            .unwrap();
        assert!(std::process::Command::new(program).output().unwrap().stdout == expected);
    }
}
