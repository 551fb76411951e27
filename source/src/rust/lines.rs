//! Counts the lines that ran though no instruction has them: calls of macros, and bare jumps.

use std::collections::BTreeMap;

use pathlode_binary::outline::Origin;
use rustc_hash::FxHashSet;

use super::decisions;
use super::expansions::{self, Macros};
use super::file::File;
use super::items;
use super::view::View;
use crate::map::Counter;
use crate::program::Program;
use crate::text::Text;

/// By line, what the function `number` adds to the counts of `file`, and whether that replaces what
/// the instructions say.
pub(super) fn inferred(
    program: &Program,
    number: u32,
    (parsed, text, file): (&File, &Text, u32),
    macros: &Macros,
) -> Option<BTreeMap<u32, (Vec<Counter>, bool)>> {
    let body = &program.outline?.bodies[number as usize];
    let name = &program.table.functions[number as usize].name;
    let function = items::written(&parsed.parsed, text, body.declared, name)?;
    let view = View::new(&parsed.parsed, text, file, body);
    let forks = (0..)
        .zip(&body.forks)
        .filter(|(_, it)| it.place.file == file && it.copy == 0 && it.origin != Origin::Added);
    let decisions = decisions::read(
        &view,
        &parsed.anchors,
        &Vec::from_iter(forks.map(|it| it.0)),
    );
    let counter =
        |(fork, way): (u32, u32)| Some(program.edge(view.fork(fork).address, way)?.counter);
    let mut lines = BTreeMap::new();
    for (site, outcomes) in &decisions.decided {
        for (arms, ways) in outcomes.iter().filter(|it| it.0.len() == 1) {
            if let Some(jump) = site.arms[arms[0]].target.jump {
                let known = lines
                    .entry(text.position(jump).0)
                    .or_insert((Vec::new(), false));
                known.0.extend(ways.iter().copied().filter_map(counter));
            }
        }
    }
    // A guard's last operand and its `match` have the same ways to an arm.
    for (counters, _) in lines.values_mut() {
        counters.sort_unstable();
        counters.dedup();
    }
    let beginnings = expansions::beginnings(&view, &function.span, macros, &decisions);
    let mut previous = vec![Vec::new(); body.blocks.len()];
    for &block in view.order.iter().filter(|_| !beginnings.is_empty()) {
        let ways = (0..).zip(&view.flow.block(block).next);
        ways.for_each(|(way, &next)| previous[next as usize].push((block, way)));
    }
    let arrivals = |first: u32| {
        let (mut counters, mut pending, mut seen) = (Vec::new(), vec![first], FxHashSet::default());
        while let Some(block) = pending.pop() {
            seen.insert(block).then_some(())?;
            counters.extend((block == 0).then_some(Counter::Tally(number)));
            for &(from, way) in &previous[block as usize] {
                match view.flow.block(from) {
                    it if it.fork.is_none() && it.next.len() == 1 => pending.push(from),
                    it => counters.push(counter((it.fork?, way))?),
                }
            }
        }
        Some(counters)
    };
    for (call, block) in beginnings.into_iter().rev() {
        let line = text.position(call.span.start).0;
        // Other code at the start of the line says better how often that ran.
        let start = text.line_range(line).start;
        let before = view.order.iter().take(view.rank(block) as usize);
        let mut before = before.flat_map(|&it| &view.flow.block(it).places);
        let is_first =
            !before.any(|&it| it.line == line && view.offset(it).is_some_and(|at| at >= start));
        if let Some(counters) = arrivals(block) {
            lines.insert(line, (counters, is_first));
        }
    }
    Some(lines)
}
