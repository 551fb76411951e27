//! Says how near the search came to an outcome, with the source's names for the values compared.
//!
//! A compiler may swap, shift or fold operands. So a value gets a name only where the machine's
//! comparison is the very relation that the source writes.

use crate::goals::Obstacle;

/// The longer first, each with its negation and with what it is when its sides are swapped.
const RELATIONS: [[&str; 3]; 6] = [
    ["==", "!=", "=="],
    ["!=", "==", "!="],
    ["<=", ">", ">="],
    [">=", "<", "<="],
    ["<", ">=", ">"],
    [">", "<=", "<"],
];

pub(super) fn as_sentence(obstacle: &Obstacle) -> Option<String> {
    let closest = obstacle.closest.as_ref()?;
    Some(match (with_names(obstacle), obstacle.needs()) {
        (Some(named), _) => format!("In the nearest miss, {named}."),
        (None, Some(needs)) => format!("It {needs}, and came as near as {closest}."),
        (None, None) => format!("It needs {closest}."),
    })
}

/// Such as `c is 48 ('0'), but must be '1'`.
pub(super) fn with_names(obstacle: &Obstacle) -> Option<String> {
    let wording = obstacle.wording.as_ref()?;
    named(wording.text(), wording.sense(), obstacle.closest.as_ref()?)
}

#[derive(Clone, Copy)]
struct Relation<'a> {
    left: &'a str,
    /// A position in [`RELATIONS`].
    operator: usize,
    right: &'a str,
}

impl<'a> Relation<'a> {
    /// The relation that `text` is, if its sides are plain operands.
    fn of(text: &'a str) -> Option<Self> {
        RELATIONS
            .iter()
            .enumerate()
            .find_map(|(operator, [symbol, ..])| {
                text.match_indices(symbol).find_map(|(at, _)| {
                    let (left, right) = (text[..at].trim(), text[at + symbol.len()..].trim());
                    let is_arrow = *symbol == ">" && text[..at].ends_with('-');
                    (!is_arrow && is_operand(left) && is_operand(right)).then_some(Self {
                        left,
                        operator,
                        right,
                    })
                })
            })
    }

    /// What must hold for a condition to have this sense.
    fn wanted(condition: &'a str, sense: &'a str) -> Option<Self> {
        let equal = |left, right| {
            is_operand(left).then_some(Self {
                left,
                operator: 0,
                right,
            })
        };
        if let Some(label) = sense.strip_prefix("case ") {
            return equal(condition, label).filter(|_| is_operand(label));
        }
        let holds = match condition.strip_prefix('!') {
            Some(operand) => equal(operand.trim(), "0"),
            None => Self::of(condition).or_else(|| Some(equal(condition, "0")?.negated())),
        }?;
        match sense {
            "true" => Some(holds),
            "false" => Some(holds.negated()),
            _ => None,
        }
    }

    fn symbol(self) -> &'static str {
        RELATIONS[self.operator][0]
    }

    fn with_symbol(self, symbol: &str) -> Self {
        let operator = RELATIONS.iter().position(|[it, ..]| *it == symbol);
        Self {
            operator: operator.unwrap_or(self.operator),
            ..self
        }
    }

    fn negated(self) -> Self {
        self.with_symbol(RELATIONS[self.operator][1])
    }

    fn swapped(self) -> Self {
        let (left, right) = (self.right, self.left);
        Self {
            left,
            right,
            ..self.with_symbol(RELATIONS[self.operator][2])
        }
    }

    /// Its symbol and its right side, if that is an integer, with `< 10` spelled as `<= 9`.
    fn bound(self) -> Option<(&'static str, i128)> {
        let number = integer(self.right)?;
        Some(match self.symbol() {
            "<" => ("<=", number - 1),
            ">" => (">=", number + 1),
            symbol => (symbol, number),
        })
    }
}

fn named(condition: &str, sense: &str, closest: &str) -> Option<String> {
    let (mut wanted, seen) = (Relation::wanted(condition, sense)?, Relation::of(closest)?);
    if closest.contains('"') {
        return None;
    }
    if integer(wanted.left).is_some() {
        wanted = wanted.swapped();
    }
    let Relation { left, right, .. } = wanted;
    let must = match wanted.symbol() {
        "==" => format!("must be {right}"),
        "!=" => format!("must not be {right}"),
        symbol => format!("must be {symbol} {right}"),
    };
    if let Some(bound) = wanted.bound() {
        let seen = [seen, seen.swapped()]
            .into_iter()
            .find(|it| it.bound() == Some(bound))?;
        let letter = integer(seen.left).and_then(|value| u8::try_from(value).ok());
        let letter = letter.filter(|it| right.starts_with('\'') && matches!(it, b' '..=b'~'));
        let letter = letter.map(|it| format!(" ({:?})", char::from(it)));
        return Some(format!(
            "{left} is {}{}, but {must}",
            seen.left,
            letter.unwrap_or_default()
        ));
    }
    // A comparison with the largest signed number becomes a test of the sign.
    if seen.right == "0" && !matches!(seen.symbol(), "==" | "!=") {
        return None;
    }
    let seen = [seen, seen.swapped()]
        .into_iter()
        .find(|it| it.operator == wanted.operator)?;
    let (one, other) = (seen.left, seen.right);
    Some(match wanted.symbol() {
        "==" => {
            format!("{left} and {right} are {one} and {other}, in either order, but must be equal")
        }
        "!=" => format!("{left} and {right} are both {one}, but must differ"),
        _ => format!("{left} is {one} and {right} is {other}, but {left} {must}"),
    })
}

/// Whether `text` is one value, with no operator outside brackets that a compiler might fold.
fn is_operand(text: &str) -> bool {
    if integer(text).is_some() || text.parse::<f64>().is_ok() {
        return true;
    }
    let text = text.trim_start_matches('*').replace("->", ".");
    let mut depth = 0;
    let is_plain = |letter: char| {
        depth += i32::from("([".contains(letter)) - i32::from(")]".contains(letter));
        depth > 0 || depth == 0 && (letter.is_alphanumeric() || "_.:)] ".contains(letter))
    };
    let is_named = text.starts_with(|letter: char| letter.is_alphabetic() || letter == '_');
    is_named && text.chars().all(is_plain) && depth == 0
}

/// The value of a literal, as C and Rust agree on it.
fn integer(text: &str) -> Option<i128> {
    if let Some(letter) = text.trim_start_matches('b').strip_prefix('\'') {
        return match letter.strip_suffix('\'')?.as_bytes() {
            [letter] => Some((*letter).into()),
            [b'\\', escaped] => {
                let at = b"0tnr\\'\"".iter().position(|it| it == escaped)?;
                Some(b"\0\t\n\r\\'\""[at].into())
            }
            _ => None,
        };
    }
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let size = match digits.trim_end_matches(['u', 'U', 'l', 'L']) {
        _ if matches!(text, "NULL" | "nullptr") => 0,
        hex if hex.starts_with("0x") => u64::from_str_radix(&hex[2..], 16).ok()?,
        // A leading zero makes it octal in C, and not in Rust.
        digits if digits.len() > 1 && digits.starts_with('0') => return None,
        digits => digits.parse::<u64>().ok()?,
    };
    Some(sign * i128::from(size))
}

#[cfg(test)]
mod tests {
    use super::named;

    #[test]
    fn a_value_is_named_where_the_machine_tests_what_the_source_writes() {
        #[rustfmt::skip]
        let cases = [
            ("c == '1'", "true", "48 == 49", "c is 48 ('0'), but must be '1'"),
            ("p->n < 10", "false", "3 > 9", "p->n is 3, but must be >= 10"),
            ("0x10 > len(s, a + 1)", "true", "20 <= 15", "len(s, a + 1) is 20, but must be < 0x10"),
            ("!to_stdout", "true", "1 == 0", "to_stdout is 1, but must be 0"),
            ("*p", "true", "0 != 0", "*p is 0, but must not be 0"),
            ("kind", "case -7", "3 == -7", "kind is 3, but must be -7"),
            ("a[i] < b", "true", "2 > 5", "a[i] is 5 and b is 2, but a[i] must be < b"),
            ("a != B", "false", "7 == 8", "a and B are 7 and 8, in either order, but must be equal"),
        ];
        for (condition, sense, closest, expected) in cases {
            assert_eq!(named(condition, sense, closest).as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_comparison_that_the_compiler_may_have_changed_gets_no_names() {
        for (condition, sense, closest) in [
            ("x + 1 > 10", "true", "3 > 9"),
            ("c <= 10", "true", "20 <= 9"),
            ("flags & 4", "true", "0 != 0"),
            ("x << 2", "true", "0 != 0"),
            ("!flag", "true", "0 != 0"),
            ("a < LIMIT", "true", "12 <= 9"),
            ("size <= LONG_MAX", "false", "5 < 0"),
            ("x == 010", "true", "3 > 8"),
            ("strcmp(a, b) == 0", "true", "\"x\" == \"y\""),
            ("kind", "default", "3 > 7"),
        ] {
            assert_eq!(named(condition, sense, closest), None, "{condition}");
        }
    }
}
