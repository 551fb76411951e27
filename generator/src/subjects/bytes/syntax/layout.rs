//! The nesting that most texts show by themselves: tokens, brackets, separators and indentation.

use std::ops::Range;

use super::{Label, Node};

const OPENING: &[u8] = b"([{<";
const CLOSING: &[u8] = b")]}>";

/// Words, numbers, quoted strings, brackets, separators and runs of other signs. Spaces are in none.
pub(super) fn tokens(text: &[u8]) -> Vec<Node> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || *byte >= 0x80;
    let is_sign = |byte: &u8| byte.is_ascii_punctuation() && !b"()[]{}<>,;\"'_".contains(byte);
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some((first, rest)) = text[at..].split_first() {
        let run = |belongs: &dyn Fn(&u8) -> bool| rest.iter().take_while(|it| belongs(it)).count();
        let inside = b"\"'"
            .contains(first)
            .then(|| run(&|it| it != first && *it != b'\n'));
        let (label, more) = match inside {
            Some(length) if rest.get(length) == Some(first) => (Label::Quoted, length + 1),
            _ if first.is_ascii_digit() => {
                (Label::Number, run(&|it| is_in_word(it) || *it == b'.'))
            }
            _ if is_in_word(first) => (Label::Word, run(&is_in_word)),
            _ if is_sign(first) => (Label::Signs, run(&is_sign)),
            _ => (Label::Signs, 0),
        };
        let range = at..at + 1 + more;
        at = range.end;
        tokens.extend((!first.is_ascii_whitespace()).then_some(Node { label, range }));
    }
    tokens
}

pub(super) fn nodes(text: &[u8]) -> Vec<Node> {
    let mut nodes = Vec::new();
    // Each bracket that is open, with the starts of its items.
    let mut open: Vec<(u8, Vec<usize>)> = Vec::new();
    for token in tokens(text) {
        let (at, byte) = (token.range.start, text[token.range.start]);
        let partner = CLOSING
            .iter()
            .position(|&it| it == byte)
            .map(|it| OPENING[it]);
        if OPENING.contains(&byte) {
            open.push((byte, vec![at + 1]));
        } else if let Some(depth) = open.iter().rposition(|it| Some(it.0) == partner) {
            // A `<` may have been an operator.
            let (byte, starts) = open.split_off(depth).swap_remove(0);
            let ends = starts[1..].iter().map(|next| next - 1).chain([at]);
            let items = starts
                .iter()
                .zip(ends)
                .map(|(&start, end)| (Label::Item(byte), start..end));
            let all = items.chain([(Label::Group(byte), starts[0] - 1..at + 1)]);
            nodes.extend(all.map(|(label, range)| Node { label, range }));
        } else if let (b',' | b';', Some((_, starts))) = (byte, open.last_mut()) {
            starts.push(at + 1);
        } else {
            nodes.push(token);
        }
    }
    nodes.extend(lines(text).map(|range| Node {
        label: Label::Line,
        range,
    }));
    nodes
}

fn lines(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    let lines = Vec::from_iter(text.split_inclusive(|&byte| byte == b'\n').map(|line| {
        end += line.len();
        let indent = line.iter().take_while(|byte| b" \t".contains(byte)).count();
        (indent, end - line.len()..end)
    }));
    (0..lines.len()).map(move |at| {
        let (indent, own) = &lines[at];
        let beneath = lines[at + 1..].iter().take_while(|it| it.0 > *indent);
        own.start..beneath.last().map_or(own.end, |it| it.1.end)
    })
}

/// Whether each bracket in `text` has its partner there.
pub(super) fn is_balanced(text: &[u8]) -> bool {
    let step = |depth: usize, byte: &u8| match byte {
        b'(' | b'[' | b'{' => Some(depth + 1),
        b')' | b']' | b'}' => depth.checked_sub(1),
        _ => Some(depth),
    };
    text.iter().try_fold(0, step) == Some(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labelled(text: &str, label: Label) -> Vec<&str> {
        let nodes = nodes(text.as_bytes()).into_iter();
        nodes
            .filter(|it| it.label == label)
            .map(|it| &text[it.range])
            .collect()
    }

    #[test]
    fn brackets_nest_and_quotes_hide_them() {
        let text = "f(a < 1.5, g(\"x)\"), [])";
        assert_eq!(labelled(text, Label::Group(b'(')), ["(\"x)\")", &text[1..]]);
        assert_eq!(labelled(text, Label::Item(b'[')), [""]);
        assert_eq!(labelled(text, Label::Number), ["1.5"]);
        assert_eq!(labelled("(a, b c)", Label::Item(b'(')), ["a", " b c"]);
    }

    #[test]
    fn a_line_holds_those_that_are_indented_beneath_it() {
        assert_eq!(labelled("a\n b\nc", Label::Line), ["a\n b\n", " b\n", "c"]);
    }
}
