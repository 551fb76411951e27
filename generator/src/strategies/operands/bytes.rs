//! The strategy that looks at what an input's run compared, and changes just the bytes that matter.

use std::sync::Arc;

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rustc_hash::{FxHashMap, FxHashSet};

use super::gradients;
use super::input_to_state::{InBuffers, InputToState, offsets};
use crate::feedback::{Compared, Detail, Feedback, Operands};
use crate::goals::StrategyName;
use crate::model::{ComparisonId, OutcomeId};
use crate::search::{Entry, Search, Step, Strategy, Subject};
use crate::subjects::bytes::buffer::{Buffer, Buffered, occurrences};
use crate::subjects::bytes::checksums::{ChecksumField, run_repaired};
use crate::subjects::bytes::{Bytewise, checksums};
use crate::{Random, Result};

/// What the candidates of one step may cost, in ordinary runs.
const STEP_COST: u64 = 1024;
/// How many executions of one comparison in a run are used.
const INSTANCES: usize = 8;
/// After so many candidates for a comparison, it is taken up only half of the time, and so on.
const PATIENCE: u32 = 256;
/// The same for one that has gone every way, where only a new count or a new context can be won.
const PATIENCE_WHEN_SETTLED: u32 = 8;
/// Up to so many words, a comparison is always taken up for one that it has not asked for before.
const WORDS: usize = 128;
/// How many blind mutants of an input with checksums are repaired and run in one step.
const REPAIRED_MUTANTS: usize = 96;

type Parent<S> = Arc<Entry<<S as Subject>::Input>>;

/// How closely an input is looked at. Each way includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Look {
    Replacements,
    Checksums,
    /// Its bytes are changed in turn, which costs a run for each.
    Gradients,
}

/// Input-to-state replacement and byte gradients, with checksums repaired meanwhile.
pub(crate) struct OperandSearch<S: Bytewise> {
    random: Random,
    /// Whether it does nothing but solve linear approximations.
    is_linear: bool,
    /// The entries of the corpus that wait their turn, and how many have been seen.
    waiting: Vec<Parent<S>>,
    seen: usize,
    /// The closest look that each entry has had, by its execution.
    looked: FxHashMap<u64, Look>,
    /// How often an entry has been looked at for each outcome.
    attempts: FxHashMap<OutcomeId, u32>,
    candidates_for: Vec<u32>,
    words: FxHashMap<ComparisonId, FxHashSet<Vec<u8>>>,
    with_checksums: Vec<(Parent<S>, Vec<ChecksumField>)>,
}

impl<S: Bytewise> OperandSearch<S> {
    pub(crate) fn new(search: &Search<S>) -> Self {
        Self {
            random: search.stream("operands"),
            is_linear: false,
            waiting: Vec::new(),
            seen: 0,
            looked: FxHashMap::default(),
            attempts: FxHashMap::default(),
            candidates_for: vec![0; search.model.comparisons().len()],
            words: FxHashMap::default(),
            with_checksums: Vec::new(),
        }
    }

    /// Only the part that solves linear approximations.
    pub(crate) fn linear(search: &Search<S>) -> Self {
        Self {
            is_linear: true,
            ..Self::new(search)
        }
    }

    /// The input closest to the outcome that has had fewest attempts, unless it has had that look.
    /// Outcomes that stand before changed code come first.
    fn next_closest(&mut self, search: &Search<S>) -> Option<(u32, OutcomeId, Parent<S>, Look)> {
        let blocked = search.model.outcomes().filter_map(|outcome| {
            let entry = &search.archive.closest(outcome)?.entry;
            let moves = search
                .archive
                .has_moved(search.model.branch_of(outcome).comparison?);
            // A comparison behind a checksum cannot move until that is repaired.
            let look = if moves || self.is_linear {
                Look::Gradients
            } else {
                Look::Checksums
            };
            let attempts = self.attempts.get(&outcome).copied().unwrap_or(0);
            (self.looked.get(&entry.execution) < Some(&look))
                .then_some((attempts, outcome, entry, look))
        });
        let (attempts, outcome, entry, look) =
            blocked.min_by_key(|(attempts, outcome, entry, _)| {
                (!search.way.contains(outcome), *attempts, entry.size)
            })?;
        Some((attempts, outcome, entry.clone(), look))
    }

    fn next_entry(&mut self, search: &Search<S>) -> Option<(Parent<S>, Look)> {
        if !self.is_linear {
            self.waiting
                .extend_from_slice(&search.archive.corpus()[self.seen..]);
            self.seen = search.archive.corpus().len();
        }
        if let Some((attempts, outcome, entry, look)) = self.next_closest(search)
            && (self.waiting.is_empty() || self.random.random_ratio(1, 2 + 8 * attempts.min(1000)))
        {
            self.attempts.insert(outcome, attempts + 1);
            self.looked.insert(entry.execution, look);
            return Some((entry, look));
        }
        let rarity = |entry: &Parent<S>| {
            let rarest = entry
                .feedback
                .counts
                .iter()
                .map(|&(outcome, _)| search.archive.runs_taking(outcome))
                .min();
            rarest
                .unwrap_or(0)
                .saturating_mul(search.subject.cost(&entry.feedback))
        };
        let latest = self.waiting.len().saturating_sub(16)..self.waiting.len();
        let best = latest.min_by_key(|&index| rarity(&self.waiting[index]))?;
        Some((self.waiting.remove(best), Look::Replacements))
    }

    /// Whether a comparison gets more candidates: the more it has had, the less often.
    fn takes_up(&mut self, search: &Search<S>, comparison: ComparisonId) -> bool {
        let is_open = search.archive.is_unsettled(&search.model, comparison);
        let patience = if is_open && search.archive.has_moved(comparison) {
            PATIENCE
        } else {
            PATIENCE_WHEN_SETTLED
        };
        self.random.random_ratio(
            patience,
            patience.saturating_add(self.candidates_for[comparison.index()]),
        )
    }

    /// Whether a piece of the input is compared with a new word. In a table of names, each can lead to
    /// other code, long after the one comparison has gone every way.
    fn asks_for_new_word(
        &mut self,
        executions: &[&Compared],
        is_input: impl Fn(&[u8]) -> bool,
    ) -> bool {
        let mut has_new = false;
        for compared in executions.iter().take(8 * INSTANCES) {
            let Operands::Bytes(bytes) = &compared.operands else {
                break;
            };
            let known = self.words.entry(compared.comparison).or_default();
            for (seen, wanted) in [(&bytes.left, &bytes.right), (&bytes.right, &bytes.left)] {
                if known.len() < WORDS
                    && !known.contains(wanted)
                    && !is_input(wanted)
                    && is_input(seen)
                {
                    has_new |= known.insert(wanted.clone());
                }
            }
        }
        has_new
    }

    fn replacements(
        &mut self,
        search: &Search<S>,
        input: &S::Input,
        base: &Feedback,
        buffers: &[Buffer],
    ) -> Vec<S::Input> {
        let mut compared: Vec<&Compared> = base.compared.iter().collect();
        compared.sort_by_key(|compared| compared.comparison);
        let mut candidates = Vec::new();
        for executions in compared.chunk_by_mut(|a, b| a.comparison == b.comparison) {
            if candidates.len() >= input.max_copies() || search.should_stop() {
                break;
            }
            let id = executions[0].comparison;
            let has_new =
                self.asks_for_new_word(executions, |text| stands_in(input, buffers, text));
            if !self.takes_up(search, id) && !has_new {
                continue;
            }
            executions.shuffle(&mut self.random);
            let mut replacer = InBuffers {
                input,
                buffers,
                random: &mut self.random,
                candidates: Vec::new(),
            };
            let comparison = search.model.comparison(id);
            let offsets = offsets(&search.model, comparison);
            let mut used: Vec<&Operands> = Vec::new();
            for Compared { operands, .. } in executions.iter().copied() {
                // A table of keywords is one comparison with many operands.
                let most = if let Operands::Bytes(_) = operands {
                    8 * INSTANCES
                } else {
                    INSTANCES
                };
                if used.len() < most && !used.contains(&operands) {
                    used.push(operands);
                    replacer.replace_operands(comparison, operands, offsets);
                }
            }
            self.candidates_for[id.index()] += replacer.candidates.len() as u32 + 1;
            candidates.append(&mut replacer.candidates);
        }
        candidates
    }

    fn solutions(
        &mut self,
        search: &mut Search<S>,
        base: (&S::Input, &Feedback),
        buffers: &[Buffer],
        fields: &[ChecksumField],
    ) -> Result<Vec<S::Input>> {
        let (perturbations, mut perturbed) =
            gradients::perturbations(base.0, buffers, &mut self.random);
        perturbed.truncate((4 * STEP_COST / search.subject.cost(base.1)) as usize);
        let runs = run_repaired(search, &mut perturbed, fields, Detail::OPERANDS)?;
        let ids = (0..search.model.comparisons().len()).map(ComparisonId::at);
        let wanted: Vec<bool> = ids
            .map(|id| search.archive.is_unsettled(&search.model, id))
            .collect();
        Ok(gradients::solve(
            &search.model,
            base,
            (&perturbations, &runs),
            &wanted,
            || search.should_stop(),
        ))
    }

    fn examine(&mut self, search: &mut Search<S>, entry: &Parent<S>, look: Look) -> Result<()> {
        let input = &entry.input;
        let Some(base) = search
            .run_with(std::slice::from_ref(input), Detail::OPERANDS)?
            .pop()
        else {
            return Ok(());
        };
        let buffers = search.subject.buffers(input);
        learn_tokens(search, input, &base, &buffers);
        let fields = if look >= Look::Checksums {
            checksums::find(search, input, &base)?
        } else {
            Vec::new()
        };
        let mut batches = Vec::new();
        if look == Look::Gradients {
            batches.push(self.solutions(search, (input, &base), &buffers, &fields)?);
        }
        if !self.is_linear {
            batches.push(self.replacements(search, input, &base, &buffers));
        }
        for mut candidates in batches {
            candidates.shuffle(&mut self.random);
            candidates.truncate((STEP_COST / search.subject.cost(&entry.feedback)).max(8) as usize);
            let mut distinct = FxHashSet::default();
            candidates.retain(|candidate| distinct.insert(candidate.fingerprint()));
            run_repaired(search, &mut candidates, &fields, Detail::COUNTS)?;
        }
        if !fields.is_empty() && !self.is_linear {
            self.with_checksums.push((entry.clone(), fields));
        }
        Ok(())
    }

    /// Mutates an input blindly, as the GA would if its checksums did not stop it.
    fn mutate_and_repair(&mut self, search: &mut Search<S>) -> Result<()> {
        let recent = &self.with_checksums[self.with_checksums.len().saturating_sub(32)..];
        let Some((entry, fields)) = recent.choose(&mut self.random) else {
            return Ok(());
        };
        let count = REPAIRED_MUTANTS / search.subject.cost(&entry.feedback) as usize;
        let mut mutants = vec![entry.input.clone(); count.max(1)];
        mutants
            .iter_mut()
            .for_each(|mutant| search.subject.mutate(mutant, &mut self.random));
        run_repaired(search, &mut mutants, fields, Detail::COUNTS).map(drop)
    }
}

fn stands_in(input: &impl Buffered, buffers: &[Buffer], text: &[u8]) -> bool {
    (buffers.iter()).any(|buffer| occurrences(buffer.of(input), text).next().is_some())
}

/// What the program compares with a piece of the input is likely to be a keyword.
fn learn_tokens<S: Bytewise>(
    search: &mut Search<S>,
    input: &S::Input,
    run: &Feedback,
    buffers: &[Buffer],
) {
    let is_input = |text: &[u8]| stands_in(input, buffers, text);
    let texts = run
        .compared
        .iter()
        .filter_map(|compared| match &compared.operands {
            Operands::Bytes(bytes) => Some(bytes),
            _ => None,
        });
    for bytes in texts.take(512) {
        for token in [&bytes.left, &bytes.right] {
            let is_used = || is_input(&bytes.left) || is_input(&bytes.right);
            search.subject.dictionary().learn_keyword(token, is_used);
        }
    }
}

impl<S: Bytewise> Strategy<S> for OperandSearch<S> {
    fn name(&self) -> StrategyName {
        if self.is_linear {
            StrategyName::Linear
        } else {
            StrategyName::Operands
        }
    }

    fn step(&mut self, search: &mut Search<S>) -> Result<Step> {
        let active = search.active();
        if active.is_empty() {
            return Ok(Step::Idle);
        }
        let prefers_mutants = !self.with_checksums.is_empty() && self.random.random_ratio(1, 4);
        match (!prefers_mutants)
            .then(|| self.next_entry(search))
            .flatten()
        {
            Some((entry, look)) => self.examine(search, &entry, look)?,
            None if self.with_checksums.is_empty() => return Ok(Step::Idle),
            None => self.mutate_and_repair(search)?,
        }
        // A step is a small part of a generation, and is about one input, so it counts only alone.
        Ok(Step::scored(if self.is_linear {
            active
        } else {
            Vec::new()
        }))
    }

    fn share(&self) -> f64 {
        0.5
    }
}
