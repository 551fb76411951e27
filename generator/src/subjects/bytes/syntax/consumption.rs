//! Finds the call that consumed each byte of a text, after Mimid (Gopinath et al.): it is the one in
//! which the byte was last compared. The depth of the stack at each comparison shows the calls.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{Label, Node, layout};
use crate::feedback::{Feedback, Operands};
use crate::model::Model;

/// Where the byte that a comparison has seen is looked for, from the one before it.
const STEPS: [isize; 9] = [0, 1, -1, 2, -2, 3, -3, 4, 5];
const FARTHEST_SKIP: usize = 64;

/// One execution of a comparison.
struct Step {
    site: u32,
    function: u32,
    /// The stack pointer: lower in a callee.
    stack: u32,
    /// What it compared with a constant, if that may be a byte of the text.
    byte: Option<u8>,
}

pub(super) fn nodes(text: &[u8], run: &Feedback, model: &Model) -> Vec<Node> {
    let mut is_in_text = [false; 256];
    text.iter()
        .for_each(|&byte| is_in_text[usize::from(byte)] = true);
    let (mut steps, mut other_sites) = (Vec::new(), FxHashSet::default());
    for compared in &run.compared {
        let comparison = model.comparison(compared.comparison);
        let (Operands::Integers(left, _), Some(&branch)) =
            (&compared.operands, comparison.branches.first())
        else {
            continue;
        };
        let is_end = *left == 0 || *left as i32 == -1;
        let byte = u8::try_from(*left)
            .ok()
            .filter(|&it| is_in_text[usize::from(it)]);
        if !comparison.constant || byte.is_none() && !is_end {
            other_sites.insert(compared.comparison.0);
        }
        steps.push(Step {
            site: compared.comparison.0,
            function: model.branch(branch).function.0,
            stack: compared.stack,
            byte,
        });
    }
    // A comparison that has ever seen something else is about a counter, or the kind of a token.
    (steps.iter_mut().filter(|it| other_sites.contains(&it.site))).for_each(|it| it.byte = None);
    parse(text, &steps)
}

fn parse(text: &[u8], steps: &[Step]) -> Vec<Node> {
    let Some(times) = last_comparisons(text, steps) else {
        return Vec::new();
    };
    let bytes_before = |step: usize| times.partition_point(|&time| time < step);
    let calls = calls(steps).into_iter();
    let spans = Vec::from_iter(
        calls.map(|(function, it)| (function, bytes_before(it.start)..bytes_before(it.end))),
    );
    // A parser that looks one token ahead has read the first token of a phrase before the call for it.
    let starts = Vec::from_iter(layout::tokens(text).iter().map(|it| it.range.start));
    let token_before = |at: usize| {
        starts[..starts.partition_point(|&it| it < at)]
            .last()
            .copied()
    };
    let shifted = spans
        .iter()
        .filter(|it| !it.1.is_empty())
        .filter_map(|(function, span)| {
            Some((
                *function,
                token_before(span.start)?..token_before(span.end)?,
            ))
        });
    let readings = [shifted.collect(), spans.clone()].map(|spans: Vec<_>| {
        let mut seen = FxHashSet::default();
        let nodes = spans.into_iter().map(|(function, range)| Node {
            label: Label::Call(function),
            range,
        });
        Vec::from_iter(nodes.filter(|it| {
            it.range.len() > 1 && it.range.len() < text.len() && seen.insert(it.range.clone())
        }))
    });
    let is_whole = |it: &Node| layout::is_balanced(&text[it.range.clone()]);
    let fit = |nodes: &Vec<Node>| {
        nodes
            .iter()
            .map(|it| if is_whole(it) { 1 } else { -2 })
            .sum::<i32>()
    };
    let mut best = readings.into_iter().max_by_key(fit).unwrap_or_default();
    best.retain(is_whole);
    best
}

/// For each byte up to the last that was read, the step that consumed it. None if the steps explain
/// less than half of those, as when a table stands between the bytes and the comparisons.
fn last_comparisons(text: &[u8], steps: &[Step]) -> Option<Vec<usize>> {
    let (mut times, mut cursor, mut sites_here) = (vec![None; text.len()], 0usize, Vec::new());
    for (time, step) in steps.iter().enumerate() {
        let Some(byte) = step.byte else { continue };
        let holds = |at: &usize| text.get(*at) == Some(&byte);
        // No comparison looks at one byte twice, if it can be the next.
        let moves_on = sites_here.contains(&step.site) && holds(&(cursor + 1));
        let near = STEPS[usize::from(moves_on)..]
            .iter()
            .filter_map(|&it| cursor.checked_add_signed(it));
        let Some(at) = near
            .chain(cursor..cursor + FARTHEST_SKIP)
            .chain([0])
            .find(holds)
        else {
            continue;
        };
        if at != cursor {
            sites_here.clear();
        }
        sites_here.push(step.site);
        (times[at], cursor) = (Some(time), at);
    }
    times.truncate(times.iter().rposition(Option::is_some)? + 1);
    let (mut latest, mut explained) = (0, 0);
    let in_order = Vec::from_iter(times.iter().map(|&time| {
        explained += usize::from(time >= Some(latest));
        latest = latest.max(time.unwrap_or(0));
        latest
    }));
    (2 * explained > in_order.len()).then_some(in_order)
}

/// The function and the steps of each call, the inner ones first.
fn calls(steps: &[Step]) -> Vec<(u32, Range<usize>)> {
    let (mut open, mut calls) = (Vec::<(&Step, usize)>::new(), Vec::new());
    for (time, step) in steps.iter().enumerate() {
        let mut start = time;
        let has_returned = |(first, _): &mut (&Step, usize)| {
            first.stack < step.stack || first.stack == step.stack && first.function != step.function
        };
        while let Some((first, since)) = open.pop_if(has_returned) {
            calls.push((first.function, since..time));
            // A function often makes a call before it compares anything.
            start = if first.stack < step.stack {
                since
            } else {
                time
            };
        }
        if open.last().is_none_or(|it| it.0.stack != step.stack) {
            open.push((step, start));
        }
    }
    let unfinished = open.into_iter().rev();
    calls.extend(unfinished.map(|(first, since)| (first.function, since..steps.len())));
    calls
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads a sum of letters and of sums in brackets, as a parser would that peeks at each byte.
    struct Parser<'a> {
        rest: &'a [u8],
        steps: Vec<Step>,
    }

    impl Parser<'_> {
        fn takes(&mut self, (site, function, stack): (u32, u32, u32), wanted: &[u8]) -> bool {
            let byte = self.rest.first().copied();
            self.steps.push(Step {
                site,
                function,
                stack,
                byte,
            });
            let is_wanted = byte.is_some_and(|it| wanted.contains(&it));
            self.rest = &self.rest[usize::from(is_wanted)..];
            is_wanted
        }

        fn sum(&mut self, stack: u32) {
            self.atom(stack - 1);
            while self.takes((0, 0, stack), b"+") {
                self.atom(stack - 1);
            }
        }

        fn atom(&mut self, stack: u32) {
            if self.takes((1, 1, stack), b"(") {
                self.sum(stack - 1);
                self.takes((2, 1, stack), b")");
            } else {
                while self.takes((3, 1, stack), b"abcdef") {}
            }
        }
    }

    #[test]
    fn the_calls_of_a_recursive_parser_give_its_tree() {
        let text = "ab+(cd+ef)+fa";
        let mut parser = Parser {
            rest: text.as_bytes(),
            steps: Vec::new(),
        };
        parser.sum(100);
        let nodes = parse(text.as_bytes(), &parser.steps).into_iter();
        let found = Vec::from_iter(nodes.map(|it| (it.label, &text[it.range])));
        let (sum, atom) = (Label::Call(0), Label::Call(1));
        let expected = [
            (atom, "ab"),
            (atom, "cd"),
            (atom, "ef"),
            (sum, "cd+ef"),
            (atom, "(cd+ef)"),
            (atom, "fa"),
        ];
        assert_eq!(found, expected);
    }
}
