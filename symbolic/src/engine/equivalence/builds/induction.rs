//! Goes through loops of any length, where both builds take their rounds in step.
//!
//! For each pair of loop heads it keeps the equalities that have held on every arrival, and goes on
//! from any state that has those. An arrival that breaks one weakens them, as in Houdini (Flanagan
//! and Leino), until none does.

use super::{Comparer, NEW, OLD, Path, Side};
use crate::engine::equivalence::memory::{Accesses, Common};
use crate::x86::Cpu;
use crate::{Limit, Term};

/// For each build, the calls that are under way and then the head of its loop.
pub(super) type Heads = [Vec<u64>; 2];

#[derive(Clone, Copy, PartialEq)]
enum Holder {
    Register(usize),
    Vector(usize, usize),
    /// With its width.
    Frame(i64, u8),
}

/// Holders, each with its build, that are equal whenever both builds are at their heads.
#[derive(PartialEq)]
pub(super) struct Class {
    members: Vec<(usize, Holder)>,
    /// Their value, if it is always the same.
    fixed: Option<Term>,
}

impl Side {
    fn holders(&self) -> impl Iterator<Item = Holder> {
        let vectors = (0..16).flat_map(|it| [0, 1].map(|half| Holder::Vector(it, half)));
        let starts = self.frames.iter().filter(|(_, (_, byte))| *byte == 0);
        let cells = starts.map(|(&offset, (value, _))| Holder::Frame(offset, value.width()));
        (0..16).map(Holder::Register).chain(vectors).chain(cells)
    }

    fn heads(&self) -> Vec<u64> {
        let calls = self.calls.iter().map(|it| it.0.instructions[it.1].ip());
        calls.chain([self.address()]).collect()
    }
}

impl Comparer<'_> {
    fn value(&self, path: &Path, (build, holder): (usize, Holder)) -> Term {
        let side = &path.sides[build];
        match holder {
            Holder::Register(number) => side.cpu.registers[number],
            Holder::Vector(number, half) => side.cpu.vectors[number][half],
            Holder::Frame(offset, width) => side.load(self.terms, offset, width / 8),
        }
    }

    /// What is left of `class` on this path. `is_first` lets its parts have fixed values.
    fn refined(&self, path: &Path, class: &Class, is_first: bool) -> Vec<Class> {
        let terms = self.terms;
        let are_equal = |a: Term, b: Term| {
            a == b
                || !is_first
                    && a.width() == b.width()
                    && self.model_with(path, terms.ne(a, b)).is_none()
        };
        let mut parts = Vec::<(Term, Vec<_>)>::new();
        for &member in &class.members {
            let value = self.value(path, member);
            match parts.iter_mut().find(|it| are_equal(it.0, value)) {
                Some(part) => part.1.push(member),
                None => parts.push((value, vec![member])),
            }
        }
        let part = |(value, members): (Term, Vec<_>)| {
            let fixed = Some(value).filter(|&it| is_first || class.fixed == Some(it));
            // Equal addresses in the frames of two builds do not lead to equal values.
            let is_private = |&it: &(usize, Holder)| terms.derives_from_stack(self.value(path, it));
            let is_telling = members.len() > 1 && !members.iter().any(is_private);
            (fixed.is_some() || is_telling).then_some(Class { members, fixed })
        };
        parts.into_iter().filter_map(part).collect()
    }

    /// Ends a path at which both are at the head of a loop, and whose memory agrees. Unless earlier
    /// arrivals stand for it, leaves one pending that stands for them all.
    pub(super) fn cut(&mut self, path: &Path) -> Result<(), Limit> {
        let heads = path.sides.each_ref().map(Side::heads);
        let classes = match self.invariants.get(&heads) {
            Some(known) => {
                let weaker =
                    Vec::from_iter(known.iter().flat_map(|it| self.refined(path, it, false)));
                if weaker == *known {
                    return Ok(());
                }
                weaker
            }
            None => {
                let of = |build: usize| path.sides[build].holders().map(move |it| (build, it));
                let members = of(OLD).chain(of(NEW)).collect();
                self.refined(
                    path,
                    &Class {
                        members,
                        fixed: None,
                    },
                    true,
                )
            }
        };
        let mut general = Path {
            common: Common::default(),
            conditions: self.premises.clone(),
            forks: 0,
            has_forgotten: true,
            ..path.clone()
        };
        for side in &mut general.sides {
            (side.cpu, side.memory) = (Cpu::unknown(self.terms), Accesses::default());
            side.frames.clear();
            side.resume();
        }
        for class in &classes {
            let width = self.value(path, class.members[0]).width();
            let value = class.fixed.unwrap_or_else(|| self.terms.variable(width));
            for &(build, holder) in &class.members {
                let side = &mut general.sides[build];
                match holder {
                    Holder::Register(number) => side.cpu.registers[number] = value,
                    Holder::Vector(number, half) => side.cpu.vectors[number][half] = value,
                    Holder::Frame(offset, _) => side.store(offset, value),
                }
            }
        }
        self.invariants.insert(heads, classes);
        self.pending.push_back(general);
        self.engine.within_limits(self.end)
    }
}
