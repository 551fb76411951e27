//! The statements that test something, and where their outcomes lead.

use pathlode_binary::outline::Relation;
use tree_sitter::Node;

use super::{GCC, Walk};
use crate::c::expression::{contains, field, is_assertion, unwrapped};
use crate::c::model::{Comparison, Constant, Kind, Label, Leaf};
use crate::c::spelling::Spelling;

impl Walk<'_> {
    pub(super) fn if_statement(&mut self, node: Node) {
        let (Some(head), Some(then)) = (field(node, "condition"), field(node, "consequence"))
        else {
            return self.children(node);
        };
        let otherwise = field(node, "alternative");
        self.extent = self.spelling.range(node).start..self.spelling.range(head).end;
        let is_decided = node.child(1).is_some_and(|word| word.kind() == "constexpr");
        if let Some(condition) = self.head(head).filter(|_| !is_decided) {
            let may_move = is_jump(then, self.spelling);
            let goals = [
                self.exit(0, Some(then), may_move),
                self.exit(1, otherwise, may_move),
            ];
            self.condition(condition, self.used(goals, &[node, head, condition], false));
        }
        self.visit(then);
        self.part(node, "alternative");
    }

    /// The expression that a statement tests, having visited what comes before it.
    fn head<'t>(&mut self, head: Node<'t>) -> Option<Node<'t>> {
        if head.kind() != "condition_clause" {
            return Some(head);
        }
        self.part(head, "initializer");
        field(head, "value")
    }

    pub(super) fn loop_statement(&mut self, node: Node) {
        let Some(body) = field(node, "body") else {
            return self.children(node);
        };
        let closing = body.prev_sibling().unwrap_or(node);
        self.extent = self.spelling.range(node).start..self.spelling.range(closing).end;
        self.part(node, "initializer");
        self.part(node, "right");
        let first = self.parsed.sites.len();
        let goals = [self.exit(0, Some(body), false), self.exit(1, None, false)];
        let declares = |name| {
            field(node, name).is_some_and(|it| contains(it, |it| it.kind() == "declaration"))
        };
        let body_goal = &mut self.parsed.goals[goals[0]];
        body_goal.is_above_in_gcc = true;
        body_goal.may_move = declares("condition");
        body_goal.may_move_in_clang =
            declares("initializer") || declares("condition") || node.kind() == "for_range_loop";
        if let Some(head) = field(node, "condition") {
            if let Some(condition) = self.head(head) {
                self.condition(condition, self.used(goals, &[node, head, condition], true));
            }
        } else if let Some(range) = field(node, "right") {
            let colon = range.prev_sibling().unwrap_or(range);
            let (relation, constant) = (Relation::Unequal, Constant::Absent);
            let comparison = Some(Comparison {
                relation,
                constant,
                is_written: true,
            });
            let leaf = Leaf {
                goals,
                comparison,
                ..Leaf::default()
            };
            let site = self.add(colon, self.starts(&[node, colon, range]), Kind::Leaf(leaf));
            let whole = field(node, "declarator").unwrap_or(colon).start_byte()..range.end_byte();
            self.parsed.sites[site].text = self.spelling.text(&[whole]);
        }
        let tested = self.parsed.sites.len();
        self.part(node, "update");
        let updated = self.parsed.sites.len();
        self.visit(body);
        for order in &mut self.orders {
            order[tested..].rotate_left(updated - tested);
        }
        self.orders[GCC][first..].rotate_left(tested - first);
    }

    pub(super) fn do_statement(&mut self, node: Node) {
        let (Some(body), Some(head)) = (field(node, "body"), field(node, "condition")) else {
            return self.children(node);
        };
        self.visit(body);
        // clang puts the jump where the body ends.
        let last = body.child(body.child_count().saturating_sub(1));
        let last = last
            .filter(|_| body.kind() == "compound_statement")
            .unwrap_or(body);
        self.extent = self.spelling.range(last).start..self.spelling.range(node).end;
        let goals = [self.exit(0, Some(body), false), self.exit(1, None, false)];
        self.parsed.goals[goals[0]].rank = -1;
        self.condition(head, self.used(goals, &[last, head], true));
    }

    pub(super) fn switch_statement(&mut self, node: Node) {
        let (Some(head), Some(body)) = (field(node, "condition"), field(node, "body")) else {
            return self.children(node);
        };
        self.extent = self.spelling.range(node).start..self.spelling.range(head).end;
        if let Some(value) = self.head(head) {
            self.visit(value);
            let labels = Kind::Switch(self.labels(body));
            let site = self.add(node, self.starts(&[node, head]), labels);
            self.parsed.sites[site].text = self.spelling.text(&[unwrapped(value).byte_range()]);
        }
        self.visit(body);
    }

    fn labels(&self, body: Node) -> Vec<Label> {
        let (mut cases, mut pending) = (Vec::new(), vec![body]);
        while let Some(node) = pending.pop() {
            cases.extend((node.kind() == "case_statement").then_some(node));
            let children = Vec::from_iter(node.named_children(&mut node.walk()));
            pending.extend(
                children
                    .into_iter()
                    .rev()
                    .filter(|it| it.kind() != "switch_statement"),
            );
        }
        let (mut labels, mut is_stacked) = (Vec::<Label>::new(), false);
        let end = self.spelling.range(body).end;
        for (index, case) in cases.iter().enumerate() {
            let children = Vec::from_iter(case.children(&mut case.walk()));
            let colon = children.iter().position(|it| it.kind() == ":").unwrap_or(0);
            let written = case.start_byte()..children[colon.saturating_sub(1)].end_byte();
            let statements =
                Vec::from_iter(children[colon + 1..].iter().filter(|it| !is_empty(**it)));
            let next = cases
                .get(index + 1)
                .map(|next| self.spelling.range(*next).start);
            let own = self.spelling.range(*case);
            let mut label = Label {
                text: self.spelling.text(&[written]),
                is_default: children[0].kind() == "default",
                region: own.start..next.unwrap_or(end).max(own.end),
                may_move: statements
                    .first()
                    .is_none_or(|it| is_jump(**it, self.spelling)),
            };
            if let Some(above) = labels.pop_if(|_| is_stacked) {
                label.text = format!("{}, {}", above.text, label.text);
                label.is_default |= above.is_default;
                label.region.start = above.region.start;
            }
            labels.push(label);
            is_stacked = statements.is_empty()
                && case
                    .next_named_sibling()
                    .is_some_and(|it| it.kind() == case.kind());
        }
        if !labels.iter().any(|label| label.is_default) {
            let (text, region) = ("default".to_owned(), 0..0);
            labels.push(Label {
                text,
                is_default: true,
                region,
                may_move: false,
            });
        }
        labels
    }
}

/// The first statement inside any braces, `else` and `do`, unless there is none.
fn first_statement(mut node: Node) -> Option<Node> {
    while matches!(
        node.kind(),
        "compound_statement" | "else_clause" | "do_statement"
    ) {
        node = node.named_child(0)?;
    }
    Some(node).filter(|it| it.kind() != "expression_statement" || it.named_child_count() > 0)
}

fn is_empty(node: Node) -> bool {
    first_statement(node).is_none() && node.named_child_count() <= 1
}

/// Whether a statement may have no code of its own but a jump.
fn is_jump(node: Node, spelling: &Spelling) -> bool {
    const EFFECTS: [&str; 7] = [
        "assignment_expression",
        "call_expression",
        "delete_expression",
        "init_declarator",
        "new_expression",
        "throw_statement",
        "update_expression",
    ];
    first_statement(node).is_none_or(|first| match first.kind() {
        "return_statement" => first.named_child_count() == 0,
        _ => !contains(first, |it| {
            EFFECTS.contains(&it.kind()) && !is_assertion(it, spelling)
        }),
    })
}
