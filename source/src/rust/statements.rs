//! Lists the statements of a Rust file, with their expressions. Those in macros are left out.

use std::ops::Range;

use rustc_hash::FxHashSet;
use tree_sitter::{Node, Parser};

use crate::statement::{DEEPEST, Expression, Form, Role, Sign, Statement, Visit, nodes};
use crate::text::Text;

/// These hold statements of their own.
const COMPOUND: [&str; 12] = [
    "block",
    "unsafe_block",
    "async_block",
    "const_block",
    "if_expression",
    "match_expression",
    "while_expression",
    "loop_expression",
    "for_expression",
    "return_expression",
    "let_condition",
    "let_chain",
];

pub(crate) fn statements(text: &Text) -> Option<Vec<Statement>> {
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_rust::LANGUAGE.into())
        .ok()?;
    let tree = parser.parse(text.bytes(), None)?;
    let mut reader = Reader {
        text,
        holes: Vec::new(),
        deferred: FxHashSet::default(),
    };
    let all = nodes(tree.root_node()).filter(|it| it.node.is_named() && !it.node.has_error());
    Some(all.filter_map(|visit| reader.statement(visit)).collect())
}

struct Reader<'a> {
    text: &'a Text,
    holes: Vec<Range<usize>>,
    /// The variables so far that are declared without a value, and so need their assignments.
    deferred: FxHashSet<String>,
}

fn field<'t>(node: Node<'t>, name: &str) -> Option<Node<'t>> {
    node.child_by_field_name(name)
}

fn is_expression(node: Node) -> bool {
    let kind = node.kind();
    ["_expression", "_literal", "identifier", "_expr"]
        .iter()
        .any(|end| kind.ends_with(end))
}

impl Reader<'_> {
    fn of(&self, node: Node) -> &str {
        node.utf8_text(self.text.bytes()).unwrap_or_default()
    }

    fn statement(
        &mut self,
        Visit {
            node,
            field: part,
            parent,
        }: Visit,
    ) -> Option<Statement> {
        let is_whole = match (parent.kind(), part) {
            ("let_declaration", "pattern") if field(parent, "value").is_none() => {
                self.deferred.insert(self.of(node).to_owned());
                false
            }
            ("expression_statement" | "block" | "return_expression" | "let_chain", _)
            | (_, "condition")
            | ("closure_expression", "body") => true,
            (kind, "value") => {
                kind.starts_with("let_") || kind.starts_with("match_") || kind == "for_expression"
            }
            _ => false,
        };
        if !is_whole || !is_expression(node) || COMPOUND.contains(&node.kind()) {
            return None;
        }
        let mut expression = self.read(node, 0);
        let is_mutable = |it: Node| it.kind() == "mutable_specifier";
        if parent.kind() == "let_declaration" && parent.children(&mut parent.walk()).any(is_mutable)
        {
            let parts = vec![self.read(field(parent, "pattern")?, 0), expression];
            expression = Expression {
                anchors: vec![parts[1].outer.start],
                ..Expression::new(parent.byte_range(), Form::Assign, parts)
            };
        }
        let is_needed =
            |it: &Expression| matches!(&it.form, Form::Name(name) if self.deferred.contains(name));
        let role = match expression.form {
            _ if parent.kind() == "let_declaration" => Role::Other,
            Form::Assign if is_needed(&expression.parts[0]) => Role::Other,
            Form::Assign | Form::Update(_) => Role::Effect,
            _ if parent.kind() == "expression_statement" && ends_with_semicolon(parent) => {
                Role::Effect
            }
            _ if self.is_result(node).is_some() => Role::Result,
            _ => Role::Other,
        };
        Some(Statement {
            span: node.byte_range(),
            holes: std::mem::take(&mut self.holes),
            role,
            expression,
        })
    }

    /// Whether a function returns it, as an integer or a `bool`.
    fn is_result(&self, mut node: Node) -> Option<()> {
        let mut is_returned = false;
        for _ in 0..DEEPEST {
            let parent = node.parent()?;
            let is = |name| field(parent, name) == Some(node);
            match parent.kind() {
                "function_item" => {
                    let ty =
                        field(parent, "return_type").filter(|it| it.kind() == "primitive_type")?;
                    return self.of(ty).starts_with(['i', 'u', 'b']).then_some(());
                }
                "closure_expression" | "async_block" => return None,
                "return_expression" => is_returned = true,
                _ if is_returned => {}
                "block" => {
                    let mut rest =
                        std::iter::successors(node.next_named_sibling(), Node::next_named_sibling);
                    rest.all(|it| it.is_extra()).then_some(())?;
                }
                "expression_statement" if !ends_with_semicolon(parent) => {}
                "if_expression" if !is("condition") => {}
                "match_expression" if is("body") => {}
                "match_arm" if is("value") => {}
                "else_clause" | "match_block" | "unsafe_block" => {}
                _ => return None,
            }
            node = parent;
        }
        None
    }

    fn read(&mut self, node: Node, depth: usize) -> Expression {
        let span = node.byte_range();
        let is_wrapper = node.kind() == "parenthesized_expression" && depth < DEEPEST;
        if let Some(inner) = node.named_child(0).filter(|_| is_wrapper) {
            let mut inner = self.read(inner, depth + 1);
            inner.anchors.push(span.start);
            return Expression {
                outer: span,
                ..inner
            };
        }
        let (form, children) = match depth {
            DEEPEST.. => (Form::Unknown, Vec::new()),
            _ => self.shape(node),
        };
        let children = children.into_iter().filter(|it| !it.is_extra());
        let parts = children.map(|it| self.read(it, depth + 1)).collect();
        Expression {
            anchors: vec![span.start],
            is_written: true,
            ..Expression::new(span, form, parts)
        }
    }

    fn shape<'t>(&mut self, node: Node<'t>) -> (Form, Vec<Node<'t>>) {
        let fields = |names: &[&str]| Vec::from_iter(names.iter().filter_map(|it| field(node, it)));
        let children = |of: Node<'t>| Vec::from_iter(of.named_children(&mut of.walk()));
        let signed = |form: fn(Sign) -> Form, end| {
            let sign = field(node, "operator")
                .and_then(|it| Sign::new(it.kind().strip_suffix(end)?, it.byte_range()));
            (sign.map_or(Form::Unknown, form), fields(&["left", "right"]))
        };
        let (text, leaf) = (self.of(node), |form| (form, Vec::new()));
        match node.kind() {
            "integer_literal" | "char_literal" => {
                leaf(number(text).map_or(Form::Access, Form::Number))
            }
            "boolean_literal" => leaf(Form::Truth(text == "true")),
            "identifier" | "self" => leaf(Form::Name(text.to_owned())),
            "binary_expression" => signed(Form::Binary, ""),
            "compound_assignment_expr" => signed(Form::Update, "="),
            "assignment_expression" => (Form::Assign, fields(&["left", "right"])),
            "unary_expression" if text.starts_with('!') => (Form::Not, children(node)),
            "unary_expression" if let Some(value) = text.strip_prefix('-').and_then(number) => {
                leaf(Form::Number(value.wrapping_neg()))
            }
            "type_cast_expression" => (Form::Cast, fields(&["value"])),
            "call_expression" => {
                let arguments = fields(&["arguments"]).into_iter().flat_map(children);
                (
                    Form::Call,
                    fields(&["function"]).into_iter().chain(arguments).collect(),
                )
            }
            "field_expression" | "reference_expression" | "field_initializer" => {
                (Form::Access, fields(&["value"]))
            }
            "generic_function" => (Form::Access, fields(&["function"])),
            "struct_expression" => (Form::Access, fields(&["body"])),
            "unary_expression"
            | "index_expression"
            | "range_expression"
            | "tuple_expression"
            | "field_initializer_list" => (Form::Access, children(node)),
            "try_expression" | "await_expression" | "break_expression" => {
                (Form::Unknown, children(node))
            }
            "scoped_identifier"
            | "string_literal"
            | "float_literal"
            | "shorthand_field_initializer" => leaf(Form::Access),
            "closure_expression" | "async_block" => {
                self.holes.push(node.byte_range());
                leaf(Form::Unknown)
            }
            _ => leaf(Form::Unknown),
        }
    }
}

fn ends_with_semicolon(statement: Node) -> bool {
    statement
        .children(&mut statement.walk())
        .any(|it| it.kind() == ";")
}

/// The value of an integer, or of a character without an escape.
fn number(text: &str) -> Option<i64> {
    if let [b'\'', character, b'\''] | [b'b', b'\'', character, b'\''] = text.as_bytes() {
        return Some((*character).into());
    }
    let digits = text.split(['i', 'u']).next()?.replace('_', "");
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x", rest)) => (16, rest),
        Some(("0o", rest)) => (8, rest),
        Some(("0b", rest)) => (2, rest),
        _ => (10, &*digits),
    };
    u64::from_str_radix(digits, radix)
        .ok()
        .map(u64::cast_signed)
}
