//! Joins two states at one instruction into a state that stands for both.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::Origin;
use crate::engine::{Condition, Engine, Memory, MemoryCell, Region, State};
use crate::term::{Op, Term, Terms};
use crate::x86::Flags;

/// States part only at forks whose ways exclude each other, so at most one of the two is real.
pub(super) fn merge(engine: &Engine, mut a: State, b: &State) -> State {
    let terms = engine.terms();
    let shared = a
        .path
        .iter()
        .zip(&b.path)
        .take_while(|(a, b)| a.term == b.term)
        .count();
    let [rest_a, rest_b] = [&a, b].map(|state| state.conditions().skip(shared).collect::<Vec<_>>());
    let (common, only_a): (Vec<Condition>, Vec<Condition>) = a.path[shared..]
        .iter()
        .partition(|condition| rest_b.contains(&condition.term));
    let in_a = terms.all(only_a.iter().map(|condition| condition.term));
    let in_b = terms.all(rest_b.iter().copied().filter(|term| !rest_a.contains(term)));
    let is_a = rest_a
        .iter()
        .copied()
        .find(|&term| rest_b.contains(&terms.not(term)))
        .unwrap_or(in_a);

    a.path.truncate(shared);
    a.witnessed = a.witnessed.min(shared);
    a.path.extend(common);
    a.assume(simplest(terms, terms.or(in_a, in_b)), Origin::Join);
    a.pinned.retain(|pin| b.pinned.contains(pin));

    let values_b = b.cpu.registers.iter().chain(b.cpu.vectors.as_flattened());
    for (value, &other) in a
        .cpu
        .registers
        .iter_mut()
        .chain(a.cpu.vectors.as_flattened_mut())
        .zip(values_b)
    {
        *value = terms.ite(is_a, *value, other);
    }
    a.history = std::array::from_fn(|age| terms.ite(is_a, a.history[age], b.history[age]));
    if a.cpu.flags != b.cpu.flags {
        a.cpu.flags = Flags::UNKNOWN;
    }
    a.definitions.merge(terms, is_a, &b.definitions);
    a.memory = merge_memory(engine, is_a, &a.memory, &b.memory);
    let lost = a.cpu.rare.merge(terms, is_a, &b.cpu.rare);
    a.memory.has_escaped |= lost.iter().any(|&it| terms.derives_from_stack(it));
    a
}

fn merge_memory(engine: &Engine, is_a: Term, a: &Memory, b: &Memory) -> Memory {
    let bases: BTreeSet<Term> = a.regions.keys().chain(b.regions.keys()).copied().collect();
    let merged = |base| {
        let (a, b) = (a.region(base), b.region(base));
        (
            base,
            if Rc::ptr_eq(&a, &b) {
                a
            } else {
                Rc::new(merge_region(engine, is_a, base, &a, &b))
            },
        )
    };
    Memory {
        regions: bases.into_iter().map(merged).collect(),
        epoch: if a.epoch == b.epoch {
            a.epoch
        } else {
            engine.new_epoch()
        },
        has_escaped: a.has_escaped || b.has_escaped,
    }
}

fn merge_region(engine: &Engine, is_a: Term, base: Term, a: &Region, b: &Region) -> Region {
    let mut merged = a.clone();
    engine
        .steps
        .set(engine.steps.get() + a.cells.len() as u64 / 4);
    for (own, other, is_first) in [(a, b, true), (b, a, false)] {
        for (&offset, cell) in &own.cells {
            let counterpart = other
                .cells
                .get(&offset)
                .filter(|other| other.bytes() == cell.bytes());
            if counterpart != Some(cell) && (is_first || counterpart.is_none()) {
                let [x, y] = [a, b].map(|region| engine.read(base, region, offset, cell.bytes()));
                let is_shared = other
                    .cells
                    .range(offset - 7..offset + i64::from(cell.bytes()))
                    .any(|(&start, other)| {
                        !other.is_private && offset < start + i64::from(other.bytes())
                    });
                engine.put(
                    &mut merged,
                    offset,
                    MemoryCell {
                        value: engine.terms().ite(is_a, x, y),
                        is_private: cell.is_private && !is_shared,
                    },
                );
            }
        }
    }
    if a.epoch != b.epoch {
        merged.epoch = engine.new_epoch();
    }
    merged
}

/// The truth table of each of six variables.
const COLUMNS: [u64; 6] = [
    0xaaaa_aaaa_aaaa_aaaa,
    0xcccc_cccc_cccc_cccc,
    0xf0f0_f0f0_f0f0_f0f0,
    0xff00_ff00_ff00_ff00,
    0xffff_0000_ffff_0000,
    0xffff_ffff_0000_0000,
];

/// True, or one of its own parts, if a small condition amounts to that.
fn simplest(terms: &Terms, condition: Term) -> Term {
    let mut leaves = Vec::new();
    let Some(table) = truth_table(terms, condition, &mut leaves, &mut 100) else {
        return condition;
    };
    let literals = leaves
        .into_iter()
        .zip(COLUMNS)
        .flat_map(|(leaf, column)| [(leaf, column), (terms.not(leaf), !column)]);
    literals
        .chain([(Term::TRUE, u64::MAX)])
        .find(|literal| literal.1 == table)
        .map_or(condition, |literal| literal.0)
}

fn truth_table(
    terms: &Terms,
    condition: Term,
    leaves: &mut Vec<Term>,
    fuel: &mut u8,
) -> Option<u64> {
    *fuel = fuel.checked_sub(1)?;
    match terms.shape(condition) {
        (Op::Constant, _) => None,
        (Op::Not, [a, ..]) => Some(!truth_table(terms, a, leaves, fuel)?),
        (Op::And, [a, b, _]) => {
            Some(truth_table(terms, a, leaves, fuel)? & truth_table(terms, b, leaves, fuel)?)
        }
        _ => {
            if !leaves.contains(&condition) {
                leaves.push(condition);
            }
            COLUMNS
                .get(leaves.iter().position(|&leaf| leaf == condition)?)
                .copied()
        }
    }
}
