//! Parses `--arg`: a length, a range or a fixed pointer for one input.

use std::str::FromStr;

use super::{Range, Scalar};
use crate::error::FunctionError;

#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    pub(crate) text: String,
    /// The names on the way to the input, joined by dots.
    pub(crate) key: String,
    pub(crate) length: Option<Extent>,
    pub(crate) values: Option<Values>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Extent {
    Between(usize, usize),
    /// The parameter or member that holds the length.
    Named(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Values {
    Between(Number, Number),
    Null,
    Function(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Integer(i128),
    Real(f64),
}

impl Argument {
    /// The argument as the user wrote it.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn error(&self, cause: impl Into<String>) -> FunctionError {
        FunctionError::Argument {
            text: self.text.clone(),
            cause: cause.into(),
        }
    }

    /// The range that this gives a number of type `scalar`.
    pub(crate) fn range(&self, scalar: Scalar) -> Result<Option<Range>, FunctionError> {
        let (least, greatest) = scalar.bounds();
        match self.values {
            None => Ok(None),
            Some(Values::Between(low, high)) if scalar.float => {
                Ok(Some(Range::Real(low.real(), high.real())))
            }
            Some(Values::Between(Number::Integer(low), Number::Integer(high)))
                if least <= low && high <= greatest =>
            {
                Ok(Some(Range::Integer(low, high)))
            }
            Some(_) if scalar.float => Err(self.error("this input is a number")),
            Some(_) => Err(self.error(format!(
                "this input holds integers from {least} to {greatest}"
            ))),
        }
    }
}

impl FromStr for Argument {
    type Err = FunctionError;

    fn from_str(text: &str) -> Result<Self, FunctionError> {
        parse(text).map_err(|cause| FunctionError::Argument {
            text: text.to_owned(),
            cause,
        })
    }
}

fn parse(text: &str) -> Result<Argument, String> {
    let (path, values) = match text.split_once('=') {
        Some((path, values)) => (path.trim(), Some(parse_values(values.trim())?)),
        None => (text.trim(), None),
    };
    let (path, length) = match path
        .strip_suffix(']')
        .and_then(|path| path.rsplit_once('['))
    {
        Some((path, length)) if length.trim().is_empty() => (path, None),
        Some((path, length)) => (path, Some(parse_extent(length.trim())?)),
        None => (path, None),
    };
    let key = path
        .trim_start_matches('*')
        .replace("->", ".")
        .replace("[]", "")
        .replace(' ', "");
    if !key.split('.').all(is_identifier) {
        return Err(format!(
            "'{path}' is not the name of a parameter, a global or a member"
        ));
    }
    if length.is_none() && values.is_none() {
        return Err("it gives neither a length nor a range".to_owned());
    }
    Ok(Argument {
        text: text.to_owned(),
        key,
        length,
        values,
    })
}

fn parse_extent(text: &str) -> Result<Extent, String> {
    if is_identifier(text) {
        return Ok(Extent::Named(text.to_owned()));
    }
    match parse_span(text)? {
        (Number::Integer(low @ 0..), Number::Integer(high @ ..=0xffff_ffff)) => {
            Ok(Extent::Between(low as usize, high as usize))
        }
        _ => Err(format!("'{text}' is not a length")),
    }
}

fn parse_values(text: &str) -> Result<Values, String> {
    match parse_span(text) {
        Ok((low, high)) => Ok(Values::Between(low, high)),
        Err(_) if text.eq_ignore_ascii_case("null") => Ok(Values::Null),
        Err(_) if is_identifier(text) => Ok(Values::Function(text.to_owned())),
        Err(cause) => Err(cause),
    }
}

fn parse_span(text: &str) -> Result<(Number, Number), String> {
    let (low, high) = text.split_once("..").unwrap_or((text, text));
    let high = high.strip_prefix('=').unwrap_or(high);
    if high.starts_with('.') {
        return Err("a range has two dots".to_owned());
    }
    let (low, high) = (parse_number(low.trim())?, parse_number(high.trim())?);
    let empty = match (low, high) {
        (Number::Integer(low), Number::Integer(high)) => low > high,
        _ => low.real() > high.real(),
    };
    if empty {
        Err("the range starts above its end".to_owned())
    } else {
        Ok((low, high))
    }
}

fn parse_number(text: &str) -> Result<Number, String> {
    let (sign, digits) = text
        .strip_prefix('-')
        .map_or((1, text), |digits| (-1, digits));
    let integer = match (
        digits.to_ascii_lowercase().strip_prefix("0x"),
        text.as_bytes(),
    ) {
        (_, [b'\'', character, b'\'']) => Some(i128::from(*character)),
        (Some(hex), _) => i128::from_str_radix(hex, 16)
            .ok()
            .and_then(|value| value.checked_mul(sign)),
        (None, _) => text.parse().ok(),
    };
    let real = || {
        text.parse()
            .ok()
            .filter(|value: &f64| !value.is_nan())
            .map(Number::Real)
    };
    integer
        .map(Number::Integer)
        .or_else(real)
        .ok_or_else(|| format!("'{text}' is not a number"))
}

pub(crate) fn is_identifier(text: &str) -> bool {
    text.chars()
        .next()
        .is_some_and(|first| !first.is_ascii_digit())
        && text
            .chars()
            .all(|letter| letter.is_alphanumeric() || letter == '_')
}

impl Number {
    fn real(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Real(value) => value,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_and_a_range_are_read_with_or_without_spaces() {
        for text in ["m->a[6]=-16..1000", " m.a [ 6 ] = -0x10 .. 1000 "] {
            let argument: Argument = text.parse().unwrap();
            assert_eq!(argument.key, "m.a");
            assert_eq!(argument.length, Some(Extent::Between(6, 6)));
            let range = Values::Between(Number::Integer(-16), Number::Integer(1000));
            assert_eq!(argument.values, Some(range));
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (text, cause) in [
            ("n=9..1", "starts above its end"),
            ("n=1...9", "two dots"),
            ("n=1-9", "not a number"),
            ("a[-1]", "not a length"),
            ("a", "neither a length nor a range"),
            ("=3", "not the name"),
        ] {
            let message = text.parse::<Argument>().unwrap_err().to_string();
            assert!(message.contains(cause), "{text}: {message}");
        }
    }
}
