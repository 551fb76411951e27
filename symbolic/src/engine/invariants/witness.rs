//! The shortest way through the graph of abstract states to what a question asks for.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::Question;
use super::graph::{Event, Segment, Spot};
use super::world::World;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stage<'a> {
    Unwritten,
    Written(&'a Spot),
    /// Only the decision is still to come.
    Deciding,
}

struct Step<'a> {
    segment: usize,
    stage: Stage<'a>,
    previous: Option<usize>,
    /// The step that made the innermost call under way.
    call: Option<usize>,
}

/// The segments of a way from the start. It only guides: no proof rests on there being none.
pub(super) fn witness(
    world: &World,
    segments: &[Segment],
    question: Question,
) -> Option<Vec<usize>> {
    let stage = match question.pair {
        None => Stage::Deciding,
        Some((None, _)) => Stage::Written(&Spot::Anywhere),
        Some(_) => Stage::Unwritten,
    };
    let mut steps = vec![Step {
        segment: 0,
        stage,
        previous: None,
        call: None,
    }];
    let (mut waiting, mut seen) = (VecDeque::from([0]), FxHashSet::default());
    while let Some(number) = waiting.pop_front() {
        let Step {
            segment: own,
            stage,
            call,
            ..
        } = steps[number];
        let (segment, mut stages) = (&segments[own], vec![stage]);
        world.charge(1);
        let mut is_found = stage == Stage::Deciding && segment.decision == question.decision;
        for (event, (write, read)) in segment
            .events
            .iter()
            .filter_map(|it| Some((it, question.pair?)))
        {
            match event {
                Event::Read(at, spot) if *at == read => {
                    let sees = |it: &Stage| matches!(it, Stage::Written(written) if spot.may_see(written, &world.regions));
                    if stages.iter().any(sees) {
                        is_found |= question.decision.is_none();
                        stages.push(Stage::Deciding);
                    }
                }
                Event::Write(at, spot) => {
                    stages.retain(
                        |it| !matches!(it, Stage::Written(written) if spot.overwrites(written)),
                    );
                    stages.extend(
                        (Some(*at) == write && stage == Stage::Unwritten)
                            .then_some(Stage::Written(spot)),
                    );
                }
                _ => {}
            }
        }
        if is_found {
            let back = std::iter::successors(Some(number), |&it| steps[it].previous);
            let mut way = Vec::from_iter(back.map(|it| steps[it].segment));
            way.reverse();
            return Some(way);
        }
        let mut ways = Vec::from_iter(segment.next.iter().map(|&next| (next, call)));
        ways.extend(segment.call.as_ref().map(|it| (it.entry, Some(number))));
        if let Some(((_, returns), call)) = segment.exit.as_ref().zip(call) {
            let own = returns.iter().filter(|it| it.0 == steps[call].segment);
            ways.extend(own.map(|it| (it.1, steps[call].call)));
        }
        for (&stage, &(next, call)) in stages
            .iter()
            .flat_map(|it| ways.iter().map(move |way| (it, way)))
        {
            let is_too_late =
                stage == Stage::Deciding && question.pair.is_some() && segments[next].is_join;
            let caller = call.map(|it| (steps[it].segment, steps[it].stage));
            if !is_too_late && seen.insert((next, stage, caller)) {
                waiting.push_back(steps.len());
                steps.push(Step {
                    segment: next,
                    stage,
                    previous: Some(number),
                    call,
                });
            }
        }
    }
    None
}
