//! The header's named numbers, in the groups in which it lists them.

use super::text::{Macro, Spot, Text};
use crate::subjects::words::words;

/// Constants that stand together, such as the flags of one function.
#[derive(Clone, Debug, Default)]
pub(crate) struct Group {
    pub members: Vec<(String, i128)>,
    pub spot: Spot,
    /// The words of the comments among and around its members.
    remarks: Vec<String>,
}

impl Group {
    /// Whether a parameter whose name has these words is likely to take its members.
    pub(crate) fn goes_with(&self, own: &[String]) -> bool {
        let is_among = |word: &String, all: &[String]| {
            all.iter()
                .any(|it| it == word || it.strip_suffix('s') == Some(word))
        };
        let is_common = |word| {
            let named = self
                .members
                .iter()
                .filter(|it| is_among(word, &words(&it.0)));
            2 * named.count() >= self.members.len()
        };
        // Longer comments describe the members, and not the group.
        let remarks = if self.remarks.len() <= 40 {
            &self.remarks[..]
        } else {
            &[]
        };
        own.first().is_some_and(|it| is_among(it, remarks)) || own.iter().any(is_common)
    }

    /// Whether most members are bits of their own.
    pub(crate) fn is_flags(&self) -> bool {
        let bits = self
            .members
            .iter()
            .filter(|it| it.1 > 0 && it.1.count_ones() == 1);
        let is_counting =
            self.members.iter().any(|it| it.1 == 3) && self.members.iter().all(|it| it.1 <= 7);
        let is_counting = is_counting || self.members.iter().map(|it| it.1).eq(0..3);
        3 * bits.count() >= 2 * self.members.len() && !is_counting
    }
}

/// Whether it may be a number that callers pass or get. The compiler decides whether it is one.
pub(super) fn may_be_number(it: &Macro) -> bool {
    let is_plain =
        |letter: char| letter.is_ascii_alphanumeric() || " _()<>|&~+-*'\\".contains(letter);
    it.parameters.is_none()
        && !it.name.starts_with('_')
        && !it.name.contains("VER")
        && !it.name.trim_end_matches('_').ends_with("_H")
        && it.body.chars().all(is_plain)
        && it.body.contains(|letter: char| {
            letter.is_ascii_digit() || letter.is_ascii_uppercase() || letter == '\''
        })
}

/// `constants` are in the order of the text, each with the enum that it is of, if any. Macros are of
/// one group until an empty line.
pub(super) fn groups(
    text: &Text,
    constants: Vec<(String, i128, Spot, Option<usize>)>,
) -> Vec<Group> {
    let (mut groups, mut last) = (Vec::<Group>::new(), None);
    for (name, value, (file, line), enumeration) in constants {
        let goes_on = last.is_some_and(|((before, from), of): (Spot, Option<usize>)| {
            let is_unbroken = || {
                text.lines(file, from, line)
                    .iter()
                    .all(|it| !it.trim().is_empty())
            };
            before == file && of == enumeration && (of.is_some() || is_unbroken())
        });
        if !goes_on {
            groups.push(Group {
                spot: (file, line),
                ..Group::default()
            });
        }
        if let Some(group) = groups.last_mut() {
            let around = text.lines(file, line.saturating_sub(1), line + 2).iter();
            let comments = around.map(|it| it.trim_start()).filter(|it| {
                it.starts_with('/') && !it.starts_with("/**") && !it.starts_with("///")
            });
            group.remarks.extend(comments.flat_map(words));
            group.members.push((name, value));
        }
        last = Some(((file, line), enumeration));
    }
    groups
}
