//! Marks each function and outcome in the source with the kept runs that cover it.

use std::collections::BTreeMap;
use std::io;

use pathlode_coverage::view::{Exhibit, Mark, SourceView, Standing, Test, Tone};
use pathlode_tracer::suite::join_words;

use crate::model::{Place, Ranks, Run};
use crate::reduction::Reduction;

const SHARED: &str = "shared";
const SOLE: &str = "sole";
const LOST: &str = "lost";
const NEVER: &str = "never";

#[rustfmt::skip]
const STANDINGS: &[Standing] = &[
    Standing { name: SHARED, symbol: '●', tone: Tone::Earlier, meaning: "several kept runs cover it", is_counted: true },
    Standing { name: SOLE, symbol: '◆', tone: Tone::Good, meaning: "only one kept run does", is_counted: true },
    Standing { name: LOST, symbol: '▲', tone: Tone::Bad, meaning: "only dropped runs cover it", is_counted: true },
    Standing { name: NEVER, symbol: '○', tone: Tone::Warn, meaning: "no run covers it", is_counted: true },
];

/// What covers a function or an outcome.
#[derive(Default)]
struct Holders {
    /// Places among the kept runs.
    kept: Vec<u32>,
    is_reached: bool,
}

/// The HTML of the view, or nothing if the runs name no source.
pub(super) fn render(reduction: &Reduction) -> io::Result<String> {
    let model = &reduction.model;
    let catalogue = &model.catalogue;
    let functions = holders(
        reduction,
        (catalogue.functions.len(), &model.function_ranks),
        |run| run.functions.iter().collect(),
    );
    let outcomes = holders(
        reduction,
        (catalogue.outcomes.len(), &model.outcome_ranks),
        |run| run.outcomes().collect(),
    );
    let mut view = SourceView {
        standings: STANDINGS,
        run_noun: "kept run",
        ..SourceView::default()
    };
    let mut marks: BTreeMap<&Place, Vec<(Mark, &Holders)>> = BTreeMap::new();
    for (function, holders) in catalogue.functions.iter().zip(&functions) {
        let mark = Mark {
            condition: Some(function.name.clone()),
            label: "called".to_owned(),
            ..Mark::default()
        };
        marks
            .entry(&function.place)
            .or_default()
            .push((mark, holders));
    }
    for (outcome, holders) in catalogue.outcomes.iter().zip(&outcomes) {
        let mark = Mark {
            label: outcome.label(),
            ..Mark::default()
        };
        let marks = marks.entry(&outcome.place).or_default();
        marks.extend(model.has_branches().then_some((mark, holders)));
    }
    for (place, marks) in marks.into_iter().filter(|(place, _)| place.line > 0) {
        for ((mark, holders), number) in marks.into_iter().zip(1..) {
            let mark = Mark {
                id: format!("{}.{number}", place.line),
                line: place.line,
                standing: match holders.kept.len() {
                    0 if holders.is_reached => LOST,
                    0 => NEVER,
                    1 => SOLE,
                    _ => SHARED,
                },
                runs: Some(view.run_sets.of(&holders.kept)),
                ..mark
            };
            view.file(&place.file).marks.push(mark);
        }
    }
    if view.files.is_empty() {
        return Ok(String::new());
    }
    view.tests = reduction.kept().map(test).collect();
    view.render()
}

/// By id, for `count` things with these `ranks`. `covered` gives the ranks that a run covers.
fn holders(
    reduction: &Reduction,
    (count, ranks): (usize, &Ranks),
    covered: impl Fn(&Run) -> Vec<u32>,
) -> Vec<Holders> {
    let mut all = Vec::from_iter((0..count as u32).map(|id| Holders {
        kept: Vec::new(),
        is_reached: ranks.contains(id),
    }));
    for (run, place) in reduction.kept().zip(0..) {
        for rank in covered(run) {
            all[ranks.id(rank) as usize].kept.push(place);
        }
    }
    all
}

fn test(run: &Run) -> Test {
    let recorded = run.source.recorded();
    let arguments = recorded.map(|run| Exhibit::new("Recorded as", join_words(&run.arguments)));
    let read = format!("trace -r {}", join_words(&[&run.source.path]));
    Test {
        name: run.name().to_owned(),
        inputs: arguments.into_iter().collect(),
        commands: Vec::from_iter(recorded.map(|_| Exhibit::new("Show its calls", read))),
        ..Test::default()
    }
}
