//! `--format folded`: each distinct stack on a line, as `main;read;fill 12`.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use pathlode_tracer::format::{ListedRun, Task};
use pathlode_tracer::wording::one_line;
use rustc_hash::FxHashMap;

use crate::functions::{Functions, slot};
use crate::playback::{Step, View};
use crate::remark::{Listener, Remark};

/// Every line repeats its whole stack, so the output grows with the square of the depth.
const DEFAULT_LEVELS: usize = 1000;

/// The empty stack.
const ROOT: usize = 0;

pub(super) struct Folded<'a, W> {
    out: W,
    tell: Listener<'a>,
    timed: bool,
    levels: usize,
    was_cut: bool,
    stacks: Vec<Stack>,
    /// The stack that a stack and the name of one more frame make.
    extensions: FxHashMap<(usize, u32), usize>,
    /// For each function, the first one with its name. Lines show only names.
    namesakes: Vec<Option<u32>>,
    by_name: FxHashMap<String, u32>,
}

#[derive(Default)]
struct Stack {
    parent: usize,
    function: u32,
    /// Nanoseconds spent in its innermost frame, or else how often that was entered.
    weight: u64,
}

/// Where one task is.
#[derive(Default)]
pub(super) struct Cursor {
    stack: usize,
    time: u64,
}

impl<'a, W: Write> Folded<'a, W> {
    pub(super) fn new(
        out: W,
        timed: bool,
        depth: Option<NonZeroUsize>,
        tell: Listener<'a>,
    ) -> Self {
        Self {
            out,
            tell,
            timed,
            levels: depth.map_or(DEFAULT_LEVELS, usize::from),
            was_cut: false,
            stacks: vec![Stack::default()],
            extensions: FxHashMap::default(),
            namesakes: Vec::new(),
            by_name: FxHashMap::default(),
        }
    }

    fn extend(&mut self, parent: usize, function: u32, functions: &Functions) -> usize {
        let function = *slot(&mut self.namesakes, function).get_or_insert_with(|| {
            let name = frame_name(function, functions);
            *self.by_name.entry(name).or_insert(function)
        });
        *self
            .extensions
            .entry((parent, function))
            .or_insert_with(|| {
                self.stacks.push(Stack {
                    parent,
                    function,
                    weight: 0,
                });
                self.stacks.len() - 1
            })
    }

    fn add_weight(&mut self, stack: usize, weight: u64) {
        let sum = &mut self.stacks[stack].weight;
        *sum = sum.saturating_add(weight);
    }

    /// Depth first, with callees in name order.
    fn write_stacks(&mut self, functions: &Functions) -> io::Result<()> {
        let mut callees = vec![Vec::new(); self.stacks.len()];
        for (index, stack) in self.stacks.iter().enumerate().skip(1) {
            callees[stack.parent].push(index);
        }
        let mut line = String::new();
        let mut pending = vec![(ROOT, 0)];
        while let Some((index, prefix)) = pending.pop() {
            let stack = &self.stacks[index];
            if index != ROOT {
                line.truncate(prefix);
                line += &frame_name(stack.function, functions);
                if stack.weight > 0 {
                    writeln!(self.out, "{line} {}", stack.weight)?;
                }
                line.push(';');
            }
            callees[index].sort_by_key(|&c| &functions.entry(self.stacks[c].function).name);
            pending.extend(callees[index].iter().rev().map(|&c| (c, line.len())));
        }
        Ok(())
    }
}

/// The format has no quoting, and Rust's array types hold its separator.
fn frame_name(function: u32, functions: &Functions) -> String {
    one_line(&functions.entry(function).name).replace(';', ":")
}

impl<W: Write> View for Folded<'_, W> {
    type TaskState = Cursor;

    fn start_task(&mut self, _: &ListedRun, _: Task) -> io::Result<Cursor> {
        Ok(Cursor::default())
    }

    fn step(&mut self, cursor: &mut Cursor, step: Step, functions: &Functions) -> io::Result<()> {
        if let Some(now) = step.time.filter(|_| self.timed) {
            self.add_weight(cursor.stack, now - cursor.time);
            cursor.time = now;
        }
        if step.depth >= self.levels {
            self.was_cut = true;
        } else if step.is_entry {
            cursor.stack = self.extend(cursor.stack, step.function, functions);
        } else {
            cursor.stack = self.stacks[cursor.stack].parent;
        }
        self.add_weight(cursor.stack, u64::from(step.is_entry && !self.timed));
        Ok(())
    }

    fn finish(mut self, functions: &Functions) -> io::Result<()> {
        if self.was_cut {
            (self.tell)(Remark::Warning(format!(
                "stacks stop at {DEFAULT_LEVELS} frames, and deeper calls count toward the last; \
                 --depth sets another limit"
            )));
        }
        self.write_stacks(functions)
    }
}
