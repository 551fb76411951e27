//! Spells numbers and checks, with the header's names, for either framework.

use crate::emit::c::identifiers::OWN;
use crate::emit::c::literal::{character, integer, real, string};
use crate::subjects::api::interface::{Hint, Number};

/// What the tests are written for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Framework {
    /// The file has a `main` of its own.
    #[default]
    Plain,
    GoogleTest,
}

pub(super) fn number(number: &Number, bits: u64) -> String {
    let (scalar, bits) = (&number.scalar, u128::from(bits) & number.scalar.mask());
    if scalar.float {
        return real(scalar, bits)
            .replace(OWN, "")
            .replace("NOT_A_NUMBER", "NAN")
            .replace("INFINITE", "INFINITY");
    }
    let value = scalar.integer(bits);
    let as_character = u8::try_from(value)
        .ok()
        .filter(|_| number.hint == Hint::Character)
        .and_then(character);
    match (
        number.constants.iter().find(|it| it.1 == value),
        number.hint,
    ) {
        (Some(constant), _) => constant.0.clone(),
        _ if number.spelling == "bool" => (value != 0).to_string(),
        (_, Hint::Flags) if value > 0 => flags(number, value),
        (_, Hint::Enumerator) => format!(
            "({})({})",
            number.spelling,
            if value > 0 {
                flags(number, value)
            } else {
                value.to_string()
            }
        ),
        _ => as_character.unwrap_or_else(|| integer(value, scalar)),
    }
}

fn flags(number: &Number, mut rest: i128) -> String {
    let mut names = Vec::new();
    for (name, bit) in number.constants.iter().filter(|it| it.1.count_ones() == 1) {
        names.extend((rest & bit != 0).then(|| {
            if number.hint == Hint::Enumerator {
                format!("(long){name}")
            } else {
                name.clone()
            }
        }));
        rest &= !bit;
    }
    names.extend((rest != 0).then(|| integer(rest, &number.scalar)));
    names.join(" | ")
}

/// A macro takes a comma between angle brackets for the end of an argument.
fn whole(expression: &str) -> String {
    let outside = expression.split('"').next().unwrap_or_default();
    match outside.contains('<') && outside.contains(',') {
        true => format!("({expression})"),
        false => expression.to_owned(),
    }
}

impl Framework {
    fn holds(self, condition: &str) -> String {
        format!(
            "{}({});",
            if self == Self::Plain {
                "EXPECT"
            } else {
                "EXPECT_TRUE"
            },
            whole(condition)
        )
    }

    pub(super) fn equal(self, found: &str, expected: &str) -> String {
        match self {
            Self::Plain => self.holds(&format!("{found} == {expected}")),
            Self::GoogleTest => format!("EXPECT_EQ({}, {});", whole(found), whole(expected)),
        }
    }

    pub(super) fn number(self, found: &str, of: &Number, bits: u64) -> String {
        let expected = number(of, bits);
        let is_unsigned = !of.scalar.signed
            && of.scalar.width >= 32
            && expected.bytes().all(|it| it.is_ascii_digit());
        match (self, of.scalar.width) {
            _ if expected.ends_with("NAN") => self.holds(&format!("__builtin_isnan({found})")),
            (Self::GoogleTest, 1) if bits & 1 == 0 => format!("EXPECT_FALSE({});", whole(found)),
            (_, 1) => self.holds(&format!("{}{found}", if bits & 1 == 0 { "!" } else { "" })),
            _ if of.spelling == "long double" => self.equal(&format!("(double){found}"), &expected),
            (Self::GoogleTest, _) if is_unsigned => self.equal(found, &format!("{expected}u")),
            _ => self.equal(found, &expected),
        }
    }

    pub(super) fn null(self, found: &str, is_null: bool, null: &str) -> String {
        match (self, is_null) {
            (_, true) => self.equal(found, null),
            (Self::Plain, _) => self.holds(&format!("{found} != {null}")),
            (Self::GoogleTest, _) => format!("ASSERT_NE({}, {null});", whole(found)),
        }
    }

    pub(super) fn text(self, found: &str, expected: &[u8]) -> String {
        format!(
            "{}({}, {});",
            if self == Self::Plain {
                "EXPECT_STRING"
            } else {
                "EXPECT_STREQ"
            },
            whole(found),
            string(expected)
        )
    }

    pub(super) fn start(self, found: &str, expected: &[u8]) -> String {
        format!("EXPECT_BYTES({}, {});", whole(found), string(expected))
    }

    /// Without a type, it may throw anything.
    pub(super) fn throws(self, statement: &str, thrown: Option<&str>) -> String {
        let statement = whole(&format!("(void){statement}"));
        match thrown {
            Some(thrown) => format!("EXPECT_THROW({statement}, {thrown});"),
            None => format!("EXPECT_ANY_THROW({statement});"),
        }
    }
}

/// A `std::string` or a view of these bytes.
pub(super) fn string_object(class: &str, bytes: &[u8]) -> String {
    let length = if bytes.contains(&0) {
        format!(", {}", bytes.len())
    } else {
        String::new()
    };
    format!("{class}({}{length})", string(bytes))
}

/// A declaration of `name`, without a blank after a star.
pub(super) fn declaration(spelling: &str, name: &str) -> String {
    format!(
        "{spelling}{}{name}",
        if spelling.ends_with(['*', '&']) {
            ""
        } else {
            " "
        }
    )
}
