//! Splits conditions into problems that share no variable.

use crate::term::{Model, Op, Tape, Term, Terms};

#[derive(Default)]
pub(super) struct Part {
    /// The conditions as they were given, in their order.
    pub conditions: Vec<Term>,
    /// Their conjuncts, sorted.
    pub literals: Vec<Term>,
}

/// For each slot, a representative of the slots that it is connected with.
fn components(tape: &Tape) -> Vec<usize> {
    fn find(parents: &mut [usize], mut slot: usize) -> usize {
        while parents[slot] != slot {
            parents[slot] = parents[parents[slot]];
            slot = parents[slot];
        }
        slot
    }
    let mut parents: Vec<usize> = (0..tape.slots.len()).collect();
    for (index, slot) in tape.slots.iter().enumerate() {
        for &arg in slot
            .args
            .iter()
            .filter(|&&arg| tape.slots[arg].op != Op::Constant)
        {
            let root = find(&mut parents, arg);
            parents[root] = index;
        }
    }
    (0..parents.len())
        .map(|slot| find(&mut parents, slot))
        .collect()
}

/// The independent parts of `conditions` that `hint` does not satisfy, those of the last ones first.
pub(super) fn violated_parts(
    terms: &Terms,
    conditions: &[Term],
    hint: &Model,
    work: &mut u64,
) -> Vec<Part> {
    let tape = Tape::new(terms, conditions);
    *work += 10 * tape.slots.len() as u64;
    let (values, components) = (tape.values(terms, hint), components(&tape));
    let mut violated = Vec::new();
    for &root in tape.roots.iter().rev() {
        if values[root] == 0 && !violated.contains(&components[root]) {
            violated.push(components[root]);
        }
    }
    let part = |component| {
        let roots = tape
            .roots
            .iter()
            .filter(|&&root| components[root] == component);
        let conditions: Vec<Term> = roots.map(|&root| tape.slots[root].term).collect();
        Part {
            literals: conjuncts(terms, &conditions),
            conditions,
        }
    };
    violated.into_iter().map(part).collect()
}

/// Those of `conditions` that can bear on the value of `term`.
pub(super) fn relevant(terms: &Terms, conditions: &[Term], term: Term) -> Vec<Term> {
    let tape = Tape::new(terms, &[conditions, &[term]].concat());
    let components = components(&tape);
    let wanted = components[tape.roots[conditions.len()]];
    let pairs = conditions.iter().zip(&tape.roots);
    pairs
        .filter(|&(_, &root)| components[root] == wanted)
        .map(|(&condition, _)| condition)
        .collect()
}

fn conjuncts(terms: &Terms, conditions: &[Term]) -> Vec<Term> {
    let mut seen = rustc_hash::FxHashSet::default();
    let mut literals = Vec::new();
    let mut pending = conditions.to_vec();
    while let Some(condition) = pending.pop() {
        match terms.shape(condition) {
            _ if !seen.insert(condition) => {}
            (Op::And, [a, b, _]) => pending.extend([a, b]),
            _ => literals.push(condition),
        }
    }
    literals.sort_unstable();
    literals
}
