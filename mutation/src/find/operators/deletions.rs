//! Deletes a call or an assignment.

use iced_x86::{FlowControl, Register};
use pathlode_binary::Change;
use pathlode_binary::outline::Language;
use pathlode_source::statement::{Expression, Form};

use super::only;
use crate::find::edit::Fault;
use crate::find::region::Region;
use crate::find::routine::{bit, is_call};
use crate::find::site::Site;
use crate::find::values::slot;
use crate::mutant::Operator;

impl Site<'_> {
    pub(super) fn deletion(&self, expression: &Expression) -> Option<Fault> {
        let operator = match expression.uncast().form {
            Form::Call => Operator::DeleteCall,
            Form::Assign | Form::Update(_) | Form::Step(_) => Operator::DeleteAssignment,
            _ => return None,
        };
        let (routine, region) = (self.routine, self.region()?);
        let is_spill = |it: usize| slot(routine.at(it)).is_some_and(|it| self.values.is_spill(it));
        let returns = |it: usize| is_call(routine.at(it)) && !routine.notes[it].next.is_empty();
        let has_effect = |&it: &usize| returns(it) || routine.notes[it].stores && !is_spill(it);
        // Its code must all be here, apart from what only unwinding runs.
        let ordinary = self
            .own
            .iter()
            .filter(|&&it| routine.notes[it].order.is_some() && !self.is_unwinding(it));
        let effects = Vec::from_iter(ordinary.copied().filter(has_effect));
        (!effects.is_empty() && effects.iter().all(|it| region.members.contains(it)))
            .then_some(())?;
        let is_plain = |&it: &usize| !returns(it) && (self.is_own(it) || !has_effect(&it));
        let changes =
            match operator == Operator::DeleteAssignment && region.members.iter().all(is_plain) {
                true => effects
                    .iter()
                    .map(|&it| routine.change(it, it, Vec::new()))
                    .collect::<Option<_>>()?,
                false => vec![self.skip(&region)?],
            };
        Some((self.deleted(expression, operator)?, changes))
    }

    /// Whether the way to it starts at a landing pad, and the statement's own does not.
    fn is_unwinding(&self, index: usize) -> bool {
        let (code, notes) = (&self.routine.code, &self.routine.notes);
        let first = self.own.iter().filter_map(|&it| notes[it].order).min();
        let mut pads = code
            .landing_pads
            .iter()
            .filter_map(|it| notes[code.index_of(*it)?].order);
        pads.any(|pad| first < Some(pad) && Some(pad) <= notes[index].order)
    }

    /// Jumps from the start of the statement to behind the last thing that it does.
    fn skip(&self, region: &Region) -> Option<Change> {
        let (routine, notes) = (self.routine, &self.routine.notes);
        let acts = |&it: &usize| {
            let moves_stack = notes[it].writes & bit(Register::RSP) != 0;
            self.is_own(it) && (moves_stack || notes[it].stores) && !notes[it].next.is_empty()
        };
        let is_inside = |it: usize| region.members.contains(&it);
        let is_last = |&action: &usize| {
            let later = self.reach(
                action,
                |it| is_inside(it) && (it != region.entry || it == action),
                |_| true,
            );
            !later.iter().any(|it| *it != action && acts(it))
        };
        let last = only(region.members.iter().copied().filter(acts).filter(is_last))?;
        let skipped = self.reach(region.entry, is_inside, |it| it != last);
        let stays =
            |&it: &usize| it == last || notes[it].next.iter().all(|it| skipped.contains(it));
        let resume = routine.code.following(last)?;
        let is_fit = skipped.iter().all(stays)
            && !routine.needs_flags(region.entry)
            && (self.language() != Language::Rust || !self.is_relied_on(&skipped, resume));
        is_fit.then(|| Change {
            at: routine.address(region.entry),
            is_behind: false,
            original: None,
            code: Vec::new(),
            resume: routine.address(resume),
        })
    }

    /// rustc's code keeps values in registers and slots from one statement to the next.
    fn is_relied_on(&self, skipped: &rustc_hash::FxHashSet<usize>, resume: usize) -> bool {
        let (routine, notes) = (self.routine, &self.routine.notes);
        let mut written =
            skipped.iter().fold(0, |all, &it| all | notes[it].writes) & !bit(Register::RSP);
        for (index, note) in notes.iter().enumerate().skip(resume) {
            let is_idle = self.is_own(index) && !note.stores;
            if note.reads & written != 0 && !is_idle {
                return true;
            }
            written &= if note.reads & written != 0 {
                !0
            } else {
                !note.writes
            };
            if routine.at(index).flow_control() != FlowControl::Next {
                break;
            }
        }
        let stored = skipped
            .iter()
            .filter(|&&it| notes[it].stores)
            .filter_map(|&it| slot(routine.at(it)));
        let spills = Vec::from_iter(stored.filter(|&it| self.values.is_spill(it)));
        let reads = |it: usize| {
            !self.is_own(it) && slot(routine.at(it)).is_some_and(|it| spills.contains(&it))
        };
        !spills.is_empty() && (0..notes.len()).any(|it| !skipped.contains(&it) && reads(it))
    }
}
