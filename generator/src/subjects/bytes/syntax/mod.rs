//! The nesting of texts, as the program that reads them shows it, and changes to whole subtrees.

mod consumption;
mod layout;

use std::ops::Range;

use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::{Dictionary, pick};
use crate::Random;
use crate::feedback::Feedback;
use crate::model::Model;

/// Longer texts are not parsed, and longer subtrees are not kept for others.
const LONGEST_TEXT: usize = 4096;
const LONGEST_FRAGMENT: usize = 160;
const FRAGMENTS_A_LABEL: usize = 512;

/// What the nodes have in common that can stand for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Label {
    /// What one call of this function consumed.
    Call(u32),
    Word,
    Number,
    Quoted,
    Signs,
    /// Brackets that open with this byte and all between them, and one part of that.
    Group(u8),
    Item(u8),
    /// With the lines that are indented beneath it.
    Line,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Node {
    label: Label,
    range: Range<usize>,
}

/// The trees of some texts, and their subtrees by label.
#[derive(Default)]
pub(crate) struct Grammar {
    /// By a hash of the text.
    trees: FxHashMap<u64, Vec<Node>>,
    fragments: FxHashMap<Label, Vec<Vec<u8>>>,
    known: FxHashSet<(Label, u64)>,
}

impl Grammar {
    pub(crate) fn would_learn(&self, text: &[u8]) -> bool {
        (2..=LONGEST_TEXT).contains(&text.len())
            && super::mutate::is_text(text)
            && !self.trees.contains_key(&xxh3_64(text))
    }

    /// `run` has read `text`, and logged all operands.
    pub(crate) fn learn(&mut self, text: &[u8], run: &Feedback, model: &Model) {
        let mut nodes = layout::nodes(text);
        nodes.extend(consumption::nodes(text, run, model));
        for node in nodes.iter().filter(|it| it.range.len() <= LONGEST_FRAGMENT) {
            let (fragment, hash) = (
                &text[node.range.clone()],
                xxh3_64(&text[node.range.clone()]),
            );
            if self.known.insert((node.label, hash)) {
                let all = self.fragments.entry(node.label).or_default();
                match all.len() {
                    FRAGMENTS_A_LABEL => all[hash as usize % FRAGMENTS_A_LABEL] = fragment.into(),
                    _ => all.push(fragment.into()),
                }
            }
        }
        self.trees.insert(xxh3_64(text), nodes);
    }

    fn fragment(&self, label: Label, random: &mut Random) -> &[u8] {
        let all = self.fragments.get(&label);
        all.and_then(|it| it.choose(random))
            .map_or(&[], Vec::as_slice)
    }

    /// `text` with other subtrees in one place or several, if its tree is known.
    pub(crate) fn graft(
        &self,
        text: &[u8],
        words: &Dictionary,
        random: &mut Random,
    ) -> Option<Vec<u8>> {
        let nodes = self.trees.get(&xxh3_64(text))?;
        let mut chosen = Vec::new();
        for _ in 0..pick([1, 1, 1, 2, 2, 3], random) {
            chosen.push(nodes.choose(random)?);
        }
        chosen.sort_by_key(|it| it.range.start);
        let (mut changed, mut done) = (Vec::new(), 0);
        for node in chosen {
            if let Some(between) = text.get(done..node.range.start) {
                changed.extend(between);
                changed.extend(self.replacement(text, (nodes, node), words, random));
                done = node.range.end;
            }
        }
        changed.extend(&text[done..]);
        Some(changed)
    }

    fn replacement(
        &self,
        text: &[u8],
        (nodes, node): (&[Node], &Node),
        words: &Dictionary,
        random: &mut Random,
    ) -> Vec<u8> {
        let (own, alike) = (&text[node.range.clone()], self.fragment(node.label, random));
        match (random.random_range(0..20), node.label) {
            (0..8, Label::Word) => words.word(random).into(),
            (0..4, Label::Number) => super::mutate::edge(random).to_string().into(),
            (0..3, Label::Quoted) => [&own[..1], words.word(random), &own[..1]].concat(),
            (0..11, _) => alike.into(),
            (11..14, _) => {
                let other = nodes.choose(random).map_or(node.label, |it| it.label);
                self.fragment(other, random).into()
            }
            (14..18, _) => {
                let is_separator = |byte: &&u8| b",; \n".contains(byte);
                let after = text.get(node.range.end).filter(is_separator).copied();
                let between = match node.label {
                    Label::Item(_) => after.or(Some(b',')),
                    _ => after,
                };
                let [first, second] = if random.random() {
                    [own, alike]
                } else {
                    [alike, own]
                };
                [first, between.as_slice(), second].concat()
            }
            (18, _) => Vec::new(),
            _ => nested(text, (nodes, node), random),
        }
    }
}

/// The node with what an ancestor has around it, a few times over.
fn nested(text: &[u8], (nodes, node): (&[Node], &Node), random: &mut Random) -> Vec<u8> {
    let Range { start, end } = node.range;
    let is_above =
        |it: &&Node| it.range.start <= start && end <= it.range.end && it.range != node.range;
    let outer = &nodes
        .iter()
        .filter(is_above)
        .choose(random)
        .unwrap_or(node)
        .range;
    let times = pick([1, 1, 1, 2, 3, 16, 300], random).min(LONGEST_TEXT / outer.len().max(1));
    let [before, after] =
        [&text[outer.start..start], &text[end..outer.end]].map(|it| it.repeat(times));
    [&before, &text[start..end], &after].concat()
}
