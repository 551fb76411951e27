//! What the syntax tree says of one expression.

use pathlode_binary::outline::Relation;
use tree_sitter::Node;

use super::arithmetic::integer;
use super::model::{Comparison, Constant};
use super::spelling::Spelling;

/// How deep a constant expression is followed.
const DEEPEST: usize = 32;

pub(super) fn field<'t>(node: Node<'t>, name: &str) -> Option<Node<'t>> {
    node.child_by_field_name(name)
}

pub(super) fn operator(node: Node) -> &'static str {
    const OPERATORS: [&str; 13] = [
        "&&", "||", "and", "or", "!", "not", "==", "!=", "<", ">", "<=", ">=", "-",
    ];
    let kind = field(node, "operator").map(|it| it.kind());
    OPERATORS
        .into_iter()
        .find(|it| Some(*it) == kind)
        .unwrap_or_default()
}

pub(super) fn is_logical(node: Node) -> bool {
    node.kind() == "binary_expression" && matches!(operator(node), "&&" | "||" | "and" | "or")
}

pub(super) fn is_assertion(node: Node, spelling: &Spelling) -> bool {
    node.kind() == "call_expression"
        && field(node, "function").is_some_and(|it| spelling.of(it) == "assert")
}

/// Without the parentheses around it.
pub(super) fn unwrapped(mut node: Node) -> Node {
    while let Some(inner) = node
        .named_child(0)
        .filter(|_| node.kind() == "parenthesized_expression")
    {
        node = inner;
    }
    node
}

pub(super) fn contains(node: Node, is_wanted: impl Fn(Node) -> bool) -> bool {
    let mut cursor = node.walk();
    while !is_wanted(cursor.node()) {
        if !cursor.goto_first_child() {
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return false;
                }
            }
        }
    }
    true
}

/// If the expression is made of literals alone.
pub(super) fn constant(node: Node, spelling: &Spelling) -> Option<Constant> {
    fn within(node: Node, spelling: &Spelling, depth: usize) -> Option<Constant> {
        let node = unwrapped(node);
        let part = |name| {
            within(
                field(node, name).filter(|_| depth < DEEPEST)?,
                spelling,
                depth + 1,
            )
        };
        match node.kind() {
            "number_literal" | "char_literal" => {
                Some(integer(spelling.of(node)).map_or(Constant::Unknown, Constant::Value))
            }
            "null" | "nullptr" | "false" => Some(Constant::Value(0)),
            "true" => Some(Constant::Value(1)),
            "sizeof_expression" | "string_literal" => Some(Constant::Unknown),
            "cast_expression" => part("value"),
            "unary_expression" => part("argument").map(|value| match (operator(node), value) {
                ("-", Constant::Value(value)) => Constant::Value(value.wrapping_neg()),
                _ => Constant::Unknown,
            }),
            "binary_expression" => part("left").and(part("right")).and(Some(Constant::Unknown)),
            _ => None,
        }
    }
    within(node, spelling, 0)
}

/// What an expression compares, unless the compiler may well compare something else.
pub(super) fn comparison(node: Node, spelling: &Spelling) -> Option<Comparison> {
    use Relation::{Equal, Greater, Less, NotGreater, NotLess, Unequal};
    let is_truth = |node: Node| {
        let is_test = !matches!(operator(node), "" | "-");
        is_test || matches!(node.kind(), "conditional_expression" | "comma_expression")
    };
    let is_opaque = matches!(
        node.kind(),
        "call_expression" | "subscript_expression" | "field_expression"
    ) && !spelling.of(node).contains("_cast <");
    let relation = match operator(node) {
        "==" => Equal,
        "!=" => Unequal,
        "<" => Less,
        ">" => Greater,
        "<=" => NotGreater,
        ">=" => NotLess,
        // A cast or an assignment passes on the test inside it.
        _ if !is_opaque && contains(node, is_truth) => return None,
        _ => {
            let (relation, constant) = (Unequal, Constant::Value(0));
            return Some(Comparison {
                relation,
                constant,
                is_written: false,
            });
        }
    };
    let (left, right) = (field(node, "left")?, field(node, "right")?);
    if is_truth(unwrapped(left)) || is_truth(unwrapped(right)) {
        return None;
    }
    let (relation, constant) = match (constant(left, spelling), constant(right, spelling)) {
        (_, Some(constant)) => (relation, constant),
        (Some(constant), None) => (relation.mirrored(), constant),
        (None, None) => match [left, right].map(|side| constant_likeness(side, spelling)) {
            [left, right] if left < right => (relation, Constant::Named),
            [left, right] if left > right => (relation.mirrored(), Constant::Named),
            _ => (relation, Constant::Absent),
        },
    };
    Some(Comparison {
        relation,
        constant,
        is_written: true,
    })
}

/// 1 for a name in capitals, or with a scope, which is how constants are written.
fn constant_likeness(node: Node, spelling: &Spelling) -> u8 {
    let node = unwrapped(node);
    let is_capital = || !spelling.of(node).contains(|it: char| it.is_lowercase());
    u8::from(node.kind() == "qualified_identifier" || node.kind() == "identifier" && is_capital())
}

/// The last name that a function's definition declares.
pub(super) fn declared_name(function: Node, spelling: &Spelling) -> String {
    fn inner(node: Node) -> Option<Node> {
        let nested = || {
            node.named_child(0)
                .filter(|_| node.kind().ends_with("_declarator"))
        };
        field(node, "declarator")
            .or_else(|| field(node, "name"))
            .or_else(nested)
    }
    let name = std::iter::successors(Some(function), |node| inner(*node)).last();
    name.map(|name| spelling.of(name).replace(' ', ""))
        .unwrap_or_default()
}
