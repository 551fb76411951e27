//! Takes a condition apart at `&&`, `||` and `?:`.

use tree_sitter::Node;

use super::{DEEPEST, Walk};
use crate::c::expression::{
    comparison, constant, contains, field, is_logical, operator, unwrapped,
};
use crate::c::model::{Goal, Kind, Leaf};

/// How a condition is used.
#[derive(Clone)]
pub(super) struct Use {
    goals: [usize; 2],
    anchors: Vec<usize>,
    /// Whether clang works it out as a value, and whether it is then the last operand.
    is_value: bool,
    is_last: bool,
    is_selector: bool,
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
        }
    }

    /// With `tested`, the value is itself a test, and the arms' sites are returned.
    pub(super) fn choice(&mut self, node: Node, tested: Option<&Use>) -> Vec<usize> {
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

    pub(super) fn value(&mut self, node: Node) {
        let goals = [self.exit(0, None, true), self.exit(1, None, true)];
        self.condition(node, self.used(goals, &[], true));
    }

    pub(super) fn condition(&mut self, node: Node, mut used: Use) {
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

    fn leaf<'t>(&mut self, node: Node<'t>, used: Use) -> Option<usize> {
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
        for arm in arms {
            if let Kind::Leaf(arm) = &mut self.parsed.sites[arm].kind {
                arm.arm_of = Some(site);
            }
        }
        Some(site)
    }
}

fn is_choice(node: Node) -> bool {
    node.kind() == "conditional_expression"
}

fn is_negation(node: Node) -> bool {
    node.kind() == "unary_expression" && matches!(operator(node), "!" | "not")
}
