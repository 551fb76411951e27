//! Reads the tokens of a macro's rule or call, which the parser leaves as they are.

use tree_sitter::{Node, Tree};

use super::model::Span;
use super::syntax::Walk;

/// More bytes of tokens are not parsed as code.
const LONGEST: usize = 64 << 10;

/// Tokens that have none of these decide nothing.
const TELLING: [&str; 17] = [
    "if", "match", "while", "for", "let", "fn", "async", "?", "|", "||", "&&", "==", "!=", "<",
    "<=", ">", ">=",
];

pub(super) struct Tokens {
    span: Span,
    /// Their text, in which a metavariable is a name and a repetition is there once.
    bytes: Vec<u8>,
    /// The macros that they call.
    pub names: Vec<String>,
    pub has_repetition: bool,
    pub is_telling: bool,
}

impl Tokens {
    pub(super) fn of(walk: &Walk, tree: Node) -> Self {
        let span = walk.span(tree);
        let mut tokens = Self {
            bytes: walk.text.bytes()[span.clone()].to_vec(),
            span,
            names: Vec::new(),
            has_repetition: false,
            is_telling: false,
        };
        let (mut pending, mut cursor) = (vec![tree], tree.walk());
        while let Some(node) = pending.pop() {
            let all = Vec::from_iter(node.children(&mut cursor));
            for three in all.windows(3) {
                if three[1].kind() == "!" && three[2].kind() == "token_tree" {
                    tokens.names.push(walk.phrase(three[0]));
                }
            }
            let at = walk.span(node);
            let start = tokens.span.start;
            let bytes = &mut tokens.bytes[at.start - start..at.end - start];
            match node.kind() {
                "metavariable" => bytes.iter_mut().take(1).for_each(|it| *it = b'_'),
                "token_repetition" => {
                    tokens.has_repetition = true;
                    let open = bytes.iter().position(|&it| it == b'(');
                    let close = bytes.iter().rposition(|&it| it == b')');
                    bytes[..open.map_or(0, |at| at + 1)].fill(b' ');
                    close.into_iter().for_each(|at| bytes[at..].fill(b' '));
                }
                _ if all.is_empty() => {
                    tokens.is_telling |= TELLING.iter().any(|it| it.as_bytes() == bytes);
                }
                _ => {}
            }
            pending.extend(all);
        }
        tokens.is_telling |= !tokens.names.is_empty();
        tokens
    }

    /// Parses them as the statements or else the arguments in a made-up function. With the tree
    /// comes what to add to its positions.
    pub(super) fn parse(&self, walk: &mut Walk, are_arguments: bool) -> Option<(Tree, isize)> {
        let inner = self.bytes.get(1..self.bytes.len().checked_sub(1)?)?;
        let mut forms = [("fn f(){", "}"), ("fn f(){f(", ")}")];
        if are_arguments {
            forms.reverse();
        }
        let mut best = None::<(Tree, isize, usize)>;
        for (before, after) in forms.into_iter().filter(|_| inner.len() <= LONGEST) {
            let tree = walk.tree(&[before.as_bytes(), inner, after.as_bytes()].concat())?;
            let shift = self.span.start as isize + 1 - before.len() as isize;
            let damage = damage(tree.root_node());
            if best.as_ref().is_none_or(|best| damage < best.2) {
                best = Some((tree, shift, damage));
            }
            if damage == 0 {
                break;
            }
        }
        best.map(|(tree, shift, _)| (tree, shift))
    }
}

/// Roughly how many bytes the parser did not understand.
fn damage(root: Node) -> usize {
    let (mut pending, mut sum, mut cursor) = (vec![root], 0, root.walk());
    while let Some(node) = pending.pop() {
        if node.is_error() || node.is_missing() {
            sum += node.byte_range().len() + 1;
        } else if node.has_error() {
            sum += 1;
            pending.extend(node.children(&mut cursor));
        }
    }
    sum
}
