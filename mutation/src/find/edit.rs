//! Words each fault as an edit that compiles.

use std::ops::Range;

use pathlode_binary::Change;
use pathlode_binary::outline::Language;
use pathlode_source::Text;
use pathlode_source::statement::{Expression, Form};
use pathlode_tracer::table::needs_escape;

use super::site::{Part, Site};
use crate::mutant::Operator;

/// An edit, and the changes that make it in one copy of its code.
pub(super) type Fault = (Edit, Vec<Change>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Edit {
    pub span: Range<usize>,
    pub operator: Operator,
    pub replacement: String,
}

impl Edit {
    /// Its start, its original and its replacement. It takes in what stands before it until neither
    /// text looks like a formula, since a table would then have to change them.
    pub(super) fn texts(&self, text: &Text) -> Option<(usize, String, String)> {
        (0..=self.span.start).rev().take(400).find_map(|start| {
            let before = str::from_utf8(&text.bytes()[start..self.span.start]).ok()?;
            let original = str::from_utf8(&text.bytes()[start..self.span.end]).ok()?;
            let replacement = format!("{before}{}", self.replacement);
            let is_plain = !needs_escape(original) && !needs_escape(&replacement);
            is_plain.then(|| (start, original.to_owned(), replacement))
        })
    }
}

fn precedence(sign: &str, language: Language) -> u8 {
    match (sign, language) {
        ("*" | "/" | "%", _) => 10,
        ("+" | "-", _) => 9,
        ("<<" | ">>", _) => 8,
        ("&", Language::Rust) => 7,
        ("^", Language::Rust) => 6,
        ("|", Language::Rust) => 5,
        ("&&", _) => 2,
        ("||", _) => 1,
        (_, Language::Rust) => 4,
        ("&", _) => 5,
        ("^", _) => 4,
        ("|", _) => 3,
        ("==" | "!=", _) => 6,
        _ => 7,
    }
}

fn wrapped(text: &str, is_needed: bool) -> String {
    if is_needed {
        format!("({text})")
    } else {
        text.to_owned()
    }
}

impl Site<'_> {
    fn source(&self, span: Range<usize>) -> Option<&str> {
        str::from_utf8(self.text.bytes().get(span)?).ok()
    }

    /// How tightly it binds, if it is a binary operation without parentheses.
    fn binding(&self, expression: &Expression) -> Option<u8> {
        match &expression.form {
            Form::Binary(sign) if expression.outer == expression.span => {
                Some(precedence(sign.text, self.language()))
            }
            _ => None,
        }
    }

    fn edit(
        &self,
        expression: &Expression,
        operator: Operator,
        replacement: String,
    ) -> Option<Edit> {
        let span = expression.span.clone();
        (expression.is_written && self.source(span.clone())? != replacement).then_some(Edit {
            span,
            operator,
            replacement,
        })
    }

    /// Another operator in the place of the expression's, with the parentheses that keep its operands.
    pub(super) fn with_sign(&self, part: Part, operator: Operator, new: &str) -> Option<Edit> {
        let expression = part.expression;
        let (sign, [old, new_text]) = match &expression.form {
            Form::Binary(sign) => (sign, [sign.text, new].map(str::to_owned)),
            Form::Update(sign) => (sign, [sign.text, new].map(|it| format!("{it}="))),
            Form::Step(sign) => (sign, [sign.text, new].map(|it| it.repeat(2))),
            _ => return None,
        };
        (self.source(sign.span.clone())? == old).then_some(())?;
        let mut sides = [
            expression.span.start..sign.span.start,
            sign.span.end..expression.span.end,
        ]
        .map(|span| self.source(span).map(str::to_owned));
        let ([Some(before), Some(after)], [left, right]) = (&mut sides, &expression.parts[..])
        else {
            return None;
        };
        let mut is_loose = false;
        if matches!(expression.form, Form::Binary(_)) {
            let [was, now] = [sign.text, new].map(|it| precedence(it, self.language()));
            // Rust would take the `<` for the start of the type's arguments.
            let is_cast = |it: &Expression| {
                it.form == Form::Cast && it.outer == it.span && it.span.end == left.outer.end
            };
            let ends_in_type = self.language() == Language::Rust
                && matches!(new, "<" | "<<")
                && left.any(&is_cast);
            if ends_in_type || self.binding(left).is_some_and(|it| it < now) {
                *before = format!(
                    "({}){}",
                    before.trim_end(),
                    &before[before.trim_end().len()..]
                );
            }
            if now != was && self.binding(right).is_some_and(|it| it <= now) {
                *after = format!(
                    "{}({})",
                    &after[..after.len() - after.trim_start().len()],
                    after.trim_start()
                );
            }
            let around = part
                .parent
                .filter(|_| now < was && expression.outer == expression.span);
            is_loose = around.is_some_and(|parent| match &parent.form {
                Form::Binary(sign) => {
                    let is_right = parent.span.start != expression.span.start;
                    now < precedence(sign.text, self.language()) + u8::from(is_right)
                }
                _ => false,
            });
        }
        let gap = if after.starts_with(['+', '-', '*', '&']) {
            " "
        } else {
            ""
        };
        self.edit(
            expression,
            operator,
            wrapped(&format!("{before}{new_text}{gap}{after}"), is_loose),
        )
    }

    pub(super) fn negated(&self, expression: &Expression, operator: Operator) -> Option<Edit> {
        let replacement = match (&expression.form, &expression.parts[..]) {
            (Form::Not, [inner]) if inner.is_written => {
                self.source(inner.outer.clone())?.to_owned()
            }
            (&Form::Truth(value), _) => (!value).to_string(),
            (form, _) => {
                let text = self.source(expression.span.clone())?;
                let is_tight = matches!(form, Form::Name(_) | Form::Call)
                    || !text.contains([
                        ' ', '?', ',', '=', '<', '>', '&', '|', '+', '^', '*', '/', '%', '-',
                    ]);
                format!("!{}", wrapped(text, !is_tight))
            }
        };
        self.edit(expression, operator, replacement)
    }

    /// What the condition does besides, it still does.
    pub(super) fn forced(&self, part: Part, value: bool) -> Option<Edit> {
        let expression = part.expression;
        let constant = match self.language() {
            Language::C => u8::from(value).to_string(),
            _ => value.to_string(),
        };
        let replacement = match expression.has_effects() {
            false => constant,
            true => {
                let is_tight = matches!(expression.form, Form::Binary(_) | Form::Call | Form::Not);
                let condition = wrapped(self.source(expression.span.clone())?, !is_tight);
                let is_inside = part.parent.is_some() && expression.outer == expression.span;
                wrapped(
                    &format!("{condition} {} {constant}", if value { "||" } else { "&&" }),
                    is_inside,
                )
            }
        };
        self.edit(
            expression,
            if value {
                Operator::ForceTrue
            } else {
                Operator::ForceFalse
            },
            replacement,
        )
    }

    /// A literal with another value, in the same notation.
    pub(super) fn renumbered(
        &self,
        literal: &Expression,
        operator: Operator,
        value: i64,
    ) -> Option<Edit> {
        let text = self.source(literal.span.clone())?;
        if let Some(before) = text
            .strip_suffix('\'')
            .and_then(|it| it.get(..it.len().checked_sub(1)?))
        {
            let character = u8::try_from(value)
                .ok()
                .filter(|it| (b' '..=b'~').contains(it) && !b"'\\".contains(it))?;
            let replacement = format!("{before}{}'", char::from(character));
            return self
                .edit(literal, operator, replacement)
                .filter(|_| matches!(before, "'" | "b'"));
        }
        let digits = text.trim_start_matches(['-', ' ']);
        digits
            .starts_with(|it: char| it.is_ascii_digit())
            .then_some(())?;
        let suffix = digits
            .find(['u', 'U', 'l', 'L', 'i', 'z'])
            .map_or("", |at| &digits[at..]);
        let (sign, size) = (if value < 0 { "-" } else { "" }, value.unsigned_abs());
        let is_unsigned = suffix.contains(['u', 'U']) || !text.starts_with('-') && text.len() > 10;
        let follows_minus = self.text.bytes()[..literal.span.start].ends_with(b"-");
        (value >= 0 || !is_unsigned && !follows_minus).then_some(())?;
        let number = match digits.as_bytes() {
            [b'0', b'x' | b'X', ..] => format!("{size:#x}"),
            [b'0', b'b', ..] => format!("{size:#b}"),
            [b'0', b'o', ..] => format!("{size:#o}"),
            [b'0', b'0'..=b'7', ..] if self.language() != Language::Rust => format!("0{size:o}"),
            _ => size.to_string(),
        };
        self.edit(literal, operator, format!("{sign}{number}{suffix}"))
    }

    /// Rust may need the statement to infer a type.
    pub(super) fn deleted(&self, expression: &Expression, operator: Operator) -> Option<Edit> {
        let replacement = match self.language() {
            Language::Rust => format!("if false {{ {}; }}", self.source(expression.outer.clone())?),
            _ => "(void)0".to_owned(),
        };
        let edit = self.edit(expression, operator, replacement)?;
        Some(Edit {
            span: expression.outer.clone(),
            ..edit
        })
    }

    /// Zero or a null pointer, once the expression has done what else it does.
    pub(super) fn zeroed(&self, expression: &Expression, is_pointer: bool) -> Option<Edit> {
        let text = self.source(expression.span.clone())?;
        let zero = match (self.language(), is_pointer) {
            (Language::Cpp, true) => "nullptr",
            (Language::C, true) => "(void *)0",
            _ => "0",
        };
        let is_zero =
            matches!(text, "NULL" | "nullptr") || expression.uncast().form == Form::Number(0);
        let replacement = match (expression.has_effects(), self.language()) {
            (false, _) => zero.to_owned(),
            (true, Language::Rust) => {
                format!("0 * {}", wrapped(text, expression.form != Form::Call))
            }
            (true, _) => format!("({text}, {zero})"),
        };
        self.edit(expression, Operator::Return, replacement)
            .filter(|_| !is_zero)
    }
}
