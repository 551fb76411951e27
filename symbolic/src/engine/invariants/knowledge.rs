//! What is known of the terms on one path: ranges, from its start and from its conditions.
//!
//! Nothing that is worked out here is trusted. During the audit, each conclusion that the analysis
//! acts on is put to the solver.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

use super::range::{FAR, Range};
use super::regions::{Kind, NULL, Regions, Set};
use super::value::Value;
use crate::term::{Op, mask};
use crate::{Effort, Engine, Term, Terms};

/// Every object starts below this address.
const ADDRESSES: u64 = 1 << 56;
/// An offset that may be greater than this may be the distance to another object.
const WILD: u64 = 1 << 60;
/// The most nodes of a condition that is kept as a predicate, or that the solver helps to decide.
pub(super) const SMALL: usize = 14;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Audit {
    Off,
    Passing,
    Failed,
}

#[derive(Clone)]
pub(super) struct Knowledge<'a> {
    engine: &'a Engine,
    regions: &'a Regions,
    audit: &'a Cell<Audit>,
    /// What each variable stands for. One that is a pointer is the start of one of its regions.
    given: FxHashMap<Term, Value>,
    pub conditions: Vec<Term>,
    narrowed: FxHashMap<Term, Range>,
    memo: RefCell<FxHashMap<Term, Range>>,
}

impl<'a> Knowledge<'a> {
    pub(super) fn new(engine: &'a Engine, regions: &'a Regions, audit: &'a Cell<Audit>) -> Self {
        Knowledge {
            engine,
            regions,
            audit,
            given: FxHashMap::default(),
            conditions: Vec::new(),
            narrowed: FxHashMap::default(),
            memo: RefCell::default(),
        }
    }

    fn terms(&self) -> &'a Terms {
        &self.engine.terms
    }

    pub(super) fn is_declared(&self, variable: Term) -> bool {
        self.given.contains_key(&variable)
    }

    /// A term for any of the values, made of variables that have not been used on this path.
    pub(super) fn declare(&mut self, value: Value, [number, base]: [Term; 2]) -> Term {
        let own = if value.is_pointer {
            Set::EMPTY
        } else {
            value.regions
        };
        self.given.insert(number, Value::number(value.range, own));
        let number = match value.range.value() {
            Some(exact) if own == Set::EMPTY => number.like(exact),
            _ => number,
        };
        if !value.is_pointer {
            return number;
        }
        let base = match self.regions.members(value.regions)[..] {
            [only] => self.regions.base(only),
            _ => {
                self.given.insert(base, Value::start_of(value.regions));
                base
            }
        };
        self.terms().add(base, number)
    }

    /// The regions that a term is the start of one of.
    fn started(&self, term: Term) -> Option<Set> {
        match self.given.get(&term) {
            Some(value) => value.is_pointer.then_some(value.regions),
            None => Some(self.regions.only(self.regions.starting_at(term)?)),
        }
    }

    /// The range of a term of which nothing more is to be found out by taking it apart.
    fn given_range(&self, term: Term) -> Option<Range> {
        let Some(set) = self.started(term) else {
            return self.given.get(&term).map(|value| value.range);
        };
        let members = self.regions.members(set);
        // A weak symbol may be absent, and a thread-local one is no address.
        let is_import = |&it: &_| matches!(self.regions.kind(it), Kind::Import(_));
        Some(match members.iter().any(is_import) {
            true => Range::full(64),
            false => Range::of(u64::from(!members.contains(&NULL)), ADDRESSES, 64),
        })
    }

    pub(super) fn range(&self, term: Term) -> Range {
        if let Some(value) = term.value() {
            return Range::exact(value, term.width());
        }
        if let Some(&range) = self.memo.borrow().get(&term) {
            return range;
        }
        let mut range = self
            .given_range(term)
            .unwrap_or_else(|| self.computed(term));
        if let Some(&narrow) = self.narrowed.get(&term) {
            range = range.meet(narrow).unwrap_or(narrow);
        }
        self.memo.borrow_mut().insert(term, range);
        range
    }

    fn computed(&self, term: Term) -> Range {
        let (width, (op, operands)) = (term.width(), self.terms().shape(term));
        let evident = Range::of(0, self.terms().facts(term).high, width);
        if matches!(op, Op::Variable | Op::Lookup(_) | Op::Float(_)) {
            return evident;
        }
        let [a, b, c] = operands.map(|operand| self.range(operand));
        if let [Some(x), Some(y), Some(z)] = [a, b, c].map(Range::value) {
            return Range::exact(op.apply([x, y, z], a.width, width), width);
        }
        let decided = |always: bool, never: bool| Range::of(u8::from(always), u8::from(!never), 1);
        let ((a_low, a_high), (b_low, b_high)) = (a.unsigned(), b.unsigned());
        let range = match op {
            Op::Not => a.inverted(),
            Op::Add => a.plus(b),
            Op::Mul if operands[1].value().is_some() => a.times(b.low),
            Op::And => Range::of(0, a_high.min(b_high), width),
            Op::Or | Op::Xor => {
                let bits = 64 - (a_high | b_high).leading_zeros() as u8;
                let low = if op == Op::Or { a_low.max(b_low) } else { 0 };
                Range::of(low, mask(bits), width)
            }
            Op::Shl if b_high < u64::from(width) && b_high < a_high.leading_zeros().into() => {
                Range::of(a_low << b_low, a_high << b_high, width)
            }
            Op::LShr => Range::of(0, a_high, width),
            Op::Extract(0) => a.truncated(width),
            Op::Extract(low) => Range::of(a_low >> low, a_high >> low, width),
            Op::Concat => Range::of(a_low << b.width | b_low, a_high << b.width | b_high, width),
            Op::SignExtend => Range::of(a.signed().0, a.signed().1, width),
            Op::Eq => decided(false, a.meet(b).is_none()),
            Op::Ult => decided(a_high < b_low, a_low >= b_high),
            Op::Slt => decided(a.signed().1 < b.signed().0, a.signed().0 >= b.signed().1),
            Op::Ite => match a.value() {
                Some(0) => c,
                Some(_) => b,
                None => b.join(c),
            },
            _ => evident,
        };
        range.meet(evident).unwrap_or(range)
    }

    /// Takes in that `term` lies in `range`. Nothing if it cannot.
    fn narrow(&mut self, term: Term, range: Range) -> Option<()> {
        let before = self.range(term);
        let range = before.meet(range)?;
        if range == before {
            return Some(());
        }
        self.narrowed.insert(term, range);
        self.memo.get_mut().clear();
        let (op, [x, y, _]) = self.terms().shape(term);
        let (a, b) = (self.range(x), self.range(y));
        match (op, range.value()) {
            (Op::Not, _) => self.narrow(x, range.inverted()),
            (Op::Add, _) if b.span == 0 => self.narrow(x, range.plus(b.times(u64::MAX))),
            (Op::Concat, _) if a.span == 0 => self.narrow(y, range.truncated(b.width)),
            (Op::SignExtend, _) => self.narrow(x, range.truncated(a.width)),
            (Op::Extract(0), _) if a.span <= mask(range.width) => {
                let skipped = range.low.wrapping_sub(a.low) & mask(range.width);
                let wraps = skipped + range.span > mask(range.width);
                let wide = Range::new(a.low.wrapping_add(skipped), range.span.into(), a.width);
                self.narrow(x, if wraps { a } else { wide })
            }
            (Op::And, Some(1)) if range.width == 1 => {
                self.narrow(x, range)?;
                self.narrow(y, range)
            }
            (Op::Eq, Some(1)) => {
                self.narrow(x, b)?;
                self.narrow(y, a)
            }
            (Op::Eq, Some(0)) => [(x, b), (y, a)].into_iter().try_for_each(|(term, other)| {
                let rest = u128::from(mask(other.width)) - 1;
                let others = Range::new(other.low.wrapping_add(1), rest, other.width);
                other
                    .value()
                    .map_or(Some(()), |_| self.narrow(term, others))
            }),
            (Op::Ult | Op::Slt, Some(1)) => self.order(x, y, 1, op == Op::Slt),
            (Op::Ult | Op::Slt, Some(0)) => self.order(y, x, 0, op == Op::Slt),
            _ => Some(()),
        }
    }

    /// Takes in that `less + gap <= more`.
    fn order(&mut self, less: Term, more: Term, gap: i128, is_signed: bool) -> Option<()> {
        let ends = |range: Range| match is_signed {
            true => (i128::from(range.signed().0), i128::from(range.signed().1)),
            false => (range.unsigned().0.into(), range.unsigned().1.into()),
        };
        let (low, high) = (ends(self.range(less)).0, ends(self.range(more)).1);
        (low + gap <= high).then_some(())?;
        self.narrow(less, Range::of(low, high - gap, less.width()))?;
        self.narrow(more, Range::of(low + gap, high, less.width()))
    }

    /// Takes in what the path's start is known to satisfy.
    pub(super) fn grant(&mut self, condition: Term) {
        self.narrow(condition, Range::exact(1, 1));
        self.conditions.push(condition);
    }

    /// Goes on under a condition. Nothing if it cannot hold, and then this is of no further use.
    pub(super) fn assume(&mut self, condition: Term) -> Option<()> {
        let opposite = self.terms().not(condition);
        let is_new = self.range(condition).value().is_none();
        if self.narrow(condition, Range::exact(1, 1)).is_none() {
            self.claim(opposite);
            return None;
        }
        if is_new && self.is_contradicted(condition) {
            return None;
        }
        if condition != Term::TRUE && !self.conditions.contains(&condition) {
            self.conditions.push(condition);
        }
        Some(())
    }

    /// Asks the solver, if earlier conditions are about the same variables and nothing else.
    fn is_contradicted(&self, condition: Term) -> bool {
        let terms = self.terms();
        if self.conditions.is_empty() || terms.cone(&[condition]).len() > SMALL {
            return false;
        }
        let variables = terms.variables(&[condition]);
        let is_related = |&other: &Term| {
            terms.cone(&[other]).len() <= SMALL && terms.variables(&[other]) == variables
        };
        let mut query = Vec::from_iter(self.conditions.iter().copied().filter(is_related));
        // Ranges have said all that there is to say of one number and constants.
        let is_plain = variables.len() == 1 && self.range(variables[0]).span < mask(32) / 2;
        !query.is_empty() && !is_plain && {
            query.push(condition);
            self.engine.solver().refutes(terms, &query, Effort::Quick)
        }
    }

    /// During the audit, has the solver show that the path's start and conditions imply this.
    pub(super) fn claim(&self, claim: Term) {
        let terms = self.terms();
        if self.audit.get() != Audit::Passing
            || claim == Term::TRUE
            || self.conditions.contains(&claim)
        {
            return;
        }
        let shows = |conditions: &[Term]| {
            let mut query = [conditions, &[terms.not(claim)]].concat();
            for term in terms.cone(&query) {
                query.extend(self.given_range(term).map(|it| it.holds(terms, term)));
            }
            self.engine.solver().refutes(terms, &query, Effort::Normal)
        };
        // Fewer conditions make a query that has more likely been answered before.
        let variables = terms.variables(&[claim]);
        let is_near = |&it: &Term| terms.variables(&[it]).iter().any(|v| variables.contains(v));
        let near = Vec::from_iter(self.conditions.iter().copied().filter(is_near));
        if !shows(&near) && !shows(&self.conditions) {
            self.audit.set(Audit::Failed);
        }
    }

    /// A range that can be acted on.
    pub(super) fn sure_range(&self, term: Term) -> Range {
        let range = self.range(term);
        if self.audit.get() == Audit::Passing && self.given_range(term) != Some(range) {
            self.claim(range.holds(self.terms(), term));
        }
        range
    }

    /// The regions from whose addresses a term may be computed.
    pub(super) fn origins(&self, term: Term) -> Set {
        let (mut origins, mut pending, mut seen) = (Set::EMPTY, vec![term], Vec::new());
        while let Some(term) = pending.pop() {
            if term.value().is_some() || seen.contains(&term) {
                continue;
            }
            seen.push(term);
            match self.terms().shape(term) {
                (Op::Variable, _) => {
                    let given = self.given.get(&term).map(|value| value.regions);
                    let own = given.or_else(|| self.started(term)).unwrap_or_default();
                    origins = self.regions.union(origins, self.regions.own(own));
                }
                (op, _) if op.is_comparison() => {}
                (_, operands) => pending.extend(operands),
            }
        }
        origins
    }

    /// The one start of a region that a term is an offset from, the regions, and the offset.
    pub(super) fn split(&self, term: Term) -> Option<(Term, Set, Term)> {
        let terms = self.terms();
        (term.width() == 64 && term.value().is_none()).then_some(())?;
        let (rest, constant) = terms.split_constant(term);
        if let Some(set) = self.started(rest) {
            return Some((rest, set, Term::word(constant)));
        }
        if let (Op::Ite, [condition, then, otherwise]) = terms.shape(rest) {
            let chosen = [otherwise, then][self.sure_range(condition).value()? as usize];
            return self.split(terms.offset(chosen, constant));
        }
        let sum = terms.linear(rest);
        let mut bases =
            (sum.atoms.iter()).filter_map(|&(it, by)| Some((it, by, self.started(it)?)));
        let (base, factor, set) = bases.next()?;
        (factor == 1 && bases.next().is_none()).then(|| (base, set, terms.sub(term, base)))
    }

    /// What can be kept of a term. `escaped` are the regions that a plain number may be tied to.
    pub(super) fn value(&self, term: Term, escaped: Set) -> Value {
        let Some((base, mut set, offset)) = self.split(term) else {
            return Value::number(self.sure_range(term), self.origins(term));
        };
        if self.regions.has(set, NULL) {
            match self.sure_range(base).unsigned() {
                (_, 0) => return Value::number(self.sure_range(offset), self.origins(offset)),
                (0, _) => {}
                _ => set = self.regions.filter(set, |region| region != NULL),
            }
        }
        let (low, high) = self.sure_range(offset).signed();
        let is_exposed = |&region: &_| {
            let (object, bytes) = self.regions.extent(region);
            region != NULL && self.regions.reach(escaped, object, &bytes)
        };
        let may_leave = low.unsigned_abs().max(high.unsigned_abs()) > WILD
            && (self.origins(offset) != Set::EMPTY
                || self.regions.members(set).iter().any(is_exposed));
        if may_leave || low > FAR || high < -FAR {
            return Value::any(64, self.origins(term));
        }
        Value {
            range: Range::of(low.max(-FAR), high.min(FAR), 64),
            ..Value::start_of(set)
        }
    }

    /// A condition in `term` that may go either way.
    pub(super) fn open_choice(&self, term: Term) -> Option<Term> {
        let is_open = |&it: &Term| it.width() == 1 && self.range(it).value().is_none();
        self.terms().cone(&[term]).into_iter().find(is_open)
    }
}
