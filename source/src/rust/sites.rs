//! Finds the decisions in the syntax tree of a Rust file, also in its macros.

use pathlode_binary::outline::Relation;
use tree_sitter::Node;

use super::model::{Arm, Around, Call, Exit, Form, Kind, Macro, Parsed, Site, Span, Target};
use super::syntax::{Walk, children};
use super::tokens::Tokens;
use crate::map::Sense;
use crate::text::Text;

/// The tokens of a macro call inside more macros are not parsed.
const DEEPEST_MACRO: usize = 8;

pub(super) fn parse(text: &Text) -> Option<Parsed> {
    let mut walk = Walk::new(text)?;
    let tree = walk.tree(text.bytes())?;
    walk.visit(tree.root_node());
    walk.finish()
}

impl Walk<'_> {
    fn visit(&mut self, node: Node) {
        if node.child_count() == 0 {
            return;
        }
        self.deeper(|walk| {
            let outer = walk.enter(node);
            let all = children(node);
            walk.survey(node, &all);
            let decided = match node.kind() {
                "macro_definition" => walk.definition(node, &all),
                "macro_invocation" => walk.call(node, &all),
                "attribute_item" | "inner_attribute_item" => Some(()),
                _ if node.has_error() && walk.has_damaged_head(node) => None,
                "if_expression" | "while_expression" => walk.conditional(node),
                "match_expression" => walk.matching(node),
                "for_expression" => walk.iteration(node),
                "let_declaration" => walk.let_else(node),
                "try_expression" => walk.question(node, &all),
                "binary_expression" => walk.lazy_value(node),
                _ => None,
            };
            if decided.is_none() {
                all.into_iter().for_each(|child| walk.visit(child));
            }
            outer.into_iter().for_each(|outer| walk.leave(outer));
        });
    }

    /// An error in a block leaves the decision around it as it is.
    fn has_damaged_head(&self, node: Node) -> bool {
        let is_body = |it: &Node| matches!(it.kind(), "block" | "else_clause");
        (children(node).iter()).any(|it| it.has_error() && !is_body(it))
    }

    fn conditional(&mut self, node: Node) -> Option<()> {
        let condition = node.child_by_field_name("condition")?;
        let body = (node.child_by_field_name("consequence")).or(node.child_by_field_name("body"))?;
        let other = node.child_by_field_name("alternative");
        let other = other.and_then(|it| children(it).pop());
        let (mut yes, mut no) = (self.target(body), self.behind(node));
        if node.kind() == "while_expression" {
            no.exit = Exit::Leaves;
            if yes.exit == Exit::Falls {
                yes.exit = Exit::Continues;
            }
        }
        let no = other.map_or(no, |it| self.target(it));
        self.condition(condition, &yes, &no);
        [body]
            .into_iter()
            .chain(other)
            .for_each(|it| self.visit(it));
        Some(())
    }

    fn behind(&self, node: Node) -> Target {
        let end = self.span(node).end;
        Target {
            body: end..end,
            exit: Exit::Falls,
            jump: None,
        }
    }

    fn target(&self, node: Node) -> Target {
        let mut first = Some(node);
        while let Some(outer) =
            first.filter(|it| matches!(it.kind(), "block" | "expression_statement"))
        {
            first = children(outer).first().copied();
        }
        let is_bare = first.is_some_and(|it| children(it).is_empty());
        let exit = match first.map_or("unit_expression", |it| it.kind()) {
            "unit_expression" => Exit::Falls,
            "continue_expression" if is_bare => Exit::Continues,
            "break_expression" | "return_expression" if is_bare => Exit::Leaves,
            _ => Exit::Unknown,
        };
        let is_jump = |it: &Node| {
            matches!(
                it.kind(),
                "continue_expression" | "break_expression" | "return_expression"
            )
        };
        Target {
            body: self.span(node),
            exit,
            jump: first.filter(is_jump).map(|it| self.span(it).start),
        }
    }

    /// Notes each operand of an expression that leads to `yes` if it holds.
    fn condition(&mut self, node: Node, yes: &Target, no: &Target) {
        let (mut inner, mut is_negated) = (node, false);
        while let Some(operand) = wrapped(inner) {
            is_negated ^= inner.kind() == "unary_expression";
            inner = operand;
        }
        let (holds, fails) = if is_negated { (no, yes) } else { (yes, no) };
        let operands = children(inner);
        match operator(inner) {
            lazy @ ("&&" | "||") => {
                for (index, &operand) in operands.iter().enumerate() {
                    let next = operands.get(index + 1).map(|it| self.operand(*it));
                    let (yes, no) = match lazy {
                        "&&" => (next.as_ref().unwrap_or(holds), fails),
                        _ => (holds, next.as_ref().unwrap_or(fails)),
                    };
                    self.deeper(|walk| walk.condition(operand, yes, no));
                }
            }
            _ if inner.kind() == "let_condition" => {
                self.binding(inner, self.span(inner), yes, no);
            }
            _ => {
                let is_asserting = std::mem::take(&mut self.is_asserting);
                self.visit(inner);
                self.is_asserting = is_asserting;
                let mut shown = node;
                while shown.kind() == "parenthesized_expression" {
                    let Some(operand) = wrapped(shown) else { break };
                    shown = operand;
                }
                let form = self.form(inner);
                let anchor = self.span(node).start..self.span(inner).start + 1;
                let arms = both(Span::default(), yes, no);
                let kind = Kind::Test { form, is_negated };
                self.site(
                    kind,
                    self.span(shown),
                    vec![anchor],
                    vec![self.span(node)],
                    arms,
                );
            }
        }
    }

    fn operand(&self, node: Node) -> Target {
        Target {
            body: self.span(node),
            ..Target::default()
        }
    }

    fn form(&self, node: Node) -> Form {
        let mut first = node;
        while first.kind() != "macro_invocation" {
            let Some(child) = first.child(0) else { break };
            first = child;
        }
        let relation = match operator(node) {
            "==" => Some(Relation::Equal),
            "!=" => Some(Relation::Unequal),
            "<" => Some(Relation::Less),
            ">=" => Some(Relation::NotLess),
            ">" => Some(Relation::Greater),
            "<=" => Some(Relation::NotGreater),
            _ => None,
        };
        let is_literal = |it: &Node| it.kind() == "boolean_literal";
        match relation {
            _ if self.is_asserting => Form::Uncounted,
            Some(_) if children(node).iter().any(is_literal) => Form::Rewritten,
            Some(relation) => Form::Comparison(relation),
            None if is_literal(&node) || self.field(node, "macro") == "cfg" => Form::Uncounted,
            None if matches!(first.kind(), "macro_invocation" | "match") => Form::Compound,
            None => Form::Value,
        }
    }

    /// `a && b` as a value has no jump for its last operand.
    fn lazy_value(&mut self, node: Node) -> Option<()> {
        let left = node.child_by_field_name("left")?;
        let right = node.child_by_field_name("right")?;
        let (next, end) = (self.operand(right), self.behind(node));
        match operator(node) {
            "&&" => self.condition(left, &next, &end),
            "||" => self.condition(left, &end, &next),
            _ => return None,
        }
        self.visit(right);
        Some(())
    }

    fn let_else(&mut self, node: Node) -> Option<()> {
        let other = node.child_by_field_name("alternative")?;
        let span = self.span(node).start..self.span(node.child_by_field_name("value")?).end;
        self.binding(node, span, &self.behind(node), &self.target(other))?;
        self.visit(other);
        Some(())
    }

    fn binding(&mut self, node: Node, span: Span, yes: &Target, no: &Target) -> Option<()> {
        let pattern = self.span(node.child_by_field_name("pattern")?);
        self.visit(node.child_by_field_name("value")?);
        let is_open = self.is_open(&pattern);
        let anchor = span.start..pattern.end;
        let (anchors, arms) = (vec![anchor], both(pattern, yes, no));
        self.site(
            Kind::Patterns { is_open },
            span.clone(),
            anchors,
            vec![span],
            arms,
        );
        Some(())
    }

    fn is_open(&self, span: &Span) -> bool {
        self.around.is_in_rule && self.text.bytes()[span.clone()].contains(&b'$')
    }

    fn matching(&mut self, node: Node) -> Option<()> {
        let (value, block) = (
            node.child_by_field_name("value")?,
            node.child_by_field_name("body")?,
        );
        let span = self.span(node).start..self.span(value).end;
        let (mut anchors, mut head) = (Vec::new(), vec![span.clone()]);
        anchors.push(span.start..span.start + 1);
        let (mut arms, mut is_open) = (Vec::new(), value.kind() == "macro_invocation");
        let start = self.span(value).start;
        anchors.extend(is_open.then_some(start..start + 1));
        self.visit(value);
        let all = children(block);
        self.survey(block, &all);
        for arm in all {
            let (pattern, body) = (
                arm.child_by_field_name("pattern"),
                arm.child_by_field_name("value"),
            );
            let (Some(whole), Some(body)) = (pattern, body) else {
                is_open |= arm.kind() != "attribute_item";
                continue;
            };
            self.survey(arm, &children(arm));
            let (target, guard) = (self.target(body), whole.child_by_field_name("condition"));
            let pattern = self.span(whole.child(0).unwrap_or(whole));
            guard
                .into_iter()
                .for_each(|it| self.condition(it, &target, &Target::default()));
            self.visit(body);
            is_open |= self.is_open(&self.span(whole));
            anchors.push(pattern.clone());
            head.push(self.span(whole));
            arms.push(Arm {
                sense: Sense::Label(self.phrase(whole)),
                pattern,
                guard: guard.map(|it| self.span(it)).unwrap_or_default(),
                target,
            });
        }
        self.site(Kind::Patterns { is_open }, span, anchors, head, arms);
        Some(())
    }

    fn iteration(&mut self, node: Node) -> Option<()> {
        let (value, body) = (
            node.child_by_field_name("value")?,
            node.child_by_field_name("body")?,
        );
        let at = self.span(value);
        let span = self.span(node.child_by_field_name("pattern")?).start..at.end;
        self.visit(value);
        let arms = both(Span::default(), &self.target(body), &self.behind(node));
        let anchor = at.start..at.start + 1;
        self.site(
            Kind::Variant { zero: 1 },
            span,
            vec![anchor],
            Vec::new(),
            arms,
        );
        self.visit(body);
        Some(())
    }

    fn question(&mut self, node: Node, all: &[Node]) -> Option<()> {
        self.visit(*all.first()?);
        let span = self.span(node);
        let mut arms = both(Span::default(), &self.behind(node), &self.behind(node));
        for (arm, label) in arms.iter_mut().zip(["goes on", "returns"]) {
            arm.sense = Sense::Label(label.to_owned());
        }
        let (anchor, mark) = (span.start..span.start + 1, span.end.saturating_sub(1));
        self.site(
            Kind::Variant { zero: 0 },
            span,
            vec![anchor],
            Vec::new(),
            arms,
        );
        self.parsed.sites.last_mut()?.start = mark;
        Some(())
    }

    fn site(
        &mut self,
        kind: Kind,
        span: Span,
        anchors: Vec<Span>,
        head: Vec<Span>,
        arms: Vec<Arm>,
    ) {
        self.parsed.sites.push(Site {
            kind,
            start: span.start,
            text: self.text.phrase(span),
            anchors,
            head,
            arms,
            around: self.around.clone(),
        });
    }

    fn definition(&mut self, node: Node, all: &[Node]) -> Option<()> {
        let (mut rules, mut has_repetition) = (Vec::new(), false);
        for tree in all.iter().filter_map(|it| it.child_by_field_name("right")) {
            let tokens = Tokens::of(self, tree);
            let around = Around {
                home: self.span(tree),
                repeated: None,
                is_in_rule: true,
            };
            let outer = std::mem::replace(&mut self.around, around);
            self.tokens(&tokens, None);
            self.around = outer;
            has_repetition |= tokens.has_repetition;
            rules.push(tokens.names);
        }
        self.parsed.macros.push(Macro {
            name: self.field(node, "name"),
            span: self.span(node),
            rules,
            has_repetition,
        });
        Some(())
    }

    fn call(&mut self, node: Node, all: &[Node]) -> Option<()> {
        let tree = *all.last().filter(|it| it.kind() == "token_tree")?;
        let path = self.field(node, "macro");
        let name = path.rsplit(':').next().unwrap_or_default().to_owned();
        let mut tokens = Tokens::of(self, tree);
        let mut pattern = Span::default();
        if name == "matches" {
            let parts = Vec::from_iter(tree.children(&mut tree.walk()));
            let find = |kind| {
                parts
                    .iter()
                    .find(|it| it.kind() == kind)
                    .map(|it| self.span(*it).start)
            };
            let end = find("if").unwrap_or(self.span(tree).end);
            pattern = find(",").unwrap_or(end)..end;
        } else {
            tokens.is_telling |= is_assertion(&name);
            self.tokens(&tokens, Some(&name));
        }
        tokens.names.insert(0, name);
        self.parsed.calls.push(Call {
            span: self.span(node),
            names: tokens.names,
            pattern,
            is_in_macro: self.macros > 0,
        });
        Some(())
    }

    /// The tokens are those of a rule, or the arguments of `callee`.
    fn tokens(&mut self, tokens: &Tokens, callee: Option<&str>) -> Option<()> {
        let is_read = (tokens.is_telling || callee.is_none()) && self.macros < DEEPEST_MACRO;
        let (tree, shift) = is_read.then(|| tokens.parse(self, callee.is_some()))??;
        let body = tree.root_node().child(0)?.child_by_field_name("body")?;
        let outer = std::mem::replace(&mut self.shift, shift);
        self.macros += 1;
        let call = children(body)
            .first()
            .and_then(|it| it.child_by_field_name("arguments"));
        match call.filter(|_| callee.is_some() && children(body).len() == 1) {
            Some(arguments) => {
                for (index, argument) in children(arguments).into_iter().enumerate() {
                    // A macro may test an argument that is plainly a `bool`.
                    let is_asserted = index == 0 && callee.is_some_and(is_assertion);
                    let is_test = is_asserted
                        || matches!(operator(argument), "&&" | "||" | "!")
                        || matches!(self.form(argument), Form::Comparison(_));
                    match is_test && !argument.has_error() {
                        true => {
                            self.is_asserting = is_asserted;
                            self.condition(argument, &Target::default(), &Target::default());
                            self.is_asserting = false;
                        }
                        false => self.visit(argument),
                    }
                }
            }
            None => self.visit(body),
        }
        self.macros -= 1;
        self.shift = outer;
        Some(())
    }
}

fn is_assertion(name: &str) -> bool {
    matches!(name, "assert" | "debug_assert")
}

fn operator(node: Node) -> &'static str {
    let token = match node.kind() {
        "let_chain" => return "&&",
        "unary_expression" => node.child(0),
        "binary_expression" => node.child_by_field_name("operator"),
        _ => None,
    };
    let all = ["&&", "||", "!", "==", "!=", "<", "<=", ">", ">="];
    let found = all
        .into_iter()
        .find(|it| token.is_some_and(|token| token.kind() == *it));
    found.unwrap_or_default()
}

/// What is in parentheses, or behind a `!`.
fn wrapped(node: Node<'_>) -> Option<Node<'_>> {
    let wraps = node.kind() == "parenthesized_expression" || operator(node) == "!";
    wraps.then(|| children(node).pop())?
}

fn both(pattern: Span, yes: &Target, no: &Target) -> Vec<Arm> {
    let arm = |sense, pattern, target: &Target| Arm {
        sense,
        pattern,
        guard: Span::default(),
        target: target.clone(),
    };
    vec![
        arm(Sense::True, pattern, yes),
        arm(Sense::False, Span::default(), no),
    ]
}
