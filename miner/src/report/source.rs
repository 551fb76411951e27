//! Marks each function and outcome in the source with the kept runs that cover it.

use std::collections::BTreeMap;
use std::io;

use pathlode_binary::address::FileAddress;
use pathlode_coverage::view::{Mark, RunSets, SourceView, Standing, Test, Tone};
use pathlode_source::{Sense, bare_name};

use crate::model::{Catalogue, Function, Outcome, Place, Point, Ranks, Run};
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

impl Holders {
    fn add(&mut self, copy: Self) {
        self.kept.extend(copy.kept);
        self.is_reached |= copy.is_reached;
    }

    fn mark(mut self, sets: &mut RunSets) -> Mark {
        self.kept.sort_unstable();
        self.kept.dedup();
        Mark {
            standing: match self.kept.len() {
                0 if self.is_reached => LOST,
                0 => NEVER,
                1 => SOLE,
                _ => SHARED,
            },
            runs: Some(sets.of(&self.kept)),
            ..Mark::default()
        }
    }
}

/// A place, a column and a text. A jump without senses is not known to be a copy, so it also has
/// its address.
type ConditionKey<'a> = (&'a Place, u32, &'a str, Option<FileAddress>);

/// An outcome is known by its sense, or else by its number.
type Way<'a> = Result<&'a Sense, u32>;

/// The functions and conditions of the source, each with all its copies.
#[derive(Default)]
struct Joined<'a> {
    functions: BTreeMap<(&'a Place, String), Holders>,
    conditions: BTreeMap<ConditionKey<'a>, Vec<(Way<'a>, Holders)>>,
}

impl<'a> Joined<'a> {
    fn add_function(&mut self, function: &'a Function, holders: Holders) {
        // Rust's `<T as Trait>::name` has no bare name.
        let bare = Some(bare_name(&function.name));
        let bare = bare.filter(|name| !name.is_empty() && !name.starts_with(':'));
        let name = bare.unwrap_or_else(|| function.name.clone());
        let key = (&function.place, name);
        self.functions.entry(key).or_default().add(holders);
    }

    fn add_outcome(&mut self, outcome: &'a Outcome, holders: Holders) {
        let address = outcome.sense.is_none().then_some(outcome.address);
        let key = (&outcome.place, outcome.column, &*outcome.condition, address);
        let outcomes = self.conditions.entry(key).or_default();
        let way = outcome.sense.as_ref().ok_or(outcome.way);
        match outcomes.iter_mut().find(|(known, _)| *known == way) {
            Some((_, known)) => known.add(holders),
            None => outcomes.push((way, holders)),
        }
    }
}

/// The HTML of the view, or nothing if the runs name no source.
pub(super) fn render(reduction: &Reduction) -> io::Result<String> {
    let Joined {
        functions,
        conditions,
    } = join(reduction);
    let mut view = SourceView {
        standings: STANDINGS,
        run_noun: "kept run",
        ..SourceView::default()
    };
    for ((place, name), holders) in functions.into_iter().filter(|(key, _)| key.0.line > 0) {
        let mark = holders.mark(&mut view.run_sets);
        view.file(&place.file).add_function(place.line, &name, mark);
    }
    let conditions = conditions.into_iter().filter(|(key, _)| key.0.line > 0);
    for ((place, column, text, _), outcomes) in conditions {
        let marks = outcomes.into_iter();
        let marks = Vec::from_iter(marks.map(|(way, it)| (way.ok(), it.mark(&mut view.run_sets))));
        (view.file(&place.file)).add_condition((place.line, column), text, marks.into_iter());
    }
    if view.files.is_empty() {
        return Ok(String::new());
    }
    for (path, file) in &mut view.files {
        file.state = reduction.model.catalogue.states.get(&**path).copied();
    }
    view.tests = reduction.kept().map(test).collect();
    view.render()
}

fn join(reduction: &Reduction) -> Joined<'_> {
    let (model, mut joined) = (&reduction.model, Joined::default());
    let Catalogue {
        functions,
        outcomes,
        points,
        ..
    } = &model.catalogue;
    let ranks = (functions.len(), &model.function_ranks);
    let all = holders(reduction, ranks, |run| run.functions.iter().collect());
    for (function, holders) in functions.iter().zip(all) {
        joined.add_function(function, holders);
    }
    let ranks = (outcomes.len(), &model.outcome_ranks);
    let all = holders(reduction, ranks, |run| run.outcomes().collect());
    for (outcome, holders) in outcomes.iter().zip(all) {
        joined.add_outcome(outcome, holders);
    }
    let ranks = (points.len(), &model.point_ranks);
    let all = holders(reduction, ranks, |run| run.points.iter().collect());
    for (point, holders) in points.iter().zip(all) {
        match point {
            Point::InlinedCall(function) => joined.add_function(function, holders),
            Point::Value(outcome) => joined.add_outcome(outcome, holders),
            Point::Line(_) => {}
        }
    }
    joined.conditions.retain(|_, _| model.has_branches());
    joined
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
    match run.source.recorded() {
        Some(recorded) => Test::of_run(
            run.name(),
            recorded,
            run.source.origin.as_deref(),
            &run.source.path,
        ),
        None => Test {
            name: run.name().to_owned(),
            ..Test::default()
        },
    }
}
