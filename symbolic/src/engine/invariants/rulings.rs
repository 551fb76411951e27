//! Answers all questions from one audited invariant.

use std::collections::BTreeMap;
use std::rc::Rc;

use iced_x86::FlowControl;
use pathlode_binary::address::FileAddress;
use rustc_hash::{FxHashMap, FxHashSet};

use super::flows::Flows;
use super::wording::Wording;
use super::world::World;
use super::{Obstacle, Question, Ruling};
use crate::{Decision, Limit};

/// Whether every way to a branch comes from `read`, with no join and no call in between.
fn leads_straight(world: &World, read: FileAddress, branch: FileAddress) -> Option<bool> {
    let routine = world
        .engine
        .routine(world.engine.binary.function_at(read)?)?;
    let (notes, code) = (&routine.notes, &routine.code);
    let (mut pending, mut reached) = (vec![code.index_of(read)?], FxHashSet::default());
    while let Some(index) = pending.pop() {
        reached.insert(code.instructions[index].ip());
        let flow = code.instructions[index].flow_control();
        if !matches!(flow, FlowControl::Call | FlowControl::IndirectCall) {
            pending.extend(
                notes[index]
                    .successors
                    .iter()
                    .filter(|&&next| !notes[next].is_join),
            );
        }
    }
    let routes = code
        .branches
        .iter()
        .find(|it| it.address == branch)?
        .routes();
    Some(reached.contains(&branch.0) && routes.into_iter().all(|it| reached.contains(&it.jump.0)))
}

/// `hides` says why code that is not followed may do what a question asks for.
pub(super) fn rule(
    wording: &Wording,
    questions: &[Question],
    hides: impl Fn(&Question) -> Option<Limit>,
) -> Result<Vec<Ruling>, Limit> {
    let (world, segments) = (wording.world, &wording.analysis.segments[..]);
    let made = FxHashSet::from_iter(segments.iter().filter_map(|it| it.decision));
    let mut branches = FxHashMap::<_, Vec<usize>>::default();
    for (number, segment) in segments.iter().enumerate() {
        segment
            .branch
            .inspect(|&at| branches.entry(at).or_default().push(number));
    }
    let never = |obstacle, visits: &[usize], read| Ruling::Never {
        obstacle: if visits.is_empty() {
            Obstacle::Unreached
        } else {
            obstacle
        },
        invariant: wording.invariant(visits, read).map(Rc::from),
    };

    let mut rulings = vec![Ruling::Perhaps; questions.len()];
    let mut by_write = BTreeMap::<_, Vec<(usize, FileAddress)>>::new();
    let mut by_code = FxHashMap::default();
    for (number, question) in questions.iter().enumerate() {
        match (hides(question), question.pair, question.decision) {
            (Some(limit), ..) => rulings[number] = Ruling::Unseen(limit),
            (_, Some((write, read)), _) => by_write.entry(write).or_default().push((number, read)),
            (_, _, Some(decision)) if !made.contains(&decision) => {
                let visits = branches
                    .get(&decision.branch)
                    .map_or(&[][..], Vec::as_slice);
                let ruling = by_code
                    .entry(decision.branch)
                    .or_insert_with(|| never(Obstacle::Decided, visits, None));
                rulings[number] = ruling.clone();
            }
            _ => {}
        }
    }

    let (mut flows, mut straight) = (Flows::new(world, segments), FxHashMap::default());
    by_code.clear();
    for (write, asked) in by_write {
        world.engine.within_limits(u64::MAX)?;
        let arrivals = flows.arrivals(write, &asked.iter().map(|it| it.1).collect());
        let mut followed = FxHashMap::<_, (FxHashSet<Decision>, Option<Ruling>)>::default();
        for (number, read) in asked {
            let Some(moments) = arrivals.get(&read) else {
                let lost = || never(Obstacle::Overwritten, &flows.readings(read), Some(read));
                rulings[number] = by_code.entry(read).or_insert_with(lost).clone();
                continue;
            };
            let Some(decision) = questions[number].decision else {
                continue;
            };
            let visits = || Vec::from_iter(moments.iter().map(|moment| moment.0));
            let (following, ruling) = followed.entry(read).or_insert_with(|| {
                let mut found = FxHashSet::default();
                visits()
                    .into_iter()
                    .for_each(|it| flows.decisions_after(it, &mut found));
                (found, None)
            });
            let is_straight = *(straight.entry((read, decision.branch)))
                .or_insert_with(|| leads_straight(world, read, decision.branch) == Some(true));
            if !(if is_straight { &*following } else { &made }).contains(&decision) {
                rulings[number] = ruling
                    .get_or_insert_with(|| never(Obstacle::Decided, &visits(), Some(read)))
                    .clone();
            }
        }
    }
    Ok(rulings)
}
