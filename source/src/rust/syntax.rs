//! Walks the syntax tree of a Rust file, and notes its items.

use tree_sitter::{Node, Parser, Tree};

use super::model::{Around, Function, Gate, Module, Parsed, Span};
use crate::text::Text;

/// A file whose syntax nests deeper is not read.
const DEEPEST: usize = 2000;

/// The attributes that leave an item as it is written.
const INERT: [&str; 21] = [
    "allow",
    "automatically_derived",
    "cfg_attr",
    "clippy",
    "cold",
    "deny",
    "deprecated",
    "doc",
    "expect",
    "export_name",
    "forbid",
    "inline",
    "link_section",
    "macro_use",
    "must_use",
    "no_mangle",
    "rustfmt",
    "target_feature",
    "track_caller",
    "unsafe",
    "warn",
];

pub(super) struct Walk<'a> {
    pub text: &'a Text,
    pub parsed: Parsed,
    pub around: Around,
    /// What to add to a position in the tree, which may be that of a macro's tokens.
    pub shift: isize,
    /// How many macros are around.
    pub macros: usize,
    /// Whether the operands at hand are those of an assertion.
    pub is_asserting: bool,
    parser: Parser,
    /// The names of the modules, types and functions around.
    path: Vec<String>,
    depth: usize,
    is_too_deep: bool,
}

pub(super) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    let mut cursor = node.walk();
    let named = node.named_children(&mut cursor);
    named.filter(|it| !it.kind().ends_with("comment")).collect()
}

impl<'a> Walk<'a> {
    pub(super) fn new(text: &'a Text) -> Option<Self> {
        let mut parser = Parser::new();
        parser
            .set_language(&tree_sitter_rust::LANGUAGE.into())
            .ok()?;
        Some(Self {
            text,
            parsed: Parsed::default(),
            around: Around::default(),
            shift: 0,
            macros: 0,
            is_asserting: false,
            parser,
            path: Vec::new(),
            depth: 0,
            is_too_deep: false,
        })
    }

    pub(super) fn tree(&mut self, bytes: &[u8]) -> Option<Tree> {
        self.parser.parse(bytes, None)
    }

    pub(super) fn finish(mut self) -> Option<Parsed> {
        self.parsed.functions.sort_by_key(|it| it.span.start);
        self.parsed.calls.sort_by_key(|it| it.span.start);
        self.parsed.steps.sort_unstable();
        (!self.is_too_deep).then_some(self.parsed)
    }

    pub(super) fn span(&self, node: Node) -> Span {
        let length = self.text.bytes().len();
        let moved = |at: usize| at.saturating_add_signed(self.shift).min(length);
        moved(node.start_byte())..moved(node.end_byte())
    }

    pub(super) fn phrase(&self, node: Node) -> String {
        self.text.phrase(self.span(node))
    }

    pub(super) fn field(&self, node: Node, name: &str) -> String {
        let field = node.child_by_field_name(name);
        field.map_or_else(String::new, |it| self.phrase(it))
    }

    /// Runs `step` one level further in, unless that is too deep.
    pub(super) fn deeper(&mut self, step: impl FnOnce(&mut Self)) {
        self.is_too_deep |= self.depth == DEEPEST;
        if !self.is_too_deep {
            self.depth += 1;
            step(self);
            self.depth -= 1;
        }
    }

    /// Notes what an item or a loop is. Says whether the walk has to [`Self::leave`] it.
    pub(super) fn enter(&mut self, node: Node) -> Option<(Around, usize)> {
        let (span, outer) = (self.span(node), (self.around.clone(), self.path.len()));
        match node.kind() {
            "function_item" | "closure_expression" | "async_block" => self.function(node),
            "loop_expression" | "while_expression" | "for_expression" => {
                self.around.repeated = Some(span);
            }
            "impl_item" => {
                let (of, with) = (self.field(node, "type"), self.field(node, "trait"));
                self.path.push(match with.is_empty() {
                    true => of,
                    false => format!("<{of} as {with}>"),
                });
            }
            "mod_item" | "trait_item" => {
                let name = self.field(node, "name");
                self.path.push(name.trim_start_matches("r#").to_owned());
                if node.child_by_field_name("body").is_none() && self.macros == 0 {
                    let (start, path) = (span.start, self.path.clone());
                    self.parsed.modules.push(Module { start, path });
                }
            }
            _ => return None,
        }
        Some(outer)
    }

    pub(super) fn leave(&mut self, (around, length): (Around, usize)) {
        self.around = around;
        self.path.truncate(length);
    }

    fn function(&mut self, node: Node) {
        let span = self.span(node);
        let name = node.child_by_field_name("name");
        let name = name.map(|it| self.phrase(it).trim_start_matches("r#").to_owned());
        (self.path).push(name.clone().unwrap_or_else(|| "{{closure}}".to_owned()));
        let is_async =
            |it: &Node| it.kind() == "function_modifiers" && self.phrase(*it).contains("async");
        let body = node.child_by_field_name("body").unwrap_or(node);
        self.parsed.functions.push(Function {
            span: span.clone(),
            name,
            path: self.path.join("::"),
            body: self.span(body).start,
            is_async: children(node).iter().any(is_async),
            is_in_macro: self.macros > 0,
        });
        self.around.repeated = None;
        if !self.around.is_in_rule {
            self.around.home = span;
        }
    }

    /// Notes the gates, steps and errors among the children of `parent`.
    pub(super) fn survey(&mut self, parent: Node, all: &[Node]) {
        if parent.is_error() && self.macros == 0 {
            self.parsed.errors.push(self.span(parent));
        }
        let is_attribute = |it: &Node| it.kind().ends_with("attribute_item");
        for (index, &node) in all.iter().enumerate() {
            if is_attribute(&node) {
                let is_inner = node.kind() == "inner_attribute_item";
                let item = all[index..].iter().find(|it| !is_attribute(it));
                let is_of_parent = is_inner || parent.kind() == "match_arm";
                let item = item.copied().filter(|_| !is_of_parent).unwrap_or(parent);
                self.gate(node, item, is_inner);
                continue;
            }
            let is_step = match parent.kind() {
                "block" => !node.kind().ends_with("_item") && !is_declaration(node),
                "match_block" | "field_initializer_list" => true,
                _ => false,
            };
            if is_step && self.macros == 0 {
                self.parsed.steps.push(self.span(node).start);
            }
        }
    }

    fn gate(&mut self, attribute: Node, item: Node, is_inner: bool) {
        let text = self.phrase(attribute).replace(' ', "");
        let text = text.trim_start_matches(['#', '!', '[']);
        let (name, rest) = text.split_at(text.find(['(', ']', '=', ':']).unwrap_or(0));
        let predicate = match name {
            "cfg" => Some(rest.trim_end_matches(']').to_owned()),
            "test" | "bench" => Some("(test)".to_owned()),
            "cfg_attr" if rest.contains("path=") => None,
            _ if is_inner || INERT.contains(&name) => return,
            _ => None,
        };
        let span = self.span(item);
        self.parsed.gates.push(Gate { span, predicate });
    }
}

fn is_declaration(node: Node) -> bool {
    matches!(
        node.kind(),
        "use_declaration" | "macro_definition" | "empty_statement" | "label"
    ) || node.kind() == "let_declaration" && node.child_by_field_name("value").is_none()
}
