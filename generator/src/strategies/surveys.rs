//! Watches what a program asks of the system, and gives it that: a stdin, the files that it looks for,
//! values for its variables, and a failure of each of its calls.

use std::collections::VecDeque;
use std::sync::Arc;

use iced_x86::Mnemonic;
use pathlode_binary::address::ProcessAddress;
use pathlode_tracer::format::CallKind;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::goals::StrategyName;
use crate::model::{BlockId, Model};
use crate::search::{Entry, Search, Step, Strategy, Subject};
use crate::subjects::program::{Program, ProgramInput, Survey};
use crate::{Random, Result};

/// What a survey costs, in ordinary runs.
const COST: u64 = 60;
/// Parts of the names of the functions by which a program gets at an input.
#[rustfmt::skip]
const READERS: [&str; 14] = [
    "open", "stat", "access", "env", "read", "getc", "gets", "getline", "getdelim", "scanf", "stream",
    "filebuf", "stdin", "dlsym",
];
/// In how many contexts one call is made to fail. A wrapper of `malloc` has many callers.
const CONTEXTS_A_CALL: usize = 256;

pub(crate) struct Surveys {
    random: Random,
    /// The blocks that may lead to an input, and that no surveyed run has been in.
    doors: FxHashSet<BlockId>,
    /// How many of the finds have been looked at.
    seen: usize,
    /// Those that have been in such a block come first.
    due: VecDeque<Arc<Entry<ProgramInput>>>,
    contexts: FxHashMap<(CallKind, ProcessAddress), FxHashSet<u64>>,
    varies_faults: bool,
}

/// The blocks that call a reader, or a function that does.
fn doors(model: &Model) -> FxHashSet<BlockId> {
    let reads = |&block: &BlockId| {
        let calls = model.instructions(block).iter();
        let calls = calls.filter(|it| matches!(it.mnemonic(), Mnemonic::Call | Mnemonic::Jmp));
        let mut names = calls.filter_map(|it| model.binary().callee_name(it));
        names.any(|name| READERS.iter().any(|part| name.contains(part)))
    };
    let blocks = (0..model.blocks().len()).map(BlockId::at);
    let mut doors = FxHashSet::from_iter(blocks.filter(reads));
    let functions = FxHashSet::from_iter(doors.iter().map(|&it| model.block(it).function));
    doors.extend(functions.into_iter().flat_map(|it| model.callers(it)));
    doors
}

impl Surveys {
    pub(crate) fn new(search: &Search<Program>) -> Self {
        Self {
            random: search.stream("surveys"),
            doors: doors(&search.model),
            seen: 0,
            due: search
                .archive
                .corpus()
                .first()
                .cloned()
                .into_iter()
                .collect(),
            contexts: FxHashMap::default(),
            varies_faults: search.subject.varied().faults,
        }
    }

    fn look_at_finds(&mut self, search: &Search<Program>) {
        for entry in &search.archive.finds()[self.seen..] {
            let blocks = entry.feedback.blocks(&search.model);
            let is_new = blocks.iter().filter(|it| self.doors.remove(it)).count() > 0;
            if self.due.iter().any(|it| it.execution == entry.execution) {
                continue;
            }
            if is_new {
                self.due.push_front(entry.clone());
            } else if self.varies_faults {
                self.due.push_back(entry.clone());
            }
        }
        self.seen = search.archive.finds().len();
    }

    /// `input` with each call failing that has not failed from there before.
    fn with_faults(&mut self, input: &ProgramInput, survey: &Survey) -> Vec<ProgramInput> {
        let mut inputs = Vec::new();
        for &(call, caller, context) in survey.calls.iter().filter(|_| self.varies_faults) {
            let contexts = self.contexts.entry((call.kind, caller)).or_default();
            if contexts.len() < CONTEXTS_A_CALL && contexts.insert(context) {
                inputs.extend(input.with_fault(call));
            }
        }
        inputs
    }
}

impl Strategy<Program> for Surveys {
    fn name(&self) -> StrategyName {
        StrategyName::Survey
    }

    fn step(&mut self, search: &mut Search<Program>) -> Result<Step> {
        self.look_at_finds(search);
        let Some(entry) = self.due.pop_front() else {
            return Ok(Step::Idle);
        };
        let survey = search.subject.survey(&entry.input)?;
        // The program may do nothing new with these until their bytes have been searched.
        for input in search
            .subject
            .follow_leads(&entry.input, &survey, &mut self.random)
        {
            self.due.extend(search.adopt(input)?);
        }
        search.run_all(&self.with_faults(&entry.input, &survey))?;
        Ok(Step::Worked {
            scored: Vec::new(),
            extra_cost: COST + search.subject.cost(&entry.feedback),
        })
    }

    fn share(&self) -> f64 {
        if self.varies_faults { 1.0 } else { 0.2 }
    }
}
