//! Negates and forces conditions, and exchanges `&&` and `||`.

use std::collections::BTreeMap;

use iced_x86::{Code, Instruction, Mnemonic};
use pathlode_binary::address::FileAddress;
use pathlode_binary::outline::Compiler;
use pathlode_binary::{Branch, BranchKind, Change};
use pathlode_source::statement::{Expression, Form};
use pathlode_source::{Condition, Sense};

use super::only;
use crate::find::assembly::{Op, Operand, jump, width};
use crate::find::edit::Fault;
use crate::find::site::{Part, Site};
use crate::find::values::{Source, slot};
use crate::mutant::Operator;

/// An instruction that decides a condition, and its way if that is true.
#[derive(Clone, Copy)]
pub(super) struct Fork {
    pub index: usize,
    pub true_way: usize,
}

/// A way out of a branch.
type Exit = (usize, usize);

impl Site<'_> {
    /// The forks of the condition that the expression is, if it is one.
    pub(super) fn test(&self, expression: &Expression) -> Option<Vec<Fork>> {
        let bare = |text: &[u8]| {
            Vec::from_iter(text.iter().copied().filter(|it| !b"\\ \t\r\n".contains(it)))
        };
        let own = bare(&self.text.bytes()[expression.span.clone()]);
        let find = |start| {
            let place = self.text.position(start);
            let first = self
                .conditions
                .partition_point(|it| (it.key.line, it.key.column) < place);
            let here = self.conditions[first..]
                .iter()
                .take_while(|it| (it.key.line, it.key.column) == place);
            let is_it = |it: &&Condition| {
                let text = bare(it.text.as_bytes());
                std::iter::successors(Some(&text[..]), |it| {
                    it.strip_prefix(b"(")?.strip_suffix(b")")
                })
                .any(|it| it == own)
            };
            only(here.filter(is_it))
        };
        let condition = find(expression.span.start).or_else(|| find(expression.outer.start))?;
        let ways = |sense: Sense| {
            let outcome = condition
                .outcomes
                .iter()
                .find(|it| it.sense.as_ref() == Some(&sense))?;
            let edges = outcome
                .edges
                .iter()
                .filter_map(|it| Some((self.routine.code.index_of(it.address)?, it.way as usize)));
            Some(Vec::from_iter(
                edges.filter(|it| self.routine.notes[it.0].copy == self.copy),
            ))
        };
        let (yes, no) = (ways(Sense::True)?, ways(Sense::False)?);
        let is_paired = yes.len() == no.len()
            && yes
                .iter()
                .all(|&(index, way)| no.contains(&(index, way ^ 1)));
        let forks = yes
            .iter()
            .map(|&(index, true_way)| Fork { index, true_way });
        (expression.is_written && is_paired && !yes.is_empty()).then(|| forks.collect())
    }

    pub(super) fn forcing(&self, part: Part, test: &[Fork], value: bool) -> Option<Fault> {
        let changes = test
            .iter()
            .map(|fork| self.rerouted(fork.index, [fork.true_way ^ usize::from(!value); 2]));
        Some((self.forced(part, value)?, changes.collect::<Option<_>>()?))
    }

    pub(super) fn negation(&self, expression: &Expression, test: &[Fork]) -> Option<Fault> {
        let changes = test.iter().map(|fork| self.rerouted(fork.index, [1, 0]));
        Some((
            self.negated(expression, Operator::Negate)?,
            changes.collect::<Option<_>>()?,
        ))
    }

    /// The instruction that sets the flags for this one.
    pub(super) fn setter(&self, index: usize) -> Option<usize> {
        self.routine
            .before(index)
            .take(8)
            .find(|&it| self.routine.at(it).rflags_modified() != 0)
    }

    fn branch(&self, index: usize) -> Option<&Branch> {
        let branch = self.routine.branch_at(self.routine.address(index));
        branch.filter(|it| it.kind == BranchKind::Conditional)
    }

    /// Makes a fork go the way `ways[0]` where it went way 0, and likewise for way 1.
    fn rerouted(&self, index: usize, ways: [usize; 2]) -> Option<Change> {
        if let Some(branch) = self.branch(index) {
            return self.retargeted(branch, ways.map(|way| branch.targets[way]), None);
        }
        let (routine, mut instruction) = (self.routine, *self.routine.at(index));
        let is_store = instruction.mnemonic() == Mnemonic::Mov;
        let first = if is_store { index } else { self.setter(index)? };
        let mut code = routine.code.instructions.get(first..index)?.to_vec();
        let [to, from] = [0, 1].map(|number| Operand::of(&instruction, number));
        match (ways, from.filter(|_| !is_store)) {
            ([1, 0], _) if is_store => {
                code.extend([
                    Op::Xor.integers(1, from?, Operand::Immediate(1))?,
                    instruction,
                ]);
            }
            ([1, 0], _) => {
                instruction.negate_condition_code();
                code.push(instruction);
            }
            ([way, _], None) => {
                code.push(Op::Move.integers(1, to?, Operand::Immediate(1 - way as i64))?)
            }
            // A conditional move.
            ([0, _], Some(from)) => code.push(Op::Move.integers(width(&instruction), to?, from)?),
            _ => {}
        }
        routine.change(first, index, code)
    }

    /// `store` comes on one of the ways, in a branch that is a single jump.
    fn retargeted(
        &self,
        branch: &Branch,
        targets: [FileAddress; 2],
        store: Option<(usize, Instruction)>,
    ) -> Option<Change> {
        let routine = self.routine;
        let jumps = Vec::from_iter(
            branch
                .routes()
                .filter_map(|it| routine.code.index_of(it.jump)),
        );
        let (first, last) = (self.setter(*jumps.iter().min()?)?, *jumps.iter().max()?);
        let target = |index, taken| {
            let route = branch
                .routes()
                .find(|it| (it.jump, it.taken) == (routine.address(index), taken))?;
            Some(targets[route.outcome])
        };
        let mut code = routine.code.instructions.get(first..=last)?.to_vec();
        for &index in &jumps {
            code[index - first].set_near_branch64(target(index, true)?.0);
        }
        let mut otherwise = target(last, false)?;
        if let Some((way, store)) = store {
            (jumps.len() == 2).then_some(())?;
            if way == 0 {
                code[last - first].negate_condition_code();
                code[last - first].set_near_branch64(targets[1].0);
            }
            otherwise = targets[way];
            code.push(store);
        }
        code.push(jump(Code::Jmp_rel32_64, otherwise)?);
        routine.change(first, last, code)
    }

    /// The ways on which an operand is found to be `truth`, if only jumps decide it.
    fn exits(&self, expression: &Expression, truth: bool) -> Option<Vec<Exit>> {
        match (&expression.form, &expression.parts[..]) {
            (Form::Binary(sign), [left, right]) if matches!(sign.text, "&&" | "||") => {
                let mut exits = self.exits(right, truth)?;
                if truth == (sign.text == "||") {
                    exits.extend(self.exits(left, truth)?);
                }
                Some(exits)
            }
            (form, parts) => match (self.test(expression), form, parts) {
                (Some(forks), ..) => {
                    let exit = |it: &Fork| {
                        self.branch(it.index)
                            .map(|_| (it.index, it.true_way ^ usize::from(!truth)))
                    };
                    forks.iter().map(exit).collect()
                }
                (None, Form::Not, [inner]) => self.exits(inner, !truth),
                _ => None,
            },
        }
    }

    fn target(&self, (index, way): Exit) -> Option<FileAddress> {
        Some(self.branch(index)?.targets[way])
    }

    /// Where all these ways lead.
    fn destination(&self, exits: &[Exit]) -> Option<usize> {
        let index = |&exit: &Exit| {
            Some(
                self.routine
                    .past_jumps(self.routine.code.index_of(self.target(exit)?)?),
            )
        };
        let first = index(exits.first()?)?;
        exits
            .iter()
            .all(|it| index(it) == Some(first))
            .then_some(first)
    }

    pub(super) fn other_connective(&self, part: Part) -> Option<Fault> {
        let (Form::Binary(sign), [left, right]) =
            (&part.expression.form, &part.expression.parts[..])
        else {
            return None;
        };
        // The value of the left operand that settles the whole.
        let (settling, new) = match sign.text {
            "&&" => (false, "||"),
            "||" => (true, "&&"),
            _ => return None,
        };
        let (short, long) = (self.exits(left, settling)?, self.exits(left, !settling)?);
        let second = self.routine.address(self.destination(&long)?);
        let (end, store) = match self.exits(right, !settling) {
            Some(exits) => (self.destination(&exits)?, None),
            None => self
                .stored_value(&short, settling)
                .map(|(end, store)| (end, Some(store)))?,
        };
        let mut forks = BTreeMap::new();
        for (exits, to, store) in [
            (short, second, None),
            (long, self.routine.address(end), store),
        ] {
            for (index, way) in exits {
                let targets =
                    <[FileAddress; 2]>::try_from(&self.branch(index)?.targets[..]).ok()?;
                let fork = forks.entry(index).or_insert((targets, None));
                (fork.0[way], fork.1) = (to, fork.1.or(store.map(|it| (way, it))));
            }
        }
        let changes = forks
            .into_iter()
            .map(|(index, (targets, store))| self.retargeted(self.branch(index)?, targets, store));
        Some((
            self.with_sign(part, Operator::Logical, new)?,
            changes.collect::<Option<_>>()?,
        ))
    }

    /// Where the last operand is no jump, the early ways out store `value` and meet it. Gives that
    /// place, and a store of the opposite. clang stores before it jumps, and rustc afterwards.
    fn stored_value(&self, exits: &[Exit], value: bool) -> Option<(usize, Instruction)> {
        let (routine, destination) = (self.routine, self.destination(exits)?);
        let (store, end) = match routine.body.compiler {
            Compiler::Clang => (routine.before(exits[0].0).next()?, destination),
            _ => (destination, routine.code.following(destination)?),
        };
        let instruction = routine.at(store);
        let is_it = instruction.mnemonic() == Mnemonic::Mov
            && routine.notes[store].stores
            && width(instruction) == 1
            && slot(instruction).is_some()
            && matches!(self.values.of(store, 1)?.source, Source::Constant(found, _) if found == i64::from(value));
        let opposite = Op::Move.integers(
            1,
            Operand::of(instruction, 0)?,
            Operand::Immediate((!value).into()),
        )?;
        is_it.then_some((end, opposite))
    }
}
