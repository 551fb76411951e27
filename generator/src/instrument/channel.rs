//! Our side of the probes' log: says what to record, and turns the records into feedback.

use std::os::fd::RawFd;

use pathlode_mutation::switches::{Panel, Setting};
use pathlode_tracer::process::Tracee;

use super::NoveltyFilter;
use super::harness::shadow::FLOW_RECORD;
use super::harness::{put_words, quad, word};
use super::layout::*;
use crate::feedback::{Compared, ComparedBytes, Decision, Detail, End, Feedback, Marks, Operands};
use crate::model::{ComparisonId, ComparisonKind, Model, OutcomeId};
use crate::sys::SharedMemory;
use crate::{Error, Result};

/// A run that takes one outcome more often than this is cut off, unless another limit is set.
const DEFAULT_LOOP_LIMIT: u32 = 1 << 24;
/// With operands but no decisions, how many executions of one comparison are logged.
const OPERAND_RECORDS: u32 = 256;
/// Without operands, how many executions of one call are logged. The probes cannot tell which is
/// closest, and a table of keywords is compared in a loop.
const CALL_SAMPLES: u32 = 16;

/// The log that one process writes to.
pub(crate) struct Channel {
    memory: SharedMemory,
    layout: Layout,
    watched: Vec<u8>,
    detail: Detail,
    count_start: u32,
    /// For each site, where it last stood in the feedback being read; checked before each use.
    positions: Vec<u32>,
}

impl Channel {
    /// It starts reset, with every comparison watched.
    pub(crate) fn new(model: &Model) -> Result<Self> {
        let layout = Layout::of(model);
        let mut channel = Self {
            memory: SharedMemory::new(layout.size())
                .map_err(Error::system("share memory with the subject"))?,
            layout,
            watched: vec![1; model.comparisons().len()],
            detail: Detail::COUNTS,
            count_start: 0,
            positions: vec![0; layout.sites as usize],
        };
        channel.limit_loops(DEFAULT_LOOP_LIMIT);
        channel.reset(Detail::COUNTS);
        Ok(channel)
    }

    /// The descriptor that the subject must inherit.
    pub(crate) fn descriptor(&self) -> RawFd {
        self.memory.descriptor()
    }

    /// Maps it into a process that has inherited [`Self::descriptor`], and closes that there.
    pub(crate) fn map_into(&self, tracee: &mut Tracee) -> std::io::Result<()> {
        let (descriptor, size) = (self.descriptor() as u64, self.layout.size() as u64);
        let protection = (libc::PROT_READ | libc::PROT_WRITE) as u64;
        let flags = (libc::MAP_SHARED | libc::MAP_FIXED_NOREPLACE) as u64;
        tracee.syscall(
            libc::SYS_mmap,
            &[BASE.into(), size, protection, flags, descriptor, 0],
        )?;
        tracee.syscall(libc::SYS_close, &[descriptor]).map(drop)
    }

    /// Chooses the comparisons whose operands are logged, from the next reset on.
    pub(crate) fn watch(&mut self, comparisons: &[bool]) {
        self.watched = comparisons.iter().map(|&watched| watched.into()).collect();
    }

    /// From the next reset on, a run that takes one outcome more than `times` times dies of SIGILL
    /// and is read as [`End::Hung`]. Unlike a time limit, this is quick and the same on any machine.
    pub(crate) fn limit_loops(&mut self, times: u32) {
        self.count_start = (i32::MAX as u32).saturating_sub(times);
    }

    /// Empties the log, and undoes whatever a subject has done to the rest of the channel.
    pub(crate) fn reset(&mut self, detail: Detail) {
        self.detail = detail;
        let Layout { slots, log, .. } = self.layout;
        let records = match (detail.operands, detail.decisions) {
            (false, _) => 1,
            (true, false) => OPERAND_RECORDS,
            (true, true) => u32::MAX,
        };
        let bytes = self.memory.bytes_mut();
        let fields = [
            (CURSOR, log),
            (RUN_START, log),
            (FLOOR, log),
            (LIMIT, log),
            (ORDERED, if detail.decisions { u32::MAX } else { 0 }),
            (NUMBER_RECORDS, records),
            (CALL_RECORDS, records.max(CALL_SAMPLES)),
            (COUNT_START, self.count_start),
        ];
        put_words(bytes, &fields.map(|(at, value)| (offset(at), value)));
        let watch = &mut bytes[offset(WATCH)..][..self.watched.len()];
        if detail.operands {
            watch.fill(1);
        } else {
            watch.copy_from_slice(&self.watched);
        }
        bytes[offset(slots)..offset(log)].fill(0);
        self.panel()
            .into_iter()
            .for_each(|it| it.set(detail.mutation));
    }

    fn panel(&self) -> Option<Panel<'_>> {
        let layout = self.layout.panel?;
        Some(Panel {
            layout,
            words: &self.memory.words()[offset(layout.address) / 8..],
        })
    }

    /// Does from outside, for a subject that is stopped, what its `begin_run` does after a reset.
    pub(crate) fn begin_run(&mut self) {
        let log = self.layout.log;
        let floor = if self.detail.decisions { u32::MAX } else { log };
        let bytes = self.memory.bytes_mut();
        let fields = [
            (log, 0),
            (log + 4, 0),
            (CURSOR, log + COUNT_RECORD),
            (LIMIT, log + RUN_BYTES),
            (FLOOR, floor),
        ];
        put_words(bytes, &fields.map(|(at, value)| (offset(at), value)));
    }

    /// The feedback of each run begun since the reset, also of one that did not finish. The caller
    /// knows how they ended, except that one that was cut short is marked as hung or reported.
    pub(crate) fn read(&mut self, model: &Model) -> Vec<Feedback> {
        self.read_novel(model, |_| None)
    }

    /// The same, but a run's feedback is empty if it is no news to the novelty filter given for its position.
    pub(crate) fn read_novel<'s>(
        &mut self,
        model: &Model,
        novelty: impl Fn(usize) -> Option<&'s NoveltyFilter>,
    ) -> Vec<Feedback> {
        let mut runs = self.read_log(model, novelty);
        if let Some((last, panel)) = runs
            .last_mut()
            .zip(self.panel())
            .filter(|_| self.detail.mutation == Setting::Observe)
        {
            last.mutants = Some(Box::new(Marks {
                reached: panel.reached(),
                infected: panel.infected(),
                killed: Vec::new(),
            }));
        }
        runs
    }

    fn read_log<'s>(
        &mut self,
        model: &Model,
        novelty: impl Fn(usize) -> Option<&'s NoveltyFilter>,
    ) -> Vec<Feedback> {
        let bytes = self.memory.bytes();
        let cursor = offset(word(bytes, offset(CURSOR)).max(self.layout.log)).min(bytes.len());
        let mut reader = Reader {
            model,
            layout: self.layout,
            detail: self.detail,
            count_start: self.count_start,
            positions: &mut self.positions,
            rest: &bytes[offset(self.layout.log)..cursor],
        };
        let mut runs: Vec<Feedback> = Vec::new();
        let mut previous = None;
        loop {
            if let Some(length) = novelty(runs.len())
                .and_then(|novelty| novelty.skip(reader.rest, reader.count_start))
            {
                reader.rest = &reader.rest[length..];
                runs.push(Feedback::default());
            } else if let Some(run) = reader.run(previous.map(|previous| &runs[previous])) {
                previous = Some(runs.len());
                runs.push(run);
            } else {
                return runs;
            }
        }
    }
}

fn offset(address: u32) -> usize {
    (address - BASE) as usize
}

struct Reader<'a> {
    model: &'a Model,
    layout: Layout,
    detail: Detail,
    count_start: u32,
    positions: &'a mut [u32],
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    /// Reads the next run, which is likely to need as much room as the `previous` one.
    fn run(&mut self, previous: Option<&Feedback>) -> Option<Feedback> {
        let mut run = Feedback::default();
        // What ran before the first run began, such as constructors, belongs to none.
        while word(self.rest, 0) != 0 {
            self.record(&mut Feedback::default())?;
        }
        let length = self.rest.len();
        match word(self.take(COUNT_RECORD)?, 4) {
            0 => {}
            REPORTED => run.end = End::Reported,
            _ => run.end = End::Hung,
        }
        if let Some(previous) = previous {
            run.counts.reserve(previous.counts.len() + 4);
            run.flows.reserve(previous.flows.len());
            run.decisions.reserve(previous.decisions.len());
            run.compared.reserve(previous.compared.len());
        }
        while word(self.rest, 0) != 0 {
            run.truncated = length - self.rest.len() > RUN_BYTES as usize;
            if self.record(&mut run).is_none() {
                (self.rest, run.truncated) = (&[], true);
            }
        }
        run.truncated |= length - self.rest.len() > RUN_BYTES as usize;
        run.counts.sort_unstable_by_key(|&(outcome, _)| outcome);
        Some(run)
    }

    fn take(&mut self, size: u32) -> Option<&'a [u8]> {
        self.rest.split_off(..size as usize)
    }

    /// None if the log is damaged.
    fn record(&mut self, run: &mut Feedback) -> Option<()> {
        let site = word(self.rest, 0);
        match self.layout.site(self.model, site)? {
            Site::Run => return None,
            Site::Flow => run.flows.push(quad(self.take(FLOW_RECORD)?, 8)),
            Site::Function(function) => {
                self.take(COUNT_RECORD)?;
                run.functions.push(function);
            }
            Site::Outcome(outcome) => {
                let count = word(self.take(COUNT_RECORD)?, 4).wrapping_sub(self.count_start);
                self.outcome(run, outcome, count.max(1));
            }
            Site::Comparison(comparison) => {
                let (operands, stack) = self.operands(comparison)?;
                self.positions[site as usize] = run.compared.len() as u32;
                run.compared.push(Compared {
                    comparison,
                    operands,
                    stack,
                });
            }
        }
        Some(())
    }

    fn outcome(&mut self, run: &mut Feedback, outcome: OutcomeId, count: u32) {
        let position = &mut self.positions[self.layout.outcome(outcome) as usize];
        match run.counts.get_mut(*position as usize) {
            Some((known, total)) if *known == outcome => *total = total.saturating_add(count),
            _ => {
                *position = run.counts.len() as u32;
                run.counts.push((outcome, count));
            }
        }
        if self.detail.decisions && !run.truncated {
            let comparison = self
                .model
                .branch_of(outcome)
                .comparison
                .filter(|_| self.detail.operands);
            let compared = comparison.and_then(|comparison| {
                let position = self.positions[self.layout.comparison(comparison) as usize];
                (run.compared.get(position as usize)?.comparison == comparison).then_some(position)
            });
            run.decisions.push(Decision { outcome, compared });
        }
    }

    fn operands(&mut self, comparison: ComparisonId) -> Option<(Operands, u32)> {
        let kind = self.model.comparison(comparison).kind;
        if let ComparisonKind::Bytes(_) = kind {
            let record = self.take(CALL_RECORD)?;
            let [left, right] = [0, 1].map(|side| {
                let length = word(record, 8 + 4 * side).min(CALL_BYTES) as usize;
                record[16 + side * CALL_BYTES as usize..][..length].to_vec()
            });
            return Some((Operands::Bytes(Box::new(ComparedBytes { left, right })), 0));
        }
        let record = self.take(NUMBER_RECORD)?;
        let (left, right) = (quad(record, 16), quad(record, 24));
        let float = |bits: u64| f64::from(f32::from_bits(bits as u32));
        let operands = match kind {
            ComparisonKind::Float => Operands::Floats(float(left), float(right)),
            ComparisonKind::Double => Operands::Floats(f64::from_bits(left), f64::from_bits(right)),
            _ => Operands::Integers(left, right),
        };
        Some((operands, word(record, 32)))
    }
}
