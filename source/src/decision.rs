//! How `&&`, `||` and `!` make one decision of several conditions.

use std::sync::Arc;

/// What follows once an operand has been tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lead {
    /// The operand at this position, which is a later one.
    Operand(usize),
    /// The decision has this value.
    Exit(bool),
}

#[derive(Clone, Debug)]
pub struct Operand {
    /// 0 for a constant whose value only the compiler knows.
    pub line: u32,
    pub column: u32,
    pub text: String,
    /// If it is true, and if it is false.
    pub leads: [Lead; 2],
}

#[derive(Debug)]
pub struct Decision {
    /// Tells it from the others of its file.
    pub number: usize,
    /// From left to right.
    pub operands: Vec<Operand>,
}

/// A condition's place in its decision.
#[derive(Clone, Debug)]
pub struct Member {
    pub decision: Arc<Decision>,
    pub position: usize,
}

impl Decision {
    /// Whether the first of `steps` is not masked: with its other value, and the operands of the
    /// later steps as they were, the decision could have come out the other way. A step is an
    /// operand and its value, and the last one ends the decision.
    pub fn is_decided_by_first(&self, steps: &[(usize, bool)]) -> bool {
        let ([(first, value), later @ ..], Some(&(last, last_value))) = (steps, steps.last())
        else {
            return false;
        };
        let result = self.lead(last, last_value);
        let mut is_closed = vec![false; self.operands.len()];
        later.iter().for_each(|step| is_closed[step.0] = true);
        let mut pending = vec![self.lead(*first, !value)];
        while let Some(lead) = pending.pop() {
            match lead {
                Lead::Exit(_) if lead != result => return true,
                Lead::Operand(next) if !std::mem::replace(&mut is_closed[next], true) => {
                    pending.extend(self.operands[next].leads);
                }
                _ => {}
            }
        }
        false
    }

    pub fn lead(&self, position: usize, value: bool) -> Lead {
        self.operands[position].leads[usize::from(!value)]
    }
}

/// A decision, or a part of one, while it is read. Its operands are numbers of the reader's.
pub(crate) struct Formula {
    entry: Lead,
    pub operands: Vec<(Option<usize>, [Lead; 2])>,
}

impl Formula {
    pub(crate) fn operand(site: Option<usize>) -> Self {
        Self {
            entry: Lead::Operand(0),
            operands: vec![(site, [Lead::Exit(true), Lead::Exit(false)])],
        }
    }

    pub(crate) fn constant(value: bool) -> Self {
        Self {
            entry: Lead::Exit(value),
            operands: Vec::new(),
        }
    }

    pub(crate) fn negated_if(mut self, is_negated: bool) -> Self {
        for lead in self.leads() {
            if let Lead::Exit(value) = lead {
                *value ^= is_negated;
            }
        }
        self
    }

    /// `right` is tested where this has the value `goes_on`: true for `&&`, false for `||`.
    pub(crate) fn followed_by(mut self, goes_on: bool, mut right: Self) -> Self {
        if !self.leads().any(|lead| *lead == Lead::Exit(goes_on)) {
            return self;
        }
        for lead in right.leads() {
            if let Lead::Operand(position) = lead {
                *position += self.operands.len();
            }
        }
        for lead in self.leads().filter(|it| **it == Lead::Exit(goes_on)) {
            *lead = right.entry;
        }
        self.operands.append(&mut right.operands);
        self
    }

    fn leads(&mut self) -> impl Iterator<Item = &mut Lead> {
        let leads = self.operands.iter_mut().flat_map(|it| &mut it.1);
        leads.chain([&mut self.entry])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    enum Tree {
        Leaf,
        Not(Box<Tree>),
        Both(bool, Box<Tree>, Box<Tree>),
    }

    /// Every tree of `leaves` operands, with and without a `!` before each left side.
    fn trees(leaves: usize) -> Vec<Tree> {
        let mut all = Vec::from_iter((leaves == 1).then_some(Tree::Leaf));
        for (left, variant) in (1..leaves).flat_map(|left| (0..4).map(move |it| (left, it))) {
            for index in 0..trees(left).len() {
                for right in trees(leaves - left) {
                    let mut left = trees(left).swap_remove(index);
                    if variant > 1 {
                        left = Tree::Not(left.into());
                    }
                    all.push(Tree::Both(variant % 2 == 0, left.into(), right.into()));
                }
            }
        }
        all
    }

    fn formula(tree: &Tree) -> Formula {
        match tree {
            Tree::Leaf => Formula::operand(None),
            Tree::Not(inner) => formula(inner).negated_if(true),
            Tree::Both(is_and, left, right) => formula(left).followed_by(*is_and, formula(right)),
        }
    }

    /// Its value, and its operands that count by the textbook's rule: an operand that decides `&&`
    /// or `||` from the right masks the left side.
    fn evaluate(tree: &Tree, values: u32, next: &mut usize) -> (bool, Vec<usize>) {
        match tree {
            Tree::Leaf => {
                *next += 1;
                (values >> (*next - 1) & 1 == 1, vec![*next - 1])
            }
            Tree::Not(inner) => {
                let (value, counted) = evaluate(inner, values, next);
                (!value, counted)
            }
            Tree::Both(is_and, left, right) => {
                let [left, right] = [left, right].map(|it| evaluate(it, values, next));
                match (left.0 == *is_and, right.0 == *is_and) {
                    (false, _) => left,
                    (true, false) => right,
                    (true, true) => (*is_and, [left.1, right.1].concat()),
                }
            }
        }
    }

    #[test]
    fn masking_agrees_with_the_rule_on_the_syntax_tree() {
        for tree in trees(4) {
            let operand = |(_, leads)| Operand {
                line: 1,
                column: 1,
                text: String::new(),
                leads,
            };
            let operands = Vec::from_iter(formula(&tree).operands.into_iter().map(operand));
            let decision = Decision {
                number: 0,
                operands,
            };
            for values in 0..16 {
                let (mut steps, mut lead) = (Vec::new(), Lead::Operand(0));
                while let Lead::Operand(position) = lead {
                    steps.push((position, values >> position & 1 == 1));
                    lead = decision.lead(position, values >> position & 1 == 1);
                }
                let counts = |at: &usize| decision.is_decided_by_first(&steps[*at..]);
                let counted = (0..steps.len()).filter(counts).map(|at| steps[at].0);
                let (value, expected) = evaluate(&tree, values, &mut 0);
                assert_eq!(
                    (lead, Vec::from_iter(counted)),
                    (Lead::Exit(value), expected)
                );
            }
        }
    }
}
