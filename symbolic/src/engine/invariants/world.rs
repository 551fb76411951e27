//! What all abstract states of one analysis share: the names of things, and what to keep apart.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use pathlode_binary::FunctionId;
use pathlode_binary::address::FileAddress;
use rustc_hash::{FxHashMap, FxHashSet};

use super::knowledge::{Audit, Knowledge};
use super::layout::Layout;
use super::range::Range;
use super::regions::{Kind, Region, Regions};
use super::value::{Place, REGISTERS};
use crate::x86::Cpu;
use crate::{Engine, Limit, Term};

/// A function has a context for each chain of calls until it has this many, then one for each
/// call site until it has twice as many, and then one for all the rest.
const CONTEXTS: usize = 12;

/// Why a fixed point was not reached.
#[derive(Clone, Copy, Debug)]
pub(super) enum Stop {
    /// This function does something that the analysis cannot follow.
    Lost(FunctionId, Limit),
    Limit(Limit),
}

/// How states are kept apart by a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Distinction {
    Value,
    /// By the instruction that wrote it, which suits a counter.
    Writer,
}

/// For each function, what keeps its states apart.
pub(super) type Precision = FxHashMap<FunctionId, Vec<(Place, Distinction)>>;

/// A global that only instructions which name it can reach.
#[derive(Clone, Copy)]
pub(super) struct Sealed {
    pub initial: Range,
    /// All that is ever stored in it.
    pub stored: Range,
    /// Whether code that the analysis does not follow writes it.
    pub is_written_unseen: bool,
}

/// The calls of a function that share their abstract states.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Context {
    pub function: FunctionId,
    caller: Option<usize>,
    site: Option<FileAddress>,
}

/// What a pass over the states has relied on.
#[derive(Default)]
pub(super) struct Reliance {
    pub has_unseen_calls: bool,
    /// The function pointers in globals that were taken to be as in the file.
    pub hooks: FxHashSet<i64>,
    pub written_globals: FxHashSet<std::ops::Range<i64>>,
}

pub(super) struct World {
    pub engine: Engine,
    pub regions: Regions,
    pub audit: Cell<Audit>,
    /// Each register holds the variable of its place.
    pub cpu: Cpu,
    pub precision: Precision,
    /// The functions that are not entered.
    pub opaque: FxHashSet<FunctionId>,
    pub sealed: FxHashMap<Place, Sealed>,
    pub trusts_hooks: bool,
    pub reliance: RefCell<Reliance>,
    /// The least and greatest entry of each part of a constant table that has been looked at.
    pub tables: RefCell<FxHashMap<(i64, i64, usize, u8), Range>>,
    /// The size of the largest symbol at each address.
    sizes: OnceCell<FxHashMap<u64, u64>>,
    variables: RefCell<FxHashMap<Place, [Term; 2]>>,
    places: RefCell<FxHashMap<Term, Place>>,
    unknowns: RefCell<FxHashMap<(FileAddress, u32, u8), [Term; 2]>>,
    layouts: RefCell<FxHashMap<FunctionId, Option<Rc<Layout>>>>,
    contexts: RefCell<Vec<Context>>,
    contexts_of: RefCell<FxHashMap<FunctionId, Vec<usize>>>,
}

/// The general registers, and then each word of each vector register.
pub(super) fn words(cpu: &mut Cpu) -> impl Iterator<Item = &mut Term> {
    cpu.registers
        .iter_mut()
        .chain(cpu.vectors.as_flattened_mut())
}

impl World {
    pub(super) fn new(engine: Engine, root: FunctionId) -> World {
        let mut cpu = Cpu::unknown(&engine.terms);
        let registers = (0..).map(Place::register).zip(words(&mut cpu));
        let variables: FxHashMap<_, _> = registers
            .map(|(place, word)| (place, [*word, engine.terms.variable(64)]))
            .collect();
        let places = variables
            .iter()
            .flat_map(|(&place, both)| both.map(|it| (it, place)));
        let context = Context {
            function: root,
            caller: None,
            site: Some(FileAddress(0)),
        };
        World {
            regions: Regions::new(&engine.terms, engine.image),
            audit: Cell::new(Audit::Off),
            cpu,
            precision: Precision::default(),
            opaque: FxHashSet::default(),
            sealed: FxHashMap::default(),
            trusts_hooks: false,
            reliance: RefCell::default(),
            tables: RefCell::default(),
            sizes: OnceCell::new(),
            places: RefCell::new(places.collect()),
            variables: RefCell::new(variables),
            unknowns: RefCell::default(),
            layouts: RefCell::default(),
            contexts: RefCell::new(vec![context]),
            contexts_of: RefCell::default(),
            engine,
        }
    }

    /// Whether a place is a whole global variable, of fewer bytes than `size`.
    pub(super) fn is_global_below(&self, place: Place, size: u8) -> bool {
        let sizes = || {
            let mut symbols = self.engine.binary.symbols();
            symbols.sort_by_key(|it| it.size);
            FxHashMap::from_iter(symbols.iter().map(|it| (it.address.0, it.size)))
        };
        place.object == super::regions::IMAGE
            && place.size < size
            && self.sizes.get_or_init(sizes).get(&(place.offset as u64)) == Some(&place.size.into())
    }

    pub(super) fn knowledge(&self) -> Knowledge<'_> {
        Knowledge::new(&self.engine, &self.regions, &self.audit)
    }

    /// Counts work that takes as long as this many of the engine's steps.
    pub(super) fn charge(&self, steps: usize) {
        self.engine
            .steps
            .set(self.engine.steps.get() + steps as u64);
    }

    /// The register that a place is, or is part of, as liveness numbers them.
    pub(super) fn register_of(&self, place: Place) -> Option<usize> {
        let number = place.number()?;
        Some(match number.checked_sub(REGISTERS) {
            Some(word) => REGISTERS + word / self.cpu.vectors[0].len(),
            None => number,
        })
    }

    fn new_variables(&self, width: u8) -> [Term; 2] {
        [width, 64].map(|width| self.engine.terms.variable(width))
    }

    /// Those for the number or offset in a place, and for the start of its region. They are the
    /// same in every state, so that terms and the solver's answers are shared.
    pub(super) fn variables(&self, place: Place) -> [Term; 2] {
        *self.variables.borrow_mut().entry(place).or_insert_with(|| {
            let both = self.new_variables(8 * place.size);
            self.places.borrow_mut().extend(both.map(|it| (it, place)));
            both
        })
    }

    pub(super) fn places_in(&self, term: Term) -> Vec<Place> {
        let (variables, places) = (self.engine.terms.variables(&[term]), self.places.borrow());
        variables
            .iter()
            .filter_map(|it| places.get(it).copied())
            .collect()
    }

    /// The same for the unknown with this number on a path.
    pub(super) fn unknown(&self, instruction: FileAddress, number: u32, width: u8) -> [Term; 2] {
        let mut unknowns = self.unknowns.borrow_mut();
        *(unknowns.entry((instruction, number, width))).or_insert_with(|| self.new_variables(width))
    }

    /// Nothing for a function that cannot be followed.
    pub(super) fn layout(&self, function: FunctionId) -> Option<Rc<Layout>> {
        let mut layouts = self.layouts.borrow_mut();
        let layout = layouts.entry(function).or_insert_with(|| {
            let routine = self.engine.routine(function)?;
            self.charge(10 * routine.notes.len());
            (routine.side_entries.is_empty())
                .then(|| Rc::new(Layout::new(&self.engine.binary, routine)))
        });
        layout.clone()
    }

    pub(super) fn frame(&self, function: FunctionId) -> Region {
        self.regions
            .region(&self.engine.terms, Kind::Frame(function))
    }

    pub(super) fn function_of(&self, context: usize) -> FunctionId {
        self.contexts.borrow()[context].function
    }

    pub(super) fn layout_of(&self, context: usize) -> Rc<Layout> {
        let layout = self.layout(self.function_of(context));
        layout.expect("only a function with a layout is entered")
    }

    pub(super) fn distinctions(&self, function: FunctionId) -> &[(Place, Distinction)] {
        self.precision.get(&function).map_or(&[], Vec::as_slice)
    }

    /// The context in which a call runs `function`. It is the same each time that it is asked for.
    pub(super) fn context(&self, caller: usize, site: FileAddress, function: FunctionId) -> usize {
        let (mut all, mut by_function) =
            (self.contexts.borrow_mut(), self.contexts_of.borrow_mut());
        let own = by_function.entry(function).or_default();
        let mut chain = std::iter::successors(Some(caller), |&context| all[context].caller);
        let is_recursive = chain.any(|context| all[context].function == function);
        let choices = [
            (
                Some(caller),
                Some(site),
                if is_recursive { 0 } else { CONTEXTS },
            ),
            (None, Some(site), 2 * CONTEXTS),
            (None, None, usize::MAX),
        ];
        let chosen = choices.into_iter().find_map(|(caller, site, most)| {
            let context = Context {
                function,
                caller,
                site,
            };
            let known = own.iter().copied().find(|&it| all[it] == context);
            known.or_else(|| {
                (own.len() < most).then(|| {
                    own.push(all.len());
                    all.push(context);
                    all.len() - 1
                })
            })
        });
        chosen.expect("the last choice has no limit")
    }
}
