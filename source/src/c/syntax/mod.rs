//! Finds the tests in the syntax tree of a file whose macros are expanded.

mod conditions;
mod statements;

use std::ops::Range;

use pathlode_binary::outline::Language;
use rustc_hash::FxHashMap;
use tree_sitter::{Node, Parser, Tree};

use super::expression::{declared_name, field, is_assertion, is_logical, unwrapped};
use super::model::{Goal, Kind, Parsed, Site};
use super::spelling::Spelling;

/// How deep the tree is followed. What lies deeper counts as not parsed.
const DEEPEST: usize = 1500;

/// These are never run.
const INERT: [&str; 9] = [
    "sizeof_expression",
    "alignof_expression",
    "decltype",
    "noexcept",
    "static_assert_declaration",
    "template_parameter_list",
    "enumerator_list",
    "requires_clause",
    "requires_expression",
];

pub(super) fn tree(spelling: &Spelling, language: Language) -> Option<Tree> {
    let mut parser = Parser::new();
    let grammar = match language {
        Language::Cpp => tree_sitter_cpp::LANGUAGE,
        _ => tree_sitter_c::LANGUAGE,
    };
    parser.set_language(&grammar.into()).ok()?;
    parser.parse(spelling.expanded(), None)
}

pub(super) fn parse(spelling: &Spelling, language: Language) -> Option<Parsed> {
    let tree = tree(spelling, language)?;
    let mut walk = Walk {
        spelling,
        parsed: Parsed {
            functions: vec![String::new()],
            ..Parsed::default()
        },
        function: 0,
        extent: 0..0,
        depth: 0,
        orders: [Vec::new(), Vec::new()],
    };
    walk.visit(tree.root_node());
    let Walk {
        mut parsed, orders, ..
    } = walk;
    for (compiler, order) in orders.iter().enumerate() {
        for (place, &site) in (0..).zip(order) {
            parsed.sites[site].order[compiler] = place;
        }
    }
    let mut seen = FxHashMap::default();
    for site in &mut parsed.sites {
        let count = seen.entry(site.start).or_insert(0);
        site.ordinal = std::mem::replace(count, *count + 1);
    }
    Some(parsed)
}

const GCC: usize = 0;
const CLANG: usize = 1;

struct Walk<'a> {
    spelling: &'a Spelling<'a>,
    parsed: Parsed,
    extent: Range<usize>,
    function: usize,
    depth: usize,
    /// The sites in the order of gcc's code and of clang's.
    orders: [Vec<usize>; 2],
}

impl Walk<'_> {
    fn visit(&mut self, node: Node) {
        if node.is_error() || node.is_missing() || self.depth > DEEPEST {
            self.parsed.errors.push(self.spelling.range(node));
        }
        if self.depth > DEEPEST || INERT.contains(&node.kind()) {
            return;
        }
        self.depth += 1;
        let outer = (self.extent.clone(), self.function);
        if matches!(node.kind(), "function_definition" | "lambda_expression") {
            self.function = self.parsed.functions.len();
            self.parsed.functions.push(match node.kind() {
                "lambda_expression" => "operator()".to_owned(),
                _ => declared_name(node, self.spelling),
            });
        }
        match node.kind() {
            "if_statement" => self.if_statement(node),
            "while_statement" | "for_statement" | "for_range_loop" => self.loop_statement(node),
            "do_statement" => self.do_statement(node),
            "switch_statement" => self.switch_statement(node),
            "conditional_expression" => self.choice(node, None),
            "binary_expression" if is_logical(node) => self.value(node),
            "call_expression" if is_assertion(node, self.spelling) => self.assertion(node),
            "argument_list" => self.arguments(node),
            kind => {
                let ends = ["_statement", "declaration", "field_initializer"];
                if ends.iter().any(|end| kind.ends_with(end)) || kind == "ERROR" {
                    self.extent = self.spelling.range(node);
                }
                let first = self.parsed.sites.len();
                self.children(node);
                // Both work out the right side of an assignment first.
                if let Some(right) =
                    field(node, "right").filter(|_| kind == "assignment_expression")
                {
                    let start = self.spelling.range(right).start;
                    let sites = &self.parsed.sites[first..];
                    let left = sites
                        .iter()
                        .take_while(|site| site.start < start && !site.is_in_macro)
                        .count();
                    for order in &mut self.orders {
                        order[first..].rotate_left(left);
                    }
                }
            }
        }
        (self.extent, self.function) = outer;
        self.depth -= 1;
    }

    fn children(&mut self, node: Node) {
        for child in node.children(&mut node.walk()) {
            if child.is_named() || child.is_missing() {
                self.visit(child);
            }
        }
    }

    fn part(&mut self, node: Node, name: &str) {
        field(node, name).into_iter().for_each(|it| self.visit(it));
    }

    /// gcc works arguments out from the last to the first.
    fn arguments(&mut self, list: Node) {
        let first = self.parsed.sites.len();
        for argument in list.named_children(&mut list.walk()) {
            let before = self.parsed.sites.len();
            self.visit(argument);
            let added = self.parsed.sites.len() - before;
            self.orders[GCC][first..].rotate_right(added);
        }
    }

    fn add(&mut self, node: Node, anchors: Vec<usize>, kind: Kind) -> usize {
        let (site, range) = (self.parsed.sites.len(), self.spelling.range(node));
        let has_extent = self.extent.start <= range.start && range.start < self.extent.end;
        self.parsed.sites.push(Site {
            start: range.start,
            ordinal: 0,
            text: String::new(),
            extent: if has_extent {
                self.extent.clone()
            } else {
                range
            },
            anchors,
            is_in_macro: self.spelling.is_in_macro(node),
            function: self.function,
            order: [0; 2],
            kind,
            member: None,
        });
        self.orders[GCC].push(site);
        self.orders[CLANG].push(site);
        site
    }

    /// The goal of a whole condition: 0 if it is true, and 1 if it is false.
    fn exit(&mut self, which: i64, statement: Option<Node>, may_move: bool) -> usize {
        let region = statement.map(|it| self.spelling.range(it));
        let is_apart =
            |it: &Range<usize>| it.start >= self.extent.end || it.start < self.extent.start;
        self.parsed.goals.push(Goal {
            region: region.filter(is_apart),
            rank: i64::MAX - 1 + which,
            may_move,
            ..Goal::default()
        });
        self.parsed.goals.len() - 1
    }

    fn starts(&self, nodes: &[Node]) -> Vec<usize> {
        let inner = nodes.iter().map(|it| unwrapped(*it));
        let all = nodes.iter().copied().chain(inner);
        all.map(|node| self.spelling.range(node).start).collect()
    }
}
