//! Takes a condition apart at `&&`, `||` and `?:`.

use std::sync::Arc;

use tree_sitter::Node;

use super::{DEEPEST, Walk};
use crate::c::expression::{
    comparison, constant, contains, field, is_logical, operator, unwrapped,
};
use crate::c::model::{Constant, Goal, Kind, Leaf};
use crate::decision::{Decision, Formula, Member, Operand};

/// How a condition is used.
#[derive(Clone)]
pub(super) struct Use {
    goals: [usize; 2],
    anchors: Vec<usize>,
    /// Whether clang works it out as a value, and whether it is then the last operand.
    is_value: bool,
    is_last: bool,
    is_selector: bool,
    is_arm: bool,
}

impl Walk<'_> {
    pub(super) fn used(&self, goals: [usize; 2], anchors: &[Node], is_value: bool) -> Use {
        let anchors = self.starts(anchors);
        Use {
            goals,
            anchors,
            is_value,
            is_last: false,
            is_selector: false,
            is_arm: false,
        }
    }

    /// With `tested`, the value is itself a test.
    pub(super) fn choice(&mut self, node: Node, tested: Option<Use>) {
        let (Some(condition), Some(second)) =
            (field(node, "condition"), field(node, "alternative"))
        else {
            return self.children(node);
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
            self.parsed.goals[*goal].is_arm = true;
        }
        let marks = [marks(node), marks_around(node)].concat();
        let mut used = self.used(goals, &[&marks[..], &[condition]].concat(), false);
        used.is_selector = arms
            .iter()
            .all(|arm| arm.kind().ends_with("identifier") || is_constant(arm));
        used.anchors
            .extend(tested.iter().flat_map(|it| &it.anchors));
        let anchors = used.anchors.clone();
        self.condition(condition, used);
        let Some(tested) = tested.filter(|_| arms.len() == 2) else {
            return arms.into_iter().for_each(|arm| self.visit(arm));
        };
        for (arm, goal) in arms.into_iter().zip(goals) {
            let start = self.parsed.sites.len();
            let anchors = anchors.clone();
            self.condition(
                arm,
                Use {
                    anchors,
                    is_arm: true,
                    ..self.used(tested.goals, &[], false)
                },
            );
            let goal = &mut self.parsed.goals[goal];
            (goal.operand, goal.is_tested) = (start..self.parsed.sites.len(), true);
            if let Some(Constant::Value(value)) = constant(arm, self.spelling) {
                goal.yields = Some(tested.goals[usize::from(value == 0)]);
            }
        }
    }

    pub(super) fn assertion(&mut self, call: Node) {
        let first = self.parsed.sites.len();
        if let Some(condition) = field(call, "arguments").and_then(|list| list.named_child(0)) {
            let goals = [self.exit(0, None, true), self.exit(1, None, true)];
            self.condition(condition, self.used(goals, &[call], false));
        }
        for site in &mut self.parsed.sites[first..] {
            if let Kind::Leaf(leaf) = &mut site.kind {
                leaf.is_asserted = true;
            }
        }
    }

    pub(super) fn value(&mut self, node: Node) {
        let goals = [self.exit(0, None, true), self.exit(1, None, true)];
        self.condition(node, self.used(goals, &marks_around(node), true));
    }

    /// Notes a whole decision.
    pub(super) fn condition(&mut self, node: Node, used: Use) {
        let operands = self.formula(node, used).operands;
        let Some(number) = operands.iter().find_map(|it| it.0) else {
            return;
        };
        let operand = |&(site, leads): &(Option<usize>, _)| {
            let site = site.map(|it| &self.parsed.sites[it]);
            let (line, column) = site.map_or((0, 0), |it| self.spelling.position(it.start));
            Operand {
                line,
                column,
                text: site.map(|it| it.text.clone()).unwrap_or_default(),
                leads,
            }
        };
        let decision = Arc::new(Decision {
            number,
            operands: operands.iter().map(operand).collect(),
        });
        for (position, (site, _)) in operands.into_iter().enumerate() {
            if let Some(site) = site {
                let decision = decision.clone();
                self.parsed.sites[site].member = Some(Member { decision, position });
            }
        }
    }

    fn formula(&mut self, node: Node, used: Use) -> Formula {
        let (mut inner, mut goals) = (unwrapped(node), used.goals);
        while let Some(operand) = field(inner, "argument").filter(|_| is_negation(inner)) {
            inner = unwrapped(operand);
            goals.reverse();
        }
        let operands = field(inner, "left").zip(field(inner, "right"));
        let Some((left, right)) = operands.filter(|_| is_logical(inner) && self.depth <= DEEPEST)
        else {
            return self.leaf(node, used);
        };
        self.depth += 1;
        let next = self.parsed.goals.len();
        self.parsed.goals.push(Goal::default());
        let mut first = goals;
        let is_or = matches!(operator(inner), "||" | "or");
        first[usize::from(is_or)] = next;
        let mark = self.starts(&Vec::from_iter(field(inner, "operator")));
        let anchors = [&used.anchors[..], &mark].concat();

        let left = self.formula(
            left,
            Use {
                anchors: anchors.clone(),
                ..self.used(first, &[], false)
            },
        );
        let start = self.parsed.sites.len();
        let (is_value, is_last) = (used.is_value, true);
        let right = self.formula(
            right,
            Use {
                anchors,
                is_last,
                ..self.used(goals, &[], is_value)
            },
        );
        let goal = &mut self.parsed.goals[next];
        (goal.operand, goal.rank) = (start..self.parsed.sites.len(), start as i64);
        self.depth -= 1;
        (left.followed_by(!is_or, right)).negated_if(goals != used.goals)
    }

    fn leaf<'t>(&mut self, node: Node<'t>, used: Use) -> Formula {
        let (mut core, mut is_negated) = (unwrapped(node), false);
        while let Some(operand) = self.same_truth(core) {
            (core, is_negated) = (unwrapped(operand), is_negated != is_negation(core));
        }
        match constant(core, self.spelling) {
            Some(Constant::Value(value)) => return Formula::constant((value != 0) != is_negated),
            Some(_) => return Formula::operand(None),
            None => {}
        }
        let (first, mut goals) = (self.parsed.sites.len(), used.goals);
        goals.rotate_left(is_negated.into());
        let has_parts = (is_choice(core) || is_logical(core)) && self.depth <= DEEPEST;
        let inner = Use {
            anchors: used.anchors.clone(),
            ..self.used(goals, &[], true)
        };
        let outer = self.extent.clone();
        let mut hinted = None;
        self.depth += 1;
        match core.kind() {
            "conditional_expression" if has_parts => self.choice(core, Some(inner)),
            _ if has_parts => hinted = Some(self.formula(core, inner).negated_if(is_negated)),
            "declaration" => self.children(core),
            _ => self.visit(core),
        }
        self.depth -= 1;
        self.extent = outer;
        let last = self.parsed.sites.len();
        let is_computed =
            |it: Node| matches!(it.kind(), "call_expression" | "qualified_identifier");
        let leaf = Leaf {
            goals: used.goals,
            comparison: comparison(core, self.spelling),
            is_negated,
            may_be_flag: last > first || !contains(core, is_computed),
            is_last: used.is_last,
            is_stored: used.is_last && used.is_value,
            is_selector: used.is_selector,
            parts: if has_parts { first..last } else { 0..0 },
            is_hint: has_parts && is_logical(core),
            is_arm: used.is_arm,
            is_asserted: false,
        };
        let own = Vec::from_iter([node, core].into_iter().chain(field(core, "operator")));
        let site = self.add(
            unwrapped(node),
            [used.anchors, self.starts(&own)].concat(),
            Kind::Leaf(leaf),
        );
        let inner = |it: &Node<'t>| {
            it.named_child(0)
                .filter(|_| it.kind() == "parenthesized_expression")
        };
        let wrapped = Vec::from_iter(std::iter::successors(Some(node), inner))
            .into_iter()
            .rev();
        self.parsed.sites[site].text = self
            .spelling
            .text(&Vec::from_iter(wrapped.take(4).map(|it| it.byte_range())));
        hinted.unwrap_or_else(|| Formula::operand(Some(site)))
    }

    /// The operand of a `!`, of a hint or of a cast to `bool`, which are true or false with it.
    fn same_truth<'t>(&self, node: Node<'t>) -> Option<Node<'t>> {
        let name = |name| Some(self.spelling.of(field(node, name)?).replace(' ', ""));
        match node.kind() {
            "unary_expression" if is_negation(node) => field(node, "argument"),
            "cast_expression" if matches!(&*name("type")?, "bool" | "_Bool") => {
                field(node, "value")
            }
            "call_expression" => {
                let is_hint = matches!(
                    &*name("function")?,
                    "__builtin_expect" | "static_cast<bool>" | "bool"
                );
                field(node, "arguments").filter(|_| is_hint)?.named_child(0)
            }
            _ => None,
        }
    }
}

/// The `?` and the `:`.
fn marks(choice: Node) -> Vec<Node> {
    Vec::from_iter(
        choice
            .children(&mut choice.walk())
            .filter(|it| !it.is_named()),
    )
}

/// Those of the `?:` of which `arm` is an arm. gcc turns `a ? 0 : b` into `!a && b`, at its `:`.
fn marks_around(arm: Node) -> Vec<Node> {
    let mut around = std::iter::successors(arm.parent(), Node::parent);
    let choice = around.find(|it| it.kind() != "parenthesized_expression");
    choice.filter(|it| is_choice(*it)).map_or(Vec::new(), marks)
}

fn is_choice(node: Node) -> bool {
    node.kind() == "conditional_expression"
}

fn is_negation(node: Node) -> bool {
    node.kind() == "unary_expression" && matches!(operator(node), "!" | "not")
}
