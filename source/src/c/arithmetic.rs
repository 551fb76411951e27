//! Works out the condition of an `#if`.

use super::macros::{Macros, group_length};
use super::tokens::Token;

/// How deep parentheses and operators may nest.
const DEEPEST: usize = 200;

/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// A name that is not defined is 0, and so is what cannot be read.
pub(super) fn holds(tokens: &[Token], macros: &Macros) -> bool {
    let (mut plain, mut rest) = (Vec::new(), tokens);
    while let [first, more @ ..] = rest {
        rest = more;
        if first.is("defined") {
            let (operand, more) = rest.split_at(group_length(rest).unwrap_or(1).min(rest.len()));
            let is_defined = operand.iter().any(|name| macros.has(&name.text));
            plain.push(first.respelled(if is_defined { "1" } else { "0" }));
            rest = more;
        } else {
            plain.push(first.clone());
        }
    }
    let expanded = macros.expand_all(&plain).unwrap_or_default();
    choice(&mut &expanded[..], 0).is_some_and(|value| value != 0)
}

fn take(tokens: &mut &[Token], text: &str) -> bool {
    tokens.first().is_some_and(|it| it.is(text)) && tokens.split_off_first().is_some()
}

fn choice(tokens: &mut &[Token], depth: usize) -> Option<i64> {
    let condition = binary(tokens, 0, depth)?;
    if !take(tokens, "?") {
        return Some(condition);
    }
    let first = choice(tokens, depth + 1)?;
    let second = take(tokens, ":").then(|| choice(tokens, depth + 1))??;
    Some(if condition != 0 { first } else { second })
}

fn binary(tokens: &mut &[Token], level: usize, depth: usize) -> Option<i64> {
    let Some(operators) = OPERATORS.get(level) else {
        return unary(tokens, depth);
    };
    let mut left = binary(tokens, level + 1, depth)?;
    while let Some(&operator) = operators.iter().find(|it| take(tokens, it)) {
        let right = binary(tokens, level + 1, depth)?;
        left = match operator {
            "||" => (left != 0 || right != 0).into(),
            "&&" => (left != 0 && right != 0).into(),
            "|" => left | right,
            "^" => left ^ right,
            "&" => left & right,
            "==" => (left == right).into(),
            "!=" => (left != right).into(),
            "<" => (left < right).into(),
            ">" => (left > right).into(),
            "<=" => (left <= right).into(),
            ">=" => (left >= right).into(),
            "<<" => left.wrapping_shl(right as u32),
            ">>" => left.wrapping_shr(right as u32),
            "+" => left.wrapping_add(right),
            "-" => left.wrapping_sub(right),
            "*" => left.wrapping_mul(right),
            "/" => left.checked_div(right).unwrap_or(0),
            _ => left.checked_rem(right).unwrap_or(0),
        };
    }
    Some(left)
}

fn unary(tokens: &mut &[Token], depth: usize) -> Option<i64> {
    let token = tokens.split_off_first().filter(|_| depth < DEEPEST)?;
    match &*token.text {
        "!" => Some((unary(tokens, depth + 1)? == 0).into()),
        "-" => Some(unary(tokens, depth + 1)?.wrapping_neg()),
        "~" => Some(!unary(tokens, depth + 1)?),
        "+" => unary(tokens, depth + 1),
        "(" => choice(tokens, depth + 1).filter(|_| take(tokens, ")")),
        "true" => Some(1),
        _ if token.is_name() => {
            *tokens = &tokens[group_length(tokens).unwrap_or(0)..];
            Some(0)
        }
        text => integer(text),
    }
}

/// The value of an integer or of a plain character constant.
pub(super) fn integer(text: &str) -> Option<i64> {
    let value = match text.as_bytes() {
        [b'\'', letter, b'\''] => *letter,
        [b'\'', b'\\', b'0', b'\''] => 0,
        [b'\'', b'\\', b'n', b'\''] => b'\n',
        [b'\'', b'\\', b'r', b'\''] => b'\r',
        [b'\'', b'\\', b't', b'\''] => b'\t',
        [b'\'', b'\\', letter @ (b'\\' | b'\'' | b'"'), b'\''] => *letter,
        [b'\'', ..] => return None,
        _ => {
            let text = text.to_ascii_lowercase().replace('\'', "");
            let text = text.trim_end_matches(['u', 'l', 'z']);
            let (digits, radix) = match text.as_bytes() {
                [b'0', b'x', ..] => (&text[2..], 16),
                [b'0', b'b', ..] => (&text[2..], 2),
                [b'0', ..] => (text, 8),
                _ => (text, 10),
            };
            return Some(u64::from_str_radix(digits, radix).ok()? as i64);
        }
    };
    Some(value.into())
}
