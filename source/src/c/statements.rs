//! Lists the statements of a C or C++ file, with their expressions.

use std::ops::Range;

use tree_sitter::{Node, Tree};

use super::arithmetic::integer;
use super::expression::{contains, field};
use super::spelling::Spelling;
use crate::statement::{DEEPEST, Expression, Form, Role, Sign, Statement, Visit, nodes};

pub(super) fn statements(tree: &Tree, spelling: &Spelling) -> Vec<Statement> {
    let (mut found, mut functions) = (Vec::new(), Vec::<Node>::new());
    for visit in nodes(tree.root_node()).filter(|it| it.node.is_named()) {
        functions.retain(|it| it.end_byte() > visit.node.start_byte());
        if matches!(
            visit.node.kind(),
            "function_definition" | "lambda_expression"
        ) {
            functions.push(visit.node);
        }
        let mut reader = Reader {
            spelling,
            holes: Vec::new(),
        };
        let read = reader.statement(visit, functions.last().copied());
        found.extend(read.map(|(span, role, expression)| Statement {
            span,
            holes: reader.holes,
            role,
            expression,
        }));
    }
    found
}

struct Reader<'a> {
    spelling: &'a Spelling<'a>,
    holes: Vec<Range<usize>>,
}

impl Reader<'_> {
    fn statement(
        &mut self,
        Visit {
            node,
            field: part,
            parent,
        }: Visit,
        function: Option<Node>,
    ) -> Option<(Range<usize>, Role, Expression)> {
        let (role, inner) = match (node.kind(), parent.kind(), part) {
            ("expression_statement", ..) => {
                // The last one of `({ ... })` is its value.
                let is_value = node.next_named_sibling().is_none()
                    && parent.parent()?.kind() == "parenthesized_expression";
                let role = if is_value { Role::Other } else { Role::Effect };
                (role, node.named_child(0)?)
            }
            ("return_statement", ..) => {
                let is_deduced = |it| contains(it, |it| it.kind() == "auto");
                let is_named = field(function?, "type").is_some_and(|it| !is_deduced(it));
                let role = if is_named { Role::Result } else { Role::Other };
                (role, node.named_child(0)?)
            }
            ("init_declarator", ..) if !node.has_error() => {
                let expression = self.initialisation(node, parent)?;
                return Some((self.spelling.range(node), Role::Other, expression));
            }
            ("condition_clause", ..) => (Role::Other, field(node, "value")?),
            ("argument_list" | "initializer_list", "field_initializer", _) => (Role::Other, node),
            ("declaration", ..) | (_, "conditional_expression", _) => return None,
            (_, _, "condition") | (_, "for_statement", "initializer" | "update") => {
                (Role::Other, node)
            }
            _ => return None,
        };
        let mut span = self.spelling.range(node);
        // A compiler may put the jump at the keyword.
        if matches!(parent.kind(), "if_statement" | "while_statement") && part == "condition" {
            span.start = self.spelling.range(parent).start;
        }
        (!node.has_error()).then(|| (span, role, self.read(inner, 0)))
    }

    fn initialisation(&mut self, node: Node, declaration: Node) -> Option<Expression> {
        let inner = |it: &Node<'_>| field(*it, "declarator").is_none();
        let declarators = std::iter::successors(Some(node), |it| field(*it, "declarator"));
        let name = declarators.into_iter().find(inner)?;
        let (name, mut value) = (self.read(name, 0), self.read(field(node, "value")?, 0));
        value.anchors.push(name.span.start);
        // The uses of a constant have its value, and do not read the variable.
        let is_special =
            |it: Node| matches!(it.kind(), "type_qualifier" | "storage_class_specifier");
        if declaration
            .children(&mut declaration.walk())
            .any(is_special)
        {
            return Some(value);
        }
        Some(Expression {
            anchors: vec![name.span.start],
            ..Expression::new(self.spelling.range(node), Form::Assign, vec![name, value])
        })
    }

    fn read(&mut self, node: Node, depth: usize) -> Expression {
        let span = self.spelling.range(node);
        let operator = field(node, "operator");
        let text = operator.map_or("", |it| it.kind());
        let is_wrapper = node.kind() == "parenthesized_expression"
            || node.kind() == "unary_expression" && text == "+";
        if let Some(inner) = node
            .named_child(0)
            .filter(|_| is_wrapper && depth < DEEPEST)
        {
            return Expression {
                outer: span,
                ..self.read(inner, depth + 1)
            };
        }
        let place = operator.map_or(span.clone(), |it| self.spelling.range(it));
        let (mut form, children) = match depth {
            DEEPEST.. => (Form::Unknown, Vec::new()),
            _ => self.shape(node, text, &place),
        };
        let mut parts = Vec::from_iter(children.into_iter().map(|it| self.read(it, depth + 1)));
        match (&form, &mut parts[..]) {
            (Form::Step(_), _) => {
                parts.push(Expression::new(place.clone(), Form::Number(1), Vec::new()))
            }
            // gcc works a value out where it is assigned.
            (Form::Assign, [_, value]) => value.anchors.push(place.start),
            (
                Form::Access,
                [
                    Expression {
                        form: Form::Number(value),
                        ..
                    },
                ],
            ) if text == "-" => {
                form = Form::Number(value.wrapping_neg());
                parts.clear();
            }
            _ => {}
        }
        Expression {
            anchors: vec![place.start],
            is_written: self.spelling.is_whole(node),
            ..Expression::new(span, form, parts)
        }
    }

    fn shape<'t>(
        &mut self,
        node: Node<'t>,
        text: &str,
        place: &Range<usize>,
    ) -> (Form, Vec<Node<'t>>) {
        let fields = |names: &[&str]| Vec::from_iter(names.iter().filter_map(|it| field(node, it)));
        let children = |of: Node<'t>| Vec::from_iter(of.named_children(&mut of.walk()));
        let signed = |form: fn(Sign) -> Form, text| {
            Sign::new(text, place.clone()).map_or(Form::Unknown, form)
        };
        let leaf = |form| (form, Vec::new());
        match node.kind() {
            "number_literal" | "char_literal" => {
                leaf(integer(self.spelling.of(node)).map_or(Form::Access, Form::Number))
            }
            "true" | "false" => leaf(Form::Truth(node.kind() == "true")),
            "identifier" => leaf(Form::Name(self.spelling.of(node).to_owned())),
            "binary_expression" => (signed(Form::Binary, text), fields(&["left", "right"])),
            "assignment_expression" if text == "=" => (Form::Assign, fields(&["left", "right"])),
            "assignment_expression" => (
                signed(Form::Update, text.trim_end_matches('=')),
                fields(&["left", "right"]),
            ),
            "update_expression" => (signed(Form::Step, &text[1..]), fields(&["argument"])),
            "unary_expression" if matches!(text, "!" | "not") => (Form::Not, fields(&["argument"])),
            "unary_expression" | "pointer_expression" | "field_expression" => {
                (Form::Access, fields(&["argument"]))
            }
            "cast_expression" => (Form::Cast, fields(&["value"])),
            "call_expression" => {
                let (callee, arguments) = (fields(&["function"]), fields(&["arguments"]));
                let arguments = Vec::from_iter(arguments.into_iter().flat_map(children));
                match callee
                    .iter()
                    .any(|it| self.spelling.of(*it).starts_with("static_cast <"))
                {
                    true => (Form::Cast, arguments),
                    false => (Form::Call, [callee, arguments].concat()),
                }
            }
            "subscript_expression"
            | "subscript_argument_list"
            | "conditional_expression"
            | "comma_expression" => (Form::Access, children(node)),
            "argument_list" | "initializer_list" | "new_expression" => {
                (Form::Unknown, children(node))
            }
            "sizeof_expression"
            | "alignof_expression"
            | "string_literal"
            | "concatenated_string"
            | "null"
            | "nullptr"
            | "this"
            | "qualified_identifier" => leaf(Form::Access),
            "lambda_expression" => {
                self.holes.push(self.spelling.range(node));
                leaf(Form::Unknown)
            }
            _ => leaf(Form::Unknown),
        }
    }
}
