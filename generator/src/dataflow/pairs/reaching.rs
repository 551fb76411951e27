//! Reaching definitions, within a function and across calls.
//!
//! Each function is worked out once for each place asked about. What comes from its callers or
//! callees is left as a reference, and followed only when a read needs it. So a definition that one
//! caller passes in does not come out at another caller.

use std::ops::Range;
use std::rc::Rc;

use iced_x86::FlowControl;
use pathlode_binary::FunctionId;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::dataflow::access::{Accesses, Call, CellId, Origin, Place, Read, Root, WriteId};
use crate::model::{BlockId, Model};

/// A callee that lies deeper than this is treated as a recursive one, which bounds the stack.
const MAX_DEPTH: usize = 200;
/// Bounds the time and the memory, as counted by [`Reaching::arrivals`].
pub(crate) const MAX_ARRIVALS: usize = 100_000_000;

/// Where the value of a place may come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Source {
    Write(WriteId),
    /// What it was when this function was entered.
    Entry(FunctionId),
    /// What a call of this function left in it.
    Exit(FunctionId),
}

/// A write or a call that matters to one place.
struct Event<'a> {
    /// Its order in its block.
    position: u64,
    sources: Vec<Source>,
    written: Option<&'a Place>,
    /// Whether it leaves nothing of the place's value.
    kills: bool,
}

impl Event<'_> {
    fn ends(&self, earlier: Option<&Place>) -> bool {
        self.kills
            || self
                .written
                .zip(earlier)
                .is_some_and(|(own, earlier)| own.overwrites(earlier))
    }
}

/// How one place fares in one function.
struct Flow<'a> {
    function: FunctionId,
    events: FxHashMap<BlockId, Vec<Event<'a>>>,
    /// What reaches the start of each block. Without events, it is not filled in.
    arriving: FxHashMap<BlockId, Vec<(Source, Option<&'a Place>)>>,
}

impl Flow<'_> {
    /// What reaches the instruction at `position` of `block`.
    fn before(&self, block: BlockId, position: u64) -> Vec<Source> {
        if self.events.is_empty() {
            return vec![Source::Entry(self.function)];
        }
        let mut live = self.arriving.get(&block).cloned().unwrap_or_default();
        let events = self.events.get(&block).into_iter().flatten();
        for event in events.take_while(|event| event.position < position) {
            live.retain(|(_, earlier)| !event.ends(*earlier));
            live.extend(event.sources.iter().map(|&source| (source, event.written)));
        }
        live.into_iter().map(|(source, _)| source).collect()
    }
}

type Question = (CellId, Root, Option<Range<i64>>);

fn question(place: &Place) -> Question {
    (place.cell, place.root, place.range.clone())
}

/// The definitions that reach a read. None stands for the value from before the run.
type Definitions = Rc<[Option<WriteId>]>;

pub(crate) struct Reaching<'a> {
    model: &'a Model,
    accesses: &'a Accesses,
    root: Option<FunctionId>,
    writes: FxHashMap<CellId, Vec<(WriteId, &'a Place)>>,
    callers: FxHashMap<FunctionId, Vec<(FunctionId, &'a Call)>>,
    /// The functions that may write a place, themselves or by their calls.
    writers: FxHashMap<Question, Rc<FxHashSet<FunctionId>>>,
    /// None while it is being worked out, as it is for a recursive call.
    flows: FxHashMap<(FunctionId, Question), Option<Rc<Flow<'a>>>>,
    followed: FxHashMap<(Source, Question), Definitions>,
    /// How many flows are being worked out, one within another.
    depth: usize,
    /// How often a definition has been carried to a block. Past the limit, answers are incomplete.
    pub arrivals: usize,
}

impl<'a> Reaching<'a> {
    pub(crate) fn new(model: &'a Model, accesses: &'a Accesses, root: Option<FunctionId>) -> Self {
        let mut writes: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (write, id) in accesses.writes.iter().zip((0..).map(WriteId)) {
            for place in &write.places {
                writes.entry(place.cell).or_default().push((id, place));
            }
        }
        let mut callers: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for &caller in model.functions() {
            for call in &accesses.bodies[&caller].calls {
                for &callee in &call.callees {
                    callers.entry(callee).or_default().push((caller, call));
                }
            }
        }
        Self {
            model,
            accesses,
            root,
            writes,
            callers,
            writers: FxHashMap::default(),
            flows: FxHashMap::default(),
            followed: FxHashMap::default(),
            depth: 0,
            arrivals: 0,
        }
    }

    /// The definitions that reach `read` on some path, in the order of the code.
    pub(crate) fn definitions(&mut self, read: &Read) -> Vec<Option<WriteId>> {
        let Some(flow) = self.flow(read.site.function, &read.place) else {
            return Vec::new();
        };
        let afar = read.place.seen_from_afar();
        let mut found = Vec::new();
        for source in flow.before(read.site.block, read.site.instruction.0) {
            match source {
                Source::Write(write) => found.push(Some(write)),
                Source::Entry(_) if matches!(read.place.root, Root::Local(_)) => {}
                _ => found.extend(self.follow(source, &afar).iter()),
            }
        }
        found.sort_unstable();
        found.dedup();
        found.retain(|write| write.is_some() || self.accesses.initial_line(&read.place).is_some());
        found
    }

    /// For each block of `function`, the positions of what leaves nothing of `place`.
    pub(crate) fn kills(
        &mut self,
        function: FunctionId,
        place: &Place,
    ) -> FxHashMap<BlockId, Vec<u64>> {
        let killing = |events: &[Event]| {
            events
                .iter()
                .filter(|event| event.kills)
                .map(|event| event.position)
                .collect()
        };
        let flow = self.flow(function, place);
        let blocks = flow.iter().flat_map(|flow| &flow.events);
        blocks
            .map(|(&block, events)| (block, killing(events)))
            .collect()
    }

    /// Resolves a reference to other functions.
    fn follow(&mut self, start: Source, place: &Place) -> Definitions {
        if let Some(known) = self.followed.get(&(start, question(place))) {
            return known.clone();
        }
        let mut found = Vec::new();
        let mut seen = FxHashSet::from_iter([start]);
        let mut pending = vec![start];
        while let Some(source) = pending.pop() {
            let next = match source {
                Source::Write(write) => {
                    found.push(Some(write));
                    continue;
                }
                Source::Entry(function) => {
                    let is_start =
                        self.root == Some(function) || !self.callers.contains_key(&function);
                    found.extend(is_start.then_some(None));
                    self.passed_to(function, place)
                }
                Source::Exit(function) => self.left_by(function, place),
            };
            pending.extend(next.into_iter().filter(|&source| seen.insert(source)));
        }
        let found: Definitions = found.into();
        self.followed
            .insert((start, question(place)), found.clone());
        found
    }

    fn passed_to(&mut self, function: FunctionId, place: &Place) -> Vec<Source> {
        let calls = self.callers.get(&function).cloned().unwrap_or_default();
        let at_call = |(caller, call): (FunctionId, &Call)| {
            Some(
                self.flow(caller, place)?
                    .before(call.block, call.instruction.0),
            )
        };
        calls.into_iter().filter_map(at_call).flatten().collect()
    }

    /// What a call of `function` adds. Its own locals are gone by then.
    fn left_by(&mut self, function: FunctionId, place: &Place) -> Vec<Source> {
        let mut sources = self.at_exit(function, place).unwrap_or_default();
        sources.retain(|source| match *source {
            Source::Write(write) => !self
                .accesses
                .write(write)
                .places
                .iter()
                .any(|place| matches!(place.root, Root::Local(_))),
            Source::Entry(_) => false,
            Source::Exit(_) => true,
        });
        sources
    }

    fn at_exit(&mut self, function: FunctionId, place: &Place) -> Option<Vec<Source>> {
        let (model, flow) = (self.model, self.flow(function, place)?);
        let returns = |&block: &BlockId| {
            let last = model
                .instructions(block)
                .last()
                .map(|last| last.flow_control());
            model.block(block).successors.is_empty()
                && !matches!(
                    last,
                    Some(FlowControl::Call | FlowControl::IndirectCall | FlowControl::Exception)
                )
        };
        Some(
            model
                .blocks_of(function)
                .filter(returns)
                .flat_map(|block| flow.before(block, u64::MAX))
                .collect(),
        )
    }

    fn writers(&mut self, place: &Place) -> Rc<FxHashSet<FunctionId>> {
        let find = || {
            let writes = self.writes.get(&place.cell).into_iter().flatten();
            let overlapping = writes.filter(|(_, written)| written.may_overlap(place));
            let mut pending: Vec<_> = overlapping
                .map(|(write, _)| self.accesses.write(*write).site.function)
                .collect();
            let mut found = FxHashSet::default();
            while let Some(function) = pending.pop() {
                if found.insert(function) {
                    pending.extend(
                        self.callers
                            .get(&function)
                            .into_iter()
                            .flatten()
                            .map(|(caller, _)| *caller),
                    );
                }
            }
            Rc::new(found)
        };
        self.writers
            .entry(question(place))
            .or_insert_with(find)
            .clone()
    }

    fn flow(&mut self, function: FunctionId, place: &Place) -> Option<Rc<Flow<'a>>> {
        let key = (function, question(place));
        if let Some(known) = self.flows.get(&key) {
            return known.clone();
        }
        if self.depth > MAX_DEPTH || self.arrivals > MAX_ARRIVALS {
            return None;
        }
        self.flows.insert(key.clone(), None);
        self.depth += 1;
        let mut flow = Flow {
            function,
            events: self.events(function, place),
            arriving: FxHashMap::default(),
        };
        self.depth -= 1;
        if !flow.events.is_empty() {
            flow.arriving = spread(self.model, function, &flow.events);
        }
        self.arrivals += 1 + flow.arriving.values().map(Vec::len).sum::<usize>();
        let flow = Some(Rc::new(flow));
        self.flows.insert(key, flow.clone());
        flow
    }

    fn events(
        &mut self,
        function: FunctionId,
        place: &Place,
    ) -> FxHashMap<BlockId, Vec<Event<'a>>> {
        let body = &self.accesses.bodies[&function];
        let mut events: FxHashMap<BlockId, Vec<Event>> = FxHashMap::default();
        let writes = self.writes.get(&place.cell).map_or(&[][..], Vec::as_slice);
        let first = writes.partition_point(|(write, _)| write.index() < body.writes.start);
        let own = writes[first..]
            .iter()
            .take_while(|(write, _)| write.index() < body.writes.end);
        for &(id, written) in own.filter(|(_, written)| written.may_overlap(place)) {
            let write = self.accesses.write(id);
            events.entry(write.site.block).or_default().push(Event {
                position: if write.origin == Origin::StackParameter {
                    0
                } else {
                    write.site.instruction.0
                },
                sources: vec![Source::Write(id)],
                written: Some(written),
                kills: written.overwrites(place),
            });
        }
        let afar = place.seen_from_afar();
        let writers = self.writers(&afar);
        for call in &body.calls {
            let writing = call
                .callees
                .iter()
                .filter(|callee| writers.contains(callee));
            let sources: Vec<Source> = writing.map(|&callee| Source::Exit(callee)).collect();
            if sources.is_empty() {
                continue;
            }
            let kills = sources.len() == call.callees.len()
                && call.callees.iter().all(|&callee| {
                    self.at_exit(callee, &afar)
                        .is_some_and(|left| !left.contains(&Source::Entry(callee)))
                });
            let event = Event {
                position: call.instruction.0,
                sources,
                written: None,
                kills,
            };
            events.entry(call.block).or_default().push(event);
        }
        events
            .values_mut()
            .for_each(|events| events.sort_by_key(|event| event.position));
        events
    }
}

/// Carries each source from block to block until something ends it.
fn spread<'a>(
    model: &Model,
    function: FunctionId,
    events: &FxHashMap<BlockId, Vec<Event<'a>>>,
) -> FxHashMap<BlockId, Vec<(Source, Option<&'a Place>)>> {
    let successors = |block| model.block(block).successors.iter().map(|edge| edge.to);
    let mut starts = vec![(
        Source::Entry(function),
        None,
        vec![model.entry_block(function)],
    )];
    for (&block, own) in events {
        for (index, event) in own.iter().enumerate() {
            if !own[index + 1..]
                .iter()
                .any(|later| later.ends(event.written))
            {
                starts.extend(
                    event
                        .sources
                        .iter()
                        .map(|&source| (source, event.written, successors(block).collect())),
                );
            }
        }
    }
    let mut arriving: FxHashMap<BlockId, Vec<_>> = FxHashMap::default();
    let mut seen: FxHashSet<(Source, BlockId)> = FxHashSet::default();
    for (source, written, mut pending) in starts {
        while let Some(block) = pending.pop() {
            if !seen.insert((source, block)) {
                continue;
            }
            arriving.entry(block).or_default().push((source, written));
            if !events
                .get(&block)
                .into_iter()
                .flatten()
                .any(|event| event.ends(written))
            {
                pending.extend(successors(block));
            }
        }
    }
    arriving
}
