//! Decides what each counter stands for: an outcome, and the source lines that run after it.
//!
//! Every way into straight-line code has a counter, so a line's count is a sum of counters. As in
//! gcov, a line counts when control comes to it from another line, or loops back within it.

use std::cell::RefCell;

use iced_x86::FlowControl;
use pathlode_binary::address::FileAddress;
use pathlode_binary::imprint::Way;
use pathlode_binary::outline::{ForkKind, InlinedEntries, Outline};
use pathlode_binary::{Code, Location};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::sums::Sums;
use super::table::branch_entry;
use crate::format::{BranchEntry, Counts, LineEntry, Numbering};
use crate::rewrite::Site;

#[derive(Clone, Copy)]
pub(super) enum Counted {
    Entry,
    /// A way out of the branch at this address.
    Outcome(FileAddress, usize),
    /// A return from the call at this address, or a landing pad or label.
    Arrival(Option<FileAddress>),
}

/// What the counters of one binary add to.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Meanings {
    /// For each counter, where its items end.
    ends: Vec<u32>,
    /// The number of a line, an outcome, a tally or a stretch, times [`KINDS`], plus which of those it is.
    items: Vec<u32>,
}

const LINE: u32 = 0;
const OUTCOME: u32 = 1;
const TALLY: u32 = 2;
const STRETCH: u32 = 3;
const KINDS: u32 = 4;

impl Meanings {
    pub(super) fn counters(&self) -> usize {
        self.ends.len()
    }

    /// Adds what the counters in `values` stand for to `counts`, for a binary whose numbers start at `first`.
    /// Returns the tallies and appends the stretches, which each binary numbers on its own.
    pub(super) fn add_up(
        &self,
        values: impl Iterator<Item = (u32, u64)>,
        first: Numbering,
        counts: &mut Counts,
        stretches: &mut Vec<(u32, u64)>,
    ) -> Vec<(u32, u64)> {
        thread_local!(static SUMS: RefCell<[Sums; KINDS as usize]> = RefCell::default());
        SUMS.with_borrow_mut(|sums| {
            for (counter, value) in values {
                for item in self.items_of(counter as usize) {
                    sums[(item % KINDS) as usize].add(item / KINDS, value);
                }
            }
            let mut tallies = Vec::new();
            sums[LINE as usize].drain_into(first.lines, &mut counts.lines);
            sums[OUTCOME as usize].drain_into(first.outcomes, &mut counts.outcomes);
            sums[TALLY as usize].drain_into(0, &mut tallies);
            sums[STRETCH as usize].drain_into(0, stretches);
            tallies
        })
    }

    fn items_of(&self, counter: usize) -> &[u32] {
        let start = counter.checked_sub(1).map_or(0, |last| self.ends[last]);
        &self.items[start as usize..self.ends[counter] as usize]
    }

    /// A counter for each of so many stretches, or a number past the last for one that has none.
    pub(super) fn counters_of_stretches(&self, stretches: u32) -> Vec<u32> {
        let mut counters = vec![u32::MAX; stretches as usize];
        for counter in 0..self.counters() {
            let own = self
                .items_of(counter)
                .iter()
                .filter(|item| *item % KINDS == STRETCH);
            own.for_each(|item| counters[(item / KINDS) as usize] = counter as u32);
        }
        counters
    }
}

#[derive(Default)]
pub(super) struct Counters {
    pub meanings: Meanings,
    pub branches: Vec<BranchEntry>,
    pub lines: Vec<LineEntry>,
    line_numbers: FxHashMap<Location, u32>,
    outcomes: u32,
    /// For the function that is being copied: the first outcome of each branch, and the line of
    /// each instruction.
    first_outcomes: FxHashMap<FileAddress, u32>,
    instruction_lines: Vec<Option<u32>>,
    /// Whether a jump may lead to each of its instructions.
    is_joined: Vec<bool>,
    /// Where inlined copies begin, sorted, each with the tally of its function.
    inlined: Vec<(FileAddress, u32)>,
    /// The forks that yield a value, each with the tally of its way 0.
    values: FxHashMap<FileAddress, (ForkKind, u32)>,
    /// For each function, where its stretches begin, and the number of the first.
    ways: Vec<(Vec<Way>, u32)>,
    /// The stretches of the function that is being copied.
    stretches: FxHashMap<Way, u32>,
}

impl Counters {
    pub(super) fn new(
        outline: &Outline,
        mut inlined: InlinedEntries,
        ways: Vec<(Vec<Way>, u32)>,
    ) -> Self {
        (inlined.iter_mut()).for_each(|(_, of)| *of = outline.inlined_tally(*of));
        let values = outline.value_tallies();
        Self {
            inlined,
            ways,
            values: (values.map(|(fork, tally)| (fork.address, (fork.kind, tally)))).collect(),
            ..Self::default()
        }
    }

    /// If a fork that yields a value is at `address`: its kind, and the first of two new counters.
    /// That one is for way 1, so that the truth of the value can be added to its number.
    pub(super) fn add_value(&mut self, address: FileAddress) -> Option<(ForkKind, u32)> {
        let &(kind, tally) = self.values.get(&address)?;
        for way in [1, 0] {
            self.meanings.items.push((tally + way) * KINDS + TALLY);
            self.add_stretch(Way::Value(address, way));
            self.meanings.ends.push(self.meanings.items.len() as u32);
        }
        Some((kind, self.meanings.ends.len() as u32 - 2))
    }

    /// A new counter, unless it would stand for nothing.
    pub(super) fn add(&mut self, site: Site, what: Counted) -> Option<u32> {
        let start = self.meanings.items.len();
        let (from, way) = match what {
            Counted::Entry => {
                self.begin_function(site);
                self.meanings.items.push(site.function.0 * KINDS + TALLY);
                (None, Way::Entry)
            }
            Counted::Outcome(branch, outcome) => {
                self.meanings
                    .items
                    .push((self.first_outcomes[&branch] + outcome as u32) * KINDS + OUTCOME);
                (Some(branch), Way::Outcome(branch, outcome))
            }
            Counted::Arrival(call) => (call, Way::Arrival(site.next)),
        };
        self.add_stretch(way);
        let items = self.items_from(site.code, from, site.next);
        self.meanings.items.extend(items);
        (self.meanings.items.len() > start).then(|| {
            self.meanings.ends.push(self.meanings.items.len() as u32);
            self.meanings.ends.len() as u32 - 1
        })
    }

    fn add_stretch(&mut self, way: Way) {
        let stretch = self.stretches.get(&way);
        self.meanings
            .items
            .extend(stretch.map(|it| it * KINDS + STRETCH));
    }

    fn begin_function(&mut self, site: Site) {
        let (ways, first) = self
            .ways
            .get_mut(site.function.index())
            .map(std::mem::take)
            .unwrap_or_default();
        self.stretches = ways.into_iter().zip(first..).collect();
        self.first_outcomes.clear();
        for branch in &site.code.branches {
            self.first_outcomes.insert(branch.address, self.outcomes);
            self.outcomes += branch.targets.len() as u32;
            self.branches
                .push(branch_entry(site.binary, site.function, branch));
        }
        let locations = site
            .code
            .instructions
            .iter()
            .map(|i| site.binary.location(FileAddress(i.ip())));
        self.instruction_lines = locations
            .map(|at| at.map(|at| self.line_number(at)))
            .collect();
        self.is_joined = joins(site.code);
    }

    fn line_number(&mut self, at: Location) -> u32 {
        *self.line_numbers.entry(at).or_insert_with(|| {
            self.lines.push(LineEntry {
                file: at.file,
                line: at.line,
            });
            self.lines.len() as u32 - 1
        })
    }

    /// The lines that have surely just run when control leaves the instruction `last`. The code
    /// of a statement that spans lines goes back and forth among them, and enters each just once.
    fn lines_of_block(&self, code: &Code, last: usize) -> Vec<u32> {
        let starts_block = |&index: &usize| {
            self.is_joined[index]
                || code.instructions[index - 1].flow_control() != FlowControl::Next
        };
        let first = (1..=last).rev().find(starts_block).unwrap_or(0);
        let mut lines: Vec<_> = self.instruction_lines[first..=last]
            .iter()
            .flatten()
            .copied()
            .collect();
        lines.sort_unstable();
        lines.dedup();
        lines
    }

    /// The lines and inlined copies that control enters from `start` to the next branch, call or
    /// exit.
    fn items_from(&self, code: &Code, from: Option<FileAddress>, start: FileAddress) -> Vec<u32> {
        let (mut lines, mut copies) = (Vec::new(), Vec::new());
        let mut jumps = Vec::new();
        let mut previous = from.and_then(|from| code.index_of(from));
        let mut current = previous.map_or(Vec::new(), |last| self.lines_of_block(code, last));
        let mut next = code.index_of(start);
        while let Some(index) = next {
            if previous >= Some(index) {
                current.clear();
            }
            lines.extend(
                self.instruction_lines[index].filter(|line| current.binary_search(line).is_err()),
            );
            previous = Some(index);
            let instruction = &code.instructions[index];
            let first = self
                .inlined
                .partition_point(|(at, _)| at.0 < instruction.ip());
            let entered = self.inlined[first..].iter();
            copies.extend(entered.take_while(|(at, _)| at.0 == instruction.ip()));
            next = match (instruction.flow_control(), Code::direct_target(instruction)) {
                (FlowControl::UnconditionalBranch, Some(target)) if !jumps.contains(&index) => {
                    jumps.push(index);
                    code.index_of(target)
                }
                (FlowControl::Next | FlowControl::Interrupt, _) | (FlowControl::Call, None) => {
                    code.following(index)
                }
                _ => None,
            };
        }
        lines.sort_unstable();
        lines.dedup();
        let copies = copies
            .iter()
            .map(|(_, tally): &(FileAddress, u32)| tally * KINDS + TALLY);
        (lines.iter().map(|line| line * KINDS + LINE))
            .chain(copies)
            .collect()
    }
}

fn joins(code: &Code) -> Vec<bool> {
    let direct = code.instructions.iter().filter_map(Code::direct_target);
    let tables = code.branches.iter().flat_map(|branch| &branch.targets);
    let indirect = tables.chain(&code.labels).chain(&code.landing_pads);
    let mut is_joined = vec![false; code.instructions.len()];
    for index in direct
        .chain(indirect.copied())
        .filter_map(|at| code.index_of(at))
    {
        is_joined[index] = true;
    }
    is_joined
}
