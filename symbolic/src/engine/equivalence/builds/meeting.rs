//! Compares the two builds where both have stopped.

use pathlode_binary::libc::{ControlEffect, facts};

use super::{Carrier, Comparer, NEW, OLD, Path, Side, Stop};
use crate::engine::Assumption;
use crate::engine::equivalence::memory::Accesses;
use crate::x86::{ARGUMENTS, Cpu, RAX, RDX, SCRATCH};
use crate::{Answer, Effort, Limit, Term};

/// Between two bytes that are nearer than this, there is no page without access.
const PAGE: i64 = 4096;

impl Comparer<'_> {
    /// Says whether the path goes on, behind a call.
    pub(super) fn meet(&mut self, path: &mut Path) -> Result<bool, Limit> {
        let [old, new] = [OLD, NEW].map(|it| path.sides[it].stop.clone());
        if old != new {
            if let Some(behind) = (path.sides.iter_mut()).find(|it| it.stop == Some(Stop::Loops)) {
                behind.resume();
                return Ok(true);
            }
            return self.refute(path, Term::TRUE).map(|()| false);
        }
        match new {
            Some(Stop::Calls(name)) => {
                let control = facts(&name).control;
                let catches = |side: &Side| {
                    let mut codes = side.calls.iter().map(|it| &it.0).chain([&side.code]);
                    codes.any(|it| !it.landing_pads.is_empty())
                };
                if control == ControlEffect::ReturnsTwice {
                    return Err(Limit::OutsideCall);
                }
                if path.sides.iter().any(catches) {
                    return Err(Limit::Exception);
                }
                let arguments = (self.old.arguments)(&name).ok_or(Limit::Callback)?;
                let pairs = self.values(path, &arguments, &ARGUMENTS)?;
                self.require_alike(path, pairs)?;
                self.proof.calls_outside = true;
                if !matches!(control, ControlEffect::Ends | ControlEffect::Exits) {
                    return self.pass_call(path).map(|()| true);
                }
            }
            Some(Stop::Returned) => {
                let mut pairs = self.values(path, self.old.result, &[RAX, RDX])?;
                let kept = (0..16).filter(|it| !SCRATCH.contains(it));
                pairs.extend(kept.map(|it| path.sides.each_ref().map(|of| of.cpu.registers[it])));
                self.require_alike(path, pairs)?;
            }
            Some(Stop::Loops) => {
                self.require_alike(path, Vec::new())?;
                self.cut(path)?;
            }
            Some(Stop::Crashed) | None => {}
        }
        self.proof.paths += 1;
        Ok(false)
    }

    /// What each build has in `carriers`, whose integers are those of `registers`.
    fn values(
        &self,
        path: &Path,
        carriers: &[Carrier],
        registers: &[usize],
    ) -> Result<Vec<[Term; 2]>, Limit> {
        let value = |carrier: &Carrier, build: usize| {
            let cpu = &path.sides[build].cpu;
            let whole = match carrier.is_vector {
                true => cpu.vectors[carrier.number][0],
                false => cpu.registers[registers[carrier.number]],
            };
            let value = self.terms.extract(whole, 0, carrier.bits);
            self.places.exported(value).ok_or(Limit::Approximation)
        };
        let pair = |it| Ok([value(it, OLD)?, value(it, NEW)?]);
        carriers.iter().map(pair).collect()
    }

    /// Fails unless `pairs` and the memory are equal, and neither can have crashed alone.
    fn require_alike(&mut self, path: &mut Path, mut pairs: Vec<[Term; 2]>) -> Result<(), Limit> {
        let terms = self.terms;
        let [old, new] = [OLD, NEW].map(|it| path.sides[it].memory.clone());
        if !(old.touched.is_empty() && new.touched.is_empty() && path.common.initial.is_empty()) {
            self.engine.trust.assume(Assumption::Alone);
        }
        if old.writes != new.writes {
            for &(address, value) in old.writes.iter().chain(&new.writes) {
                let bytes = value.width() / 8;
                pairs.push([OLD, NEW].map(|it| self.places.port(path, it).read(address, bytes)));
            }
        }
        let equalities = pairs.into_iter().map(|[old, new]| terms.eq(old, new));
        self.refute(path, terms.not(terms.all(equalities)))?;
        for (one, other) in [(&old, &new), (&new, &old)] {
            for &(address, size, is_write) in &one.touched {
                if !self.is_among(path, (address, size), other, false) {
                    self.refute(path, Term::TRUE)?;
                }
                self.proof.assumes_writable |=
                    is_write && !self.is_among(path, (address, size), other, true);
            }
        }
        Ok(())
    }

    /// Whether these bytes are there if those are that `other` has touched, or has written.
    fn is_among(
        &self,
        path: &Path,
        (address, size): (Term, u8),
        other: &Accesses,
        only_writes: bool,
    ) -> bool {
        let touched = other.touched.iter().filter(|it| it.2 || !only_writes);
        let spans = Vec::from_iter(touched.filter_map(|&(start, length, _)| {
            let start = path.common.distance(self.terms, start, address).ok()?;
            Some((start, start.checked_add(length.into())?))
        }));
        let below = spans.iter().map(|it| it.0).filter(|&it| it <= 0).max();
        let ends = spans.iter().map(|it| it.1);
        let above = ends.filter(|&it| it >= i64::from(size)).min();
        (below.zip(above)).is_some_and(|(below, above)| above.saturating_sub(below) <= PAGE)
    }

    /// Fails unless the path rules out that the two differ, and then keeps a model of that.
    fn refute(&mut self, path: &Path, differs: Term) -> Result<(), Limit> {
        if differs == Term::FALSE {
            return Ok(());
        }
        let model = match self.check(path, &[differs], Effort::Thorough) {
            Answer::Unsatisfiable(_) => return Ok(()),
            Answer::Unknown(limit) => return Err(limit),
            Answer::Satisfiable(model) => model,
        };
        // With a NULL that both follow, a test would show nothing.
        let touched = path.sides[OLD].memory.touched.iter();
        let bases = touched.map(|it| self.terms.split_constant(it.0).0);
        let are_valid = (self.terms).all(bases.map(|it| self.terms.ult(Term::word(0xffff), it)));
        self.models.push(
            match self.check(path, &[differs, are_valid], Effort::Quick) {
                Answer::Satisfiable(valid) => valid,
                _ => model,
            },
        );
        Err(Limit::Approximation)
    }

    /// Both get the same answer, and the same memory of which nothing is known.
    fn pass_call(&self, path: &mut Path) -> Result<(), Limit> {
        let answer = Cpu::unknown(self.terms);
        self.engine.trust.assume(Assumption::Abi);
        path.common.initial.clear();
        path.has_forgotten = true;
        for build in [OLD, NEW] {
            let (side, mut cpu) = (&mut path.sides[build], Cpu::unknown(self.terms));
            for number in (0..16).filter(|it| !SCRATCH.contains(it)) {
                cpu.registers[number] = side.cpu.registers[number];
            }
            for number in [RAX, RDX] {
                cpu.registers[number] = answer.registers[number];
            }
            cpu.vectors[..2].copy_from_slice(&answer.vectors[..2]);
            (side.cpu, side.memory) = (cpu, Accesses::default());
            self.leave(path, build)?;
        }
        Ok(())
    }
}
