//! Finds the tests in the syntax tree of a file whose macros are expanded.

use std::ops::Range;

use pathlode_binary::outline::{Language, Relation};
use rustc_hash::FxHashMap;
use tree_sitter::{Node, Parser};

use super::expression::{
    comparison, constant, contains, declared_name, field, is_logical, operator, unwrapped,
};
use super::model::{Comparison, Constant, Goal, Kind, Label, Leaf, Parsed, Site};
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

pub(super) fn parse(spelling: &Spelling, language: Language) -> Option<Parsed> {
    let mut parser = Parser::new();
    let grammar = match language {
        Language::Cpp => tree_sitter_cpp::LANGUAGE,
        _ => tree_sitter_c::LANGUAGE,
    };
    parser.set_language(&grammar.into()).ok()?;
    let tree = parser.parse(spelling.expanded(), None)?;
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

/// How a condition is used.
#[derive(Clone)]
struct Use {
    goals: [usize; 2],
    anchors: Vec<usize>,
    /// Whether clang works it out as a value, and whether it is then the last operand.
    is_value: bool,
    is_last: bool,
    is_selector: bool,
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
            "conditional_expression" => _ = self.choice(node, None),
            "binary_expression" if is_logical(node) => self.value(node),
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

    fn if_statement(&mut self, node: Node) {
        let (Some(head), Some(then)) = (field(node, "condition"), field(node, "consequence"))
        else {
            return self.children(node);
        };
        let otherwise = field(node, "alternative");
        self.extent = self.spelling.range(node).start..self.spelling.range(head).end;
        let is_decided = node.child(1).is_some_and(|word| word.kind() == "constexpr");
        if let Some(condition) = self.head(head).filter(|_| !is_decided) {
            let may_move = is_jump(then);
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

    fn loop_statement(&mut self, node: Node) {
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

    fn do_statement(&mut self, node: Node) {
        let (Some(body), Some(head)) = (field(node, "body"), field(node, "condition")) else {
            return self.children(node);
        };
        self.visit(body);
        // clang puts the jump where the body ends.
        let last = body.child(body.child_count().saturating_sub(1) as u32);
        let last = last
            .filter(|_| body.kind() == "compound_statement")
            .unwrap_or(body);
        self.extent = self.spelling.range(last).start..self.spelling.range(node).end;
        let goals = [self.exit(0, Some(body), false), self.exit(1, None, false)];
        self.parsed.goals[goals[0]].rank = -1;
        self.condition(head, self.used(goals, &[last, head], true));
    }

    fn switch_statement(&mut self, node: Node) {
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
                may_move: statements.first().is_none_or(|it| is_jump(**it)),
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

    /// With `tested`, the value is itself a test, and the arms' sites are returned.
    fn choice(&mut self, node: Node, tested: Option<&Use>) -> Vec<usize> {
        let (Some(condition), Some(second)) =
            (field(node, "condition"), field(node, "alternative"))
        else {
            self.children(node);
            return Vec::new();
        };
        let arms = Vec::from_iter(field(node, "consequence").into_iter().chain([second]));
        let is_constant = |arm: &Node| constant(*arm, self.spelling).is_some();
        // gcc swaps the arms where that suits it.
        let goals = [self.exit(0, None, true), self.exit(1, None, true)];
        let tested_range = self.spelling.range(condition);
        for (goal, arm) in goals.iter().zip(&arms).filter(|_| arms.len() == 2) {
            // gcc gives the last token of a `return` to the code of either arm.
            let range = self.spelling.range(*arm).start..self.spelling.last_start(*arm);
            let is_apart = range.start >= tested_range.end && !self.spelling.is_in_macro(*arm);
            self.parsed.goals[*goal].arm = is_apart.then_some(range);
        }
        let marks = Vec::from_iter(node.children(&mut node.walk()).filter(|it| !it.is_named()));
        let mut used = self.used(goals, &[&marks[..], &[condition]].concat(), false);
        used.is_selector = arms
            .iter()
            .all(|arm| arm.kind().ends_with("identifier") || is_constant(arm));
        let is_plain = |arm: &Node| {
            !is_constant(arm) && !contains(*arm, is_logical) && !contains(*arm, is_choice)
        };
        let tested = tested.filter(|_| arms.len() == 2 && arms.iter().all(is_plain));
        self.condition(condition, used);
        let mut sites = Vec::new();
        for arm in arms {
            match tested {
                Some(used) => sites.extend(self.leaf(
                    arm,
                    Use {
                        is_last: false,
                        ..used.clone()
                    },
                )),
                None => self.visit(arm),
            }
        }
        sites
    }

    fn value(&mut self, node: Node) {
        let goals = [self.exit(0, None, true), self.exit(1, None, true)];
        self.condition(node, self.used(goals, &[], true));
    }

    fn condition(&mut self, node: Node, mut used: Use) {
        let (mut inner, mut goals) = (unwrapped(node), used.goals);
        while let Some(operand) = field(inner, "argument").filter(|_| is_negation(inner)) {
            inner = unwrapped(operand);
            goals.reverse();
        }
        let operands = field(inner, "left").zip(field(inner, "right"));
        let Some((left, right)) = operands.filter(|_| is_logical(inner) && self.depth <= DEEPEST)
        else {
            self.leaf(node, used);
            return;
        };
        self.depth += 1;
        let next = self.parsed.goals.len();
        self.parsed.goals.push(Goal::default());
        let mut first = goals;
        first[usize::from(matches!(operator(inner), "||" | "or"))] = next;
        let mark = self.starts(&Vec::from_iter(field(inner, "operator")));
        let anchors = [&used.anchors[..], &mark].concat();
        let (is_value, is_last, is_selector) = (false, false, false);
        self.condition(
            left,
            Use {
                goals: first,
                anchors: anchors.clone(),
                is_value,
                is_last,
                is_selector,
            },
        );
        let start = self.parsed.sites.len();
        (used.goals, used.anchors, used.is_last, used.is_selector) = (goals, anchors, true, false);
        self.condition(right, used);
        let goal = &mut self.parsed.goals[next];
        (goal.operand, goal.rank) = (start..self.parsed.sites.len(), start as i64);
        self.depth -= 1;
    }

    fn leaf(&mut self, node: Node, used: Use) -> Option<usize> {
        let (mut core, mut is_negated) = (unwrapped(node), false);
        while let Some(operand) = field(core, "argument").filter(|_| is_negation(core)) {
            (core, is_negated) = (unwrapped(operand), !is_negated);
        }
        if constant(core, self.spelling).is_some() {
            return None;
        }
        let first = self.parsed.sites.len();
        let arms = if is_choice(core) && !is_negated && self.depth <= DEEPEST {
            self.depth += 1;
            let arms = self.choice(core, Some(&used));
            self.depth -= 1;
            arms
        } else {
            let outer = self.extent.clone();
            match core.kind() {
                "declaration" => self.children(core),
                _ => self.visit(core),
            }
            self.extent = outer;
            Vec::new()
        };
        let leaf = Leaf {
            goals: used.goals,
            comparison: comparison(core, self.spelling),
            is_negated,
            may_be_flag: self.parsed.sites.len() > first
                || !contains(core, |it| {
                    matches!(it.kind(), "call_expression" | "qualified_identifier")
                }),
            is_last: used.is_last,
            is_stored: used.is_last && used.is_value,
            is_selector: used.is_selector,
            arm_of: None,
        };
        let own = Vec::from_iter([node, core].into_iter().chain(field(core, "operator")));
        let site = self.add(
            unwrapped(node),
            [used.anchors, self.starts(&own)].concat(),
            Kind::Leaf(leaf),
        );
        let wrapped = std::iter::successors(Some(unwrapped(node)), |it| {
            it.parent().filter(|_| *it != node)
        });
        self.parsed.sites[site].text = self
            .spelling
            .text(&Vec::from_iter(wrapped.take(4).map(|it| it.byte_range())));
        for arm in arms {
            if let Kind::Leaf(arm) = &mut self.parsed.sites[arm].kind {
                arm.arm_of = Some(site);
            }
        }
        Some(site)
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

    fn used(&self, goals: [usize; 2], anchors: &[Node], is_value: bool) -> Use {
        let anchors = self.starts(anchors);
        Use {
            goals,
            anchors,
            is_value,
            is_last: false,
            is_selector: false,
        }
    }

    fn starts(&self, nodes: &[Node]) -> Vec<usize> {
        let inner = nodes.iter().map(|it| unwrapped(*it));
        let all = nodes.iter().copied().chain(inner);
        all.map(|node| self.spelling.range(node).start).collect()
    }
}

fn is_choice(node: Node) -> bool {
    node.kind() == "conditional_expression"
}

fn is_negation(node: Node) -> bool {
    node.kind() == "unary_expression" && matches!(operator(node), "!" | "not")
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
fn is_jump(node: Node) -> bool {
    first_statement(node).is_none_or(|first| match first.kind() {
        "goto_statement" | "break_statement" | "continue_statement" => true,
        "return_statement" => first.named_child_count() == 0,
        "expression_statement" => first
            .named_child(0)
            .is_some_and(|it| unwrapped(it).kind() == "cast_expression"),
        _ => false,
    })
}
