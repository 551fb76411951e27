//! Makes one round of a loop stand for all that follow.
//!
//! Whatever a round changes is replaced by a variable, and the round is run again. Simple bounds on
//! those variables are guessed, and each is kept for as long as the solver shows that a round
//! preserves it, as in Flanagan and Leino's Houdini. A round that changes nothing else and
//! breaks no bound leads to a state that has been covered already.

use crate::engine::{Engine, HISTORY, MemoryCell, State};
use crate::term::{Op, Term, Terms, mask};
use crate::x86::Flags;
use crate::{Answer, Effort, Origin};

/// The most values from the loop's own comparisons that serve as bounds.
const THRESHOLDS: usize = 6;
/// The most places for which bounds are guessed.
const BOUNDED_PLACES: usize = 24;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Register(usize),
    /// Half of an XMM register.
    Vector(usize),
    History(usize),
    Cell {
        base: Term,
        offset: i64,
        bytes: u8,
        is_private: bool,
    },
}

impl Place {
    fn get(self, engine: &Engine, state: &State) -> Term {
        match self {
            Place::Register(number) => state.cpu.registers[number],
            Place::History(age) => state.history[age],
            Place::Vector(half) => state.cpu.vectors.as_flattened()[half],
            Place::Cell {
                base,
                offset,
                bytes,
                ..
            } => engine.read(base, &state.memory.region(base), offset, bytes),
        }
    }

    fn set(self, engine: &Engine, state: &mut State, value: Term) {
        match self {
            Place::Register(number) => state.cpu.registers[number] = value,
            Place::History(age) => state.history[age] = value,
            Place::Vector(half) => state.cpu.vectors.as_flattened_mut()[half] = value,
            Place::Cell {
                base,
                offset,
                is_private,
                ..
            } => engine.put(
                state.memory.region_mut(base),
                offset,
                MemoryCell { value, is_private },
            ),
        }
    }
}

/// A guess about a value, against a term that is older than the value's variable.
#[derive(Clone, Copy, PartialEq)]
enum Bound {
    AtLeast(Term, bool),
    AtMost(Term, bool),
    /// The low bits are those of this term.
    Congruent(Term),
}

impl Bound {
    fn on(self, terms: &Terms, value: Term) -> Term {
        let (Bound::AtLeast(other, _) | Bound::AtMost(other, _) | Bound::Congruent(other)) = self;
        let value = terms.extract(value, 0, other.width());
        match self {
            Bound::AtLeast(_, true) => terms.sle(other, value),
            Bound::AtLeast(_, false) => terms.ule(other, value),
            Bound::AtMost(_, true) => terms.sle(value, other),
            Bound::AtMost(_, false) => terms.ule(value, other),
            Bound::Congruent(_) => terms.eq(value, other),
        }
    }
}

/// A place that the loop changes.
struct Loose {
    place: Place,
    /// All higher bits are zero.
    width: u8,
    may_point_to_stack: bool,
    bounds: Vec<Bound>,
}

impl Loose {
    fn admits(&self, terms: &Terms, value: Term) -> bool {
        terms.facts(value).high <= mask(self.width)
            && (self.may_point_to_stack || !terms.derives_from_stack(value))
    }
}

/// The state with which the latest round began, and what was left open in it.
pub(super) struct Generalisation {
    state: State,
    loose: Vec<Loose>,
    /// Whether nothing is known of the memory behind pointers; of the globals; of the unwritten stack.
    forgotten: [bool; 3],
}

impl Generalisation {
    pub(super) fn of(engine: &Engine, mut state: State) -> Generalisation {
        engine.forget_rare_registers(&mut state);
        state.cpu.flags = Flags::UNKNOWN;
        state.definitions.forget_remembered();
        Generalisation {
            state,
            loose: Vec::new(),
            forgotten: [false; 3],
        }
    }

    pub(super) fn state(&self) -> &State {
        &self.state
    }

    /// Gives a wider generalisation that covers `next` too, unless this one does.
    pub(super) fn widen(mut self, engine: &Engine, mut next: State) -> Option<Generalisation> {
        engine.forget_rare_registers(&mut next);
        let mut is_covered = next.path.starts_with(&self.state.path)
            && next.memory.has_escaped == self.state.memory.has_escaped;
        let forgotten = self.forgotten;
        self.note_forgotten(engine, &next);
        is_covered &= forgotten == self.forgotten;
        is_covered &= !self.loosen_changed(engine, &next);
        is_covered &= !self.drop_broken_bounds(engine, &next);
        is_covered &= next.definitions.widen(engine, &self.state.definitions);
        (!is_covered).then_some(())?;

        let terms = engine.terms();
        self.forget(engine, &mut next);
        for loose in &self.loose {
            let full_width = loose.place.get(engine, &next).width();
            let variable = if loose.may_point_to_stack {
                terms.extract(terms.stack_variable(0), 0, loose.width)
            } else {
                terms.variable(loose.width)
            };
            let value = terms.zext(variable, full_width);
            loose.place.set(engine, &mut next, value);
            for bound in &loose.bounds {
                next.assume(bound.on(terms, value), Origin::Loop(next.address()));
            }
        }
        next.cpu.flags = Flags::UNKNOWN;
        Some(Generalisation {
            state: next,
            ..self
        })
    }

    fn note_forgotten(&mut self, engine: &Engine, next: &State) {
        let (old, new) = (&self.state.memory, &next.memory);
        let bases = old.regions.keys().chain(new.regions.keys());
        let mut pointees = bases.filter(|&&base| base != engine.stack && base != engine.image);
        self.forgotten[0] |=
            old.epoch != new.epoch || pointees.any(|&base| old.region(base) != new.region(base));
        self.forgotten[1] |= old.region(engine.image).epoch != new.region(engine.image).epoch;
        self.forgotten[2] |= old.region(engine.stack).epoch != new.region(engine.stack).epoch;
        if self.forgotten[1] {
            self.loose.retain(
                |loose| !matches!(loose.place, Place::Cell { base, .. } if base == engine.image),
            );
        }
    }

    fn forget(&self, engine: &Engine, state: &mut State) {
        let [pointees, globals, stack] = self.forgotten;
        if pointees {
            engine.forget_all_but(&mut state.memory, &[engine.image]);
        }
        if globals {
            state.memory.region_mut(engine.image).cells.clear();
        }
        for (base, _) in [(engine.image, globals), (engine.stack, stack)]
            .into_iter()
            .filter(|entry| entry.1)
        {
            state.memory.region_mut(base).epoch = engine.new_epoch();
        }
    }

    /// The registers, and the cells of the stack and of the globals that either state has.
    fn places(&self, engine: &Engine, next: &State) -> Vec<Place> {
        let mut places: Vec<Place> = Vec::new();
        for base in [engine.stack]
            .into_iter()
            .chain((!self.forgotten[1]).then_some(engine.image))
        {
            let (old, new) = (self.state.memory.region(base), next.memory.region(base));
            let changed = (old
                .cells
                .iter()
                .filter(|(offset, cell)| new.cells.get(offset) != Some(cell)))
            .chain(new.cells.iter().filter(|(offset, cell)| {
                old.cells
                    .get(offset)
                    .is_none_or(|old| old.bytes() != cell.bytes())
            }));
            let is_private = |offset| {
                [&old, &new]
                    .iter()
                    .all(|region| region.cells.get(offset).is_none_or(|cell| cell.is_private))
            };
            places.extend(changed.map(|(offset, cell)| Place::Cell {
                base,
                offset: *offset,
                bytes: cell.bytes(),
                is_private: is_private(offset),
            }));
        }
        places.extend((0..HISTORY).map(Place::History));
        places.extend(
            (0..16)
                .map(Place::Register)
                .chain((0..32).map(Place::Vector)),
        );
        places
    }

    /// Gives whether anything had to be loosened.
    fn loosen_changed(&mut self, engine: &Engine, next: &State) -> bool {
        let (terms, thresholds) = (engine.terms(), self.thresholds(engine.terms(), next));
        let mut has_changed = false;
        for loose in &mut self.loose {
            let value = loose.place.get(engine, next);
            if !loose.admits(terms, value) {
                loose.may_point_to_stack |= terms.derives_from_stack(value);
                (loose.width, has_changed) = (value.width(), true);
            }
        }
        for place in self.places(engine, next) {
            let (old, new) = (place.get(engine, &self.state), place.get(engine, next));
            if old == new || self.loose.iter().any(|loose| loose.place == place) {
                continue;
            }
            let is_narrow = matches!(place, Place::Register(_))
                && terms.facts(old).high.max(terms.facts(new).high) <= mask(32);
            let width = if is_narrow { 32 } else { old.width() };
            let is_bounded =
                self.loose.len() < BOUNDED_PLACES && !matches!(place, Place::Vector(_));
            let bounds = if is_bounded {
                guesses(terms, terms.extract(old, 0, width), new, &thresholds)
            } else {
                Vec::new()
            };
            let may_point_to_stack = terms.derives_from_stack(old) || terms.derives_from_stack(new);
            self.loose.push(Loose {
                place,
                width,
                may_point_to_stack,
                bounds,
            });
            has_changed = true;
        }
        has_changed
    }

    /// What the last round compared things with.
    fn thresholds(&self, terms: &Terms, next: &State) -> Vec<(Term, bool)> {
        let conditions: Vec<Term> = next.conditions().skip(self.state.path.len()).collect();
        let shapes = terms
            .cone(&conditions)
            .into_iter()
            .rev()
            .map(|term| terms.shape(term));
        let comparisons = shapes.filter(|shape| matches!(shape.0, Op::Slt | Op::Ult | Op::Eq));
        let mut thresholds = Vec::new();
        for threshold in
            comparisons.flat_map(|(op, [a, b, _])| [(a, op != Op::Ult), (b, op != Op::Ult)])
        {
            if thresholds.len() < THRESHOLDS && !thresholds.contains(&threshold) {
                thresholds.push(threshold);
            }
        }
        thresholds
    }

    /// Keeps only the bounds that are proved of `next`. Gives whether any was dropped.
    fn drop_broken_bounds(&mut self, engine: &Engine, next: &State) -> bool {
        let terms = engine.terms();
        let (mut has_dropped, mut counterexample) = (false, None::<crate::Model>);
        for loose in &mut self.loose {
            let value = loose.place.get(engine, next);
            loose.bounds.retain(|bound| {
                let condition = bound.on(terms, value);
                let is_broken = counterexample
                    .as_ref()
                    .is_some_and(|model| model.evaluate(terms, condition) == 0);
                let holds = !is_broken
                    && match engine.check_with(next, &[terms.not(condition)], Effort::Quick) {
                        Answer::Unsatisfiable(_) => true,
                        Answer::Satisfiable(model) => {
                            counterexample = Some(model);
                            false
                        }
                        Answer::Unknown(_) => false,
                    };
                has_dropped |= !holds;
                holds
            });
        }
        has_dropped
    }
}

/// Bounds for a value that has gone from `old` to `new`.
fn guesses(terms: &Terms, old: Term, new: Term, thresholds: &[(Term, bool)]) -> Vec<Bound> {
    let (before, after) = (terms.facts(old), terms.facts(new));
    let mut bounds = vec![
        Bound::AtLeast(old, true),
        Bound::AtMost(old, true),
        Bound::AtLeast(old, false),
        Bound::AtMost(old, false),
    ];
    bounds.push(Bound::AtLeast(old.like(0), true));
    let highest = before.high.max(after.high);
    for limit in [highest, mask(64 - highest.leading_zeros() as u8)]
        .into_iter()
        .filter(|&limit| limit < mask(old.width()))
    {
        bounds.push(Bound::AtMost(old.like(limit), false));
    }
    let step = terms
        .facts(terms.sub(terms.extract(new, 0, old.width()), old))
        .alignment()
        .min(old.width() - 1);
    bounds.extend((step > 0).then(|| Bound::Congruent(terms.extract(old, 0, step))));
    for &(threshold, is_signed) in thresholds
        .iter()
        .filter(|threshold| threshold.0.width() == old.width())
    {
        bounds.extend([
            Bound::AtMost(threshold, is_signed),
            Bound::AtLeast(threshold, is_signed),
        ]);
        bounds.extend(
            threshold
                .value()
                .map(|value| Bound::AtMost(old.like(value.wrapping_add(1)), is_signed)),
        );
    }
    bounds
}
